"""The node's memory over a simulated day of driving, and its model file under SIGKILL.

Needs rclpy, and Linux's /proc.
"""

from __future__ import annotations

import multiprocessing
import os
import tempfile
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
from sensor_msgs.msg import NavSatFix
from std_srvs.srv import Trigger

from benchmarks.harness import Row
from topo_motion.errors import ReadError
from topo_motion.model.learning import learn
from topo_motion.model.motion_model import load
from topo_motion.recordings.simulation import DATUM, simulate_drive, simulate_laps
from topo_motion.ros.remote import RemoteNode
from topo_motion.ros.simulator import endless_fixes

RATE = 5.0  # fixes a simulated second
BURST, PAUSE = 20, 0.004  # fixes, and the seconds after them


def run(quick: bool) -> Iterator[Row]:
    os.environ.setdefault("ROS_DOMAIN_ID", "73")
    with tempfile.TemporaryDirectory() as folder:
        yield from _soak(Path(folder) / "day.topo", hours=2 if quick else 24)
        yield _kills(Path(folder) / "killed.topo", count=5 if quick else 50)


def _soak(path: Path, hours: int) -> Iterator[Row]:
    """Each half hour is played in a few seconds, and then learned."""
    fixes, sent, memory = endless_fixes(rate=RATE), 0, []
    with RemoteNode(model_path=path, datum=DATUM, auto_learn=False) as node:
        publisher = node.node.create_publisher(NavSatFix, "fix", 1000)
        node.until(publisher.get_subscription_count)
        node.handshake()
        for _ in range(2 * hours):
            for _, fix in islice(fixes, int(1800 * RATE)):
                publisher.publish(fix)
                sent += 1
                if sent % BURST == 0:
                    time.sleep(PAUSE)
            reply = node.call("learn", Trigger)
            assert reply.success, reply.message
            memory.append(_megabytes(node.process.pid))
        assert node.call("save", Trigger).success
        lost = sent - int(node.status("samples")["received"])
    _, second, _, last = (np.mean(quarter) for quarter in np.array_split(memory, 4))
    missed = 1 - load(path).contains(simulate_drive(seed=0).positions).mean()
    yield Row(f"Memory of the node and its learner after {hours} simulated hours", last, unit="MB")
    yield Row(
        "Its growth from the second quarter to the last",
        last - second,
        ceiling=0.03 * second,
        unit="MB",
    )
    yield Row(f"Samples lost of {sent:,}", lost, unit="samples")
    yield Row("Unseen laps left outside the support", 100 * missed, ceiling=2, unit="%")


def _megabytes(pid: int) -> float:
    """Resident, of a process and its children."""
    tasks = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(child) for task in tasks for child in task.read_text().split()]
    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGESIZE") / 1e6 + sum(map(_megabytes, children))


def _kills(path: Path, count: int) -> Row:
    learn(simulate_laps(laps=30)).save(path)
    # Fast DDS can crash a process whose peer was killed, so each caller is a process of its own.
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload([__name__])
    damaged = 0
    for delay in np.random.default_rng(0).uniform(0, 0.002, count):
        caller = processes.Process(target=_kill_during_save, args=(path, delay))
        caller.start()
        caller.join()
        assert caller.exitcode == 0
        try:
            load(path)
        except ReadError:
            damaged += 1
    work = f"Model files damaged by {count} SIGKILLs during saves"
    return Row(work, damaged, ceiling=0, unit="files")


def _kill_during_save(path: Path, delay: float) -> None:
    """The kill comes `delay` seconds after a new draft of the model file appears."""

    def drafts() -> set[Path]:
        return {file for file in path.parent.glob("*.part") if "samples" not in file.name}

    with RemoteNode(model_path=path) as node:
        save, old = node.service("save", Trigger), drafts()
        while drafts() == old and node.may_answer():
            save.call_async(Trigger.Request())
            time.sleep(0.001)
        time.sleep(delay)
        assert node.may_answer()
        node.process.kill()
        os._exit(0)
