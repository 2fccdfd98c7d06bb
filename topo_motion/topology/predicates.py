"""Exact signs of the two determinants that a weighted Delaunay triangulation asks for.

Coordinates and radii are whole numbers held in floats, less than 2**52 apart, so differences are
exact. Floats settle nearly every sign; the rest are worked out in digits of 26 bits.
"""

from __future__ import annotations

from functools import partial

from topo_motion.compiled import inline, inner, loop

# The error bounds hold for the sums as they are written.
strict_loop = partial(loop, fastmath=False)
strict_inner = partial(inner, fastmath=False)
strict_inline = partial(inline, fastmath=False)

_BITS = 26
_DIGIT = (1 << _BITS) - 1
_ROUNDING = 4e-15  # of a determinant in floats, as a share of the bound on its terms

Disc = tuple[float, float, float]  # x, y and radius


@strict_inline
def turns_right(ax: float, ay: float, bx: float, by: float) -> bool:
    """Whether the origin lies strictly to the right of the line from a to b."""
    left, right = ax * by, ay * bx
    if left != right:  # rounding keeps the order of two products, or makes them equal
        return left < right
    return _dot(ax, by, -ay, bx)[3] < 0


@strict_inline
def in_circle(a: Disc, b: Disc, c: Disc, radius: float) -> bool:
    """Whether a disc at the origin is in conflict with three others, given counter-clockwise.

    With equal radii, that is whether the origin lies strictly inside the circle through them.
    """
    (ax, ay, ar), (bx, by, br), (cx, cy, cr) = a, b, c
    da, db, dc = ax * ax + ay * ay, bx * bx + by * by, cx * cx + cy * cy
    wa, wb = (radius - ar) * (radius + ar), (radius - br) * (radius + br)
    wc = (radius - cr) * (radius + cr)
    determinant = (
        (da + wa) * (bx * cy - by * cx)
        + (db + wb) * (cx * ay - cy * ax)
        + (dc + wc) * (ax * by - ay * bx)
    )
    bound = (da + abs(wa)) * (db + dc) + (db + abs(wb)) * (dc + da) + (dc + abs(wc)) * (da + db)
    if abs(determinant) > _ROUNDING * bound:
        return determinant > 0
    return _exactly_in_circle(a, b, c, radius)


@strict_inner
def _dot(p: float, q: float, r: float, s: float) -> tuple[int, int, int, int]:
    """p q + r s in four digits, least first. Only the last has a sign."""
    a, b, c, d = int(p), int(q), int(r), int(s)
    a0, b0, c0, d0 = a & _DIGIT, b & _DIGIT, c & _DIGIT, d & _DIGIT
    a1, b1, c1, d1 = a >> _BITS, b >> _BITS, c >> _BITS, d >> _BITS
    low = a0 * b0 + c0 * d0
    middle = a0 * b1 + a1 * b0 + c0 * d1 + c1 * d0 + (low >> _BITS)
    high = a1 * b1 + c1 * d1 + (middle >> _BITS)
    return low & _DIGIT, middle & _DIGIT, high & _DIGIT, high >> _BITS


@strict_inner
def _lifted(disc: Disc, radius: float) -> tuple[int, int, int, int]:
    """The power of the origin to `disc`, plus the square of `radius`, in digits of 27 bits."""
    x, y, r = disc
    a, b = _dot(x, x, y, y), _dot(radius, radius, -r, r)
    return a[0] + b[0], a[1] + b[1], a[2] + b[2], a[3] + b[3]


@strict_inner
def _exactly_in_circle(first: Disc, second: Disc, third: Disc, radius: float) -> bool:
    (ax, ay, _), (bx, by, _), (cx, cy, _) = first, second, third
    a, b, c = _lifted(first, radius), _lifted(second, radius), _lifted(third, radius)
    bc, ca, ab = _dot(by, cx, -bx, cy), _dot(cy, ax, -cx, ay), _dot(ay, bx, -ax, by)
    negated = 0  # the last carry of a number is below zero exactly when the number is
    for place in range(7):
        negated >>= _BITS
        for i in range(4):
            j = place - i
            if 0 <= j < 4:
                negated += a[i] * bc[j] + b[i] * ca[j] + c[i] * ab[j]
    return negated < 0
