"""An audit in sentences, for the report and the command line."""

from collections.abc import Iterator

from ngcellboost.audit.agreement import SIGNIFICANCE
from ngcellboost.audit.intervals import Estimate
from ngcellboost.audit.rates import Answer
from ngcellboost.project.settings import ToleranceSettings
from ngcellboost.reports.page import p_value, percent
from ngcellboost.workflows.counting.agreement import Agreement
from ngcellboost.workflows.counting.audit import Audit
from ngcellboost.workflows.plurals import counted

RATES = {"wrong_positives": "sure positives were wrong", "missed_cells": "cells were missed"}


def _rate(rate: Estimate) -> str:
    limits = percent(rate.low), percent(rate.high)
    return percent(rate.value) + (f" ({' to '.join(limits)})" if limits[0] != limits[1] else "")


def headline(audit: Audit) -> str:
    decision = audit.decision
    if decision.answer is not Answer.REVIEW:
        return decision.answer.value.capitalize()
    if audit.detector is None:
        return "Train a detector"
    verdicts = decision.positives + decision.unsure
    more = [
        counted(n, f"more {unit}") for n, unit in ((verdicts, "candidate"), (decision.fields, "field")) if n
    ]
    return (
        f"Review {' and '.join(more)}"
        if more
        else f"Review {counted(audit.basis.undecided, 'undecided candidate')}"
    )


def reasons(audit: Audit, tolerances: ToleranceSettings) -> Iterator[str]:
    """Say why the verdict is what it is, and what to do."""
    yield from _reasons(audit, tolerances)
    if undecided := audit.basis.undecided:
        yield (
            f"People are tied, or cannot tell, on {counted(undecided, 'candidate')}, which widens the interval: "
            "a disagreements task, or a colleague's verdicts, would narrow it."
        )


def _reasons(audit: Audit, tolerances: ToleranceSettings) -> Iterator[str]:
    decision, basis = audit.decision, audit.basis
    if decision.answer is Answer.ACCEPT:
        if basis.swept and not basis.positives_unjudged + basis.unsure_unjudged:
            yield "People have searched every section and judged every detection, so nothing is left to estimate."
            return
        yield "The errors that remain, and the count's interval, are within the tolerances."
        measured = [
            f"{_rate(rate)} of the {what}"
            for key, what in RATES.items()
            if (rate := getattr(audit.rates, key))
        ]
        if measured:
            yield f"Before people's corrections, {', and '.join(measured)}."
        return
    if audit.detector is None:
        yield "No detector has scored this brain, so only the cells that people confirmed are counted."
        return
    for check, what in RATES.items():
        rate, tolerance = getattr(audit.rates, check), getattr(tolerances, check)
        if rate and decision.checks[check] is decision.answer:
            than = "more than" if decision.answer is Answer.RETRAIN else "which may be more or less than"
            yield f"{_rate(rate)} of the {what}, {than} the {100 * tolerance:g}% tolerated."
            if decision.answer is Answer.REVIEW and rate.value > tolerance:
                yield "Retraining now may be less work than making sure."
    if decision.answer is Answer.RETRAIN:
        yield "Train on what this audit found, and then audit the new detector with a new sample."
        return
    if None in audit.terms.values():
        yield f"{audit.detector.name} has not been fully audited on this brain."
    elif decision.checks["count_margin"] is Answer.REVIEW:
        yield f"The count's interval reaches further than the {100 * tolerances.count_margin:g}% tolerated."
    wanted = ((decision.positives, "positive"), (decision.unsure, "unsure"))
    if classes := " and ".join(f"{number:,} {name}" for number, name in wanted if number):
        yield f"Judge {classes} candidates in a quality control task."
    if decision.fields:
        yield f"Sweep {counted(decision.fields, 'random field')} in a search for misses, or unaided."


def notes(audit: Audit) -> Iterator[str]:
    """Say what a reader must know of the table of counts."""
    series, regions = audit.series, audit.regions
    spacing_um = audit.subject.brain.record.section_spacing_um
    yield audit.merging
    if series.step > 1:
        yield f"Only one section in {series.step} was imaged."
    if spacing_um and series.thickness_um and series.thickness_um < spacing_um:
        yield f"The sections are {series.thickness_um:g} um thick, and their numbers are {spacing_um:g} um apart."
    if series.missing:
        yield f"The series lacks {counted(series.missing, 'section')}."
    if skipped := audit.subject.require_detections().record.skipped:
        yield f"Skipped, and so not counted: section {', '.join(map(str, skipped))}."
    if series.scale > 1:
        yield (
            f"The observed counts are of {counted(series.sections, 'section')}; the scaled ones are {series.scale:.3g} "
            "times as large. Scaling counts a cell that a cut divides in both of its sections."
        )
    if regions.midlines and not regions.hemispheres:
        yield "Left is the image's left of the midline, or above one that lies flat."
        if spacing_um and (without := len(set(regions.brain.sections) - regions.midlines.keys())):
            yield f"The nearest section's midline serves for the {counted(without, 'section')} without one."
    if regions.outlines:
        yield "An outlined region is counted only in the sections where it is outlined."
    if regions.excluded:
        yield "Cells in excluded tissue have a row of their own, and are in no other."


def agreement_findings(agreement: Agreement) -> Iterator[str]:
    for one in agreement.annotators:
        if one.stands_out:
            yield (
                f"{one.name} is far {one.stands_out} than the others, calling {counted(one.cells, 'cell')} "
                f"where they call {one.others:,.0f} on average."
            )
    if len(agreement.pairs) == 1 and (pair := agreement.pairs[0]).stricter:
        yield (
            f"{pair.stricter} is systematically stricter, and said no in {max(pair.only_first, pair.only_second):,} "
            f"of the {pair.only_first + pair.only_second:,} disagreements ({p_value(pair.stricter_p)})."
        )
    if len(agreement.annotators) > 2 and (alpha := agreement.alpha):
        yield f"Over all annotators, Krippendorff's alpha is {alpha.value:.3f} ({alpha.low:.3f} to {alpha.high:.3f})."
    if (p := agreement.unsure_p) is not None:
        rate = {row.name: percent(row.rate.value) for row in agreement.by_class}
        start = (
            "Disagreement gathers" if p < SIGNIFICANCE else "There is no clear sign that disagreement gathers"
        )
        yield (
            f"{start} among the unsure: people differ on {rate['unsure']} of those, "
            f"and on {rate['positive']} of the sure positives ({p_value(p)})."
        )
