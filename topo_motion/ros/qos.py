"""The queues of the node's topics and services."""

from rclpy.publisher import PublisherEventCallbacks
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.subscription import SubscriptionEventCallbacks

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
# Best effort matches both kinds of publisher. The depth rides out the longest reply at 500 Hz.
SAMPLES = QoSProfile(depth=5000, reliability=ReliabilityPolicy.BEST_EFFORT)
# A service queues the calls of all its clients, and with Fast DDS each client all the replies.
CALLS = QoSProfile(depth=1000)
# Messages that each change something, so that none may be lost; and those of a latched publisher.
UPDATES = QoSProfile(depth=100)
LATCHED_UPDATES = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)

# The executor polls each handler of QoS events in Python on every turn, which slows replies.
NO_EVENTS_IN = SubscriptionEventCallbacks(use_default_callbacks=False)
NO_EVENTS_OUT = PublisherEventCallbacks(use_default_callbacks=False)
