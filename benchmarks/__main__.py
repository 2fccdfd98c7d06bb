"""Run the benchmarks and print one Markdown table for each. Exits with 1 if a goal is missed."""

from __future__ import annotations

import argparse
import sys
from importlib import import_module

from benchmarks.harness import Row

SUBJECTS = (
    "learning",
    "queries",
    "planning",
    "features",
    "constants",
    "barcodes",
    "density",
    "reading",
    "fleet",
    "node",
    "soak",
)


def amount(value: float, unit: str) -> str:
    if unit == "s" and value < 1:
        value, unit = (1e3 * value, "ms") if value >= 1e-3 else (1e6 * value, "µs")
    return f"{float(f'{value:.3g}'):,g}{'' if unit == '×' else ' '}{unit}".strip()


def cells(row: Row) -> list[str]:
    goals = [f"{row.least_ratio:g}×"] if row.least_ratio else []
    goals += [] if row.ceiling is None else [f"≤ {amount(row.ceiling, row.unit)}"]
    return [
        row.work.replace("|", "\\|"),
        amount(row.ours, row.unit),
        f"{row.peer_name}: {amount(row.peer, row.unit)}" if row.peer else "",
        amount(row.peer / row.ours, "×") if row.peer else "",
        ", ".join(goals) + ("" if row.holds else " **missed**"),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("subjects", nargs="*", help=f"of {', '.join(SUBJECTS)}; by default all")
    parser.add_argument("--quick", action="store_true", help="small inputs only")
    arguments = parser.parse_args()
    if unknown := set(arguments.subjects) - set(SUBJECTS):
        parser.error(f"unknown subject {min(unknown)}")
    all_hold = True
    for subject in arguments.subjects or SUBJECTS:
        print(f"\n## {subject.capitalize()}\n\n| Work | Ours | Peer | Ratio | Goal |")
        print("| --- " * 5 + "|")
        for row in import_module(f"benchmarks.{subject}").run(arguments.quick):
            print(f"| {' | '.join(cells(row))} |", flush=True)
            all_hold &= row.holds
    return int(not all_hold)


if __name__ == "__main__":
    sys.exit(main())
