"""Where the header and the rows of a table are, and how its cells are written."""

from __future__ import annotations

import csv
import re
from dataclasses import dataclass
from statistics import median_low

import numpy as np

from topo_motion.errors import ReadError
from topo_motion.recordings.text.cells import COMMENT, to_number
from topo_motion.recordings.text.columns import Column, candidates, named

_SEPARATORS = "\t;|, "
_SAMPLE_ROWS = 200
_HEADER_ROWS = 500


@dataclass(frozen=True)
class Layout:
    """`sample` holds the first rows, cut into cells. `titled` is false if there is no header."""

    separator: str
    first_line: int
    columns: list[Column]
    sample: list[list[str]]
    titled: bool

    def cells(self, column: Column) -> list[str]:
        """The sample's cells of this column that are not empty."""
        return [row[column.index] for row in self.sample if any(row[column.index :][:1])]

    def decimal(self, columns: list[Column]) -> str:
        """The decimal mark of these columns. Only 1,234 and 1.234 could be either."""
        cells = [cell for column in columns for cell in self.cells(column)]
        for cell in cells:
            mark = re.fullmatch(r"[^.,:]*(?:([.,])\d{3})*([.,])\d+[^.,:]*", cell)
            if mark and mark[1] != mark[2] and not re.fullmatch(r"-?[1-9]\d{0,2}[.,]\d{3}", cell):
                return mark[2]
        return "," if self.separator != "," and any("," in cell for cell in cells) else "."


def find_layout(lines: list[str], chosen: dict[str, str]) -> Layout:
    numeric = [line for line in lines if len(re.findall(r"\d+", line[:999])) > 1]
    numeric = [line for line in numeric if not COMMENT.match(line)][-_SAMPLE_ROWS:]
    if not numeric:
        raise ReadError("found no rows of numbers; use a log with a time and a position a row")
    separator = next(
        (s for s in _SEPARATORS if median_low(len(_split(line, s)) for line in numeric) > 2), ","
    )
    rows = [_split(line, separator) for line in lines[: _HEADER_ROWS + _SAMPLE_ROWS]]
    data = [n for n, row in enumerate(rows) if _is_data(row) and not COMMENT.match(lines[n])]
    if not data:
        raise ReadError("found no rows of numbers; use a log with a time and a position a row")
    width = median_low(len(rows[n]) for n in data)
    titles = {n: _titles(lines[n], separator) for n in range(data[-1]) if n not in data}
    header = _header({n: row for n, row in titles.items() if not _is_data(row)}, chosen, width)
    data = [n for n in data if header is None or n > header]
    sample = [rows[n] for n in data[:_SAMPLE_ROWS]]
    if header is None:
        return Layout(
            separator, data[0], [Column(i, str(i + 1)) for i in range(width)], sample, False
        )
    if median_low(len(_trimmed(row)) for row in sample) > len(titles[header]):
        raise ReadError(
            f"the rows have more cells than the header on line {header + 1}; title every column, "
            "and separate cells with semicolons if numbers have decimal commas"
        )
    below = (titles[n] for n in range(header + 1, data[0]) if any(titles[n]))
    units = dict(enumerate(next((row for row in below if len(row) > 1), [])))
    columns = [Column.titled(i, title, units.get(i, "")) for i, title in enumerate(titles[header])]
    return Layout(separator, data[0], columns, sample, True)


def _header(rows: dict[int, list[str]], chosen: dict[str, str], width: int) -> int | None:
    """The row that names the most of what we need; failing that, a full row of words."""

    def merit(number: int) -> int:
        columns = [Column.titled(index, title) for index, title in enumerate(rows[number])]
        roles = {*candidates(columns)} & {"time", "lat", "lon", "x", "y"}
        asked = [title for title in chosen.values() if not title.isdecimal()]
        return len(roles) + 2 * sum(named(columns, title) is not None for title in asked)

    distinct = {tuple(row): n for n, row in reversed(rows.items()) if sum(map(bool, row)) > 1}
    full = [n for n in sorted(distinct.values()) if len(rows[n]) >= width - 1]
    best = max(full or sorted(distinct.values()), key=merit, default=None)
    return best if best is not None and (len(rows[best]) == width or merit(best) > 1) else None


def _split(line: str, separator: str) -> list[str]:
    line = line.replace("\0", "")[: csv.field_size_limit()]
    line = line.replace("\t", " ").strip() if separator == " " else line
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _titles(line: str, separator: str) -> list[str]:
    line = re.sub(r"^\s*(#+|%|//) *", "", line)
    if separator == " ":
        line = re.sub(r"(?<=[^\s)\]])\s+(?=[(\[])", "", line)  # "x (m)" is one title
    return _split(line, separator)


def _trimmed(row: list[str]) -> list[str]:
    return row[: max((i + 1 for i, cell in enumerate(row) if cell), default=0)]


def _is_data(row: list[str]) -> bool:
    numbers = (cell for cell in row if cell and np.isfinite(to_number(cell, ",")))
    return next(numbers, None) is not None and next(numbers, None) is not None
