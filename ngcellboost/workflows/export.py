"""Export a brain's cells, or all its candidates."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from ngcellboost.cells.candidates import POSITION
from ngcellboost.cells.linking import link_sections
from ngcellboost.errors import InputError
from ngcellboost.formats.choices import Counting, Format
from ngcellboost.formats.point_files import format_of, write_points
from ngcellboost.labels.store import LabelStore
from ngcellboost.project.brain import Brain
from ngcellboost.project.detections import Detections
from ngcellboost.project.files import replacing
from ngcellboost.project.folder import Project
from ngcellboost.project.names import SIGNAL
from ngcellboost.workflows.counting.measure import measured
from ngcellboost.workflows.point_positions import frame_of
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
    """A brain's cells, merged across sections and raw."""

    table: pl.DataFrame
    """One row per cell: x, y, section, status, settled_by, tie, score, spread, radius_px, sections."""
    raw: pl.DataFrame
    """A row for each section that shows a cell, with that `cell`'s row in `table`."""
    merging: str
    """What was merged across sections, or why nothing was."""
    ties: int = 0
    """The candidates, counted as cells or not, on which the annotators' votes cancel."""

    @property
    def detections(self) -> int:
        """The raw count."""
        return len(self.raw)


def find_cells(project: Project, name: str, marker: str = SIGNAL) -> Cells:
    """Return a brain's cells: people's word where there is one, and else the detector's."""
    brain = project.brain(name)
    detections = Detections.open(brain, marker)
    found, ties = [], 0
    for _, sites in _sites(project, brain, marker, detections):
        found.append(sites.filter("is_cell").drop("is_cell"))
        ties += int(sites["tie"].sum())
    return replace(merge_cells(pl.concat(found, how="vertical_relaxed"), brain, detections), ties=ties)


def linked(sites: pl.DataFrame, brain: Brain, detections: Detections) -> tuple[pl.DataFrame, str]:
    """Number the `cell` that each site belongs to, and say what was merged."""
    sites = sites.sort("section", maintain_order=True)
    places = sites.select("section", pl.col("x", "y") * brain.pixel_size_um, pl.col("^strength$"))
    sections = places.partition_by("section", as_dict=True, include_key=False)
    positions = {number: table.to_numpy() for (number,), table in sections.items()}
    linking = link_sections(
        positions, brain.record.section_spacing_um, detections.record.recipe.cell_diameter_um
    )
    cells = np.concatenate([np.zeros(0, np.int64), *(linking.cells[number] for number in positions)])
    return sites.with_columns(cell=cells), linking.note


def merge_cells(sites: pl.DataFrame, brain: Brain, detections: Detections) -> Cells:
    """Merge the sites that count as cells across sections. Further columns are kept."""
    raw, note = linked(sites, brain, detections)
    # A cell is reported where people confirmed it, or else where it scores best.
    table = (
        raw.with_columns(sections=pl.len().over("cell"), tie=pl.col("tie").any().over("cell"))
        .sort(pl.col("status") == "confirmed", "score", descending=True, nulls_last=True, maintain_order=True)
        .unique("cell", keep="first")
        .sort("section", "y", "x")
    )
    rows = np.argsort(table["cell"].to_numpy())
    return Cells(
        table.drop("cell", "strength", strict=False),
        raw.with_columns(cell=rows[raw["cell"].to_numpy()]),
        note,
    )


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
    with replacing(path) as temporary:
        if candidates:
            tables = _candidate_tables(project, brain, marker, detections)
            rows = write_points(temporary, tables, format, frame_of(brain), z)
            log.info("Wrote %s candidates to %s.", f"{rows:,}", path)
            return rows
        cells = find_cells(project, name, marker)
        if detections.record.generation is None and cells.table.is_empty():
            raise InputError(
                f"No detector has scored {name}, and nobody has confirmed a cell in it: "
                "label some cells and run `ngcellboost train`, or export with --candidates."
            )
        # Other programs' point files have no place for the measurements, which read the pixels.
        table = cells.table
        if format in (Format.CSV, Format.PARQUET):
            table = measured(project, brain, table, detections.record.recipe.cell_radius_um)
        rows = write_points(temporary, [table], format, frame_of(brain), z)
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
                "strength",
            )
            yield votes.section, sites
            advance(1)


def _candidate_tables(
    project: Project, brain: Brain, marker: str, detections: Detections
) -> Iterator[pl.DataFrame]:
    for section, sites in _sites(project, brain, marker, detections):
        features = detections.candidates(section).drop(POSITION).fill_nan(None)
        yield sites.head(len(features)).drop("strength").hstack(features)
