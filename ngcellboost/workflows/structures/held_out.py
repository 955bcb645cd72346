"""Test one structure's classifier on held-out brains, else held-out sections, else separated blocks."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from ngcellboost.project.structures_classifiers import HeldOutAuc
from ngcellboost.structures.classifier import can_train, train_classifier
from ngcellboost.structures.examples import SURROUND, Examples
from ngcellboost.structures.explanations import Profile
from ngcellboost.structures.validation import (
    GAP,
    Cut,
    HeldOutBy,
    block_numbers,
    bootstrap_aucs,
    placements,
    roc_auc,
    roc_curve,
    section_folds,
)

Place = tuple[str, int]
"""A brain and a section."""


class Taught(NamedTuple):
    """What one section teaches about one structure. `shape` is empty if it has only disputed proposals."""

    shape: BaseGeometry
    pixel_size_um: float
    examples: Examples
    inside: Profile
    outside: Profile


def held_out_auc(taught: Mapping[Place, Taught]) -> HeldOutAuc | None:
    """Return None if no part can be held out that leaves tiles inside and outside on both sides."""
    by, folds = tile_folds(taught)
    examples = Examples.joined([one.examples for one in taught.values()])
    scores = np.full(len(folds), np.nan)
    for fold in np.unique(folds[folds != GAP]):
        # Disputed tiles were picked for being hard, and far ones are easy: neither is a fair test.
        tested = (folds == fold) & (examples.kinds <= SURROUND)
        training, test = examples.take((folds != fold) & (folds != GAP)), examples.take(tested)
        if can_train(training) and can_train(test):
            margins = train_classifier(training).margins(test.values)
            scores[tested] = placements(margins, test.inside, test.weights)
    rows = ~np.isnan(scores)
    scores, inside, weights = scores[rows], examples.inside[rows], examples.weights[rows]
    if not rows.any():
        return None
    parts = [(one.examples.centres * one.pixel_size_um, n) for n, one in enumerate(taught.values())]
    places = np.concatenate([np.c_[centres, np.full(len(centres), n)] for centres, n in parts])[rows]
    aucs = bootstrap_aucs(scores, inside, block_numbers(places[:, :2], places[:, 2]), weights)
    return HeldOutAuc(
        by=by,
        auc=roc_auc(scores, inside, weights),
        interval=tuple(np.quantile(aucs, [0.025, 0.975])),
        tiles_inside=int(inside.sum()),
        tiles_outside=int((~inside).sum()),
        true_positives=tuple(np.interp(np.linspace(0, 1, 201), *roc_curve(scores, inside, weights)).round(4)),
    )


def tile_folds(taught: Mapping[Place, Taught]) -> tuple[HeldOutBy, NDArray[np.intp]]:
    """Return how the tiles are parted, and the fold of each, in the order of `taught`."""
    outlined = [place for place, one in taught.items() if not one.shape.is_empty]
    by, numbers = section_folds(outlined)
    fold_of = dict(zip(outlined, numbers, strict=True))
    folds = []
    for (brain, section), one in taught.items():
        centres = one.examples.centres
        if by == "blocks" and not one.shape.is_empty:
            folds.append(Cut.across(one.shape).halves(centres, one.pixel_size_um))
        else:
            # A section with only disputes goes with the nearest outlined one of its brain.
            nearest = min(outlined, key=lambda place: (place[0] != brain, abs(place[1] - section)))
            folds.append(np.full(len(centres), GAP if by == "blocks" else fold_of[nearest]))
    return by, np.concatenate(folds)
