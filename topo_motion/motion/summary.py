"""The evidence with its frame and an account of what was read. Summaries merge, in any order."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field, replace
from functools import partial, reduce
from itertools import chain, pairwise
from typing import Any

import numpy as np

from topo_motion.arrays import Array
from topo_motion.files import PathLike
from topo_motion.motion.archive import read_archive, write_archive
from topo_motion.motion.evidence import Evidence
from topo_motion.motion.format1 import evidence_of_cells
from topo_motion.motion.settings import Settings
from topo_motion.recordings.cleaning.track import Spell, clean_all
from topo_motion.recordings.frames import Frame, shared_frame
from topo_motion.recordings.geodesy import Projection
from topo_motion.recordings.recording import Recording

BATCH = 250_000  # fixes cleaned at a time, which bounds the memory
_THREADS = 2  # more would only multiply that memory
_NAMED = 20  # sources, notes and spells that are kept by name


@dataclass(frozen=True, eq=False)
class Summary:
    """The counts are of all that was read, whatever was later thinned or forgotten."""

    evidence: Evidence
    projection: Projection | None = None
    frame_id: str = ""
    fixes: int = 0  # that were used
    distance: float = 0.0
    gaps: int = 0
    dropped: dict[str, int] = field(default_factory=dict)
    sources: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    spells: tuple[Spell, ...] = ()  # the longest that cleaning dropped

    @property
    def dimension(self) -> int:
        return self.evidence.dimension

    @property
    def frame(self) -> Frame:
        return Frame(self.dimension, self.projection, self.frame_id, self.sources)

    def in_projection(self, projection: Projection | None) -> Summary:
        """The same driving in another frame. One with no datum takes this summary's."""
        if projection is None:
            return self
        old = self.projection
        new = replace(projection, datum=projection.datum or (old.datum if old else None))
        if old is None or old == new:
            return replace(self, projection=new if new.datum else None)
        move = partial(old.transform_to, new=new)
        spells = (
            replace(spell, position=tuple(move(np.array([spell.position]))[0].tolist()))
            for spell in self.spells
        )
        return replace(
            self, evidence=self.evidence.moved(move), projection=new, spells=tuple(spells)
        )

    def to_archive(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """The header, JSON-ready, and the arrays."""
        header: dict[str, Any] = vars(self) | {
            "projection": self.projection and self.projection.to_dict(),
            "spells": [asdict(spell) for spell in self.spells],
        }
        evidence = header.pop("evidence")
        return {"summary": header}, {"states": evidence.states, "pieces": evidence.pieces}

    @classmethod
    def from_archive(cls, header: dict[str, Any], arrays: dict[str, Array]) -> Summary:
        own = header["summary"]
        if header["version"] == 1:
            evidence, spells = evidence_of_cells(header, arrays), []
        else:
            evidence, spells = Evidence.checked(arrays["states"], arrays["pieces"]), own["spells"]
        return cls(
            evidence,
            own["projection"] and Projection.from_dict(own["projection"]),
            own["frame_id"],
            own["fixes"],
            own["distance"],
            own["gaps"],
            own["dropped"],
            tuple(own["sources"]),
            tuple(own["notes"]),
            tuple(Spell(**spell | {"position": tuple(spell["position"])}) for spell in spells),
        )

    def save(self, path: PathLike) -> None:
        write_archive(path, "summary", *self.to_archive())

    @classmethod
    def load(cls, path: PathLike) -> Summary:
        return read_archive(path, "summary", cls.from_archive)


def merge(summaries: Iterable[Summary], settings: Settings, *, same_run: bool = False) -> Summary:
    """All in one, in the frame of the first. `same_run` says that each goes on from the last."""
    waiting: list[Summary] = []
    states = 0
    for summary in summaries:
        waiting.append(summary)
        states += len(summary.evidence.states)
        # Thinning whenever the evidence has doubled bounds the memory, in linear time.
        if states > BATCH + 2 * len(waiting[0].evidence.states):
            waiting = [_merged(waiting, settings, same_run)]
            states = len(waiting[0].evidence.states)
    return _merged(waiting, settings, same_run)


def summarize(
    recording: Recording, settings: Settings | None = None, after: Summary | None = None
) -> Summary:
    """Clean `recording`, and add it to `after` in that summary's frame."""
    settings = settings or Settings()
    recording = in_frame(recording, settings)
    if after is not None and after.fixes and after.projection and recording.projection:
        recording = recording.reprojected(after.projection)
    parts = summarize_in_batches([recording])
    return merge(parts if after is None else chain([after], parts), settings, same_run=True)


def summarize_in_batches(recordings: Sequence[Recording]) -> Iterator[Summary]:
    """Summaries of `recordings`, which have one frame, for `merge`."""
    batches: list[list[Recording]] = [[]]
    fixes = 0
    for vehicle in (each for recording in recordings for each in recording.by_vehicle()):
        parts = len(vehicle) // BATCH + 1
        for start, stop in pairwise(len(vehicle) * cut // parts for cut in range(parts + 1)):
            if fixes and fixes + stop - start > BATCH:
                batches, fixes = [*batches, []], 0
            # A shared fix joins the parts.
            part = vehicle.take(slice(max(start - 1, 0), stop)) if parts > 1 else vehicle
            batches[-1].append(replace(part, dropped={}) if start else part)
            fixes += stop - start
    if len(batches) == 1:
        yield _summarize_batch(batches[0])
        return
    with ThreadPoolExecutor(_THREADS) as pool:
        yield from pool.map(_summarize_batch, batches)


def wanted_projection(settings: Settings) -> Projection | None:
    if settings.projection is None and settings.datum is None:
        return None
    return Projection(settings.projection or "enu", settings.datum)


def in_frame(recording: Recording, settings: Settings) -> Recording:
    """`recording` in the frame that `settings` name. A datum places a metric log on the Earth."""
    wanted = wanted_projection(settings)
    if wanted is None:
        return recording
    if recording.projection is None:
        return replace(recording, projection=wanted if wanted.datum else None)
    return recording.reprojected(wanted)


def _summarize_batch(recordings: list[Recording]) -> Summary:
    tracks = clean_all(recordings)
    return Summary(
        Evidence.of([track.closed() for track in tracks], [each.positions for each in recordings]),
        recordings[0].projection,
        recordings[0].frame_id,
        sum(len(track.t) for track in tracks),
        sum(float(track.steps.sum()) for track in tracks),
        sum(track.gaps for track in tracks),
        _total(track.dropped for track in tracks),
        _first_few([recording.source] for recording in recordings),
        _first_few(track.notes for track in tracks),
        _longest(track.spells for track in tracks),
    )


def _merged(summaries: list[Summary], settings: Settings, same_run: bool) -> Summary:
    def shared(first: Frame, second: Frame) -> Frame:
        frame = shared_frame(first, second, same_run=same_run)
        return replace(frame, sources=frame.sources[:_NAMED])

    driven = [summary for summary in summaries if summary.fixes] or summaries[-1:]
    frame = reduce(shared, [summary.frame for summary in driven])
    driven = [summary.in_projection(frame.projection) for summary in driven]
    return Summary(
        Evidence.union([summary.evidence for summary in driven], settings.forget_after),
        frame.projection,
        frame.frame_id,
        sum(summary.fixes for summary in summaries),
        sum(summary.distance for summary in summaries),
        sum(summary.gaps for summary in summaries),
        _total(summary.dropped for summary in summaries),
        _first_few(summary.sources for summary in summaries),
        _first_few(summary.notes for summary in summaries),
        _longest(summary.spells for summary in driven),
    )


def _total(counts: Iterable[dict[str, int]]) -> dict[str, int]:
    total: Counter[str] = Counter()
    for each in counts:
        total.update(each)
    return dict(total)


def _first_few(groups: Iterable[Iterable[str]]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(chain.from_iterable(groups)))[:_NAMED]


def _longest(groups: Iterable[Iterable[Spell]]) -> tuple[Spell, ...]:
    spells = set(chain.from_iterable(groups))
    return tuple(sorted(spells, key=lambda spell: (spell.start - spell.end, spell.start))[:_NAMED])
