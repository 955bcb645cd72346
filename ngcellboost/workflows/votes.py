"""Who said what of which candidate, and what that settles."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import polars as pl
import sqlalchemy as sa
from numpy.typing import NDArray

from ngcellboost.cells.candidates import POSITION
from ngcellboost.cells.linking import sections_per_cell
from ngcellboost.cells.pairing import Points, close_pairs, pair_labels, superseded
from ngcellboost.labels.log import standing
from ngcellboost.labels.schema import POINTS, Kind
from ngcellboost.project.brain import Brain
from ngcellboost.project.detections import Detections
from ngcellboost.workflows.classes import called_a_cell

BOX = ("x", "y", "width", "height")
VOTE = {Kind.CELL: 1, Kind.NOT_CELL: -1, Kind.CANT_TELL: 0}
VOTES_SCHEMA = pl.Schema(
    {
        "site": int,
        "annotator": str,
        "vote": int,
        "explicit": bool,
        "deciding": bool,
        "entry": int,
        "task": str,
    }
)


@dataclass(frozen=True)
class SectionVotes:
    section: int
    sites: pl.DataFrame
    """The candidates, in their stored order, and then the marked cells that have none (their `class` is null).

    Beside x, y, radius_px, score, spread and class: `settled` is 1 or -1 where people settle it, else 0;
    `settled_by` is "deciding", "majority" or null; `margin` is the share by which the vote was won;
    `tie` says that the votes cancel; `is_cell` is the last word, which is the detector's where `settled` is 0.
    """
    votes: pl.DataFrame
    """Each person's latest word on each site: 1, -1, or 0 for can't tell. A vote is not `explicit`
    if the site lies unmarked in an area that the person covered."""
    labels: pl.DataFrame
    """The section's standing entries, other programs' included."""


def section_votes(
    connection: sa.Connection,
    brain: Brain,
    marker: str,
    detections: Detections,
    sections: Iterable[int] | None = None,
) -> Iterator[SectionVotes]:
    """Yield the votes of each section that has been searched for candidates, one at a time."""
    radius_px = detections.record.recipe.cell_radius_um / brain.pixel_size_um
    reach = sections_per_cell(brain.record.section_spacing_um, detections.record.recipe.cell_diameter_um) - 1
    pixels = brain.pixels(marker)

    @lru_cache(maxsize=2 * reach + 2)
    def labels_of(section: int) -> pl.DataFrame:
        return standing(connection, brain.name, marker, {section: pixels[section]}, [section])

    for section in detections.record.sections if sections is None else sections:
        if section not in detections.record.sections:
            continue
        labels = labels_of(section)
        people = labels.filter(~pl.col("machine"))
        sites, votes = _explicit_votes(detections.scores(section), people, radius_px)
        areas = people.filter(pl.col("kind") == Kind.COVERED)
        if len(areas):
            others = [n for n in range(section - reach, section + reach + 1) if n != section and n in pixels]
            nearby = pl.concat([labels.clear(), *map(labels_of, others)]).filter(pl.col("kind") == Kind.CELL)
            votes = pl.concat([votes, *_unmarked(sites, votes, areas, nearby, radius_px)])
        yield SectionVotes(section, settle(sites, votes), votes, labels)


def points_of(table: pl.DataFrame) -> Points:
    return table.select(*POSITION, pl.col("^strength$")).cast(pl.Float64).to_numpy()


def latest_words(
    points: pl.DataFrame, radius_px: float, candidates: pl.DataFrame | None = None
) -> list[pl.DataFrame]:
    """Return each annotator's points in a section, without those on which they have changed their mind."""
    latest = []
    for own in points.partition_by("annotator"):
        batches = own.select(pl.coalesce("batch", "uid").rank("dense")).to_series().to_numpy()
        judged = points_of(own if candidates is None else candidates)
        latest.append(own.filter(~superseded(points_of(own), batches, judged, radius_px)))
    return latest


def _explicit_votes(
    sites: pl.DataFrame, people: pl.DataFrame, radius_px: float
) -> tuple[pl.DataFrame, pl.DataFrame]:
    said = people.filter(pl.col("kind").is_in(POINTS)).with_columns(
        vote=pl.col("kind").replace_strict(VOTE, default=None)
    )
    areas = people.filter(pl.col("kind") == Kind.COVERED)
    latest = [_marked_once(own, areas, radius_px) for own in latest_words(said, radius_px, sites)]

    def paired(own: pl.DataFrame) -> pl.DataFrame:
        return own.with_columns(
            site=pair_labels(points_of(own), own["vote"].to_numpy() > 0, points_of(sites), radius_px)
        )

    # A marked cell with no candidate becomes a site, on which the others' labels can then fall.
    found = []
    for own in latest:
        own = paired(own)
        new = (pl.col("site") < 0) & (pl.col("vote") > 0)
        found.append(
            own.with_columns(site=pl.when(new).then(new.cum_sum() + len(sites) - 1).otherwise("site"))
        )
        sites = pl.concat([sites, own.filter(new).select(POSITION)], how="diagonal_relaxed")
    votes = [pl.DataFrame(schema=VOTES_SCHEMA)]
    for own in found:
        first, rest = own.filter(pl.col("site") >= 0), own.filter(pl.col("site") < 0)
        if len(rest):
            rest = paired(rest).filter(pl.col("site") >= 0, ~pl.col("site").is_in(first["site"].implode()))
        own = pl.concat([first, rest], how="vertical_relaxed").with_columns(explicit=True, entry="id")
        votes.append(own.select(VOTES_SCHEMA.names()).cast(VOTES_SCHEMA))
    return sites, pl.concat(votes)


def _marked_once(own: pl.DataFrame, areas: pl.DataFrame, radius_px: float) -> pl.DataFrame:
    """An unaided sweep hides a person's verdicts, so a mark on a cell that they confirmed is no second cell."""
    is_cell, is_mark = own["vote"].to_numpy() > 0, own["radius_px"].is_null().to_numpy()
    confirmed, marks = np.flatnonzero(is_cell & ~is_mark), np.flatnonzero(is_cell & is_mark)
    if not (len(confirmed) and len(marks) and len(areas)):
        return own
    points, boxes = points_of(own), areas.filter(pl.col("annotator") == own["annotator"][0]).select(BOX)
    marks = marks[box_at(boxes.rows(), points[marks, 0], points[marks, 1]) >= 0]
    again = pair_labels(points[marks], is_cell[marks], points[confirmed], radius_px) >= 0
    return own.filter(~np.isin(np.arange(len(own)), marks[again]))


def box_at(
    boxes: Iterable[Sequence[float]], x: NDArray[np.floating], y: NDArray[np.floating]
) -> NDArray[np.int64]:
    """Return, for each point, the last of the boxes of x, y, width and height that holds it, or -1."""
    found = np.full(len(x), -1)
    for index, (left, top, width, height) in enumerate(boxes):
        found[(x >= left) & (x < left + width) & (y >= top) & (y < top + height)] = index
    return found


def _unmarked(
    sites: pl.DataFrame, votes: pl.DataFrame, areas: pl.DataFrame, nearby: pl.DataFrame, radius_px: float
) -> Iterator[pl.DataFrame]:
    """Yield votes against the sites that people left unmarked in the areas that they covered."""
    points = points_of(sites)
    x, y = points[:, 0], points[:, 1]
    for (name,), own in areas.partition_by("annotator", as_dict=True).items():
        area_of = box_at(own.select(BOX).rows(), x, y)
        area_of[votes.filter(pl.col("annotator") == name)["site"].to_numpy()] = -1
        # A cell is marked once, so its trace in the sections beside that one says nothing.
        area_of[close_pairs(points, points_of(nearby.filter(pl.col("annotator") == name)), radius_px)[0]] = -1
        inside = np.flatnonzero(area_of >= 0)
        against = own.select("annotator", "task", entry="id")[area_of[inside]]
        against = against.with_columns(site=inside, vote=-1, explicit=False, deciding=False)
        yield against.select(VOTES_SCHEMA.names()).cast(VOTES_SCHEMA)


def settle(sites: pl.DataFrame, votes: pl.DataFrame) -> pl.DataFrame:
    cast = votes.filter(pl.col("vote") != 0)
    site = cast["site"].to_numpy()
    voters = np.bincount(site, minlength=len(sites))
    balance = np.bincount(site, cast["vote"].to_numpy(), len(sites)) / np.maximum(voters, 1)
    last = cast.filter("deciding").sort("entry").unique("site", keep="last")
    decided = np.zeros(len(sites), bool)
    decided[last["site"].to_numpy()] = True
    balance[last["site"].to_numpy()] = last["vote"].to_numpy()
    settled = pl.col("settled")
    detected = called_a_cell(pl.col("class"), pl.col("score"))
    return sites.with_columns(
        settled=np.sign(balance).astype(np.int8), margin=np.abs(balance), tie=(voters > 0) & (balance == 0)
    ).with_columns(
        settled_by=pl.when(pl.Series(decided))
        .then(pl.lit("deciding"))
        .when(settled != 0)
        .then(pl.lit("majority")),
        is_cell=pl.when(settled != 0).then(settled > 0).otherwise(detected),
    )
