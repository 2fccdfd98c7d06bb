"""Checks on paths that are independent of the model's own geometry."""

import numpy as np
from scipy.spatial import cKDTree


def anywhere(model, count, seed=0):
    """Points all over the support, its very edge included."""
    rng = np.random.default_rng(seed)
    rows, offsets = (
        rng.integers(len(model.radii), size=count),
        rng.normal(size=(count, model.dimension)),
    )
    offsets *= 0.999 * model.radii[rows, None] / np.linalg.norm(offsets, axis=1, keepdims=True)
    return model.centres[rows] + offsets


def along_segments(paths, count=12):
    a, b = paths.positions[:, :-1], paths.positions[:, 1:]
    return np.concatenate([a + s * (b - a) for s in np.linspace(0, 1, count)]).reshape(
        -1, a.shape[2]
    )


def assert_confined(model, paths):
    # Lifted by one more coordinate, the nearest centre is the one of least power.
    top, x = model.radii.max(), along_segments(paths)
    lifted = cKDTree(np.c_[model.centres, np.sqrt(top**2 - model.radii**2)])
    assert lifted.query(np.c_[x, np.zeros(len(x))])[0].max() < top


def driven(paths):
    return np.linalg.norm(np.diff(paths.positions, axis=1), axis=2).sum(axis=1)


def accelerations(paths, path=0):
    """From the positions alone, less the last step, which may be a short one."""
    x = paths.positions[path, : paths.lengths[path] - 1]
    return np.linalg.norm(np.diff(x, 2, axis=0), axis=1) / paths.t[1] ** 2
