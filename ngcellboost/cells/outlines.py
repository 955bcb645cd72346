"""The pixels that belong to each candidate."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Outlines(NamedTuple):
    """Candidate i is at (`x[i]`, `y[i]`), and has the pixels from `starts[i]` to `starts[i + 1]`."""

    x: NDArray[np.float64]
    y: NDArray[np.float64]
    starts: NDArray[np.int64]
    columns: NDArray[np.int32]
    rows: NDArray[np.int32]


NO_OUTLINES = Outlines(
    np.zeros(0), np.zeros(0), np.zeros(1, np.int64), np.zeros(0, np.int32), np.zeros(0, np.int32)
)
