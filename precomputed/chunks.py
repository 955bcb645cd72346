"""Take single chunks out of the shards that `pyramid` wrote.

Through tensorstore they would be copied twice more, and a viewer would need three requests for each.
"""

import json
import os
import re
import struct
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path

import blosc
import google_crc32c

from precomputed.pyramid import CHUNK, SHARD_WIDTH, Pixels
from precomputed.stores import VolumeError

METADATA = re.compile(r"(\d{1,2}/)?zarr\.json")
CHUNK_NAME = re.compile(r"(\d{1,2}/c/\d{1,9})/(\d{1,9})/(\d{1,9})")
COLUMNS = SHARD_WIDTH // CHUNK
INDEX_ENTRY = struct.Struct("<QQ")
CHECKSUM_BYTES = 4
BLOSC_SIZES = struct.Struct("<4xI4xI")
ABSENT = 2**64 - 1

Place = tuple[int, int]
"""The row and the column of a chunk."""

# Sections run side by side, each in its own thread.
blosc.set_nthreads(1)
blosc.set_releasegil(True)


def read_unsharded(folder: Path, name: str) -> bytes | None:
    """Return a file that the image in `folder` would have with a file for each chunk, or else None."""
    if METADATA.fullmatch(name) and (folder / name).exists():
        return _metadata(folder / name)
    if found := CHUNK_NAME.fullmatch(name):
        (chunk,) = _encoded(folder / found[1], [(int(found[2]), int(found[3]))])
        return chunk
    return None


def decode_chunks(
    folder: Path, level: int, z: int, places: Sequence[Place], arrays: Sequence[Pixels]
) -> None:
    """Decode chunks of one plane, each straight into its array, which must be contiguous."""
    plane = folder / str(level) / "c" / str(z)
    for chunk, array in zip(_encoded(plane, places), arrays, strict=True):
        if chunk is None:
            array[:] = 0
            continue
        room = array.data.cast("B").nbytes
        # Blosc trusts the sizes in a chunk's header, and its own `cbuffer_validate` leaks the chunk.
        if len(chunk) < BLOSC_SIZES.size or BLOSC_SIZES.unpack_from(chunk) != (room, len(chunk)):
            raise _damaged(plane)
        try:
            blosc.decompress_ptr(chunk, array.ctypes.data)
        except blosc.blosc_extension.error:
            raise _damaged(plane) from None


def _metadata(path: Path) -> bytes:
    metadata = json.loads(path.read_bytes())
    if metadata["node_type"] == "array":
        sharding = metadata["codecs"][0]["configuration"]
        metadata["chunk_grid"]["configuration"]["chunk_shape"] = sharding["chunk_shape"]
        metadata["codecs"] = sharding["codecs"]
    return json.dumps(metadata).encode()


def _encoded(plane: Path, places: Iterable[Place]) -> Iterator[bytes | None]:
    """Yield each chunk as it is stored, or None where there is none, which means zeros."""
    for (row, part), within in groupby(places, lambda place: (place[0], place[1] // COLUMNS)):
        try:
            shard = (plane / f"{row}/{part}").open("rb", buffering=0)
        except FileNotFoundError:
            yield from (None for _ in within)
            continue
        with shard:
            shard.seek(max(shard.seek(0, os.SEEK_END) - COLUMNS * INDEX_ENTRY.size - CHECKSUM_BYTES, 0))
            index = shard.read()
            checksum = google_crc32c.value(index[:-CHECKSUM_BYTES]).to_bytes(CHECKSUM_BYTES, "little")
            if len(index) < COLUMNS * INDEX_ENTRY.size or checksum != index[-CHECKSUM_BYTES:]:
                raise _damaged(plane)
            for _, column in within:
                offset, size = INDEX_ENTRY.unpack_from(index, column % COLUMNS * INDEX_ENTRY.size)
                if offset != ABSENT:
                    shard.seek(offset)
                yield None if offset == ABSENT else shard.read(size)


def _damaged(plane: Path) -> VolumeError:
    return VolumeError(f"A file in {plane} is damaged: delete that folder, and add the brain again")
