"""Read a brain once, and keep all that its statistics need."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
import sqlalchemy as sa
from numpy.typing import NDArray

from ngcellboost.audit.intervals import Numbers
from ngcellboost.cells.pairing import Rows, close_pairs
from ngcellboost.labels.schema import POINTS, Kind
from ngcellboost.project.brain import Brain
from ngcellboost.project.derived import read_table
from ngcellboost.project.detections import Detections
from ngcellboost.project.detectors import LABELS_FILE, Detector
from ngcellboost.project.folder import Project
from ngcellboost.workflows.classes import class_of
from ngcellboost.workflows.counting.cells import STATUS
from ngcellboost.workflows.counting.positions import area_at, laid_out, same_candidates
from ngcellboost.workflows.counting.spool import Spool
from ngcellboost.workflows.progress import progress
from ngcellboost.workflows.votes import SectionVotes, section_votes

DETECTED = pl.col("class").is_in(["positive", "unsure"]).fill_null(False)
SCORE_EDGES = np.linspace(-20, 20, 161)
LABEL_COLUMNS = (
    *("id", "kind", "annotator", "machine", "created_at", "task", "item", "generation", "seconds"),
    *("section", "x", "y", "radius_px", "width", "height"),
)
SPOOLED = ("x", "y", "section", STATUS.alias("status"), "tie", "score", "class", "is_cell", "strength")


@dataclass(frozen=True)
class Survey:
    sites: pl.DataFrame
    """The sites that have a vote, and the detections in covered areas, with the columns of `SectionVotes.sites`.

    `verdict` is 1, 0, a half for a tie or where nobody could tell (`vague`), and null without a vote.
    `known_at` is when someone first spoke of it. If the detector was `trained` on it, its `fair_score` and
    `fair_class` come from the members that never saw it.
    """
    votes: pl.DataFrame
    """Those of `SectionVotes`, with `site` as a row of `sites`."""
    labels: pl.DataFrame
    scores: Numbers
    """How many of all the candidates have a score between each two of `SCORE_EDGES`."""


def survey(
    connection: sa.Connection,
    brain: Brain,
    marker: str,
    detections: Detections,
    detector: Detector | None,
    sections: Sequence[int],
    spool: Spool | None = None,
) -> Survey:
    """Only what people have looked at stays in memory.

    `spool` gets each section's detections and possible cells; their `site` is a row of `Survey.sites`, or null.
    """
    sites, votes, labels, scores, rows = [], [], [], np.zeros(len(SCORE_EDGES) - 1), 0
    with progress(f"Reading {brain.name}", len(sections), "sections") as advance:
        for found in section_votes(connection, brain, marker, detections, sections):
            own = found.sites.with_columns(section=pl.lit(found.section, pl.Int64))
            kept, counted = _kept_and_counted(own, found)
            row = rows - 1 + np.cumsum(kept)
            sites.append(own[np.flatnonzero(kept)])
            votes.append(found.votes.with_columns(site=row[found.votes["site"]]))
            labels.append(found.labels.select(LABEL_COLUMNS))
            scores += np.histogram(own["score"].to_numpy(), len(scores), tuple(SCORE_EDGES[[0, -1]]))[0]
            rows += len(sites[-1])
            if spool is not None:
                site = pl.when(pl.lit(kept[counted])).then(pl.lit(row[counted]))
                spool.append(own[counted].select(*SPOOLED, site=site))
            advance(1)
    table, said, entries = (
        pl.concat(parts, how="vertical_relaxed", rechunk=True) for parts in (sites, votes, labels)
    )
    known_at = _first_spoken_of(
        table, said, entries, detections.record.recipe.cell_radius_um / brain.pixel_size_um
    )
    settled, voted = pl.col("settled"), pl.col("known_at").is_not_null()
    table = table.with_columns(
        pl.col("class").cast(pl.String), known_at=pl.Series(known_at, nan_to_null=True)
    ).with_columns(
        verdict=pl.when(voted).then((settled + 1) / 2), vague=voted & (settled == 0) & ~pl.col("tie")
    )
    return Survey(_with_fair_scores(table, brain, detector), said, entries, scores)


def scorer_of(project: Project, detections: Detections) -> Detector | None:
    return Detector.open(project, detections.record.generation) if detections.record.generation else None


def learned_labels(detector: Detector, brain: str) -> pl.DataFrame:
    """Return the section, x, y and `held_out_score` of what people had said when the detector was trained."""
    columns = {"section": pl.Int64, "x": pl.Float64, "y": pl.Float64, "held_out_score": pl.Float64}
    if not (path := detector.folder / LABELS_FILE).exists():
        return pl.DataFrame(schema=columns)
    return read_table(path).filter(pl.col("brain") == brain, ~pl.col("machine")).select(*columns)


def _kept_and_counted(sites: pl.DataFrame, found: SectionVotes) -> tuple[NDArray[np.bool_], Rows]:
    """Return which of a section's sites the survey keeps, and the rows of those that are spooled."""
    detected, voted = sites.select(DETECTED).to_series().to_numpy(), np.zeros(len(sites), bool)
    voted[found.votes["site"]] = True
    covered = area_at(found.labels.filter(pl.col("kind") == Kind.COVERED), sites) >= 0
    return voted | (detected & covered), np.flatnonzero(
        detected | (voted & (sites["settled"].to_numpy() >= 0))
    )


def _first_spoken_of(
    sites: pl.DataFrame, votes: pl.DataFrame, labels: pl.DataFrame, radius_px: float
) -> Numbers:
    """A vote is a person's latest word, so the labels and the sweeps that it replaced count too."""
    first = np.full(len(sites), np.nan)
    timed = votes.join(labels.select("created_at", entry="id"), on="entry")
    np.fmin.at(first, timed["site"].to_numpy(), timed["created_at"].to_numpy())
    voted = np.flatnonzero(~np.isnan(first))
    people = labels.filter(~pl.col("machine")).sort("created_at", descending=True)
    points, areas = people.filter(pl.col("kind").is_in(POINTS)), people.filter(pl.col("kind") == Kind.COVERED)
    site, label, _ = close_pairs(laid_out(sites[voted]), laid_out(points), radius_px / 3)
    np.fmin.at(first, voted[site], points["created_at"].to_numpy()[label])
    # A sweep's own marks are older than its end, so this moves only those that the sweep passed over.
    candidates = voted[sites[voted]["class"].is_not_null().to_numpy()]
    covered_at = np.r_[areas["created_at"].to_numpy(), np.nan][area_at(areas, sites[candidates])]
    first[candidates] = np.fmin(first[candidates], covered_at)
    return first


def _with_fair_scores(sites: pl.DataFrame, brain: Brain, detector: Detector | None) -> pl.DataFrame:
    if detector is None or brain.name not in detector.record.held_out:
        return sites.with_columns(trained=False, fair_score="score", fair_class="class")
    trained = (sites["known_at"] <= detector.record.trained_at).fill_null(False)
    learned, rows = learned_labels(detector, brain.name), trained.arg_true().to_numpy()
    partner = same_candidates(sites[rows], learned)
    score = sites["score"].cast(pl.Float64).to_numpy().copy()
    score[rows[partner >= 0]] = learned["held_out_score"].to_numpy()[partner[partner >= 0]]
    return sites.with_columns(trained=trained, fair_score=pl.Series(score, nan_to_null=True)).with_columns(
        fair_class=class_of(pl.col("fair_score"), detector.record.chosen)
    )
