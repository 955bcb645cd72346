"""Read a brain once, and keep all that its statistics need."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
import sqlalchemy as sa
from numpy.typing import NDArray

from ngcellboost.audit.intervals import Numbers
from ngcellboost.cells.pairing import Points, close_pairs, match_points
from ngcellboost.labels.schema import POINTS, Kind
from ngcellboost.project.brain import Brain
from ngcellboost.project.detections import Detections, read_table
from ngcellboost.project.detectors import LABELS_FILE, Detector
from ngcellboost.workflows.classes import class_of
from ngcellboost.workflows.counting.cells import STATUS
from ngcellboost.workflows.progress import progress
from ngcellboost.workflows.votes import BOX, box_at, section_votes

DETECTED = pl.col("class").is_in(["positive", "unsure"]).fill_null(False)
SCORE_EDGES = np.linspace(-20, 20, 161)
LABEL_COLUMNS = (
    *(
        "id",
        "kind",
        "annotator",
        "machine",
        "created_at",
        "section",
        "x",
        "y",
        "radius_px",
        "width",
        "height",
    ),
    *("task", "item", "generation", "seconds"),
)
SECTION_GAP_PX = 2.0**21
SAME_CANDIDATE_PX = 0.05


@dataclass(frozen=True)
class Survey:
    sites: pl.DataFrame
    """The positive and unsure candidates, and all else that has a vote, with the columns of `SectionVotes.sites`.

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
    sections: Sequence[int] | None = None,
) -> Survey:
    sites, votes, labels, scores, rows = [], [], [], np.zeros(len(SCORE_EDGES) - 1), 0
    with progress(
        f"Reading {brain.name}", len(sections or detections.record.sections), "sections"
    ) as advance:
        for found in section_votes(connection, brain, marker, detections, sections):
            site = found.votes["site"].to_numpy()
            kept = found.sites.select(DETECTED).to_series().to_numpy().copy()
            kept[site] = True
            sites.append(found.sites.filter(kept).with_columns(section=pl.lit(found.section, pl.Int64)))
            votes.append(found.votes.with_columns(site=pl.Series(rows - 1 + np.cumsum(kept)[site])))
            labels.append(found.labels.select(LABEL_COLUMNS))
            scores += np.histogram(found.sites["score"].to_numpy(), len(scores), tuple(SCORE_EDGES[[0, -1]]))[
                0
            ]
            rows += len(sites[-1])
            advance(1)
    table, said, entries = (
        pl.concat(parts, how="vertical_relaxed", rechunk=True) for parts in (sites, votes, labels)
    )
    known_at = _first_spoken_of(
        table, said, entries, detections.record.recipe.cell_radius_um / brain.pixel_size_um
    )
    settled, voted = pl.col("settled"), pl.col("known_at").is_not_null()
    table = table.with_columns(
        pl.col("class").cast(pl.String), status=STATUS, known_at=pl.Series(known_at, nan_to_null=True)
    ).with_columns(
        verdict=pl.when(voted).then((settled + 1) / 2), vague=voted & (settled == 0) & ~pl.col("tie")
    )
    return Survey(_with_fair_scores(table, brain, detector), said, entries, scores)


def laid_out(places: pl.DataFrame) -> Points:
    """Return x and y with the sections side by side, so that one search for neighbours serves them all."""
    x = pl.col("x").cast(pl.Float64) + pl.col("section") * SECTION_GAP_PX
    return places.select(x, pl.col("y").cast(pl.Float64)).to_numpy()


def area_at(areas: pl.DataFrame, places: pl.DataFrame) -> NDArray[np.int64]:
    """Return, for each place, the last row of `areas` that holds it, or -1."""
    found = np.full(len(places), -1)
    boxes = areas.with_row_index().partition_by("section", as_dict=True)
    here = (
        places.select("section", "x", "y")
        .with_row_index()
        .filter(pl.col("section").is_in([n for (n,) in boxes]))
    )
    for key, own in here.partition_by("section", as_dict=True).items():
        box = box_at(boxes[key].select(BOX).rows(), own["x"].to_numpy(), own["y"].to_numpy())
        found[own["index"]] = np.array([*boxes[key]["index"], -1])[box]
    return found


def learned_labels(detector: Detector, brain: str) -> pl.DataFrame:
    """Return the section, x, y and `held_out_score` of what people had said when the detector was trained."""
    columns = {"section": pl.Int64, "x": pl.Float64, "y": pl.Float64, "held_out_score": pl.Float64}
    if not (path := detector.folder / LABELS_FILE).exists():
        return pl.DataFrame(schema=columns)
    return read_table(path).filter(pl.col("brain") == brain, ~pl.col("machine")).select(*columns)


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
    partner = match_points(laid_out(sites[rows]), laid_out(learned), SAME_CANDIDATE_PX)
    score = sites["score"].cast(pl.Float64).to_numpy().copy()
    score[rows[partner >= 0]] = learned["held_out_score"].to_numpy()[partner[partner >= 0]]
    return sites.with_columns(trained=trained, fair_score=pl.Series(score, nan_to_null=True)).with_columns(
        fair_class=class_of(pl.col("fair_score"), detector.record.chosen)
    )
