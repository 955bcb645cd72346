"""The wide Gaussian background, computed on block means and interpolated where it is needed."""

from typing import Any, NamedTuple

import cv2
import numba
import numpy as np
from numpy.typing import NDArray

from ngcellboost.cells.blocks import Floats


class View(NamedTuple):
    """A part of one channel of a section, as the compiled loops take it."""

    pixels: NDArray[Any]
    top: int
    left: int
    """Where `pixels` lies in the section."""
    height: int
    width: int
    """The size of the section."""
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
    grid = cv2.sepFilter2D(means, cv2.CV_32F, kernel, kernel, borderType=cv2.BORDER_REFLECT)
    return np.pad(grid, 1, mode="edge").astype(np.float32, copy=False)


def can_pass(tops: Floats, background: Floats, threshold: float) -> NDArray[np.bool_]:
    """Return the blocks in which a pixel might exceed the background by `threshold`."""
    lowest = cv2.erode(background, np.ones((3, 3), np.uint8))[1:-1, 1:-1]
    # The margin covers the rounding of the interpolation.
    margin = 1e-5 * float(max(background.max(), -background.min()))
    return np.asarray(tops - lowest > threshold - margin)


@numba.njit(cache=True, nogil=True, error_model="numpy")
def fill_excess(out: Floats, view: View, top: int, left: int) -> None:
    """Fill `out` with pixels minus background from (`top`, `left`) on, and zero outside the section."""
    block = view.block
    y0, y1 = max(top, 0), min(top + out.shape[0], view.height)
    x0, x1 = max(left, 0), min(left + out.shape[1], view.width)
    count = x1 - x0
    if y1 - y0 < out.shape[0] or count < out.shape[1]:
        out[:] = 0
    if count <= 0:
        return
    # Twice a pixel's centre, counted from the centre of the rim's first block.
    step = np.float32(0.5 / block)
    lines = np.empty((2, count), np.float32)
    ready = -2
    for y in range(y0, y1):
        row, part = divmod(2 * y + 1 + block, 2 * block)
        if row != ready:
            for fresh in range(row + 1 if row == ready + 1 else row, row + 2):
                _interpolate(lines[fresh & 1], view.background[fresh], x0, block)
            ready = row
        upper, lower, share = lines[row & 1], lines[~row & 1], np.float32(part) * step
        source, target = view.pixels[y - view.top, x0 - view.left :], out[y - top, x0 - left :]
        for x in range(count):
            target[x] = np.float32(source[x]) - (upper[x] + share * (lower[x] - upper[x]))


@numba.njit(cache=True, nogil=True, error_model="numpy")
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
