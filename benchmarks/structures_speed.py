"""The speed of somata's features against a plain cell-by-cell version, and of maps for 1 and 26 structures.

Usage: python benchmarks/structures_speed.py
"""

import shutil
import sys
import time
from pathlib import Path

import numpy as np
import tifffile
from measuring import ours, report, scratch, usage
from structures_plain import plain_somata
from structures_synthetic import store

from ngcellboost.cells.planes import Box
from ngcellboost.project.names import COUNTERSTAIN
from ngcellboost.project.pixels import StoredImage
from ngcellboost.project.structures_somata import Somata
from ngcellboost.structures.outline import Outline
from ngcellboost.structures.synthetic import paint_tissue, stained
from ngcellboost.workflows.add import add_brain
from ngcellboost.workflows.jobs import Runner
from ngcellboost.workflows.structures.detect import detect_structures
from ngcellboost.workflows.structures.somata import Source, measure_somata
from ngcellboost.workflows.structures.train import train_structures

PIXEL_SIZE_UM = 0.65
PAINTED, REPEATS, SECTIONS = (4000, 2600), (3, 3), 6
"""Each section is 7.8 x 5.1 mm: one painted piece, repeated."""
ONE_CORE = Runner(1)


def cpu_seconds(work):
    started = time.process_time()
    work()
    return time.process_time() - started


def main(root):
    tissue = paint_tissue(1, *PAINTED, PIXEL_SIZE_UM)
    (root / "scans").mkdir()
    for number in range(1, SECTIONS + 1):
        piece = stained(tissue.somata, "fluorescent", PIXEL_SIZE_UM, number)
        tifffile.imwrite(root / "scans" / f"{number}.tif", np.tile(piece, REPEATS))
    options = {"pixel_size_um": PIXEL_SIZE_UM, "section_spacing_um": 20}
    project = add_brain(root / "project", "b", {COUNTERSTAIN: root / "scans"}, **options)
    brain = project.brain("b")
    print("Compiling the loops, if they are not yet.", file=sys.stderr)
    section = Source(StoredImage.of(brain, COUNTERSTAIN, 1)).opened()
    section.sample(levels := section.levels(), 1)

    whole = usage(ours(project.root, "structures", "detect", "b", "--workers", 2))
    count = sum(one.count for one in Somata.find(brain).record.sections.values())
    note = f"{count:,} somata; with start-up and the shape space"
    report(
        "Thousands of somata a second, the whole command on two cores",
        count / whole.seconds / 1000,
        at_least=20,
        note=note,
    )
    report("  peak memory, GB", whole.peak_mb / 1000, at_most=2)

    shutil.rmtree(brain.folder / "structures" / "somata")
    fast = cpu_seconds(lambda: measure_somata(project, "b", sections=[1], runner=ONE_CORE))
    plane, space = section.plane, Somata.find(brain).space

    def plainly():
        (pixels,) = plane.read([Box(0, 0, plane.height, plane.width)])
        np.savez(root / "plain.npz", *plain_somata(pixels, plane.pixel_size_um, levels, space)[::3])

    plain = cpu_seconds(plainly)
    report(
        "Plain version's time over ours, one section",
        plain / fast,
        at_least=5,
        note=f"{plain:.1f} and {fast:.1f} core-seconds",
    )

    report("  thousands of somata a core-second, once there is a shape space", count / SECTIONS / fast / 1000)

    measure_somata(project, "b")
    seconds = []
    for numbers in (range(1), range(1, 26)):
        # Each outline is widened by another amount, so that no two classifiers are the same.
        polygons = {n: tissue.outlines[n % len(tissue.outlines)].polygon.buffer(3 * n) for n in numbers}
        store(project, "b", [Outline(f"structure {n}", 1, polygon) for n, polygon in polygons.items()])
        train_structures(project)
        detect_structures(project, "b")
        shutil.rmtree(brain.folder / "structures" / "maps")
        seconds.append(cpu_seconds(lambda: detect_structures(project, "b", runner=ONE_CORE)))
    note = f"{seconds[1]:.1f} and {seconds[0]:.1f} core-seconds, from stored somata"
    report(
        "Maps and proposals for 26 structures over those for one",
        seconds[1] / seconds[0],
        at_most=2,
        note=note,
    )


if __name__ == "__main__":
    with scratch() as folder:
        main(Path(folder))
