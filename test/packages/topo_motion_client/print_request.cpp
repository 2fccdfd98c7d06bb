#include <iostream>

#include "topo_motion_msgs/srv/integrate.hpp"

int main()
{
  std::cout << topo_motion_msgs::srv::to_yaml(topo_motion_msgs::srv::Integrate::Request());
}
