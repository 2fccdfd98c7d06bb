"""The units that logs use, how they are spelled, and their size in seconds, metres or degrees."""

from __future__ import annotations

import math
import re

import numpy as np

from topo_motion.arrays import Array

DAY = 86_400.0  # seconds
METRES_A_DEGREE = 111_000.0  # of latitude, roughly

SECONDS_IN = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0, "min": 60.0, "h": 3600.0, "d": DAY}
LENGTHS = {"m": 1.0, "cm": 0.01, "mm": 0.001, "km": 1000.0, "ft": 0.3048, "in": 0.0254}
LENGTHS |= {"yd": 0.9144, "mi": 1609.344}
ANGLES = {"deg": 1.0, "rad": 180 / math.pi, "dege7": 1e-7, "semicircles": 180 / 2**31}
ANGLES |= {"dege6": 1e-6, "ddmm": 1.0}
SPEEDS = {
    "m/s": 1.0,
    "cm/s": 0.01,
    "mm/s": 0.001,
    "kmh": 1 / 3.6,
    "mph": 0.44704,
    "kn": 1852 / 3600,
    "ft/s": 0.3048,
}
TIMES = {**SECONDS_IN, "hhmmss": 1.0}
UNITS = {*LENGTHS, *ANGLES, *SPEEDS, *TIMES}
_SPELLINGS = {
    "s": "s|secs?|seconds?",
    "ms": "ms|msecs?|millis|milliseconds?",
    "us": "[uµμ]s|usecs?|micros|microseconds?",
    "ns": "ns|nsecs?|nanos|nanosecs?|nanoseconds?",
    "min": "mins?|minutes?",
    "h": "hrs?|hours?",
    "d": "days",
    "hhmmss": r"hhmmss(\.s+)?",
    "m": "met(er|re)s?",
    "cm": "centimet(er|re)s?",
    "mm": "millimet(er|re)s?",
    "km": "kilomet(er|re)s?",
    "ft": "feet|foot",
    "in": "inch(es)?",
    "yd": "yards?",
    "mi": "miles?",
    "deg": "(°|\ufffd|degs?|degrees?|dd)[ne]?|decimaldegrees",
    "rad": "radians?",
    "dege7": "e7|1e-?7(deg)?",
    "dege6": "e6|1e-?6(deg)?|microdeg(rees)?",
    "semicircles": "semicircle",
    "ddmm": r"d?ddmm(\.m+)?",
    "m/s": "mps|m/sec|ms-1",
    "kmh": "km/hr?|kph|kmph",
    "kn": "kts?|knots?",
    "ft/s": "fps",
}


def unit_named(text: str) -> str:
    """Our name for the unit spelled so; an unknown one comes back in lower case."""
    text = re.sub(r"""[\s"'()\[\]]""", "", text).lower()
    return next((unit for unit, forms in _SPELLINGS.items() if re.fullmatch(forms, text)), text)


def from_ddmm(values: Array) -> Array:
    """Degrees from degrees and minutes run together, as in 4806.5."""
    degrees = np.trunc(values / 100)
    return degrees + (values - 100 * degrees) / 60
