"""The grammar of the command line. Nothing heavy is imported, so that --help is quick."""

from __future__ import annotations

import argparse
import re
from collections.abc import Iterable
from typing import Any, NoReturn

from topo_motion import __version__
from topo_motion.errors import InputError
from topo_motion.motion.settings import OPTIONS, READING

_EXAMPLE = "Start with `topo-motion demo`, or `topo-motion learn my_bag -o track.topo`."


class _StoreOnce(argparse.Action):
    """argparse's own action would silently keep the last of two values."""

    given = False

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: Any = None) -> None:
        if self.given:
            first = getattr(namespace, self.dest)
            parser.error(
                f"{option_string} takes one value, but was given both {first!r} and {values!r}, "
                "so keep one of them"
            )
        self.given = True
        setattr(namespace, self.dest, values)


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.register("action", None, _StoreOnce)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see `{self.prog} --help`")


def parse(argv: list[str]) -> argparse.Namespace:
    """`command` names the module of this package that runs it."""
    return _parser().parse_args(_with_negatives_attached(argv) or ["--help"])


def options_in(given: argparse.Namespace) -> dict[str, Any]:
    """The options of learning that were named."""
    return {name: value for name in OPTIONS if (value := getattr(given, name, None)) is not None}


def _with_negatives_attached(argv: list[str]) -> list[str]:
    """argparse would take the value in `--start -3,4` for an option."""
    words: list[str] = []
    for word in argv:
        if words and re.fullmatch(r"--[\w-]+", words[-1]) and re.match(r"-\.?\d", word):
            words[-1] += f"={word}"
        else:
            words.append(word)
    return words


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="topo-motion",
        description="Learn from logs where and how a vehicle drives, and serve it to planners.",
        epilog=_EXAMPLE,
    )
    parser.add_argument("--version", action="version", version=f"topo-motion {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    of_models = (_info, _plot, _report, _evaluate, _rollout, _predict, _export)
    for declare in (_demo, _learn, *of_models, _node):
        about = declare.__doc__
        declare(commands.add_parser(declare.__name__[1:], help=about, description=about))
    return parser


def _demo(command: argparse.ArgumentParser) -> None:
    """Simulate driving, learn from its bag, draw the model, and call the node."""
    about = "A race car's laps (the default), or a robot's missions in a warehouse."
    command.add_argument(
        "site", nargs="?", choices=("laps", "warehouse"), default="laps", help=about
    )
    _add_output(command, "FOLDER", "Where the files go; nothing in it is replaced.", default="demo")
    command.add_argument("--no-node", action="store_true", help="Do not start the node.")


def _learn(command: argparse.ArgumentParser) -> None:
    """Learn a model from recordings."""
    about = "Bags, logs, folders of them, or a model to go on from."
    command.add_argument("inputs", nargs="+", metavar="INPUT", help=about)
    _add_output(command, "MODEL", "The model file; only a model is replaced.", required=True)
    about = "Read the files on the Dask cluster with this scheduler. Its workers must see them."
    command.add_argument("--dask", metavar="ADDRESS", help=about)
    _add_options(command, OPTIONS)


def _info(command: argparse.ArgumentParser) -> None:
    """Say what a model was learned from, and what was chosen."""
    _add_model(command)
    _add_json(command)


def _plot(command: argparse.ArgumentParser) -> None:
    """Draw a model, or recordings even if no model can be learned from them."""
    command.add_argument("inputs", nargs="+", metavar="INPUT", help="A model, or recordings.")
    _add_output(command, "PICTURE", "A .png, .svg or .pdf file; by default INPUT's name with .png.")
    _add_options(command, OPTIONS)


def _report(command: argparse.ArgumentParser) -> None:
    """Write one HTML page that says how far to trust a model, with a zoomable map."""
    _add_model(command)
    _add_output(command, "PAGE", "By default MODEL's name with .html.")


def _evaluate(command: argparse.ArgumentParser) -> None:
    """Score driving that a model has not seen."""
    _add_model(command)
    command.add_argument("recording", metavar="RECORDING", help="A bag or log.")
    _add_json(command)
    _add_options(command, (name for name in READING if name != "dimensions"))


def _rollout(command: argparse.ArgumentParser) -> None:
    """Write as CSV how to drive on from a start: with the flow, or to a goal."""
    _add_states(command, required=False)
    add = command.add_argument
    add("--count", type=int, metavar="N", help="Paths from each start, or starts to choose (5).")
    add("--duration", type=float, metavar="SECONDS", help="With no other end, a typical lap's.")
    add("--distance", type=float, metavar="METRES", help="Stop after driving this far.")
    add("--goal", type=_point, metavar="X,Y", help="Drive there; at the start it means one lap.")
    add("--goal-tolerance", type=float, metavar="METRES", help="Stop this near the goal.")
    add("--goal-speed", type=float, metavar="M/S", help="Arrive no faster; 0 stops at the goal.")
    add("--goal-heading", type=float, metavar="DEGREES", help="Arrive on the lane that runs so.")
    about = (
        "Keep out of a disc X,Y,RADIUS, or the regions of a GeoJSON file or Nav2 map. Repeat it."
    )
    add("--avoid", action="append", metavar="REGION", help=about)
    add("--max-acceleration", type=float, metavar="M/S2", help="By default, what was driven.")
    add("--backward", action="store_true", help="Run time backwards.")
    add("--seed", type=int, metavar="N", help="Draw random samples instead of the main line.")
    about = "Keep this far from the edge."
    add("--clearance", type=float, default=0.0, metavar="METRES", help=about)


def _predict(command: argparse.ArgumentParser) -> None:
    """Write as CSV each way that a vehicle may go, with its probability."""
    _add_states(command, required=True)
    add = command.add_argument
    add("--duration", type=float, default=5.0, metavar="SECONDS", help="How far ahead (5).")
    add("--seed", type=int, metavar="N", help="Draw random samples instead of a path for each way.")
    add("--count", type=int, metavar="N", help="Samples from each start, with --seed (1).")


def _export(command: argparse.ArgumentParser) -> None:
    """Write Nav2's map and masks, the route graph, GeoJSON, or the typical lap."""
    _add_model(command)
    add = command.add_argument
    add("--nav2", metavar="FOLDER", help="The map, keepout and speed masks, and their parameters.")
    add("--resolution", type=float, metavar="METRES", help="The side of a cell, with --nav2.")
    add("--margin", type=float, metavar="METRES", help="Keep out this far inside the edge too.")
    add("--robot-radius", type=float, metavar="METRES", help="The robot's radius, with --nav2.")
    add("--max-speed", type=float, metavar="M/S", help="The robot's top speed, with --nav2.")
    add("--route-graph", metavar="FILE", help="The lanes and turns, for Nav2's Route Server.")
    add("--geojson", metavar="FILE", help="The support and some trajectories, in WGS 84.")
    add("--centerline", metavar="CSV", help="The typical lap with widths, for TUM and F1TENTH.")
    add("--raceline", metavar="CSV", help="The typical lap with speeds; heading from +y, as TUM's.")
    add("--waypoints", metavar="CSV", help="The same, with the heading from +x, for F1TENTH.")


def _node(command: argparse.ArgumentParser) -> None:
    """Run the ROS 2 node."""
    command.usage = "%(prog)s [--ros-args -p NAME:=VALUE ...]"
    command.epilog = "For example: topo-motion node --ros-args -p model_path:=track.topo"


def _add_model(command: argparse.ArgumentParser) -> None:
    command.add_argument("model", metavar="MODEL", help="A file from `topo-motion learn`.")


def _add_states(command: argparse.ArgumentParser, required: bool) -> None:
    """What `rollout` and `predict` share."""
    _add_model(command)
    _add_output(command, "CSV", "By default standard output.", default="-")
    add = command.add_argument
    vectors: dict[str, Any] = {"action": "append", "type": _point, "required": required}
    add("--start", metavar="X,Y", help="Where the vehicle is. Repeat it for several.", **vectors)
    about = "Its velocity in m/s; 0,0 is at rest. One for all starts, or one each."
    add("--velocity", metavar="VX,VY", help=about, **vectors)
    about = "Counter-clockwise from +x; it picks the way with no velocity. One, or one each."
    add("--heading", action="append", type=float, metavar="DEGREES", help=about)
    about = "Positions are latitude,longitude in degrees, and velocities are east,north."
    add("--latlon", action="store_true", help=about)
    add("--dt", type=float, default=0.1, metavar="SECONDS", help="The longest time step (0.1).")


def _add_output(command: argparse.ArgumentParser, name: str, about: str, **more: Any) -> None:
    command.add_argument("-o", "--output", metavar=name, help=about, **more)


def _add_json(command: argparse.ArgumentParser) -> None:
    command.add_argument("--json", action="store_true", help="Print JSON instead of words.")


def _add_options(command: argparse.ArgumentParser, names: Iterable[str]) -> None:
    group = command.add_argument_group("options for recordings")
    for name in names:
        option, flag = OPTIONS[name], "--" + name.replace("_", "-")
        about = option.description.replace("%", "%%")
        if option.default is False:
            group.add_argument(flag, action="store_true", default=None, help=about)
        else:
            action: Any = "append" if option.default == () else _StoreOnce
            group.add_argument(flag, action=action, help=f"{about} For example: {option.example}")


def _point(text: str) -> tuple[float, ...]:
    try:
        return tuple(float(part) for part in text.split(","))
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a point such as 12.5,-3") from None
