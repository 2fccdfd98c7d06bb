"""RViz, started with a view that fits the model of a running node."""

from __future__ import annotations

import json
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from ament_index_python.packages import get_package_share_directory
from rclpy.node import Node
from std_msgs.msg import String

from topo_motion.errors import InputError
from topo_motion.ros.conversions import needs_float64
from topo_motion.ros.qos import LATCHED

VIEW_FRAME = "topo_motion_view"
_FILL = 0.65  # of the window's sides that the model takes; the panels need the rest
_PATH_PIXELS = 3.0
_POLL_PERIOD = 0.2  # seconds


class Viewer(Node):
    """It ends when RViz does."""

    def __init__(self) -> None:
        super().__init__("topo_motion_viewer")
        if shutil.which("rviz2") is None:
            raise InputError("rviz2 is not on PATH; install it, or leave rviz:=false")
        self._folder = tempfile.TemporaryDirectory()
        self._rviz: subprocess.Popen | None = None
        self.create_subscription(String, "topo_motion/info", self._start, LATCHED)
        self.create_timer(_POLL_PERIOD, self._watch)
        self.get_logger().info("RViz starts once the node is ready")

    def destroy_node(self) -> None:
        if self._rviz:
            self._rviz.terminate()
            self._rviz.wait()
        self._folder.cleanup()
        super().destroy_node()

    def _start(self, message: String) -> None:
        if self._rviz:
            return
        info, file = json.loads(message.data), Path(self._folder.name, "topo_motion.rviz")
        template = Path(get_package_share_directory("topo_motion"), "config", file.name)
        config = yaml.safe_load(template.read_text("utf-8"))
        if info and (origin := fit_view(config, info)):
            self._publish_view_frame(info["frame_id"], origin)
        file.write_text(yaml.safe_dump(config), "utf-8")
        command = ["rviz2", "-d", str(file), "--ros-args", "-r", f"__ns:={self.get_namespace()}"]
        for topic in ("/tf", "/tf_static"):
            command += ["-r", f"{topic}:={self.resolve_topic_name(topic)}"]
        simulated = str(self.get_parameter("use_sim_time").value).lower()
        self._rviz = subprocess.Popen([*command, "-p", f"use_sim_time:={simulated}"])

    def _publish_view_frame(self, parent: str, origin: list[float]) -> None:
        from geometry_msgs.msg import TransformStamped
        from tf2_msgs.msg import TFMessage

        link = TransformStamped(child_frame_id=VIEW_FRAME)
        link.header.frame_id = parent
        link.transform.translation.x, link.transform.translation.y = origin
        self.create_publisher(TFMessage, "/tf_static", LATCHED).publish(
            TFMessage(transforms=[link])
        )

    def _watch(self) -> None:
        if self._rviz and self._rviz.poll() is not None:
            signal.raise_signal(signal.SIGINT)


def fit_view(config: dict[str, Any], info: dict[str, Any]) -> list[float] | None:
    """Fit an RViz `config` to the model. Returns where `VIEW_FRAME` must lie, if it is needed.

    RViz draws in float32, so a model far from its origin is seen from a frame at its middle.
    """
    bounds = np.array(info["bounds"])[:, :2]
    middle, is_far = bounds.mean(axis=0), needs_float64(bounds)
    window = np.array([config["Window Geometry"][side] for side in ("Width", "Height")])
    scale = float(_FILL * np.min(window / (np.ptp(bounds, axis=0) + 2 * info["bandwidth"])))
    manager = config["Visualization Manager"]
    manager["Global Options"]["Fixed Frame"] = VIEW_FRAME if is_far else info["frame_id"]
    x, y = (0.0, 0.0) if is_far else middle.tolist()
    manager["Views"]["Current"] |= {"Scale": scale, "X": x, "Y": y}
    for display in manager["Displays"]:
        if "Line Width" in display:
            display["Line Width"] = _PATH_PIXELS / scale
    return middle.tolist() if is_far else None
