"""Score candidates with the members' trees, laid out so that one instruction serves many candidates."""

import json
from collections.abc import Sequence
from typing import NamedTuple, Self

import numba
import numpy as np
from numpy.typing import NDArray

from ngcellboost.cells.blocks import Floats

MISSING = np.float32(-3e38)
"""Stands for a feature that was not measured, so that it sorts below every value."""
BATCH = 256


def filled(features: NDArray[np.floating]) -> Floats:
    return np.nan_to_num(features.astype(np.float32), copy=False, nan=MISSING)


class Forest(NamedTuple):
    """Full binary trees of one depth, in heap order. The axes are member, tree and node."""

    features: NDArray[np.int32]
    thresholds: Floats
    leaves: Floats

    @classmethod
    def of(cls, members: Sequence[bytes], depth: int) -> Self:
        """Lay out XGBoost models that were saved as JSON, with a base score of one half."""
        models = [json.loads(member)["learner"]["gradient_booster"]["model"]["trees"] for member in members]
        shape, inner = (len(models), max(map(len, models))), 2**depth - 1
        features, thresholds = np.zeros((*shape, inner), np.int32), np.zeros((*shape, inner), np.float32)
        leaves = np.zeros((*shape, inner + 1), np.float32)
        for member, trees in enumerate(models):
            for index, tree in enumerate(trees):
                nodes = [0]
                for place in range(inner):
                    node = nodes[place]
                    # A branch that ends early continues as two copies of its leaf.
                    ends = tree["left_children"][node] < 0
                    nodes += (
                        [node, node] if ends else [tree["left_children"][node], tree["right_children"][node]]
                    )
                features[member, index] = [tree["split_indices"][node] for node in nodes[:inner]]
                values = [tree["split_conditions"][node] for node in nodes]
                thresholds[member, index], leaves[member, index] = values[:inner], values[inner:]
        return cls(features, thresholds, leaves)

    def margins(self, features: NDArray[np.floating]) -> Floats:
        """Return each member's score for each row of `features`, with the shape (members, candidates)."""
        return self.margins_of_columns(np.ascontiguousarray(filled(features.T)))

    def margins_of_columns(self, columns: Floats) -> Floats:
        """The same for a contiguous array with a row for each feature, and no value missing."""
        return _margins(self, columns)


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _margins(forest: Forest, columns: Floats) -> Floats:
    members, trees, inner = forest.features.shape
    count = columns.shape[1]
    margins = np.empty((members, count), np.float32)
    batch = np.zeros((len(columns), BATCH), np.float32)
    values = np.empty((inner, BATCH), np.float32)
    total = np.empty(BATCH, np.float32)
    for start in range(0, count, BATCH):
        size = min(BATCH, count - start)
        for feature in range(len(columns)):
            for i in range(size):
                batch[feature, i] = columns[feature, start + i]
        for member in range(members):
            total[:] = 0
            for tree in range(trees):
                # From the leaves up, each node takes the value of the child that the candidate would go to.
                for node in range(inner - 1, -1, -1):
                    feature, limit = (
                        forest.features[member, tree, node],
                        forest.thresholds[member, tree, node],
                    )
                    child = 2 * node + 1
                    if child >= inner:
                        low, high = (
                            forest.leaves[member, tree, child - inner],
                            forest.leaves[member, tree, child - inner + 1],
                        )
                        for i in range(BATCH):
                            values[node, i] = low if batch[feature, i] < limit else high
                    else:
                        _choose(values[node], batch[feature], limit, values[child], values[child + 1])
                for i in range(BATCH):
                    total[i] += values[0, i]
            for i in range(size):
                margins[member, start + i] = total[i]
    return margins


@numba.njit(cache=True, nogil=True, inline="always")
def _choose(out: Floats, feature: Floats, limit: float, low: Floats, high: Floats) -> None:
    for i in range(BATCH):
        below, above = low[i], high[i]
        out[i] = below if feature[i] < limit else above
