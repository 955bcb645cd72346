"""Thirty bagged XGBoost members.

The examples fall into folds, and each member leaves one fold out. So every example has members that
never saw it, which gives held-out scores with no further training.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ngcellboost.cells.appearance import MEASURED, SOCIAL
from ngcellboost.cells.blocks import Floats
from ngcellboost.cells.forest import DEPTH, filled
from ngcellboost.cells.recipe import Preset

if TYPE_CHECKING:
    import xgboost

ENOUGH_EASY_EXAMPLES = 3000
MEMBERS = 30
FOLDS = 5
NO_FOLD = -1


@dataclass(frozen=True)
class Boosting:
    rounds: int
    share: float
    """The share of the examples outside its fold that a member is given."""
    parameters: Mapping[str, float]
    thinned: bool = True
    paper_feature_odds: float = 1.0
    """How often one of the paper's features is offered to a split, beside one of ours."""


BOOSTING: dict[Preset, Boosting] = {
    # F1 is best when a candidate counts from a chance of about 0.43. Weighting the cells puts that at a score of 0.
    "default": Boosting(
        rounds=120,
        share=0.7,
        parameters={
            "eta": 0.15,
            "colsample_bynode": 0.15,
            "min_child_weight": 0.1,
            "lambda": 3,
            "max_bin": 64,
            "scale_pos_weight": 1.3,
        },
        paper_feature_odds=0.1,
    ),
    # Four folds of five, and five eighths of those: the paper's random half.
    "paper": Boosting(300, 5 / 8, {"eta": 0.3}, thinned=False),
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
    examples = replace(examples, features=filled(examples.features))
    thin = boosting.thinned and len(examples.is_cell) > 2 * ENOUGH_EASY_EXAMPLES
    chances = _chances(examples, boosting) if thin else np.ones(len(examples.is_cell))
    return [partial(_member, examples, chances, boosting, member) for member in range(members)]


def _member(examples: Examples, chances: NDArray[np.float64], boosting: Boosting, member: int) -> bytes:
    rng = np.random.default_rng(member)
    given = (examples.folds != member % FOLDS) & (rng.random(len(chances)) < boosting.share * chances)
    for rows in (examples.is_cell, ~examples.is_cell):
        if not given[rows].any():
            given |= rows
    return bytes(_boosted(examples, given, chances, boosting, member).save_raw("json"))


def _chances(examples: Examples, boosting: Boosting) -> NDArray[np.float64]:
    """Most examples are plainly not cells. A quick pilot finds them, and a sample of them stands for all."""
    is_cell = examples.is_cell
    of_class = np.where(is_cell, is_cell.sum(), (~is_cell).sum())
    rough = np.minimum(2 * ENOUGH_EASY_EXAMPLES / of_class, 1)
    given = np.random.default_rng(0).random(len(rough)) < rough
    pilot = _boosted(examples, given, rough, replace(boosting, rounds=50), 0)
    chance_of_cell = pilot.inplace_predict(examples.features)
    difficulty = np.maximum(np.abs(is_cell - chance_of_cell), np.minimum(chance_of_cell, 1 - chance_of_cell))
    chances: NDArray[np.float64] = np.minimum(np.maximum(20 * difficulty, ENOUGH_EASY_EXAMPLES / of_class), 1)
    return chances


def _boosted(
    examples: Examples, given: NDArray[np.bool_], chances: NDArray[np.float64], boosting: Boosting, seed: int
) -> "xgboost.Booster":
    import xgboost

    weights = examples.weights[given] / chances[given]
    odds = [1 if name in MEASURED + SOCIAL else boosting.paper_feature_odds for name in examples.names]
    features, is_cell = examples.features[given], examples.is_cell[given]
    data = xgboost.DMatrix(features, is_cell, weight=weights, feature_weights=odds, nthread=1)
    fixed = {"objective": "binary:logistic", "base_score": 0.5, "max_depth": DEPTH, "nthread": 1}
    return xgboost.train(fixed | {"seed": seed, **boosting.parameters}, data, boosting.rounds)


def held_out_scores(margins: Floats, folds: NDArray[np.int64]) -> Floats:
    """Return each example's mean over the members that left its fold out, or over all for `NO_FOLD`."""
    unseen = (np.arange(len(margins))[:, None] % FOLDS == folds) | (folds == NO_FOLD)
    scores: Floats = margins.mean(axis=0, where=unseen)
    return scores
