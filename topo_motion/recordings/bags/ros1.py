"""The records of a ROS 1 bag, format 2.0."""

from __future__ import annotations

from struct import Struct

from topo_motion.recordings.bags.storage import Buffer, Chunk, ChunkedStorage, Message

_MESSAGE, _INDEX, _CHUNK, _CHUNK_INFO, _CONNECTION = 2, 4, 5, 6, 7
_length = Struct("<I").unpack_from
_time = Struct("<II").unpack_from
_TIME_FIELD = b"\x0d\0\0\0time="


class Ros1Bag(ChunkedStorage):
    ros1 = True
    first_record = 13
    index_entry = "<8xI"

    def record(self, data: Buffer, at: int, end: int, chunk: Chunk) -> int:
        header_end, after = _extent(data, at)
        fields, body = _fields(data, at + 4, header_end), header_end + 4
        opcode = fields["op"][0]
        if opcode == _CHUNK and not chunk.start:
            size = _length(fields["size"])[0]
            self.chunks.append(Chunk(body, after, fields["compression"].decode(), size))
        elif after > end:
            raise ValueError("not a whole record")
        elif opcode == _MESSAGE:
            offset = at - chunk.start if data is self.file else at
            chunk.scanned[_length(fields["conn"])[0]].append(offset)
        elif opcode == _INDEX:
            self.chunks[-1].indexes[_length(fields["conn"])[0]] = slice(body, after)
        elif opcode == _CONNECTION:
            kind = _fields(data, body, after)["type"].decode()
            self.channels[_length(fields["conn"])[0]] = fields["topic"].decode(), kind
        elif opcode == _CHUNK_INFO:
            self.finished = True
        return after

    def message(self, data: Buffer, at: int) -> Message:
        header_end, after = _extent(data, at)
        field = data.find(_TIME_FIELD, at, header_end)
        if field < 0:  # the index may point at the connection record before a first message
            if _fields(data, at + 4, header_end)["op"][0] != _CONNECTION:
                raise ValueError("not a message")
            return self.message(data, after)
        seconds, nanoseconds = _time(data, field + len(_TIME_FIELD))
        return seconds * 10**9 + nanoseconds, data[header_end + 4 : after]


def _extent(data: Buffer, at: int) -> tuple[int, int]:
    header_end = at + 4 + _length(data, at)[0]
    return header_end, header_end + 4 + _length(data, header_end)[0]


def _fields(data: Buffer, at: int, end: int) -> dict[str, bytes]:
    fields = {}
    while at < end:
        after = at + 4 + _length(data, at)[0]
        name, value = data[at + 4 : min(after, end)].split(b"=", 1)
        fields[name.decode()], at = value, after
    return fields
