import os
import subprocess
import sys

HEAD = "from ngcellboost.cells.compiled import compiled\n"
CALL = """import sys
from outer import twice
print(twice(), twice.stats.cache_hits.total(), "scipy.linalg" in sys.modules)"""


def test_loops_are_kept_outside_their_package_until_one_that_they_call_changes(tmp_path):
    def call():
        environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache"), "PYTHONDONTWRITEBYTECODE": "1"}
        command = [sys.executable, "-c", CALL]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    (tmp_path / "outer.py").write_text(
        f"{HEAD}from inner import one\n@compiled\ndef twice(): return 2 * one()"
    )
    (tmp_path / "inner.py").write_text(f"{HEAD}@compiled\ndef one(): return 1")
    assert call()[:2] == ["2", "0"]
    assert call() == ["2", "1", "False"]
    (tmp_path / "inner.py").write_text(f"{HEAD}@compiled\ndef one(): return 5")
    assert call()[:2] == ["10", "0"]
    assert not (tmp_path / "__pycache__").exists()


LIKENESS = """import numpy as np
from ngcellboost.cells.background import View
from ngcellboost.cells.likeness import Template, likeness, soma_template
from ngcellboost.cells.outlines import NO_OUTLINES
pixels = np.random.default_rng(0).integers(0, 4096, (1, 256, 256), np.uint16)
view = View(pixels, np.zeros((1, 1), np.int32), 256, 256, np.zeros((18, 18), np.float32), 16)
outlines, corners = NO_OUTLINES._replace(starts=np.zeros(41, np.int64)), np.arange(40)
print(likeness(view, outlines, corners, corners, Template.of(soma_template(8, 65), 200)).tolist())"""


def test_the_run_that_compiles_rounds_as_later_ones_do(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    first, later = (
        subprocess.check_output([sys.executable, "-c", LIKENESS], env=environment) for _ in range(2)
    )
    assert first == later
