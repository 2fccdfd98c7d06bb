"""Between arrays and ROS messages. Array fields are filled from buffers, never from lists."""

from __future__ import annotations

import array
import math

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import OccupancyGrid, Path
from sensor_msgs.msg import NavSatFix, NavSatStatus, PointCloud2, PointField
from std_msgs.msg import Header

from topo_motion.arrays import Array
from topo_motion.motion.grid import Grid

_FIELDS = ("x", "y", "z", "vx", "vy", "vz", "density")
_COPY_BLOCK = 1 << 20  # bytes
_FLOAT32_REACH = 2.0**14  # metres from the origin within which float32 resolves a millimetre


def flat(values: Array, typecode: str = "d") -> array.array:
    """Copied a block at a time, since a copy holds the GIL."""
    numbers = np.asarray(values, typecode)
    if numbers.nbytes <= _COPY_BLOCK:
        return array.array(typecode, numbers.tobytes())
    source, copy = numbers.ravel().view(np.uint8), array.array(typecode)
    for start in range(0, len(source), _COPY_BLOCK):
        copy.frombytes(source[start : start + _COPY_BLOCK].data)
    return copy


def in_space(vectors: Array) -> Array:
    """Rows of two or three coordinates, as three."""
    return np.pad(vectors, ((0, 0), (0, 3 - vectors.shape[1])))


def needs_float64(positions: Array) -> bool:
    return bool(np.abs(positions).max(initial=0) > _FLOAT32_REACH)


def stamp(nanoseconds: int) -> Time:
    return Time(sec=nanoseconds // 10**9, nanosec=nanoseconds % 10**9)


def path_message(frame_id: str, start: int, t: Array, positions: Array, velocities: Array) -> Path:
    """Poses that face along their velocities, stamped `t` seconds after `start` nanoseconds."""
    path = Path(header=Header(stamp=stamp(start), frame_id=frame_id))
    table = np.column_stack([t, in_space(positions), in_space(velocities)])
    for seconds, x, y, z, vx, vy, vz in table.tolist():
        pose = PoseStamped()
        header, point, turn = pose.header, pose.pose.position, pose.pose.orientation
        header.frame_id = frame_id
        header.stamp.sec, header.stamp.nanosec = divmod(start + round(seconds * 1e9), 10**9)
        point.x, point.y, point.z = x, y, z
        yaw, pitch = math.atan2(vy, vx) / 2, math.atan2(-vz, math.hypot(vx, vy)) / 2
        turn.x, turn.y = -math.sin(yaw) * math.sin(pitch), math.cos(yaw) * math.sin(pitch)
        turn.z, turn.w = math.sin(yaw) * math.cos(pitch), math.cos(yaw) * math.cos(pitch)
        path.poses.append(pose)
    return path


def grid_message(grid: Grid) -> OccupancyGrid:
    message = OccupancyGrid()
    info = message.info
    info.height, info.width = grid.data.shape
    info.resolution = float(grid.resolution)
    info.origin.position.x, info.origin.position.y = map(float, grid.origin)
    message.data = flat(grid.data, "b")
    return message


def field_message(positions: Array, velocities: Array, density: Array) -> PointCloud2:
    """In float32 or, far from the origin as in UTM, in float64."""
    is_far = needs_float64(positions)
    table = np.column_stack([in_space(positions), in_space(velocities), density])
    table = table.astype("<f8" if is_far else "<f4")
    datatype = PointField.FLOAT64 if is_far else PointField.FLOAT32
    size = table.itemsize
    cloud = PointCloud2(height=1, width=len(table), is_dense=True)
    cloud.fields = [
        PointField(name=name, offset=size * column, datatype=datatype, count=1)
        for column, name in enumerate(_FIELDS)
    ]
    cloud.point_step, cloud.row_step = size * len(_FIELDS), table.nbytes
    cloud.data = array.array("B", table.tobytes())
    return cloud


def fix_message(datum: tuple[float, ...] | None) -> NavSatFix:
    """A latitude, longitude and altitude; NaN and "no fix" for None."""
    fix = NavSatFix()
    fix.status.status = NavSatStatus.STATUS_FIX if datum else NavSatStatus.STATUS_NO_FIX
    fix.latitude, fix.longitude, fix.altitude = map(float, datum or [math.nan] * 3)
    return fix
