"""Chosen fields of a topic's messages as arrays, decoded by rosbags."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import chain, islice, repeat
from operator import attrgetter
from typing import Any

import numpy as np
from rosbags.interfaces import Nodetype
from rosbags.serde import SerdeError
from rosbags.typesys import (
    Stores,
    TypesysError,
    get_types_from_idl,
    get_types_from_msg,
    get_typestore,
)

from topo_motion.arrays import Array
from topo_motion.errors import ReadError
from topo_motion.recordings.bags.bag import Bag
from topo_motion.recordings.bags.storage import MALFORMED, Channel, Message
from topo_motion.recordings.fields import LOGGED
from topo_motion.recordings.locating import COMPRESSIONS
from topo_motion.recordings.unpacking import zstd

TF_TYPES = ("tf2_msgs/TFMessage", "tf/tfMessage")

_STANDARD = {"cdr": Stores.ROS2_HUMBLE, "ros1": Stores.ROS1_NOETIC}
_IDL_PART = re.compile(r"={80}\nIDL: .*\n")
_DAMAGE = (SerdeError, zstd().ZstdError, *MALFORMED)
_ELEMENTS = 16  # of an array, that can be named as fields
_BATCH = 256  # messages held as Python objects; more would keep the garbage collector busy
_MAX_MESSAGE = 1 << 24  # bytes that a compressed message may unpack to


def field_paths(channel: Channel) -> list[str]:
    """Every number and string of the type, such as "pose.position.x" or "covariance[0]"."""
    return list(_paths(*_types(channel)))


def read_fields(
    bag: Bag, topic: str, paths: list[str], limit: int | None = None
) -> tuple[dict[str, Array], int]:
    """The values by path, with `LOGGED`, and the count of damaged messages.

    A TFMessage gives a row for each of its transforms.
    """
    channel = bag.topics[topic]
    store, name = _types(channel)
    decode = store.deserialize_ros1 if channel.encoding == "ros1" else store.deserialize_cdr
    fields = [re.split(r"[\[\]]", path)[:2] for path in paths]
    get = attrgetter(*(field[0] for field in fields), fields[0][0])  # two at least, for a tuple

    def rows_of(batch: list[Message]) -> tuple[Any, list[Any]]:
        times, payloads = zip(*batch, strict=True)
        if channel.encoding == "cdr" and max(payloads)[:1] > b"\0":  # as plain CDR starts
            payloads = tuple(map(_decompressed, payloads))
        messages = map(decode, payloads, repeat(name))
        if channel.kind not in TF_TYPES:
            return times, list(map(get, messages))
        transforms = [list(map(get, message.transforms)) for message in messages]
        return np.repeat(times, list(map(len, transforms))), list(chain(*transforms))

    def is_sound(message: Message) -> bool:
        with suppress(*_DAMAGE):
            return bool(rows_of([message]))
        return False

    remaining, batches, damaged = islice(bag.messages(topic), limit), [], 0
    while batch := list(islice(remaining, _BATCH)):
        try:
            times, rows = rows_of(batch)
        except _DAMAGE:
            sound = list(filter(is_sound, batch))
            damaged += len(batch) - len(sound)
            times, rows = rows_of(sound) if sound else ((), [])
        if rows:
            columns = map(_array, fields, zip(*rows, strict=True))
            batches.append([np.array(times, dtype=np.float64) / 1e9, *columns])
    joined = map(np.concatenate, zip(*batches, strict=True))
    return dict(zip([LOGGED, *paths], joined, strict=False)), damaged


def rotated(quaternions: Array, vectors: Array) -> Array:
    """Each vector turned by its quaternion (x, y, z, w), of any length but zero."""
    with np.errstate(all="ignore"):
        unit = quaternions / np.linalg.norm(quaternions, axis=1, keepdims=True)
        twice = 2 * np.cross(unit[:, :3], vectors)
        return vectors + unit[:, 3:] * twice + np.cross(unit[:, :3], twice)


def components(prefix: str, axes: str = "xyz") -> list[str]:
    return [f"{prefix}.{axis}" for axis in axes]


def stacked(values: dict[str, Array], paths: list[str]) -> Array:
    return np.column_stack([values[path] for path in paths])


@lru_cache(maxsize=256)
def _types(channel: Channel) -> tuple[Any, str]:
    """A typestore that knows the channel's type, and its name there."""
    name = channel.kind.replace("/", "/msg/", 1)
    if channel.encoding not in _STANDARD:
        raise ReadError(f"{channel.topic} is encoded as {channel.encoding}; record it with ROS")
    standard = _standard(channel.encoding)
    if name in standard.fielddefs:
        return standard, name
    if not channel.definition.strip():
        raise ReadError(
            f"the bag does not define {channel.kind}; source its package, and rewrite the bag as "
            "MCAP with `ros2 bag convert`"
        )
    store = get_typestore(Stores.EMPTY)
    try:
        if idl := _IDL_PART.split(channel.definition)[1:]:
            own = {
                kind: fields for part in idl for kind, fields in get_types_from_idl(part).items()
            }
        else:
            own = get_types_from_msg(channel.definition, name)
        store.register(own)
        store.get_msgdef(name)
    except (TypesysError, SyntaxError, *MALFORMED) as error:
        raise ReadError(f"the definition of {channel.kind} is broken; use another topic") from error
    return store, name


@lru_cache
def _standard(encoding: str) -> Any:
    """The types of a distribution, which Humble's sqlite3 bags leave out."""
    store = get_typestore(Stores.EMPTY)
    store.register(get_typestore(_STANDARD[encoding]).fielddefs)
    for kind in TF_TYPES:
        name = kind.replace("/", "/msg/")
        store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", name))
    return store


def _paths(store: Any, name: str) -> Iterator[str]:
    for field, (node, detail) in store.fielddefs[name][1]:
        if node == Nodetype.BASE:
            yield field
        elif node == Nodetype.NAME:
            yield from (f"{field}.{path}" for path in _paths(store, detail))
        elif detail[0][0] == Nodetype.BASE and detail[0][1][0] != "string":
            yield from (f"{field}[{n}]" for n in range(min(detail[1] or _ELEMENTS, _ELEMENTS)))


def _array(field: list[str], values: tuple[Any, ...]) -> Array:
    if len(field) == 1:
        return np.array(values)
    index = int(field[1])
    return np.array([array[index] if index < len(array) else np.nan for array in values])


def _decompressed(data: bytes) -> Any:
    if not data.startswith(COMPRESSIONS["zstd"]):
        return data
    return zstd().ZstdDecompressor().decompress(data, _MAX_MESSAGE)
