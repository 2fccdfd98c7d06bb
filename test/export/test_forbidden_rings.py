import numpy as np
import pytest

import topo_motion as tm
from topo_motion.export.forbidden_rings import forbidden_rings

SQUARE = np.array([[0, 0], [6, 0], [6, 6], [0, 6], [0, 0]])
REGIONS = {
    "discs": tm.Forbidden.discs([[2, 2], [3, 3]], [2, 1]),
    "polygon": tm.Forbidden.polygon(SQUARE[::-1], [SQUARE / 3 + 1]),
    "cells": tm.Forbidden.cells(np.random.default_rng(0).random((9, 9)) < 0.5, (1, 0), 0.7, 0.3),
}


@pytest.mark.parametrize("regions", [*REGIONS.values(), tm.Forbidden.union(REGIONS.values())])
def test_the_rings_wind_round_just_what_is_forbidden(regions):
    points = np.random.default_rng(1).uniform(-1, 8, (2000, 2))
    angles = 0
    for ring in forbidden_rings(regions, 0.5):
        rays = ring @ [1, 1j] - (points @ [1, 1j])[:, None]
        angles += np.angle(rays[:, 1:] / rays[:, :-1]).sum(axis=1)
    assert np.mean((abs(angles) > np.pi) != (regions.distance(points) == 0)) < 0.002


def test_a_wall_and_a_point_have_something_to_draw():
    *wall, dot = forbidden_rings(tm.Forbidden.line(SQUARE[:3]) + tm.Forbidden.points([[9, 9]]), 0.5)
    assert {*map(tuple, np.vstack(wall))} == {*map(tuple, SQUARE[:3])}
    assert np.hypot(*(dot - 9).T) == pytest.approx(0.5)
