"""Readers of ROS bags, which need neither ROS nor message definitions."""
