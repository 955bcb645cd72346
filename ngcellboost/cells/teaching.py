"""Choose what to ask next, and tell when more verdicts have stopped helping."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.floating]
BATCH = 30
STEADY_CHANGE = 0.04
STEADY_ROUNDS = 3


def varied(strength: Values, count: int) -> NDArray[np.intp]:
    """Pick from the strongest to the weakest, in equal ratios of rank: both classes, however rare cells are."""
    order = np.argsort(-strength, kind="stable")
    first = min(max(len(order) / 1000, 1), 10)
    ranks = np.unique(np.geomspace(first, max(len(order), 1), 2 * count).astype(int) - 1)[: len(order)]
    # Shuffled, so that any part of the batch is varied too.
    return order.take(np.random.default_rng(0).permutation(ranks)[:count])


def most_doubtful(scores: Values, count: int) -> NDArray[np.intp]:
    return np.argsort(np.abs(scores), kind="stable")[:count]


def change(before: Values, after: Values) -> float:
    """Return the share of the counted cells that a retraining added or removed."""
    return float(((before > 0) != (after > 0)).sum() / max(((before > 0) | (after > 0)).sum(), 1))


def is_steady(changes: Sequence[float]) -> bool:
    return len(changes) >= STEADY_ROUNDS and float(np.mean(changes[-STEADY_ROUNDS:])) < STEADY_CHANGE
