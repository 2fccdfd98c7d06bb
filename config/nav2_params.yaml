# Makes the node Nav2's planner. Merge this into your Nav2 parameter file, adding the filters to
# any that you have, and give that file to both Nav2 and topo_motion.launch.py.
/**/topo_motion:
  ros__parameters:
    keepout_mask: true
    speed_mask: true
    robot_radius: 0.22    # as in your costmaps
    speed_mask_top: 0.5   # your controller's top speed in m/s

bt_navigator:
  ros__parameters:
    default_nav_to_pose_bt_xml: $(find-pkg-share topo_motion)/config/nav2_tree.xml
    wait_for_service_timeout: 60000  # ms; the node compiles at its first start

controller_server:
  ros__parameters:
    speed_limit_topic: speed_limit
    general_goal_checker:
      stateful: false  # a route may pass its goal on the opposite lane first
    # For MPPI. Within these metres of its goal it leaves the path and heads straight there. At
    # the default, 1.4, it backs up the wrong way to a goal behind it, such as the end of a lap.
    FollowPath:
      GoalCritic:
        threshold_to_consider: 0.4
      PathFollowCritic:
        threshold_to_consider: 0.4

local_costmap:
  local_costmap:
    ros__parameters:
      filters: [keepout_filter, keepout_inflation, speed_filter]
      keepout_filter:
        plugin: nav2_costmap_2d::KeepoutFilter
        enabled: true
        filter_info_topic: /topo_motion/keepout_filter_info
      # The mask has room for the body. This keeps the robot's centre out of that room.
      keepout_inflation:
        plugin: nav2_costmap_2d::InflationLayer
        inflation_radius: 0.32  # robot_radius and 0.1 m
      speed_filter:
        plugin: nav2_costmap_2d::SpeedFilter
        enabled: true
        filter_info_topic: /topo_motion/speed_filter_info
        speed_limit_topic: /speed_limit
