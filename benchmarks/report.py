"""The report on real data, and on a million cells.

python benchmarks/report.py [experts] [million]
"""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import tifffile
from audit_staging import do_task, stage_brain, stage_detections
from measuring import ours, report, scratch, seconds, shared

from ngcellboost.project.detectors import Detector
from ngcellboost.workflows.add import add_brain
from ngcellboost.workflows.counting.add_regions import add_regions
from ngcellboost.workflows.counting.audit import audit_brain
from ngcellboost.workflows.detect import detect
from ngcellboost.workflows.import_labels import import_labels
from ngcellboost.workflows.train import train
from ngcellboost.workflows.workbench import Workbench

CELLS, SECTIONS, SIZE = 1_000_000, 450, (60_000, 30_000)


def trained(root):
    data = shared("data/cfos-hippocampus")
    for name in ("train", "test"):
        sources = {"signal": data / name / "images"}
        project = add_brain(root, name, sources, pixel_size_um=0.625, section_spacing_um="none")
    detect(project)
    import_labels(project, "train", data / "train/consensus.csv", "consensus", complete=True)
    train(project)
    return project


def experts(project):
    data = shared("data/cfos-hippocampus/test")
    consensus = pl.read_csv(data / "consensus.csv")
    with Workbench(project) as bench:
        do_task(bench, "test", consensus, "quality", annotator="consensus", seed=0)
        do_task(bench, "test", consensus, "search", annotator="consensus", seed=0)
        whole = audit_brain(bench, "test").counts.row(0, named=True)
    note = f"merged {whole['merged']}, corrected {whole['corrected']:.0f}, consensus {len(consensus)}"
    report(
        "c-Fos test/, corrected count: lower limit", whole["corrected_low"], at_most=len(consensus), note=note
    )
    report("c-Fos test/, corrected count: upper limit", whole["corrected_high"], at_least=len(consensus))

    add_brain(
        project.root, "five", {"signal": data / "images"}, pixel_size_um=0.625, section_spacing_um="none"
    )
    detect(project, "five")
    for number in range(1, 6):
        import_labels(project, "five", data / f"expert_{number}.csv", f"expert {number}", complete=True)
    printed = subprocess.run(ours(project.root, "report", "five", "--json"), capture_output=True, check=True)
    for one in json.loads(printed.stdout)["agreement"]["annotators"]:
        target = {"at_most": 0.8} if one["name"] == "expert 1" else {}
        ratio, note = one["cells"] / one["others"], f"far {one['stands_out']}" if one["stands_out"] else ""
        report(f"Cells called by {one['name']}, against the others", ratio, note=note, **target)


def stage_million(project):
    """The candidates are made up and the images black. The atlas has 650 regions of 25 um voxels, in two halves."""
    rng = np.random.default_rng(0)
    brain = stage_brain(project, "million", range(SECTIONS), SIZE, pixel_size_um=0.325)
    places = rng.uniform([5_000, 3_000, 0], [55_000, 27_000, SECTIONS - 1], (5 * CELLS, 3))
    table = pl.DataFrame(places, ["x", "y", "section"]).cast({"section": pl.Int64})
    kind = rng.choice(["positive", "unsure", "negative"], len(table), p=[0.19, 0.04, 0.77])
    chance = np.select([kind == "positive", kind == "unsure"], [0.956, 0.5], 0.01)
    table = table.with_columns(pl.Series("class", kind), is_cell=rng.random(len(table)) < chance)
    traces = table.filter("is_cell").sample(fraction=0.06, seed=0).with_columns(pl.col("section") + 1)
    features = Detector.open(project, "G1").record.features
    stage_detections(project, brain, pl.concat([table, traces]), features=features)

    z, y, x = np.indices((360, 390, 780), np.uint32, sparse=True)
    tifffile.imwrite(project.root / "atlas.tif", 100 + z // 36 * 65 + y // 78 * 13 + x // 60)
    tifffile.imwrite(
        project.root / "sides.tif", np.broadcast_to(1 + x // 390, (360, 390, 780)).astype(np.uint8)
    )
    paths = {1: [1]} | {n: [1, n] for n in range(2, 12)}
    paths |= {n: [1, 2 + (n - 100) // 65, n] for n in range(100, 750)}
    names = [
        {"id": n, "acronym": f"R{n}", "name": f"Region {n}", "structure_id_path": p} for n, p in paths.items()
    ]
    (project.root / "structures.json").write_text(json.dumps(names))
    add_regions(project, "million", project.root / "atlas.tif")
    add_regions(project, "million", project.root / "sides.tif", hemispheres=True)
    truth = pl.concat([table.filter("is_cell"), traces])
    with Workbench(project) as bench:
        do_task(bench, "million", truth, "quality", seed=0)
        do_task(bench, "million", truth, "search", seed=0)


def million(project):
    stage_million(project)
    report(
        "Report for a million cells, seconds", seconds(ours(project.root, "report", "million")), at_most=30
    )
    table = project.root / "cells.csv"
    note = "black images, which cost nothing to decode"
    report("Export of the same, seconds", seconds(ours(project.root, "export", "million", table)), note=note)


if __name__ == "__main__":
    with scratch() as folder:
        project = trained(Path(folder))
        for part in (experts, million):
            if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
                part(project)
