"""Measure each soma, and cut its patch: centred, turned to its main axis, and of one size."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ngcellboost.cells.blocks import Floats
from ngcellboost.cells.compiled import compiled
from ngcellboost.structures.somata import Segments

HAND_MADE = (
    "width_um",
    "height_um",
    "area_um2",
    "padded_size_um",
    "rotation_degrees",
    "rotation_confidence",
    "long_spread_um",
    "short_spread_um",
    "intensity_mean",
    "intensity_deviation",
)
"""Rotation is anticlockwise from the horizontal, as seen. Intensities are in units of a typical cell's."""
PADDED_SIZES_UM = (7.0, 23.5, 92.5)
EDGE = 16
FINEST_PITCH_UM = 0.9
"""A patch is not magnified beyond this, so that the smallest cells show as small and not as noise."""
SPREADS = 2.2
"""A patch reaches this many spreads from the centre."""


class Measured(NamedTuple):
    xy: NDArray[np.float64]
    hand_made: Floats
    patches: Floats
    """One row of `EDGE` x `EDGE` values for each soma, with a length of 1."""

    def take(self, rows: NDArray[np.generic] | slice) -> "Measured":
        return Measured(self.xy[rows], self.hand_made[rows], self.patches[rows])  # type: ignore[index]

    @classmethod
    def joined(cls, parts: "list[Measured]") -> Self:
        empty = (
            np.empty((0, 2)),
            np.empty((0, len(HAND_MADE)), np.float32),
            np.empty((0, EDGE**2), np.float32),
        )
        return cls(*map(np.concatenate, zip(empty, *parts, strict=True)))


def measure(segments: Segments, pixel_size_um: float, typical: float) -> Measured:
    """Return the somata's centres of intensity in pixels, their hand-made features and their patches."""
    labels, count, excess = segments
    sums, bounds = _sums(labels, count, excess)
    area, mass, squares = sums[:, :3].T
    x, y, xx, xy, yy, xxx, xxy, xyy, yyy = sums[:, 3:].T / mass
    # Central moments. A pixel is a square, whose own variance is a twelfth.
    uxx, uxy, uyy = xx - x * x, xy - x * y, yy - y * y
    third = (
        xxx - 3 * x * uxx - x**3,
        xxy - 2 * x * uxy - y * uxx - x * x * y,
        xyy - 2 * y * uxy - x * uyy - x * y * y,
        yyy - 3 * y * uyy - y**3,
    )
    total, difference = uxx + uyy + 1 / 6, np.hypot(uxx - uyy, 2 * uxy)
    angle = 0.5 * np.arctan2(2 * uxy, uxx - uyy)
    pitch = np.maximum(2 * SPREADS * np.sqrt(total) / EDGE, FINEST_PITCH_UM / pixel_size_um)
    axes = []
    for c, s in ((np.cos(angle), np.sin(angle)), (-np.sin(angle), np.cos(angle))):
        skew = c**3 * third[0] + 3 * c * c * s * third[1] + 3 * c * s * s * third[2] + s**3 * third[3]
        axes.append(np.c_[c, s] * np.where(skew < -1e-9, -pitch, pitch)[:, None])

    centres = np.c_[x, y] + bounds[:, :2]
    width, height = (bounds[:, 4:] - bounds[:, 2:4] + 1).T * pixel_size_um
    features = (
        width,
        height,
        area * pixel_size_um**2,
        np.take(PADDED_SIZES_UM, np.searchsorted(PADDED_SIZES_UM[:-1], np.maximum(width, height))),
        -np.degrees(angle),
        difference / total,
        np.sqrt((total + difference) / 2) * pixel_size_um,
        np.sqrt((total - difference) / 2) * pixel_size_um,
        mass / area / typical,
        np.sqrt(np.maximum(squares / area - (mass / area) ** 2, 0)) / typical,
    )
    return Measured(
        centres, np.stack(features, axis=1, dtype=np.float32), _patches(labels, excess, centres, *axes)
    )


@compiled
def _sums(
    labels: NDArray[np.int32], count: int, excess: Floats
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Return raw moments about each soma's first pixel, and x and y of that pixel and of its box's corners."""
    sums, bounds = np.zeros((count, 12)), np.zeros((count, 6), np.int64)
    for row in range(labels.shape[0]):
        for column in range(labels.shape[1]):
            if labels[row, column]:
                one, box = sums[labels[row, column] - 1], bounds[labels[row, column] - 1]
                if not one[0]:
                    box[0], box[1], box[2], box[3] = column, row, column, row
                box[2], box[4], box[5] = min(box[2], column), max(box[4], column), row
                w, x, y = np.float64(excess[row, column]), column - box[0], row - box[1]
                wx, wy = w * x, w * y
                terms = (
                    1.0,
                    w,
                    w * w,
                    wx,
                    wy,
                    wx * x,
                    wx * y,
                    wy * y,
                    wx * x * x,
                    wx * x * y,
                    wy * x * y,
                    wy * y * y,
                )
                for index in range(12):
                    one[index] += terms[index]
    return sums, bounds


@compiled
def _patches(
    labels: NDArray[np.int32],
    excess: Floats,
    centres: NDArray[np.float64],
    along: NDArray[np.float64],
    across: NDArray[np.float64],
) -> Floats:
    height, width = labels.shape
    patches = np.empty((len(centres), EDGE * EDGE), np.float32)
    for soma in range(len(centres)):
        energy = 1e-30
        for at in range(EDGE * EDGE):
            u, v = at % EDGE - (EDGE - 1) / 2, at // EDGE - (EDGE - 1) / 2
            x = centres[soma, 0] + u * along[soma, 0] + v * across[soma, 0]
            y = centres[soma, 1] + u * along[soma, 1] + v * across[soma, 1]
            left, top, value = int(np.floor(x)), int(np.floor(y)), 0.0
            for row in (top, top + 1):
                for column in (left, left + 1):
                    if 0 <= row < height and 0 <= column < width and labels[row, column] == soma + 1:
                        value += excess[row, column] * (1 - abs(x - column)) * (1 - abs(y - row))
            patches[soma, at] = value
            energy += value * value
        scale = 1 / np.sqrt(energy)
        for at in range(EDGE * EDGE):
            patches[soma, at] *= scale
    return patches
