"""Every feature on every kind of input: its time, and how that grows with ten times the driving."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

import topo_motion as tm
from benchmarks import inputs
from benchmarks.harness import Row, best_of
from benchmarks.laps import as_process

_QUERIES, _PATHS = 100_000, 200
_GROWTH = 2.0  # times the time for each metre driven, as the caches overflow


def run(quick: bool) -> Iterator[Row]:
    _seconds(inputs.SIMULATED["3-D"](1)), _seconds(inputs.SIMULATED["circuit"](1))  # compiles
    for name, make in inputs.SIMULATED.items():
        small = _seconds(make(1))
        if quick:
            del small["driven"]
            yield from (Row(f"{name}: {work}", time) for work, time in small.items())
            continue
        large = _seconds(make(10))
        ceiling = _GROWTH * large.pop("driven") / small.pop("driven")
        for work, time in small.items():
            growth = large[work] / time
            yield Row(
                f"{name}: {work}; {time * 1e3:.3g} ms, and on ten times the ground",
                growth,
                ceiling=ceiling,
                unit="×",
            )
    for source in [
        *inputs.real_logs(),
        *[inputs.DATA / "city" / "trips.csv"] * bool(inputs.real_city()),
    ]:
        name = f"real {source.parent.name}"
        times = _seconds(tm.read(source))
        yield from (
            Row(f"{name}: {work}", time) for work, time in times.items() if work != "driven"
        )
        with tempfile.TemporaryDirectory() as folder:
            model = Path(folder, "m.topo")
            for command in (
                ("learn", source, "-o", model),
                ("report", model, "-o", Path(folder, "r.html")),
            ):
                yield Row(
                    f"{name}: `{command[0]}`, whole process",
                    as_process("-m", "topo_motion", *command)[0],
                )


def _seconds(recording: tm.Recording) -> dict[str, float]:
    """Those that a model prepares once are timed on a fresh copy each time."""
    model, rng = tm.learn(recording), np.random.default_rng(0)
    rows = rng.integers(len(model.centres), size=_QUERIES)
    x, v = model.centres[rows], model.velocities[rows]
    make, parts, _ = model.__reduce__()

    def first(use: Callable[[tm.MotionModel], object]) -> float:
        return best_of(lambda: use(make(*parts)), 2)

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "m.topo")
        return {
            "driven": model.summary.distance,
            "learn": best_of(lambda: tm.learn(recording), 2),
            "save and load": best_of(lambda: (model.save(path), tm.load(path)), 2),
            "the first grid": first(
                lambda m: m.occupancy_grid(m.bandwidth / 2 if m.dimension > 2 else None)
            ),
            "the route graph": first(tm.MotionModel.route_graph),
            "the first prediction": first(lambda m: m.predict(x[0], v[0])),
            f"{_QUERIES:,} velocities": best_of(lambda: model.velocity(x), 2),
            f"{_PATHS} rollouts": best_of(
                lambda: model.rollout(x[:_PATHS], 5.0, velocities=v[:_PATHS]), 3
            ),
            f"{_PATHS} predictions": best_of(lambda: model.predict(x[:_PATHS], v[:_PATHS]), 3),
        }
