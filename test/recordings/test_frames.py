"""Which sources share a frame, and a robot's map placed on the Earth."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from topo_motion.errors import InputError
from topo_motion.recordings.frames import Frame, fitted_projection, shared_frame
from topo_motion.recordings.geodesy import Placement, Projection
from topo_motion.recordings.recording import Recording

ENU = Projection("enu", (48.1, 11.5))
PLACED = Projection("enu", (48.1, 11.5), Placement(0.7, 150.0, -160.0, 0.5, 60.0))


def frame(source, frame_id="", projection=None, dimension=2):
    return Frame(dimension, projection, frame_id, (source,))


@pytest.mark.parametrize(
    ("first", "second", "projection", "frame_id"),
    [
        (frame("a", "map"), frame("b", "map"), None, "map"),
        (frame("a"), frame("b", "map"), None, "map"),
        (frame("a", "odom"), frame("a", "odom"), None, "odom"),
        (frame("a", "", ENU), frame("b", "map", PLACED), PLACED, "map"),
        (frame("a", "map"), frame("b", "map", PLACED), PLACED, "map"),
    ],
)
def test_frames_that_are_shared_in_either_order(first, second, projection, frame_id):
    for pair in ((first, second), (second, first)):
        shared = shared_frame(*pair)
        assert (shared.projection, shared.frame_id) == (projection, frame_id)


@pytest.mark.parametrize(
    ("first", "second", "cause"),
    [
        (frame("a"), frame("b", dimension=3), "3-D"),
        (frame("a"), frame("b", "", ENU), "latitude and longitude"),
        (frame("a", "map"), frame("b", "world"), "'world'.*--frame map"),
        (frame("a", "odom"), frame("b", "map", PLACED), "'odom'"),
        (frame("a", "r1/odom"), frame("b", "r1/odom"), "starts anew.*--frame map"),
    ],
)
def test_frames_that_are_not(first, second, cause):
    for pair in ((first, second), (second, first)):
        with pytest.raises(InputError, match=cause):
            shared_frame(*pair)


def test_one_run_goes_on_in_odom():
    assert shared_frame(frame("a", "odom"), frame("b", "odom"), same_run=True).frame_id == "odom"


def test_a_placement_is_saved_and_old_projections_load():
    assert Projection.from_dict(json.loads(json.dumps(PLACED.to_dict()))) == PLACED
    assert Projection.from_dict({"crs": "enu", "datum": [48.1, 11.5, 0.0]}) == ENU


def run(seed, shift=(150.0, -160.0, 2.0), noise=1.0, bias=0.0):
    """Poses in a turned and shifted frame, and the fixes of the same drive; 5% are thrown."""
    rng, t = np.random.default_rng(seed), np.arange(0, 200, 0.1)
    earth = np.c_[80 * np.cos(t / 9), 40 * np.sin(t / 9), np.sin(t / 20)]
    poses = Recording.from_arrays(t, Rotation.from_euler("z", 2.5).apply(earth) + shift)
    seen = earth + rng.normal(bias, noise, earth.shape)
    seen[rng.random(len(t)) < 0.05, :2] += 3000
    fixes = Recording.from_geodetic(t, *ENU.to_geodetic(seen).T, 500 + seen[:, 2])
    return poses, fixes, ENU.to_geodetic(earth)


def test_a_map_is_placed_by_its_fixes():
    poses, fixes, degrees = run(0)
    projection = fitted_projection(poses, fixes)
    np.testing.assert_allclose(projection.to_local(*degrees.T), poses.positions[:, :2], atol=0.15)
    np.testing.assert_allclose(projection.to_geodetic(poses.positions), degrees, atol=2e-6, rtol=0)
    assert projection.base_altitude == pytest.approx(498, abs=0.1)
    assert fitted_projection(replace(poses, t=poses.t + 1000), fixes) is None
    assert fitted_projection(replace(poses, positions=poses.positions * 3), fixes) is None


def test_a_receivers_bias_does_not_move_poses_but_another_origin_does():
    def placed(*arguments, **options):
        poses, fixes, _ = run(*arguments, **options)
        return replace(poses, projection=fitted_projection(poses, fixes))

    first, biased = placed(0, noise=0.5), placed(1, noise=0.5, bias=1.0)
    np.testing.assert_array_equal(biased.reprojected(first.projection).positions, first.positions)
    restarted = placed(2, (160.0, -160.0, 2.0), noise=0.5).reprojected(first.projection)
    np.testing.assert_allclose(restarted.positions, first.positions, atol=0.15)
