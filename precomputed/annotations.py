"""Point layers in Neuroglancer's precomputed annotation format, for a stack of planes."""

import json
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import count, pairwise
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import ArrayLike, NDArray

from precomputed.shards import Sharding, morton_codes

WHOLE_PLANE = 10_000
"""A plane with no more points than this lies in one cell of the spatial index, and is drawn whole."""
CELL_LIMIT = 500
"""Otherwise a cell holds at most this many points, and hands the rest to the next level.

The client draws every point of each cell in view, at every level, however few of them are on the screen.
"""
SPLIT = 3
"""Each level has this many times the cells of the one before, along x and along y."""
FAIR_LEVELS = 3
"""In the coarsest levels every cell takes the same share of its points, so that denser places look denser."""
DEEPEST_LEVEL = 5
IDS_PER_SHARD = 1 << 18
BY_ID = Sharding(preshift_bits=11, minishard_bits=7, shard_bits=16)
SPATIAL = Sharding(preshift_bits=0, minishard_bits=0, shard_bits=0)
# The client thins a level out by its stated limit, whatever its cells hold. Stating 1 for the last
# level means that a view which reaches that level shows every point.
NEVER_THINNED = 1

Records = NDArray[np.void]


@dataclass(frozen=True)
class PointLayer:
    """The frame of a layer: `planes` of `size` = (width, height) pixels, and float32 properties."""

    voxel_size_um: tuple[float, float, float]
    size: tuple[int, int]
    planes: range
    properties: tuple[str, ...]

    def records(self, plane: int, x: ArrayLike, y: ArrayLike, properties: Mapping[str, ArrayLike]) -> Records:
        """Encode the points of one plane. In `x` and `y` the centre of the first pixel is 0."""
        layout = np.dtype([(name, "<f4") for name in ("x", "y", "z", *self.properties)])
        records = np.empty(np.shape(x), layout)
        records["x"], records["y"], records["z"] = viewer_position(x, y, plane)
        for name in self.properties:
            records[name] = properties[name]
        return records

    def grid_shape(self, level: int) -> tuple[int, int, int]:
        return SPLIT**level, SPLIT**level, len(self.planes)

    def cell_size(self, level: int) -> tuple[int, int, int]:
        """The cells of every level tile the same frame exactly, or cloud-volume would miss the last ones."""
        width, height = (
            -(-edge // SPLIT**DEEPEST_LEVEL) * SPLIT ** (DEEPEST_LEVEL - level) for edge in self.size
        )
        return width, height, 1

    def info(self, levels: int = 1, *, sharded: bool = True) -> dict[str, Any]:
        """Return the `info` file. Unsharded, a plane's points are at `spatial0/0_0_<its index>`."""
        cell_sizes = [self.cell_size(level) for level in range(levels)] if levels > 1 else [(*self.size, 1)]
        return {
            "@type": "neuroglancer_annotations_v1",
            "dimensions": {axis: [um, "um"] for axis, um in zip("xyz", self.voxel_size_um, strict=True)},
            "lower_bound": [0, 0, self.planes.start],
            "upper_bound": [*cell_sizes[0][:2], self.planes.stop],
            "annotation_type": "POINT",
            "properties": [{"id": name, "type": "float32"} for name in self.properties],
            "relationships": [],
            "by_id": {"key": "by_id"} | ({"sharding": BY_ID.to_json()} if sharded else {}),
            "spatial": [
                {
                    "key": f"spatial{level}",
                    "grid_shape": self.grid_shape(level),
                    "chunk_size": cell_sizes[level],
                    "limit": NEVER_THINNED if level == levels - 1 else CELL_LIMIT,
                }
                | ({"sharding": SPATIAL.to_json()} if sharded else {})
                for level in range(levels)
            ],
        }


def viewer_position(x: ArrayLike, y: ArrayLike, plane: ArrayLike) -> tuple[Any, Any, Any]:
    """Neuroglancer counts from a voxel's corner, and arrays from its centre."""
    return np.add(x, 0.5), np.add(y, 0.5), np.add(plane, 0.5)


def encode_cell(records: Records, ids: ArrayLike) -> bytes:
    """Return one cell of a spatial index."""
    return b"".join([len(records).to_bytes(8, "little"), records.tobytes(), np.asarray(ids, "<u8").tobytes()])


def write_layer(folder: Path, layer: PointLayer, planes: Iterable[Records]) -> None:
    """Write a layer from the records of one plane at a time. Ids count the points from 0."""
    folder.mkdir(parents=True)
    # Cells come by plane and must be stored by Morton code, so they wait in a spool.
    with tempfile.TemporaryFile(dir=folder) as spool:
        levels: list[list[tuple[int, int, int]]] = [[]]
        _write_by_id(folder / "by_id", _spooled(layer, planes, spool, levels))
        for level, cells in enumerate(levels):
            keys, starts, sizes = np.array(sorted(cells), np.int64).reshape(-1, 3).T
            data = (_read(spool, start, size) for start, size in zip(starts, sizes, strict=True))
            SPATIAL.write(folder / f"spatial{level}", 0, keys, sizes, data)
    (folder / "info").write_text(json.dumps(layer.info(len(levels))), encoding="utf-8")


def _read(spool: BinaryIO, start: int, size: int) -> bytes:
    spool.seek(start)
    return spool.read(size)


def _spooled(
    layer: PointLayer, planes: Iterable[Records], spool: BinaryIO, levels: list[list[tuple[int, int, int]]]
) -> Iterator[Records]:
    """Pass the planes on, after noting each one's cells in `spool`, and their places in `levels`."""
    first_id = 0
    for records in planes:
        for level, (keys, sizes, rows) in enumerate(_levels(layer, records)):
            if level == len(levels):
                levels.append([])
            chosen, ids, stops = records.take(rows), first_id + rows, np.cumsum(sizes).tolist()
            position = spool.tell()
            for key, (start, stop) in zip(keys.tolist(), pairwise([0, *stops]), strict=True):
                size = spool.write(encode_cell(chosen[start:stop], ids[start:stop]))
                levels[level].append((key, position, size))
                position += size
        first_id += len(records)
        yield records


def _levels(layer: PointLayer, records: Records) -> Iterator[tuple[NDArray[np.int64], ...]]:
    """Yield, for each level that one plane fills, its cells' keys and sizes, and their rows one after another."""
    # The client draws a cell's first points, so any prefix must be a fair sample.
    rows = np.random.default_rng(0).permutation(len(records))
    x, y = np.ascontiguousarray(records["x"]), np.ascontiguousarray(records["y"])
    for level in count():
        if not len(rows):
            return
        shape = layer.grid_shape(level)
        width, height, _ = layer.cell_size(level)
        sizes = np.array([len(rows)])
        if level:
            column = (x / width).astype(np.int32).clip(0, shape[0] - 1)
            line = (y / height).astype(np.int32).clip(0, shape[1] - 1)
            cell = (line * shape[0] + column).astype(np.uint8 if shape[0] <= 16 else np.uint16).take(rows)
            rows, sizes = rows.take(np.argsort(cell, kind="stable")), np.bincount(cell)
        filled = np.flatnonzero(sizes)
        sizes = taken = sizes[filled]
        if level < DEEPEST_LEVEL and len(records) > WHOLE_PLANE:
            fullest = sizes.max() if level < FAIR_LEVELS else sizes
            taken = np.minimum(sizes, -(-sizes * CELL_LIMIT // fullest))
        here = np.repeat(np.tile([True, False], len(sizes)), np.column_stack([taken, sizes - taken]).ravel())
        plane = np.full(len(filled), int(records["z"][0]) - layer.planes.start)
        yield morton_codes((filled % shape[0], filled // shape[0], plane), shape), taken, rows[here]
        rows = rows[~here]


def _write_by_id(folder: Path, planes: Iterable[Records]) -> None:
    shard = held = 0
    waiting: list[Records] = []

    def flush() -> None:
        sizes = np.full(held, waiting[0].itemsize if waiting else 0)
        keys = shard * IDS_PER_SHARD + np.arange(held)
        BY_ID.write(folder, shard, keys, sizes, (part.data for part in waiting))

    for records in planes:
        while held + len(records) > IDS_PER_SHARD:
            room = IDS_PER_SHARD - held
            waiting.append(records[:room])
            records, held = records[room:], IDS_PER_SHARD
            flush()
            shard, held, waiting = shard + 1, 0, []
        waiting.append(records)
        held += len(records)
    flush()
