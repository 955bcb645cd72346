"""Is this brain done? Accept it, retrain the detector, or review so many more."""

from dataclasses import dataclass, replace

import numpy as np

from ngcellboost.audit.counts import Evidence, terms
from ngcellboost.audit.intervals import Estimate, Numbers
from ngcellboost.audit.judged import Tally
from ngcellboost.audit.misses import unfound
from ngcellboost.audit.rates import Answer, Checked, Missed, answer, miss_rate, more_needed, wrong_positives
from ngcellboost.audit.sampling import FEWEST_FIELDS, MOST_FIELDS

FIRST_VERDICTS = 250
MOST_VERDICTS = 2_000


@dataclass(frozen=True)
class Tolerances:
    wrong_positives: float
    missed_cells: float
    count_margin: float


@dataclass(frozen=True)
class Decision:
    answer: Answer
    checks: dict[str, Answer]
    """The answer that each tolerance gives by itself."""
    positives: int = 0
    unsure: int = 0
    fields: int = 0
    """How many more of each are expected to make the answer clear."""


def count_margin(count: Estimate) -> float:
    """Return the longer side of a count's interval, as a share of the count."""
    return max(count.high - count.value, count.value - count.low) / max(count.value, 1)


def decide(
    evidence: Evidence,
    brain: Numbers,
    count: Estimate | None,
    checked: Checked,
    missed: Missed,
    tolerances: Tolerances,
    first_fields: int,
) -> Decision:
    """`brain` has a 1 for each part that counts. `first_fields` is the size of a first search."""
    narrow = count is not None and count_margin(count) <= tolerances.count_margin
    checks = {
        "wrong_positives": answer(wrong_positives(checked), tolerances.wrong_positives),
        "missed_cells": answer(miss_rate(missed), tolerances.missed_cells),
        "count_margin": Answer.ACCEPT if narrow else Answer.REVIEW,
    }
    # A detector's errors do not matter where people have put every one of them right.
    if not evidence.positive.unjudged.any():
        checks["wrong_positives"] = Answer.ACCEPT
    if evidence.swept:
        checks["missed_cells"] = Answer.ACCEPT
    if Answer.RETRAIN in checks.values():
        return Decision(Answer.RETRAIN, checks)
    if Answer.REVIEW not in checks.values():
        return Decision(Answer.ACCEPT, checks)

    needs = _for_the_count(evidence, brain, count, tolerances, first_fields) if not narrow else {}
    if checks["wrong_positives"] is Answer.REVIEW:
        needs["positives"] = max(
            needs.get("positives", 0), _more_positives(checked, tolerances.wrong_positives)
        )
    if checks["missed_cells"] is Answer.REVIEW and evidence.search.measured:
        more = more_needed(
            lambda effort: answer(miss_rate(missed, effort), tolerances.missed_cells) is not Answer.REVIEW,
            *_fields_done_and_left(evidence),
        )
        needs["fields"] = max(needs.get("fields", 0), more)
    return Decision(Answer.REVIEW, checks, **needs)


def _more_positives(checked: Checked, tolerance: float) -> int:
    left = min(checked.population - checked.judged, MOST_VERDICTS)
    if checked.judged < 20:
        return int(min(FIRST_VERDICTS - checked.judged, left))
    return more_needed(
        lambda effort: answer(wrong_positives(checked.grown(effort)), tolerance) is not Answer.REVIEW,
        checked.judged,
        left,
    )


def _fields_done_and_left(evidence: Evidence) -> tuple[float, float]:
    done = len(evidence.search.stratum)
    return done, min(evidence.search.strata.sum() - done, MOST_FIELDS)


def _for_the_count(
    evidence: Evidence, brain: Numbers, count: Estimate | None, tolerances: Tolerances, first_fields: int
) -> dict[str, int]:
    """Ask for each term that is not measured; or else for more of the one that widens the count most."""
    tallies = {"positives": evidence.positive, "unsure": evidence.unsure}
    if count is None:
        needs = {n: int(min(FIRST_VERDICTS, t.unjudged.sum())) for n, t in tallies.items() if not t.measured}
        searched = evidence.swept or evidence.search.measured
        return (
            needs
            if searched
            else needs | {"fields": max(first_fields - len(evidence.search.stratum), FEWEST_FIELDS)}
        )

    def reach(term: Estimate) -> float:
        return max(term.high - term.value, term.value - term.low)

    def reaches(name: str, effort: float) -> float:
        if name == "fields":
            return 0 if evidence.swept else reach(unfound(evidence.search, effort=effort))
        term = terms(replace(evidence, positive=_grown(tallies[name], effort)), brain[None])["positive"]
        return reach(term.at(0)) if term else 0

    now = {name: reaches(name, 1) for name in (*tallies, "fields")}
    widest = max(now, key=now.__getitem__)
    if evidence.undecided @ brain / 2 > now[widest]:
        return {}
    allowed, others = tolerances.count_margin * count.value, sum(r**2 for n, r in now.items() if n != widest)
    # If the other terms leave no room, this one is brought down to an even share, and they come next.
    target = np.sqrt(max(allowed**2 - others, allowed**2 / len(now)))
    if widest == "fields":
        done, left = _fields_done_and_left(evidence)
    else:
        done, left = tallies[widest].sampled.sum(), min(tallies[widest].unjudged.sum(), MOST_VERDICTS)
    return {widest: more_needed(lambda effort: reaches(widest, effort) <= target, done, left)}


def _grown(tally: Tally, effort: float) -> Tally:
    left = max(1 - (effort - 1) * tally.sampled.sum() / max(tally.unjudged.sum(), 1), 0)
    sample = {name: effort * getattr(tally, name) for name in ("sampled", "sampled_cells", "sampled_vague")}
    return replace(tally, unjudged=left * tally.unjudged, **sample)
