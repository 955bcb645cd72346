"""The planes of an array in memory, offered to `add` like section files."""

import uuid
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from ngcellboost.errors import InputError
from ngcellboost.formats.images import ImageFile
from ngcellboost.formats.planes import Plane
from precomputed.pyramid import Pixels


class ArrayImage(ImageFile):
    @property
    def stamp(self) -> str:
        """Nothing tells whether an array has changed, so it is always copied again."""
        return uuid.uuid4().hex


def array_sections(array: Pixels) -> dict[int, ImageFile]:
    """Return the sections of an array with the axes (section, y, x) or (y, x), numbered from 0."""
    looks_like_colour = array.ndim == 3 and array.shape[2] in (3, 4)
    if array.ndim not in (2, 3) or not array.size or array.dtype.kind not in "buif" or looks_like_colour:
        raise InputError(
            f"An array of {array.dtype} with the shape {array.shape} is not one channel: "
            "give numbers with the axes (section, y, x) or (y, x)."
        )
    height, width = array.shape[-2:]
    return {
        z: ArrayImage(
            Path("array"), Plane(width, height, array.dtype, partial(_bands, image)), place=f" plane {z}"
        )
        for z, image in enumerate(array if array.ndim == 3 else array[np.newaxis])
    }


def _bands(image: Pixels, rows: int, top: int) -> Iterator[Pixels]:
    return (image[start : start + rows, :, np.newaxis] for start in range(top, len(image), rows))
