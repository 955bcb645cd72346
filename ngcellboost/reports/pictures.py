"""Turn pixels into pictures that a page can hold."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from ngcellboost.reports.page import data_uri

Bytes = NDArray[np.uint8]


def stretched(pixels: NDArray[Any], low: float, high: float) -> Bytes:
    """Return grey levels from `low` to `high` as 0 to 255."""
    scaled = (np.nan_to_num(pixels.astype(np.float32)) - low) * (255 / max(high - low, 1e-9))
    return np.asarray(scaled.clip(0, 255), np.uint8)


def green_on_grey(signal: Bytes, counterstain: Bytes | None = None) -> Bytes:
    """Return the signal in green over a dim counterstain, as RGB; alone, it stays grey."""
    if counterstain is None:
        return signal
    grey = counterstain // 2
    return np.dstack([grey, np.maximum(grey, signal), grey])


def picture(image: Bytes) -> str:
    """Return a grey or RGB image as an image's `src`."""
    ordered = image if image.ndim == 2 else image[..., ::-1]
    return data_uri(cv2.imencode(".jpg", ordered, [cv2.IMWRITE_JPEG_QUALITY, 88])[1].tobytes(), "image/jpeg")
