"""What an experiment yields: tables and pictures."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

from matplotlib.figure import Figure
from PIL import Image

from topo_motion.files import atomic_write


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]

    def __str__(self) -> str:
        lines = [self.header, ["---"] * len(self.header), *self.rows]
        cells = [[f"{c:.3g}" if isinstance(c, float) else str(c) for c in line] for line in lines]
        return "\n".join([self.title, "", *(f"| {' | '.join(line)} |" for line in cells)])


@dataclass(frozen=True)
class Picture:
    name: str
    figure: Figure

    def save(self, folder: Path) -> Path:
        """Write a PNG with a palette, which is a third of the size."""
        drawn, path = BytesIO(), folder / f"{self.name}.png"
        self.figure.savefig(drawn, format="png", dpi=90)
        with atomic_write(path) as stream:
            Image.open(drawn).quantize(256).save(stream, "png", optimize=True)
        return path
