"""How well the default detector finds cells. It learns from `train/`, and `test/` is only scored.

python benchmarks/accuracy.py [hippocampus] [teach] [amygdala] [synthetic]
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl
from measuring import bench_module, report, scratch, sections, shared
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from ngcellboost.cells.teaching import BATCH
from ngcellboost.labels.log import Entry, append, register_annotator
from ngcellboost.labels.schema import Kind
from ngcellboost.labels.store import LabelStore
from ngcellboost.workflows.add import add_brain
from ngcellboost.workflows.detect import detect
from ngcellboost.workflows.export import export
from ngcellboost.workflows.import_labels import import_labels
from ngcellboost.workflows.teach import Teacher
from ngcellboost.workflows.train import train

RADIUS_UM = 6
scorer = bench_module("score_points")


def c_fos(root, name, pixel_size_um):
    data = shared(f"data/cfos-{name}")
    for part in ("train", "test"):
        sources = {"signal": data / part / "images"}
        project = add_brain(root, part, sources, pixel_size_um=pixel_size_um, section_spacing_um="none")
    detect(project)
    return project, data / "train" / "consensus.csv", data / "test" / "consensus.csv"


def f1(project, truth):
    export(project, "test", project.root / "cells.csv")
    radius_px = RADIUS_UM / project.brain("test").pixel_size_um
    return scorer.score(scorer.read(project.root / "cells.csv"), scorer.read(truth), radius_px)[2]


def candidates(project, name, truth):
    """Return the candidates, with `true` for the one that each cell of `truth` has: the nearest."""
    export(project, name, project.root / "candidates.csv", candidates=True)
    table = pl.read_csv(project.root / "candidates.csv", infer_schema_length=None)
    cells, radius_px, parts = pl.read_csv(truth), RADIUS_UM / project.brain(name).pixel_size_um, []
    for (section,), own in table.partition_by("section", as_dict=True).items():
        distances = cdist(own.select("x", "y"), cells.filter(pl.col("section") == section).select("x", "y"))
        rows, columns = linear_sum_assignment(np.where(distances <= radius_px, distances, 1e6))
        parts.append(
            own.with_columns(true=np.isin(range(len(own)), rows[distances[rows, columns] <= radius_px]))
        )
    return pl.concat(parts), len(cells)


def answer(project, name, table):
    """Give verdicts as the consensus would."""
    pixels = project.brain(name).pixels("signal")
    verdicts = [
        Entry(
            kind=Kind.CELL if true else Kind.NOT_CELL,
            annotator="consensus",
            brain=name,
            marker="signal",
            section=section,
            pixels=pixels[section],
            x=x,
            y=y,
            radius_px=radius_px,
        )
        for section, x, y, radius_px, true in table.select("section", "x", "y", "radius_px", "true").rows()
    ]
    with LabelStore(project.labels_url) as store, store.writing() as connection:
        register_annotator(connection, "consensus")
        append(connection, verdicts)


def trained_on_marks(root, name, pixel_size_um, least_f1, least_found=None, least_reviewed=None):
    project, marks, truth = c_fos(root, name, pixel_size_um)
    import_labels(project, "train", marks, "consensus", complete=True)
    train(project)
    table, cells = candidates(project, "test", truth)
    positive, unsure, negative = (
        table.filter(status=status) for status in ("positive", "unsure", "negative")
    )
    report(f"{name}: cells that have a candidate", table["true"].sum() / cells, at_least=least_found)
    report(f"{name}: F1 with no review", f1(project, truth), at_least=least_f1)
    report(f"{name}: candidates per cell", len(table) / cells, at_most=10)
    report(f"{name}: unsure per sure positive", len(unsure) / len(positive), at_most=1)
    report(f"{name}: sure positives that are wrong", 1 - positive["true"].mean(), at_most=0.07)
    report(f"{name}: cells scored negative", negative["true"].sum() / cells, at_most=0.07)
    answer(project, "test", unsure)
    report(f"{name}: F1 with the unsure answered", f1(project, truth), at_least=least_reviewed)


def hippocampus(root):
    trained_on_marks(root, "hippocampus", 0.625, 0.86, 0.96, 0.92)


def amygdala(root):
    trained_on_marks(root, "amygdala", 1.0, 0.88)


def teach(root):
    project, marks, truth = c_fos(root, "hippocampus", 0.625)
    answers = candidates(project, "train", marks)[0].select("section", "x", "y", "true")
    teacher = Teacher(project, "train")
    for _ in range(300 // BATCH):
        answer(project, "train", teacher.lesson(BATCH).ask.join(answers, on=["section", "x", "y"]))
    lesson = teacher.lesson()
    train(project)
    note = f"{lesson.cells + lesson.not_cells} verdicts; steady: {lesson.steady}"
    report("hippocampus: F1 when taught from nothing", f1(project, truth), at_least=0.82, note=note)


def synthetic(root):
    folders = {"train": sections(sections=4, seed=1), "test": sections(sections=12)}
    for name, folder in folders.items():
        sources = {channel: folder / channel for channel in ("signal", "counterstain")}
        project = add_brain(root, name, sources, pixel_size_um=0.325, section_spacing_um=20)
    import_labels(project, "train", folders["train"] / "truth.csv", "truth", complete=True)
    train(project)
    report("synthetic: F1 on another seed", f1(project, folders["test"] / "truth.csv"), at_least=0.93)


if __name__ == "__main__":
    for part in sys.argv[1:] or ["hippocampus", "teach", "amygdala", "synthetic"]:
        with scratch() as folder:
            globals()[part](Path(folder))
