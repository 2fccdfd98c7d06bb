"""Writing a recording as a ROS 2 bag."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from topo_motion.errors import InputError, WriteError
from topo_motion.files import PathLike
from topo_motion.recordings.recording import Recording

_LAST_STAMP = 2**31 - 1  # seconds; a ROS 2 stamp counts them in an int32


def write_bag(recording: Recording, path: PathLike) -> Path:
    """Write a new MCAP bag folder: NavSatFix on /fix if geodetic, else PoseStamped on /pose.

    A recording that starts before second 1 is shifted to start there, as stamp 0 means unset.
    """
    from rosbags.rosbag2 import StoragePlugin, Writer, WriterError
    from rosbags.typesys import Stores, get_typestore

    t = recording.t + max(0.0, 1 - recording.t.min(initial=1))
    if recording.positions.shape[1] not in (2, 3) or t.max(initial=0) > _LAST_STAMP:
        raise InputError("a bag holds 2-D or 3-D positions, stamped in seconds up to the year 2038")
    if len(recording.by_vehicle()) > 1:
        raise InputError("a written bag holds one vehicle; write each of recording.by_vehicle()")
    folder, store = Path(path).expanduser(), get_typestore(Stores.ROS2_HUMBLE)
    topic, kind, messages = (
        ("/pose", "geometry_msgs/msg/PoseStamped", _poses)
        if recording.projection is None
        else ("/fix", "sensor_msgs/msg/NavSatFix", _fixes)
    )
    try:
        with Writer(folder, version=8, storage_plugin=StoragePlugin.MCAP) as writer:
            connection = writer.add_connection(topic, kind, typestore=store)
            for seconds, fields in zip(t.tolist(), messages(recording, store.types), strict=True):
                stamp = int(seconds) * 10**9 + round(seconds % 1 * 1e9)
                header = store.types["std_msgs/msg/Header"](
                    store.types["builtin_interfaces/msg/Time"](*divmod(stamp, 10**9)),
                    "gps" if recording.projection else recording.frame_id or "map",
                )
                message = store.types[kind](header, *fields)
                writer.write(connection, stamp, store.serialize_cdr(message, kind))
    except (WriterError, OSError) as error:
        raise WriteError(f"cannot write the bag {path}: {error} Name a new folder") from error
    return folder


def _poses(recording: Recording, types: Any) -> Iterator[tuple[Any, ...]]:
    level = types["geometry_msgs/msg/Quaternion"](0.0, 0.0, 0.0, 1.0)
    for position in recording.positions.tolist():
        point = types["geometry_msgs/msg/Point"](*(*position, 0.0)[:3])
        yield (types["geometry_msgs/msg/Pose"](point, level),)


def _fixes(recording: Recording, types: Any) -> Iterator[tuple[Any, ...]]:
    projection, positions = recording.projection, recording.positions
    assert projection is not None
    status, unknown = types["sensor_msgs/msg/NavSatStatus"](0, 1), np.zeros(9)
    altitude = projection.base_altitude + positions[:, 2:].sum(axis=1)
    for fix in np.column_stack([projection.to_geodetic(positions), altitude]).tolist():
        yield status, *fix, unknown, 0
