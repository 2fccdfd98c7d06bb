"""`topo-motion demo`: the whole job, on simulated driving."""

from __future__ import annotations

import os
from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from importlib.util import find_spec
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np

from topo_motion.cli.learn import learn_and_save
from topo_motion.export.picture import plot_model
from topo_motion.export.report import write_report
from topo_motion.export.sheet import save_picture
from topo_motion.model.description import as_columns
from topo_motion.recordings.bag_writing import write_bag
from topo_motion.recordings.recording import Recording
from topo_motion.recordings.simulation import DATUM, simulate_drive
from topo_motion.recordings.warehouse import simulate_warehouse

_LAPS, _MISSIONS = 10, 200
_ROBOT_RATE = 5.0  # fixes a second, which keeps the bag small
_MISTAKE_AT, _MISTAKE_LENGTH = 3.72, 0.022  # laps: where the infield is open, and about a second
_MISTAKE_WIDTHS = 2  # of the track, by which the car runs wide


class _Demo(NamedTuple):
    simulate: Callable[[], Recording]
    title: str
    bag: str
    model: str


def run(given: Namespace) -> None:
    demo = _DEMOS[given.site]
    bag, model_path, picture, page = _unused_names(Path(given.output).expanduser(), demo)
    write_bag(demo.simulate(), bag)
    print(f"Wrote {demo.title} into the bag {bag}")
    print("Learning from it. The very first run also compiles, which takes a while.\n", flush=True)
    model = learn_and_save([str(bag)], {}, str(model_path))
    save_picture(plot_model(model, demo.title), picture)
    write_report(model, page, demo.title)
    print(as_columns({"Drew": f"{picture}, and {page} for a browser"}), end="\n\n", flush=True)
    if given.no_node:
        return
    if find_spec("rclpy") is None:
        print("The node was skipped: source a ROS 2 distribution, or install the [ros] extra.")
        return
    from topo_motion.ros.demo import serve_and_call

    print(serve_and_call(model_path))


def _unused_names(folder: Path, demo: _Demo) -> list[Path]:
    """A later run numbers its files, as what is there may be the user's."""
    parts = [(demo.bag, ""), *((demo.model, ending) for ending in (".topo", ".png", ".html"))]
    tags = ("" if number == 1 else f"_{number}" for number in count(1))
    choices = ([folder / f"{stem}{tag}{ending}" for stem, ending in parts] for tag in tags)
    return next(paths for paths in choices if not any(map(os.path.lexists, paths)))


def _laps_with_a_mistake() -> Recording:
    """On its fourth lap the car runs wide across the grass, which the model must leave out."""
    drive = simulate_drive(laps=_LAPS, datum=DATUM)
    recording, course = drive.recording, drive.course
    wide = np.exp(-(((recording.t / drive.lap_time - _MISTAKE_AT) / _MISTAKE_LENGTH) ** 2))
    forward = drive.velocities[wide.argmax()]
    rightward = forward @ [[0, -1], [1, 0]] / np.hypot(*forward)
    detour = _MISTAKE_WIDTHS * course.width * np.outer(wide, rightward)
    return replace(recording, positions=recording.positions + detour)


def _missions() -> Recording:
    return simulate_warehouse(_MISSIONS, rate=_ROBOT_RATE)


_DEMOS = {
    "laps": _Demo(_laps_with_a_mistake, f"{_LAPS} simulated laps", "laps", "track"),
    "warehouse": _Demo(_missions, f"{_MISSIONS} simulated missions", "missions", "warehouse"),
}
