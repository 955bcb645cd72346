"""Neuroglancer's `uint64_sharded` files, written in one pass with the identity hash."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


@dataclass(frozen=True)
class Sharding:
    """A key's low `preshift_bits` are ignored; the next pick its minishard, and the next its shard."""

    preshift_bits: int
    minishard_bits: int
    shard_bits: int

    def to_json(self) -> dict[str, Any]:
        return {
            "@type": "neuroglancer_uint64_sharded_v1",
            "hash": "identity",
            "minishard_index_encoding": "raw",
            "data_encoding": "raw",
            **vars(self),
        }

    def write(
        self, folder: Path, shard: int, keys: NDArray[np.int64], sizes: NDArray[np.int64], data: Iterable[Any]
    ) -> None:
        """Write one shard. `keys` ascend, and their minishards too; `data` gives their bytes in order."""
        offsets = np.concatenate([[0], np.cumsum(sizes)])
        minishards = (keys >> self.preshift_bits) & ((1 << self.minishard_bits) - 1)
        bounds = np.searchsorted(minishards, np.arange((1 << self.minishard_bits) + 1))
        folder.mkdir(exist_ok=True)
        with (folder / f"{shard:0{-(-self.shard_bits // 4)}x}.shard").open("wb") as file:
            file.write((offsets[-1] + 24 * np.column_stack([bounds[:-1], bounds[1:]])).astype("<u8").data)
            file.writelines(data)
            for minishard in np.flatnonzero(np.diff(bounds)):
                start, stop = bounds[minishard : minishard + 2]
                # Keys, then the gaps before the values, then their sizes.
                index = np.zeros((3, stop - start), "<i8")
                index[:2, 0] = keys[start], offsets[start]
                np.subtract(keys[start + 1 : stop], keys[start : stop - 1], out=index[0, 1:])
                index[2] = sizes[start:stop]
                file.write(index.data)


def morton_codes(cells: Sequence[ArrayLike], grid_shape: tuple[int, int, int]) -> NDArray[np.int64]:
    """Return the keys of a grid's cells: the bits of x, y and z, interleaved, without those that are always 0."""
    bits = [
        (axis, bit)
        for bit in range(max(grid_shape).bit_length())
        for axis, size in enumerate(grid_shape)
        if (size - 1) >> bit
    ]
    axes, shifts = np.array(bits, np.int64).reshape(-1, 2).T
    codes: NDArray[np.int64] = (np.array(cells, np.int64)[axes].T >> shifts & 1) @ (1 << np.arange(len(bits)))
    return codes
