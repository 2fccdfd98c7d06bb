from pathlib import Path

import numpy as np
import pytest
import yaml
from PIL import Image

import topo_motion as tm
from topo_motion.export.nav2 import keepout_mask, speed_mask, write_nav2
from topo_motion.export.nav2_grids import free_space, narrow_lanes
from topo_motion.motion.grid import OCCUPIED, marked
from topo_motion.recordings.warehouse import simulate_warehouse

TOP_SPEED = 60.0


def load_map(path):
    """Occupancy by [y, x] and the cells' centres, by the rules of Nav2's map server."""
    fields = yaml.safe_load(Path(path).read_text("utf-8"))
    assert fields["negate"] == 0 and fields["origin"][2] == 0
    with Image.open(Path(path).parent / fields["image"]) as image:
        shades = np.array(image.convert("L")).astype(int)[::-1]
    darkness = 1 - shades / 255
    known = [darkness >= fields["occupied_thresh"], darkness <= fields["free_thresh"]]
    modes = {"raw": np.where(shades <= 100, shades, -1), "trinary": np.select(known, [100, 0], -1)}
    rows, columns = np.indices(shades.shape)
    cells = np.stack([columns, rows], axis=-1) + 0.5
    return modes[fields["mode"]], fields["origin"][:2] + cells * fields["resolution"]


def at(grid, points):
    columns, rows = ((np.array(points) - grid.origin) // grid.resolution).astype(int).T
    return grid.data[rows, columns]


@pytest.fixture(scope="module")
def folder(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("nav2") / "maps: #1 'é'"
    write_nav2(model, folder, 0.7, margin=2.0, max_speed=TOP_SPEED)
    return folder


def test_the_map_is_the_support(model, folder):
    values, centres = load_map(folder / "map.yaml")
    assert set(np.unique(values)) == {0, 100}
    inside = model.contains(centres.reshape(-1, 2)).reshape(values.shape)
    assert np.count_nonzero(inside != (values == 0)) <= 10  # topological repairs
    for mirrored in (values[::-1], values[:, ::-1], values[::-1, ::-1]):
        assert (mirrored[inside] == 0).mean() < 0.6


def test_the_keepout_mask_keeps_its_margin(model, folder):
    values, centres = load_map(folder / "keepout_mask.yaml")
    inside = model.contains(centres.reshape(-1, 2)).reshape(values.shape)
    depth = model.edge_distance(centres[inside])
    assert (values[~inside] == 100).all()
    assert (values[inside][depth < 2.0] == 100).all()
    assert (values[inside][depth > 2.1] == 0).all()


def test_the_parameters_turn_the_speed_mask_into_the_speeds_driven(drive, folder):
    nodes = yaml.safe_load((folder / "nav2_params.yaml").read_text("utf-8"))
    costmap = nodes["global_costmap"]["global_costmap"]["ros__parameters"]
    servers = {}
    for name in ("keepout", "speed"):
        info = nodes[f"{name}_costmap_filter_info_server"]["ros__parameters"]
        mask = nodes[f"{name}_filter_mask_server"]["ros__parameters"]
        assert f"{name}_filter" in costmap["filters"]
        assert costmap[f"{name}_filter"]["filter_info_topic"] == info["filter_info_topic"]
        assert mask["topic_name"] == info["mask_topic"]
        assert mask["yaml_filename"] == str(folder / f"{name}_mask.yaml")
        assert type(info["base"]) is type(info["multiplier"]) is float
        servers[name] = (info["type"], info["base"], info["multiplier"])
    assert servers["keepout"] == (0, 0, 1)
    assert servers["speed"] == (1, 0, 1)  # percent: a limit in m/s can raise a robot's speed

    values, centres = load_map(folder / "speed_mask.yaml")
    assert values.min() >= 1 and values.max() <= 100  # 0 would mean no limit
    columns, rows = np.round((drive.positions - centres[0, 0]) / 0.7).astype(int).T
    ratios = values[rows, columns] * TOP_SPEED / 100 / np.hypot(*drive.velocities.T)
    assert np.median(ratios) == pytest.approx(1, abs=0.02)
    assert np.quantile(abs(ratios - 1), 0.95) < 0.15


def test_speeds_do_not_cancel_on_a_two_way_road_or_at_a_crossing():
    t = np.arange(0, 20, 0.1)
    roads = [np.outer(t - 10, way) for way in ([10, 0], [-10, 0], [0, 10], [0, -10])]
    model = tm.learn([tm.Recording.from_arrays(t, road) for road in roads], bandwidth=3)
    places = [(0, 0), (50, 0), (0, -50)]
    assert abs(model.velocity(places)).max() < 2
    mask, top = speed_mask(model)
    assert at(mask, places) * top / 100 == pytest.approx(10, rel=0.02)


def test_outside_the_support_the_limit_is_that_of_the_slow_driving(circle):
    model = tm.learn([circle(40, speed=5), circle(40, (200, 0), speed=20)], bandwidth=3)
    mask, top = speed_mask(model)
    assert top == pytest.approx(20, rel=0.02)
    assert at(mask, [(40, 0), (240, 0), (100, 0)]) == pytest.approx([25, 100, 25], abs=1)


def test_a_margin_that_leaves_nothing_is_refused(model):
    with pytest.raises(tm.InputError, match="no free cell"):
        keepout_mask(model, margin=50)


@pytest.mark.parametrize("name", ["map.pgm", "speed_mask.yaml", "nav2_params.yaml"])
def test_a_file_of_the_user_s_stops_the_whole_export(model, tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(tm.WriteError, match=name):
        write_nav2(model, tmp_path)
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {name: "mine"}


def test_an_earlier_export_is_replaced(model, tmp_path):
    write_nav2(model, tmp_path, 0.5)
    grid = write_nav2(model, tmp_path, 1.0)
    assert np.array_equal(load_map(tmp_path / "map.yaml")[0], grid.data)
    assert len(list(tmp_path.iterdir())) == 7


def test_max_speed_caps_the_limits_and_leaves_slower_ones(circle):
    model = tm.learn([circle(40, speed=5), circle(40, (200, 0), speed=20)], bandwidth=3)
    mask, top = speed_mask(model, max_speed=10)
    assert top == 10
    assert at(mask, [(40, 0), (240, 0)]) == pytest.approx([50, 100], abs=1)


@pytest.fixture(scope="module")
def warehouse():
    return tm.learn(simulate_warehouse(40), bandwidth=0.14)


def test_a_robot_can_leave_a_stop_and_come_back_after_straying(warehouse):
    mask, _ = speed_mask(warehouse, max_speed=0.5)
    assert 0.5 * mask.data.min() / 100 > 0.05
    assert 0.5 * speed_mask(warehouse)[0].data[0, 0] / 100 > 0.1


@pytest.mark.parametrize("radius", [0.0, 0.3])
def test_a_mask_has_a_costmaps_cells_and_a_border_too_thick_to_plan_through(warehouse, radius):
    mask = keepout_mask(warehouse, robot_radius=radius)
    assert mask.resolution == 0.05
    rows, columns = np.nonzero(mask.data == 0)
    height, width = mask.data.shape
    assert min(rows.min(), columns.min(), height - rows.max(), width - columns.max()) >= 20


@pytest.mark.parametrize("margin", [0.0, 0.1])
def test_the_robots_radius_frees_its_body_and_no_more(warehouse, tmp_path, margin):
    write_nav2(warehouse, tmp_path, margin=margin, robot_radius=0.3)
    for name, reach in (("map", 0.3), ("keepout_mask", 0.3 - margin)):
        values, centres = load_map(tmp_path / f"{name}.yaml")
        outside = -warehouse.edge_distance(centres.reshape(-1, 2)).reshape(values.shape)
        assert (values[outside < reach + 0.02] == 0).all()
        assert (values[outside > reach + 0.05] == 100).all()


def test_lanes_too_narrow_for_a_robot_are_named_with_their_width(circle, model):
    words = narrow_lanes(tm.learn(circle(5, speed=0.5), bandwidth=0.2))
    assert float(words.split("wider than ")[1].split()[0]) == pytest.approx(0.4, rel=0.05)
    assert not narrow_lanes(model)


def test_a_region_occupies_the_cells_that_it_touches(model):
    grid = free_space(model, 0.5)
    centre = model.centres[0]
    closed = marked(grid, tm.Forbidden.discs([centre], 3.0), OCCUPIED)
    rows, columns = np.indices(grid.data.shape).reshape(2, -1)
    gap = np.linalg.norm(grid.centres(rows, columns) - centre, axis=1).reshape(grid.data.shape)
    assert (closed.data[gap < 3.35] == 100).all()
    assert np.array_equal(closed.data[gap > 3.36], grid.data[gap > 3.36])


@pytest.mark.parametrize(
    "options", [{"robot_radius": -1}, {"robot_radius": 1e6}, {"max_speed": 0}, {"margin": np.nan}]
)
def test_a_robot_that_cannot_be_is_refused(model, tmp_path, options):
    with pytest.raises(tm.InputError):
        write_nav2(model, tmp_path, **options)
    assert not list(tmp_path.iterdir())
