"""Cells per region: raw, merged across sections, corrected, and scaled to the sections that were not imaged."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from ngcellboost.audit.counts import corrected_counts, scaled_counts
from ngcellboost.audit.intervals import Estimates, Numbers
from ngcellboost.project.folder import Project
from ngcellboost.workflows.counting.census import by_part
from ngcellboost.workflows.counting.evidence import Findings
from ngcellboost.workflows.counting.region_map import RegionMap
from ngcellboost.workflows.counting.region_rows import Row, areas_px
from ngcellboost.workflows.workbench import Subject


@dataclass(frozen=True)
class Series:
    """How the sections that were counted stand for the stretch of brain that they span."""

    sections: int
    step: int
    """From one section's number to the next one's, typically."""
    missing: int
    """The sections that are absent, or skipped, at that step."""
    thickness_um: float | None
    scale: float


def series_of(project: Project, subject: Subject) -> Series:
    numbers, spacing_um = (
        sorted(subject.require_detections().record.sections),
        subject.brain.record.section_spacing_um,
    )
    if spacing_um is None:
        return Series(len(numbers), 1, 0, project.settings.counts.section_thickness_um, 1)
    every = subject.brain.sections
    step = int(np.quantile(np.diff(every), 0.5, method="lower")) if len(every) > 1 else 1
    span = every[-1] - every[0] + step
    thickness_um = min(project.settings.counts.section_thickness_um or spacing_um, spacing_um)
    scale = span / len(numbers) * spacing_um / thickness_um
    return Series(len(numbers), step, max(round(span / step) - len(numbers), 0), thickness_um, scale)


def count_table(
    subject: Subject,
    series: Series,
    regions: RegionMap,
    rows: list[Row],
    holds: Numbers,
    found: Findings,
    shared: dict[str, pl.DataFrame],
) -> pl.DataFrame:
    """Return a row for each of `rows`. `holds` says which parts each of them sums."""
    brain, cells = subject.brain, found.cells
    sections = sorted(subject.require_detections().record.sections)

    def total(table: pl.DataFrame) -> Numbers:
        return holds @ by_part(table, holds.shape[1])

    merged, corrected = total(cells.merged), corrected_counts(found.evidence, holds)
    observed, scaled = corrected or Estimates(merged, merged, merged), None
    if series.scale > 1:
        by_section = np.zeros((holds.shape[1], len(sections)))
        places = cells.merged["part"], np.searchsorted(sections, cells.merged["section"])
        np.add.at(by_section, places, cells.merged["count"].to_numpy())
        scaled = scaled_counts(observed, holds @ by_section, series.scale)
        # An interval for the sections alone would pass for the whole error.
        scaled = scaled if corrected else Estimates(scaled.value, *[np.full(len(rows), math.nan)] * 2)
    area_px = pl.Series(areas_px(regions, rows, holds @ found.area_px, sections), dtype=pl.Float64)
    per_mm2 = pl.when(pl.col("area_mm2") > 0).then(pl.Series(observed.value) / pl.col("area_mm2"))
    schema: dict[str, Any] = dict.fromkeys(vars(rows[0]), pl.String) | {
        "atlas_id": pl.Int64,
        "depth": pl.Int64,
    }
    table = (
        pl.DataFrame([vars(row) for row in rows], schema)
        .with_columns(
            sections=pl.Series([_sections_of(row, regions, sections) for row in rows]),
            raw=total(cells.raw).astype(np.int64),
            merged=merged.astype(np.int64),
            **_columns("corrected", corrected),
            **_columns("scaled", scaled),
            area_mm2=area_px * (brain.pixel_size_um / 1000) ** 2,
        )
        .with_columns(per_mm2=per_mm2, per_mm3=per_mm2 / pl.lit(series.thickness_um, pl.Float64) * 1000)
    )
    return table.with_columns(**{name: total(both).astype(np.int64) for name, both in shared.items()})


def _sections_of(row: Row, regions: RegionMap, sections: list[int]) -> int:
    """An outlined region is counted only in the sections where it was outlined."""
    return len(regions.outlines[row.region].keys() & sections) if row.source == "outline" else len(sections)


def _columns(name: str, found: Estimates | None) -> dict[str, pl.Expr]:
    columns = [pl.lit(pl.Series(column).round(1).fill_nan(None)) for column in found or ()]
    names = (name, f"{name}_low", f"{name}_high")
    return dict(zip(names, columns or [pl.lit(None, pl.Float64)] * 3, strict=True))
