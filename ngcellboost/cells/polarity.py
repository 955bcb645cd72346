"""Tell dark cells on white from bright cells on black, and turn the first into the second."""

import math
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[Any]
SURROUND_UM = 60.0
"""Cells are compared with the mean of a square this wide."""


def white_level(sample: Pixels) -> float:
    """Return the level from which pixels like these are subtracted. Integers lose nothing by it."""
    return _full_scale(sample) if sample.dtype.kind == "f" else float(np.iinfo(sample.dtype).max)


def _full_scale(sample: Pixels) -> float:
    """Return the top of the range that the camera seems to have: 12 bits are usually kept in 16."""
    top = float(sample.max())
    if sample.dtype.kind == "f" and top <= 1.5:
        return 1.0
    fewest_bits = 12 if sample.dtype == np.uint16 or top > 255 else 8
    return 2.0 ** max(math.ceil(math.log2(top + 1)), fewest_bits) - 1


def has_dark_cells(sample: Pixels, pixel_size_um: float) -> bool | None:
    """Return whether a piece of a section is light with dark spots, or None if it shows nothing.

    Autofluorescence has dark spots too, its vessels, but it is dim.
    """
    step = max(int(1 / pixel_size_um), 1)
    sample = sample[::step, ::step]
    square = (int(SURROUND_UM / (pixel_size_um * step)) | 3,) * 2
    inner = cv2.erode((sample != 0).astype(np.uint8), np.ones(square, np.uint8)) > 0
    # Zeros are padding, whose edge says nothing, unless they are strewn all over.
    counted = inner if inner.sum() > 0.1 * np.count_nonzero(sample) else np.ones_like(inner)
    levels = sample.astype(np.float32)
    if np.ptp(levels[counted]) == 0:
        return None
    if np.percentile(levels[counted], 30) < 0.25 * _full_scale(sample):
        return False
    detail = (levels - cv2.blur(levels, square))[counted].astype(np.float64)
    skew = np.mean(detail * detail * detail) / max(np.mean(detail * detail) ** 1.5, 1e-30)
    return None if abs(skew) < 0.05 else bool(skew < 0)


def inverted_rows(band: Pixels, white: float) -> Pixels:
    """Invert whole rows of a section. Zeros that reach either end of a row are padding, and stay."""
    turned: Pixels = band.dtype.type(white) - band
    for row in np.flatnonzero((band[:, 0] == 0) | (band[:, -1] == 0)):
        filled = band[row] != 0
        start, stop = (filled.argmax(), len(filled) - filled[::-1].argmax()) if filled.any() else (0, 0)
        turned[row, :start] = turned[row, stop:] = 0
    return turned


def inverted_voxels(box: Pixels, white: float) -> Pixels:
    """Invert any part of a volume. Zero is what a volume has where nothing is stored, so it stays."""
    turned: Pixels = (box.dtype.type(white) - box) * (box != 0)
    return turned
