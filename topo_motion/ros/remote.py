"""The node as a process of its own, and a client of it: for the demo, tests and benchmarks."""

from __future__ import annotations

import json
import os
import signal
import subprocess
import sys
import time
import uuid
from collections.abc import Callable
from typing import IO, Any

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from nav_msgs.msg import Path
from nav_msgs.srv import GetPlan
from numpy.typing import ArrayLike
from rcl_interfaces.srv import GetParameters
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import QoSProfile

from topo_motion.arrays import Array, as_points
from topo_motion.errors import TopoMotionError
from topo_motion.ros.qos import CALLS

PATIENCE = 120.0  # seconds; a first start compiles


class Client:
    """Talks to the node in `namespace` over DDS, from a ROS context of its own."""

    def __init__(self, namespace: str) -> None:
        self.namespace = namespace
        context = rclpy.Context()
        rclpy.init(args=[], context=context)
        self.node = rclpy.create_node(
            "client",
            namespace=namespace,
            context=context,
            enable_rosout=False,
            start_parameter_services=False,
        )
        self.executor = SingleThreadedExecutor(context=context)
        self.executor.add_node(self.node)
        self._clients: dict[str, Any] = {}

    def __enter__(self) -> Any:
        return self

    def __exit__(self, *_: object) -> None:
        self.executor.shutdown()
        self.node.destroy_node()
        self.node.context.shutdown()

    def until(self, condition: Callable[[], Any], patience: float = PATIENCE) -> Any:
        """Spin until `condition` gives something true, and return that."""
        deadline = time.monotonic() + patience
        while not (result := condition()):
            if time.monotonic() > deadline or not self.may_answer():
                raise TopoMotionError("the node did not answer; run `topo-motion node` to see why")
            self.executor.spin_once(0.05)
        return result

    def may_answer(self) -> bool:
        return True

    def service(self, name: str, kind: Any) -> Any:
        """The client of one of the node's services, once that is offered."""
        if name not in self._clients:
            self._clients[name] = self.node.create_client(
                kind, f"topo_motion/{name}", qos_profile=CALLS
            )
            self.until(self._clients[name].service_is_ready)
            self.handshake()
        return self._clients[name]

    def handshake(self) -> None:
        """Wait until the node knows all our endpoints; before that, its replies can go missing.

        Discovery is in order, so an answer to a newer client proves it.
        """
        probe: Any = self.node.create_client(GetParameters, "topo_motion/get_parameters")

        def is_answered() -> bool:
            reply = probe.call_async(GetParameters.Request())
            self.executor.spin_until_future_complete(reply, timeout_sec=0.5)
            return reply.done()

        self.until(lambda: probe.service_is_ready() and is_answered())
        self.node.destroy_client(probe)

    def call(self, name: str, kind: Any, **fields: Any) -> Any:
        reply = self.service(name, kind).call_async(kind.Request(**fields))
        return self.until(reply.result)

    def plan(self, start: ArrayLike, goal: ArrayLike, **fields: Any) -> Path:
        request = GetPlan.Request()
        for pose, place in ((request.start.pose, start), (request.goal.pose, goal)):
            point = [*as_points(place, "place").ravel().tolist(), 0.0]
            pose.position.x, pose.position.y, pose.position.z = point[:3]
        return self.call("plan", GetPlan, start=request.start, goal=request.goal, **fields).plan

    def listen(self, topic: str, kind: Any, qos: QoSProfile | int = 1) -> list[Any]:
        """A list that holds the latest message of `topic`, once there is one."""
        latest: list[Any] = []
        self.node.create_subscription(
            kind, topic, lambda m: latest.__setitem__(slice(None), [m]), qos
        )
        return latest

    def status(self, row: str) -> dict[str, Any]:
        """The values, level and message of a row of the next diagnostics."""
        reports: list[Any] = []
        listener = self.node.create_subscription(DiagnosticArray, "diagnostics", reports.append, 1)
        found = next(s for s in self.until(lambda: reports)[0].status if s.name.endswith(row))
        self.node.destroy_subscription(listener)
        values = {pair.key: pair.value for pair in found.values}
        return values | {"level": found.level, "message": found.message}


class RemoteNode(Client):
    """Starts the node on this machine alone, in a namespace that no robot uses."""

    def __init__(self, log: IO[bytes] | None = None, **parameters: Any) -> None:
        os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
        if os.environ.get("ROS_DISTRO") == "humble":  # which has an older name for it
            os.environ["ROS_LOCALHOST_ONLY"] = "1"
        namespace = f"/topo_motion_{uuid.uuid4().hex[:8]}"
        command = [sys.executable, "-m", "topo_motion.ros.main", "--ros-args"]
        command += ["-r", f"__ns:={namespace}", "-r", "/diagnostics:=diagnostics"]
        command += ["-r", "/clock:=clock", "-r", "/tf:=tf", "-r", "/tf_static:=tf_static"]
        command += ["--log-level", "info" if log else "warn"]
        for name, value in parameters.items():
            command += ["-p", f"{name}:={json.dumps(value, ensure_ascii=False, default=os.fspath)}"]
        super().__init__(namespace)
        self.process = subprocess.Popen(command, stderr=log)

    def __exit__(self, *_: object) -> None:
        self.stop()
        super().__exit__()

    def may_answer(self) -> bool:
        return self.process.poll() is None

    def stop(self) -> int:
        """Press Ctrl-C, and return the exit code."""
        self.process.send_signal(signal.SIGINT)
        return self.process.wait()


def path_table(path: Path) -> Array:
    """Seconds, x, y and z of each pose."""
    rows = [(p.header.stamp, p.pose.position) for p in path.poses]
    return as_points([(t.sec + 1e-9 * t.nanosec, p.x, p.y, p.z) for t, p in rows], "poses", 4)
