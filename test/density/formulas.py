"""The kernels as textbooks write them: the oracle for the polynomial forms."""

import numpy as np
from scipy.integrate import quad
from scipy.spatial.distance import cdist
from scipy.special import gamma, gammainc

BOUNDED = ("uniform", "conic", "truncated_gaussian", "epanechnikov")
ALL = (*BOUNDED, "gaussian", "laplace")


def volume(d):
    return np.pi ** (d / 2) / gamma(d / 2 + 1)


def kernel_at(kernel, d, r):
    if kernel == "gaussian":
        return (2 * np.pi) ** (-d / 2) * np.exp(-(r**2) / 2)
    if kernel == "laplace":
        return np.exp(-r) / (gamma(d + 1) * volume(d))
    inside = {
        "uniform": 1 / volume(d),
        "conic": d * (d + 1) * gamma(d / 2) / (2 * np.pi ** (d / 2)) * (1 - r),
        "truncated_gaussian": (np.pi / 2) ** (-d / 2) * np.exp(-2 * r**2) / gammainc(d / 2, 2),
        "epanechnikov": (d + 2) / (2 * volume(d)) * (1 - r**2),
    }[kernel]
    return np.where(r < 1, inside, 0.0)


def integrated(kernel, d, dropped, r, power=0):
    """The integral of K(x, y) |y|^power over y in `dropped` dimensions, where |x| = r."""
    if dropped == 0:
        return float(kernel_at(kernel, d, r)) * (power == 0)
    reach = np.sqrt(max(1 - r**2, 0)) if kernel in BOUNDED else 80.0

    def shell(s):
        area = dropped * volume(dropped) * s ** (dropped - 1)
        return area * s**power * kernel_at(kernel, d, np.hypot(r, s))

    return quad(shell, 0, reach, epsabs=0, epsrel=1e-12, limit=200)[0]


def brute_pdf(points, weights, bandwidth, kernel, queries):
    d = points.shape[1]
    terms = kernel_at(kernel, d, cdist(queries, points) / bandwidth)
    return terms @ weights / weights.sum() / bandwidth**d
