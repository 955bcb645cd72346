"""Present a sharded OME-Zarr image as one with a file for each chunk, without decoding anything.

A client needs three requests, one after another, to get a chunk out of a shard. This way it needs one.
"""

import json
import os
import re
import struct
from pathlib import Path

from precomputed.pyramid import BAND, CHUNK, SHARD_WIDTH

METADATA = re.compile(r"(\d{1,2}/)?zarr\.json")
CHUNK_NAME = re.compile(r"(\d{1,2}/c/\d{1,9})/(\d{1,9})/(\d{1,9})")
ROWS, COLUMNS = BAND // CHUNK, SHARD_WIDTH // CHUNK
INDEX_ENTRY = struct.Struct("<QQ")
CHECKSUM_BYTES = 4
ABSENT = 2**64 - 1


def read_unsharded(folder: Path, name: str) -> bytes | None:
    """Return a file of the image that `pyramid` wrote in `folder`, or None if there is no such file."""
    try:
        if METADATA.fullmatch(name):
            return _metadata(folder / name)
        if found := CHUNK_NAME.fullmatch(name):
            return _chunk(f"{folder}/{found[1]}", int(found[2]), int(found[3]))
    except FileNotFoundError:
        pass
    return None


def _metadata(path: Path) -> bytes:
    metadata = json.loads(path.read_bytes())
    if metadata["node_type"] == "array":
        sharding = metadata["codecs"][0]["configuration"]
        metadata["chunk_grid"]["configuration"]["chunk_shape"] = sharding["chunk_shape"]
        metadata["codecs"] = sharding["codecs"]
    return json.dumps(metadata).encode()


def _chunk(plane: str, row: int, column: int) -> bytes | None:
    with Path(f"{plane}/{row // ROWS}/{column // COLUMNS}").open("rb", buffering=0) as shard:
        from_end = ROWS * COLUMNS - (row % ROWS * COLUMNS + column % COLUMNS)
        shard.seek(-CHECKSUM_BYTES - from_end * INDEX_ENTRY.size, os.SEEK_END)
        offset, size = INDEX_ENTRY.unpack(shard.read(INDEX_ENTRY.size))
        if offset == ABSENT:
            return None
        shard.seek(offset)
        return shard.read(size)
