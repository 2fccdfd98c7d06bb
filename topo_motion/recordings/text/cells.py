"""Chosen columns of a delimited file, read in chunks by pandas."""

from __future__ import annotations

import io
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from topo_motion.arrays import Array
from topo_motion.errors import ReadError

COMMENT = re.compile(r'^[ \t"]*(?:#(?![A-Z/0]+[!?A]\W)|%|//).*', re.MULTILINE)  # not #N/A, #REF!

_HEAD = 1 << 18
_CHUNK_ROWS = 100_000
_LONGEST_TEXT = 64
_PLAIN_SIGNS = str.maketrans("−－．", "--.")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,'’\s]\d{3})+([.,]\d*)?")
_ACCOUNTING = re.compile(r"^(?:\(([\d.,]+)\)|([\d.,]+)-)$")  # (1.5) and 1.5-
_ANGLE = re.compile(
    r"([NSEW]?)\s*(-?)(\d+\.?\d*)(?:[^\d.NSEW]+(\d+\.?\d*))?(?:[^\d.NSEW]+(\d+\.?\d*))?"
    r"[^\dA-Z]*([NSEW]?)"
)


def head_lines(path: Path) -> list[str]:
    with _open(path) as stream:
        text = stream.read(_HEAD)
    return text.split("\n")[: -1 if len(text) == _HEAD else None]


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
    parts: dict[int, list[Array]] = {index: [] for index in wanted}
    with _open(path) as stream:
        for _ in range(first_line):
            stream.readline()
        # Our own header row makes pandas accept rows of any length.
        header = separator.join(map(str, range(wanted[-1] + 1))) + "\n"
        try:
            for chunk in pd.read_csv(
                _Rows(header, stream),
                sep=r"\s+" if separator == " " else separator,
                decimal=decimal,
                usecols=wanted,
                index_col=False,
                dtype={str(index): object for index in texts},
                skipinitialspace=True,
                chunksize=_CHUNK_ROWS,
                low_memory=False,
            ):
                for index in wanted:
                    cells = chunk[str(index)]
                    parts[index].append(
                        _texts(cells) if index in texts else _floats(cells, decimal)
                    )
        except pd.errors.ParserError as error:
            cause = " ".join(str(error).split())
            raise ReadError(f"the table is broken ({cause}); close or remove the quote") from error
    return {index: np.concatenate(parts.pop(index)) for index in wanted}


class _Rows(io.TextIOBase):
    """A header, then a stream with its comment lines blanked."""

    def __init__(self, header: str, stream: TextIO) -> None:
        self._header, self._stream = header, stream

    def read(self, size: int | None = -1) -> str:
        block = self._stream.read(size or -1) + self._stream.readline()
        if "#" in block or "%" in block or "/" in block:
            block = COMMENT.sub("", block) or "\n"
        header, self._header = self._header, ""
        return header + block.replace("\0", " ")


def _open(path: Path) -> TextIO:
    return path.open(encoding="utf-8-sig", errors="replace")


def _texts(cells: Any) -> Array:
    text = "\0".join(cells.to_numpy(dtype=object, na_value="")).replace(
        "\u202f", " "
    )  # as in "9 PM"
    texts = text.encode().split(b"\0")[: len(cells)]
    return np.array(texts, f"S{min(max(map(len, texts), default=1), _LONGEST_TEXT)}")


def _floats(cells: Any, decimal: str) -> Array:
    import pandas as pd

    if cells.dtype.kind in "fiub":
        return cells.to_numpy(dtype=np.float64)
    values = np.full(len(cells), np.nan)
    if decimal == ".":
        values[:] = pd.to_numeric(cells, errors="coerce")
    odd = np.isnan(values) & cells.notna().to_numpy()
    values[odd] = [to_number(str(cell), decimal) for cell in cells[odd]]
    return values


def to_number(cell: str, decimal: str) -> float:
    """A number as people type it: grouped, in accounting form, or an angle with a hemisphere."""
    text = cell.strip()[:_LONGEST_TEXT].translate(_PLAIN_SIGNS)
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
