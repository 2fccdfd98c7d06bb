"""A saved model, on stock topics and services."""

import json
import math

import numpy as np
import pytest
from ros.rig import ERROR, OK, WARN, cells_under, densely, length, points, pose

# isort: split
from nav_msgs.msg import OccupancyGrid
from nav_msgs.srv import GetMap, GetPlan
from rcl_interfaces.srv import DescribeParameters
from scipy import ndimage
from sensor_msgs.msg import NavSatFix, PointCloud2, PointField
from std_msgs.msg import String
from visualization_msgs.msg import Marker, MarkerArray

from topo_motion.model.learning import learn
from topo_motion.recordings.bag_writing import write_bag
from topo_motion.recordings.courses import Course
from topo_motion.recordings.recording import Recording
from topo_motion.recordings.simulation import simulate_drive
from topo_motion.ros.demo import serve_and_call
from topo_motion.ros.options import DESCRIPTIONS
from topo_motion.ros.remote import path_table


def plan(rig, start, goal, **fields):
    return rig.call("plan", GetPlan, start=start, goal=goal, **fields).plan


def test_the_support_is_latched_and_has_the_course_free_with_one_hole(serving, drive):
    grid = serving.latched("support", OccupancyGrid)
    assert grid.header.frame_id == "map"
    assert set(grid.data) == {0, 100}
    assert (cells_under(grid, drive.recording.positions) == 0).mean() > 0.98
    free = np.reshape(grid.data, (grid.info.height, grid.info.width)) == 0
    assert ndimage.label(free)[1] == 1
    assert ndimage.label(~np.pad(free, 1))[1] == 2
    assert serving.call("get_map", GetMap).map == grid


def test_the_velocity_field_is_the_models(serving, model):
    cloud = serving.latched("velocity_field", PointCloud2)
    assert [field.name for field in cloud.fields] == ["x", "y", "z", "vx", "vy", "vz", "density"]
    table = np.frombuffer(cloud.data, "<f4").reshape(cloud.width, cloud.point_step // 4)
    assert len(table) > 500
    assert (table[:, 6] > 0).all()
    error = np.linalg.norm(table[:, 3:5] - model.velocity(table[:, :2]), axis=1)
    assert np.quantile(error, 0.99) < 0.01


def test_markers_are_three_line_lists_on_the_course(serving, drive):
    arrows, outline, routes = serving.latched("markers", MarkerArray).markers
    assert arrows.type == outline.type == routes.type == Marker.LINE_LIST
    assert len(arrows.colors) == len(arrows.points) > 600
    assert len({(colour.r, colour.b) for colour in arrows.colors}) > 10
    lanes = np.array([(p.x, p.y) for p in routes.points])
    assert routes.ns == "routes"
    assert np.linalg.norm(lanes[::2] - lanes[1::2], axis=1).sum() > 0.95 * drive.course.length
    for marker in (arrows, outline, routes):
        assert marker.header.frame_id == "map"
        assert len(marker.points) % 2 == 0
        assert drive.course.off_track([(p.x, p.y) for p in marker.points]).max() < 12


def test_the_datum_and_projection_are_published(serving):
    datum = serving.latched("datum", NavSatFix)
    assert (datum.latitude, datum.longitude) == (59.35, 18.07)
    assert "enu" in json.dumps(json.loads(serving.latched("info", String).data)["projection"])


def test_diagnostics_describe_the_model(serving, model):
    status = serving.reports("model", "serving")
    assert (status["level"], status["betti"]) == (OK, "1,1")
    assert "loop" in status["shape"] and "Betti" not in serving.log
    assert float(status["bandwidth"]) == pytest.approx(model.bandwidth, rel=1e-4)


@pytest.mark.parametrize("yaw", [0.0, None, 2.5])
def test_a_goal_at_the_start_gives_one_timed_lap_in_free_cells(serving, drive, yaw):
    here = pose(drive.positions[300], yaw)
    path = plan(serving, here, here)
    table, grid = path_table(path), serving.call("get_map", GetMap).map
    assert length(table[:, 1:3]) == pytest.approx(drive.course.length, rel=0.03)
    assert table[-1, 0] - table[0, 0] == pytest.approx(drive.lap_time, rel=0.05)
    assert not cells_under(grid, densely(table[:, 1:3])).any()
    yaws = np.array(
        [2 * math.atan2(p.pose.orientation.z, p.pose.orientation.w) for p in path.poses]
    )
    steps = np.diff(table[:, 1:3], axis=0)
    assert np.cos(yaws[:-1] - np.arctan2(steps[:, 1], steps[:, 0])).min() > 0.9


def test_plans_between_any_two_places_end_within_tolerance_in_free_cells(serving, drive):
    grid = serving.call("get_map", GetMap).map
    for start, goal in np.random.default_rng(0).choice(drive.recording.positions, (25, 2)):
        path = points(serving.plan(start, goal, tolerance=3.0))
        assert np.linalg.norm(path[-1] - goal) <= 3.0
        assert not cells_under(grid, densely(path)).any()


def test_a_goal_in_an_outermost_free_cell_is_met_within_a_fine_tolerance(serving):
    grid = serving.call("get_map", GetMap).map
    across = np.column_stack([np.full(400, 150.1), np.linspace(-20, 0, 400)])
    edge = across[np.argmax(cells_under(grid, across) == 0)]
    goal = (np.floor(edge / grid.info.resolution) + 0.5) * grid.info.resolution
    path = points(serving.plan((0, 0), goal, tolerance=0.05))
    assert np.linalg.norm(path[-1] - goal) <= 0.05
    assert not cells_under(grid, densely(path)).any()
    assert not serving.plan((0, 0), goal - (0, 2), tolerance=0.05).poses


@pytest.mark.parametrize(
    ("start", "goal", "cause"),
    [
        (pose((math.nan, 0)), pose((90, 0)), "NaN"),
        (pose((0, 0), math.nan), pose((90, 0)), "NaN"),
        (pose((1e300, 0)), pose((90, 0)), "start"),
        (pose((5000, 0)), pose((90, 0)), "start"),
        (pose((0, 0)), pose((150, 90)), "goal"),
        (pose((0, 0)), pose((90, 0), frame="odom"), "transform it to 'map'"),
    ],
)
def test_a_bad_plan_is_empty_and_the_cause_is_reported(serving, start, goal, cause):
    assert not plan(serving, start, goal).poses
    assert cause in serving.log.splitlines()[-1]
    assert serving.plan((0, 0), (90, 0)).poses


def test_every_parameter_is_described(serving):
    names = list(DESCRIPTIONS)
    described = serving.call("describe_parameters", DescribeParameters, names=names).descriptors
    assert all(descriptor.description for descriptor in described)
    assert described[names.index("learn_period")].floating_point_range[0].from_value == 0.1


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("bandwidth", "widest", "bandwidth"),
        ("bandwidth", -1.0, "bandwidth"),
        ("datum", [95.0, 0.0], "datum"),
        ("projection", "flat", "projection"),
        ("forbidden", "missing.geojson", "missing.geojson"),
        ("resolution", -1.0, "range"),
        ("resolution", -1, "from 0 to 1000"),
        ("learn_period", math.nan, "learn_period"),
        ("auto_learn", "perhaps", "true, false"),
        ("robot_radius", -1, "from 0 to 100"),
        ("model_path", "other.topo", "read-only"),
    ],
)
def test_a_bad_value_is_rejected_with_the_reason(serving, name, value, cause):
    result = serving.set(name, value)
    assert not result.successful
    assert cause in result.reason


def test_masks_and_resolution_follow_their_parameters(start, model_file, model, drive):
    rig = start(model_path=model_file, keepout_mask=True, keepout_margin=1, speed_mask=True)
    support, keepout = (rig.latched(name, OccupancyGrid) for name in ("support", "keepout_mask"))
    assert 0.3 < keepout.data.count(0) / support.data.count(0) < 0.95
    assert rig.set("speed_mask_top", 100).successful
    rig.latched("info", String, lambda info: json.loads(info.data)["speed_mask_top"] == 100)
    limits = cells_under(rig.latched("speed_mask", OccupancyGrid), drive.positions)
    assert np.median(limits / np.linalg.norm(drive.velocities, axis=1)) == pytest.approx(1, abs=0.1)
    assert rig.set("resolution", 0.25).successful
    rig.latched("support", OccupancyGrid, lambda grid: grid.info.resolution == 0.25)
    assert rig.call("get_map", GetMap).map.info.resolution == 0.25


def test_the_robots_radius_leaves_room_and_its_absence_is_named(start, tmp_path):
    t = np.arange(0, 130, 0.1)
    circle = 5 * np.column_stack([np.cos(t / 10), np.sin(t / 10)])
    learn(Recording.from_arrays(t, circle), bandwidth=0.1).save(tmp_path / "lane.topo")
    rig = start(model_path=tmp_path / "lane.topo", keepout_mask=True)
    assert rig.reports("model", "No robot wider than")["level"] == WARN
    assert rig.set("robot_radius", 0.3).successful
    for topic in ("support", "keepout_mask"):
        grid = rig.latched(topic, OccupancyGrid, lambda g: not cells_under(g, 1.075 * circle).any())
        assert cells_under(grid, 1.1 * circle).all()
    assert rig.reports("model", "serving")["level"] == OK


def test_a_utm_frame_does_not_snap_the_field_or_the_markers(start, drive, tmp_path):
    model = learn(drive.recording, projection="raw:utm")
    model.save(tmp_path / "utm.topo")
    rig = start(model_path=tmp_path / "utm.topo")
    cloud = rig.latched("velocity_field", PointCloud2)
    assert {field.datatype for field in cloud.fields} == {PointField.FLOAT64}
    table = np.frombuffer(cloud.data, "<f8").reshape(cloud.width, -1)
    np.testing.assert_allclose(table[:, 3:5], model.velocity(table[:, :2]), atol=1e-6)
    outline = rig.latched("markers", MarkerArray).markers[1]
    drawn = np.float32([(p.x, p.y) for p in outline.points]).astype(float)
    origin = outline.pose.position
    assert np.abs(model.edge_distance(drawn + np.array([origin.x, origin.y]))).max() < 0.05


def test_a_recording_is_learned_with_settings_of_natural_types(start, drive, tmp_path):
    bag, datum = write_bag(drive.recording, tmp_path / "laps"), [59.351, 18.07]
    wall = [[18.07, 59.3503], [18.0703, 59.3503], [18.0703, 59.3504], [18.07, 59.3503]]
    walls = tmp_path / "the walls, mapped.geojson"
    walls.write_text(json.dumps({"type": "Polygon", "coordinates": [wall]}))
    settings = {"betti": [1, 1], "datum": datum, "projection": "utm", "forbidden": [str(walls)]}
    rig = start(recording=bag, bandwidth="max", frame_id="site", **settings)
    grid = rig.latched("support", OccupancyGrid)
    expected = learn(bag, bandwidth="max", **settings)
    assert expected.bandwidth < learn(bag, bandwidth="max", betti=(1, 1)).bandwidth
    assert float(rig.status("model")["bandwidth"]) == pytest.approx(expected.bandwidth, rel=1e-4)
    assert grid.header.frame_id == "site"
    degrees = drive.recording.projection.to_geodetic(drive.positions)
    assert not cells_under(grid, expected.to_local(*degrees.T)).any()
    assert cells_under(grid, expected.to_local([59.35032], [18.0702])) == 100


def test_parameters_override_the_settings_of_a_loaded_model(start, model_file):
    rig = start(model_path=model_file, bandwidth=7.5)
    assert rig.reports("model", "serving")["bandwidth"] == "7.5"


def test_plans_take_the_branch_that_the_heading_or_the_goal_asks_for(start, tmp_path):
    one_way = simulate_drive("open_path", laps=6)
    t, xy = one_way.recording.t, one_way.recording.positions
    both_ways = Recording.from_arrays(np.r_[t, 2 * t[-1] + 60 - t[::-1]], np.r_[xy, xy[::-1]])
    learn(both_ways).save(tmp_path / "road.topo")
    rig = start(model_path=tmp_path / "road.topo")
    west, middle, east = (110, 8), (210, 50), (410, 160)
    for yaw in (0.0, None):
        for goal in (west, east):
            path = points(plan(rig, pose(middle, yaw), pose(goal), tolerance=4.0))
            assert np.linalg.norm(path[-1] - goal) <= 4
            assert length(path) < 300
    assert plan(rig, pose(middle, 0.7), pose(east)).poses
    assert np.diff(points(plan(rig, pose(middle, 0.7), pose(west)))[:2], axis=0).min() > 0


def test_a_plan_takes_the_pit_lane_only_to_a_goal_in_it(start, tmp_path):
    rest = [(200, 0), (262, 24), (285, 80), (262, 136), (200, 160), (100, 160), (0, 160)]
    rest += [(-62, 136), (-85, 80), (-62, 24), (0, 0)]
    main = Course.through([(30, 0), (70, 0), (130, 0), (170, 0), *rest], 8)
    pit = Course.through([(30, 0), (70, 20), (130, 20), (170, 0), *rest], 8)
    laps = [simulate_drive(main, 10).recording, simulate_drive(pit, 4, seed=1).recording]
    learn(laps).save(tmp_path / "pit.topo")
    rig = start(model_path=tmp_path / "pit.topo")
    for goal, side in (((100, 24), 24), ((200, 0), 0)):
        path = points(rig.plan((-62, 24), goal, tolerance=3.0))
        assert length(path) < 300
        assert path[np.abs(path[:, 0] - 90).argmin(), 1] == pytest.approx(side, abs=5)


def test_a_route_of_hundreds_of_kilometres(start, tmp_path):
    t = np.arange(0, 8000.0)
    road = np.column_stack([25 * t, 2000 * np.sin(t / 500)])
    learn(Recording.from_arrays(t, road), bandwidth=20).save(tmp_path / "road.topo")
    path = start(model_path=tmp_path / "road.topo").plan(road[5], road[-5], tolerance=5.0)
    assert length(points(path)) == pytest.approx(length(road[5:-4]), rel=1e-3)
    assert np.ptp(path_table(path)[:, 0]) == pytest.approx(7990, rel=0.02)


def test_a_resolution_that_cannot_show_the_course_can_be_mended(start, model_file):
    rig = start(model_path=model_file, resolution=50)
    assert rig.reports("model", "resolution")["level"] == ERROR
    assert rig.set("resolution", 0).successful
    assert rig.reports("model", "serving")["level"] == OK


def test_the_demo_describes_a_lap(model_file):
    words = serve_and_call(model_file).replace(";", "").split()
    assert words[words.index("of", 8) - 1] == words[words.index("poses") - 1]


def test_the_planes_flight_gives_one_whole_lap(start, real_data, tmp_path):
    flight = learn(real_data / "logs/plane/flight.mcap")
    flight.save(tmp_path / "flight.topo")
    here = flight.centres[np.argmax(flight.density(flight.centres))]
    lap = points(start(model_path=tmp_path / "flight.topo").plan(here, here))
    assert tuple(flight.betti) == (1, 1)
    assert length(lap) == pytest.approx(72, rel=0.1)
    assert flight.contains(densely(lap)).all()
