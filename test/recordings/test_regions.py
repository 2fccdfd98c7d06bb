import json

import numpy as np
import pytest
import yaml
from PIL import Image
from pyproj import Geod

from topo_motion.errors import LimitError, ReadError
from topo_motion.recordings import regions
from topo_motion.recordings.geodesy import Projection
from topo_motion.recordings.regions import read_forbidden

BOX = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1], [-1, -1.0]])
MAP = {"image": "map.png", "resolution": 1, "origin": [0, 0, 0], "negate": 0}
MAP |= {"occupied_thresh": 0.65, "free_thresh": 0.196}


def geojson(folder, document, encoding="utf-8"):
    path = folder / "regions.GeoJSON"
    path.write_text(json.dumps(document, default=np.ndarray.tolist), encoding=encoding)
    return path


def nav2_map(folder, pixels, **fields):
    fields = MAP | fields
    Image.fromarray(pixels).save(folder / fields["image"])
    (folder / "map.yaml").write_text(yaml.safe_dump(fields))
    return folder / "map.yaml"


def feature(kind, coordinates, **properties):
    geometry = {"type": kind, "coordinates": coordinates}
    return {"type": "Feature", "geometry": geometry, "properties": properties or None}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_every_geometry_in_metres(tmp_path, encoding):
    features = [
        feature("Point", [100, 0, 35], Radius="2"),
        feature("MultiPoint", [[200, 0], [300, 0]]),
        feature("MultiLineString", [[[400, -5], [400, 5]]]),
        feature("MultiPolygon", [[BOX * 9, BOX * 4]]),
        feature("Polygon", []),
        {"type": "Feature", "geometry": None},
    ]
    path = geojson(tmp_path, {"type": "FeatureCollection", "features": features}, encoding)
    distances = read_forbidden(path).distance([[105, 0], [301, 0], [402, 1], [0, 0], [6, 0]])
    assert distances.tolist() == [3, 1, 2, 4, 0]


@pytest.mark.parametrize("crs", ["enu", "utm"])
@pytest.mark.parametrize("lon", [18.0, 179.999, -179.999])
def test_a_long_side_follows_its_parallel(tmp_path, crs, lon):
    projection = Projection(crs, (60.0, lon))
    outline = BOX * 0.1 + [abs(lon), 60.101]
    region = read_forbidden(geojson(tmp_path, feature("Polygon", [outline])), projection)
    gap = Geod(ellps="WGS84").inv(lon, 60, lon, 60.001)[2]
    assert region.distance([[0, 0], [0, 500]]) == pytest.approx([gap, 0], rel=1e-3)


def test_the_whole_world_less_a_hole_keeps_the_vehicle_in(tmp_path):
    world = feature("Polygon", [BOX * [180, 90], BOX * 0.001 + [10, 0]])
    region = read_forbidden(geojson(tmp_path, world), Projection("enu", (0.0, 10.0)))
    assert region.distance([[0, 0], [500, 0]]) == pytest.approx([110.574, 0], rel=1e-4)


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        (feature("Point", [59.3, 18.0]), "longitude must come first"),
        (feature("Point", [5e5, 6e6]), "degrees"),
        (feature("Point", [18, 59.3], radius=-1), "radius"),
        (feature("Point", ["a", "b"]), "numbers"),
        (feature("Circle", [18, 59.3]), "Circle"),
        ({"type": "Polygon"}, "coordinates"),
        ({"type": "Point", "crs": {"properties": {"name": "EPSG:3006"}}}, "3006"),
        ([1, 2], "GeoJSON"),
    ],
)
def test_bad_geojson_names_its_cause(tmp_path, document, cause):
    with pytest.raises(ReadError, match=cause):
        read_forbidden(geojson(tmp_path, document), Projection("enu", (59.3, 18.0)))


def test_a_map_has_its_top_row_first_and_turns_about_its_origin(tmp_path):
    pixels = np.full((4, 6), 254, np.uint8)
    pixels[0, 1] = 0  # x from 0.5 to 1 and y from 1.5 to 2, before the quarter turn
    path = nav2_map(
        tmp_path, pixels, image="map.pgm", resolution="5e-1", origin=[10, 20, np.pi / 2]
    )
    distances = read_forbidden(path).distance([[8.25, 20.75], [10, 20.75], [8.25, 20]])
    assert distances == pytest.approx([0, 1.5, 0.5])


GREYS = np.array([[0, 89, 90, 100, 165, 166, 205, 254]], np.uint8)
CLEAR = np.array([[[0, 0, 0, 255], [0, 0, 0, 0], [60, 60, 60, 255], [0, 0, 255, 255]]], np.uint8)


@pytest.mark.parametrize(
    ("pixels", "fields", "expected"),
    [
        (GREYS, {}, [0, 1]),
        (GREYS.astype(np.uint16) * 257, {}, [0, 1]),
        (GREYS > 100, {}, [0, 1, 2, 3]),
        (GREYS, {"negate": True}, [5, 6, 7]),
        (GREYS, {"occupied_thresh": 0.6}, [0, 1, 2, 3]),
        (GREYS, {"mode": "Scale", "occupied_thresh": 0.648}, [0, 1, 2]),
        (GREYS, {"mode": "raw", "negate": 1}, [3]),
        (CLEAR[..., :3].copy(), {}, [0, 1, 2, 3]),
        (CLEAR, {}, [0, 1]),
        (CLEAR, {"mode": "scale"}, [0, 2, 3]),
    ],
)
def test_occupied_cells_are_those_of_the_nav2_loader(tmp_path, pixels, fields, expected):
    region = read_forbidden(nav2_map(tmp_path, pixels, **fields))
    centres = [[x + 0.5, 0.5] for x in range(pixels.shape[1])]
    assert np.flatnonzero(region.distance(centres) == 0).tolist() == expected


@pytest.mark.parametrize("fields", [{"mode": "x"}, {"origin": [0, 0]}, {"resolution": 0}])
def test_a_bad_field_of_a_map_is_named(tmp_path, fields):
    with pytest.raises(ReadError, match=next(iter(fields))):
        read_forbidden(nav2_map(tmp_path, GREYS, **fields))


@pytest.mark.parametrize("name", ["map.yaml", "map.png"])
@pytest.mark.parametrize("content", [None, b"", b"a: [\n\x00"])
def test_a_missing_or_damaged_file_gets_one_line(tmp_path, name, content):
    path = nav2_map(tmp_path, GREYS)
    (tmp_path / name).unlink()
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(ReadError, match=name) as caught:
        read_forbidden(path)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize("limit", ["MAX_FILE_BYTES", "MAX_MAP_CELLS", "MAX_SIDES"])
def test_a_map_past_a_limit_is_refused(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(regions, limit, 0)
    with pytest.raises(LimitError):
        read_forbidden(nav2_map(tmp_path, GREYS))
