"""A running node, with what a test needs to drive it. Importing this skips without rclpy."""

import math
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

pytest.importorskip("rclpy", reason="rclpy is missing; scripts/test installs it")

from action_msgs.msg import GoalStatus
from geometry_msgs.msg import PoseStamped, TransformStamped
from rcl_interfaces.srv import GetParameters, SetParameters
from rclpy.action import ActionClient
from rclpy.parameter import Parameter
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import NavSatFix
from std_srvs.srv import Trigger

from topo_motion.ros.conversions import stamp
from topo_motion.ros.qos import LATCHED
from topo_motion.ros.remote import RemoteNode, path_table

OK, WARN, ERROR = b"\x00", b"\x01", b"\x02"
EPOCH = 1000.0
CONFIG = Path(__file__).parents[2] / "config"


class Rig(RemoteNode):
    def __init__(self, log_path, **parameters):
        self._log_path, self._publishers, self.sent = log_path, {}, 0
        self._planner = None
        with log_path.open("wb") as log:
            super().__init__(log, **{"auto_learn": False, **parameters})

    def __exit__(self, *_):
        super().__exit__()
        assert self.process.returncode == 0, self.log
        assert "Traceback" not in self.log, self.log

    @property
    def log(self):
        return self._log_path.read_text()

    def trigger(self, name):
        return self.call(name, Trigger)

    def set(self, name, value):
        change = Parameter(name, value=value).to_parameter_msg()
        return self.call("set_parameters", SetParameters, parameters=[change]).results[0]

    def latched(self, topic, kind, wanted=lambda _: True):
        latest = self.listen(f"topo_motion/{topic}", kind, LATCHED)
        return self.until(lambda: latest and wanted(latest[0]) and latest, 30)[0]

    def reports(self, row, words):
        """The row of the diagnostics, once its message has `words`."""
        return self.until(lambda: words in (found := self.status(row))["message"] and found, 30)

    def publisher(self, topic, kind, reliability=ReliabilityPolicy.RELIABLE):
        if topic not in self._publishers:
            qos = QoSProfile(depth=1000, reliability=reliability)
            self._publishers[topic] = self.node.create_publisher(kind, topic, qos)
            self.until(self._publishers[topic].get_subscription_count)
            self.handshake()
        return self._publishers[topic]

    def compute_path(self, goal, start=None):
        """The result of Nav2's action, called by the name in the shipped behaviour tree."""
        from nav2_msgs.action import ComputePathToPose

        if self._planner is None:
            call = ElementTree.parse(CONFIG / "nav2_tree.xml").find(".//ComputePathToPose")
            self._planner = ActionClient(self.node, ComputePathToPose, call.get("server_name"))
            self.until(self._planner.server_is_ready)
            self.handshake()
        request = ComputePathToPose.Goal(goal=goal, start=start or goal, use_start=bool(start))
        handle = self.until(self._planner.send_goal_async(request).result)
        reply = self.until(handle.get_result_async().result)
        failed = bool(reply.result.error_code)
        assert reply.status == (
            GoalStatus.STATUS_ABORTED if failed else GoalStatus.STATUS_SUCCEEDED
        )
        assert failed != bool(reply.result.path.poses)
        return reply.result

    def send_tf(self, *links, static=False):
        """Publish one message of `links`, and wait until the node has had time to take it."""
        kind = pytest.importorskip("tf2_msgs.msg", reason="scripts/test builds it").TFMessage
        if static and "tf_static" not in self._publishers:
            self._publishers["tf_static"] = self.node.create_publisher(kind, "tf_static", LATCHED)
            self.until(self._publishers["tf_static"].get_subscription_count)
            self.handshake()
        self.publisher("tf_static" if static else "tf", kind).publish(kind(transforms=links))
        for _ in range(2):
            self.call("get_parameters", GetParameters)

    def send(self, topic, messages, **qos):
        """Publish faster than any sensor, and wait until the node has counted them all."""
        publisher = self.publisher(topic, type(messages[0]), **qos)
        for message in messages:
            publisher.publish(message)
            self.sent += 1
            if self.sent % 50 == 0:  # best effort never resends, so no buffer may fill
                self.call("get_parameters", GetParameters)
        self.until(lambda: int(self.status("samples")["received"]) == self.sent, 20)


def fixes(recording, rows=slice(None), status=-2):
    """The status is the default of Jazzy and later, which means unset."""
    degrees = recording.projection.to_geodetic(recording.positions[rows]).tolist()
    messages = [NavSatFix(latitude=lat, longitude=lon, altitude=np.nan) for lat, lon in degrees]
    for message in messages:
        message.status.status = status
    return _stamped(messages, recording.t[rows], "gps")


def poses(t, positions, frame="map", kind=PoseStamped):
    messages = [kind() for _ in t]
    for message, position in zip(messages, positions.tolist(), strict=True):
        point = (message.pose if kind is PoseStamped else message.pose.pose).position
        point.x, point.y, point.z = [*position, 0.0][:3]
    return _stamped(messages, t, frame)


def pose(xy, yaw=0.0, frame="map"):
    """A yaw of None leaves the quaternion all zero."""
    message = PoseStamped()
    message.header.frame_id = frame
    message.pose.position.x, message.pose.position.y = map(float, xy)
    turn = message.pose.orientation
    turn.z, turn.w = (0.0, 0.0) if yaw is None else (math.sin(yaw / 2), math.cos(yaw / 2))
    return message


def link(parent, child, xy, yaw=0.0, t=0.0):
    message = TransformStamped(child_frame_id=child)
    message.transform.translation.x, message.transform.translation.y = map(float, xy)
    message.transform.rotation = pose(xy, yaw).pose.orientation
    return _stamped([message], [t], parent)[0]


def seen_from(xy, origin, yaw):
    """Points of the map, in a frame that lies at `origin` and is turned by `yaw`."""
    turned = (np.subtract(xy, origin) @ [1, 1j]) * np.exp(-1j * yaw)
    return np.stack([turned.real, turned.imag], axis=-1)


def _stamped(messages, t, frame):
    for message, seconds in zip(messages, t, strict=True):
        message.header.stamp, message.header.frame_id = stamp(round((EPOCH + seconds) * 1e9)), frame
    return messages


def points(path):
    return path_table(path)[:, 1:3]


def length(positions):
    return np.linalg.norm(np.diff(positions, axis=0), axis=1).sum()


def densely(positions):
    """The points of polylines (..., steps, k) and many between each two."""
    share = np.linspace(0, 1, 30).reshape(-1, *[1] * positions.ndim)
    between = positions[..., :-1, :] + share * np.diff(positions, axis=-2)
    return between.reshape(-1, positions.shape[-1])


def cells_under(grid, xy):
    """The values of an OccupancyGrid at `xy`, looked up as Nav2 does."""
    info = grid.info
    origin = info.origin.position.x, info.origin.position.y
    x, y = np.floor((xy - origin) / info.resolution).astype(int).T
    inside = (x >= 0) & (x < info.width) & (y >= 0) & (y < info.height)
    return np.where(inside, np.array(grid.data)[(y * info.width + x) * inside], 100)
