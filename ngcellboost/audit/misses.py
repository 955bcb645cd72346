"""How many cells the detector missed where nobody has looked, from fields that were drawn at random."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ngcellboost.audit.intervals import TAIL, Estimate, Estimates, Numbers, around, gamma_quantile, rare_total

WATCHED_TAIL = 0.005
"""A search is looked at after every field, so each look must be stricter than a single one."""
BORROWED = 1.5
"""The rest of the brain counts, in a region, for this many misses of the region's own."""
BY_AREA = 0.15
"""The share of the misses that is expected to lie anywhere. The others lie where detections do."""
CLUSTER = 3
NONE_MISSED = Estimate.exactly(0)


@dataclass(frozen=True)
class Search:
    strata: Numbers
    """How many fields each stratum has."""
    stratum: NDArray[np.integer]
    """The stratum of each field that was searched."""
    misses: Numbers
    """The misses in each of those fields that were not known when it was drawn."""
    later: float = 0.0
    """The misses that people have come upon since, outside those fields."""
    distinct: float = 1.0
    """Cells per detection. Below 1, a miss too may show in several sections, and be one cell."""

    @property
    def searched(self) -> Numbers:
        return np.bincount(self.stratum, minlength=len(self.strata)).astype(float)

    @property
    def measured(self) -> bool:
        """Without two fields of every stratum, nothing is known of its spread."""
        return bool(len(self.strata) and (self.searched >= np.minimum(self.strata, 2)).all())

    @property
    def weights(self) -> Numbers:
        """For each stratum, how many unsearched fields a searched one stands for."""
        return (self.strata - self.searched) / np.maximum(self.searched, 1)


def unfound(search: Search, tail: float = TAIL, effort: float = 1.0) -> Estimate:
    """Return the misses that nobody has found. An `effort` of 2 foresees the interval of twice the search."""
    count = np.maximum(search.searched, 1)
    mean = np.bincount(search.stratum, search.misses, len(count)) / count
    squares = np.bincount(search.stratum, (search.misses - mean[search.stratum]) ** 2, len(count))
    # Misses come in clusters, and a few fields may by luck show less spread than even chance gives.
    variance = np.maximum(squares / np.maximum(count - 1, 1), mean)
    cluster = np.where(mean > 0, variance / np.maximum(mean, 1e-12), 1)
    weights = np.maximum(search.strata / (effort * count) - 1, 0)
    total = (search.strata - search.searched) @ mean
    found = rare_total(
        total, (search.strata * weights) @ variance, (weights * cluster).max(initial=0), tail
    ).at(0)
    # A miss is dimmer than a detection, so it shows in no more sections, and in at least one.
    limits = (found.value * search.distinct, found.low * search.distinct, found.high)
    return Estimate(*(max(limit - search.later, 0) for limit in limits))


class Places(NamedTuple):
    part: NDArray[np.integer]
    field: NDArray[np.integer]
    """Which of the searched fields of the sample holds each, or -1."""
    swept: NDArray[np.bool_]
    """Someone has searched there, in the sample or not."""
    amount: NDArray[np.integer] | int = 1
    """How many each row stands for."""


@dataclass(frozen=True)
class Ground:
    """What each part of the brain offers to a search."""

    unswept_detections: Numbers
    unswept_area: Numbers
    searched_detections: Numbers
    """Those in the fields of the sample."""
    misses: Numbers
    """Those in the fields of the sample."""
    weighted_misses: Numbers
    """The same, each times the weight of its field."""

    @classmethod
    def of(cls, parts: int, search: Search, detections: Places, misses: Places, area: Numbers) -> Self:
        """`misses` are those that `search` counts, and `area` is each part's unswept area."""
        weights = search.weights[search.stratum[misses.field]]
        columns: list[tuple[Places, NDArray[Any]]] = [
            (detections, ~detections.swept),
            (detections, detections.field >= 0),
            (misses, np.ones(len(weights))),
            (misses, weights),
        ]
        unswept, *found = (
            np.bincount(places.part, places.amount * each, parts).astype(float) for places, each in columns
        )
        return cls(unswept, area, *found)


def unfound_by_region(total: Estimate, ground: Ground, regions: Numbers) -> Estimates:
    """Share the misses among regions, by their detections, their area and what the search found in them."""
    exposure = (1 - BY_AREA) * _shares(ground.unswept_detections) + BY_AREA * _shares(ground.unswept_area)
    expected = ground.misses.sum() * _shares(ground.searched_detections)
    share = regions @ _shares(exposure * (BORROWED + ground.misses) / (BORROWED + expected))
    own = regions @ ground.misses
    # A region's rate may differ from the brain's, but a region that is the whole brain has nothing to differ from.
    rest = np.clip(1 - share, 0, 1)
    value, middle = share * total.value, share * max(total.value, total.high / 2)
    lower, upper = (
        gamma_quantile(mean, rest * (mean + mean**2 / (BORROWED + own)), level) - mean
        for mean, level in ((value, TAIL), (middle, 1 - TAIL))
    )
    low = value - np.hypot(share * (total.value - total.low), lower)
    high = value + np.hypot(share * (total.high - total.value), upper)
    # A cluster of misses where little was detected is not explained by the rest of the brain.
    direct = np.where(
        (own >= CLUSTER) & (share > 0), np.minimum(regions @ ground.weighted_misses, total.high), 0
    )
    return around(value, np.maximum(low, 0), np.minimum(np.maximum(high, direct), total.high))


def _shares(amounts: Numbers) -> Numbers:
    return amounts / max(float(amounts.sum()), 1e-12)
