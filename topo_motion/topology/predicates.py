"""Exact signs of the two determinants that a Delaunay triangulation asks for.

Coordinates are whole numbers held in floats, less than 2**52 apart, so differences are exact.
Floats settle nearly every sign; the rest are worked out in digits of 26 bits.
"""

from __future__ import annotations

from functools import partial

from topo_motion.compiled import inline, loop

# The error bounds hold for the sums as they are written.
strict_loop = partial(loop, fastmath=False)
_strict_inline = partial(inline, fastmath=False)

_BITS = 26
_DIGIT = (1 << _BITS) - 1
_ROUNDING = 2e-15


@_strict_inline
def turns_right(ax: float, ay: float, bx: float, by: float) -> bool:
    """Whether the origin lies strictly to the right of the line from a to b."""
    left, right = ax * by, ay * bx
    if left != right:  # rounding keeps the order of two products, or makes them equal
        return left < right
    return _dot(ax, by, -ay, bx)[3] < 0


@_strict_inline
def in_circle(ax: float, ay: float, bx: float, by: float, cx: float, cy: float) -> bool:
    """Whether the origin lies strictly inside the circle through a, b, c (counter-clockwise)."""
    a, b, c = ax * ax + ay * ay, bx * bx + by * by, cx * cx + cy * cy
    determinant = a * (bx * cy - by * cx) + b * (cx * ay - cy * ax) + c * (ax * by - ay * bx)
    if abs(determinant) > _ROUNDING * (a * b + b * c + c * a):
        return determinant > 0
    return _exactly_in_circle(ax, ay, bx, by, cx, cy)


@strict_loop
def _dot(p: float, q: float, r: float, s: float) -> tuple[int, int, int, int]:
    """p q + r s in four digits, least first. Only the last has a sign."""
    a, b, c, d = int(p), int(q), int(r), int(s)
    a0, b0, c0, d0 = a & _DIGIT, b & _DIGIT, c & _DIGIT, d & _DIGIT
    a1, b1, c1, d1 = a >> _BITS, b >> _BITS, c >> _BITS, d >> _BITS
    low = a0 * b0 + c0 * d0
    middle = a0 * b1 + a1 * b0 + c0 * d1 + c1 * d0 + (low >> _BITS)
    high = a1 * b1 + c1 * d1 + (middle >> _BITS)
    return low & _DIGIT, middle & _DIGIT, high & _DIGIT, high >> _BITS


@strict_loop
def _exactly_in_circle(ax: float, ay: float, bx: float, by: float, cx: float, cy: float) -> bool:
    a, b, c = _dot(ax, ax, ay, ay), _dot(bx, bx, by, by), _dot(cx, cx, cy, cy)
    bc, ca, ab = _dot(by, cx, -bx, cy), _dot(cy, ax, -cx, ay), _dot(ay, bx, -ax, by)
    negated = 0  # the last carry of a number is below zero exactly when the number is
    for place in range(7):
        negated >>= _BITS
        for i in range(4):
            j = place - i
            if 0 <= j < 4:
                negated += a[i] * bc[j] + b[i] * ca[j] + c[i] * ab[j]
    return negated < 0
