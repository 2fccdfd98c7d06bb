"""Asks a running node where a vehicle at X Y may be in five seconds.

python examples/planner_client.py X Y
"""

import sys

import numpy as np
import rclpy
from rclpy.qos import QoSProfile

from topo_motion_msgs.srv import Integrate

SAMPLES = 20


def main(x: str, y: str) -> None:
    rclpy.init()
    node = rclpy.create_node("planner")
    # With Fast DDS, the replies to other clients pass through this queue too.
    client = node.create_client(
        Integrate, "topo_motion/integrate", qos_profile=QoSProfile(depth=1000)
    )
    if not client.wait_for_service(timeout_sec=60):
        sys.exit("no node offers topo_motion/integrate")

    starts = [float(x), float(y)] * SAMPLES
    call = client.call_async(Integrate.Request(starts=starts, duration=5.0, sample=True, seed=1))
    rclpy.spin_until_future_complete(node, call, timeout_sec=10)
    reply = call.result()
    if reply is None or reply.error_code != reply.SUCCESS:
        sys.exit(reply.message if reply else "no reply")

    positions = np.frombuffer(reply.positions).reshape(SAMPLES, -1, 2)
    ends = positions[np.array(reply.status) == reply.OK, -1]
    print(f"{len(ends)} of {SAMPLES} samples ran for {reply.t[-1]:.1f} s in {reply.frame_id}")
    for end_x, end_y in ends:
        print(f"{end_x:10.2f} {end_y:10.2f}")
    rclpy.shutdown()


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(*sys.argv[1:3])
