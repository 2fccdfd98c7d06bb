"""The options of learning: one name, default and description for Python, the CLI and the node."""

from __future__ import annotations

import dataclasses
import math
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from topo_motion.errors import InputError
from topo_motion.topology.priors import Prior

_SELECTORS = ("auto", "top", "min", "mid", "max")
_KERNELS = ("truncated_gaussian", "uniform", "conic", "epanechnikov")
READING = ("topic", "columns", "fields", "rate", "ignore_status", "frame", "dimensions")


class Option(NamedTuple):
    description: str
    default: Any
    example: str
    parse: Callable[[Any], Any]


def _length(value: Any) -> float:
    number = float(value)
    if isinstance(value, bool) or not 1e-100 < number < 1e100:
        raise ValueError
    return number


def _bandwidth(value: Any) -> float | str:
    word = str(value).strip().lower()
    return word if word in _SELECTORS else _length(value)


def _share(value: Any) -> float:
    if not 0.5 <= float(value) <= 0.9999:
        raise ValueError
    return float(value)


def _count(value: Any) -> int:
    if not _length(value).is_integer():
        raise ValueError
    return int(float(value))


def _one_of(choices: Mapping[str, Any]) -> Callable[[Any], Any]:
    return lambda value: choices[str(value).strip().lower()]


_flag = _one_of({"true": True, "1": True, "false": False, "0": False})


def _datum(value: Any) -> tuple[float, ...]:
    parts = value.strip("()[] ").replace(",", " ").split() if isinstance(value, str) else value
    datum = tuple(float(part) for part in parts)
    on_earth = len(datum) in (2, 3) and abs(datum[0]) <= 90 and -180 <= datum[1] <= 360
    if not on_earth or not all(map(math.isfinite, datum)):
        raise ValueError
    return datum


def _columns(value: Any) -> str | dict[str, Any]:
    return value if isinstance(value, str) else dict(value)


def _regions(value: Any) -> tuple[Any, ...]:
    regions = tuple(value) if isinstance(value, list | tuple) else (value,)
    return tuple(region if hasattr(region, "segments") else os.fspath(region) for region in regions)


def _option(description: str, default: Any, example: str, parse: Callable[[Any], Any]) -> Any:
    return field(default=default, metadata={"option": Option(description, default, example, parse)})


@dataclass(frozen=True)
class Settings:
    """None means "derive it from the data". Each option also takes its text form."""

    bandwidth: Any = _option(
        "Radius of the kernel: auto, top, min, mid, max, or a length in metres.",
        "auto",
        "2.5",
        _bandwidth,
    )
    betti: Any = _option(
        "Components and loops that the support must have; each a count, a bound or any.",
        None,
        "1,>=1",
        Prior.parse,
    )
    kernel: str = _option(
        f"Shape of the kernel: {', '.join(_KERNELS)}.",
        _KERNELS[0],
        "epanechnikov",
        _one_of({name: name for name in _KERNELS}),
    )
    dimensions: int = _option(
        "Coordinates of position to read from a log: 2 or 3.", 2, "3", _one_of({"2": 2, "3": 3})
    )
    topic: str | None = _option("The topic to read from a bag.", None, "/gps/fix", str)
    columns: Any = _option(
        "Which columns of a table hold what.", None, "time=Utc,lat=Lat,lon=Lon", _columns
    )
    fields: Any = _option(
        "Which fields of a bag's messages hold what.", None, "lat=pos.north,lon=pos.east", _columns
    )
    rate: float | None = _option(
        "Rows, or frames, a second in a table that has no time.", None, "10", _length
    )
    ignore_status: bool = _option(
        "Keep fixes that the receiver marks as bad.", False, "true", _flag
    )
    frame: str | None = _option(
        "The frame that metric logs are in, whatever they call it.", None, "map", str
    )
    forbidden: Any = _option(
        "A GeoJSON file or Nav2 map whose regions the support must not touch.",
        (),
        "walls.geojson",
        _regions,
    )
    projection: str | None = _option(
        "How latitude and longitude become metres: enu (the default), utm, mgrs, any projected "
        "CRS, or raw: and a CRS to keep its own origin.",
        None,
        "EPSG:3006",
        str,
    )
    datum: Any = _option(
        "Latitude, longitude and optional altitude of the frame's origin.",
        None,
        "59.35,18.07",
        _datum,
    )
    velocity_scale: float | None = _option(
        "Seconds by which velocities are multiplied to stand beside positions in the density.",
        None,
        "0.3",
        _length,
    )
    paper: bool = _option(
        "Follow Pokorny et al. literally: Rips in phase space, the top selector, plain E(V|P).",
        False,
        "true",
        _flag,
    )
    coverage: float = _option(
        "The share of new driving that the support should hold, from 0.5 to 0.9999.",
        0.98,
        "0.995",
        _share,
    )
    min_passes: int | None = _option(
        "Passes that a place needs. By default only brief strays from busier traffic are left "
        "out; 1 keeps every pass.",
        None,
        "1",
        _count,
    )
    forget_after: float | None = _option(
        "Days before the newest driving after which older driving is dropped for good.",
        None,
        "30",
        _length,
    )

    def __post_init__(self) -> None:
        for name, option in OPTIONS.items():
            value = getattr(self, name)
            unset = value is None or (isinstance(value, str | list | tuple) and not len(value))
            try:
                object.__setattr__(self, name, option.default if unset else option.parse(value))
            except InputError:
                raise
            except (KeyError, TypeError, ValueError) as error:
                raise InputError(
                    f"{name} cannot be {value!r}. {option.description} "
                    f"For example: {option.example}"
                ) from error

    def changed(self, **options: Any) -> Settings:
        """These settings with some options replaced."""
        if unknown := options.keys() - OPTIONS.keys():
            raise InputError(f"{min(unknown)} is not an option; choose from {', '.join(OPTIONS)}")
        return Settings(**{**vars(self), **options})

    @property
    def for_reading(self) -> dict[str, Any]:
        """The options that `read` takes."""
        return {name: getattr(self, name) for name in READING}

    def over(self, stored: Settings) -> Settings:
        """These settings, with `stored` ones for each option that is at its default."""
        named = {k: v for k, v in vars(self).items() if v != OPTIONS[k].default}
        return stored.changed(**named)

    def to_dict(self) -> dict[str, Any]:
        """JSON-ready. Of the forbidden regions, only those given as files can be named."""
        files = [region for region in self.forbidden if isinstance(region, str)]
        return {**vars(self), "betti": self.betti and str(self.betti), "forbidden": files}


OPTIONS: dict[str, Option] = {f.name: f.metadata["option"] for f in dataclasses.fields(Settings)}
