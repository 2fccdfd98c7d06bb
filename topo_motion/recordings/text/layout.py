"""Where the header and the rows of a table are, and how its cells are written."""

from __future__ import annotations

import csv
import re
from dataclasses import dataclass
from functools import cache
from itertools import islice
from statistics import median_low

import numpy as np

from topo_motion.errors import ReadError
from topo_motion.recordings.columns import NONE, Column, candidates, named
from topo_motion.recordings.text.cells import COMMENT, to_number
from topo_motion.recordings.text.lines import SEPARATORS
from topo_motion.recordings.units import UNITS, unit_named

SAMPLE_ROWS = 200  # that show how the cells are written
_SEPARATOR_ROWS = 50  # that show the separator
_HEADER_ROWS = 500  # that may come before the data
_METADATA_ROWS = 20  # the most in a table of settings above the real one
_NUMBER_OR_TIME = re.compile(r"^-?\d+\.?\d*$|\d:\d\d")
_NEEDED = {"time", "lat", "lon", "x", "y"}


@dataclass(frozen=True)
class Layout:
    """`sample` holds the first rows, cut into cells. `titled` is false if there is no header."""

    separator: str
    commoner_mark: str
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
        return self.commoner_mark


def find_layout(lines: list[str], chosen: dict[str, str]) -> Layout:
    separator = _separator(lines)
    rows: list[list[str]] = []
    data: list[int] = []
    for number, line in enumerate(lines[: _HEADER_ROWS + SAMPLE_ROWS]):
        rows.append(_split(line, separator))
        if _is_data(rows[-1]) and not COMMENT.match(line):
            data.append(number)
        if len(data) > SAMPLE_ROWS and number - data[-SAMPLE_ROWS] < SAMPLE_ROWS:
            break  # an unbroken run of rows, which is no preamble
    if not data:
        raise ReadError("found no rows of numbers; use a log with a time and a position a row")
    width = median_low(len(rows[n]) for n in data)
    titles = {n: _titles(lines[n], separator) for n in sorted({*range(data[-1])} - {*data})}
    wordy = {n: row for n, row in titles.items() if not _is_data(row)}
    header = _header(wordy, data, chosen, width)
    data = [n for n in data if header is None or n > header]
    sample, body = [rows[n] for n in data[:SAMPLE_ROWS]], "\n".join(lines[data[0] :])
    mark = "," if separator != "," and body.count(",") > body.count(".") else "."
    numbered = [Column(index, str(index + 1)) for index in range(max(map(len, sample)))]
    if header is None:
        return Layout(separator, mark, data[0], numbered, sample, titled=False)
    names = titles[header]
    if separator == " " and width == len(names) + 1:  # a date and a time under one title
        clock = next((index for index, cell in enumerate(sample[0]) if ":" in cell), 0)
        if clock and re.fullmatch(r"\d+[-/.]\w+[-/.]\d+", sample[0][clock - 1]):
            names.insert(clock - 1, "date")
    units = dict(enumerate(_units(titles, header, data[0])))
    columns = [Column.titled(index, name, units.get(index, "")) for index, name in enumerate(names)]
    surplus = median_low(len(_trimmed(row)) for row in sample) - len(names)
    # Between spaces, a title of two words would shift those after it.
    if surplus > 0 or (surplus and separator == " " and not _starts_plainly(columns)):
        if not ({"x", "y"} <= chosen.keys() or {"lat", "lon"} <= chosen.keys()):
            raise ReadError(
                f"the header on line {header + 1} does not match the number of cells in the rows; "
                "use a separator that no cell holds, or say which cell is which, as in "
                "--columns time=1,x=2,y=3"
            )
        if all(re.match(rf"-?\d+(\[|$)|{NONE}", title) for title in chosen.values()):
            return Layout(separator, mark, data[0], numbered, sample, titled=False)
    return Layout(separator, mark, data[0], columns + numbered[len(names) :], sample, titled=True)


def _separator(lines: list[str]) -> str:
    """The first that cuts a typical row into numbers, and into three cells rather than two."""
    lines = [line for line in lines[-SAMPLE_ROWS:] if not COMMENT.match(line)]
    numeric = (line for line in reversed(lines) if len(re.findall(r"\d+", line)) > 2)
    rich = list(islice(numeric, _SEPARATOR_ROWS)) or lines[-_SEPARATOR_ROWS:] or [""]

    def merit(mark: str) -> tuple[bool, int]:
        rows = [_split(line, mark) for line in rich]
        return median_low(map(_is_data, rows)), min(median_low(map(len, rows)), 3)

    return max(SEPARATORS, key=merit)


def _header(
    rows: dict[int, list[str]], data: list[int], chosen: dict[str, str], width: int
) -> int | None:
    """The row that names the most of what we need; failing that, a full row of words."""

    @cache
    def merit(number: int) -> int:
        columns = [Column.titled(index, title) for index, title in enumerate(rows[number])]
        asked = [title for title in chosen.values() if not title.isdecimal()]
        found = sum(named(columns, title) is not None for title in asked)
        return len(_NEEDED & {*candidates(columns)}) + 2 * found

    def heads_metadata(number: int, later: int) -> bool:
        """Whether only a few rows lie under it, and then a header with more."""
        start, stop = np.searchsorted(data, [number, later])
        is_header = merit(later) > 1 or len(rows[later]) == width != len(rows[number])
        return 0 < stop - start <= min(_METADATA_ROWS, len(data) - stop) and is_header

    first_seen = {tuple(row): n for n, row in reversed(rows.items()) if sum(map(bool, row)) > 1}
    distinct = sorted(first_seen.values())
    real = [n for n in distinct if not any(heads_metadata(n, m) for m in distinct if m > n)]
    best = max([n for n in real if len(rows[n]) >= width - 1] or real, key=merit, default=None)
    return best if best is not None and (len(rows[best]) == width or merit(best) > 1) else None


def _units(titles: dict[int, list[str]], header: int, first_row: int) -> list[str]:
    """The row under the titles, or the one above if it is as wide and plainly holds units."""
    above = titles.get(header - 1, [])
    known = sum(unit_named(cell) in UNITS for cell in above)
    below = (titles[n] for n in range(header + 1, first_row) if any(titles[n]))
    fallback = above if known > 1 and len(_trimmed(above)) <= len(titles[header]) else []
    return next((row for row in below if len(row) > 1), fallback)


def _starts_plainly(columns: list[Column]) -> bool:
    """Whether the first titles are a time and a position, with no stray word among them."""
    first = candidates(columns[:3]).keys()
    return first >= {"time", "x", "y"} or first >= {"time", "lat", "lon"}


def _split(line: str, separator: str) -> list[str]:
    line = line[: csv.field_size_limit()]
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
    """Whether a row has two numbers or times, or one and nothing else, as before a first fix."""
    filled = [cell for cell in row if cell]
    numbers = (c for c in filled if _NUMBER_OR_TIME.search(c) or np.isfinite(to_number(c, ",")))
    count = len(list(islice(numbers, 2)))
    return count == 2 or (count == len(filled) == 1 and len(row) > 2 and row[0][:1].isdigit())
