"""`topo-motion report`."""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path

from topo_motion.export.report import write_report
from topo_motion.model.motion_model import load


def run(given: Namespace) -> None:
    model, source = load(given.model), Path(given.model)
    output = given.output or f"{source.stem}.html"
    write_report(model, output, source.name)
    print(f"Wrote {output}")
