"""How much a section's tissue varies where nothing is marked, from a fixed sample of it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from ngcellboost.cells.background import CHUNK
from ngcellboost.cells.blocks import Floats
from ngcellboost.cells.planes import Box, Plane, Window, tiles

SAMPLED_CHUNKS = 16
MAD_TO_SIGMA = 1.4826
BLANK_REACH_UM = 20.0


@dataclass(frozen=True)
class Tissue:
    blocks: NDArray[np.bool_]
    area_mm2: float
    sample: list[Box]

    @classmethod
    def of(cls, plane: Plane) -> Self:
        """Leave out what is exactly zero far and wide, and the darkest background, which is bare glass."""
        block_um = plane.block * plane.pixel_size_um
        near = np.ones((1 + 2 * round(BLANK_REACH_UM / block_um),) * 2, np.uint8)
        blocks = cv2.dilate((plane.tops != 0).view(np.uint8), near) > 0
        background = plane.background[1:-1, 1:-1]
        step = 1 + int(np.sqrt(blocks.size / 20_000))
        if len(levels := background[::step, ::step][blocks[::step, ::step]]):
            dark, bright = np.percentile(levels, [1, 95])
            blocks &= background >= dark + 0.2 * (bright - dark)
        boxes = tiles(plane.height, plane.width, CHUNK)
        shares = np.array([np.count_nonzero(blocks[box.coarser(plane.block).slices()]) for box in boxes])
        # Evenly spaced through the tissue, so that each part of it has the same chance.
        picks = np.searchsorted(
            shares.cumsum(), (np.arange(SAMPLED_CHUNKS) + 0.5) / SAMPLED_CHUNKS * shares.sum()
        )
        sample = [boxes[index] for index in np.unique(picks) if shares[index]]
        return cls(blocks, float(shares.sum()) * block_um**2 / 1e6, sample)

    def noise(self, plane: Plane, smooth: Callable[[Floats], Floats] = np.asarray) -> float:
        """Return a robust standard deviation of the smoothed pixels about the background."""
        values = self._values(plane, lambda window, box: smooth(window.excess(box)))
        return max(MAD_TO_SIGMA * float(np.median(np.abs(values - np.median(values)))), _resolution(plane))

    def spread(self, plane: Plane) -> float:
        """Return the standard deviation of another channel's pixels."""
        return max(float(self._values(plane, Window.pixels).std()), _resolution(plane))

    def _values(self, plane: Plane, of: Callable[[Window, Box], Floats]) -> Floats:
        def parts() -> Iterator[Floats]:
            window = Window(plane)
            for box in self.sample:
                rows, columns = (np.arange(edge.start, edge.stop, 2) // plane.block for edge in box.slices())
                yield of(window, box)[::2, ::2][self.blocks[rows][:, columns]]

        values = np.concatenate([np.zeros(0, np.float32), *parts()])
        return values if len(values) else np.zeros(1, np.float32)


def _resolution(plane: Plane) -> float:
    """An image with no noise at all still has steps between its grey levels."""
    return 0.1 if plane.dtype != "float32" else max(1e-5 * float(np.abs(plane.tops).max()), 1e-20)
