import json

import numpy as np
import pytest
import shapely
from pyproj import Geod

import topo_motion as tm
from topo_motion.export.geojson import to_geojson, write_geojson

EARTH = Geod(ellps="WGS84")


def shapes(collection):
    """Each feature's geometry, checked against RFC 7946."""
    assert collection["type"] == "FeatureCollection" and "crs" not in collection
    found = [shapely.geometry.shape(feature["geometry"]) for feature in collection["features"]]
    for part in shapely.get_parts(found):
        west, south, east, north = part.bounds
        assert part.is_valid
        assert -180 <= west <= east <= 180 and east - west < 1 and -90 <= south <= north <= 90
        if part.geom_type == "Polygon":
            assert part.exterior.is_ccw and not any(hole.is_ccw for hole in part.interiors)
    return found


def test_the_file_holds_the_support_and_laps_within_it(model, tmp_path):
    write_geojson(model, tmp_path / "track.geojson")
    support, *laps = shapes(json.loads((tmp_path / "track.geojson").read_text()))
    assert len(support.interiors) == 1
    assert len(laps) == 5 and all(support.contains(lap) for lap in laps)
    near = model.centres + np.random.default_rng(0).normal(scale=6, size=model.centres.shape)
    near = near[abs(model.edge_distance(near)) > 0.01 * model.bandwidth]
    lat, lon = model.to_geodetic(near).T
    assert np.array_equal(shapely.contains_xy(support, lon, lat), model.contains(near))


def test_a_course_in_the_infield_of_another_keeps_its_own_hole(circle):
    courses = [circle(100), circle(60), circle(20), circle(30, (200, 0))]
    support = shapes(to_geojson(tm.learn(courses, bandwidth=4, datum=(10, 20))))[0]
    assert [len(part.interiors) for part in support.geoms] == [1] * 4
    areas = sorted(EARTH.geometry_area_perimeter(part)[0] for part in support.geoms)
    assert areas == pytest.approx(2 * np.pi * 8 * np.array([20, 30, 60, 100]), rel=0.03)


@pytest.mark.parametrize("longitude", [180, -180, 179.9995, -179.9995])
def test_the_antimeridian_cuts_polygons_and_lines(circle, longitude):
    model = tm.learn(circle(100), bandwidth=4, datum=(-16.8, longitude))
    assert len(shapes(to_geojson(model, model.rollout([(0, 100), (0, -100)], 5)))) == 3
    paths = model.rollout([(100, 0), (-100, 0), (0, 0)], duration=90)
    support, *laps = shapes(to_geojson(model, paths))
    assert len(support.geoms) == len(laps) == 2
    area = sum(EARTH.geometry_area_perimeter(part)[0] for part in support.geoms)
    assert area == pytest.approx(2 * np.pi * 100 * 8, rel=0.03)
    for lap in laps:
        assert EARTH.geometry_length(lap) == pytest.approx(900, rel=0.01)
        ends = np.array([(part.coords[0], part.coords[-1]) for part in lap.geoms])
        assert len(ends) == 4 and (abs(ends[1:, 0, 0]) == 180).all()
        assert np.array_equal(ends[:-1, 1], ends[1:, 0] * [-1, 1])  # in the order driven


def test_a_table_top_keeps_its_shape(circle):
    model = tm.learn(circle(0.3, speed=0.1), bandwidth=0.01, datum=(48, 11))
    support = shapes(to_geojson(model))[0]
    assert len(support.interiors) == 1
    width, height = np.ptp(model.to_local(*np.array(support.exterior.coords).T[::-1]), axis=0)
    assert (width, height) == pytest.approx((0.62, 0.62), abs=0.002)


@pytest.mark.parametrize(("datum", "cause"), [(None, "datum"), ((90, 0), "pole")])
def test_a_model_with_no_place_on_the_map_is_refused(circle, datum, cause):
    with pytest.raises(tm.InputError, match=cause):
        to_geojson(tm.learn(circle(50), bandwidth=4, datum=datum))
