"""Export a brain's cells, or all its candidates."""

import logging
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from ngcellboost.cells.candidates import POSITION
from ngcellboost.errors import InputError
from ngcellboost.formats.choices import Counting, Format
from ngcellboost.formats.point_files import format_of, write_points
from ngcellboost.project.brain import Brain
from ngcellboost.project.detections import Detections
from ngcellboost.project.files import replacing
from ngcellboost.project.folder import Project
from ngcellboost.project.names import SIGNAL
from ngcellboost.workflows.counting.cells import (
    cell_sites,
    link_sites,
    merged_in_order,
    settled_sites,
    site_columns,
)
from ngcellboost.workflows.counting.measure import measured
from ngcellboost.workflows.counting.spool import spooling
from ngcellboost.workflows.plurals import counted
from ngcellboost.workflows.point_positions import frame_of

log = logging.getLogger(__name__)


def export(
    project: Project,
    name: str,
    path: Path | str,
    *,
    marker: str = SIGNAL,
    candidates: bool = False,
    format: Format | None = None,
    z: Counting | None = None,
) -> int:
    """Write one row per cell, or with `candidates` one per candidate with its features. Return the rows."""
    path = Path(path)
    format = format_of(path, format)
    brain = project.brain(name)
    detections = Detections.open(brain, marker)
    if candidates:
        with replacing(path) as temporary:
            tables = _candidate_tables(project, brain, marker, detections)
            rows = write_points(temporary, tables, format, frame_of(brain), z)
        log.info("Wrote %s to %s.", counted(rows, "candidate"), path)
    else:
        rows = _export_cells(project, brain, marker, detections, path, format, z)
    if detections.record.skipped:
        log.warning("Skipped sections are left out: %s.", ", ".join(map(str, detections.record.skipped)))
    return rows


def _export_cells(
    project: Project,
    brain: Brain,
    marker: str,
    detections: Detections,
    path: Path,
    format: Format,
    z: Counting | None,
) -> int:
    with replacing(path) as temporary, spooling() as found:
        ties = 0
        for sites, tied in cell_sites(project, brain, marker, detections):
            found.append(sites)
            ties += tied
        if detections.record.generation is None and not found.rows:
            raise InputError(
                f"No detector has scored {brain.name}, and nobody has confirmed a cell in it: "
                "label some cells and run `ngcellboost train`, or export with --candidates."
            )
        # Whether any cells are merged depends on all the sections, so they are gone through twice.
        linking = link_sites(found.read("Linking the sections"), brain, detections)
        tables = merged_in_order(found.read("Writing the cells"), linking)
        # Other programs' point files have no place for the measurements, which read the pixels.
        if format in (Format.CSV, Format.PARQUET):
            tables = measured(project, brain, tables, detections.record.recipe.cell_radius_um)
        rows = write_points(temporary, tables, format, frame_of(brain), z)
    amounts = counted(rows, "cell"), counted(found.rows, "detection")
    log.info("Wrote %s, from %s, to %s. %s", *amounts, path, linking.note)
    if detections.record.generation is None:
        log.warning("No detector has scored this brain, so these are only the cells that people confirmed.")
    if ties:
        log.warning("Annotators are tied on %s, which the detector settled.", counted(ties, "candidate"))
    return rows


def _candidate_tables(
    project: Project, brain: Brain, marker: str, detections: Detections
) -> Iterator[pl.DataFrame]:
    for section, sites in settled_sites(project, brain, marker, detections):
        features = detections.candidates(section).drop(POSITION).fill_nan(None)
        yield sites.head(len(features)).select(*site_columns(section, detections), "is_cell").hstack(features)
