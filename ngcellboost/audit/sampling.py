"""Stratified random samples whose every item has a known chance of being drawn."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]
SECTIONS_TO_SEARCH = 5
FEWEST_FIELDS, MOST_FIELDS = 6, 10_000
EMPTY_FIELD_COUNT = 0.05
"""Fields without a detection are sampled as if they held this many, since misses may hide there."""


@dataclass(frozen=True)
class Sample:
    """Items in random order, so that any prefix is a simple random sample within each stratum."""

    stratum: NDArray[np.str_]
    rank: Integers
    """Which member of its stratum each item is, counting from 0."""
    chance: NDArray[np.float64]


def draw(populations: Mapping[str, int], wanted: Mapping[str, int], seed: int) -> Sample:
    """Draw without replacement. A stratum smaller than what is wanted of it is taken whole.

    >>> sample = draw({"positive": 1000, "unsure": 2}, {"positive": 5, "unsure": 5}, seed=0)
    >>> sorted(sample.chance.tolist())
    [0.005, 0.005, 0.005, 0.005, 0.005, 1.0, 1.0]
    """
    random = np.random.default_rng(seed)
    sizes = [min(wanted[name], population) for name, population in populations.items()]
    ranks = [
        random.choice(n, size, replace=False) for n, size in zip(populations.values(), sizes, strict=True)
    ]
    chances = np.divide(sizes, np.maximum(list(populations.values()), 1))
    order = random.permutation(sum(sizes))
    strata = np.repeat(list(populations), sizes)
    return Sample(
        strata[order], np.concatenate(ranks).astype(np.int64)[order], np.repeat(chances, sizes)[order]
    )


def locate(ranks: Integers, counts: Integers) -> tuple[Integers, Integers]:
    """Return the part that holds each rank, and its rank there, in a population stored as parts of `counts`."""
    ends = np.cumsum(counts)
    part = np.searchsorted(ends, ranks, side="right")
    return part, ranks - (ends - counts)[part]


def density_strata(counts: Integers) -> dict[str, Integers]:
    """Return the fields of each stratum, given the number of detections in each field.

    The "dense" fields are the fullest ones, which together hold about half of the detections.
    """
    ordered = np.sort(counts)
    middle = max(ordered[np.searchsorted(np.cumsum(ordered), ordered.sum() / 2)], 1)
    strata = {"empty": counts == 0, "sparse": (counts > 0) & (counts < middle), "dense": counts >= middle}
    return {name: np.flatnonzero(members) for name, members in strata.items() if members.any()}


def first_search(fields: int, sections: int) -> int:
    """Return how many of a brain's fields to search at first: five sections' worth, or half of a small brain.

    >>> first_search(270_000, 450), first_search(90, 10), first_search(4, 4)
    (3000, 45, 6)
    """
    return int(np.clip(round(fields * min(SECTIONS_TO_SEARCH / sections, 0.5)), FEWEST_FIELDS, MOST_FIELDS))


def allocate(counts: Integers, strata: Mapping[str, Integers], total: int) -> dict[str, int]:
    """Share `total` fields among strata so that the estimated number of misses varies least.

    This is Neyman's allocation for misses that are Poisson in proportion to the detections. Each stratum
    gets at least two fields if it has them, since its variance cannot be estimated from fewer.
    """
    weights = {name: len(f) * np.sqrt(max(counts[f].mean(), EMPTY_FIELD_COUNT)) for name, f in strata.items()}
    sizes = {name: min(2, len(fields)) for name, fields in strata.items()}
    for _ in range(min(total, len(counts)) - sum(sizes.values())):
        room = [name for name in strata if sizes[name] < len(strata[name])]
        sizes[max(room, key=lambda name: weights[name] ** 2 / (sizes[name] * (sizes[name] + 1)))] += 1
    return sizes
