"""A brain's cells: the sites that count as one, each merged with its traces in neighbouring sections."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from ngcellboost.cells.linking import Linking, link_sections
from ngcellboost.errors import InputError
from ngcellboost.labels.store import LabelStore
from ngcellboost.project.brain import Brain
from ngcellboost.project.detections import Detections
from ngcellboost.project.folder import Project
from ngcellboost.project.names import SIGNAL
from ngcellboost.workflows.counting.spool import batches
from ngcellboost.workflows.progress import progress
from ngcellboost.workflows.votes import section_votes

ORDER = ("section", "y", "x")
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
    found, ties = zip(*cell_sites(project, brain, marker, detections), strict=True)
    return replace(merge_cells(found, brain, detections), ties=sum(ties))


def counted_sections(brain: Brain, detections: Detections) -> list[int]:
    if not detections.record.sections:
        raise InputError(
            f"Every section of {brain.name} is skipped: run `ngcellboost detect {brain.name} --skip none`."
        )
    return sorted(detections.record.sections)


def settled_sites(
    project: Project, brain: Brain, marker: str, detections: Detections
) -> Iterator[tuple[int, pl.DataFrame]]:
    """Yield each section's number and `SectionVotes.sites`, in order."""
    sections = counted_sections(brain, detections)
    with (
        LabelStore(project.labels_url) as store,
        store.reading() as connection,
        progress(f"Reading {brain.name}", len(sections), "sections") as advance,
    ):
        for votes in section_votes(connection, brain, marker, detections, sections):
            yield votes.section, votes.sites
            advance(1)


def site_columns(section: int, detections: Detections) -> list[pl.Expr]:
    """What users are told of a site."""
    return [
        pl.col("x", "y"),
        pl.lit(section, pl.Int32).alias("section"),
        STATUS.alias("status"),
        pl.col("settled_by").fill_null("detector" if detections.record.generation else "nobody"),
        pl.col("tie"),
        pl.col("score", "spread", "radius_px").cast(pl.Float32).fill_nan(None),
    ]


def cell_sites(
    project: Project, brain: Brain, marker: str, detections: Detections
) -> Iterator[tuple[pl.DataFrame, int]]:
    """Yield each section's sites that count as cells, and how many of all its sites are tied."""
    for section, sites in settled_sites(project, brain, marker, detections):
        cells = sites.filter("is_cell").select(*site_columns(section, detections), "strength")
        yield cells, int(sites["tie"].sum())


def link_sites(sections: Iterable[pl.DataFrame], brain: Brain, detections: Detections) -> Linking:
    """Link the sites of successive sections."""
    place = pl.col("x", "y") * brain.pixel_size_um, pl.col("strength")
    points = ((sites["section"][0], sites.select(place).to_numpy()) for sites in sections if len(sites))
    return link_sections(points, brain.record.section_spacing_um, detections.record.recipe.cell_diameter_um)


def merge_cells(sections: Sequence[pl.DataFrame], brain: Brain, detections: Detections) -> Cells:
    """Merge successive sections' sites that count as cells, in memory. Further columns are kept."""
    linking = link_sites(sections, brain, detections)
    raw = pl.concat(_numbered(sections, linking), rechunk=True)
    table = one_row_each(raw).sort(ORDER)
    rows = np.argsort(table["cell"].to_numpy())
    return Cells(table.drop("cell"), raw.with_columns(cell=rows[raw["cell"].to_numpy()]), linking.note)


def whole_cells(sections: Iterable[pl.DataFrame], linking: Linking) -> Iterator[tuple[pl.DataFrame, float]]:
    """Yield the sites that were linked, with their `cell`, in batches that divide no cell.

    With each comes the first section that a later batch may hold.
    """
    held: list[pl.DataFrame] = []
    for batch in batches(_numbered(sections, linking)):
        raw = pl.concat([*held, batch])
        cell, section = raw["cell"].to_numpy(), raw["section"].to_numpy()
        may_go_on = np.isin(cell, cell[section == section.max(initial=-1)])
        held = [raw.filter(may_go_on)]
        if len(raw):
            yield raw.filter(~may_go_on), section[may_go_on].min()
    yield pl.concat(held), math.inf


def merged_in_order(sections: Iterable[pl.DataFrame], linking: Linking) -> Iterator[pl.DataFrame]:
    """Yield the table of `merge_cells` in pieces, holding a few sections at a time."""
    waiting: list[pl.DataFrame] = []
    for raw, unfinished in whole_cells(sections, linking):
        cells = pl.concat([*waiting, one_row_each(raw).drop("cell")])
        ready = cells["section"].to_numpy() < unfinished
        waiting = [cells.filter(~ready)]
        yield cells.filter(ready).sort(ORDER)


def _numbered(sections: Iterable[pl.DataFrame], linking: Linking) -> Iterator[pl.DataFrame]:
    numbers = linking.cells()
    return (s.with_columns(cell=next(numbers) if len(s) else np.zeros(0, np.int64)) for s in sections)


def one_row_each(raw: pl.DataFrame) -> pl.DataFrame:
    """Report a cell where people confirmed it, or else where it scores best."""
    cell, confirmed = raw["cell"].to_numpy(), (raw["status"] == "confirmed").fill_null(False).to_numpy()
    order = np.lexsort((-raw["score"].fill_null(-np.inf).to_numpy(), ~confirmed, cell))
    first = np.flatnonzero(np.diff(cell[order], prepend=-1))
    return raw.drop("strength")[order[first]].with_columns(
        sections=np.diff(first, append=len(order)).astype(np.uint32),
        tie=np.logical_or.reduceat(raw["tie"].to_numpy()[order], first),
    )
