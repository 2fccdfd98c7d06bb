"""The entry point."""

from __future__ import annotations

import argparse
import json
import sys

import topo_motion as tm
from topo_motion.errors import TopoMotionError
from topo_motion.motion.settings import OPTIONS


def main(argv: list[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    if argv[:1] == ["node"]:
        from topo_motion.ros.main import main as node

        return node(argv[1:])
    parser = argparse.ArgumentParser(prog="topo-motion")
    commands = parser.add_subparsers(dest="command", required=True)
    learn, info = commands.add_parser("learn"), commands.add_parser("info")
    learn.add_argument("inputs", nargs="+")
    learn.add_argument("-o", "--output", required=True)
    for name, option in OPTIONS.items():
        learn.add_argument("--" + name.replace("_", "-"), help=option.description)
    info.add_argument("model")
    info.add_argument("--json", action="store_true")
    given = parser.parse_args(argv)
    try:
        if given.command == "learn":
            model = tm.learn(given.inputs, **{name: getattr(given, name) for name in OPTIONS})
            model.save(given.output)
            print(model.describe())
        else:
            model = tm.load(given.model)
            print(json.dumps(model.info()) if given.json else model.describe())
    except TopoMotionError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    return 0
