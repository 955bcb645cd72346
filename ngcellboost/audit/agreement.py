"""How far annotators agree on whether things are cells."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr

from ngcellboost.audit.intervals import TAIL, Estimate, Numbers, Z, share

SIGNIFICANCE = 0.05
RESAMPLES = 2_000


class Table(NamedTuple):
    """What two annotators said of the same things."""

    both_yes: int
    both_no: int
    only_first: int
    only_second: int


def table_of(first: NDArray[np.integer], second: NDArray[np.integer]) -> Table:
    """Votes are 1 for a cell, -1 against, and 0 for none."""
    return Table(
        *(int(((first == a) & (second == b)).sum()) for a, b in ((1, 1), (-1, -1), (1, -1), (-1, 1)))
    )


def kappa_and_error(table: Sequence[float]) -> tuple[float, float]:
    """Return Cohen's kappa, and its standard error by Fleiss, Cohen and Everitt."""
    both_yes, both_no, only_first, only_second = table
    shares = np.array([[both_yes, only_first], [only_second, both_no]]) / sum(table)
    first, second = shares.sum(axis=1), shares.sum(axis=0)
    chance = first @ second
    value = (np.trace(shares) - chance) / (1 - chance)
    influence = np.eye(2) - (1 - value) * np.add.outer(second, first)
    variance = (shares * influence**2).sum() - (shares * influence).sum() ** 2
    return float(value), float(np.sqrt(max(variance, 0) / sum(table)) / (1 - chance))


def kappa(table: Table) -> Estimate | None:
    """Return Cohen's kappa, or None if both gave one and the same answer throughout.

    The interval is that of the table with a half added to each count, so it has a width at full agreement too.

    >>> round(kappa(Table(313, 119, 21, 47)).value, 3)
    0.681
    """
    if sum(table) in (table.both_yes, table.both_no):
        return None
    value = kappa_and_error(table)[0]
    middle, error = kappa_and_error([count + 0.5 for count in table])
    return Estimate(value, max(min(middle - Z * error, value), -1), min(max(middle + Z * error, value), 1))


def strictness_p(table: Table) -> float:
    """McNemar's exact test: are the disagreements one-sided by more than chance?"""
    split = table.only_first + table.only_second
    return min(2 * float(bdtr(min(table.only_first, table.only_second), split, 0.5)), 1) if split else 1


def more_often_p(first: tuple[int, int], second: tuple[int, int]) -> float:
    """Fisher's exact test, one-sided: is the first share higher? Each is given as hits and trials."""
    from scipy.stats import hypergeom  # It takes half a second to load.

    return float(hypergeom.sf(first[0] - 1, first[1] + second[1], first[0] + second[0], first[1]))


def holm(p_values: Sequence[float]) -> list[float]:
    """Correct for the number of tests, so that many pairs do not make one look different."""
    order = np.argsort(p_values)
    corrected = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1)).clip(0, 1)
    return [float(p) for p in corrected[np.argsort(order)]]


def f1(matched: int, unmatched: int) -> Estimate | None:
    """Return the F1 of two sets of marks. It is a function of the share of the places that both marked."""
    if not matched + unmatched:
        return None
    return Estimate(*(2 * both / (1 + both) for both in share(matched, matched + unmatched)))


def alpha(votes: NDArray[np.integer]) -> Estimate | None:
    """Return Krippendorff's alpha of a row of votes for each thing, with a bootstrap interval.

    Unlike Fleiss' kappa, it lets each thing have its own annotators.
    """
    yes, no = (votes > 0).sum(axis=1), (votes < 0).sum(axis=1)
    base = votes.shape[1] + 1
    kinds, counts = np.unique((yes * base + no)[yes + no >= 2], return_counts=True)
    yes, no = np.divmod(kinds, base)
    if not (yes.any() and no.any()):
        return None
    resampled = np.random.default_rng(0).multinomial(counts.sum(), counts / counts.sum(), RESAMPLES)
    things = np.vstack([counts, resampled]).astype(float)
    expected = (things @ yes) * (things @ no) / (things @ (yes + no) - 1)
    values = 1 - things @ (yes * no / (yes + no - 1)) / np.maximum(expected, 1e-12)
    low, high = np.quantile(values[1:], [TAIL, 1 - TAIL])
    return Estimate(float(values[0]), float(min(low, values[0])), float(max(high, values[0])))


@dataclass(frozen=True)
class Leniency:
    judged: int
    """The things that someone else judged too."""
    cells: int
    others: float
    """How many of the same things the others called cells, on average."""


def leniencies(votes: NDArray[np.integer]) -> list[Leniency]:
    """Compare each column of votes with the others, on the very things that it shares with them."""
    yes, cast = votes > 0, votes != 0
    all_yes, all_cast = yes.sum(axis=1), cast.sum(axis=1)
    found = []
    for own_yes, own_cast in zip(yes.T, cast.T, strict=True):
        rows = own_cast & (all_cast >= 2)
        others: Numbers = (all_yes - own_yes)[rows] / (all_cast[rows] - 1)
        found.append(Leniency(int(rows.sum()), int(own_yes[rows].sum()), float(others.sum())))
    return found
