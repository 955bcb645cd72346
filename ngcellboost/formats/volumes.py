"""The planes of a volume that is used where it lies, offered to `add` like section files."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ngcellboost.errors import InputError
from ngcellboost.formats.limits import LARGEST_SECTION_NUMBER, check_image_size
from precomputed.pyramid import Pixels
from precomputed.stores import bare_address, is_remote, shown
from precomputed.volumes import open_volume, read_boxes

MOST_ROWS_AT_ONCE = 2048


@dataclass(frozen=True)
class VolumePlane:
    address: str
    channel: int | None
    z: int
    width: int
    height: int
    offset: tuple[int, int]
    """x and y of the first stored pixel. The width and height include it."""
    dtype: str
    pixel_size_um: float | None
    section_spacing_um: float | None

    @property
    def name(self) -> str:
        return f"plane {self.z}"

    def bands(self, rows: int, first: int = 0) -> Iterator[Pixels]:
        volume = open_volume(self.address, self.channel)
        plane, chunk_rows = volume.plane(0, self.z), volume.stored.chunk_layout.read_chunk.shape or (0, 0)
        # Chunks that are taller than a band would be fetched again for each.
        tall = rows * max(-(-min(chunk_rows[1] or 0, MOST_ROWS_AT_ONCE) // rows), 1)
        for top in range(first, self.height, tall):
            (pixels,) = read_boxes(plane, [(top, 0, min(top + tall, self.height), self.width)])
            yield from np.split(pixels, range(rows, len(pixels), rows))


def find_planes(address: str, channel: int | None) -> dict[int, VolumePlane]:
    """Return the planes by section number, which is the z that Neuroglancer shows."""
    address = bare_address(address) if is_remote(address) else str(Path(bare_address(address)).resolve())
    volume = open_volume(address, channel)
    (first, top, left), (stop, height, width) = (
        volume.stored.domain.inclusive_min,
        volume.stored.domain.exclusive_max,
    )
    x_um, y_um, z_um = map(volume.layout.step_um, "xyz")
    if x_um and y_um and abs(x_um / y_um - 1) > 0.01:
        raise InputError(
            f"The pixels of {shown(address)} are {x_um:g} x {y_um:g} um: resample it to square ones."
        )
    if not first < stop <= LARGEST_SECTION_NUMBER:
        raise InputError(
            f"{shown(address)} has planes {first} to {stop}: sections are numbered up to a million."
        )
    check_image_size(shown(address), width, height)
    dtype = volume.stored.dtype.name
    return {
        z: VolumePlane(address, channel, z, width, height, (left, top), dtype, x_um, z_um)
        for z in range(first, stop)
    }
