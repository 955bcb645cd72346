"""Show a volume that is used where it lies as if it were one of the project's own.

The browser then needs no credentials and no CORS, and sees every format alike.
"""

import re
import time
from functools import lru_cache

import numpy as np

from ngcellboost.project.brain import Brain
from ngcellboost.project.pixels import as_stored
from precomputed.pyramid import CHUNK, level_count, metadata_files
from precomputed.volumes import Volume, open_volume, read_boxes

SECONDS_OPEN = 10
"""A volume is opened anew this often, so that one which has gone is an error and not black."""


def relayed_file(brain: Brain, name: str, path: str) -> bytes | None:
    """Return a file of a channel's OME-Zarr image, or None if there is no such file."""
    channel = brain.channel(name)
    assert channel.address is not None
    width, height = brain.size
    chunk = re.fullmatch(r"(\d{1,2})/c/(\d{1,7})/(\d{1,6})/(\d{1,6})", path)
    if chunk is None:
        files = metadata_files(
            (brain.sections[-1] + 1, height, width), channel.dtype, brain.voxel_size_um, sharded=False
        )
        return files[path].encode() if path in files else None
    level, z, row, column = map(int, chunk.groups())
    if z not in channel.sections or level >= level_count(width, height):
        return None
    plane = _opened(channel.address, channel.index, int(time.monotonic() / SECONDS_OPEN)).plane(level, z)
    top, left = row * CHUNK, column * CHUNK
    bottom, right = min(top + CHUNK, plane.shape[0]), min(left + CHUNK, plane.shape[1])
    if bottom <= top or right <= left:
        return None
    (pixels,) = read_boxes(plane, [(top, left, bottom, right)])
    return np.pad(as_stored(channel, pixels), [(0, CHUNK - edge) for edge in pixels.shape]).tobytes()


@lru_cache(maxsize=16)
def _opened(address: str, channel: int | None, _period: int) -> Volume:
    return open_volume(address, channel)
