"""Audit a brain: how wrong is the detector, is the brain done, and how many cells does each region have?"""

import logging
import math
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from ngcellboost.audit import rates
from ngcellboost.audit.counts import Evidence, corrected_counts, terms
from ngcellboost.audit.decision import Decision, Limits, decide
from ngcellboost.audit.intervals import Estimate
from ngcellboost.audit.sampling import first_search
from ngcellboost.errors import InputError
from ngcellboost.formats.tables import write_csv
from ngcellboost.project.detections import Detections
from ngcellboost.project.detectors import Detector
from ngcellboost.project.files import replacing
from ngcellboost.project.folder import Project
from ngcellboost.project.names import SIGNAL
from ngcellboost.workflows.counting.evidence import Findings, findings
from ngcellboost.workflows.counting.region_map import RegionMap
from ngcellboost.workflows.counting.region_rows import table_rows
from ngcellboost.workflows.counting.survey import Survey, survey
from ngcellboost.workflows.counting.table import Series, count_table, series_of
from ngcellboost.workflows.counting.work import Work, work_of
from ngcellboost.workflows.workbench import Subject, Workbench

log = logging.getLogger(__name__)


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


def scorer_of(project: Project, detections: Detections) -> Detector | None:
    return Detector.open(project, detections.record.generation) if detections.record.generation else None


def audit_brain(bench: Workbench, name: str, marker: str = SIGNAL) -> Audit:
    project, subject = bench.project, bench.subject(name, marker)
    detections = subject.require_detections()
    if not detections.record.sections:
        raise InputError(f"Every section of {name} is skipped: run `ngcellboost detect {name} --skip none`.")
    detector, regions = scorer_of(project, detections), RegionMap.of(bench.store, subject.brain)
    with bench.store.reading() as connection:
        read = survey(connection, subject.brain, marker, detections, detector)
        found = findings(connection, subject, detector, read, regions)
    evidence, (rows, holds) = found.evidence, table_rows(regions)
    counts = count_table(project, subject, regions, rows, holds, found)
    corrected = corrected_counts(evidence, holds[:1])
    count = corrected and corrected.at(0)
    fields = int(evidence.search.strata.sum())
    first_fields = first_search(fields, len(detections.record.sections))
    limits = Limits(**project.settings.tolerances.model_dump())
    decision = decide(evidence, holds[0], count, found.checked, found.missed, limits, first_fields)
    return Audit(
        subject,
        detector,
        read,
        regions,
        _to_draw(decision, evidence, detections),
        _rates(found, read, detections) if detector else ErrorRates(None, None, None, None, None),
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
        work_of(read.labels, detections, count or Estimate(*[float(counts["merged"][0])] * 3)),
        {name: term and term.at(0) for name, term in terms(evidence, holds[:1]).items()},
        counts,
        dict.fromkeys(sorted(detections.record.sections), 0)
        | dict(found.cells.table["section"].value_counts().rows()),
        series_of(project, subject),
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


def _rates(found: Findings, read: Survey, detections: Detections) -> ErrorRates:
    wrong, positives = rates.wrong_positives(found.checked), detections.counts["positive"]
    called_cells = len(read.sites.filter("is_cell", pl.col("class") != "positive"))
    others = sum(detections.counts.values()) - positives - called_cells
    return ErrorRates(
        wrong,
        wrong and rates.false_positives(wrong, positives, others),
        rates.miss_rate(found.missed),
        **{name: rates.miss_rate_of_kind(found.missed, *way) for name, way in found.ways.items()},
    )


def project_counts(project: Project) -> pl.DataFrame:
    """Return one tidy table: a row for each brain, marker, region and side."""
    tables = []
    with Workbench(project) as bench:
        for brain in project.brains():
            markers = [marker for marker in brain.record.channels if Detections.find(brain, marker)]
            if not markers:
                log.warning("%s is left out: it has no candidates yet.", brain.name)
            for marker in markers:
                found = audit_brain(bench, brain.name, marker)
                if not (found.detector or found.counts["raw"].sum()):
                    log.warning("%s of %s is left out: no detector has scored it.", marker, brain.name)
                    continue
                about = {"brain": brain.name, "marker": marker}
                state = {
                    "generation": found.detector and found.detector.name,
                    "verdict": found.decision.answer.value,
                }
                tables.append(
                    found.counts.select(
                        *(pl.lit(value, pl.String).alias(key) for key, value in about.items()),
                        pl.exclude("depth"),
                        section_scale=pl.lit(found.series.scale, pl.Float64),
                        **{key: pl.lit(value, pl.String) for key, value in state.items()},
                    )
                )
    if not tables:
        raise InputError("No brain has cells to count yet: see `ngcellboost status` for the next step.")
    return pl.concat(tables, how="diagonal_relaxed")


def write_counts(project: Project, path: Path | str) -> int:
    """Write the table of all brains as CSV, and return its rows."""
    path = Path(path)
    if path.suffix.lower() != ".csv" or path.is_dir():
        raise InputError(f"{path} is not the name of a CSV file: end it in .csv.")
    table = project_counts(project)
    with replacing(path) as temporary:
        write_csv(temporary, [table.with_columns(pl.col(pl.Float64).round_sig_figs(8))])
    log.info("Wrote the counts of %s to %s.", ", ".join(table["brain"].unique().sort()), path)
    if unaudited := table.filter(pl.col("corrected").is_null())["brain"].unique().sort().to_list():
        log.warning(
            "No corrected counts yet for %s: `ngcellboost report BRAIN` says why.", ", ".join(unaudited)
        )
    return len(table)
