"""The node's services. A bad request gets a failed reply, and never stops the node."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

import rclpy.task
from nav_msgs.srv import GetMap, GetPlan
from rclpy.callback_groups import ReentrantCallbackGroup
from std_srvs.srv import Trigger

from topo_motion.errors import LimitError, TopoMotionError
from topo_motion.ros import batches, planning
from topo_motion.ros.learner import Outcome, explain
from topo_motion.ros.qos import CALLS
from topo_motion.ros.served import NoModelError
from topo_motion.ros.state import NodeState
from topo_motion.ros.transforms import FrameError, Transform, Vector, frame_name, seconds

Result = TypeVar("Result")

_ERROR_CODES = {
    NoModelError: "NO_MODEL",
    FrameError: "WRONG_FRAME",
    LimitError: "TOO_LARGE",
    TopoMotionError: "INVALID_REQUEST",
    Exception: "INTERNAL_ERROR",
}
_MAX_REQUESTS = 8  # that are worked on at once, which bounds their memory
_QUICK = 0.002  # seconds that the executor waits for an answer before it turns to other callbacks


class Services:
    """Requests are worked out on threads, so that a large one holds up no other."""

    def __init__(self, state: NodeState) -> None:
        self._state, self._node = state, state.node
        self._threads = ThreadPoolExecutor(_MAX_REQUESTS, "request")
        self.group = ReentrantCallbackGroup()
        self._serve(GetPlan, "plan", self._plan)
        self._serve(GetMap, "get_map", self._get_map)
        for name, job in {"learn": state.learn, "save": state.save, "reset": state.reset}.items():
            self._serve(Trigger, name, self._trigger, job)
        try:
            from topo_motion_msgs.srv import Integrate, Predict, Query  # type: ignore[attr-defined]
        except ImportError:
            self._node.get_logger().info(
                "build topo_motion_msgs for ~/integrate, ~/predict, ~/query"
            )
            return
        self._serve(Integrate, "integrate", self._batch, batches.integrate)
        self._serve(Predict, "predict", self._batch, batches.predict)
        self._serve(Query, "query", self._batch, batches.query)

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)

    async def work(self, function: Callable[..., Result], *arguments: Any) -> Result:
        future = self._threads.submit(function, *arguments)
        return future.result() if wait([future], _QUICK).done else await self._result(future)

    def pose(self, stamped: Any) -> Transform:
        """A PoseStamped in the model's frame."""
        pose = Transform.of(stamped.pose.position, stamped.pose.orientation)
        to_model = self._state.transform(stamped.header.frame_id, seconds(stamped.header.stamp))
        return to_model.after(pose) if to_model else pose

    def heading(self, stamped: Any) -> Vector | None:
        """None for an orientation that was left at its default."""
        turn = stamped.pose.orientation
        return self.pose(stamped).forward if turn.x or turn.y or turn.z else None

    def report_no_plan(self, error: Exception) -> str:
        logger = self._node.get_logger()
        self._state.plan_failure = explain(error, logger)
        logger.warning(f"no plan: {self._state.plan_failure}")
        return self._state.plan_failure

    def _serve(self, kind: Any, name: str, answer: Callable[..., Any], *given: Any) -> None:
        async def callback(request: Any, response: Any) -> Any:
            return await answer(*given, request, response)

        self._node.create_service(
            kind, f"~/{name}", callback, qos_profile=CALLS, callback_group=self.group
        )

    async def _result(self, future: Future[Result]) -> Result:
        executor = self._node.executor
        assert executor is not None  # it is what called us
        done: Any = rclpy.task.Future(executor=executor)
        future.add_done_callback(done.set_result)
        future.add_done_callback(lambda _: executor.wake())
        await done
        return future.result()

    async def _plan(self, request: Any, response: Any) -> Any:
        state = self._state
        try:
            served, since = state.serving(), request.start.header.stamp
            start, goal = (self.pose(end).shift for end in (request.start, request.goal))
            headings = self.heading(request.start), self.heading(request.goal)
            trip = planning.Trip(start, goal, *headings, request.tolerance or None)
            trip = trip.driven_by(state.vehicle(), served.model.bandwidth)
            began = since.sec * 10**9 + since.nanosec or self._node.get_clock().now().nanoseconds
            step = state.options.path_step
            response.plan = await self.work(planning.plan, served, trip, step, began)
            state.plan_failure = ""
        except Exception as error:
            self.report_no_plan(error)
        return response

    async def _get_map(self, _: Any, response: Any) -> Any:
        if self._state.served is not None:
            response.map = self._state.served.messages["support"]
        return response

    async def _batch(self, answer: Callable[..., None], request: Any, response: Any) -> Any:
        try:
            served = self._state.serving()
            response.frame_id = served.frame_id
            batch = batches.Batch(served, request, self._state.transform(request.frame_id))
            if batch.is_small:
                answer(batch, response)
            else:
                await self.work(answer, batch, response)
            response.frame_id = frame_name(request.frame_id) or served.frame_id
        except Exception as error:
            code = next(name for kind, name in _ERROR_CODES.items() if isinstance(error, kind))
            return type(response)(
                error_code=getattr(response, code),
                message=explain(error, self._node.get_logger()),
                frame_id=response.frame_id,
            )
        return response

    async def _trigger(self, job: Callable[[], Future[Outcome]], _: Any, response: Any) -> Any:
        response.success, response.message = await self._result(job())
        self._state.publish_model()  # so that whoever hears the reply is served the new model
        return response
