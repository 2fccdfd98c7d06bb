"""Starts the node. Each of its parameters is an argument, which overrides the parameter file."""

from launch.actions import DeclareLaunchArgument, GroupAction, OpaqueFunction
from launch.conditions import IfCondition
from launch_ros.actions import Node

from launch import LaunchDescription
from topo_motion.ros.options import DESCRIPTIONS, TOPICS

# nav2_bringup has arguments of these names too, which hold paths. A parent's reach this file.
SHARED_WITH_NAV2 = ("keepout_mask", "speed_mask")


def nodes(context):
    given = context.launch_configurations
    clock = (
        {"use_sim_time": given["use_sim_time"].lower() == "true"} if given["use_sim_time"] else {}
    )
    overrides = {name: given[name] for name in DESCRIPTIONS if given[name]}
    for name in SHARED_WITH_NAV2:
        if given[name].lower() not in ("true", "false"):
            overrides.pop(name, None)
    # With its full name known, the overrides are filed under that name. ROS applies them by
    # pattern in order of first appearance, so under /** a parameter file could beat them.
    namespace = given["namespace"] or given.get("ros_namespace") or "/"
    tf = [("/tf", given["tf_topic"]), ("/tf_static", f"{given['tf_topic']}_static")]
    return [
        Node(
            package="topo_motion",
            executable="topo_motion_node",
            name="topo_motion",
            namespace=namespace,
            parameters=[*filter(None, [given["params_file"]]), clock | overrides],
            remappings=[(topic, given[f"{topic}_topic"]) for topic in TOPICS] + tf,
            output="screen",
            sigterm_timeout="30",  # the samples are saved on the way out
        ),
        Node(
            package="topo_motion",
            executable="topo_motion_rviz",
            namespace=namespace,
            parameters=[clock],
            remappings=tf,
            output="screen",
            condition=IfCondition(given["rviz"]),
        ),
    ]


def generate_launch_description():
    arguments = {
        "params_file": ("", "A file of the node's parameters."),
        "namespace": ("", "The node's namespace."),
        "use_sim_time": ("", "Follow /clock: true or false."),
        "rviz": ("false", "Start RViz too."),
        **{f"{topic}_topic": (topic, f"Where {topic} is remapped to.") for topic in TOPICS},
        "tf_topic": ("/tf", "Where /tf is remapped to; /tf_static follows it."),
        **{name: ("", description) for name, description in DESCRIPTIONS.items()},
    }
    declared = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in arguments.items()
    ]
    # The group keeps these defaults from reaching a launch file that is included later.
    return LaunchDescription([GroupAction([*declared, OpaqueFunction(function=nodes)])])
