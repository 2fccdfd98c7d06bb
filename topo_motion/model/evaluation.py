"""How well a model accounts for driving that it has not seen."""

from __future__ import annotations

from collections import Counter
from dataclasses import asdict, dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from topo_motion.arrays import (
    Array,
    bounds_of,
    directions,
    distance_in_words,
    dots,
    kd_tree,
    lengths,
    metres,
)
from topo_motion.errors import InputError
from topo_motion.files import PathLike
from topo_motion.model.description import as_columns, drops_in_words
from topo_motion.model.motion_model import MotionModel
from topo_motion.model.sources import as_recording
from topo_motion.motion.doubts import constant_shift, shift_in_words
from topo_motion.motion.summary import in_frame
from topo_motion.planning.laps import Lap
from topo_motion.recordings.cleaning.track import Track, clean_all
from topo_motion.recordings.reading import read
from topo_motion.recordings.recording import Recording

_SAME_EPISODE = 4.0  # radii driven between two flagged fixes
_NEAR_THE_LINE = 3.0  # widths of the support; a pit lane beside it still counts towards a lap
_LONGEST_ABSENCE = 0.3  # of a lap's time; after a longer stop or gap, timing starts afresh
_SHORTCUT = 0.1  # of a lap
_LISTED = 5
_HORIZON = (5.0, 8.0)  # seconds or fixes, whichever is longer, for which predictions are scored
_PREDICTIONS, _PREDICTED_STEPS = 500, 20
_SHIFT_FIXES, _SHIFT_ROUNDS = 5000, 4  # fixes that are matched to the lanes, and how often
_NOTABLE_SHIFT = 0.5  # radii


@dataclass(frozen=True)
class Episode:
    """A stretch of driving. Times are seconds from the start of the recording."""

    start: float
    end: float
    distance: float  # metres driven
    beyond_edge: float  # the most metres outside the support
    position: tuple[float, ...]  # where that was or, inside the support, the stretch's middle
    lat_lon: tuple[float, ...] | None


@dataclass(frozen=True)
class VelocityError:
    """In m/s, against the mean of the branch that each fix heads along."""

    mean: float
    rms: float
    p95: float
    speed_ratio: float  # the recording's mean speed over the model's at the same places


@dataclass(frozen=True)
class PredictionError:
    """The mean distance, in metres, from where the vehicle went over `horizon` seconds."""

    horizon: float
    model: float
    constant_velocity: float


@dataclass(frozen=True)
class Evaluation:
    """Shares are of the fixes that cleaning kept."""

    source: str
    fixes: int
    distance: float
    dropped: dict[str, int]
    coverage: float
    velocity_error: VelocityError | None  # None if no fix is in the support
    lap_times: tuple[float, ...]
    typical_lap_time: float | None  # None if the model has no closed lap
    outside: tuple[Episode, ...]
    against_flow: tuple[Episode, ...]
    prediction_error: PredictionError | None  # None if no stretch in the support is long enough
    shift: (
        tuple[float, ...] | None
    )  # metres by which it sits beside the lanes all along, if it does
    notes: tuple[str, ...]  # on how the log was read

    def info(self) -> dict[str, Any]:
        """JSON-ready."""
        return asdict(self)

    def describe(self) -> str:
        """The same in words, with only the worst episodes."""
        error = self.velocity_error
        lines = {
            "Read": self.source,
            "Note": "; ".join(self.notes),
            "Used": f"{self.fixes:,} fixes over {distance_in_words(self.distance)}",
            "Dropped": drops_in_words(self.dropped),
            "Coverage": f"{np.floor(self.coverage * 1e4) / 1e4:.2%} of them are in the support",
            "Velocity": f"off by {error.mean:.3g} m/s on average and {error.p95:.3g} m/s at the "
            f"95th percentile; driven at {error.speed_ratio:.0%} of the learned speed"
            if error
            else "unknown; check that the recording is of this course, and in the model's frame",
            "Shift": self.shift
            and f"it sits a constant {shift_in_words(np.array(self.shift))} from the lanes, as a "
            "receiver's or a map's offset would put it",
            "Predicted": (ahead := self.prediction_error)
            and f"{metres(ahead.model)} off on average over {ahead.horizon:.3g} s, against "
            f"{metres(ahead.constant_velocity)} for a constant velocity",
            "Laps": self._laps_in_words(),
            "Outside": _listed(self.outside, "beyond_edge"),
            "Wrong way": _listed(self.against_flow, "distance"),
        }
        return as_columns(lines)

    def _laps_in_words(self) -> str:
        if self.typical_lap_time is None:
            return "none, as the model has no closed lap"
        times = self.lap_times
        driven = ", ".join(f"{time:.2f}" for time in times) + " s" if times else "no whole lap"
        if len(times) > 2 * _LISTED:
            driven = (
                f"{len(times):,} from {min(times):.2f} to {max(times):.2f} s, "
                f"with a median of {np.median(times):.2f} s"
            )
        return f"{driven}; the model's typical lap takes {self.typical_lap_time:.2f} s"


def evaluate(model: MotionModel, recording: Recording | PathLike) -> Evaluation:
    """Score `recording`, cleaned as for learning. A path is read with the model's settings."""
    if not isinstance(recording, Recording):
        recording = read_for(model, recording)
    recording = as_recording(recording, model.settings)
    track = _end_to_end(clean_all(_in_frame_of(model, recording).by_vehicle()))
    if not len(track.t):
        raise InputError(f"{recording.source} holds no driving; use one in which the vehicle moves")
    x, v = track.positions, track.velocities
    inside, lap = model.contains(x), model.typical_lap()
    track = replace(track, t=track.t - min(recording.t[0], track.t.min()))
    return Evaluation(
        recording.source,
        len(x),
        float(track.steps.sum()),
        track.dropped,
        float(inside.mean()),
        _velocity_error(model, x[inside], v[inside]) if inside.any() else None,
        _lap_times(lap, track) if lap.closed else (),
        lap.duration if lap.closed else None,
        _episodes(model, track, ~inside),
        _episodes(model, track, model.against_flow(x, v)),
        _prediction_error(model, track, inside),
        _shift(model, track),
        track.notes,
    )


def read_for(model: MotionModel, path: PathLike, **options: Any) -> Recording:
    """Read a log as those of `model` were read, but for `options`."""
    settings = model.settings.changed(**options)
    dimensions = 3 if model.dimension == 3 else 2
    return read(path, **settings.changed(dimensions=dimensions).for_reading)


def _in_frame_of(model: MotionModel, recording: Recording) -> Recording:
    k, own = model.dimension, recording.positions.shape[1]
    if own < k:
        raise InputError(f"the model is {k}-D and {recording.source} is {own}-D; read it in {k}-D")
    frames = (model.frame_id, recording.frame_id)
    if recording.projection is None and all(frames) and frames[0] != frames[1]:
        raise InputError(
            f"the model is in the frame {frames[0]!r} and {recording.source} is in {frames[1]!r}; "
            "choose a topic in the model's frame"
        )
    if recording.projection is None and model.projection and model.projection.placement:
        recording = replace(recording, projection=model.projection)  # poses in the model's map
    recording = in_frame(recording, model.settings).reprojected(model.projection)
    velocities = None if recording.velocities is None else recording.velocities[:, :k].copy()
    return replace(recording, positions=recording.positions[:, :k].copy(), velocities=velocities)


def _end_to_end(tracks: list[Track]) -> Track:
    """The tracks of several vehicles as one, with no step from each to the next."""
    t, x, v = (
        np.concatenate([getattr(k, name) for k in tracks])
        for name in ("t", "positions", "velocities")
    )
    joined = np.concatenate([np.append(k.joined, False)[: len(k.t)] for k in tracks])[:-1]
    dropped = dict(sum((Counter(track.dropped) for track in tracks), Counter()))
    tick = float(np.median([track.tick for track in tracks]))
    return replace(
        tracks[0], t=t, positions=x, velocities=v, joined=joined, dropped=dropped, tick=tick
    )


def _prediction_error(model: MotionModel, track: Track, inside: Array) -> PredictionError | None:
    horizon = max(_HORIZON[0], _HORIZON[1] * track.tick)
    clock = np.r_[0, np.cumsum(np.where(track.joined, np.diff(track.t), 2 * horizon))]
    stretches = bounds_of(np.r_[0, np.cumsum(~track.joined)])
    rows = np.flatnonzero(
        inside & (np.repeat(clock[stretches[1:] - 1], np.diff(stretches)) > clock + horizon)
    )
    if not len(rows := rows[:: 1 + len(rows) // _PREDICTIONS]):
        return None
    x, v = track.positions[rows], track.velocities[rows]
    paths = model.predict(x, v, horizon, horizon / _PREDICTED_STEPS)
    truth = np.stack(
        [np.interp(clock[rows, None] + paths.t, clock, axis) for axis in track.positions.T], 2
    )
    straight = x[:, None] + paths.t[:, None] * v[:, None]
    errors = (
        np.linalg.norm(each - truth, axis=2)[:, 1:].mean() for each in (paths.positions, straight)
    )
    return PredictionError(horizon, *map(float, errors))


def _shift(model: MotionModel, track: Track) -> tuple[float, ...] | None:
    """Match fixes to the nearest lane that heads their way, move them all, and match again."""
    if not (lines := [edge.points for edge in model.route_graph().edges]):
        return None
    points = np.vstack([line[:-1] for line in lines])
    ways = directions(np.vstack([np.diff(line, axis=0) for line in lines]))
    some = np.flatnonzero(track.velocities.any(axis=1))[:: 1 + len(track.t) // _SHIFT_FIXES]
    x, headings, scale = (
        track.positions[some],
        directions(track.velocities[some]),
        model.typical_speed,
    )
    lanes, shift = kd_tree(np.hstack([points, scale * ways])), np.zeros(model.dimension)
    for _ in range(_SHIFT_ROUNDS):
        nearest = lanes.query(np.hstack([x - shift, scale * headings]))[1]
        if (found := constant_shift(x - points[nearest], ways[nearest])) is None:
            return None
        shift = found
    return (
        tuple(shift.tolist()) if np.linalg.norm(shift) > _NOTABLE_SHIFT * model.bandwidth else None
    )


def _velocity_error(model: MotionModel, x: Array, velocities: Array) -> VelocityError:
    learned = model.velocity(x, headings=velocities)
    errors = lengths(learned - velocities)
    return VelocityError(
        float(errors.mean()),
        float(np.sqrt(np.mean(errors**2))),
        float(np.quantile(errors, 0.95)),
        float(lengths(velocities).sum() / max(lengths(learned).sum(), np.finfo(float).eps)),
    )


def _lap_times(lap: Lap, track: Track) -> tuple[float, ...]:
    """Laps are counted by progress along the typical one, so there is no gate to miss."""
    reach = _NEAR_THE_LINE * float(np.median(lap.left + lap.right))
    # With headings beside positions, a crossing and the way back are far from each other.
    line = kd_tree(np.hstack([lap.positions, reach * directions(lap.velocities)]))
    fixes = np.hstack([track.positions, reach * directions(track.velocities)])
    distance, nearest = line.query(fixes, distance_upper_bound=reach, workers=2)
    on_lap = np.isfinite(distance)
    t, nearest = track.t[on_lap], nearest[on_lap]
    offsets, flow = track.positions[on_lap] - lap.positions[nearest], lap.velocities[nearest]
    ahead = dots(offsets, flow) / dots(flow, flow)
    progress = np.unwrap((lap.t[nearest] + ahead) / lap.duration, period=1)

    waits = np.diff(t) / lap.duration
    lost = (
        (waits < 0)
        | (waits > _LONGEST_ABSENCE)
        | (np.abs(np.diff(progress)) > _SHORTCUT + 2 * waits)
    )
    times: list[float] = []
    for first, stop in pairwise(np.unique(np.r_[0, np.flatnonzero(lost) + 1, len(t)])):
        farthest = np.maximum.accumulate(progress[first:stop]) - progress[first]
        laps = np.arange(1, int(farthest[-1]) + 1)
        times += np.diff(np.interp(laps, farthest, t[first:stop]), prepend=t[first]).tolist()
    return tuple(times)


def _episodes(model: MotionModel, track: Track, flagged: Array) -> tuple[Episode, ...]:
    rows = np.flatnonzero(flagged)
    if not len(rows):
        return ()
    odometer, stretch = (np.r_[0, np.cumsum(steps)][rows] for steps in (track.steps, ~track.joined))
    apart = (np.diff(rows) > 1) & (np.diff(odometer) > _SAME_EPISODE * model.bandwidth)
    x, t = track.positions[rows], track.t[rows]
    beyond = np.maximum(-model.edge_distance(x), 0.0)
    episodes = []
    cuts = np.flatnonzero(apart | (np.diff(stretch) > 0)) + 1
    for first, stop in pairwise([0, *cuts, len(rows)]):
        depths, last = beyond[first:stop], stop - 1
        worst = first + depths.argmax() if depths.any() else (first + last) // 2
        episodes.append(
            Episode(
                float(t[first]),
                float(t[last]),
                float(odometer[last] - odometer[first]),
                float(beyond[worst]),
                tuple(x[worst].tolist()),
                tuple(model.to_geodetic(x[worst])[0].tolist()) if model.projection else None,
            )
        )
    return tuple(episodes)


def _listed(episodes: tuple[Episode, ...], badness: str) -> str:
    if not episodes:
        return "never"
    worst = sorted(episodes, key=lambda episode: -getattr(episode, badness))[:_LISTED]
    count = "once" if len(episodes) == 1 else f"{len(episodes):,} times"
    lines = [f"{count}, the worst being:" if len(episodes) > _LISTED else f"{count}:"]
    for episode in sorted(worst, key=lambda episode: episode.start):
        place = ", ".join(f"{coordinate:.2f}" for coordinate in episode.position)
        degrees = " ({:.6f}, {:.6f})".format(*episode.lat_lon) if episode.lat_lon else ""
        depth = f", up to {metres(episode.beyond_edge)} out" if episode.beyond_edge else ""
        when = f"{episode.start:.1f} to {episode.end:.1f} s"
        far = distance_in_words(episode.distance)
        lines.append(f"{when}, for {far}{depth}, at {place}{degrees}")
    return "\n  ".join(lines)
