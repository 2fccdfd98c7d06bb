import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import topo_motion

PACKAGE = Path(topo_motion.__file__).parent
LAYERS = [
    "density",
    "topology",
    "recordings",
    "motion",
    "planning",
    "model",
    "export",
    "ros",
    "cli",
]
ROS = ("rclpy", "_msgs", "_srvs", "_interfaces")
PEERS = {"gudhi", "gmr", "sklearn"}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def rank(name):
    return LAYERS.index(name) if name in LAYERS else -1


@pytest.mark.parametrize("layer", [".", *LAYERS])
def test_a_layer_imports_only_those_before_it(layer):
    files = PACKAGE.glob("[a-z]*.py") if layer == "." else (PACKAGE / layer).rglob("*.py")
    for path in files:
        for top, *rest in imports(path):
            # scikit-learn alone calls the method that imports its tags.
            assert top not in PEERS or [top, *rest[:1]] == ["sklearn", "utils"], path
            assert layer == "ros" or not top.endswith(ROS), path
            if top == "topo_motion":
                assert rank(rest[0]) <= rank(layer), path
                # The public names load any layer, so only the last may use them.
                assert layer == "cli" or rest[0] not in topo_motion.__all__, path


def test_no_files_import_each_other_even_for_types_or_in_a_function():
    def name(path):
        return ".".join(path.relative_to(PACKAGE).with_suffix("").parts)

    files = {name(path): path for path in PACKAGE.rglob("*.py")}
    needs = {module: set() for module in files}
    for module, path in files.items():
        for top, *rest in imports(path):
            if top == "topo_motion":  # the last word is a module, or a name in one
                named = {".".join(rest), ".".join(rest[:-1]) or "__init__"}
                needs[module] |= named & files.keys()
    assert "__init__" in needs["cli.arguments"] and "arrays" in needs["model.learning"]
    TopologicalSorter(needs).prepare()  # its CycleError names the files


def test_every_public_name_exists():
    assert all(getattr(topo_motion, name).__name__ == name for name in topo_motion.__all__)


def test_the_package_and_its_settings_load_nothing_heavy():
    code = "import sys, topo_motion; topo_motion.Settings(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numba", "numpy", "scipy", "pandas"} & set(loaded)


def test_editors_see_every_public_name_where_it_is_loaded_from():
    typed = {
        rest[-1]: ".".join(rest[:-1])
        for top, *rest in imports(PACKAGE / "__init__.pyi")
        if top == "topo_motion"
    }
    assert typed == topo_motion._HOMES
