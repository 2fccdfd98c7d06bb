import json
from dataclasses import replace

import numpy as np
import pytest
import shapely
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import cKDTree

import topo_motion as tm
from topo_motion.export import route_graph
from topo_motion.export.route_graph import to_nav2_graph, write_route_graph
from topo_motion.recordings.warehouse import Warehouse


class Server:
    """What the Route Server keeps of a file: float32 nodes, and edges with no geometry."""

    def __init__(self, document):
        features = json.loads(json.dumps(document))["features"]
        ids = [each["properties"]["id"] for each in features]
        assert len(set(ids)) == len(ids) and {*map(type, ids)} == {int}
        points = [each for each in features if each["geometry"]["type"] == "Point"]
        lines = [each["properties"] for each in features[len(points) :]]
        rows = {each["properties"]["id"]: row for row, each in enumerate(points)}
        self.frames = {each["properties"]["frame"] for each in points}
        self.nodes = np.float32([each["geometry"]["coordinates"] for each in points]).astype(float)
        self.edges = np.array([(rows[each["startid"]], rows[each["endid"]]) for each in lines])
        self.metadata = [each["metadata"] for each in lines]
        self.starts, self.ends = self.nodes[self.edges.T]
        self.lengths = np.hypot(*(self.ends - self.starts).T)

    def route_length(self, start, goal):
        first, last = cKDTree(self.nodes).query([start, goal])[1]
        costs = coo_matrix((self.lengths, self.edges.T), (len(self.nodes),) * 2)
        return dijkstra(costs, indices=first)[last]


@pytest.mark.parametrize("name", ["model", "warehouse"])
def test_straight_edges_follow_the_lanes_inside_the_support(name, request):
    model = request.getfixturevalue(name)
    server = Server(to_nav2_graph(model))
    shares = np.linspace(0, 1, 30)[:, None, None]
    assert model.contains(np.vstack(server.starts + shares * (server.ends - server.starts))).all()
    assert server.lengths.min() > 0 and server.frames == {"map"}
    lanes = np.array([each["lane"] for each in server.metadata])
    for number, lane in enumerate(model.route_graph().edges):
        chain = np.vstack([server.starts[lanes == number], server.ends[lanes == number][-1]])
        lines = shapely.LineString(chain), shapely.LineString(lane.points)
        assert shapely.hausdorff_distance(*lines) < model.bandwidth / 2


def test_the_edges_of_a_circuit_add_up_to_its_lap_time(model, drive):
    server = Server(to_nav2_graph(model, max_speed=40))
    speeds = [each["abs_speed_limit"] for each in server.metadata]
    percents = [each["speed_limit"] for each in server.metadata]
    assert np.sum(server.lengths / speeds) == pytest.approx(drive.lap_time, rel=0.03)
    assert percents == pytest.approx(np.minimum(2.5 * np.array(speeds), 100), abs=0.1)
    assert {*map(type, speeds + percents)} == {float}  # the server throws on a whole number
    assert "speed_limit" not in Server(to_nav2_graph(model)).metadata[0]


def test_the_server_keeps_to_one_way_aisles_and_gets_from_dock_to_dock(warehouse):
    server = Server(to_nav2_graph(warehouse))
    south, north = (4, 3), (4, 9)  # in a northward aisle
    assert server.route_length(south, north) == pytest.approx(6, abs=2)
    assert 20 < server.route_length(north, south) < 40
    first, second, _ = Warehouse.of_size().docks
    assert server.route_length(first, second) == pytest.approx(3.5 + 8 + 3.5, abs=2)
    assert server.route_length(second, first) == pytest.approx(3.5 + 8 + 3.5, abs=2)


def test_a_model_on_the_earth_also_gets_its_lanes_in_wgs84(model, warehouse, tmp_path):
    assert write_route_graph(warehouse, tmp_path / "site.json") == [tmp_path / "site.json"]
    for _ in range(2):
        _, on_earth = write_route_graph(model, tmp_path / "track.geojson")
    assert on_earth == tmp_path / "track_wgs84.geojson"
    features = json.loads(on_earth.read_text())["features"]
    for each, lane in zip(features, model.route_graph().edges, strict=True):
        lon, lat = np.transpose(each["geometry"]["coordinates"])
        assert model.to_local(lat, lon) == pytest.approx(lane.points, abs=1e-3)
        assert each["properties"]["passes"] == lane.passes


def test_nothing_is_written_if_either_file_is_the_user_s(model, tmp_path):
    (tmp_path / "track_wgs84.geojson").write_text("mine")
    with pytest.raises(tm.WriteError, match="track_wgs84"):
        write_route_graph(model, tmp_path / "track.geojson")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]


def test_the_frame_is_the_log_s(circle):
    model = tm.learn(replace(circle(30), frame_id='site "b"'), bandwidth=1)
    assert Server(to_nav2_graph(model)).frames == {'site "b"'}


def test_what_the_server_cannot_hold_is_refused(model, circle, monkeypatch):
    with pytest.raises(tm.LimitError, match=r"rounds positions to 0\.5 m"):
        to_nav2_graph(tm.learn(circle(10, centre=(4e5, 6e6)), bandwidth=0.3))
    with pytest.raises(tm.InputError, match="max_speed"):
        to_nav2_graph(model, max_speed=0)
    monkeypatch.setattr(route_graph, "MAX_ID", 20)
    with pytest.raises(tm.LimitError, match="ids"):
        to_nav2_graph(model)
