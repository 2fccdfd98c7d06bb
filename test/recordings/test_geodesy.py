import pickle

import numpy as np
import pytest
from pyproj import Geod, Transformer

from topo_motion.errors import InputError
from topo_motion.recordings.geodesy import Projection
from topo_motion.recordings.recording import Recording

BEARINGS = np.arange(0.0, 360.0, 5.0)


def ring(lat, lon, radius=500.0):
    same = np.ones_like(BEARINGS)
    return Geod(ellps="WGS84").fwd(lon * same, lat * same, BEARINGS, radius * same)[1::-1]


@pytest.mark.parametrize("centre", [(48, 12), (0, 0), (-17, 180), (59.3, 18.1), (-79, -60)])
@pytest.mark.parametrize(("crs", "tolerance"), [("enu", 1e-3), ("utm", 0.6)])
def test_a_ring_is_round_across_zones_the_equator_and_the_date_line(centre, crs, tolerance):
    lat, lon = ring(*centre)
    recording = Recording.from_geodetic(BEARINGS, lat, lon, projection=Projection(crs))
    radii = np.hypot(*(recording.positions - recording.positions.mean(axis=0)).T)
    np.testing.assert_allclose(radii, 500, atol=tolerance)
    assert np.abs(recording.positions).max() < 510
    back = recording.projection.to_geodetic(recording.positions)
    np.testing.assert_allclose(
        recording.projection.to_local(*back.T), recording.positions, atol=1e-6
    )


def test_enu_points_to_true_north_and_inverts_far_out():
    projection, angle = Projection("enu", (59.3, 18.1)), np.radians(BEARINGS)
    expected = 500 * np.c_[np.sin(angle), np.cos(angle)]
    np.testing.assert_allclose(projection.to_local(*ring(59.3, 18.1)), expected, atol=1e-3)
    far = np.array(ring(59.3, 18.1, 200_000))
    np.testing.assert_allclose(projection.to_geodetic(projection.to_local(*far)), far.T, atol=1e-9)


@pytest.mark.parametrize(
    ("place", "code"), [((59.3, 18.1), 32634), ((-33.9, 151.2), 32756), ((60.4, 5.3), 32632)]
)
def test_raw_utm_and_mgrs(place, code):
    expected = np.array([Transformer.from_crs(4326, code).transform(*place)])
    np.testing.assert_allclose(Projection("raw:utm", place).to_local(*place), expected)
    np.testing.assert_allclose(Projection(f"raw:EPSG:{code}", place).to_local(*place), expected)
    np.testing.assert_allclose(Projection("MGRS", place).to_local(*place), expected % 100_000)
    np.testing.assert_allclose(Projection("utm", place).to_local(*place), [[0, 0]], atol=1e-9)


def test_a_crs_in_feet_gives_metres():
    xy = Projection("EPSG:2263", (40.7, -74)).to_local(*ring(40.7, -74))
    np.testing.assert_allclose(np.hypot(*xy.T), 500, atol=0.1)


@pytest.mark.parametrize(
    "arguments", [("EPSG:4326",), ("flat",), ("enu", (91, 0)), ("enu", "12"), ("enu", (np.nan, 0))]
)
def test_bad_projections(arguments):
    with pytest.raises(InputError):
        Projection(*arguments)


def test_a_projection_is_a_value():
    projection = Projection("utm", [48, 8])
    projection.to_local(48, 8)
    assert pickle.loads(pickle.dumps(projection)) == projection == Projection("UTM", (48, 8, 0))
    assert Projection.from_dict(projection.to_dict()) == projection


def test_outliers_never_become_the_datum():
    lat, lon = ring(48, 8)
    lat[:4], lon[:4] = [0, -60, np.nan, 95], [0, -170, 8, 8]
    recording = Recording.from_geodetic(BEARINGS, lat, lon)
    np.testing.assert_allclose(recording.projection.datum[:2], (48, 8), atol=2e-3)
    assert recording.dropped == {"not a number": 1, "at (0, 0)": 1, "out of range": 1}


def test_velocities_turn_with_the_projection():
    t = np.arange(5.0)
    lon, lat, _ = Geod(ellps="WGS84").fwd(18.1 + 0 * t, 59.3 + 0 * t, 0 * t, 10 * t)
    enu = Recording.from_geodetic(t, lat, lon, 100 + t, velocities=[[0, 10, 1]] * 5)
    utm = enu.reprojected(Projection("utm", (59, 18, 0)))
    assert utm.velocities[0, 0] == pytest.approx(10 * np.sin(np.radians(2.5)), abs=0.01)
    np.testing.assert_allclose(utm.velocities[1:], np.diff(utm.positions, axis=0), atol=1e-3)
    np.testing.assert_allclose(utm.positions[:, 2], 100 + t)
    np.testing.assert_allclose(utm.reprojected(enu.projection).positions, enu.positions, atol=1e-6)


def test_arrays_are_checked_copied_and_sifted():
    t = np.datetime64("1970-01-02") + np.arange(4) * np.timedelta64(500, "ms")
    positions = np.array([[0.0, 0], [1, np.inf], [2, 0], [3, 0]])
    recording = Recording.from_arrays(t, positions, [[1, 0], [1, 0], [np.nan, 0], [3, 0]])
    np.testing.assert_array_equal(recording.t, [86_400, 86_401, 86_401.5])
    np.testing.assert_array_equal(recording.velocities[:, 0], [1, 2, 3])
    assert recording.dropped == {"not a number": 1}
    assert not np.shares_memory(Recording.from_arrays([0], positions[:1]).positions, positions)
    with pytest.raises(InputError, match="shape"):
        Recording.from_arrays(t, positions.T)
    with pytest.raises(InputError, match="share no frame"):
        recording.reprojected(Projection("enu", (1, 2)))


@pytest.mark.parametrize("datum", [(59.3, 18.1, 0), (-17, 180, 3000), (89.9, -60, -50)])
def test_enu_agrees_with_proj(datum):
    lat, lon = ring(*datum[:2], 200_000)
    expected = Transformer.from_pipeline(
        "+proj=pipeline +step +proj=cart +ellps=WGS84 +step +proj=topocentric +ellps=WGS84"
        " +lat_0={} +lon_0={} +h_0={}".format(*datum)
    ).transform(lon, lat, np.full(len(lat), float(datum[2])))
    found = Projection("enu", datum).to_local(lat, lon)
    np.testing.assert_allclose(found, np.transpose(expected[:2]), atol=1e-7, rtol=0)
