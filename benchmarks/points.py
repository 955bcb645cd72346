"""Time `labels import` on a million points and on a tenth of that, as users run it.

Usage: python benchmarks/points.py [FORMAT]...    (every format by default)
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from ngcellboost.formats.choices import Format
from ngcellboost.formats.point_files import write_points
from ngcellboost.workflows.imports import list_imports
from ngcellboost.workflows.point_positions import frame_of

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.formats.brains import empty_brain

WIDTH, HEIGHT, SECTIONS = 60_000, 30_000, 470
POINTS = 1_000_000
TARGET_SECONDS = 30
TARGET_GROWTH = 12
"""Ten times the points may take ten times as long, and a fifth more for noise."""


def seconds_to_import(count: int, format: Format) -> tuple[float, float]:
    """Return the time on the clock and on the processor."""
    x, y, z = np.random.default_rng(0).uniform(0, (WIDTH - 1, HEIGHT - 1, SECTIONS), (count, 3)).T
    with tempfile.TemporaryDirectory() as folder:
        project, path = empty_brain(folder, range(SECTIONS), WIDTH, HEIGHT), Path(folder, "points")
        table = pl.DataFrame({"x": x, "y": y, "section": z.astype(int)})
        write_points(path, [table], format, frame_of(project.brain("b")))
        command = ["-C", folder, "labels", "import", "b", str(path), "--annotator", "a", "--as", "cell"]
        started, used = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run([sys.executable, "-m", "ngcellboost", *command], check=True, capture_output=True)
        seconds = time.perf_counter() - started, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used
        assert list_imports(project, "b")[0].labels == count
        return seconds


def main() -> int:
    print(
        f"Targets: {POINTS:,} points in under {TARGET_SECONDS} s, and at most {TARGET_GROWTH} times a tenth's time."
    )
    print(f"{'format':18}{'a tenth':>9}{'all':>9}{'(CPU)':>9}{'growth':>8}")
    missed = 0
    for format in map(Format, sys.argv[1:] or Format):
        (tenth, _), (whole, cpu) = (seconds_to_import(count, format) for count in (POINTS // 10, POINTS))
        met = whole < TARGET_SECONDS and whole / tenth <= TARGET_GROWTH
        missed += not met
        print(
            f"{format:18}{tenth:7.1f} s{whole:7.1f} s{cpu:7.1f} s{whole / tenth:8.1f}  {'met' if met else 'MISSED'}",
            flush=True,
        )
    return missed


if __name__ == "__main__":
    sys.exit(main())
