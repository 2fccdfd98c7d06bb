<?xml version="1.0"?>
<package format="3">
  <name>topo_motion_client</name>
  <version>0.0.0</version>
  <description>For the tests: a C++ package that depends on topo_motion_msgs.</description>
  <maintainer email="maintainers@users.noreply.topomotion.example">Topomotion maintainers</maintainer>
  <license>Apache-2.0</license>

  <buildtool_depend>ament_cmake</buildtool_depend>
  <depend>topo_motion_msgs</depend>

  <export>
    <build_type>ament_cmake</build_type>
  </export>
</package>
