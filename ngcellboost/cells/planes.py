"""One channel of one section, and windows on it that fetch only the chunks they need."""

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ngcellboost.cells.background import CHUNK, View, fill_excess, gather
from ngcellboost.cells.blocks import Floats
from ngcellboost.cells.compiled import compiled

Place = tuple[int, int]
"""The row and the column of a chunk."""
Fill = Callable[[list[Place], list[NDArray[Any]]], None]
"""Puts each chunk into its array. What lies beyond the section's edge does not matter."""


class Box(NamedTuple):
    top: int
    left: int
    bottom: int
    right: int

    def grown(self, margin: int) -> "Box":
        return Box(self.top - margin, self.left - margin, self.bottom + margin, self.right + margin)

    def within(self, height: int, width: int) -> "Box":
        return Box(max(self.top, 0), max(self.left, 0), min(self.bottom, height), min(self.right, width))

    def coarser(self, factor: int) -> "Box":
        """Return the cells of `factor` pixels that this box touches."""
        return Box(
            self.top // factor, self.left // factor, -(-self.bottom // factor), -(-self.right // factor)
        )

    def finer(self, factor: int) -> "Box":
        return Box(*(edge * factor for edge in self))

    def slices(self, top: int = 0, left: int = 0) -> tuple[slice, slice]:
        """Return this box's place in an array that begins at (`top`, `left`)."""
        return slice(self.top - top, self.bottom - top), slice(self.left - left, self.right - left)


def chunk_box(row: int, column: int) -> Box:
    return Box(row, column, row + 1, column + 1).finer(CHUNK)


def tiles(height: int, width: int, edge: int) -> list[Box]:
    return [
        Box(top, left, top + edge, left + edge).within(height, width)
        for top in range(0, height, edge)
        for left in range(0, width, edge)
    ]


@dataclass(frozen=True)
class Plane:
    """A channel of a section at one level of the pyramid. All sizes are in that level's pixels."""

    height: int
    width: int
    pixel_size_um: float
    dtype: str
    fill: Fill
    block: int
    tops: Floats
    """No pixel of a block is brighter."""
    background: Floats

    def read(self, boxes: list[Box]) -> list[NDArray[Any]]:
        window = Window(self)
        return [window.pixels(box) for box in boxes]


class Memory(threading.local):
    """A buffer for each thread. Fresh memory costs as much as decoding, so it is worth keeping."""

    buffer = np.empty(0, np.uint8)

    def chunks(self, count: int, dtype: str) -> NDArray[Any]:
        """Return room for `count` chunks or more. What it returned before is overwritten."""
        size = CHUNK * CHUNK * np.dtype(dtype).itemsize
        if self.buffer.size < count * size:
            self.buffer = np.empty((count + count // 4) * size, np.uint8)
        return self.buffer[: self.buffer.size // size * size].view(dtype).reshape(-1, CHUNK, CHUNK)


class Window:
    """Its `view` holds the chunks of a plane that were last asked for, and earlier ones while there is room."""

    def __init__(self, plane: Plane, memory: Memory | None = None) -> None:
        self.plane = plane
        self._memory = memory or Memory()
        self._make_room(0)

    def _make_room(self, count: int) -> None:
        plane, chunks = self.plane, self._memory.chunks(count, self.plane.dtype)
        slots = np.full(Box(0, 0, plane.height, plane.width).coarser(CHUNK)[2:], -1, np.int32)
        self.view = View(chunks, slots, plane.height, plane.width, plane.background, plane.block)
        self._last_use = np.zeros(len(chunks), np.int64)

    def load(self, tops: NDArray[np.int64], lefts: NDArray[np.int64], height: int, width: int) -> None:
        """Fetch the chunks under rectangles of one size."""
        rows, columns = _chunks_under(tops, lefts, height, width, *self.view.slots.shape)
        if len(rows) > len(self.view.chunks):
            self._make_room(len(rows))
        slots, now = self.view.slots, self._last_use.max(initial=0) + 1
        held = slots[rows, columns]
        self._last_use[held[held >= 0]] = now
        rows, columns = rows[held < 0], columns[held < 0]
        if not len(rows):
            return
        taken = np.argsort(self._last_use, kind="stable")[: len(rows)]
        self._last_use[taken] = now
        slots[np.isin(slots, taken)] = -1
        places = list(zip(rows.tolist(), columns.tolist(), strict=True))
        self.plane.fill(places, [self.view.chunks[slot] for slot in taken.tolist()])
        slots[rows, columns] = taken

    def pixels(self, box: Box) -> NDArray[Any]:
        """Return the pixels of a box that lies within the section."""
        out = np.empty((box.bottom - box.top, box.right - box.left), self.plane.dtype)
        self.load(np.array([box.top]), np.array([box.left]), *out.shape)
        gather(out, self.view, box.top, box.left)
        return out

    def excess(self, box: Box) -> Floats:
        """Return pixels minus background in a box; zero outside the section."""
        out = np.empty((box.bottom - box.top, box.right - box.left), np.float32)
        self.load(np.array([box.top]), np.array([box.left]), *out.shape)
        fill_excess(out, self.view, box.top, box.left, 0)
        return out


@compiled
def _chunks_under(
    tops: NDArray[np.int64], lefts: NDArray[np.int64], height: int, width: int, rows: int, columns: int
) -> tuple[NDArray[np.int64], ...]:
    under = np.zeros((rows, columns), np.bool_)
    for i in range(len(tops)):
        for row in range(max(tops[i] // CHUNK, 0), min((tops[i] + height - 1) // CHUNK + 1, rows)):
            for column in range(max(lefts[i] // CHUNK, 0), min((lefts[i] + width - 1) // CHUNK + 1, columns)):
                under[row, column] = True
    return np.nonzero(under)


def patches(plane: Plane, x: NDArray[np.floating], y: NDArray[np.floating], size: int) -> Iterator[Floats]:
    """Yield the background-subtracted patch around each point."""
    window = Window(plane)
    for top, left in zip(*patch_corners(x, y, size), strict=True):
        yield window.excess(Box(int(top), int(left), int(top) + size, int(left) + size))


def patch_corners(
    x: NDArray[np.floating], y: NDArray[np.floating], size: int
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    return np.floor(y + 0.5).astype(np.int64) - size // 2, np.floor(x + 0.5).astype(np.int64) - size // 2
