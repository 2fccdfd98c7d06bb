"""What needs no ROS: the options, and the sorting of samples into chunks."""

from pathlib import Path

import yaml

from topo_motion.motion.settings import Settings
from topo_motion.ros.options import DESCRIPTIONS, Options
from topo_motion.ros.sampling import Sample, Sampler, SharedFrame

ROOT = Path(__file__).parents[2]


def fed(stamps, place=lambda t: t):
    chunks = []
    sampler = Sampler(chunks.append, SharedFrame())
    for t in stamps:
        sampler.add(Sample("pose", (t, place(t), 0.0, 0.0), "map"))
    return sampler, [*chunks, sampler.tail()]


def test_the_parameter_file_and_the_manual_have_every_parameter():
    file = yaml.safe_load((ROOT / "config/topo_motion.yaml").read_text())
    values = file["/**/topo_motion"]["ros__parameters"]
    assert values.keys() == DESCRIPTIONS.keys()
    assert Options().updated(values) == Options()
    manual = (ROOT / "docs/node.md").read_text()
    assert [name for name in DESCRIPTIONS if f"`{name}`" not in manual] == []


def test_text_from_a_launch_argument_means_the_same_as_a_yaml_value():
    values = {"betti": [1, 1], "datum": [59.0, 18.5], "paper": True, "auto_learn": False}
    values["fleet_topics"] = ["/a/pose", "b"]
    texts = {
        "fleet_topics": "[/a/pose, b]",
        "betti": "[1, 1]",
        "datum": "[59, 18.5]",
        "paper": "true",
        "auto_learn": "False",
    }
    typed, written = (Options().updated(given | {"resolution": 1}) for given in (values, texts))
    assert typed.settings(Settings()) == written.settings(Settings()) != Settings()
    assert typed.fleet_topics == written.fleet_topics == ("/a/pose", "b")
    assert (written.auto_learn, written.resolution) == ("false", 1.0)


def test_chunks_hold_every_step_once():
    _, chunks = fed(range(1, 1001))
    steps = [(a[0], b[0]) for c in chunks for a, b in zip(c.rows, c.rows[1:], strict=False)]
    assert len(chunks) > 2
    assert steps == [(t, t + 1) for t in range(1, 1000)]


def test_a_replay_is_recognised_after_the_marks_were_thinned():
    sampler, _ = fed([*range(1, 20_001)] * 3)
    assert sampler.dropped == {"replayed": 40_000}


def test_a_restarted_simulator_is_not_a_replay():
    places = iter(range(600))
    sampler, _ = fed([*range(1, 301)] * 2, place=lambda _: next(places))
    assert not sampler.dropped
