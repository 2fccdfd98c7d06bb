"""What is known beforehand about the Betti numbers of a support."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from typing import Any

from topo_motion.errors import InputError

_TERM = re.compile(r"(>=|<=|>|<|==|=|)\s*([0-9]{1,9})(?:\.0*)?")
_MOST_TERMS = 3


@dataclass(frozen=True)
class Prior:
    """The least and the most that each Betti number may be, from b0 up. Later ones are free."""

    bounds: tuple[tuple[float, float], ...]

    @classmethod
    def parse(cls, value: Any) -> Prior:
        """Read `(1, ">=1")`, `"1,any"`, `3` and the like. A term of None is "any"."""
        if isinstance(value, Prior):
            return value
        if isinstance(value, str):
            terms = value.strip().strip("()[]").rstrip(", ").split(",")
        else:
            terms = list(value) if hasattr(value, "__iter__") else [value]
        if not 1 <= len(terms) <= _MOST_TERMS:
            raise InputError(f"betti takes one to three numbers (b0, b1, b2), not {value!r}")
        prior = cls(tuple(map(_bounds, terms)))
        if prior.bounds[0][1] < 1:
            raise InputError(
                "a support has at least one component; let the first Betti number be 1"
            )
        return prior

    def __len__(self) -> int:
        return len(self.bounds)

    def __str__(self) -> str:
        return ",".join(_spell(least, most) for least, most in self.bounds)

    def admits(self, betti: Any) -> Any:
        """Whether (b0, b1, ...) meets the prior; each may be an array. Missing ones are zero."""
        met = True
        for dimension, (least, most) in enumerate(self.bounds):
            number = betti[dimension] if dimension < len(betti) else 0
            met = met & (least <= number) & (number <= most)
        return met


def _bounds(term: Any) -> tuple[float, float]:
    text = str(term).strip().strip("'\"").lower().replace("≥", ">=").replace("≤", "<=")
    if text in ("any", "none", "*"):
        return 0, math.inf
    match = _TERM.fullmatch(text)
    if not match or (match[1], int(match[2])) == ("<", 0):
        raise InputError(
            f"{term!r} is not a Betti number; write a count, a bound such as >=1 or <=2, or any"
        )
    n = int(match[2])
    ranges = {">=": (n, math.inf), ">": (n + 1, math.inf), "<=": (0, n), "<": (0, n - 1)}
    return ranges.get(match[1], (n, n))


def _spell(least: float, most: float) -> str:
    if least == most:
        return str(least)
    if most < math.inf:
        return f"<={most}"
    return f">={least}" if least else "any"
