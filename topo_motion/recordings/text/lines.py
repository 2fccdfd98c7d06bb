"""A table's text in blocks of whole lines, the limits on a line, and stray quotes."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from topo_motion.arrays import Array
from topo_motion.errors import LimitError

MAX_LINE = 1_000_000  # characters
MAX_CELLS = 10_000  # in a line; the widest exports of whole bags have a few thousand
SEPARATORS = "\t;|, "  # the rarer in a cell, the earlier

_HEAD = 1 << 17  # characters read at a time for the layout
_HEAD_LINES, _HEAD_BLOCKS = 1000, 16  # the layout is found in whichever is less
_MAX_CELL_LINES = 50  # that a quoted cell may run over


def head_lines(path: Path) -> list[str]:
    lines: list[str] = []
    for count, block in enumerate(blocks(path, _HEAD), 1):
        lines += block.removesuffix("\n").split("\n")
        if len(lines) >= _HEAD_LINES or count == _HEAD_BLOCKS:
            break
    return lines


def blocks(path: Path, size: int, skip: int = 0) -> Iterator[str]:
    """About `size` characters at a time, after the first `skip` lines."""
    with path.open(encoding="utf-8-sig", errors="replace") as stream:
        for _ in range(skip):
            stream.readline()
        while block := stream.read(size):
            block += stream.readline(MAX_LINE + 1)
            if "\0" in block:  # a power cut leaves runs of zeros
                block = re.sub("\0+", " ", block)
            _require_narrow(block)
            yield block


def line_ends(data: bytes) -> Array:
    """The offset after each line."""
    breaks = np.flatnonzero(np.frombuffer(data, np.uint8)[:-1] == ord("\n"))
    return np.append(breaks + 1, len(data))


def without_stray_quotes(data: bytes, separator: str) -> bytes:
    """A quote that is never closed, as in a note, would swallow the rows up to the next one.

    A cell may still run over a few lines, if none of them could be a row of its own.
    """
    ends = line_ends(data)
    characters = np.frombuffer(data + b"\n", np.uint8)
    quotes = np.flatnonzero(characters == ord('"'))
    before = np.searchsorted(quotes, ends)
    counts, last = np.diff(before, prepend=0), quotes[before - 1]
    # In 5" pipe,"cone the count is even, and yet the last quote opens a cell.
    starts_cell = characters[last - 1] == ord(separator)
    reopens = (
        (counts > 0) & starts_cell & ~np.isin(characters[last + 1], [ord(separator), ord("\n")])
    )
    unclosed = np.flatnonzero((counts % 2 == 1) | reopens).tolist()
    if not unclosed:
        return data
    lines, mark = data.split(b"\n"), separator.encode()
    # Every row has two numbers side by side: its position.
    row = re.compile(rb'(^|[%s])[\s"]*[-+]?\d[\d.,eE+-]*[\s"]*[%s][\s"]*[-+]?\d' % (mark, mark))
    cell = re.compile(rb'((?:^|(?<=[%s])) *"(?:[^"]|"")*"(?= *(?:[%s]|$)))|"' % (mark, mark))
    closed = -1
    for opening, closing in zip(unclosed, [*unclosed[1:], len(lines)], strict=True):
        if opening == closed:
            continue
        inside = b"\n".join(lines[opening + 1 : closing + 1]).partition(b'"')[0].split(b"\n")
        is_short = closing < len(lines) and len(inside) <= _MAX_CELL_LINES
        if is_short and _closes(lines[closing], mark) and not any(map(row.search, inside)):
            closed = closing
        else:
            lines[opening] = cell.sub(rb"\1", lines[opening])
    return b"\n".join(lines)


def _closes(line: bytes, separator: bytes) -> bool:
    """Whether the line's first lone quote ends a cell."""
    return line.replace(b'""', b"").partition(b'"')[2][:1] in (b"", separator)


def _require_narrow(block: str) -> None:
    """Only a line that covers one of these evenly spaced spans can be past a limit."""
    span, checked = MAX_CELLS // 2, 0
    for start in range(0, len(block) - span, span):
        if start < checked or block.find("\n", start, start + span) >= 0:
            continue
        checked = block.find("\n", start) % (len(block) + 1)
        line = block[block.rfind("\n", 0, start) + 1 : checked]
        marks = max(map(line.count, SEPARATORS.strip(" "))) or len(line.split(None, MAX_CELLS)) - 1
        if len(line) > MAX_LINE or marks >= MAX_CELLS:
            raise LimitError(
                f"the line that starts {line[:20]!r} is over the limit of {MAX_CELLS:,} cells or "
                f"{MAX_LINE:,} characters; export a row for each fix, with fewer columns"
            )
