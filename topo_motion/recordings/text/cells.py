"""Chosen columns of a delimited file, read in chunks by pandas."""

from __future__ import annotations

import io
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from topo_motion.arrays import Array
from topo_motion.errors import ReadError
from topo_motion.recordings.text.lines import blocks, line_ends, without_stray_quotes

COMMENT = re.compile(r'^[ \t"]*(?:#(?![A-Z/0]+[!?A]\W)|%|//).*', re.MULTILINE)  # not #N/A, #REF!

MAX_TEXT = 64  # bytes of a cell that are read

_BLOCK = 1 << 21  # characters parsed at a time
_MAX_PADDED = 1 << 23  # cells at a time; pandas pads each row to the widest before it
_PLAIN_SIGNS = str.maketrans("−－．", "--.")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,'’\s]\d{3})+([.,]\d*)?")
_ACCOUNTING = re.compile(r"^(?:\(([\d.,]+)\)|([\d.,]+)-)$")  # (1.5) and 1.5-
_ANGLE = re.compile(
    r"([NSEW]?)\s*(-?)(\d+\.?\d*)(?:(?:[^\d.A-Z]|DEG|D)+(\d+\.?\d*))?"
    r"(?:(?:[^\d.A-Z]|MIN|M)+(\d+\.?\d*))?[^\dA-Z]*([NSEW]?)"
)


def read_cells(
    path: Path,
    first_line: int,
    separator: str,
    decimal: str,
    numbers: Collection[int],
    texts: Collection[int] = (),
) -> dict[int, Array]:
    """Columns by index: `numbers` as floats, NaN where there is none, and `texts` as bytes."""
    import pandas as pd

    wanted = sorted({*numbers, *texts})
    parts = {index: [np.empty(0, "S1" if index in texts else float)] for index in wanted}
    # Our own header row makes pandas accept rows of any length.
    header = (separator.join(map(str, range(wanted[-1] + 1))) + "\n").encode()
    for block in blocks(path, _BLOCK, skip=first_line):
        for rows, width in _pieces(_rows_of(block, separator), wanted[-1] + 1):
            try:
                table = pd.read_csv(
                    io.BytesIO(header + rows),
                    sep=r"\s+" if separator == " " else separator,
                    decimal=decimal,
                    usecols=wanted,
                    index_col=False,
                    dtype={str(index): f"S{min(width, MAX_TEXT)}" for index in texts},
                    skipinitialspace=True,
                    low_memory=False,
                )
            except pd.errors.ParserError as error:
                cause = " ".join(str(error).split())
                raise ReadError(
                    f"the table is broken ({cause}); close or remove the quote"
                ) from error
            for index in wanted:
                cells = table[str(index)]
                parts[index].append(_texts(cells) if index in texts else as_floats(cells, decimal))
    return {index: np.concatenate(parts.pop(index)) for index in wanted}


def _rows_of(block: str, separator: str) -> bytes:
    if "#" in block or "%" in block or ("/" in block and "//" in block):
        block = COMMENT.sub("", block)
    data = block.replace("\u202f", " ").encode()  # the narrow space of "9 PM"
    return without_stray_quotes(data, separator) if b'"' in data else data


def _pieces(data: bytes, columns: int) -> Iterator[tuple[bytes, int]]:
    """Runs of lines that pandas can pad in little memory, each with the bytes of its longest."""
    ends = line_ends(data)
    width = max(int(np.diff(ends, prepend=0).max()), columns)
    if len(ends) == 1 or len(ends) * width <= _MAX_PADDED:
        yield data, width
        return
    middle = ends[len(ends) // 2 - 1]
    yield from _pieces(data[:middle], columns)
    yield from _pieces(data[middle:], columns)


def _texts(cells: Any) -> Array:
    texts = np.asarray(cells.to_numpy(), dtype=bytes)
    return texts.astype(f"S{np.char.str_len(texts).max(initial=1)}")


def as_floats(cells: Any, decimal: str = ".") -> Array:
    """A pandas column as numbers, NaN where a cell is none."""
    import pandas as pd

    if cells.dtype.kind in "fiub":
        return cells.to_numpy(dtype=np.float64, na_value=np.nan)
    values = np.full(len(cells), np.nan)
    if decimal == ".":
        values[:] = pd.to_numeric(cells, errors="coerce")
    odd = np.isnan(values) & cells.notna().to_numpy()
    values[odd] = [to_number(str(cell), decimal) for cell in cells[odd]]
    return values


def to_number(cell: str, decimal: str) -> float:
    """A number as people type it: grouped, in accounting form, or an angle with a hemisphere."""
    text = cell.strip()[:MAX_TEXT].translate(_PLAIN_SIGNS)
    text = _ACCOUNTING.sub(r"-\1\2", text)
    if _GROUPED.fullmatch(text):
        text = re.sub(rf"[{'.' if decimal == ',' else ','}'’\s]", "", text)
    text = text.replace(",", ".") if decimal == "," else text
    try:
        return float(text)
    except ValueError:
        angle = _ANGLE.fullmatch(text.upper())
    if not angle or not (angle[1] or angle[6] or "°" in text):
        return np.nan
    size = sum(float(part or 0) / 60**place for place, part in enumerate(angle.groups()[2:5]))
    return -size if angle[2] or {angle[1], angle[6]} & {"S", "W"} else size
