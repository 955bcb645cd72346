"""The intervals that every figure of an audit is built from. All are two-sided, at 95%."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import brentq
from scipy.special import betaincinv, betaln, gammaincinv, ndtri, stdtrit

Numbers = NDArray[np.float64]

TAIL = 0.025
Z = float(ndtri(1 - TAIL))
EXPECTED_ERRORS = (1.0, 6.0)
"""A beta distribution of likely error rates. It decides where `running_share` is narrowest, not whether it holds."""


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float

    @classmethod
    def exactly(cls, value: float) -> Self:
        return cls(value, value, value)

    def __iter__(self) -> Iterator[float]:
        return iter((self.value, self.low, self.high))


class Estimates(NamedTuple):
    """One estimate for each of several regions."""

    value: Numbers
    low: Numbers
    high: Numbers

    def at(self, index: int) -> Estimate:
        return Estimate(*(float(column[index]) for column in self))


def around(value: Numbers, low: Numbers, high: Numbers) -> Estimates:
    """Return the limits, stretched where they do not hold the value."""
    return Estimates(value, np.minimum(low, value), np.maximum(high, value))


def summed(terms: Iterable[Estimates]) -> Estimates:
    """Add independent estimates. The distances to their limits add in squares, each side by itself."""
    value, low, high = np.stack([np.stack(term) for term in terms], axis=1)
    total = value.sum(axis=0)
    return Estimates(total, total - np.hypot.reduce(value - low), total + np.hypot.reduce(high - value))


def share(hits: int, trials: int) -> Estimate:
    """Return Clopper and Pearson's exact interval, for a sample whose size was fixed beforehand."""
    low = betaincinv(hits, trials - hits + 1, TAIL) if hits else 0
    high = betaincinv(hits + 1, trials - hits, 1 - TAIL) if hits < trials else 1
    return Estimate(hits / trials, float(low), float(high))


def running_share(hits: float, trials: float, population: float) -> Estimate:
    """Return the share of hits in a population, from a sample drawn from it without replacement.

    The interval is a confidence sequence: with a chance of 95% it holds the truth after *every* draw,
    so it may be watched, and the sample stopped for any reason. It keeps each share under which the
    sample is at least 5% as likely as under a mixture of all shares, which is Ville's inequality.

    >>> found = running_share(0, 100, 10_000)
    >>> found.low, round(found.high, 3)
    (0.0, 0.057)
    """
    a, b = EXPECTED_ERRORS
    rest, misses = population - trials, trials - hits
    if rest <= 0:
        return Estimate.exactly(hits / trials)
    least = np.log(2 * TAIL) + betaln(a + hits, b + misses) - betaln(a, b)

    def support(unseen: float) -> float:
        """How the sample's log-likelihood exceeds the least, if the rest holds `unseen` hits."""
        likelihood = betaln(unseen + hits + 1, rest - unseen + misses + 1) - betaln(
            unseen + 1, rest - unseen + 1
        )
        return float(likelihood + np.log((population + 1) / (rest + 1)) - least)

    likeliest = rest * hits / trials
    low, high = (
        (hits + (end if support(end) >= 0 else brentq(support, likeliest, end))) / population
        for end in (0, rest)
    )
    return Estimate(hits / trials, low, high)


def fewest_hits(hits: Numbers, trials: Numbers, others: Numbers) -> Numbers:
    """Return the lower limit of the hits among `others` that were not sampled.

    This is the exact hypergeometric limit, with a beta distribution for the beta-binomial one.
    The upper limit is `others` less the lower limit of the misses.
    """
    mean = np.maximum(hits, 1e-9) / (trials + 1)
    strength = np.maximum((trials + 2) / (1 + (trials + 1) / np.maximum(others, 1)) - 1, 1e-3)
    limit: Numbers = np.floor(others * betaincinv(mean * strength, (1 - mean) * strength, TAIL) + 0.25)
    return limit


def gamma_quantile(mean: ArrayLike, variance: ArrayLike, level: float) -> Numbers:
    scale = np.maximum(variance, 1e-12) / np.maximum(mean, 1e-12)
    quantile: Numbers = scale * gammaincinv(np.maximum(mean, 1e-12) / scale, level)
    return quantile


def rare_total(total: ArrayLike, variance: ArrayLike, weight: ArrayLike, tail: float = TAIL) -> Estimates:
    """Return Fay and Feuer's gamma interval for a weighted count of rare things.

    The upper limit allows for one more of them, at the greatest `weight`. So finding none proves little.
    """
    total, variance, weight = (np.atleast_1d(np.asarray(v, float)) for v in (total, variance, weight))
    high = gamma_quantile(total + weight, variance + weight * (weight + 1), 1 - tail)
    return around(total, gamma_quantile(total, variance, tail), np.where(total + weight > 0, high, 0))


def ratio(tops: Numbers, bottoms: Numbers) -> Estimate | None:
    """Return the ratio of two sums, with the interval that the spread among their terms gives."""
    count, bottom = len(tops), bottoms.sum()
    if count < 2 or not bottom:
        return None
    value = float(tops.sum() / bottom)
    error = np.std(tops - value * bottoms, ddof=1) * np.sqrt(count) / bottom
    margin = float(stdtrit(count - 1, 1 - TAIL) * error)
    return Estimate(value, max(value - margin, 0), value + margin)
