"""What only the Python API needs: labels from a table in memory, and tables of candidates."""

import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ngcellboost.cells.candidates import POSITION
from ngcellboost.errors import InputError
from ngcellboost.project.detections import Detections
from ngcellboost.project.folder import Project
from ngcellboost.project.names import SIGNAL
from ngcellboost.workflows.import_labels import import_labels


def add_labels(
    project: Project,
    name: str,
    points: Any,
    annotator: str,
    *,
    is_cell: bool | None = None,
    complete: bool = False,
    machine: bool = False,
    marker: str = SIGNAL,
) -> int:
    """Store an array with rows of x, y and section, or a Polars or pandas table, as `import_labels` stores a file's."""
    if not hasattr(points, "columns"):
        rows = np.asarray(points, float)
        if rows.ndim != 2 or rows.shape[1] != 3:
            raise InputError(f"The points have the shape {rows.shape}: give rows of x, y and section.")
        table = pl.DataFrame(rows, ["x", "y", "section"], orient="row")
    else:
        table = pl.DataFrame({str(column): list(points[column]) for column in points.columns})
    with tempfile.TemporaryDirectory() as folder:
        table.write_parquet(path := Path(folder, "table"))
        return import_labels(
            project, name, path, annotator, is_cell=is_cell, complete=complete, machine=machine, marker=marker
        )


def candidate_table(
    project: Project, name: str, sections: Iterable[int] | None = None, *, marker: str = SIGNAL
) -> pl.DataFrame:
    """Return x, y, section, the detector's score, spread and class, and the features of each candidate."""
    detections = Detections.open(project.brain(name), marker)
    numbers = list(detections.record.sections if sections is None else sections)
    if not numbers or not set(numbers) <= detections.record.sections.keys():
        raise InputError(f"{name} has no candidates for sections {numbers}: name some that `status` lists.")
    return pl.concat(
        detections.scores(number)
        .select("x", "y", pl.lit(number).alias("section"), "radius_px", "score", "spread", "class")
        .hstack(detections.candidates(number).drop(POSITION))
        .fill_nan(None)
        for number in numbers
    )
