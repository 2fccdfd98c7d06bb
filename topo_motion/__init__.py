"""Motion models with bounded support, their bandwidth chosen by persistent homology."""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

# Names load on first use, so that `topo-motion --help` need not import numba.
# __init__.pyi lists them again, for editors.
_MODULES = {
    "errors": "TopoMotionError InputError LimitError ReadError WriteError LearningError",
    "recordings.recording": "Recording",
    "recordings.reading": "read",
    "recordings.geodesy": "Projection",
    "recordings.simulation": "simulate_laps",
    "recordings.warehouse": "simulate_warehouse",
    "recordings.bag_writing": "write_bag",
    "topology.barcodes": "barcode",
    "topology.measure": "distance_to_measure",
    "topology.forbidden": "Forbidden",
    "topology.estimator": "BoundedKDE",
    "topology.kernel_distance": "kernel_distance",
    "motion.settings": "Settings",
    "motion.summary": "Summary summarize",
    "model.learning": "learn",
    "model.motion_model": "MotionModel load",
    "model.evaluation": "evaluate",
    "planning.paths": "Branches Paths Status",
    "planning.graph": "RouteGraph",
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names.split()}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
