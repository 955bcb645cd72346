"""Audit a brain: how wrong is the detector, is the brain done, and how many cells does each region have?"""

import math
from dataclasses import dataclass, replace

import polars as pl

from ngcellboost.audit import rates
from ngcellboost.audit.counts import Evidence, corrected_counts, terms
from ngcellboost.audit.decision import Decision, Tolerances, decide
from ngcellboost.audit.intervals import Estimate
from ngcellboost.audit.sampling import first_search
from ngcellboost.project.detections import Detections
from ngcellboost.project.detectors import Detector
from ngcellboost.project.names import SIGNAL
from ngcellboost.workflows.counting.cells import counted_sections
from ngcellboost.workflows.counting.evidence import Findings, findings
from ngcellboost.workflows.counting.markers import shared_cells
from ngcellboost.workflows.counting.region_map import RegionMap
from ngcellboost.workflows.counting.region_rows import table_rows
from ngcellboost.workflows.counting.spool import spooling
from ngcellboost.workflows.counting.survey import Survey, scorer_of, survey
from ngcellboost.workflows.counting.table import Series, count_table, series_of
from ngcellboost.workflows.counting.work import Work, work_of
from ngcellboost.workflows.workbench import Subject, Workbench


@dataclass(frozen=True)
class ErrorRates:
    """The detector's own, before people's corrections, on what it was not trained on. None is not measured."""

    wrong_positives: Estimate | None
    false_positives: Estimate | None
    missed_cells: Estimate | None
    no_candidate: Estimate | None
    scored_negative: Estimate | None


@dataclass(frozen=True)
class Basis:
    """How much the figures rest on."""

    positives_judged: int
    positives_wrong: float
    unsure_sampled: int
    positives_unjudged: int
    unsure_unjudged: int
    fields_searched: int
    fields: int
    misses_found: float
    undecided: int
    """The candidates on which people are tied, or cannot tell."""
    swept: bool
    """Every section has been searched completely."""


@dataclass(frozen=True)
class Audit:
    subject: Subject
    detector: Detector | None
    survey: Survey
    regions: RegionMap
    decision: Decision
    rates: ErrorRates
    basis: Basis
    work: Work
    terms: dict[str, Estimate | None]
    """What the whole brain's corrected count is the sum of."""
    counts: pl.DataFrame
    cells_by_section: dict[int, int]
    series: Series
    merging: str


def audit_brain(bench: Workbench, name: str, marker: str = SIGNAL) -> Audit:
    project, subject = bench.project, bench.subject(name, marker)
    detections = subject.require_detections()
    sections, series = counted_sections(subject.brain, detections), series_of(project, subject)
    detector, regions = scorer_of(project, detections), RegionMap.of(bench.store, subject.brain)
    with spooling() as spool:
        with bench.store.reading() as connection:
            read = survey(connection, subject.brain, marker, detections, detector, sections, spool)
            found = findings(connection, subject, detector, read, spool, regions)
        shared = shared_cells(project, subject, spool, regions)
    evidence, (rows, holds) = found.evidence, table_rows(regions)
    counts = count_table(subject, series, regions, rows, holds, found, shared)
    corrected = corrected_counts(evidence, holds[:1])
    count = corrected and corrected.at(0)
    fields = int(evidence.search.strata.sum())
    first_fields = first_search(fields, len(sections))
    tolerances = Tolerances(**project.settings.tolerances.model_dump())
    decision = decide(evidence, holds[0], count, found.checked, found.missed, tolerances, first_fields)
    return Audit(
        subject,
        detector,
        read,
        regions,
        _to_draw(decision, evidence, detections),
        _rates(found, detections) if detector else ErrorRates(None, None, None, None, None),
        Basis(
            int(found.checked.judged),
            found.checked.wrong,
            int(evidence.unsure.sampled.sum()),
            int(evidence.positive.unjudged.sum()),
            int(evidence.unsure.unjudged.sum()),
            len(evidence.search.stratum),
            fields,
            found.missed.known if evidence.swept else float(evidence.search.misses.sum()),
            int(evidence.undecided.sum()),
            evidence.swept,
        ),
        work_of(read.labels, detections, count or Estimate.exactly(float(counts["merged"][0]))),
        {name: term and term.at(0) for name, term in terms(evidence, holds[:1]).items()},
        counts,
        dict.fromkeys(sections, 0) | dict(found.cells.merged.group_by("section").agg(pl.sum("count")).rows()),
        series,
        found.cells.merging,
    )


def _to_draw(decision: Decision, evidence: Evidence, detections: Detections) -> Decision:
    """A new task draws from everything, the judged too, so it must be larger than the answers that are lacking."""

    def drawn(needed: int, size: float, left: float) -> int:
        return int(min(math.ceil(needed * size / max(left, 1)), size))

    search = evidence.search
    return replace(
        decision,
        positives=drawn(
            decision.positives, detections.counts.get("positive", 0), evidence.positive.unjudged.sum()
        ),
        unsure=drawn(decision.unsure, detections.counts.get("unsure", 0), evidence.unsure.unjudged.sum()),
        fields=drawn(decision.fields, search.strata.sum(), search.strata.sum() - len(search.stratum)),
    )


def _rates(found: Findings, detections: Detections) -> ErrorRates:
    wrong, positives = rates.wrong_positives(found.checked), detections.counts["positive"]
    called_cells = int(found.cells.raw.filter(pl.col("class") != "positive")["count"].sum())
    others = sum(detections.counts.values()) - positives - called_cells
    return ErrorRates(
        wrong,
        wrong and rates.false_positives(wrong, positives, others),
        rates.miss_rate(found.missed),
        **{name: rates.miss_rate_of_kind(found.missed, *way) for name, way in found.ways.items()},
    )
