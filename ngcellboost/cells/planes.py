"""One channel of one section, and windows on it that fetch only the chunks they need."""

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ngcellboost.cells.background import View, fill_excess
from ngcellboost.cells.blocks import Floats

CHUNK = 256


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
    fill: Callable[[list[Box], list[NDArray[Any]]], None]
    """Puts the pixels of each box into its array."""
    block: int
    tops: Floats
    """No pixel of a block is brighter."""
    background: Floats

    def read(self, boxes: list[Box]) -> list[NDArray[Any]]:
        arrays = [np.empty((box.bottom - box.top, box.right - box.left), self.dtype) for box in boxes]
        self.fill(boxes, arrays)
        return arrays


class Memory(threading.local):
    """A buffer for each thread. Fresh memory costs as much as decoding, so it is worth keeping."""

    buffer = np.empty(0, np.uint8)

    def array(self, shape: tuple[int, int], dtype: str) -> NDArray[Any]:
        size = shape[0] * shape[1] * np.dtype(dtype).itemsize
        if self.buffer.size < size:
            self.buffer = np.empty(size * 3 // 2, np.uint8)
        return self.buffer[:size].view(dtype).reshape(shape)


class Window:
    """A movable buffer over a plane. Only what `load` was asked for holds the plane's pixels."""

    def __init__(self, plane: Plane, memory: Memory | None = None) -> None:
        self.plane = plane
        self._memory = memory or Memory()
        self.move(Box(0, 0, 0, 0))

    def move(self, box: Box) -> None:
        plane = self.plane
        self._chunks = box.within(plane.height, plane.width).coarser(CHUNK)
        top, left, bottom, right = self.box = self._chunks.finer(CHUNK).within(plane.height, plane.width)
        shape = (bottom - top, right - left)
        pixels = self._memory.array(shape, plane.dtype)
        self.view = View(pixels, top, left, plane.height, plane.width, plane.background, plane.block)
        self._loaded = np.zeros((-(-shape[0] // CHUNK), -(-shape[1] // CHUNK)), bool)

    def load(self, tops: NDArray[np.int64], lefts: NDArray[np.int64], height: int, width: int) -> None:
        """Fetch the chunks under rectangles of one size."""
        rows, columns = self._loaded.shape
        y0, y1 = (np.clip(y // CHUNK - self._chunks.top, 0, rows) for y in (tops, tops + height + CHUNK - 1))
        x0, x1 = (
            np.clip(x // CHUNK - self._chunks.left, 0, columns) for x in (lefts, lefts + width + CHUNK - 1)
        )
        corners = np.zeros((rows + 1, columns + 1), np.int64)
        for y, x, sign in ((y0, x0, 1), (y0, x1, -1), (y1, x0, -1), (y1, x1, 1)):
            np.add.at(corners, (y, x), sign)
        missing = (corners.cumsum(0).cumsum(1)[:-1, :-1] > 0) & ~self._loaded
        self._loaded |= missing
        row, column = np.nonzero(np.diff(missing, prepend=False, append=False))
        row, column = row + self._chunks.top, column + self._chunks.left
        runs = [
            Box(y, start, y + 1, stop).finer(CHUNK).within(self.plane.height, self.plane.width)
            for y, start, stop in zip(
                row[::2].tolist(), column[::2].tolist(), column[1::2].tolist(), strict=True
            )
        ]
        self.plane.fill(runs, [self.view.pixels[run.slices(self.box.top, self.box.left)] for run in runs])

    def pixels(self, box: Box) -> NDArray[Any]:
        """Return the pixels of a box that the window covers."""
        self.load(np.array([box.top]), np.array([box.left]), box.bottom - box.top, box.right - box.left)
        return self.view.pixels[box.slices(self.box.top, self.box.left)]

    def excess(self, box: Box) -> Floats:
        """Return pixels minus background in a box that the window covers; zero outside the section."""
        out = np.empty((box.bottom - box.top, box.right - box.left), np.float32)
        self.load(np.array([box.top]), np.array([box.left]), *out.shape)
        fill_excess(out, self.view, box.top, box.left)
        return out


def patches(plane: Plane, x: NDArray[np.floating], y: NDArray[np.floating], size: int) -> Iterator[Floats]:
    """Yield the background-subtracted patch around each point."""
    window = Window(plane)
    for top, left in zip(*patch_corners(x, y, size), strict=True):
        box = Box(int(top), int(left), int(top) + size, int(left) + size)
        window.move(box)
        yield window.excess(box)


def patch_corners(
    x: NDArray[np.floating], y: NDArray[np.floating], size: int
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    return np.floor(y + 0.5).astype(np.int64) - size // 2, np.floor(x + 0.5).astype(np.int64) - size // 2
