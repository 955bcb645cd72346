"""Count a brain's cells and detections part by part, holding a few sections at a time."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from ngcellboost.audit.intervals import Numbers
from ngcellboost.workflows.counting.cells import link_sites, one_row_each, whole_cells
from ngcellboost.workflows.counting.positions import area_at
from ngcellboost.workflows.counting.region_map import RegionMap
from ngcellboost.workflows.counting.spool import Spool, batches
from ngcellboost.workflows.counting.survey import Survey
from ngcellboost.workflows.workbench import Subject

VERDICT = pl.col("verdict")
COUNT = pl.len().cast(pl.Int64).alias("count")


@dataclass(frozen=True)
class Census:
    """The cells as they are exported. Each row of a table stands for `count` of them."""

    raw: pl.DataFrame
    """By `part` and `class`, before merging."""
    merged: pl.DataFrame
    """By `section`, `part`, and whether `confirmed`."""
    merging: str

    @property
    def distinct(self) -> float:
        """Cells per detection."""
        return float(self.merged["count"].sum()) / float(self.raw["count"].sum()) if len(self.raw) else 1


def by_part(table: pl.DataFrame, parts: int) -> Numbers:
    return np.bincount(table["part"], table["count"], parts).astype(float)


def cells_of(spool: Spool, title: str) -> Iterator[pl.DataFrame]:
    return (sites.filter(sites["is_cell"]) for sites in spool.read(title))


def census(spool: Spool, subject: Subject, regions: RegionMap) -> Census:
    linking = link_sites(cells_of(spool, "Linking the cells"), subject.brain, subject.require_detections())
    raw, merged = [], []
    for sites, _ in whole_cells(cells_of(spool, "Counting the cells"), linking):
        sites = sites.with_columns(part=regions.locate_all(sites))
        raw.append(sites.group_by("part", "class").agg(COUNT))
        cells = one_row_each(sites).with_columns(confirmed=pl.col("status") == "confirmed")
        merged.append(cells.group_by("section", "part", "confirmed").agg(COUNT))
    return Census(pl.concat(raw), pl.concat(merged), linking.note)


def sampling_units(
    spool: Spool,
    found: Survey,
    subject: Subject,
    regions: RegionMap,
    fields: pl.DataFrame,
    swept: pl.DataFrame,
    *,
    merge: bool,
) -> pl.DataFrame:
    """Return the things that a sample may draw or find; with `merge`, one for each chain of linked sites.

    Each has its `field` of the search, and whether it is `swept`. Those that have no verdict and are alike
    share a row, which has their `count` and no position.
    """
    said = found.sites.select("verdict", "vague", "known_at", "trained", site=pl.int_range(pl.len()))
    tables = batches(spool.read("Counting the detections"))
    if merge:
        linking = link_sites(
            spool.read("Linking the detections"), subject.brain, subject.require_detections()
        )
        tables = (sites for sites, _ in whole_cells(spool.read("Counting the detections"), linking))
    alike, judged, unjudged = ("part", "class", "is_cell", "field", "swept", "vague", "trained"), [], []
    for sites in tables:
        units = sites.join(said, on="site", how="left", maintain_order="left")
        units = units.with_columns(pl.col("vague", "trained").fill_null(False))
        units = _one_for_each_cell(units) if merge else units
        units = units.with_columns(
            part=regions.locate_all(units),
            field=area_at(fields, units),
            swept=area_at(swept, units) >= 0,
        )
        judged.append(units.filter(VERDICT.is_not_null()).with_columns(count=pl.lit(1, pl.Int64)))
        unjudged.append(units.filter(VERDICT.is_null()).group_by(alike, maintain_order=True).agg(COUNT))
    return pl.concat([pl.concat(judged), pl.concat(unjudged)], how="diagonal")


def _one_for_each_cell(chains: pl.DataFrame) -> pl.DataFrame:
    """Let the best-scoring detection stand for all that are linked to it, whatever people said of them.

    Choosing by the verdicts would bias the sample. It is a cell if any of them has been confirmed.
    """
    confirmed = chains.filter(VERDICT == 1).group_by("cell").agg(confirmed_at=pl.col("known_at").min())
    is_confirmed = pl.col("confirmed_at").is_not_null()
    return (
        chains.sort("score", descending=True, nulls_last=True, maintain_order=True)
        .unique("cell", keep="first", maintain_order=True)
        .join(confirmed, on="cell", how="left", maintain_order="left")
        .with_columns(
            verdict=pl.when(is_confirmed).then(1.0).otherwise(VERDICT),
            vague=pl.col("vague") & ~is_confirmed,
            known_at=pl.min_horizontal("known_at", "confirmed_at"),
        )
    )
