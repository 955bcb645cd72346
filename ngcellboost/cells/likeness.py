"""The paper's three features of each channel: how a candidate's patch compares with the average cell."""

from typing import NamedTuple, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from ngcellboost.cells.background import View, fill_excess
from ngcellboost.cells.blocks import Floats
from ngcellboost.cells.compiled import compiled, compiled_loosely
from ngcellboost.cells.outlines import Outlines

NAMES = ("xcorr", "energy", "contrast")
RIM = 2
"""How far the Sobel filter reaches."""
ROWS_AT_ONCE = 8
STORED_SIZE = 200
"""Average cells are kept at this size, whatever the pixel size."""


def resized(patch: Floats, size: int) -> Floats:
    method = cv2.INTER_AREA if size < len(patch) else cv2.INTER_LINEAR
    return cv2.resize(patch, (size, size), interpolation=method).astype(np.float32)


def standardised(values: NDArray[np.floating]) -> Floats:
    return np.asarray((values - values.mean()) / (values.std() or 1), np.float32)


def soma_template(radius_um: float, patch_um: float) -> Floats:
    """Return what stands for the average cell until one is learned: a round blob."""
    profile = np.exp(-((((np.arange(STORED_SIZE) + 0.5) / STORED_SIZE - 0.5) * patch_um / radius_um) ** 2))
    return standardised(np.outer(profile, profile))


class Template(NamedTuple):
    """An average cell, prepared for patches of `size` pixels with a rim of `RIM`, each as one long row.

    Sums of a patch's gradients are linear in its pixels, so they are dot products with fixed weights.
    """

    size: int
    cell: Floats
    products: Floats
    """Gives the sum of the products of the patch's gradients with the average cell's."""
    border: NDArray[np.uint32]
    total: Floats
    """The pixels at `border`, so weighted, give the sum of the gradients: further in, they cancel."""

    @classmethod
    def of(cls, average_cell: Floats, size: int) -> Self:
        def sobel(images: NDArray[np.floating]) -> NDArray[np.float64]:
            orders = ((1, 0), (0, 1))
            return np.stack(
                [cv2.Sobel(i, cv2.CV_64F, *order, ksize=5) for i, order in zip(images, orders, strict=True)]
            )

        def weights(of_gradients: NDArray[np.floating]) -> Floats:
            # The filter is odd, so its transpose is its negative.
            wide = np.pad(of_gradients, [(0, 0), (2 * RIM,) * 2, (2 * RIM,) * 2])
            return np.asarray(-sobel(wide).sum(axis=0)[RIM:-RIM, RIM:-RIM], np.float32).ravel()

        cell = standardised(resized(average_cell, size))
        products, total = (
            weights(standardised(sobel(np.stack([cell] * 2)))),
            weights(np.ones((2, size, size))),
        )
        border = np.flatnonzero(total).astype(np.uint32)
        return cls(size, np.pad(cell, RIM).ravel(), products, border, total[border])


@compiled_loosely
def likeness(
    view: View, outlines: Outlines, tops: NDArray[np.int64], lefts: NDArray[np.int64], template: Template
) -> Floats:
    """Return `NAMES` for each candidate, with the shape (3, candidates). `view` must hold the patches."""
    size = template.size
    features = np.zeros((3, len(tops)), np.float32)
    patch = np.empty((size + 2 * RIM, size + 2 * RIM), np.float32)
    for i in range(len(tops)):
        fill_excess(patch, view, tops[i], lefts[i], RIM)
        _mirror_rim(patch)
        overall, features[0, i], features[1, i] = _compare(patch.ravel(), template)
        inside, count = 0.0, 0
        for pixel in range(outlines.starts[i], outlines.starts[i + 1]):
            y, x = outlines.rows[pixel] - tops[i], outlines.columns[pixel] - lefts[i]
            if 0 <= y < size and 0 <= x < size:
                inside, count = inside + patch[y + RIM, x + RIM], count + 1
        inside /= max(count, 1)
        if inside + overall != 0:
            features[2, i] = (inside - overall) / (inside + overall)
    return features


@compiled
def _mirror_rim(patch: Floats) -> None:
    last = len(patch) - 1
    for step in range(RIM):
        for y in range(len(patch)):
            patch[y, step], patch[y, last - step] = patch[y, 2 * RIM - step], patch[y, last - 2 * RIM + step]
    for step in range(RIM):
        for x in range(len(patch)):
            patch[step, x], patch[last - step, x] = patch[2 * RIM - step, x], patch[last - 2 * RIM + step, x]


@compiled_loosely
def _compare(patch: Floats, template: Template) -> tuple[float, float, float]:
    """Return the patch's mean, xcorr and energy."""
    size, cell, product_weights, border, total_weights = template
    width, count = size + 2 * RIM, size * size
    total = np.float32(0)
    for i in range(len(border)):
        total += patch[border[i]] * total_weights[i]
    mean = np.float32(total / (2 * count))
    # The runs below take the products of every row but those of the rim above and below.
    products, rim = 0.0, RIM * width
    for i in range(rim):
        products += patch[i] * product_weights[i] + patch[~i] * product_weights[~i]

    two, four, six = np.float32(2), np.float32(4), np.float32(6)
    run = ROWS_AT_ONCE * width
    smooth, slope = np.empty(run, np.float32), np.empty(run, np.float32)
    inside = np.ones(run, np.float32)
    for row in range(ROWS_AT_ONCE):
        inside[row * width + size : (row + 1) * width] = 0
    pixels = squares = energy = 0.0
    # The 5 x 5 Sobel filter, down and then along, in runs that stay in the fastest cache.
    for start in range(0, size * width, run):
        length = min(run, size * width - start) - 2 * RIM
        a, b, c = patch[start:], patch[start + width :], patch[start + 2 * width :]
        d, e = patch[start + 3 * width :], patch[start + 4 * width :]
        weights, run_products = product_weights[start + rim :], np.float32(0)
        for i in range(length + 2 * RIM):
            run_products += c[i] * weights[i]
            smooth[i] = a[i] + e[i] + four * (b[i] + d[i]) + six * c[i]
            slope[i] = e[i] - a[i] + two * (d[i] - b[i])
        weight, centre = cell[start + RIM * width + RIM :], c[RIM:]
        # Given `smooth[i + 1]`, LLVM shuffles what it has loaded, which takes twice as long as loading it again.
        s0, s1 = smooth[:length], smooth[1 : length + 1]
        s3, s4 = smooth[3 : length + 3], smooth[4 : length + 4]
        d0, d1, d2 = slope[:length], slope[1 : length + 1], slope[2 : length + 2]
        d3, d4 = slope[3 : length + 3], slope[4 : length + 4]
        run_pixels = run_squares = run_energy = np.float32(0)
        for i in range(length):
            dx = s4[i] - s0[i] + two * (s3[i] - s1[i]) - mean
            dy = d0[i] + d4[i] + four * (d1[i] + d3[i]) + six * d2[i] - mean
            square = dx * dx + dy * dy
            run_pixels += centre[i] * inside[i]
            run_squares += square * inside[i]
            run_energy += np.sqrt(square) * weight[i]
        products += float(run_products)
        pixels += float(run_pixels)
        squares += float(run_squares)
        energy += float(run_energy)
    # The average cell's gradients sum to zero, so the patch's mean gradient drops out of xcorr.
    scale = count * np.sqrt(squares / (2 * count))
    return (pixels / count, products / scale, energy / scale) if scale > 0 else (pixels / count, 0.0, 0.0)
