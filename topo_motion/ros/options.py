"""The node's parameters: its own, and the settings of learning. Nothing here needs ROS."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from topo_motion.errors import InputError
from topo_motion.motion.settings import OPTIONS, Settings
from topo_motion.recordings.geodesy import Projection

TOPICS = ("fix", "odom", "pose", "amcl_pose")
TF = "tf"
SOURCES = (*TOPICS, TF)
_TOPIC_NAME = re.compile(r"/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", re.ASCII)


def _option(default: Any, description: str, **rules: Any) -> Any:
    return field(default=default, metadata={"description": description, **rules})


@dataclass(frozen=True)
class Options:
    """A valid set of parameters. `learning` holds the settings that the user gave."""

    model_path: str = _option(
        "", "The model file: loaded if it exists, and where ~/save writes.", read_only=True
    )
    recording: str = _option(
        "", "A bag or log to learn at start, unless the model file exists.", read_only=True
    )
    frame_id: str = _option(
        "", "The model's frame. Empty takes that of the data, or else map.", read_only=True
    )
    source: str = _option(
        "auto",
        "Where samples come from. auto prefers /tf, and else takes the first topic that gives one.",
        choices=("auto", *SOURCES, "none"),
        read_only=True,
    )
    fleet_topics: tuple[str, ...] = _option(
        (), "A topic for each of several robots, to learn from in place of source.", read_only=True
    )
    robot_frame: str = _option(
        "", "The robot's frame in /tf. Empty takes base_link or base_footprint.", read_only=True
    )
    auto_learn: str = _option(
        "auto",
        "Learn again while the vehicle drives. auto does so unless a model or recording was given.",
        choices=("auto", "true", "false"),
    )
    learn_period: float = _option(10.0, "Seconds between such attempts.", range=(0.1, 86400.0))
    sensor_timeout: float = _option(
        3.0, "Seconds without a sample before the sensor counts as silent.", range=(0.1, 3600.0)
    )
    prediction_horizon: float = _option(5.0, "Seconds ahead in ~/prediction.", range=(0.1, 60.0))
    path_step: float = _option(
        0.1, "The most seconds between poses of ~/plan and ~/prediction.", range=(0.01, 10.0)
    )
    resolution: float = _option(
        0.0, "The side of a grid cell in metres. 0 derives it from the model.", range=(0.0, 1000.0)
    )
    robot_radius: float = _option(
        0.0, "Metres of room for the robot's body, in the grids.", range=(0.0, 100.0)
    )
    keepout_mask: bool = _option(False, "Publish Nav2's keepout mask on ~/keepout_mask.")
    keepout_margin: float = _option(
        0.0, "Metres by which the keepout mask reaches into the support.", range=(0.0, 1000.0)
    )
    speed_mask: bool = _option(False, "Publish Nav2's speed mask on ~/speed_mask.")
    speed_mask_top: float = _option(
        0.0,
        "The robot's top speed in m/s, which is 100 in that mask. 0 takes the model's top speed.",
        range=(0.0, 1000.0),
    )
    learning: dict[str, Any] = field(default_factory=dict)

    def updated(self, values: dict[str, Any]) -> Options:
        """These options with `values`, of any YAML type or as text. Other names are ignored."""
        own = {name: _parsed(name, values[name]) for name in values.keys() & NODE_OPTIONS}
        given = {name: _plain(values[name]) for name in values.keys() & OPTIONS}
        learning = {name: value for name, value in (self.learning | given).items() if value}
        options = replace(self, learning=learning, **own)
        settings = options.settings(Settings())
        Projection(settings.projection or "enu")
        for file in settings.forbidden:
            if not Path(file).expanduser().is_file():
                raise InputError(f"forbidden names {file}, which is not a file; check the path")
        return options

    def settings(self, stored: Settings) -> Settings:
        """The settings given, and for the rest those `stored` in the model."""
        return stored.changed(**self.learning)

    @property
    def view(self) -> tuple[Any, ...]:
        """What the published messages depend on, besides the model."""
        masks = (self.keepout_mask, self.keepout_margin, self.speed_mask, self.speed_mask_top)
        return self.resolution, self.robot_radius, *masks


NODE_OPTIONS = {option.name: option for option in fields(Options) if option.metadata}
DESCRIPTIONS = {name: option.metadata["description"] for name, option in NODE_OPTIONS.items()} | {
    name: option.description for name, option in OPTIONS.items()
}


def _plain(value: Any) -> str | list[Any]:
    """A single value as text, and an array as a list."""
    return str(value).strip() if isinstance(value, str | int | float) else list(value or ())


def _parsed(name: str, value: Any) -> Any:
    default, rules = NODE_OPTIONS[name].default, NODE_OPTIONS[name].metadata
    text = str(_plain(value) or "")
    if not text:
        return default
    if isinstance(default, tuple):
        topics = tuple(dict.fromkeys(re.findall(r"[^\s,'\"\[\]]+", text)))
        if wrong := [topic for topic in topics if not _TOPIC_NAME.fullmatch(topic)]:
            raise InputError(f"{name} must list topics, as in [/a/pose, /b/pose], not {wrong[0]!r}")
        return topics
    if isinstance(default, float):
        low, high = rules["range"]
        try:
            if low <= float(text) <= high:
                return float(text)
        except ValueError:
            pass
        raise InputError(f"{name} must be a number from {low:g} to {high:g}, not {text!r}")
    choices = ("true", "false") if isinstance(default, bool) else rules.get("choices")
    if choices is None:
        return text
    if text.lower() not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {text!r}")
    return text.lower() == "true" if isinstance(default, bool) else text.lower()
