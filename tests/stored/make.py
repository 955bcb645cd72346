"""Store a tiny project in today's format. Run it once for each new format, and never change an old one.

python tests/stored/make.py
"""

import json
import shutil
import sqlite3
import tempfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
from shapely.affinity import scale

import ngcellboost as ngc
from ngcellboost.cells.synthetic import PIXEL_SIZE_UM, paint_section
from ngcellboost.formats.outlines import write_outlines
from ngcellboost.labels.log import Entry, append
from ngcellboost.labels.schema import Kind, TaskKind
from ngcellboost.project.files import FORMAT
from ngcellboost.structures.synthetic import paint_tissue
from ngcellboost.workflows.annotators import invite
from ngcellboost.workflows.tasks import TaskRequest, create_task
from ngcellboost.workflows.workbench import Workbench

SIZE = (2000, 1400)


def small(image, step):
    """Half the size and few grey levels keep the archive small."""
    return (image.reshape(SIZE[1] // 2, 2, SIZE[0] // 2, 2).mean(axis=(1, 3)) // step).astype(np.uint8)


def make(root):
    tissue = paint_tissue(0, *SIZE, PIXEL_SIZE_UM)
    section = paint_section(0, *SIZE, unmarked=2000 * tissue.somata)
    channels = {"signal": small(section.signal, 150), "counterstain": small(section.counterstain, 400)}
    project = ngc.add_brain(root, "tiny", channels, pixel_size_um=2 * PIXEL_SIZE_UM)
    ngc.add_labels(
        project, "tiny", np.c_[section.cells / 2, np.zeros(len(section.cells))], "simulated", complete=True
    )
    ngc.train(project)
    with Workbench(project) as bench:
        invite(bench.store, "Zoë")
        task = create_task(
            bench, TaskRequest(brain="tiny", kind=TaskKind.QUALITY, seed=1, annotators=("Zoë",))
        )
        who = {"annotator": "Zoë", "brain": "tiny", "marker": "signal"}
        place = {"section": 0, "pixels": project.brain("tiny").pixels("signal")[0], "task": task.uid}
        rows = (
            ngc.candidate_table(project, "tiny")
            .sort("score")
            .tail(2)
            .select("x", "y", "radius_px")
            .to_dicts()
        )
        said = [
            Entry(kind=Kind.NOT_CELL, deciding=True, note="=simulated", **who, **place, **row) for row in rows
        ]
        with bench.store.writing() as connection:
            append(connection, [*said, Entry(kind=Kind.UNDO, target=said[0].uid, **who)])
    halved = [
        replace(one, polygon=scale(one.polygon, 0.5, 0.5, origin=(0, 0))) for one in tissue.outlines[:1]
    ]
    write_outlines(root.parent / "outlines.geojson", [(one, {}) for one in halved])
    ngc.import_outlines(project, "tiny", root.parent / "outlines.geojson", "simulated")
    ngc.train_structures(project)
    ngc.detect_structures(project, "tiny")
    with closing(sqlite3.connect(root / "labels.sqlite")) as store:
        entries = store.execute("SELECT uid, kind, annotator, x, y, note FROM entries ORDER BY id").fetchall()
    cells = ngc.find_cells(project, "tiny").table.select("x", "y", "status").rows()
    (root / "expected.json").write_text(
        json.dumps({"entries": entries, "cells": cells, "structure": halved[0].name})
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        make(Path(folder, "project"))
        shutil.make_archive(Path(__file__).with_name(f"format-{FORMAT}"), "zip", Path(folder, "project"))
