"""The wide Gaussian background, computed on block means and interpolated where it is needed."""

from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from ngcellboost.cells.blocks import Floats
from ngcellboost.cells.compiled import compiled

CHUNK = 256
"""The edge of the chunks in which volumes are stored."""


class View(NamedTuple):
    """Some chunks of one channel of a section, as the compiled loops take them."""

    chunks: NDArray[Any]
    """With the shape (slots, CHUNK, CHUNK)."""
    slots: NDArray[np.int32]
    """For each chunk of the section, where it is in `chunks`, or -1."""
    height: int
    width: int
    background: Floats
    block: int


def background_grid(means: Floats, sigma_px: float, block: int) -> Floats:
    """Return the background at each block's centre, with a rim of one repeated block.

    The paper's kernel ends at two sigma. A block's weight is the sum of that kernel's taps on it.
    """
    taps = np.arange(-round(2 * sigma_px), round(2 * sigma_px) + 1)
    weights = np.bincount(
        (taps[-1] + block // 2) // block + (taps + block // 2) // block, np.exp(-0.5 * (taps / sigma_px) ** 2)
    )
    kernel = (weights + weights[::-1]) / (2 * weights.sum())
    grid = np.empty((means.shape[0] + 2, means.shape[1] + 2), np.float32)
    cv2.sepFilter2D(means, cv2.CV_32F, kernel, kernel, grid[1:-1, 1:-1], borderType=cv2.BORDER_REFLECT)
    grid[[0, -1]] = grid[[1, -2]]
    grid[:, [0, -1]] = grid[:, [1, -2]]
    return grid


def can_pass(tops: Floats, background: Floats, threshold: float) -> NDArray[np.bool_]:
    """Return the blocks in which a pixel might exceed the background by `threshold`."""
    lowest = cv2.erode(background, np.ones((3, 3), np.uint8))[1:-1, 1:-1]
    # The margin covers the rounding of the interpolation.
    margin = 1e-5 * float(max(background.max(), -background.min()))
    return np.asarray(np.subtract(tops, lowest, out=lowest) > threshold - margin)


@compiled
def fill_excess(out: Floats, view: View, top: int, left: int, rim: int) -> None:
    """Fill `out`, within a `rim`, with pixels minus background from (`top`, `left`) on; zero outside the section."""
    block, height, width = view.block, out.shape[0] - 2 * rim, out.shape[1] - 2 * rim
    y0, y1 = max(top, 0), min(top + height, view.height)
    x0, x1 = max(left, 0), min(left + width, view.width)
    count = x1 - x0
    if y1 - y0 < height or count < width:
        out[:] = 0
    if count <= 0 or y1 <= y0:
        return
    # Twice a pixel's centre, counted from the centre of the rim's first block.
    step = np.float32(0.5 / block)
    lines, pixels = np.empty((2, count), np.float32), np.empty((y1 - y0, count), view.chunks.dtype)
    gather(pixels, view, y0, x0)
    # Unsigned, an index needs no check for counting from the end, and the loop runs on vectors.
    ready, first = -2, np.uint64(rim + x0 - left)
    for y in range(y0, y1):
        row, part = divmod(2 * y + 1 + block, 2 * block)
        if row != ready:
            for fresh in range(row + 1 if row == ready + 1 else row, row + 2):
                _interpolate(lines[fresh & 1], view.background[fresh], x0, block)
            ready = row
        share = np.float32(part) * step
        for x in range(np.uint64(count)):
            upper, lower = lines[row & 1, x], lines[~row & 1, x]
            out[rim + y - top, first + x] = np.float32(pixels[y - y0, x]) - (upper + share * (lower - upper))


@compiled
def gather(out: NDArray[Any], view: View, top: int, left: int) -> None:
    """Copy the pixels from (`top`, `left`) on out of their chunks."""
    chunks, slots, right = view.chunks, view.slots, left + out.shape[1]
    for column in range(left // CHUNK, (right - 1) // CHUNK + 1):
        start, stop = max(left, column * CHUNK), min(right, (column + 1) * CHUNK)
        source, target = np.uint64(start % CHUNK), np.uint64(start - left)
        for y in range(len(out)):
            slot, row = slots[(top + y) // CHUNK, column], (top + y) % CHUNK
            for x in range(np.uint64(stop - start)):
                out[y, target + x] = chunks[slot, row, source + x]


@compiled
def _interpolate(line: Floats, values: Floats, left: int, block: int) -> None:
    step = np.float32(0.5 / block)
    column, part = divmod(2 * left + 1 + block, 2 * block)
    done = 0
    while done < len(line):
        piece = line[done : done + (2 * block - part + 1) // 2]
        value, rise = values[column], step * (values[column + 1] - values[column])
        for x in range(len(piece)):
            piece[x] = value + np.float32(np.int32(part + 2 * x)) * rise
        done, column, part = done + len(piece), column + 1, part % 2
