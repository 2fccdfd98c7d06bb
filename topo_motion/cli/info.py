"""`topo-motion info`."""

from __future__ import annotations

import json
from argparse import Namespace

from topo_motion.model.motion_model import load


def run(given: Namespace) -> None:
    model = load(given.model)
    print(json.dumps(model.info(), indent=2) if given.json else model.describe())
