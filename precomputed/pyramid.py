"""Write planes into a sharded, multiscale OME-Zarr image, a band of rows at a time."""

import json
import os
import shutil
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import tensorstore as ts
from numpy.typing import NDArray

from precomputed.stores import explained

CHUNK = 256
BAND = CHUNK
SHARD_WIDTH = 32768
"""A shard is a part of one row of chunks, so planes are written independently and memory stays small."""
BYTES_UNDER_WAY = 32 << 20
COARSEST_EDGE = 1024
WIDEST_CACHED = 8192

Pixels = NDArray[Any]


def level_count(width: int, height: int) -> int:
    return 1 + ((max(width, height) - 1) // COARSEST_EDGE).bit_length()


def array_metadata(shape: tuple[int, int, int], dtype: str, *, sharded: bool = True) -> dict[str, Any]:
    """Return the `zarr.json` of one level. Unsharded, a chunk is its bare pixels."""
    codecs: list[dict[str, Any]] = [{"name": "bytes", "configuration": {"endian": "little"}}]
    if sharded:
        # Blosc shuffles bits on wide vectors only in fours of bytes, which packs smaller pixels just as well.
        blosc = {"cname": "lz4", "clevel": 1, "shuffle": "bitshuffle", "typesize": 4}
        inner = [*codecs, {"name": "blosc", "configuration": blosc | {"blocksize": 0}}]
        sharding = {
            "chunk_shape": [1, CHUNK, CHUNK],
            "codecs": inner,
            "index_codecs": [*codecs, {"name": "crc32c"}],
        }
        codecs = [{"name": "sharding_indexed", "configuration": sharding}]
    chunk_shape = [1, BAND, SHARD_WIDTH] if sharded else [1, CHUNK, CHUNK]
    return {
        "zarr_format": 3,
        "node_type": "array",
        "shape": list(shape),
        "data_type": dtype,
        "dimension_names": ["z", "y", "x"],
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": chunk_shape}},
        "chunk_key_encoding": {"name": "default"},
        "fill_value": 0,
        "codecs": codecs,
    }


def group_metadata(voxel_size_um: tuple[float, float, float], levels: int) -> dict[str, Any]:
    """Return the `zarr.json` of an image whose levels are named 0, 1, ..."""
    x, y, z = voxel_size_um
    scales = [[z, y * 2**level, x * 2**level] for level in range(levels)]
    datasets = [
        {
            "path": str(level),
            "coordinateTransformations": [
                {"type": "scale", "scale": scale},
                # OME-Zarr counts from a voxel's centre, and annotation layers from its corner.
                {"type": "translation", "translation": [um / 2 for um in scale]},
            ],
        }
        for level, scale in enumerate(scales)
    ]
    axes = [{"name": name, "type": "space", "unit": "micrometer"} for name in "zyx"]
    ome = {"version": "0.5", "multiscales": [{"axes": axes, "datasets": datasets}]}
    return {"zarr_format": 3, "node_type": "group", "attributes": {"ome": ome}}


def metadata_files(
    shape: tuple[int, int, int],
    dtype: str,
    voxel_size_um: tuple[float, float, float],
    *,
    sharded: bool = True,
) -> dict[str, str]:
    """Return the text of each metadata file of an image of `shape` = (planes, height, width)."""
    planes, height, width = shape
    levels = level_count(width, height)
    files = {"zarr.json": group_metadata(voxel_size_um, levels)}
    for level in range(levels):
        level_shape = (planes, -(-height >> level), -(-width >> level))
        files[f"{level}/zarr.json"] = array_metadata(level_shape, dtype, sharded=sharded)
    return {name: json.dumps(content) for name, content in files.items()}


def create_image(
    folder: Path, shape: tuple[int, int, int], dtype: str, voxel_size_um: tuple[float, float, float]
) -> None:
    """Create the image, or grow it. The planes already there stay."""
    store = ts.KvStore.open({"driver": "file", "path": f"{folder}/"}).result()
    with explained(f"Writing {folder}"):
        for name, text in metadata_files(shape, dtype, voxel_size_um).items():
            store[name] = text


def _open_level(folder: Path, level: int) -> ts.TensorStore:
    spec = {"driver": "zarr3", "kvstore": {"driver": "file", "path": f"{folder / str(level)}/"}}
    return ts.open(spec).result()


def halved(band: Pixels, out: Pixels | None = None) -> Pixels:
    """Return the means of 2 x 2 pixels. An odd last row or column is its own neighbour."""
    height, width = band.shape
    if height % 2 or width % 2:
        band = cv2.copyMakeBorder(band, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
    return cv2.resize(band, (band.shape[1] // 2, band.shape[0] // 2), out, interpolation=cv2.INTER_AREA)


def write_plane(folder: Path, plane: int, levels: int, bands: Iterable[Pixels]) -> None:
    """Write one plane and its pyramid. Each band but the last has `BAND` rows."""
    with explained(f"Writing plane {plane} of {folder}"), closing(_Writes()) as writes:
        for level in range(levels):
            files = folder / str(level) / "c" / str(plane)
            shutil.rmtree(files, ignore_errors=True)
            bands = _written(_open_level(folder, level)[plane], files, bands, writes)
            bands = _coarser(bands) if level < levels - 1 else bands
        deque(bands, maxlen=0)


class _Writes:
    """The shards on their way to the disk. They hold at most `BYTES_UNDER_WAY` of pixels, however wide the plane."""

    def __init__(self) -> None:
        self._started: deque[tuple[ts.WriteFutures, int, Path | None]] = deque()

    def start(self, target: ts.TensorStore, pixels: Pixels, uncached: Path | None) -> None:
        writing = target.write(pixels, can_reference_source_data_indefinitely=True)
        self._started.append((writing, pixels.nbytes, uncached))
        while sum(size for _, size, _ in self._started) > BYTES_UNDER_WAY:
            self._finish_oldest()

    def close(self) -> None:
        """Wait for all of them, even if one fails."""
        with ExitStack() as stack:
            for _ in self._started:
                stack.callback(self._finish_oldest)

    def _finish_oldest(self) -> None:
        writing, _, uncached = self._started.popleft()
        writing.result()
        if uncached:
            _leave_cache(uncached)


def _written(
    store: ts.TensorStore, files: Path, bands: Iterable[Pixels], writes: _Writes
) -> Iterator[Pixels]:
    for row, band in enumerate(bands):
        height, width = band.shape
        for column, left in enumerate(range(0, width, SHARD_WIDTH)):
            pixels = band[:, left : left + SHARD_WIDTH]
            target = store[row * BAND : row * BAND + height, left : left + pixels.shape[1]]
            writes.start(target, pixels, files / str(row) / str(column) if width > WIDEST_CACHED else None)
        yield band


def _coarser(bands: Iterable[Pixels]) -> Iterator[Pixels]:
    """Yield the bands of the next level."""
    coarser, filled = np.empty((0, 0)), 0
    for band in bands:
        height, width = band.shape
        coarser = coarser if filled else np.empty((BAND, -(-width // 2)), band.dtype)
        filled += len(halved(band, coarser[filled : filled + -(-height // 2)]))
        if filled == BAND:
            filled = 0
            yield coarser
    if filled:
        yield coarser[:filled]


def _leave_cache(shard: Path) -> None:
    """Large planes make a volume far larger than memory. Their pages, given back at once, serve the next band."""
    if hasattr(os, "posix_fadvise") and shard.exists():
        with shard.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def plane_bytes(folder: Path, plane: int, levels: int) -> int:
    """Return the size of a plane's files in its first `levels` levels."""
    shards = (path for level in range(levels) for path in folder.glob(f"{level}/c/{plane}/*/*"))
    return sum(path.stat().st_size for path in shards if path.name.isdecimal())


def extend_pyramid(folder: Path, own_levels: Mapping[int, int], levels: int) -> None:
    """Give small planes the image's coarsest levels, which it may have gained since they were written."""
    with explained(f"Writing {folder}"):
        for plane, own in own_levels.items():
            for level in range(own, levels):
                shutil.rmtree(folder / str(level) / "c" / str(plane), ignore_errors=True)
                finer = _open_level(folder, level - 1)[plane]
                # The plane's coarsest level was at most this large.
                pixels = halved(
                    finer[: min(COARSEST_EDGE, finer.shape[0]), : min(COARSEST_EDGE, finer.shape[1])]
                    .read()
                    .result()
                )
                _open_level(folder, level)[plane, : pixels.shape[0], : pixels.shape[1]].write(pixels).result()
