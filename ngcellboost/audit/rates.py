"""A detector's error rates on one brain, and whether they are good enough."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from ngcellboost.audit.intervals import Estimate, running_share
from ngcellboost.audit.misses import NONE_MISSED, WATCHED_TAIL, Search, unfound

EFFORTS = 1.15 ** np.arange(1, 60)
"""The multiples of the work so far that are tried, to see which would make the answer clear."""


class Answer(StrEnum):
    ACCEPT = "accept"
    RETRAIN = "retrain"
    REVIEW = "review"


@dataclass(frozen=True)
class Checked:
    """A random sample of the sure positives that the detector was not trained on."""

    population: float
    judged: float
    wrong: float
    """A tie counts as half, and so does a candidate on which nobody could tell."""
    vague: float = 0.0
    """The candidates on which nobody could tell."""

    def grown(self, effort: float) -> "Checked":
        """Foresee a larger sample. That no error has been seen yet does not promise that none will be."""
        effort = min(effort, self.population / self.judged)
        wrong = self.wrong + (effort - 1) * self.judged * (self.wrong + 0.5) / (self.judged + 1)
        return Checked(self.population, effort * self.judged, wrong, effort * self.vague)


def wrong_positives(checked: Checked) -> Estimate | None:
    """Return the share of the sure positives that are not cells. It may be watched as verdicts come in."""
    if not checked.judged:
        return None
    best, worst = (
        running_share(wrong, checked.judged, checked.population)
        for wrong in (checked.wrong - checked.vague / 2, checked.wrong + checked.vague / 2)
    )
    return Estimate(checked.wrong / checked.judged, best.low, worst.high)


def false_positives(wrong: Estimate, positives: float, other_candidates: float) -> Estimate:
    """Return the share of the candidates that are not cells which were called positive, as the paper does.

    `other_candidates` are those that are neither cells nor positive.
    """
    counts = (positives * share for share in wrong)
    return Estimate(*(count / max(count + other_candidates, 1e-12) for count in counts))


@dataclass(frozen=True)
class Missed:
    """The misses of one kind, or of both, among the cells that the detector was not trained on."""

    known: float
    search: Search | None
    """None if every section has been swept."""
    others: Estimate
    """The cells that are not such misses."""


def miss_rate(missed: Missed, effort: float = 1.0) -> Estimate | None:
    """Return the share of the cells that were missed. It may be watched as fields come in."""
    if missed.search and not missed.search.measured:
        return None
    rest = unfound(missed.search, WATCHED_TAIL, effort) if missed.search else NONE_MISSED
    if not missed.known + rest.value + missed.others.value:
        return None
    pairs = (rest.value, missed.others.value), (rest.low, missed.others.high), (rest.high, missed.others.low)
    return Estimate(*((missed.known + n) / max(missed.known + n + others, 1e-12) for n, others in pairs))


def miss_rate_of_kind(missed: Missed, known: float, search: Search | None) -> Estimate | None:
    """Return the share of the cells that were missed in one way. The shares of all ways add up."""
    rest = [unfound(s).value if s else 0 for s in (missed.search, search)]
    other_ways = missed.known + rest[0] - known - rest[1]
    others = Estimate(*(max(n + other_ways, 0) for n in missed.others))
    return miss_rate(replace(missed, known=known, search=search, others=others))


def answer(rate: Estimate | None, tolerance: float) -> Answer:
    """The answer is clear once the whole interval lies on one side of the tolerance."""
    if rate and rate.high <= tolerance:
        return Answer.ACCEPT
    return Answer.RETRAIN if rate and rate.low > tolerance else Answer.REVIEW


def more_needed(clear_at: Callable[[float], bool], done: float, most: float) -> int:
    """Return how many more items, up to `most`, would make the answer clear if they were like the `done`."""
    efforts = (effort for effort in EFFORTS if (effort - 1) * done < most and clear_at(effort))
    more = (next(efforts, math.inf) - 1) * done
    return int(most if more >= most else min(10 * math.ceil(more / 10), most))
