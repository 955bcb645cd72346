"""The paper's candidates: 8-connected pixels that exceed the background by a threshold.

A component belongs to the tile that holds its first pixel. The tile follows it across its border,
so it is found once and whole.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from ngcellboost.cells.background import View, fill_excess
from ngcellboost.cells.compiled import compiled
from ngcellboost.cells.outlines import Outlines
from ngcellboost.cells.planes import Box, Window

LARGEST_AREA_UM2 = 100_000 * 0.325**2
LONGEST_UM = 500.0
"""Nothing longer is a cell. The limit keeps a tile's reach, and so memory, bounded."""


def find_components(
    window: Window, tile: Box, active: NDArray[np.bool_], threshold: float
) -> Outlines | None:
    """Return a tile's components. Only `active` blocks are looked at."""
    plane = window.plane
    longest = int(LONGEST_UM / plane.pixel_size_um)
    own = tile.coarser(plane.block)
    if not active[own.slices()].any():
        return None
    reach = tile.grown(longest).within(plane.height, plane.width).coarser(plane.block)
    count, labelled = cv2.connectedComponents(active[reach.slices()].astype(np.uint8))
    groups = np.asarray(labelled, np.int32)
    rows, columns = np.divmod(np.flatnonzero(active[reach.slices()]), groups.shape[1])
    touching = np.zeros(count, bool)
    touching[groups[own.slices(reach.top, reach.left)][active[own.slices()]]] = True
    kept = touching[groups[rows, columns]]
    rows, columns = rows[kept], columns[kept]
    tops, lefts = (rows + reach.top) * plane.block, (columns + reach.left) * plane.block
    window.load(tops, lefts, plane.block, plane.block)
    largest = round(LARGEST_AREA_UM2 / plane.pixel_size_um**2)
    return Outlines(
        *_components(window.view, rows, columns, reach, tile, np.float32(threshold), largest, longest)
    )


@compiled
def _components(
    view: View,
    block_rows: NDArray[np.int64],
    block_columns: NDArray[np.int64],
    reach: Box,
    tile: Box,
    threshold: np.float32,
    largest: int,
    longest: int,
) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.int64], NDArray[np.int32], NDArray[np.int32]]:
    block = view.block
    shift = int(np.log2(block) + 0.5)
    # The mask is stored only for the blocks in use. Slot 0, which stays empty, stands for all others.
    slots = np.zeros((reach.bottom - reach.top + 2, reach.right - reach.left + 2), np.int32)
    mask = np.zeros((len(block_rows) + 1, block, block), np.bool_)
    excess = np.empty((block, block), np.float32)
    passed = 0
    for i in range(len(block_rows)):
        slots[block_rows[i] + 1, block_columns[i] + 1] = i + 1
        fill_excess(
            excess, view, (block_rows[i] + reach.top) * block, (block_columns[i] + reach.left) * block, 0
        )
        values, marks = excess.ravel(), mask[i + 1].ravel()
        for at in range(len(values)):
            marks[at] = values[at] > threshold
            passed += values[at] > threshold

    rows, columns = np.empty(passed, np.int32), np.empty(passed, np.int32)
    xs, ys, starts = np.empty(passed), np.empty(passed), np.zeros(passed + 1, np.int64)
    found = 0
    for i in range(len(block_rows)):
        for seed in range(block * block):
            if not mask[i + 1, seed >> shift, seed & block - 1]:
                continue
            mask[i + 1, seed >> shift, seed & block - 1] = False
            start = visit = starts[found]
            rows[start] = (block_rows[i] + reach.top) * block + (seed >> shift)
            columns[start] = (block_columns[i] + reach.left) * block + (seed & block - 1)
            end = start + 1
            top = bottom = rows[start]
            first = left = right = columns[start]
            sum_x = sum_y = 0
            while visit < end:
                row, column = rows[visit], columns[visit]
                visit += 1
                if row < top or (row == top and column < first):
                    top, first = row, column
                bottom, left, right = max(bottom, row), min(left, column), max(right, column)
                sum_x, sum_y = sum_x + column, sum_y + row
                for y in range(row - 1, row + 2):
                    for x in range(column - 1, column + 2):
                        # Unsigned, they need no check for counting from the end.
                        slot = np.uint64(
                            slots[
                                np.uint64((y >> shift) - reach.top + 1),
                                np.uint64((x >> shift) - reach.left + 1),
                            ]
                        )
                        pixel = slot, np.uint64(y & block - 1), np.uint64(x & block - 1)
                        if mask[pixel]:
                            mask[pixel] = False
                            rows[end], columns[end] = y, x
                            end += 1
            ours = tile.top <= top < tile.bottom and tile.left <= first < tile.right
            if ours and end - start <= largest and max(bottom - top, right - left) < longest:
                xs[found], ys[found] = sum_x / (end - start), sum_y / (end - start)
                found += 1
                starts[found] = end
    return xs[:found], ys[:found], starts[: found + 1], columns, rows
