"""Sources that take turns, and the faults of one source that must not be taken for them."""

import numpy as np
import pytest

from topo_motion.errors import InputError
from topo_motion.recordings.interleaving import separate_sources
from topo_motion.recordings.recording import Recording


def oval(seed=0, rate=10.0, start=0.0, seconds=300, lap=50.0, noise=0.03):
    t = np.arange(0, seconds, 1 / rate)
    angle = 2 * np.pi * (t / lap + start)
    xy = np.c_[80 * np.cos(angle), 40 * np.sin(angle)]
    return t, xy + np.random.default_rng(seed).normal(0, noise, xy.shape)


def mixed(*sources):
    """The rows in order of time, and the source of each."""
    t, xy = (np.concatenate(part) for part in zip(*sources, strict=True))
    owner = np.repeat(np.arange(len(sources)), [len(source[0]) for source in sources])
    order = np.argsort(t, kind="stable")
    return Recording.from_arrays(t[order], xy[order]), owner[order]


T, XY = oval()
APART = {
    "two": [oval(), oval(1, start=0.5)],
    "three": [oval(n, start=n / 3) for n in range(3)],
    "twelve in a row": [oval(n, start=n / 12) for n in range(12)],
    "unequal rates": [oval(rate=30), oval(1, start=0.3)],
    "one stands": [oval(), (T + 0.04, 0 * XY)],
    "one stands, and is faster": [oval(rate=5), (np.arange(0, 300, 0.02), np.zeros((15_000, 2)))],
    "once a second": [oval(n, 1.0, n / 2, 900, noise=1.0) for n in range(2)],
    "one joins late": [oval(), (T[2000:], oval(1, start=0.4)[1][2000:])],
    "close behind": [oval(), oval(1, start=0.03)],
}


@pytest.mark.parametrize("name", APART)
def test_sources_that_never_meet_are_separated(name):
    recording, owner = mixed(*APART[name])
    separated = separate_sources(recording)
    assert len({*zip(owner, separated.ids, strict=True)}) == len({*separated.ids}) == len({*owner})
    assert f"separated {len({*owner})} " in separated.notes[0]


TANGLED = {
    "opposite ways": [oval(), (T, XY[::-1])],
    "two estimates of one vehicle": [oval(), (T + 0.03, XY + np.array([4.0, 3.0]))],
    "estimates that drift apart": [oval(), (T + 0.03, XY + np.c_[T / 5, 0 * T])],
    "passing one that stands": [oval(), (T + 0.04, 0 * XY + XY[0])],
    "people who come and go": [
        (n + np.arange(12.0), place + np.arange(12.0)[:, None] * [(-1) ** n, 0.1])
        for n, place in enumerate(np.random.default_rng(0).uniform(0, 12, (300, 2)))
    ],
    "a crowd": [oval(n, 1.0, np.sqrt(n), 60, lap=300 + n) for n in range(100)],
}


@pytest.mark.parametrize("name", TANGLED)
def test_sources_that_cannot_be_told_apart_are_refused(name):
    with pytest.raises(InputError, match=r"several sources .* apart.*; do this$"):
        separate_sources(mixed(*TANGLED[name])[0], "do this")


def test_a_brief_tangle_costs_only_itself():
    t, xy = oval(seconds=900)
    recording, owner = mixed((t, xy), (t[4000:4200] + 0.03, xy[4000:4200] + 500))
    kept = separate_sources(recording)
    assert (kept.positions[:, 0] > 100).sum() < 32  # too few to be more than thrown fixes
    assert len(kept) + kept.dropped["of several sources"] == len(owner)
    assert len(kept) > 0.9 * len(t)


def faulty(kind, rng):
    t, xy = oval(rng.integers(99))
    if kind == "thrown":
        rows = rng.random(len(t)) < 0.1
        xy[rows] += rng.normal(0, 60, (rows.sum(), 2))
    elif kind == "thrown to one place":
        xy[rng.random(len(t)) < 0.1] = 0
    elif kind == "flickers":
        xy[500:2000:2] += [5.0, 4.0]
    elif kind == "noise beyond the step":
        t, xy = oval(rng.integers(99), rate=100, seconds=100, noise=1.0)
    elif kind == "parked":
        xy[200:] = xy[200] + rng.normal(0, 2, xy[200:].shape)
    elif kind == "parked, rounded":
        xy[200:] = (xy[200] + rng.normal(0, 0.3, xy[200:].shape)).round()
    elif kind == "parked, wandering":
        xy[200:] = xy[200] + rng.normal(0, 0.05, xy[200:].shape).cumsum(axis=0)
    elif kind == "whole seconds":
        t = np.floor(t)
    elif kind == "few fixes a lap":
        t, xy = oval(rate=0.2, seconds=5000, lap=51.0)
    elif kind == "each row twice":
        t, xy = t.repeat(2), xy.repeat(2, axis=0)
    return Recording.from_arrays(t, xy)


@pytest.mark.parametrize(
    "kind",
    [
        *("clean", "thrown", "thrown to one place", "flickers", "noise beyond the step"),
        *("parked", "parked, rounded", "parked, wandering"),
        *("whole seconds", "few fixes a lap", "each row twice"),
    ],
)
def test_the_faults_of_one_source_are_left_for_cleaning(kind):
    for seed in range(5):
        recording = faulty(kind, np.random.default_rng(seed))
        assert separate_sources(recording) is recording


def test_flicker_may_fill_a_live_chunk():
    t, xy = oval(seconds=120)
    xy[::2] += [5.0, 4.0]
    chunk = Recording.from_arrays(t, xy)
    assert separate_sources(chunk, whole_log=False) is chunk
