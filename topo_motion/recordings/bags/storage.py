"""What the storage formats share: topics, and raw messages found through chunk indexes."""

from __future__ import annotations

import bz2
import mmap
import struct
import sys
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any
from zlib import crc32

from topo_motion.errors import LimitError, ReadError

Message = tuple[int, bytes]  # the time of logging in nanoseconds, and the serialized message
Buffer = bytes | mmap.mmap

MAX_CHUNK = 1 << 31
_RELEASE_EVERY = 1 << 25
_MALFORMED = (struct.error, KeyError, ValueError, IndexError, OverflowError)


class Storage:
    """One file of a bag. A channel is a number for one publisher or topic."""

    ros1 = False

    def __init__(self, path: Path) -> None:
        self.path = path
        self.channels: dict[int, tuple[str, str]] = {}  # the topic, and the type as package/Name
        self.counts: Counter[int] = Counter()
        self.losses: set[str] = set()

    def messages(self, channels: set[int]) -> Iterator[Message]:
        raise NotImplementedError

    def close(self) -> None:
        raise NotImplementedError


@dataclass
class Chunk:
    """A run of records at file[start:end], and where each channel's messages are in it."""

    start: int
    end: int
    compression: str = ""
    size: int = 0
    checksum: int = 0
    indexes: dict[int, slice] = field(default_factory=dict)  # the file's own index records
    scanned: dict[int, array[int]] = field(default_factory=lambda: defaultdict(lambda: array("q")))


class ChunkedStorage(Storage):
    """MCAP and ROS 1, read from the front, so that nothing depends on the end of the file."""

    first_record: int
    index_entry: str  # the struct format of an index entry, which unpacks only the offset

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        with path.open("rb") as stream:
            self.file = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
        self._released = 0
        self.chunks: list[Chunk] = []
        self.finished = False
        loose = Chunk(0, len(self.file))
        reached = self._scan(self.file, self.first_record, len(self.file), loose)
        if not self.finished:
            self.losses.add(
                f"{path.name} is cut short or damaged: read the whole messages in its first "
                f"{reached:,} of {len(self.file):,} bytes; what was recorded later is lost"
            )
        for chunk in self.chunks:
            last = chunk is self.chunks[-1] and not self.finished  # its index may be partial
            if last or not chunk.indexes or chunk.indexes.keys() - self.channels.keys():
                chunk.indexes.clear()
                self._scan(*self._open(chunk), chunk)
        self.chunks.append(loose)
        for chunk in self.chunks:
            for channel in chunk.indexes or chunk.scanned:
                self.counts[channel] += len(self._offsets(chunk, channel))

    def record(self, data: Buffer, at: int, end: int, chunk: Chunk) -> int:
        """Take note of the record at `at`, and return where the next one starts."""
        raise NotImplementedError

    def message(self, data: Buffer, at: int) -> Message:
        raise NotImplementedError

    def messages(self, channels: set[int]) -> Iterator[Message]:
        for chunk in self.chunks:
            offsets = sorted(at for channel in channels for at in self._offsets(chunk, channel))
            if not offsets:
                continue
            data, start, _ = self._open(chunk)
            try:
                for at in offsets if data else ():
                    yield self.message(data, start + at)
                    if data is self.file and abs(start + at - self._released) > _RELEASE_EVERY:
                        self._release(start + at)
            except _MALFORMED:
                self._lose(chunk)

    def close(self) -> None:
        self.file.close()

    def _scan(self, data: Buffer, start: int, end: int, chunk: Chunk) -> int:
        at = start
        try:
            while at < end:
                at = self.record(data, at, end, chunk)
                if data is self.file and abs(at - self._released) > _RELEASE_EVERY:
                    self._release(at)
        except _MALFORMED:
            if self.finished and chunk.start:
                self._lose(chunk)
        return min(at, end)

    def _offsets(self, chunk: Chunk, channel: int) -> Sequence[int]:
        if channel not in chunk.indexes:
            return chunk.scanned.get(channel, ())
        entries, size = self.file[chunk.indexes[channel]], struct.calcsize(self.index_entry)
        whole = entries[: len(entries) - len(entries) % size]
        return [offset for (offset,) in struct.iter_unpack(self.index_entry, whole)]

    def _open(self, chunk: Chunk) -> tuple[Buffer, int, int]:
        """A buffer, and where the chunk's records start and end in it."""
        if chunk.compression in ("", "none"):
            return self.file, chunk.start, min(chunk.end, len(self.file))
        if chunk.size > MAX_CHUNK:
            raise LimitError(f"{self.path} has a chunk of over 2 GiB; rewrite it with smaller ones")
        unpacker, failure = decompressor(chunk.compression)
        try:
            data = unpacker.decompress(self.file[chunk.start : chunk.end], chunk.size)
        except failure:
            data = b""
        self._release(chunk.end)
        sound = len(data) == chunk.size and (not chunk.checksum or chunk.checksum == crc32(data))
        if not sound and chunk.end <= len(self.file):
            self._lose(chunk)
            data = b""
        return data, 0, len(data)

    def _lose(self, chunk: Chunk) -> None:
        self.losses.add(f"{self.path.name}: skipped the damaged chunk at byte {chunk.start:,}")

    def _release(self, at: int) -> None:
        """Unmap the pages read so far, so that memory does not follow the size of the file."""
        self._released = at
        if hasattr(mmap, "MADV_DONTNEED"):
            self.file.madvise(mmap.MADV_DONTNEED)


def decompressor(name: str) -> tuple[Any, type[Exception]]:
    """A streaming decompressor, which gives what it can of a cut frame, and the error it raises."""
    if name == "zstd":
        return zstd().ZstdDecompressor(), zstd().ZstdError
    if name == "lz4":
        from lz4.frame import LZ4FrameDecompressor

        return LZ4FrameDecompressor(), RuntimeError
    if name == "bz2":
        return bz2.BZ2Decompressor(), OSError
    raise ReadError(f"unknown compression {name[:20]!r}; rewrite the bag with zstd, lz4 or none")


def zstd() -> Any:
    return import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")
