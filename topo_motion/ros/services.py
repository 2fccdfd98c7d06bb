"""The node's services. A bad request gets a failed reply, and never stops the node."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import TYPE_CHECKING, Any

import rclpy.task
from nav_msgs.srv import GetMap, GetPlan
from rclpy.callback_groups import ReentrantCallbackGroup
from std_srvs.srv import Trigger

from topo_motion.errors import LimitError, TopoMotionError
from topo_motion.ros import planning
from topo_motion.ros.learner import Outcome, explain
from topo_motion.ros.qos import CALLS
from topo_motion.ros.served import FrameError, NoModelError, Served

if TYPE_CHECKING:
    from topo_motion.ros.node import MotionNode

_ERROR_CODES = {
    NoModelError: "NO_MODEL",
    FrameError: "WRONG_FRAME",
    LimitError: "TOO_LARGE",
    TopoMotionError: "INVALID_REQUEST",
    Exception: "INTERNAL_ERROR",
}


def offer(node: MotionNode) -> None:
    serve = partial(node.create_service, qos_profile=CALLS)
    serve(GetPlan, "~/plan", partial(_plan, node))
    serve(GetMap, "~/get_map", partial(_get_map, node))
    waiting = ReentrantCallbackGroup()  # so that a job under way holds up no other callback
    for name, job in {"learn": node.learn, "save": node.save, "reset": node.reset}.items():
        serve(Trigger, f"~/{name}", _trigger(node, job), callback_group=waiting)
    try:
        from topo_motion_msgs.srv import Integrate, Query  # type: ignore[attr-defined]
    except ImportError:
        node.get_logger().info("build topo_motion_msgs to have ~/integrate and ~/query as well")
        return
    serve(Integrate, "~/integrate", partial(_batch, node, planning.integrate))
    serve(Query, "~/query", partial(_batch, node, planning.query))


def _served(node: MotionNode) -> Served:
    if node.served is None:
        raise NoModelError
    return node.served


def _plan(node: MotionNode, request: Any, response: Any) -> Any:
    try:
        now = node.get_clock().now().nanoseconds
        response.plan = planning.plan(_served(node), request, node.options.path_step, now)
        node.plan_failure = ""
    except Exception as error:
        node.plan_failure = explain(error, node.get_logger())
        node.get_logger().warning(f"no plan: {node.plan_failure}")
    return response


def _get_map(node: MotionNode, _: Any, response: Any) -> Any:
    if node.served is not None:
        response.map = node.served.messages["support"]
    return response


def _batch(node: MotionNode, answer: Callable[..., None], request: Any, response: Any) -> Any:
    try:
        served = _served(node)
        response.frame_id = served.frame_id
        served.check_frame(request.frame_id)
        answer(served, request, response)
    except Exception as error:
        code = next(name for kind, name in _ERROR_CODES.items() if isinstance(error, kind))
        return type(response)(
            error_code=getattr(response, code),
            message=explain(error, node.get_logger()),
            frame_id=response.frame_id,
        )
    return response


def _trigger(node: MotionNode, job: Callable[[], Future[Outcome]]) -> Callable[..., Any]:
    async def answer(_: Any, response: Any) -> Any:
        executor = node.executor
        assert executor is not None  # it is what called us
        done: Any = rclpy.task.Future(executor=executor)
        outcome = job()
        outcome.add_done_callback(done.set_result)
        outcome.add_done_callback(lambda _: executor.wake())
        await done
        node.publish_model()  # so that whoever hears the reply is served the new model
        response.success, response.message = outcome.result()
        return response

    return answer
