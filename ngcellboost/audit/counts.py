"""The corrected count: the cells that people have seen, and those that the samples imply."""

from dataclasses import dataclass

import numpy as np

from ngcellboost.audit.intervals import Estimate, Estimates, Numbers, rare_total, summed
from ngcellboost.audit.judged import Tally, unjudged_cells
from ngcellboost.audit.misses import NONE_MISSED, Ground, Search, unfound, unfound_by_region


@dataclass(frozen=True)
class Evidence:
    """All that is known of a brain, part by part."""

    known: Numbers
    """The cells that people have confirmed. One that they are tied on, or cannot tell, is half a cell."""
    undecided: Numbers
    """How many such halves there are. Each may yet be settled either way."""
    positive: Tally
    unsure: Tally
    search: Search
    ground: Ground

    @property
    def swept(self) -> bool:
        """People have searched every section completely."""
        return not (self.ground.unswept_area.any() or self.ground.unswept_detections.any())


def terms(evidence: Evidence, regions: Numbers) -> dict[str, Estimates | None]:
    """Return what each region's count is the sum of. What has not been measured is None."""
    known, doubt = regions @ evidence.known, regions @ evidence.undecided / 2
    missed = NONE_MISSED if evidence.swept else unfound(evidence.search) if evidence.search.measured else None
    return {
        "known": Estimates(known, known - doubt, known + doubt),
        "positive": unjudged_cells(evidence.positive, regions) if evidence.positive.measured else None,
        "unsure": unjudged_cells(evidence.unsure, regions) if evidence.unsure.measured else None,
        "missed": unfound_by_region(missed, evidence.ground, regions) if missed else None,
    }


def found_cells(evidence: Evidence, known: float, called: float) -> Estimate:
    """Return the cells among the positive and unsure candidates, of which people have confirmed `known`.

    Until both classes are sampled, the detector's word is taken for the others: it has `called` so many cells.
    """
    if not (evidence.positive.measured and evidence.unsure.measured):
        return Estimate.exactly(known + called)
    everywhere = np.ones((1, len(evidence.known)))
    rest = summed(unjudged_cells(tally, everywhere) for tally in (evidence.positive, evidence.unsure)).at(0)
    return Estimate(known + rest.value, max(known + rest.low, 0), known + rest.high)


def corrected_counts(evidence: Evidence, regions: Numbers) -> Estimates | None:
    """Return each region's count, with limits in whole cells; or None until every term has been measured."""
    found = terms(evidence, regions)
    measured = [term for term in found.values() if term is not None]
    return _whole(summed(measured)) if len(measured) == len(found) else None


def scaled_counts(observed: Estimates, by_section: Numbers, scale: float) -> Estimates:
    """Return each region's count in all sections, of which one in `scale` was imaged at even steps.

    `by_section` has a row for each region and a column for each imaged section. The interval adds the
    error of sampling sections: Gundersen and Jensen's, in its cautious form for counts that change abruptly.
    """
    noise = by_section.sum(axis=1)
    a, b, c = ((by_section[:, lag:] * by_section[:, : -lag or None]).sum(axis=1) for lag in range(3))
    steps = np.maximum(3 * (a - noise) - 4 * b + c, 0) / 12
    between = rare_total((scale - 1) * observed.value, scale * (scale - 1) * (noise + steps), scale - 1)
    errors = Estimates(*(observed.value + scale * (limit - observed.value) for limit in observed))
    return _whole(summed([errors, between]))


def _whole(counts: Estimates) -> Estimates:
    return Estimates(counts.value, np.floor(counts.low + 1e-6).clip(0), np.ceil(counts.high - 1e-6) + 0.0)
