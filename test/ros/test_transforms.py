"""The tree of frames against scipy's rotations."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from topo_motion.ros.transforms import FrameError, Transform


def test_composing_and_inverting_agree_with_scipy():
    rng = np.random.default_rng(0)
    turns, shifts, point = Rotation.random(2, 0), rng.normal(size=(2, 3)), rng.normal(size=3)
    first, second = (Transform(tuple(shifts[i]), tuple(turns[i].as_quat())) for i in range(2))
    expected = turns[1].inv().apply(turns[0].apply(point) + shifts[0] - shifts[1])
    both = second.inverse().after(first)
    assert both.apply(tuple(point)) == pytest.approx(expected)
    rotation, shift = both.matrices(3)
    assert rotation @ point + shift == pytest.approx(expected)


def test_a_cameras_frame_has_no_ground_plane():
    optical = Transform(rotation=tuple(Rotation.from_euler("xz", [-90, -90], True).as_quat()))
    with pytest.raises(FrameError, match="tilted"):
        optical.matrices(2)
