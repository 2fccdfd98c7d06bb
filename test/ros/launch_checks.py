"""For launch_testing: `launch_test test/ros/launch_checks.py track:=track.topo`."""

import unittest

import launch_testing
from ament_index_python.packages import get_package_share_directory
from launch.actions import IncludeLaunchDescription, OpaqueFunction, SetLaunchConfiguration
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import SetParameter, SetRemap
from nav_msgs.msg import OccupancyGrid

from launch import LaunchDescription
from topo_motion.ros.qos import LATCHED
from topo_motion.ros.remote import Client

NAMESPACE = "/launched"
SHARE = get_package_share_directory("topo_motion")
DEFAULTS = {"params_file": f"{SHARE}/config/topo_motion.yaml"}
CASES = [
    ("topo_motion", {"model_path": LaunchConfiguration("track"), "frame_id": "site"}),
    ("topo_motion", {"model_path": LaunchConfiguration("track"), "frame_id": "site"} | DEFAULTS),
    ("demo", {"speed_up": "40", "frame_id": "site"}),
]


def check_that_no_default_leaks(context):
    assert "speed_mask" not in context.launch_configurations


@launch_testing.parametrize("name, arguments", CASES)
def generate_test_description(name, arguments):
    file = f"{SHARE}/launch/{name}.launch.py"
    given = {"namespace": NAMESPACE, "resolution": "0.5", **arguments}
    return LaunchDescription(
        [
            SetRemap("/diagnostics", f"{NAMESPACE}/diagnostics"),
            # As a parent that also starts Nav2 does.
            SetParameter("use_sim_time", False),
            SetLaunchConfiguration("keepout_mask", "/maps/keepout.yaml"),
            IncludeLaunchDescription(file, launch_arguments=given.items()),
            OpaqueFunction(function=check_that_no_default_leaks),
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
