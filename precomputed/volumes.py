"""Read planes of a multiscale volume."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import tensorstore as ts

from precomputed.pyramid import Pixels, open_level


@dataclass(frozen=True)
class Volume:
    folder: Path

    def plane(self, level: int, z: int) -> ts.TensorStore:
        """Return plane `z`, made `2 ** level` times smaller."""
        stored = max(n for n in range(level + 1) if (self.folder / str(n)).exists())
        store = open_level(self.folder, stored)[z]
        return store if stored == level else ts.downsample(store, [2 ** (level - stored)] * 2, "mean")


def open_volume(address: str) -> Volume:
    return Volume(Path(address))


def read_boxes(plane: ts.TensorStore, boxes: Sequence[tuple[int, int, int, int]]) -> Iterator[Pixels]:
    """Yield the pixels of each (top, left, bottom, right)."""
    with ts.Batch() as batch:
        reads = [plane[top:bottom, left:right].read(batch=batch) for top, left, bottom, right in boxes]
    reads.reverse()
    while reads:
        yield reads.pop().result()
