import numpy as np
from scipy import ndimage

from topo_motion.density.index import build_index
from topo_motion.motion.grid import FREE, occupancy_grid
from topo_motion.motion.support import Support


def test_a_thin_spur_beside_a_crack_needs_no_finer_cells():
    road = np.c_[np.arange(0, 3000, 0.5), np.zeros(6000)]
    x = np.arange(0, 20, 0.05)
    # It leaves at a shallow angle, and is about as thin as a cell.
    spur = np.c_[100 + x, 3 + 0.08 * x + 2 * np.clip(x - 19, 0, 1)]
    radii = np.r_[np.full(len(road), 3.0), np.full(len(x), 0.3)]
    support = Support(build_index(np.vstack([road, spur]), radii)[0], 3.0)
    free = occupancy_grid(support, (1, 0), 0.5, 0.0, strict=True).data == FREE
    for joins in (np.ones((3, 3)), None):
        assert ndimage.label(free, joins)[1] == ndimage.label(~free, joins)[1] == 1
