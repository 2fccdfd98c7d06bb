"""An MCAP file, through the mcap library: by its index, or from the front if that is missing."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from mcap import records
from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.reader import SeekingReader
from mcap.stream_reader import StreamReader, breakup_chunk

from topo_motion.recordings.bags.storage import MALFORMED, Channel, Message, Storage, short_name
from topo_motion.recordings.unpacking import unpacked_chunk

_DAMAGE = (McapError, *MALFORMED)
_RECORD_HEAD = 9  # bytes: the opcode and the length
_CHUNK_OPCODE = b"\x06"


class Mcap(Storage):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        summary = None
        with path.open("rb") as stream, suppress(*_DAMAGE):
            summary = SeekingReader(stream).get_summary()
        self._index: list[records.ChunkIndex] = []
        if summary and summary.statistics and summary.chunk_indexes and summary.channels:
            self._index = summary.chunk_indexes
            self._list([*summary.schemas.values(), *summary.channels.values()])
            self.counts.update(summary.statistics.channel_message_counts)
        else:
            self._list(self._scan())

    def messages(self, channels: set[int]) -> Iterator[Message]:
        for record in self._indexed(channels) if self._index else self._scan():
            if isinstance(record, records.Message) and record.channel_id in channels:
                yield record.log_time, record.data

    def _list(self, found: Iterable[records.McapRecord]) -> None:
        schemas = {}
        for record in found:
            if isinstance(record, records.Message):
                self.counts[record.channel_id] += 1
            elif isinstance(record, records.Schema):
                schemas[record.id] = short_name(record.name), record.data.decode(errors="replace")
            elif isinstance(record, records.Channel):
                kind, definition = schemas.get(record.schema_id, ("untyped", ""))
                encoding = record.message_encoding or "cdr"
                self.channels[record.id] = Channel(record.topic, kind, encoding, definition)

    def _indexed(self, channels: set[int]) -> Iterator[records.McapRecord]:
        with self.path.open("rb") as stream:
            for entry in self._index:
                if not entry.message_index_offsets or channels & entry.message_index_offsets.keys():
                    try:
                        yield from _checked(_chunk_at(stream, entry.chunk_start_offset))
                    except _DAMAGE:
                        self.note_damaged_chunk(entry.chunk_start_offset)

    def _scan(self) -> Iterator[records.McapRecord]:
        """Every record from the front. A chunk that fails and has nothing after it is the cut."""
        with self.path.open("rb") as stream:
            reached, failed = 0, False
            with suppress(*_DAMAGE):
                for record in StreamReader(stream, emit_chunks=True).records:
                    if failed:
                        self.note_damaged_chunk(reached)
                    if isinstance(record, records.DataEnd | records.Footer):
                        return
                    try:
                        yield from (
                            _checked(record) if isinstance(record, records.Chunk) else [record]
                        )
                        reached, failed = stream.tell(), False
                    except _DAMAGE:
                        failed = True
            with suppress(*_DAMAGE):
                stream.seek(reached)
                if stream.read(1) == _CHUNK_OPCODE:
                    chunk = _chunk_at(stream, reached)
                    reached = stream.tell()
                    data = unpacked_chunk(chunk.data, chunk.compression, chunk.uncompressed_size)
                    yield from StreamReader(BytesIO(data.rstrip(b"\0")), skip_magic=True).records
            self.note_cut(reached)


def _chunk_at(stream: BinaryIO, start: int) -> records.Chunk:
    stream.seek(start + _RECORD_HEAD)
    return records.Chunk.read(ReadDataStream(stream))


def _checked(chunk: records.Chunk) -> list[records.McapRecord]:
    # The library would unpack a chunk past the size that it states.
    data = unpacked_chunk(chunk.data, chunk.compression, chunk.uncompressed_size)
    if len(data) != chunk.uncompressed_size:
        raise McapError("the chunk is not whole")
    return breakup_chunk(replace(chunk, data=data, compression=""), validate_crc=True)
