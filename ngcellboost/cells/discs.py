"""The mean brightness of cells."""

from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray


@numba.njit(cache=True, nogil=True)
def disc_means(pixels: NDArray[Any], top: int, left: int, discs: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the mean in each disc of x, y and radius, of pixels that lie at (`top`, `left`); NaN if it has none."""
    means = np.full(len(discs), np.nan)
    for i in range(len(discs)):
        x, y, radius = discs[i, 0] - left, discs[i, 1] - top, discs[i, 2]
        total, count = 0.0, 0
        for row in range(max(int(y - radius), 0), min(int(y + radius) + 1, pixels.shape[0])):
            for column in range(max(int(x - radius), 0), min(int(x + radius) + 1, pixels.shape[1])):
                if (column - x) ** 2 + (row - y) ** 2 <= radius**2:
                    total, count = total + pixels[row, column], count + 1
        if count:
            means[i] = total / count
    return means
