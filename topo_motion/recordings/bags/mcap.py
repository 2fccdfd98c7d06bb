"""The records of an MCAP file."""

from __future__ import annotations

from pathlib import Path
from struct import Struct, unpack_from

from topo_motion.recordings.bags.storage import Buffer, Chunk, ChunkedStorage, Message

_FOOTER, _SCHEMA, _CHANNEL, _MESSAGE, _CHUNK, _MESSAGE_INDEX = range(2, 8)
_DATA_END = 0x0F
_record_head = Struct("<BQH").unpack_from  # opcode, length, and the id that most records start with
_message_head = Struct("<BQ6xQ").unpack_from
_MESSAGE_DATA = 31


class Mcap(ChunkedStorage):
    first_record = 8
    index_entry = "<8xQ"

    def __init__(self, path: Path) -> None:
        self._schemas: dict[int, str] = {}
        super().__init__(path)

    def record(self, data: Buffer, at: int, end: int, chunk: Chunk) -> int:
        opcode, length, number = _record_head(data, at)
        body, after = at + 9, at + 9 + length
        if opcode == _CHUNK and not chunk.start:
            size, checksum = unpack_from("<QI", data, body + 16)
            compression, records = _string(data, body + 28)
            self.chunks.append(Chunk(records + 8, after, compression, size, checksum))
        elif not opcode or after > end:
            raise ValueError("not a whole record")
        elif opcode == _MESSAGE:
            chunk.scanned[number].append(at - chunk.start if data is self.file else at)
        elif opcode == _MESSAGE_INDEX:
            self.chunks[-1].indexes[number] = slice(body + 6, after)
        elif opcode == _SCHEMA:
            self._schemas[number] = _string(data, body + 2)[0].replace("/msg/", "/")
        elif opcode == _CHANNEL:
            topic, following = _string(data, body + 4)
            kind = self._schemas.get(unpack_from("<H", data, body + 2)[0], "untyped")
            encoding = _string(data, following)[0]
            self.ros1 |= encoding == "ros1"
            readable = encoding in ("cdr", "ros1", "")
            self.channels[number] = topic, kind if readable else f"{kind} as {encoding}"
        elif opcode == _DATA_END:
            self.finished = True
        elif opcode == _FOOTER and not chunk.start:
            self.finished = True
            return end
        return after

    def message(self, data: Buffer, at: int) -> Message:
        opcode, length, logged = _message_head(data, at)
        if opcode != _MESSAGE or at + 9 + length > len(data):
            raise ValueError("not a message")
        return logged, data[at + _MESSAGE_DATA : at + 9 + length]


def _string(data: Buffer, at: int) -> tuple[str, int]:
    after = at + 4 + unpack_from("<H", data, at)[0]  # names are short; the field has four bytes
    return data[at + 4 : after].decode(), after
