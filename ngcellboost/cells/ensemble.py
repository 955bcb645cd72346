"""Thirty bagged XGBoost members.

The examples fall into folds, and each member leaves one fold out. So every example has members that
never saw it, which gives held-out scores with no further training.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ngcellboost.cells.blocks import Floats
from ngcellboost.cells.forest import filled
from ngcellboost.cells.recipe import Preset

MEMBERS = 30
FOLDS = 5
NO_FOLD = -1


@dataclass(frozen=True)
class Boosting:
    rounds: int
    depth: int
    share: float
    """The share of the examples outside its fold that a member is given."""
    parameters: Mapping[str, float]


BOOSTING: dict[Preset, Boosting] = {
    "default": Boosting(100, 3, 0.8, {"eta": 0.12, "colsample_bynode": 0.3}),
    # Four folds of five, and five eighths of those: the paper's random half.
    "paper": Boosting(300, 3, 5 / 8, {"eta": 0.3}),
}


@dataclass(frozen=True)
class Examples:
    names: Sequence[str]
    features: Floats
    is_cell: NDArray[np.bool_]
    weights: NDArray[np.float64]
    folds: NDArray[np.int64]


def member_jobs(examples: Examples, boosting: Boosting, members: int = MEMBERS) -> list[Callable[[], bytes]]:
    """Return one function for each member, which trains it on one core and returns its JSON."""
    features = filled(examples.features)
    return [partial(_train, examples, features, boosting, member) for member in range(members)]


def _train(examples: Examples, features: Floats, boosting: Boosting, member: int) -> bytes:
    import xgboost

    rng = np.random.default_rng(member)
    given = (examples.folds != member % FOLDS) & (rng.random(len(features)) < boosting.share)
    for rows in (examples.is_cell, ~examples.is_cell):
        if not given[rows].any():
            given |= rows
    data = xgboost.DMatrix(
        features[given], examples.is_cell[given], weight=examples.weights[given], nthread=1
    )
    parameters = {
        "objective": "binary:logistic",
        "base_score": 0.5,
        "max_depth": boosting.depth,
        "nthread": 1,
    }
    booster = xgboost.train(parameters | {"seed": member, **boosting.parameters}, data, boosting.rounds)
    return bytes(booster.save_raw("json"))


def held_out_scores(margins: Floats, folds: NDArray[np.int64]) -> Floats:
    """Return each example's mean over the members that left its fold out, or over all for `NO_FOLD`."""
    unseen = (np.arange(len(margins))[:, None] % FOLDS == folds) | (folds == NO_FOLD)
    scores: Floats = margins.mean(axis=0, where=unseen)
    return scores
