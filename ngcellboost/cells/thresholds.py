"""Sure means sure: choose the two thresholds from held-out scores."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit

Values = NDArray[np.floating]
ENOUGH_CELLS = 30
NARROWEST = 1.0
"""Scores this close to zero are always unsure."""


def chance_of_cell(scores: Values, is_cell: NDArray[np.bool_], counts: Values, others: Values) -> Values:
    """Return the chance that each of the `others` scores is a cell's, by Platt's method."""
    cells, rest = counts[is_cell].sum(), counts[~is_cell].sum()
    targets = np.where(is_cell, (cells + 1) / (cells + 2), 1 / (rest + 2))

    def loss(line: Values) -> float:
        odds = line[0] * scores + line[1]
        return float(np.average(np.logaddexp(0, odds) - targets * odds, weights=counts))

    slope, offset = minimize(loss, np.array([1.0, 0.0]), bounds=[(0, 10), (-10, 10)]).x
    # A line fitted to doubtful cases has too fat a tail, and would find many cells among the thousands of plain
    # negatives. No cell is expected below the lowest score that any of enough labelled cells got.
    lowest = scores[is_cell].min() if is_cell.sum() >= ENOUGH_CELLS else -np.inf
    return np.where(others >= lowest, expit(slope * others + offset), 0)


@dataclass(frozen=True)
class Population:
    """Candidates by falling score, with running totals of them and of the cells among them."""

    scores: Values
    candidates: Values
    cells: Values

    @classmethod
    def of(cls, scores: Values, cell_share: Values, counts: Values) -> Self:
        """Each row stands for `counts` candidates, of which `cell_share` are cells."""
        order = np.argsort(-scores, kind="stable")
        totals = (np.r_[0, np.cumsum(values[order])] for values in (counts, counts * cell_share))
        return cls(scores[order].astype(float), *totals)

    def thresholds(self, wrong: float, missed: float) -> tuple[float, float]:
        """Return the scores above which a candidate is positive, and below which it is negative."""
        cuts = np.r_[np.inf, self.scores, -np.inf]
        pure = np.flatnonzero(self.candidates - self.cells <= wrong * self.candidates)[-1]
        enough = np.flatnonzero(self.cells >= (1 - missed) * self.cells[-1])[0]
        # If no positives are pure enough, no score that was seen is sure.
        above = cuts[pure + 1] if pure else self.scores[0] + 1
        return max(float(above), NARROWEST), min(float(cuts[enough]), -NARROWEST)

    def outcome(self, positive_above: float, negative_below: float) -> tuple[float, float, float]:
        """Return the shares of positives that are wrong and of cells scored negative, and the unsure per positive."""
        sure, kept = (self.scores > positive_above).sum(), (self.scores >= negative_below).sum()
        positives = max(self.candidates[sure], 1)
        return (
            float((self.candidates[sure] - self.cells[sure]) / positives),
            float(1 - self.cells[kept] / self.cells[-1]),
            float((self.candidates[kept] - self.candidates[sure]) / positives),
        )


def safe_thresholds(
    scores: Values,
    cell_share: Values,
    counts: Values,
    sections: NDArray[np.integer],
    rates: tuple[float, float],
    labelled_cells: int,
) -> tuple[float, float]:
    """Return thresholds that aim a standard error below the `rates` of wrong positives and of missed cells.

    The labels are only a sample, and errors gather in some sections, so the error is that among sections.
    """
    population = Population.of(scores, cell_share, counts)
    above, below = population.thresholds(*rates)
    positives, cells = counts * (scores > above), counts * cell_share
    aims = []
    for rate, errors, among in zip(
        rates, (positives * (1 - cell_share), cells * (scores < below)), (positives, cells), strict=True
    ):
        errors, among = (np.bincount(sections, values).astype(float) for values in (errors, among))
        total = max(among.sum(), 1)
        between = np.sqrt(((errors - among * errors.sum() / total) ** 2).sum()) / total
        aims.append(max(rate - max(between, np.sqrt(rate * (1 - rate) / labelled_cells)), rate / 2))
    return population.thresholds(*aims)
