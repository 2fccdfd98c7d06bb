cmake_minimum_required(VERSION 3.16)
project(topo_motion_client)

find_package(ament_cmake REQUIRED)
find_package(topo_motion_msgs REQUIRED)

add_executable(print_request print_request.cpp)
target_link_libraries(print_request topo_motion_msgs::topo_motion_msgs__rosidl_typesupport_cpp)
install(TARGETS print_request DESTINATION lib/${PROJECT_NAME})
ament_package()
