"""Put learned shapes into words, by measuring on their patches what an anatomist would name."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ngcellboost.cells.blocks import Floats
from ngcellboost.structures.patches import EDGE

WORDS = (
    ("smaller", "larger"),
    ("rounder", "more elongated"),
    ("more evenly oval", "more three-cornered"),
    ("more evenly stained", "more stained in the middle"),
)
"""What less and more of each trait is called."""
NOTICEABLE = (0.25, 0.2, 0.2, 0.15)
"""Differences in each trait that are about equally plain to the eye."""


def traits(patches: Floats) -> NDArray[np.float64]:
    """Return a row for each patch, with a value for each of `WORDS`."""
    mass = np.maximum(patches.astype(float) - 0.1 * patches.max(axis=1, keepdims=True), 0)
    mass /= mass.sum(axis=1, keepdims=True)
    down, along = (axis - mass @ axis[:, None] for axis in np.indices((EDGE, EDGE)).reshape(2, -1))
    length, breadth = (np.sqrt((mass * axis**2).sum(axis=1)) for axis in (along, down))
    # Stretched round, so that the other traits owe nothing to elongation.
    z = along / length[:, None] + 1j * down / breadth[:, None]
    cornered = np.abs((mass * z**3).sum(axis=1))
    middle, body = (
        np.average(mass, axis=1, weights=np.exp(-(np.abs(z / width) ** 4))) for width in (0.6, 1.3)
    )
    return np.column_stack([np.log(length * breadth), np.log(length / breadth), cornered, middle / body])


def difference(patches: Floats, some: NDArray[Any], others: NDArray[Any]) -> str:
    """Name how one mixture of patches differs most from another, such as "more elongated"."""
    if not (some.any() and others.any()):
        return "of one kind"
    values = traits(patches)
    apart = (
        np.average(values, axis=0, weights=some) - np.average(values, axis=0, weights=others)
    ) / NOTICEABLE
    trait = int(np.abs(apart).argmax())
    return WORDS[trait][int(apart[trait] > 0)]
