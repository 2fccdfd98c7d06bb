"""numba's cache, on a copy of the package with two small compiled files added."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import topo_motion
from topo_motion.compiled import in_parallel, loop

HEAD = "from topo_motion.compiled import jit\n"
CALLEE = HEAD + "@jit\ndef number():\n    return {}\n"
CALLER = (
    HEAD + "from topo_motion.callee import number\n@jit\ndef twice():\n    return 2 * number()\n"
)
CALL = "from topo_motion.caller import twice; print(twice(), len(twice.stats.cache_hits))"


@pytest.fixture
def package(tmp_path):
    copy = tmp_path / "topo_motion"
    copy.mkdir()
    for name in ("__init__.py", "compiled.py"):
        shutil.copy(Path(topo_motion.__file__).with_name(name), copy)
    (copy / "caller.py").write_text(CALLER)
    (copy / "callee.py").write_text(CALLEE.format(1))
    return copy


def result_and_cache_hits(package, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    command = [sys.executable, "-B", "-c", CALL]
    output = subprocess.check_output(command, cwd=package.parent, env=environment | variables)
    return tuple(map(int, output.split()))


def test_a_change_to_a_called_file_renews_its_callers(package):
    assert [result_and_cache_hits(package) for _ in range(2)] == [(2, 0), (2, 1)]
    (package / "callee.py").write_text(CALLEE.format(5))
    assert result_and_cache_hits(package) == (10, 0)


@pytest.mark.skipif(sys.platform != "linux", reason="XDG_CACHE_HOME is for Linux")
def test_an_installation_that_cannot_be_written_to_works(package, tmp_path):
    (package / "__pycache__").touch()  # a file in the folder's place stops root too
    home = str(tmp_path / "cache")
    runs = [result_and_cache_hits(package, XDG_CACHE_HOME=home) for _ in range(2)]
    assert runs == [(2, 0), (2, 1)]
    assert result_and_cache_hits(package, XDG_CACHE_HOME=str(package / "__pycache__")) == (2, 0)


@pytest.mark.parametrize("count", [0, 1, 7, 1000])
def test_threads_share_out_every_item_once(count):
    done = []
    in_parallel(lambda start, stop: done.extend(range(start, stop)), count, grain=3)
    assert sorted(done) == list(range(count))


def test_a_function_for_compiled_callers_runs_from_python_too():
    from topo_motion.topology.delaunay import following

    assert [following(side) for side in (4, 5, 6)] == [5, 6, 4]


def test_a_loop_cannot_allocate():
    with pytest.raises(Exception, match="NRT"):
        loop(lambda: np.zeros(3).sum())()
