"""The pixels that cells cover."""

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]


def disc_pixels(discs: NDArray[np.floating]) -> tuple[Integers, Integers, Integers]:
    """Return the disc, row and column of each pixel whose centre lies in a disc of x, y and radius.

    >>> [part.tolist() for part in disc_pixels(np.array([[4.0, 0.0, 1.0]]))]
    [[0, 0, 0, 0, 0], [-1, 0, 0, 0, 1], [4, 3, 4, 5, 4]]
    """
    (x, y), radius = discs[:, :2].T.astype(float), discs[:, 2]
    line, rows = _spans(y - radius, y + radius)
    pixel, columns = _spans((x - radius)[line], (x + radius)[line])
    disc, rows = line[pixel], rows[pixel]
    inside = (columns - x[disc]) ** 2 + (rows - y[disc]) ** 2 <= (radius**2)[disc]
    return disc[inside], rows[inside], columns[inside]


def _spans(low: NDArray[np.floating], high: NDArray[np.floating]) -> tuple[Integers, Integers]:
    """Return every whole number between each `low` and its `high`, after the index of that span."""
    first = np.ceil(low).astype(np.int64)
    counts = np.floor(high).astype(np.int64) + 1 - first
    span = np.repeat(np.arange(len(counts)), counts)
    return span, np.arange(len(span)) + (first + counts - np.cumsum(counts))[span]
