"""Hold tiles out honestly, and say how well they were told apart."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from ngcellboost.structures.grid import TILE_UM

Flags = NDArray[np.bool_]
HeldOutBy = Literal["brains", "sections", "blocks"]
FOLDS = 3
GAP = -1
"""The fold of a tile that is neither trained on nor tested."""


class Cut(NamedTuple):
    """The line across a shape's long axis through its centroid."""

    origin: NDArray[np.float64]
    axis: NDArray[np.float64]

    @classmethod
    def across(cls, shape: BaseGeometry) -> "Cut":
        sides = np.diff(shapely.get_coordinates(shapely.oriented_envelope(shape))[:3], axis=0)
        longest = max(sides, key=np.linalg.norm)
        return cls(shapely.get_coordinates(shape.centroid)[0], longest / np.linalg.norm(longest))

    def distances(self, points: NDArray[np.float64]) -> NDArray[np.float64]:
        return (points - self.origin) @ self.axis

    def halves(self, centres: NDArray[np.float64], pixel_size_um: float) -> NDArray[np.intp]:
        """Return each tile's side, 0 or 1, or `GAP` if its neighbourhood crosses the line."""
        along = self.distances(centres) * pixel_size_um
        return np.where(np.abs(along) > TILE_UM * np.abs(self.axis).sum(), along > 0, GAP)


def section_folds(places: Sequence[tuple[str, int]]) -> tuple[HeldOutBy, list[int]]:
    """Return the fold of each (brain, section): by brain if there are several, else by runs of sections."""
    brains = sorted({brain for brain, _ in places})
    if len(brains) > 1:
        return "brains", [brains.index(brain) % FOLDS for brain, _ in places]
    order, folds = sorted(places), min(FOLDS, len(places))
    return "sections" if folds > 1 else "blocks", [
        order.index(place) * folds // len(places) for place in places
    ]


def roc_curve(
    scores: NDArray[Any], inside: Flags, weights: NDArray[Any] | None = None
) -> NDArray[np.float64]:
    """Return the rates of false and of true positives, in two rows. Both classes must be there."""
    _, level = np.unique(-scores, return_inverse=True)
    weights = np.ones(len(scores)) if weights is None else weights
    sums = np.array([np.r_[0, np.bincount(level, weights * rows).cumsum()] for rows in (~inside, inside)])
    return np.asarray(sums / sums[:, -1:])


def roc_auc(scores: NDArray[Any], inside: Flags, weights: NDArray[Any] | None = None) -> float:
    false, true = roc_curve(scores, inside, weights)
    return float(np.trapezoid(true, false))


def placements(scores: NDArray[Any], inside: Flags, weights: NDArray[Any]) -> NDArray[np.float64]:
    """Return the share of the outside that each tile beats: a scale that all folds' classifiers have in common."""
    level = np.unique(scores, return_inverse=True)[1]
    outside = np.bincount(level, weights * ~inside)
    return np.asarray((outside.cumsum() - outside / 2)[level] / outside.sum())


def block_numbers(centres_um: NDArray[np.float64], sections: NDArray[Any]) -> NDArray[np.intp]:
    """Number the squares, two tiles wide, in which tiles are resampled together."""
    return np.unique(np.c_[centres_um // (2 * TILE_UM), sections], axis=0, return_inverse=True)[1]


def bootstrap_aucs(
    scores: NDArray[Any], inside: Flags, blocks: NDArray[np.intp], weights: NDArray[Any], draws: int = 200
) -> NDArray[np.float64]:
    """Return the AUC of resamplings of whole blocks, since overlapping tiles are far from independent.

    A draw that lacks one of the classes is passed over.
    """
    rng, count = np.random.default_rng(0), blocks.max() + 1
    aucs: list[float] = []
    for _ in range(draws):
        times = np.bincount(rng.integers(count, size=count), minlength=count)[blocks]
        if times[inside].any() and times[~inside].any():
            aucs.append(roc_auc(scores, inside, times * weights))
    return np.array(aucs)
