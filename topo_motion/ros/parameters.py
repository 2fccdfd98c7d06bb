"""Declaring the options as ROS parameters, and checking each change."""

from __future__ import annotations

from collections.abc import Callable

from rcl_interfaces.msg import FloatingPointRange, ParameterDescriptor, SetParametersResult
from rclpy.exceptions import ParameterException
from rclpy.node import Node
from rclpy.parameter import Parameter

from topo_motion.errors import InputError, TopoMotionError
from topo_motion.motion.settings import OPTIONS
from topo_motion.ros.options import DESCRIPTIONS, NODE_OPTIONS, Options


def declare(node: Node, on_change: Callable[[Options], None]) -> Options:
    """The options at start. `on_change` gets each later set, once it is known to be valid."""
    defaults = dict.fromkeys(OPTIONS, "") | {
        name: "" if option.default == () else option.default  # an empty list has no ROS type
        for name, option in NODE_OPTIONS.items()
    }
    try:
        values = {
            name: node.declare_parameter(name, default, _descriptor(name)).value
            for name, default in defaults.items()
        }
    except ParameterException as error:
        raise InputError(str(error.args[0])) from error
    options = Options().updated(values)

    def check(parameters: list[Parameter]) -> SetParametersResult:
        nonlocal options
        try:
            options = options.updated({parameter.name: parameter.value for parameter in parameters})
        except TopoMotionError as error:
            return SetParametersResult(successful=False, reason=str(error))
        on_change(options)
        return SetParametersResult(successful=True)

    node.add_on_set_parameters_callback(check)
    return options


def _descriptor(name: str) -> ParameterDescriptor:
    # Typing is dynamic, so that 2 passes for 2.0, and a bandwidth is a number or a word.
    descriptor = ParameterDescriptor(description=DESCRIPTIONS[name], dynamic_typing=True)
    if name in OPTIONS:
        descriptor.additional_constraints = f"For example: {OPTIONS[name].example}"
        descriptor.read_only = name == "dimensions"  # what was gathered cannot gain an axis
        return descriptor
    rules = NODE_OPTIONS[name].metadata
    descriptor.read_only = rules.get("read_only", False)
    descriptor.additional_constraints = " | ".join(rules.get("choices", ()))
    if "range" in rules:
        low, high = rules["range"]
        descriptor.floating_point_range = [FloatingPointRange(from_value=low, to_value=high)]
    return descriptor
