"""Rerun the experiments: print their tables as Markdown and redraw their figures."""

from __future__ import annotations

import argparse
from importlib import import_module
from pathlib import Path

from threadpoolctl import threadpool_limits

from experiments.results import Table

NAMES = ("selectors", "robust", "laps")


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m experiments", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"some of {', '.join(NAMES)}; by default all")
    images = Path(__file__).resolve().parents[1] / "docs" / "images"
    parser.add_argument("--output", type=Path, default=images, help="the folder for the figures")
    options = parser.parse_args(arguments)
    if unknown := set(options.names) - set(NAMES):
        parser.error(f"there is no experiment {min(unknown)!r}; choose from {', '.join(NAMES)}")
    for name in options.names or NAMES:
        experiment = import_module(f"experiments.{name}")
        with threadpool_limits(1):  # on gmr's tiny matrices, BLAS threads only wait for each other
            for result in experiment.run():
                is_table = isinstance(result, Table)
                print(result if is_table else f"Wrote {result.save(options.output)}", end="\n\n")


if __name__ == "__main__":
    main()
