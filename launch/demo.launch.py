"""A simulated vehicle, and the node that learns its course. Add rviz:=true to watch."""

from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import LaunchConfiguration, PathJoinSubstitution
from launch_ros.actions import Node
from launch_ros.substitutions import FindPackageShare

from launch import LaunchDescription
from topo_motion.recordings.simulation import DATUM


def generate_launch_description():
    node = PathJoinSubstitution(
        [FindPackageShare("topo_motion"), "launch", "topo_motion.launch.py"]
    )
    return LaunchDescription(
        [
            DeclareLaunchArgument("course", default_value="circuit", description="Where to drive."),
            DeclareLaunchArgument(
                "speed_up", default_value="10", description="Simulated seconds in a real one."
            ),
            DeclareLaunchArgument(
                "learn_period", default_value="2", description="Seconds between relearns."
            ),
            DeclareLaunchArgument(
                "datum", default_value=str(list(DATUM)), description="The origin of the map."
            ),
            DeclareLaunchArgument("namespace", default_value="", description="Of both nodes."),
            DeclareLaunchArgument("fix_topic", default_value="fix", description="Between them."),
            IncludeLaunchDescription(PythonLaunchDescriptionSource(node)),
            Node(
                package="topo_motion",
                executable="topo_motion_vehicle",
                namespace=LaunchConfiguration("namespace"),
                parameters=[{name: LaunchConfiguration(name) for name in ("course", "speed_up")}],
                remappings=[("fix", LaunchConfiguration("fix_topic"))],
                output="screen",
            ),
        ]
    )
