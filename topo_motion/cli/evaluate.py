"""`topo-motion evaluate`."""

from __future__ import annotations

import json
from argparse import Namespace

from topo_motion.cli.arguments import options_in
from topo_motion.model.evaluation import evaluate, read_for
from topo_motion.model.motion_model import load


def run(given: Namespace) -> None:
    model = load(given.model)
    result = evaluate(model, read_for(model, given.recording, **options_in(given)))
    print(json.dumps(result.info(), indent=2) if given.json else result.describe())
