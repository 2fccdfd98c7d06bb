"""The public names with their types. At run time, __init__.py loads each on first use."""

from topo_motion.errors import InputError as InputError
from topo_motion.errors import LearningError as LearningError
from topo_motion.errors import LimitError as LimitError
from topo_motion.errors import ReadError as ReadError
from topo_motion.errors import TopoMotionError as TopoMotionError
from topo_motion.errors import WriteError as WriteError
from topo_motion.model.evaluation import evaluate as evaluate
from topo_motion.model.learning import learn as learn
from topo_motion.model.motion_model import MotionModel as MotionModel
from topo_motion.model.motion_model import load as load
from topo_motion.motion.settings import Settings as Settings
from topo_motion.motion.summary import Summary as Summary
from topo_motion.motion.summary import summarize as summarize
from topo_motion.planning.graph import RouteGraph as RouteGraph
from topo_motion.planning.paths import Branches as Branches
from topo_motion.planning.paths import Paths as Paths
from topo_motion.planning.paths import Status as Status
from topo_motion.recordings.bag_writing import write_bag as write_bag
from topo_motion.recordings.geodesy import Projection as Projection
from topo_motion.recordings.reading import read as read
from topo_motion.recordings.recording import Recording as Recording
from topo_motion.recordings.simulation import simulate_laps as simulate_laps
from topo_motion.recordings.warehouse import simulate_warehouse as simulate_warehouse
from topo_motion.topology.barcodes import barcode as barcode
from topo_motion.topology.estimator import BoundedKDE as BoundedKDE
from topo_motion.topology.forbidden import Forbidden as Forbidden
from topo_motion.topology.kernel_distance import kernel_distance as kernel_distance
from topo_motion.topology.measure import distance_to_measure as distance_to_measure

__version__: str
