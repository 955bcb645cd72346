"""How long people took, and what marking every cell unaided would have taken."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from ngcellboost.audit.intervals import Estimate, ratio
from ngcellboost.labels.schema import AREAS, POINTS, Kind
from ngcellboost.project.detections import Detections
from ngcellboost.workflows.counting.positions import area_at

PAPER_SECONDS_PER_CELL = 20.0
"""The CellBoost paper's estimate for finding and marking a cell unaided."""
LEAST_MARKS = 50
LONGEST_VERDICT_SECONDS = 120
LONGEST_FIELD_SECONDS = 1_200
"""Anything longer held a break."""


@dataclass(frozen=True)
class Work:
    unsure_per_positive: Estimate | None
    """It is counted, not sampled. Its interval is for further sections like these."""
    timed_verdicts: int
    seconds_per_verdict: Estimate | None
    hours_spent: float
    unaided_seconds_per_cell: Estimate
    unaided_is_measured: bool
    """If not, the pace is the paper's."""
    hours_saved: Estimate | None


def work_of(labels: pl.DataFrame, detections: Detections, count: Estimate) -> Work:
    timed = labels.filter(~pl.col("machine"), pl.col("seconds").is_not_null())
    # The time of a mark in a sweep is part of its field's.
    verdicts = timed.filter(pl.col("kind").is_in(POINTS), pl.col("radius_px").is_not_null())["seconds"]
    seconds = verdicts.clip(0, LONGEST_VERDICT_SECONDS).to_numpy()
    areas = timed.filter(pl.col("kind").is_in(AREAS)).with_columns(
        pl.col("seconds").clip(0, LONGEST_FIELD_SECONDS)
    )
    spent = (float(seconds.sum()) + float(areas["seconds"].sum())) / 3600
    pace = _unaided_pace(labels, areas.filter(pl.col("kind") == Kind.COVERED))
    unaided = pace or Estimate.exactly(PAPER_SECONDS_PER_CELL)
    saved = (n * each / 3600 - spent for n, each in zip(count, unaided, strict=True))
    unsure, positive = (
        np.array([section.counts.get(name, 0) for section in detections.record.sections.values()], float)
        for name in ("unsure", "positive")
    )
    single = Estimate.exactly(float(unsure.sum() / positive.sum())) if positive.any() else None
    return Work(
        ratio(unsure, positive) or single,
        len(seconds),
        ratio(seconds, np.ones(len(seconds))),
        spent,
        unaided,
        pace is not None,
        Estimate(*saved) if spent else None,
    )


def _unaided_pace(labels: pl.DataFrame, areas: pl.DataFrame) -> Estimate | None:
    seconds, counts = [], []
    for (name,), own in areas.partition_by("annotator", as_dict=True).items():
        marks = labels.filter(
            pl.col("annotator") == name, pl.col("kind") == Kind.CELL, pl.col("radius_px").is_null()
        )
        seconds += own["seconds"].to_list()
        counts += np.bincount(area_at(own, marks) + 1, minlength=len(own) + 1)[1:].tolist()
    return ratio(np.array(seconds, float), np.array(counts, float)) if sum(counts) >= LEAST_MARKS else None
