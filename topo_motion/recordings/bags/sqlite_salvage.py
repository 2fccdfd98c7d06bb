"""The messages of a cut sqlite3 file, which SQLite cannot reach once its upper pages are gone."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from struct import error as StructError
from struct import unpack_from

from topo_motion.recordings.bags.storage import Message

# From SQLite's "Database File Format".
_TABLE_LEAF = 0x0D
_INTEGER_BYTES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8, 8: 0, 9: 0}  # by serial type
_ONE = 9  # the serial type of the integer 1, which takes no bytes
_FIRST_BLOB = 12  # the even serial types from here are blobs
_OVERFLOW_MARGIN = 35  # bytes; a row nearer to the page's size goes on in another page


def page_size_and_length(path: Path) -> tuple[int, int]:
    """The bytes of a page, and of the whole file, as its header states them."""
    with path.open("rb") as stream:
        page_size, pages = unpack_from(">16xH10xI", stream.read(32))
    page_size = 1 << 16 if page_size == 1 else page_size
    return page_size, page_size * pages


def salvaged(path: Path) -> Iterator[tuple[int, int, Message]]:
    """The row, channel and message of each row that lies whole on a leaf page."""
    page_size = page_size_and_length(path)[0]
    with path.open("rb") as stream:
        while len(page := stream.read(page_size)) == page_size:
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
    if (
        size > len(page) - _OVERFLOW_MARGIN
        or key
        or not {channel_type, time_type} <= _INTEGER_BYTES.keys()
    ):
        return None
    data_type, at = _varint(page, start + 4)
    if at != start + header or data_type < _FIRST_BLOB or data_type % 2:
        return None
    numbers = []
    for kind in (channel_type, time_type):
        width = _INTEGER_BYTES[kind]
        numbers.append(int.from_bytes(page[at : at + width], "big", signed=True) + (kind == _ONE))
        at += width
    return row, numbers[0], (numbers[1], page[at : start + size])


def _varint(page: bytes, at: int) -> tuple[int, int]:
    value = 0
    while page[at] & 0x80:
        value, at = value << 7 | page[at] & 0x7F, at + 1
    return value << 7 | page[at], at + 1
