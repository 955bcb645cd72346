"""Turn a brain's votes and samples into what the estimators take."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
import sqlalchemy as sa

from ngcellboost.audit.counts import Evidence, found_cells
from ngcellboost.audit.intervals import Numbers
from ngcellboost.audit.judged import Seen, Tally
from ngcellboost.audit.misses import Ground, Places, Search
from ngcellboost.audit.rates import Checked, Missed
from ngcellboost.labels.schema import Kind
from ngcellboost.project.detectors import Detector
from ngcellboost.workflows.counting import samples
from ngcellboost.workflows.counting.census import VERDICT, Census, by_part, census, sampling_units
from ngcellboost.workflows.counting.positions import same_candidates
from ngcellboost.workflows.counting.region_map import RegionMap
from ngcellboost.workflows.counting.region_rows import grid
from ngcellboost.workflows.counting.samples import Drawn
from ngcellboost.workflows.counting.spool import Spool
from ngcellboost.workflows.counting.survey import DETECTED, Survey
from ngcellboost.workflows.votes import BOX, box_at
from ngcellboost.workflows.workbench import Subject

CLASS = pl.col("class")
PLACES = ("part", "field", "swept", "count")
WAYS = {"no_candidate": CLASS.is_null(), "scored_negative": CLASS.is_not_null()}


@dataclass(frozen=True)
class Findings:
    cells: Census
    evidence: Evidence
    area_px: Numbers
    """Each part's area, by the points of a grid."""
    checked: Checked
    missed: Missed
    ways: dict[str, tuple[float, Search | None]]
    """For each way of missing a cell: how many such misses are known, and the search for them."""


def findings(
    connection: sa.Connection,
    subject: Subject,
    detector: Detector | None,
    found: Survey,
    spool: Spool,
    regions: RegionMap,
) -> Findings:
    detections, cells = subject.require_detections(), census(spool, subject, regions)
    # A search with another generation's detections shown passed over cells that this one may miss.
    searched = (pl.col("kind") == Kind.SEARCHED) & pl.col("generation").eq_missing(
        detections.record.generation
    )
    swept = found.labels.filter(~pl.col("machine"), (pl.col("kind") == Kind.COVERED) | searched)
    fields, distinct = samples.field_sample(connection, subject), cells.distinct
    units = sampling_units(spool, found, subject, regions, fields.items, swept, merge=distinct < 1)
    area, unswept_area = _areas(subject, regions, swept)
    parts = len(regions.parts)

    detected, misses = units.filter(DETECTED), units.filter(~DETECTED, ~pl.col("vague"))
    search, new = _search(fields, misses, distinct)
    shown, finds = (Places(*(table[name].to_numpy() for name in PLACES)) for table in (detected, new))
    positive, unsure = (
        _tally(detected.filter(name == CLASS), samples.candidate_sample(connection, subject, name), parts)
        for name in ("positive", "unsure")
    )
    halves = by_part(pl.concat([detected, misses]).filter(VERDICT == 0.5), parts)
    known = by_part(cells.merged.filter("confirmed"), parts) + halves / 2
    evidence = Evidence(
        known, halves, positive, unsure, search, Ground.of(parts, search, shown, finds, unswept_area)
    )

    # Labels that the detector was trained on never vouch for it.
    fair, fair_misses = (table.filter(~pl.col("trained")) for table in (detected, misses))
    called = float(fair.filter("is_cell", VERDICT.is_null())["count"].sum())
    others = found_cells(evidence, float(fair["verdict"].sum()), called)
    missed = Missed(float(fair_misses["verdict"].sum()), None if evidence.swept else search, others)
    ways = {
        name: (
            float(fair_misses.filter(way)["verdict"].sum()),
            missed.search and _search(fields, misses.filter(way), distinct)[0],
        )
        for name, way in WAYS.items()
    }
    return Findings(cells, evidence, area, _checked(connection, subject, detector, found), missed, ways)


def _checked(
    connection: sa.Connection, subject: Subject, detector: Detector | None, found: Survey
) -> Checked:
    """Return the verdicts on the untrained positives if all have one, and else the sample of them."""
    judged = found.sites.filter(CLASS == "positive", VERDICT.is_not_null())
    fair = judged.filter(~pl.col("trained"))
    unjudged = subject.require_detections().counts.get("positive", 0) - len(judged)
    if detector and unjudged:
        checked = samples.checked_positives(connection, subject, detector)
        return replace(checked, population=max(len(fair) + unjudged, checked.judged))
    return Checked(len(fair), len(fair), len(fair) - float(fair["verdict"].sum()), float(fair["vague"].sum()))


def _tally(units: pl.DataFrame, drawn: Drawn, parts: int) -> Tally:
    seen = np.full(len(units), Seen.NEVER)
    judged = np.flatnonzero(units["verdict"].is_not_null())
    sampled = same_candidates(units[judged], drawn.items) >= 0
    earlier = units["known_at"].to_numpy()[judged] < drawn.at
    seen[judged] = np.select([earlier, sampled], [Seen.EARLIER, Seen.SAMPLED], Seen.LATER)
    return Tally.of(
        parts,
        units["part"].to_numpy(),
        seen,
        units["verdict"].fill_null(0).to_numpy(),
        units["vague"].to_numpy(),
        units["count"].to_numpy(),
    )


def _search(fields: Drawn, misses: pl.DataFrame, distinct: float) -> tuple[Search, pl.DataFrame]:
    """Return the search, and the misses that it found."""
    since = misses.filter(pl.col("known_at") >= fields.at)
    new, later = since.filter(pl.col("field") >= 0), since.filter(pl.col("field") < 0)
    stratum = np.array([list(fields.strata).index(name) for name in fields.items["stratum"]], int)
    counts = np.bincount(new["field"], new["verdict"], len(stratum)).astype(float)
    sizes = np.array([*fields.strata.values()], float)
    return Search(sizes, stratum, counts, float(later["verdict"].sum()), distinct), new


def _areas(subject: Subject, regions: RegionMap, swept: pl.DataFrame) -> tuple[Numbers, Numbers]:
    """Return each part's area in pixels, and how much of it nobody has swept."""
    boxes = swept.partition_by("section", as_dict=True)
    images, totals = subject.brain.channel(subject.marker).sections, []
    for section in subject.require_detections().record.sections:
        x, y, each = grid(regions, section, (images[section].width, images[section].height))
        part = regions.locate(section, x, y)
        rest = part[box_at(boxes[section,].select(BOX).rows(), x, y) < 0] if (section,) in boxes else part
        totals.append([each * np.bincount(points, minlength=len(regions.parts)) for points in (part, rest)])
    padded = [np.pad(pair, ((0, 0), (0, len(regions.parts) - len(pair[0])))) for pair in totals]
    whole, unswept = np.sum(padded, axis=0)
    return whole, unswept
