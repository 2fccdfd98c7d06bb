"""A ROS 1 bag, through rosbags. One that has no index or is damaged is read from the front."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from rosbags.rosbag1 import Reader, ReaderError
from rosbags.rosbag1.reader import Header, RecordType, read_bytes, read_uint32

from topo_motion.recordings.bags.storage import MALFORMED, Channel, Message, Storage, short_name
from topo_motion.recordings.unpacking import MAX_CHUNK, unpacked_chunk

_DAMAGE = (ReaderError, *MALFORMED)


class Ros1Bag(Storage):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._reader = Reader(path)
        with suppress(*_DAMAGE):
            self._reader.open()
        for c in self._reader.connections:
            self.channels[c.id] = Channel(c.topic, short_name(c.msgtype), "ros1", c.msgdef.data)
            self.counts[c.id] = c.msgcount
        if not self._reader.bio:
            self.counts.update(channel for channel, _ in self._salvage())

    def messages(self, channels: set[int]) -> Iterator[Message]:
        latest = -1
        if connections := [c for c in self._reader.connections if c.id in channels]:
            with suppress(*_DAMAGE):
                for _, latest, data in self._reader.messages(connections):
                    yield latest, data
                return
        yield from (m for channel, m in self._salvage() if channel in channels and m[0] > latest)

    def close(self) -> None:
        if self._reader.bio:
            self._reader.close()

    def _salvage(self) -> Iterator[tuple[int, Message]]:
        """The channel of each whole message, and the message."""
        with self.path.open("rb") as stream:
            stream.readline()
            with suppress(*_DAMAGE):
                yield from self._records(stream)
                return
            self.note_cut(stream.tell())

    def _records(self, stream: BinaryIO) -> Iterator[tuple[int, Message]]:
        """Ends at the index, and raises at the end of the bytes."""
        while True:
            start, header = stream.tell(), Header.read(stream)
            kind, size = header.get_uint8("op"), read_uint32(stream)
            if kind == RecordType.CHUNK_INFO:
                return
            if kind == RecordType.CHUNK:
                packed = stream.read(size or -1)  # the chunk being recorded has no sizes yet
                stated = header.get_uint32("size") or MAX_CHUNK
                data = unpacked_chunk(packed, header.get_string("compression"), stated)
                if len(packed) == size and len(data) != stated:
                    self.note_damaged_chunk(start)
                    continue
                with suppress(*_DAMAGE):
                    yield from self._records(records := BytesIO(data))
                if len(packed) == size and records.tell() < len(data):
                    self.note_damaged_chunk(start)
                continue
            body = read_bytes(stream, size)
            if kind == RecordType.MSGDATA:
                yield header.get_uint32("conn"), (header.get_time("time"), body)
            elif kind == RecordType.CONNECTION:
                about = Header.read(BytesIO(size.to_bytes(4, "little") + body))
                name, definition = map(about.get_string, ("type", "message_definition"))
                channel = Channel(header.get_string("topic"), name, "ros1", definition)
                self.channels.setdefault(header.get_uint32("conn"), channel)
