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
from ngcellboost.cells.pairing import match_points
from ngcellboost.labels.schema import Kind
from ngcellboost.project.detectors import Detector
from ngcellboost.workflows.counting import samples
from ngcellboost.workflows.counting.cells import Cells, linked, merge_cells
from ngcellboost.workflows.counting.region_map import RegionMap
from ngcellboost.workflows.counting.region_rows import grid
from ngcellboost.workflows.counting.samples import Drawn
from ngcellboost.workflows.counting.survey import (
    DETECTED,
    SAME_CANDIDATE_PX,
    Survey,
    area_at,
    laid_out,
)
from ngcellboost.workflows.votes import BOX, box_at
from ngcellboost.workflows.workbench import Subject

VERDICT, CLASS = pl.col("verdict"), pl.col("class")
WAYS = {"no_candidate": CLASS.is_null(), "scored_negative": CLASS.is_not_null()}


@dataclass(frozen=True)
class Findings:
    cells: Cells
    """The cells as they are exported, each with its `part`."""
    evidence: Evidence
    area_px: Numbers
    """Each part's area, by the points of a grid."""
    checked: Checked
    missed: Missed
    ways: dict[str, tuple[float, Search | None]]
    """For each way of missing a cell: how many such misses are known, and the search for them."""


def findings(
    connection: sa.Connection, subject: Subject, detector: Detector | None, found: Survey, regions: RegionMap
) -> Findings:
    brain, detections = subject.brain, subject.require_detections()
    sites = found.sites.filter(DETECTED | (VERDICT > 0))
    sites = sites.with_columns(part=regions.locate_all(sites))
    cells = merge_cells(sites.filter("is_cell"), brain, detections)
    units = _one_for_each_cell(sites, subject) if len(cells.table) < cells.detections else sites
    # A search with another generation's detections shown passed over cells that this one may miss.
    searched = (pl.col("kind") == Kind.SEARCHED) & pl.col("generation").eq_missing(
        detections.record.generation
    )
    swept = found.labels.filter(~pl.col("machine"), (pl.col("kind") == Kind.COVERED) | searched)
    area, unswept_area = _areas(subject, regions, swept)
    parts = len(regions.parts)

    fields = samples.field_sample(connection, subject)
    units = units.with_columns(field=area_at(fields.items, units), swept=area_at(swept, units) >= 0)
    detected, misses = units.filter(DETECTED), units.filter(~DETECTED, ~pl.col("vague"))
    distinct = len(cells.table) / cells.detections if cells.detections else 1
    search, new = _search(fields, misses, distinct)
    shown, finds = (Places(*(table[name].to_numpy() for name in Places._fields)) for table in (detected, new))
    positive, unsure = (
        _tally(detected.filter(name == CLASS), samples.candidate_sample(connection, subject, name), parts)
        for name in ("positive", "unsure")
    )
    halves = np.bincount(
        pl.concat([detected, misses]).filter(VERDICT == 0.5)["part"], minlength=parts
    ).astype(float)
    confirmed = cells.table.filter(pl.col("status") == "confirmed")
    known = np.bincount(confirmed["part"], minlength=parts).astype(float) + halves / 2
    evidence = Evidence(
        known, halves, positive, unsure, search, Ground.of(parts, search, shown, finds, unswept_area)
    )

    # Labels that the detector was trained on never vouch for it.
    fair, fair_misses = (table.filter(~pl.col("trained")) for table in (detected, misses))
    called = len(fair.filter("is_cell", VERDICT.is_null()))
    others = found_cells(evidence, float(fair["verdict"].sum()), called)
    missed = Missed(float(fair_misses["verdict"].sum()), None if evidence.swept else search, others)
    ways = {
        name: (
            float(fair_misses.filter(way)["verdict"].sum()),
            missed.search and _search(fields, misses.filter(way), distinct)[0],
        )
        for name, way in WAYS.items()
    }
    positives = sites.filter(CLASS == "positive", ~pl.col("trained"))
    checked = Checked(len(positives), len(positives), len(positives) - float(positives["verdict"].sum()))
    checked = replace(checked, vague=float(positives["vague"].sum()))
    if detector and positives["verdict"].has_nulls():
        checked = samples.checked_positives(connection, subject, detector)
        checked = replace(checked, population=max(len(positives), checked.judged))
    return Findings(cells, evidence, area, checked, missed, ways)


def _one_for_each_cell(sites: pl.DataFrame, subject: Subject) -> pl.DataFrame:
    """Let the best-scoring detection stand for all that are linked to it, whatever people said of them.

    Choosing by the verdicts would bias the sample. It is a cell if any of them has been confirmed.
    """
    chains, _ = linked(sites, subject.brain, subject.require_detections())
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


def _tally(units: pl.DataFrame, drawn: Drawn, parts: int) -> Tally:
    seen = np.full(len(units), Seen.NEVER)
    judged = np.flatnonzero(units["verdict"].is_not_null())
    sampled = match_points(laid_out(units[judged]), laid_out(drawn.items), SAME_CANDIDATE_PX) >= 0
    earlier = units["known_at"].to_numpy()[judged] < drawn.at
    seen[judged] = np.select([earlier, sampled], [Seen.EARLIER, Seen.SAMPLED], Seen.LATER)
    return Tally.of(
        parts,
        units["part"].to_numpy(),
        seen,
        units["verdict"].fill_null(0).to_numpy(),
        units["vague"].to_numpy(),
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
