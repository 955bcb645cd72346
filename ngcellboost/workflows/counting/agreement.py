"""Do people agree: with each other, with the detector, and with other programs?"""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ngcellboost.audit import agreement as measures
from ngcellboost.audit.agreement import SIGNIFICANCE
from ngcellboost.audit.intervals import Estimate, share
from ngcellboost.cells.pairing import match_points
from ngcellboost.cells.recipe import Recipe
from ngcellboost.labels.lookups import labelled_sections
from ngcellboost.labels.schema import POINTS, Kind
from ngcellboost.project.detections import CLASSES, Detections, DetectionsRecord, SectionDetections
from ngcellboost.project.detectors import Detector
from ngcellboost.project.folder import Project
from ngcellboost.project.names import SIGNAL
from ngcellboost.workflows.classes import called_a_cell
from ngcellboost.workflows.counting.positions import area_at, laid_out
from ngcellboost.workflows.counting.survey import Survey, scorer_of, survey
from ngcellboost.workflows.workbench import Subject, Workbench

Votes = NDArray[np.int8]
FAR = 1.25
"""An annotator stands out who calls this many times more, or fewer, cells than each of the others."""


@dataclass(frozen=True)
class Pair:
    annotators: tuple[str, str]
    both_yes: int
    both_no: int
    only_first: int
    only_second: int
    kappa: float | None
    kappa_low: float | None
    kappa_high: float | None
    stricter_p: float
    """McNemar's exact test, and then the same with Holm's correction for the number of pairs."""
    stricter_p_corrected: float
    stricter: str | None
    marks_f1: Estimate | None
    """Of the unaided marks, in the areas that both covered."""


@dataclass(frozen=True)
class Annotator:
    name: str
    judged: int
    """The things that another person judged too."""
    cells: int
    others: float
    """How many of those the others called cells, on average."""
    stands_out: str | None
    """"stricter" or "more lenient", if far so, and significantly against each of the others."""


@dataclass(frozen=True)
class Disagreement:
    name: str
    """The detector's class."""
    compared: int
    disputed: int
    rate: Estimate


@dataclass(frozen=True)
class Agreement:
    annotators: list[Annotator]
    pairs: list[Pair]
    alpha: Estimate | None
    """Krippendorff's, over all the people."""
    machine_pairs: list[Pair]
    """Each person with the detector, and with each other program."""
    by_class: list[Disagreement]
    unsure_p: float | None
    """Fisher's exact test that people disagree more often on the unsure than on the sure positives."""


class _NoCandidates(Detections):
    """People can be compared before any candidate has been sought."""

    def scores(self, section: int) -> pl.DataFrame:
        columns = dict.fromkeys(("x", "y", "radius_px", "score", "spread"), pl.Float64)
        return pl.DataFrame(schema={**columns, "class": pl.String})


def brain_agreement(project: Project, name: str, marker: str = SIGNAL) -> Agreement:
    """Return how far the annotators agree with each other, and with the detector."""
    with Workbench(project) as bench, bench.store.reading() as connection:
        subject = bench.subject(name, marker)
        detections = subject.detections if subject.detections and subject.detections.record.sections else None
        detections = detections or _no_candidates(subject)
        searched = sorted(detections.record.sections)
        sections = sorted({searched[0], *labelled_sections(connection, name, marker)})
        detector = scorer_of(project, detections)
        return agreement_of(
            survey(connection, subject.brain, marker, detections, detector, sections), subject, detector
        )


def _no_candidates(subject: Subject) -> Detections:
    brain = subject.brain
    empty = SectionDetections(pixels="", candidates="", scores="", counts={})
    sections = dict.fromkeys(brain.pixels(subject.marker), empty)
    recipe = Recipe(cell_diameter_um=2 * subject.cell_radius_px * brain.pixel_size_um)
    return _NoCandidates(
        brain.folder, DetectionsRecord(recipe=recipe, generation=None, sections=sections, layers="")
    )


def vote_matrix(found: Survey) -> tuple[list[str], pl.DataFrame, Votes]:
    """Return the people, the sites that have a vote, and a row of votes for each of those."""
    names = found.labels.filter(~pl.col("machine"))["annotator"].unique().sort().to_list()
    rows, row = np.unique(found.votes["site"].to_numpy(), return_inverse=True)
    votes = np.zeros((len(rows), len(names)), np.int8)
    column = found.votes["annotator"].replace_strict(names, range(len(names)), return_dtype=pl.Int64)
    votes[row, column.cast(pl.Int64).to_numpy()] = found.votes["vote"].to_numpy()
    return names, found.sites[rows], votes


def agreement_of(found: Survey, subject: Subject, detector: Detector | None) -> Agreement:
    (names, sites, on_sites), radius_px = vote_matrix(found), subject.cell_radius_px
    votes = np.vstack([on_sites, _rejected_elsewhere(found, names, radius_px)])
    sweeps = {name: _Sweep.of(found.labels.filter(pl.col("annotator") == name)) for name in names}
    pairs = _corrected(
        [
            _pair((a, b), votes[:, i], votes[:, j], sweeps[a].f1(sweeps[b], radius_px))
            for (i, a), (j, b) in combinations(enumerate(names), 2)
        ]
    )
    machines = _machines(found, sites, detector, subject)
    machine_pairs = [
        _pair((name, program), on_sites[:, index], calls, sweeps[name].f1(sweep, radius_px))
        for program, (calls, sweep) in machines.items()
        for index, name in enumerate(names)
    ]
    annotators = [
        Annotator(name, **vars(own), stands_out=_standing(name, pairs))
        for name, own in zip(names, measures.leniencies(votes), strict=True)
    ]
    return Agreement(
        annotators, pairs, measures.alpha(votes), _corrected(machine_pairs), *_by_class(sites, on_sites)
    )


@dataclass(frozen=True)
class _Sweep:
    """All the cells that someone found in some areas."""

    marks: pl.DataFrame
    areas: pl.DataFrame

    @classmethod
    def of(cls, labels: pl.DataFrame) -> "_Sweep":
        marks = labels.filter(pl.col("kind") == Kind.CELL, pl.col("radius_px").is_null())
        return cls(marks.unique(["section", "x", "y"]), labels.filter(pl.col("kind") == Kind.COVERED))

    def f1(self, other: "_Sweep", radius_px: float) -> Estimate | None:
        if self.areas.is_empty() or other.areas.is_empty():
            return None
        ours, theirs = (
            laid_out(marks.filter((area_at(self.areas, marks) >= 0) & (area_at(other.areas, marks) >= 0)))
            for marks in (self.marks, other.marks)
        )
        matched = int((match_points(ours, theirs, radius_px) >= 0).sum())
        return measures.f1(matched, len(ours) + len(theirs) - 2 * matched)


def _machines(
    found: Survey, sites: pl.DataFrame, detector: Detector | None, subject: Subject
) -> dict[str, tuple[Votes, _Sweep]]:
    """Return each program's call on each site, and its cells. It is taken to have searched its sections whole."""

    def sweep(cells: pl.DataFrame, sections: pl.Series) -> _Sweep:
        areas = sections.unique().to_frame().with_columns(x=-1.0, y=-1.0, width=np.inf, height=np.inf)
        return _Sweep(cells.filter(pl.col("section").is_in(found.labels["section"].implode())), areas)

    machines = {}
    if detector:
        called = called_a_cell(pl.col("fair_class"), pl.col("fair_score"))
        calls = 2 * sites.select(called).to_series().to_numpy().astype(np.int8) - 1
        swept = found.labels.filter(pl.col("kind") == Kind.COVERED)["section"]
        cells = found.sites.filter(called, pl.col("section").is_in(swept.implode()))
        machines[f"detector {detector.name}"] = calls, sweep(cells, swept)
    for (name,), own in found.labels.filter("machine").partition_by("annotator", as_dict=True).items():
        cells = own.filter(pl.col("kind") == Kind.CELL)
        # Sites that people took for cells get the first pick, as a cell's neighbour is often a speck.
        calls, free = np.where(sites["section"].is_in(own["section"].implode()), -1, 0).astype(np.int8), cells
        for rows in (np.flatnonzero(sites["verdict"] > 0), np.flatnonzero(sites["verdict"] == 0)):
            partner = match_points(laid_out(free), laid_out(sites[rows]), subject.cell_radius_px)
            calls[rows[partner[partner >= 0]]], free = 1, free.filter(partner < 0)
        machines[str(name)] = calls, sweep(cells, own["section"])
    return machines


def _rejected_elsewhere(found: Survey, names: list[str], radius_px: float) -> Votes:
    """Return votes on what people rejected where there is no candidate, as after a new segmentation."""
    latest = found.labels.filter(~pl.col("machine"), pl.col("kind").is_in(POINTS)).unique(
        ["annotator", "section", "x", "y"], keep="last", maintain_order=True
    )
    loose = latest.filter(
        pl.col("kind") == Kind.NOT_CELL, ~pl.col("id").is_in(found.votes["entry"].implode())
    )
    places, votes = np.zeros((0, 2)), np.zeros((0, len(names)), np.int8)
    for (name,), own in loose.partition_by("annotator", as_dict=True).items():
        # One beside a site with that person's vote was replaced by it.
        voted = found.sites[found.votes.filter(pl.col("annotator") == name, "explicit")["site"]]
        points = laid_out(own)[match_points(laid_out(own), laid_out(voted), radius_px / 3) < 0]
        row = match_points(points, places, radius_px)
        new = row < 0
        row[new] = len(places) + np.arange(new.sum())
        places, votes = np.vstack([places, points[new]]), np.pad(votes, ((0, new.sum()), (0, 0)))
        votes[row, names.index(str(name))] = -1
    return votes


def _pair(names: tuple[str, str], first: Votes, second: Votes, marks_f1: Estimate | None) -> Pair:
    table = measures.table_of(first, second)
    kappa, p = measures.kappa(table), measures.strictness_p(table)
    value, low, high = kappa or (None, None, None)
    return Pair(names, *table, value, low, high, p, p, None, marks_f1)


def _corrected(pairs: list[Pair]) -> list[Pair]:
    """Keep the pairs that have something in common, and name the stricter one where that is significant."""
    pairs = [p for p in pairs if p.both_yes + p.both_no + p.only_first + p.only_second]
    return [
        replace(
            pair,
            stricter_p_corrected=p,
            stricter=pair.annotators[pair.only_first > pair.only_second] if p < SIGNIFICANCE else None,
        )
        for pair, p in zip(pairs, measures.holm([pair.stricter_p for pair in pairs]), strict=True)
    ]


def _standing(name: str, pairs: list[Pair]) -> str | None:
    """Someone stands out who is far from each of the others. Of two who differ, neither is the odd one out."""
    ways = []
    for pair in pairs:
        if name in pair.annotators:
            fewer, more = sorted(pair.both_yes + only for only in (pair.only_first, pair.only_second))
            far = pair.stricter is not None and more > FAR * fewer
            ways.append(("stricter" if pair.stricter == name else "more lenient") if far else None)
    return ways[0] if len(ways) > 1 and len(set(ways)) == 1 else None


def _by_class(sites: pl.DataFrame, votes: Votes) -> tuple[list[Disagreement], float | None]:
    yes, no = (votes > 0).sum(axis=1), (votes < 0).sum(axis=1)
    compared, disputed = yes + no >= 2, yes * no > 0
    found = {}
    for name in CLASSES:
        rows = compared & (sites["fair_class"] == name).fill_null(False).to_numpy()
        if total := int(rows.sum()):
            found[name] = Disagreement(name, total, split := int(disputed[rows].sum()), share(split, total))
    if not found.keys() >= {"positive", "unsure"}:
        return list(found.values()), None
    unsure, sure = ((row.disputed, row.compared) for row in (found["unsure"], found["positive"]))
    return list(found.values()), measures.more_often_p(unsure, sure)
