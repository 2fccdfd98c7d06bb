"""The queues of the node's topics and services."""

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
# Best effort matches both kinds of publisher. The depth rides out the longest reply at 500 Hz.
SAMPLES = QoSProfile(depth=5000, reliability=ReliabilityPolicy.BEST_EFFORT)
# A service queues the calls of all its clients, and with Fast DDS each client all the replies.
CALLS = QoSProfile(depth=1000)
