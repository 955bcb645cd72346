"""Score candidates with the members' trees, laid out so that one instruction serves many candidates."""

import json
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ngcellboost.cells.blocks import Floats
from ngcellboost.cells.compiled import compiled

MISSING = np.float32(-3e38)
"""Stands for a feature that was not measured, so that it sorts below every value."""
DEPTH = 3
BATCH = 256


def filled(features: NDArray[np.floating]) -> Floats:
    return np.asarray(np.fmax(features, MISSING), np.float32)


class Forest(NamedTuple):
    """Full binary trees of `DEPTH`, in heap order. The axes are member, tree and node."""

    features: NDArray[np.int32]
    thresholds: Floats
    leaves: Floats

    @classmethod
    def of(cls, members: Sequence[bytes]) -> Self:
        """Lay out XGBoost models that were saved as JSON, with a base score of one half."""
        models = [json.loads(member)["learner"]["gradient_booster"]["model"]["trees"] for member in members]
        shape, inner = (len(models), max(map(len, models))), 2**DEPTH - 1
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


@compiled
def _margins(forest: Forest, columns: Floats) -> Floats:
    members, trees, _ = forest.features.shape
    count = columns.shape[1]
    margins = np.empty((members, count), np.float32)
    batch = np.zeros((len(columns), BATCH), np.float32)
    total = np.empty(BATCH, np.float32)
    for start in range(0, count, BATCH):
        size = min(BATCH, count - start)
        for feature in range(len(columns)):
            for i in range(size):
                batch[feature, i] = columns[feature, start + i]
        for member in range(members):
            total[:] = 0
            for tree in range(trees):
                # Every node is tested, and no branch is taken, so the loop below runs on vectors.
                f, t, v = (
                    forest.features[member, tree],
                    forest.thresholds[member, tree],
                    forest.leaves[member, tree],
                )
                f0, f1, f2, f3, f4, f5, f6 = f[0], f[1], f[2], f[3], f[4], f[5], f[6]
                t0, t1, t2, t3, t4, t5, t6 = t[0], t[1], t[2], t[3], t[4], t[5], t[6]
                v0, v1, v2, v3, v4, v5, v6, v7 = v[0], v[1], v[2], v[3], v[4], v[5], v[6], v[7]
                for i in range(BATCH):
                    a, b = v0 if batch[f3, i] < t3 else v1, v2 if batch[f4, i] < t4 else v3
                    c, d = v4 if batch[f5, i] < t5 else v5, v6 if batch[f6, i] < t6 else v7
                    left, right = a if batch[f1, i] < t1 else b, c if batch[f2, i] < t2 else d
                    total[i] += left if batch[f0, i] < t0 else right
            for i in range(size):
                margins[member, start + i] = total[i]
    return margins
