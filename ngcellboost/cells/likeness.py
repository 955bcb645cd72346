"""The paper's three features of each channel: how a candidate's patch compares with the average cell."""

from typing import NamedTuple, Self

import cv2
import numba
import numpy as np
from numpy.typing import NDArray

from ngcellboost.cells.background import View, fill_excess
from ngcellboost.cells.blocks import Floats
from ngcellboost.cells.outlines import Outlines

NAMES = ("xcorr", "energy", "contrast")
STORED_SIZE = 200
"""Average cells are kept at this size, whatever the pixel size."""


def resized(patch: Floats, size: int) -> Floats:
    method = cv2.INTER_AREA if size < len(patch) else cv2.INTER_LINEAR
    return cv2.resize(patch, (size, size), interpolation=method).astype(np.float32)


def standardised(values: NDArray[np.floating]) -> Floats:
    return ((values - values.mean()) / (values.std() or 1)).astype(np.float32)


def soma_template(radius_um: float, patch_um: float) -> Floats:
    """Return what stands for the average cell until one is learned: a round blob."""
    profile = np.exp(-((((np.arange(STORED_SIZE) + 0.5) / STORED_SIZE - 0.5) * patch_um / radius_um) ** 2))
    return standardised(np.outer(profile, profile))


class Template(NamedTuple):
    """An average cell, prepared for patches of one size."""

    cell: Floats
    gradients: Floats

    @classmethod
    def of(cls, average_cell: Floats, size: int) -> Self:
        cell = standardised(resized(average_cell, size))
        gradients = [cv2.Sobel(cell, cv2.CV_64F, dx, dy, ksize=5) for dx, dy in ((1, 0), (0, 1))]
        return cls(cell, standardised(np.stack(gradients)))


@numba.njit(cache=True, nogil=True, error_model="numpy")
def likeness(
    view: View, outlines: Outlines, tops: NDArray[np.int64], lefts: NDArray[np.int64], template: Template
) -> Floats:
    """Return `NAMES` for each candidate, with the shape (3, candidates)."""
    size = len(template.cell)
    features = np.zeros((3, len(tops)), np.float32)
    patch = np.empty((size, size), np.float32)
    gradients = np.empty((2, size, size), np.float32)
    for i in range(len(tops)):
        fill_excess(patch, view, tops[i], lefts[i])
        overall, features[0, i], features[1, i] = _compare(patch, template, gradients)
        inside, count = 0.0, 0
        for pixel in range(outlines.starts[i], outlines.starts[i + 1]):
            y, x = outlines.rows[pixel] - tops[i], outlines.columns[pixel] - lefts[i]
            if 0 <= y < size and 0 <= x < size:
                inside, count = inside + patch[y, x], count + 1
        inside /= max(count, 1)
        if inside + overall != 0:
            features[2, i] = (inside - overall) / (inside + overall)
    return features


@numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _compare(patch: Floats, template: Template, gradients: Floats) -> tuple[float, float, float]:
    """Return the patch's mean, xcorr and energy. `gradients` is scratch space."""
    size = len(patch)
    last = size - 1
    two, four, six = np.float32(2), np.float32(4), np.float32(6)
    smooth, slope = np.empty(size + 4, np.float32), np.empty(size + 4, np.float32)
    pixels = total = squares = products = 0.0
    for y in range(size):
        # The 5 x 5 Sobel filter, down the columns and then along the row, mirrored at the edges.
        a, b, c = patch[abs(y - 2)], patch[abs(y - 1)], patch[y]
        d, e = patch[last - abs(last - y - 1)], patch[last - abs(last - y - 2)]
        row_pixels = np.float32(0)
        for x in range(size):
            smooth[x + 2] = a[x] + e[x] + four * (b[x] + d[x]) + six * c[x]
            slope[x + 2] = e[x] - a[x] + two * (d[x] - b[x])
            row_pixels += c[x]
        smooth[0], smooth[1], smooth[size + 2], smooth[size + 3] = (
            smooth[4],
            smooth[3],
            smooth[size],
            smooth[last],
        )
        slope[0], slope[1], slope[size + 2], slope[size + 3] = slope[4], slope[3], slope[size], slope[last]
        row_total = row_squares = row_products = np.float32(0)
        for x in range(size):
            dx = smooth[x + 4] - smooth[x] + two * (smooth[x + 3] - smooth[x + 1])
            dy = slope[x] + slope[x + 4] + four * (slope[x + 1] + slope[x + 3]) + six * slope[x + 2]
            gradients[0, y, x], gradients[1, y, x] = dx, dy
            row_total += dx + dy
            row_squares += dx * dx + dy * dy
            row_products += dx * template.gradients[0, y, x] + dy * template.gradients[1, y, x]
        pixels += row_pixels
        total += row_total
        squares += row_squares
        products += row_products
    count = size * size
    mean = np.float32(total / (2 * count))
    variance = squares / (2 * count) - mean * mean
    if variance <= 0:
        return pixels / count, 0.0, 0.0
    along, down, cell = gradients[0].ravel(), gradients[1].ravel(), template.cell.ravel()
    energy = np.float32(0)
    for i in range(count):
        dx, dy = along[i] - mean, down[i] - mean
        energy += np.sqrt(dx * dx + dy * dy) * cell[i]
    # The template's gradients sum to zero, so the patch's mean gradient drops out of xcorr.
    scale = count * np.sqrt(variance)
    return pixels / count, products / scale, energy / scale
