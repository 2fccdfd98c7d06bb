"""The sqlite3 storage of a ROS 2 bag."""

from __future__ import annotations

import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from struct import error as StructError
from struct import unpack_from

from topo_motion.errors import ReadError
from topo_motion.recordings.bags.storage import Message, Storage

_TABLE_LEAF = 0x0D
_INTEGER_BYTES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8, 8: 0, 9: 0}  # by SQLite's serial type


class Sqlite(Storage):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        # Immutable leaves no files beside the bag, but would not see a write-ahead log.
        mode = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
        self._database = sqlite3.connect(f"{path.resolve().as_uri()}?{mode}", uri=True)
        query = self._database.execute
        try:
            query("PRAGMA writable_schema=ON")  # open a file that is shorter than its header says
            for channel, topic, kind in query("SELECT id, name, type FROM topics"):
                self.channels[channel] = str(topic), str(kind).replace("/msg/", "/")
        except sqlite3.Error as error:
            self.close()
            raise ReadError(
                f"{path.name} has no list of topics ({error}); use a whole copy of a ROS 2 bag"
            ) from error
        with path.open("rb") as stream:
            header = stream.read(100)
        self._page_size = int.from_bytes(header[16:18], "big")
        self._page_size = 1 << 16 if self._page_size == 1 else self._page_size
        promised = self._page_size * int.from_bytes(header[28:32], "big")
        self._damaged = mode != "mode=ro" and path.stat().st_size < promised
        try:
            self.counts.update(dict(query("SELECT topic_id, count(*) FROM messages GROUP BY 1")))
        except sqlite3.Error:
            self._damaged = True
        if self._damaged:
            self.counts = Counter(channel for _, channel, _ in self._salvage())
            self.losses.add(
                f"{path.name} is cut short or damaged: read the whole messages in the "
                f"{path.stat().st_size:,} of {promised:,} bytes that it has; the rest is lost"
            )

    def messages(self, channels: set[int]) -> Iterator[Message]:
        if self._damaged:
            rows = {row: found for row, channel, found in self._salvage() if channel in channels}
            yield from (rows[row] for row in sorted(rows))
            return
        marks = ",".join("?" * len(channels))
        try:
            yield from self._database.execute(
                f"SELECT timestamp + 0, data FROM messages WHERE topic_id IN ({marks})"
                " AND typeof(data) = 'blob' ORDER BY id",
                tuple(channels),
            )
        except sqlite3.Error as error:
            self.losses.add(f"{self.path.name} is damaged ({error}); later messages are lost")

    def close(self) -> None:
        self._database.close()

    def _salvage(self) -> Iterator[tuple[int, int, Message]]:
        """The row, channel and message of each row that lies whole on a leaf page.

        SQLite cannot reach these when the pages that point to them were past the cut.
        """
        with self.path.open("rb") as stream:
            while len(page := stream.read(self._page_size)) == self._page_size:
                if page[0] != _TABLE_LEAF:
                    continue
                with suppress(IndexError, StructError):
                    for cell in unpack_from(f">{unpack_from('>H', page, 3)[0]}H", page, 8):
                        if found := _message_row(page, cell):
                            yield found


def _message_row(page: bytes, at: int) -> tuple[int, int, Message] | None:
    """A cell's content, if it is (id, topic_id, timestamp, data) with no overflow page."""
    size, at = _varint(page, at)
    row, start = _varint(page, at)
    header, key, channel_type, time_type = page[start : start + 4].ljust(4, b"\xff")
    if size > len(page) - 35 or key or not {channel_type, time_type} <= _INTEGER_BYTES.keys():
        return None
    data_type, at = _varint(page, start + 4)
    if at != start + header or data_type < 12 or data_type % 2:
        return None
    numbers = []
    for kind in (channel_type, time_type):
        width = _INTEGER_BYTES[kind]
        numbers.append(int.from_bytes(page[at : at + width], "big", signed=True) + (kind == 9))
        at += width
    return row, numbers[0], (numbers[1], page[at : start + size])


def _varint(page: bytes, at: int) -> tuple[int, int]:
    value = 0
    while page[at] & 0x80:
        value, at = value << 7 | page[at] & 0x7F, at + 1
    return value << 7 | page[at], at + 1
