"""The node's latency while it takes 100 Hz of simulated fixes and relearns without a pause.

Needs rclpy and topo_motion_msgs, as `scripts/test` sets them up.
"""

from __future__ import annotations

import multiprocessing
import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import NavSatFix
from std_srvs.srv import Empty

from benchmarks.harness import Row, best_of
from topo_motion.model.learning import learn
from topo_motion.recordings.simulation import DATUM, simulate_laps
from topo_motion.ros.conversions import flat
from topo_motion.ros.remote import Client, RemoteNode
from topo_motion.ros.simulator import endless_fixes
from topo_motion_msgs.srv import Integrate, Query

RATE = 100.0
PAUSE = 0.005  # seconds between calls
LARGE = {
    "an ~/integrate of 200,000 points": ("integrate", 1000),
    "an ~/integrate of 2,000,000 points, the limit": ("integrate", 10_000),
    "a ~/query of 100,000 points": ("query", 100_000),
    "a ~/query of 1,000,000 points, the limit": ("query", 1_000_000),
}


def run(quick: bool) -> Iterator[Row]:
    os.environ.setdefault("ROS_DOMAIN_ID", "73")
    seconds, spawn = 10 if quick else 60, multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "track.topo"
        learn(simulate_laps(datum=DATUM), datum=DATUM).save(path)
        with RemoteNode(model_path=path, auto_learn=True, learn_period=0.1) as node:
            request = Integrate.Request(starts=[90.0, 0.0], duration=20.0)
            integrate = node.service("integrate", Integrate)
            count, stop = int(RATE * seconds), spawn.Event()
            sensor = spawn.Process(target=_publish, args=(node.namespace, count))
            peer = spawn.Process(target=_serve_nothing, args=(node.namespace, stop), daemon=True)
            peer.start()
            empty = node.service("empty", Empty)
            time.sleep(1.0)  # for the peer to discover the client
            first = _round_trip(node, integrate, request)
            assert len(node.call("integrate", Integrate, starts=[90.0, 0.0], duration=20.0).t) > 200

            sensor.start()
            node.until(lambda: int(node.status("model")["models learned"]))
            times = []
            while sensor.is_alive():
                times.append(
                    [
                        _round_trip(node, *call)
                        for call in ((integrate, request), (empty, Empty.Request()))
                    ]
                )
            stop.set()
            peer.join()
            lost = count - int(node.status("samples")["received"])
            learned = int(node.status("model")["models learned"])
            plan = best_of(lambda: node.plan((90, 0), (90, 0)))
        with RemoteNode(model_path=path, source="none") as node:
            delays = {work: _longest_delay(node, *large) for work, large in LARGE.items()}

    ours, theirs = np.array(times).T
    load = f"{RATE:.0f} Hz in, {learned} relearns in {seconds} s"
    yield Row(f"Samples lost by the node ({load})", lost, ceiling=0, unit="samples")
    yield Row(
        "~/integrate of 200 steps, median",
        np.median(ours),
        "an empty service",
        np.median(theirs),
        0.5,
    )
    yield Row("~/integrate of 200 steps, 99th percentile", np.quantile(ours, 0.99), ceiling=0.010)
    yield Row("~/integrate of 200 steps, first call", first, ceiling=0.010)
    yield Row("~/plan of one lap", plan)
    for work, delay in delays.items():
        yield Row(f"The slowest small request beside {work}", delay, ceiling=0.050)


def _longest_delay(node: Client, name: str, count: int) -> float:
    """Of small requests to a service, while another process sends it one large request."""
    kind, small = _request(name, 1)
    service, spawn = node.service(name, kind), multiprocessing.get_context("spawn")
    began, ended = spawn.Event(), spawn.Event()
    other = spawn.Process(target=_ask_much, args=(node.namespace, name, count, began, ended))
    other.start()
    began.wait()
    times = [_round_trip(node, service, small)]
    while not ended.is_set() and other.is_alive():
        times.append(_round_trip(node, service, small))
    other.join()
    assert other.exitcode == 0
    return max(times)


def _request(name: str, count: int):
    places = flat(np.tile([90.0, 0.0], count))
    if name == "query":
        return Query, Query.Request(positions=places)
    return Integrate, Integrate.Request(starts=places, duration=19.9, sample=True)


def _ask_much(namespace: str, name: str, count: int, began, ended) -> None:
    kind, request = _request(name, count)
    with Client(namespace) as client:
        service = client.service(name, kind)
        began.set()
        assert not client.until(service.call_async(request).result).error_code
        ended.set()


def _round_trip(node: Client, service, request) -> float:
    time.sleep(PAUSE)
    start = time.perf_counter()
    node.executor.spin_until_future_complete(service.call_async(request))
    return time.perf_counter() - start


def _serve_nothing(namespace: str, stop) -> None:
    """The peer: a bare rclpy node, in a process of its own."""
    with Client(namespace) as peer:
        peer.node.create_service(Empty, "topo_motion/empty", lambda _, response: response)
        peer.node.create_timer(1.0, lambda: None)
        while not stop.is_set():
            peer.executor.spin_once()


def _publish(namespace: str, count: int) -> None:
    with Client(namespace) as sensor:
        publisher = sensor.node.create_publisher(NavSatFix, "fix", qos_profile_sensor_data)
        sensor.until(publisher.get_subscription_count)
        fixes = endless_fixes(rate=RATE)
        next(fixes)
        time.sleep(1.0)
        start = time.monotonic()
        for number in range(count):
            time.sleep(max(start + number / RATE - time.monotonic(), 0))
            publisher.publish(next(fixes)[1])
        time.sleep(0.2)
