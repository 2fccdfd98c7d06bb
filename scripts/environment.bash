# Sourced by the other scripts: enters the checkout and its virtual environment, made if missing.
# TOPO_MOTION_VENV moves the environment, and PYTHON chooses the interpreter that makes it.
set -eo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
venv=${TOPO_MOTION_VENV:-.venv}

# A sourced ROS distribution has its own rclpy, which leans on the system's Python packages.
if [ ! -x "$venv/bin/pip" ]; then
  "${PYTHON:-python3}" -m venv ${ROS_DISTRO:+--system-site-packages} "$venv"
fi
source "$venv/bin/activate"

# install_package EXTRAS WHEEL_EXTRAS: the second list only where there is no ROS distribution.
install_package() {
  local extras=$1
  [ -n "$ROS_DISTRO" ] || extras=${extras:+$extras,}$2
  echo "Installing topo_motion[$extras] into $VIRTUAL_ENV"
  pip install --quiet --editable ".${extras:+[$extras]}"
}
