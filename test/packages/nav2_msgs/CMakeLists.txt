cmake_minimum_required(VERSION 3.16)
project(nav2_msgs)

find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(nav_msgs REQUIRED)

rosidl_generate_interfaces(${PROJECT_NAME} action/ComputePathToPose.action msg/CostmapFilterInfo.msg
  DEPENDENCIES nav_msgs)
ament_package()
