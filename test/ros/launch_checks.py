"""For launch_testing: `launch_test test/ros/launch_checks.py track:=track.topo`."""

import unittest

import launch_testing
from ament_index_python.packages import get_package_share_directory
from launch.actions import IncludeLaunchDescription
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import SetRemap
from nav_msgs.msg import OccupancyGrid

from launch import LaunchDescription
from topo_motion.ros.qos import LATCHED
from topo_motion.ros.remote import Client

NAMESPACE = "/launched"
CASES = [
    ("topo_motion", {"model_path": LaunchConfiguration("track"), "frame_id": "site"}),
    ("demo", {"speed_up": "40", "frame_id": "site"}),
]


@launch_testing.parametrize("name, arguments", CASES)
def generate_test_description(name, arguments):
    file = f"{get_package_share_directory('topo_motion')}/launch/{name}.launch.py"
    given = {"namespace": NAMESPACE, "resolution": "0.5", **arguments}
    return LaunchDescription(
        [
            SetRemap("/diagnostics", f"{NAMESPACE}/diagnostics"),
            IncludeLaunchDescription(file, launch_arguments=given.items()),
            launch_testing.actions.ReadyToTest(),
        ]
    )


class Running(unittest.TestCase):
    def test_the_course_is_served(self):
        with Client(NAMESPACE) as client:
            client.until(lambda: client.status("model").get("betti") == "1,1")
            grids = client.listen("topo_motion/support", OccupancyGrid, LATCHED)
            (grid,) = client.until(lambda: grids)
            assert client.plan((0, 0), (270, 0), tolerance=2.0).poses  # as in docs/planners.md
        assert (grid.header.frame_id, grid.info.resolution) == ("site", 0.5)


@launch_testing.post_shutdown_test()
class Stopped(unittest.TestCase):
    def test_every_process_exits_with_zero(self, proc_info):
        launch_testing.asserts.assertExitCodes(proc_info)
