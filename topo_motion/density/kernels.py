"""The bounded kernels and their marginals, in a form that compiled loops take.

With t = 1 − r², each kernel is a power series in t. Integrating out 2a coordinates turns tʲ into
πᵃ Γ(j+1) / Γ(j+1+a) · tʲ⁺ᵃ, so each marginal is a power of √t times a smooth function, which a
short polynomial matches to rounding.
"""

from __future__ import annotations

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from topo_motion.arrays import Array, directions
from topo_motion.compiled import inline, loop
from topo_motion.errors import InputError, LimitError

# Each kernel, up to a factor, as its lowest power of t and the coefficients from there on.
_SERIES = {
    "uniform": (0, [1.0]),
    "conic": (1, [math.comb(2 * j, j) / (2 * j - 1) / 4**j for j in range(1, 60)]),  # 1 − r
    "truncated_gaussian": (0, [2**j / math.factorial(j) for j in range(30)]),  # σ² = 1/4
    "epanechnikov": (1, [1.0]),
}
KERNELS = tuple(_SERIES)
UNBOUNDED_KERNELS = ("gaussian", "laplace")
MOST_DIMENSIONS = 200  # the height of a unit kernel nears the range of a float beyond this

TERMS = 16
_CONE_TIP = 0.5  # the cone's series converges slowly for u below this; a recurrence takes over
_LEAST_HEIGHT = 1e-200


class Profile(NamedTuple):
    """A radial function on the unit ball: t^(half_powers/2) times a polynomial in t."""

    coefficients: tuple[float, ...]  # highest power first
    half_powers: int
    cone: float  # the conic kernel's factor on `_cone_integral`; zero for the others


@cache
def profile(kernel: str, d: int, k: int | None = None) -> Profile:
    """`kernel` in `d` dimensions, or its marginal on the first `k` of them."""
    return _integrated(kernel, 0 if k is None else d - k, 1 / _mass(kernel, d))


@cache
def moment_profile(kernel: str, d: int, k: int) -> Profile:
    """Like the marginal, of the kernel times the square of one coordinate that is left out."""
    return _integrated(kernel, d - k + 2, 1 / (2 * math.pi * _mass(kernel, d)))


def check_kernel(
    kernel: str, d: int, choices: tuple[str, ...] = KERNELS + UNBOUNDED_KERNELS
) -> None:
    """Refuse a kernel that is not among `choices`, or too many dimensions."""
    if kernel not in choices:
        raise InputError(f"the kernel cannot be {kernel!r}; choose from {', '.join(choices)}")
    if d > MOST_DIMENSIONS:
        raise LimitError(f"{d} dimensions are over the limit of {MOST_DIMENSIONS}; use fewer")


def _mass(kernel: str, d: int) -> float:
    check_kernel(kernel, d, KERNELS)
    return ball_volume(d) / (d + 1) if kernel == "conic" else float(_series(kernel, d).sum())


def ball_volume(d: int) -> float:
    """The volume of the unit ball in `d` dimensions."""
    return math.pi ** (d / 2) / math.gamma(d / 2 + 1)


def _series(kernel: str, dropped: int) -> Array:
    """The kernel's coefficients once `dropped` coordinates are integrated out."""
    lowest, terms = _SERIES[kernel]
    factors = [
        math.pi ** (dropped / 2) * math.gamma(j + 1) / math.gamma(j + 1 + dropped / 2)
        for j in range(lowest, lowest + len(terms))
    ]
    return np.multiply(terms, factors)


def _integrated(kernel: str, dropped: int, scale: float) -> Profile:
    series = Polynomial(_series(kernel, dropped))
    if len(series) > TERMS:
        reach = 1 - _CONE_TIP if kernel == "conic" else 1
        series = Chebyshev.interpolate(series, TERMS - 1, [0, reach]).convert(kind=Polynomial)
    coefficients = np.pad(np.multiply(scale, series.coef), (0, TERMS - len(series)))[::-1]
    cone = scale * ball_volume(dropped) if kernel == "conic" else 0.0
    return Profile(tuple(coefficients.tolist()), dropped + 2 * _SERIES[kernel][0], cone)


@inline
def height(profile: Profile, u: float) -> float:
    """The value at squared radius `u` < 1, which is always above zero."""
    if profile.cone != 0 and u < _CONE_TIP:
        return profile.cone * _cone_integral(profile.half_powers - 2, u)
    t = 1 - u
    value = polynomial(profile.coefficients, t)
    if profile.half_powers == 2:
        return value * t
    return max(value * _root_power(t, profile.half_powers), _LEAST_HEIGHT)


@inline
def polynomial(coefficients: tuple[float, ...], t: float) -> float:
    """The polynomial of `TERMS` coefficients, highest power first."""
    even = odd = 0.0
    for j in range(0, TERMS, 2):  # two short chains of products overlap; one long one cannot
        odd = odd * (t * t) + coefficients[j]
        even = even * (t * t) + coefficients[j + 1]
    return even + odd * t


@inline
def _root_power(t: float, half_powers: int) -> float:
    value = math.sqrt(t) if half_powers & 1 else 1.0
    while half_powers > 1:
        value *= t if half_powers & 2 else 1.0
        t *= t
        half_powers >>= 1
    return value


@loop
def _cone_integral(m: int, u: float) -> float:
    """∫ (ρ² − u)^(m/2) dρ from √u to 1: a cone is a stack of balls of radius ρ."""
    t = 1 - u
    if m & 1:
        power = math.sqrt(t)
        value = (power - u * math.log((1 + power) / math.sqrt(u + _LEAST_HEIGHT))) / 2
    else:
        power, value = 1.0, 1 - math.sqrt(u)
    for j in range(2 + (m & 1), m + 1, 2):
        power *= t
        value = (power - j * u * value) / (j + 1)
    return value


@inline
def to_heights(profile: Profile, u: Array, count: int) -> None:
    """Replace the first `count` squared radii, all below 1, by their heights."""
    if profile.cone == 0 and profile.half_powers == 2:
        # Motion in the plane. Once the branches of `height` are settled, the loop vectorises.
        for i in range(count):
            u[i] = height(Profile(profile.coefficients, 2, 0.0), u[i])
    else:
        for i in range(count):
            u[i] = height(profile, u[i])


@loop
def _all_to_heights(profile: Profile, u: Array) -> None:
    to_heights(profile, u, len(u))


def heights(profile: Profile, u: Array) -> Array:
    """`height` at each squared radius in `u` (m,), and zero from 1 on."""
    out = np.where(u < 1, u, 0.0)
    _all_to_heights(profile, out)
    return out * (u < 1)


def sample_kernel(kernel: str, dimension: int, u: Array, rng: np.random.Generator) -> Array:
    """Exact draws (m, dimension) of a kernel's last coordinates, given the others' square `u`."""
    shape = profile(kernel, dimension)
    peaks = heights(shape, u)
    squared = np.empty(len(u))
    waiting = np.arange(len(u))
    while len(waiting):  # rejection from the uniform ball
        squared[waiting] = (1 - u[waiting]) * rng.random(len(waiting)) ** (2 / dimension)
        reached = heights(shape, u[waiting] + squared[waiting])
        waiting = waiting[rng.random(len(waiting)) * peaks[waiting] >= reached]
    return np.sqrt(squared)[:, None] * directions(rng.standard_normal((len(u), dimension)))
