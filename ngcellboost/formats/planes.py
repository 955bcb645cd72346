"""What a header tells of each plane in an image file, whatever its format."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from precomputed.pyramid import Pixels

COLOURS = ("red", "green", "blue")
MICROMETRES = {
    **dict.fromkeys(("um", "µm", "\u03bcm", "\\u00b5m", "micron", "microns", "micrometer"), 1.0),
    **{"nm": 1e-3, "mm": 1e3, "millimeter": 1e3, "cm": 1e4, "centimeter": 1e4, "m": 1e6, "inch": 25400.0},
}


@dataclass(frozen=True)
class Plane:
    width: int
    height: int
    dtype: np.dtype[Any]
    read: Callable[[int, int], Iterator[Pixels]]
    """`read(rows, top)` yields bands of shape (rows, width, samples) from row `top` on. It can be pickled."""
    samples: int = 1
    colour: bool = False
    """The first three samples are red, green and blue. Otherwise each sample is a channel."""
    scene: int = 0
    z: int = 0
    channel: int = 0
    channel_name: str = ""
    ordered: bool = True
    """False where the file does not say whether `z` counts sections or channels."""
    step_um: tuple[float | None, float | None, float | None] = (None, None, None)
    """Along x, y and z, as stated."""
    stated_in: str = ""
    """Where `step_um` comes from, in words."""
