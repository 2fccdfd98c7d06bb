"""Writing small bags with rosbags."""

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

ROS2, ROS1 = get_typestore(Stores.ROS2_HUMBLE), get_typestore(Stores.ROS1_NOETIC)
ROS1.register(
    get_types_from_msg("geometry_msgs/TransformStamped[] transforms", "tf2_msgs/msg/TFMessage")
)
LEVEL = (0.0, 0.0, 0.0, 1.0)


class Messages:
    def __init__(self, store=ROS2):
        self.store = store

    def new(self, kind, *fields):
        package, name = kind.split("/") if "/" in kind else ("geometry_msgs", kind)
        return self.store.types[f"{package}/msg/{name}"](*fields)

    def header(self, t, frame):
        stamp = self.new("builtin_interfaces/Time", *divmod(round(t * 1e9), 10**9))
        return self.new("std_msgs/Header", *[7] * (self.store is ROS1), stamp, frame)

    def place(self, xyz, turn=LEVEL):
        return self.new("Pose", self.new("Point", *xyz), self.new("Quaternion", *turn))

    def pose(self, t, xyz, frame="map"):
        return self.new("PoseStamped", self.header(t, frame), self.place(xyz))

    def uncertain_pose(self, t, xyz, frame="map"):
        pose = self.new("PoseWithCovariance", self.place(xyz), np.ones(36))
        return self.new("PoseWithCovarianceStamped", self.header(t, frame), pose)

    def odometry(self, t, xyz, frame="odom", turn=LEVEL, twist=(0, 0, 0), child="base_link"):
        pose = self.new("PoseWithCovariance", self.place(xyz, turn), np.ones(36))
        twist = self.new("Twist", self.new("Vector3", *twist), self.new("Vector3", 9, 9, 9))
        twist = self.new("TwistWithCovariance", twist, np.ones(36))
        return self.new("nav_msgs/Odometry", self.header(t, frame), child, pose, twist)

    def fix(self, t, place, frame="gps", status=0, variance=np.nan):
        status = self.new("sensor_msgs/NavSatStatus", status, 1)
        header, unknown = self.header(t, frame), np.full(9, variance)
        return self.new("sensor_msgs/NavSatFix", header, status, *place, unknown, 0)

    def tf(self, t, *links):
        def link(parent, child, xyz, turn=LEVEL):
            move = self.new("Transform", self.new("Vector3", *xyz), self.new("Quaternion", *turn))
            return self.new("TransformStamped", self.header(t, parent), child, move)

        return self.new("tf2_msgs/TFMessage", [link(*fields) for fields in links])


make = Messages()


def write(path, rows, storage="mcap", compression="none", little_endian=True, store=ROS2):
    """`rows` are (topic, message); message i is logged at 500 + i / 10 seconds."""
    if storage == "ros1":
        writer, store = rosbag1.Writer(path), ROS1 if store is ROS2 else store
        writer.chunk_threshold = 20_000
        if compression != "none":
            writer.set_compression(writer.CompressionFormat[compression.upper()])
    else:
        plugin = rosbag2.StoragePlugin[storage.upper()]
        writer = rosbag2.Writer(path, version=8, storage_plugin=plugin)
        mode = rosbag2.CompressionMode[compression.upper()]
        writer.set_compression(mode, rosbag2.CompressionFormat.ZSTD)
    with writer:
        connections = {}
        for i, (topic, message) in enumerate(rows):
            kind = getattr(message, "__msgtype__", "geometry_msgs/msg/PoseStamped")
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, kind, typestore=store)
            if isinstance(message, bytes):
                data = message
            elif storage == "ros1":
                data = store.serialize_ros1(message, kind)
            else:
                data = store.serialize_cdr(message, kind, little_endian=little_endian)
            writer.write(connections[topic], 500 * 10**9 + i * 10**8, data)
    return path
