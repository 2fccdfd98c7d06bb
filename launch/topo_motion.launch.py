"""Starts the node. Each of its parameters is an argument, which overrides the parameter file."""

from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration, PathJoinSubstitution
from launch_ros.actions import Node
from launch_ros.substitutions import FindPackageShare

from launch import LaunchDescription
from topo_motion.ros.options import DESCRIPTIONS, SOURCES


def config(name):
    return PathJoinSubstitution([FindPackageShare("topo_motion"), "config", name])


def nodes(context):
    given = context.launch_configurations
    clock = (
        {"use_sim_time": given["use_sim_time"].lower() == "true"} if given["use_sim_time"] else {}
    )
    return [
        Node(
            package="topo_motion",
            executable="topo_motion_node",
            namespace=given["namespace"] or None,
            parameters=[
                LaunchConfiguration("params_file"),
                clock | {name: given[name] for name in DESCRIPTIONS if given[name]},
            ],
            remappings=[(source, given[f"{source}_topic"]) for source in SOURCES],
            output="screen",
            sigterm_timeout="30",  # the samples are saved on the way out
        ),
        Node(
            package="rviz2",
            executable="rviz2",
            arguments=["-d", config("topo_motion.rviz")],
            namespace=given["namespace"] or None,
            parameters=[clock],
            condition=IfCondition(given["rviz"]),
        ),
    ]


def generate_launch_description():
    arguments = {
        "params_file": (config("topo_motion.yaml"), "A file of the node's parameters."),
        "namespace": ("", "The node's namespace."),
        "use_sim_time": ("", "Follow /clock: true or false."),
        "rviz": ("false", "Start RViz too."),
        **{f"{source}_topic": (source, f"Where {source} is remapped to.") for source in SOURCES},
        **{name: ("", description) for name, description in DESCRIPTIONS.items()},
    }
    declared = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in arguments.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=nodes)])
