"""One XGBoost classifier for each structure, and all of them applied at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ngcellboost.cells.blocks import Floats
from ngcellboost.cells.forest import Forest
from ngcellboost.structures.examples import Examples
from ngcellboost.structures.patches import HAND_MADE
from ngcellboost.structures.regional import OWN_VALUES, PROPERTIES, PROPERTY_OF_VALUE, Population, is_blank
from ngcellboost.structures.shape_space import FEATURES, LEARNED, PERCENTILES
from ngcellboost.structures.validation import Flags

DEPTH = 2
ROUNDS = 150
BINS = 32
# An outline holds few independent tiles, so many weak trees on varied values do better than greedy ones.
PARAMETERS = {
    "objective": "binary:logistic",
    "base_score": 0.5,
    "max_depth": DEPTH,
    "eta": 0.1,
    "subsample": 0.5,
    "colsample_bytree": 0.3,
    "colsample_bynode": 0.15,
    "min_child_weight": 0.1,
    "reg_lambda": 10,
    "max_bin": BINS,
    "nthread": 1,
}
CHANCES = np.array([1.0] * len(LEARNED) + [3.0] * len(HAND_MADE) + [10.0, 10.0])
"""How often a tree is offered each property's values. Density and covered area have one where a CDF has many."""
RUN = 9
"""Neighbouring points of a CDF say nearly the same, so the trees get the best of each run of this many."""
SUREST = 8.0
"""Maps hold margins from minus to plus this, in a byte."""
PROBABILITIES = np.r_[0, 1 / (1 + np.exp(-np.linspace(-SUREST, SUREST, 256)[1:]))].astype(np.float32)
"""What each byte of a map stands for."""


class Classifier(NamedTuple):
    model: bytes
    """XGBoost's JSON."""
    columns: Sequence[int]
    """Which of a tile's values the model takes."""

    def margins(self, values: Floats) -> Floats:
        """Return the log odds for each row of values."""
        return np.where(is_blank(values.T), -SUREST, joined_forest([self]).margins(values)[0])

    def contributions(self, values: Floats) -> NDArray[np.float64]:
        """Return each of `PROPERTIES`' share in each row's margin: its values' SHAP values, summed."""
        import xgboost

        booster = xgboost.Booster({"nthread": 1}, model_file=bytearray(self.model))
        parts = booster.predict(xgboost.DMatrix(values[:, self.columns], nthread=1), pred_contribs=True)
        return np.asarray(parts[:, :-1] @ np.eye(len(PROPERTIES))[PROPERTY_OF_VALUE.take(self.columns)])


def can_train(examples: Examples) -> bool:
    inside = examples.inside[~is_blank(examples.values.T)]
    return bool(inside.any() and not inside.all())


def train_classifier(examples: Examples, allowed: Flags | None = None) -> Classifier:
    """Learn from examples that pass `can_train`. `allowed` restricts it to some of a tile's values."""
    import xgboost

    examples = examples.take(~is_blank(examples.values.T))
    inside = examples.inside
    columns = _telling_columns(examples.values, inside)
    columns = columns if allowed is None else columns[allowed[columns]]
    # Halfway to balanced classes: a small structure is heard, and its outline does not swell.
    odds = examples.weights[~inside].sum() / examples.weights[inside].sum()
    weights = examples.weights * np.where(inside, odds**0.5, 1)
    data = xgboost.QuantileDMatrix(
        examples.values[:, columns],
        inside,
        weight=weights / weights.mean(),
        feature_weights=CHANCES[PROPERTY_OF_VALUE[columns]],
        max_bin=BINS,
        nthread=1,
    )
    return Classifier(bytes(xgboost.train(PARAMETERS, data, ROUNDS).save_raw("json")), columns.tolist())


def _telling_columns(values: Floats, inside: Flags) -> NDArray[np.intp]:
    cdfs = values[:, : len(PERCENTILES) * len(FEATURES)]
    apart = np.abs(cdfs[inside].mean(axis=0) - cdfs[~inside].mean(axis=0)) / (cdfs.std(axis=0) + 1e-3)
    runs = np.arange(cdfs.shape[1]).reshape(-1, RUN, len(FEATURES))
    best = np.take_along_axis(runs, apart[runs].argmax(axis=1, keepdims=True), axis=1)
    return np.append(best, np.arange(OWN_VALUES - 2, values.shape[1]))


def joined_forest(classifiers: Sequence[Classifier]) -> Forest:
    """Return the trees of several classifiers as the members of one forest, which takes all of a tile's values."""
    forest = Forest.of([one.model for one in classifiers])
    features = [np.take(one.columns, own) for one, own in zip(classifiers, forest.features, strict=True)]
    return forest._replace(features=np.array(features, np.int32))


def probability_maps(somata: Population, forest: Forest) -> NDArray[np.uint8]:
    """Return a map for each member, in the bytes of `PROBABILITIES`. Where no soma is near, it is 0."""
    maps = np.zeros((len(forest.features), *somata.grid.shape), np.uint8)
    for box, values in somata.blocks():
        levels = (forest.margins_of_columns(values) + SUREST) * (255 / (2 * SUREST)) + 0.5
        levels *= ~is_blank(values)
        place = maps[:, *box.slices()]
        place[:] = levels.clip(0, 255).reshape(place.shape)
    return maps
