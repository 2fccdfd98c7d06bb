import sys

from topo_motion.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
