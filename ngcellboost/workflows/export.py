"""Export a brain's cells, or all its candidates."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from ngcellboost.cells.candidates import POSITION
from ngcellboost.cells.linking import link_sections
from ngcellboost.errors import InputError
from ngcellboost.formats.tables import write_csv
from ngcellboost.labels.store import LabelStore
from ngcellboost.project.brain import Brain
from ngcellboost.project.detections import Detections
from ngcellboost.project.files import replacing
from ngcellboost.project.folder import Project
from ngcellboost.project.names import SIGNAL
from ngcellboost.workflows.progress import progress
from ngcellboost.workflows.votes import section_votes

log = logging.getLogger(__name__)

STATUS = (
    pl.when(pl.col("settled") > 0)
    .then(pl.lit("confirmed"))
    .when(pl.col("settled") < 0)
    .then(pl.lit("disputed"))
    .otherwise(pl.col("class").cast(pl.String))
)


@dataclass(frozen=True)
class Cells:
    table: pl.DataFrame
    """One row per cell: x, y, section, status, settled_by, tie, score, spread, radius_px, sections."""
    detections: int
    """The raw count, in which a cell stands once for each section that shows it."""
    merging: str
    """What was merged across sections, or why nothing was."""
    ties: int
    """The candidates, counted as cells or not, on which the annotators' votes cancel."""


def find_cells(project: Project, name: str, marker: str = SIGNAL) -> Cells:
    """Return a brain's cells: people's word where there is one, and else the detector's."""
    brain = project.brain(name)
    detections = Detections.open(brain, marker)
    found, ties = {}, 0
    for section, sites in _sites(project, brain, marker, detections):
        found[section] = sites.filter("is_cell").drop("is_cell")
        ties += int(sites["tie"].sum())
    positions = {n: table.select("x", "y").to_numpy() * brain.pixel_size_um for n, table in found.items()}
    linking = link_sections(
        positions, brain.record.section_spacing_um, detections.record.recipe.cell_diameter_um
    )
    raw = pl.concat(found.values()).with_columns(cell=np.concatenate([linking.cells[n] for n in found]))
    # A cell is reported where people confirmed it, or else where it scores best.
    table = (
        raw.with_columns(sections=pl.len().over("cell"), tie=pl.col("tie").any().over("cell"))
        .sort(pl.col("status") == "confirmed", "score", descending=True, nulls_last=True, maintain_order=True)
        .unique("cell", keep="first")
        .sort("section", "y", "x")
        .drop("cell")
    )
    return Cells(table, len(raw), linking.note, ties)


def export(
    project: Project, name: str, path: Path | str, *, marker: str = SIGNAL, candidates: bool = False
) -> int:
    """Write one row per cell, or with `candidates` one per candidate with its features. Return the rows."""
    path = Path(path)
    if path.suffix.lower() != ".csv":
        raise InputError(f"{path} does not end in .csv: give the name of a CSV file.")
    brain = project.brain(name)
    detections = Detections.open(brain, marker)
    with replacing(path) as temporary:
        if candidates:
            rows = write_csv(temporary, _candidate_tables(project, brain, marker, detections))
            log.info("Wrote %s candidates to %s.", f"{rows:,}", path)
            return rows
        cells = find_cells(project, name, marker)
        if detections.record.generation is None and cells.table.is_empty():
            raise InputError(
                f"No detector has scored {name}, and nobody has confirmed a cell in it: "
                "label some cells and run `ngcellboost train`, or export with --candidates."
            )
        rows = write_csv(temporary, [cells.table])
    log.info(
        "Wrote %s cells, from %s detections, to %s. %s",
        f"{rows:,}",
        f"{cells.detections:,}",
        path,
        cells.merging,
    )
    if detections.record.generation is None:
        log.warning("No detector has scored this brain, so these are only the cells that people confirmed.")
    if detections.record.skipped:
        log.warning("Skipped sections are left out: %s.", ", ".join(map(str, detections.record.skipped)))
    if cells.ties:
        log.warning("Annotators are tied on %d candidates, which the detector settled.", cells.ties)
    return rows


def _sites(
    project: Project, brain: Brain, marker: str, detections: Detections
) -> Iterator[tuple[int, pl.DataFrame]]:
    total = len(detections.record.sections)
    with (
        LabelStore(project.labels_url) as store,
        store.reading() as connection,
        progress(f"Reading {brain.name}", total, "sections") as advance,
    ):
        for votes in section_votes(connection, brain, marker, detections):
            sites = votes.sites.select(
                "x",
                "y",
                pl.lit(votes.section, pl.Int32).alias("section"),
                STATUS.alias("status"),
                pl.col("settled_by").fill_null("detector" if detections.record.generation else "nobody"),
                "tie",
                pl.col("score", "spread", "radius_px").cast(pl.Float32).fill_nan(None),
                "is_cell",
            )
            yield votes.section, sites
            advance(1)


def _candidate_tables(
    project: Project, brain: Brain, marker: str, detections: Detections
) -> Iterator[pl.DataFrame]:
    for section, sites in _sites(project, brain, marker, detections):
        features = detections.candidates(section).drop(POSITION).fill_nan(None)
        yield sites.head(len(features)).hstack(features)
