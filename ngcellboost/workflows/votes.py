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
from ngcellboost.cells.pairing import Points, Rows, close_pairs, pair_labels, superseded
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
NO_VOTES = pl.DataFrame(schema=VOTES_SCHEMA)
DETECTED = called_a_cell(pl.col("class"), pl.col("score"))
SETTLED_BY = pl.Series("settled_by", [None, "majority", "deciding"])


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
    reach, pixels = vote_reach(brain, detections), brain.pixels(marker)

    @lru_cache(maxsize=2 * reach + 2)
    def labels_of(section: int) -> pl.DataFrame:
        return standing(connection, brain.name, marker, {section: pixels[section]}, [section])

    for section in detections.record.sections if sections is None else sections:
        if section not in detections.record.sections:
            continue
        labels = labels_of(section)
        sites, votes = detections.scores(section), NO_VOTES
        if len(labels):
            kinds, by_people = labels["kind"].to_numpy(), ~labels["machine"].to_numpy()
            areas = labels[np.flatnonzero(by_people & (kinds == Kind.COVERED))]
            if len(said := np.flatnonzero(by_people & np.isin(kinds, POINTS))):
                sites, votes = _explicit_votes(sites, labels[said], areas, radius_px)
            if len(areas):
                others = [
                    n for n in range(section - reach, section + reach + 1) if n != section and n in pixels
                ]
                nearby = pl.concat([labels.clear(), *map(labels_of, others)]).filter(
                    pl.col("kind") == Kind.CELL
                )
                votes = pl.concat([votes, *_unmarked(sites, votes, areas, nearby, radius_px)])
        yield SectionVotes(section, settle(sites, votes), votes, labels)


def vote_reach(brain: Brain, detections: Detections) -> int:
    """Return how many sections away a mark can still change a section's votes."""
    return sections_per_cell(brain.record.section_spacing_um, detections.record.recipe.cell_diameter_um) - 1


def points_of(table: pl.DataFrame) -> Points:
    names = [*POSITION, "strength"] if "strength" in table else POSITION
    return np.column_stack([table[name].to_numpy() for name in names]).astype(np.float64, copy=False)


def latest_words(points: pl.DataFrame, radius_px: float) -> list[pl.DataFrame]:
    """Return each annotator's points in a section, without those on which they have changed their mind."""
    return [points[rows] for rows in _latest(points, radius_px).values()]


def _latest(said: pl.DataFrame, radius_px: float, candidates: Points | None = None) -> dict[str, Rows]:
    points, names = points_of(said), said["annotator"].to_numpy()
    batches = said.select(pl.coalesce("batch", "uid").rank("dense")).to_series().to_numpy()
    latest = {}
    for name in dict.fromkeys(names):
        rows = np.flatnonzero(names == name)
        judged = points[rows] if candidates is None else candidates
        latest[name] = rows[~superseded(points[rows], batches[rows], judged, radius_px)]
    return latest


def _explicit_votes(
    sites: pl.DataFrame, said: pl.DataFrame, areas: pl.DataFrame, radius_px: float
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """This runs for each of a brain's sections, on few labels, where a table's overhead would be most of the time."""
    points, places = points_of(said), points_of(sites)
    vote = np.array([VOTE[kind] for kind in said["kind"].to_list()])
    # Only the candidates that some label could reach are searched again for each annotator.
    numbers = np.unique(close_pairs(points, places, 2 * radius_px)[1])
    places = places[numbers]
    latest = [
        rows[_marked_once(points[rows], vote[rows] > 0, areas, name, radius_px)]
        for name, rows in _latest(said, radius_px, places).items()
    ]

    def paired(rows: Rows) -> Rows:
        found: Rows = np.r_[numbers, -1][pair_labels(points[rows], vote[rows] > 0, places, radius_px)]
        return found

    # A marked cell with no candidate becomes a site, on which the others' labels can then fall.
    site, added = np.full(len(said), -1), np.empty(0, np.intp)
    for rows in latest:
        site[rows] = paired(rows)
        new = rows[(site[rows] < 0) & (vote[rows] > 0)]
        site[new] = len(sites) + len(added) + np.arange(len(new))
        added, numbers = np.r_[added, new], np.r_[numbers, site[new]]
        places = np.r_[
            places, np.c_[points[new], np.full((len(new), places.shape[1] - len(POSITION)), np.nan)]
        ]
    voting = []
    for rows in latest:
        first, rest = rows[site[rows] >= 0], rows[site[rows] < 0]
        if len(rest):
            site[rest] = paired(rest)
        voting += [first, rest[(site[rest] >= 0) & ~np.isin(site[rest], site[first])]]
    rows = np.concatenate(voting)
    votes = {name: said[name] for name in ("annotator", "deciding", "task")}
    votes |= {"entry": said["id"], "site": pl.Series(site), "vote": pl.Series(vote)}
    votes["explicit"] = pl.Series(np.ones(len(said), bool))
    if len(added):
        sites = pl.concat([sites, said[added].select(POSITION)], how="diagonal_relaxed")
    return sites, pl.DataFrame({name: votes[name] for name in VOTES_SCHEMA}, VOTES_SCHEMA)[rows]


def _marked_once(
    points: Points, is_cell: NDArray[np.bool_], areas: pl.DataFrame, annotator: str, radius_px: float
) -> NDArray[np.bool_]:
    """An unaided sweep hides a person's verdicts, so a mark on a cell that they confirmed is no second cell."""
    kept, is_mark = np.ones(len(points), bool), np.isnan(points[:, 2])
    confirmed, marks = np.flatnonzero(is_cell & ~is_mark), np.flatnonzero(is_cell & is_mark)
    if len(confirmed) and len(marks) and len(areas):
        boxes = areas.filter(pl.col("annotator") == annotator).select(BOX)
        marks = marks[box_at(boxes.rows(), points[marks, 0], points[marks, 1]) >= 0]
        kept[marks] = pair_labels(points[marks], is_cell[marks], points[confirmed], radius_px) < 0
    return kept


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
    site, vote, deciding, entry = (votes[name].to_numpy() for name in ("site", "vote", "deciding", "entry"))
    voters = np.bincount(site[vote != 0], minlength=len(sites))
    balance = np.bincount(site, vote, len(sites)) / np.maximum(voters, 1)
    newest_first = np.flatnonzero(deciding & (vote != 0))
    newest_first = newest_first[np.argsort(-entry[newest_first])]
    decided, last = np.unique(site[newest_first], return_index=True)
    balance[decided] = vote[newest_first[last]]
    how = (balance != 0).astype(np.uint32)
    how[decided] = 2
    return sites.with_columns(
        settled=np.sign(balance).astype(np.int8),
        margin=np.abs(balance),
        tie=(voters > 0) & (balance == 0),
        settled_by=SETTLED_BY.gather(how),
        is_cell=pl.lit(balance > 0) | (pl.lit(balance == 0) & DETECTED),
    )
