"""Read one channel of a multiscale volume, plane by plane, wherever it lies."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import tensorstore as ts

from precomputed.layouts import Layout, Scale, find_layout
from precomputed.pyramid import Pixels
from precomputed.stores import VolumeError, bare_address, explained, is_remote, open_store, shown

Edges = tuple[int, int, int, int]
"""Top, left, bottom and right."""
METADATA_FILES = ("info", "zarr.json", ".zattrs", "attributes.json", "s0/attributes.json")


@dataclass(frozen=True)
class Volume:
    """Voxels keep the coordinates that they have in Neuroglancer; what lies before an offset is zero."""

    layout: Layout
    channel: int | None
    _opened: dict[int, ts.TensorStore] = field(default_factory=dict)

    @property
    def stored(self) -> ts.TensorStore:
        """The full resolution, with the axes z, y, x, and its own offset."""
        return self._scale(0)

    def plane(self, level: int, z: int) -> ts.TensorStore:
        """Return plane `z`, made `2 ** level` times smaller, from the nearest scale that is stored."""
        levels = {
            _level_of(scale, self.layout.scales[0]): index for index, scale in enumerate(self.layout.scales)
        }
        nearest = max(n for n in levels if n is not None and n <= level)
        plane = self._scale(levels[nearest])[z]
        shape = [-(-edge >> nearest) for edge in self.stored.domain.exclusive_max[1:]]
        if any(plane.domain.inclusive_min) or list(plane.shape) != shape:
            zeros = ts.array(np.zeros((), plane.dtype.numpy_dtype))[ts.newaxis, ts.newaxis]
            plane = ts.overlay([zeros[: shape[0], : shape[1]].translate_to[0], plane])[
                0 : shape[0], 0 : shape[1]
            ]
        return plane if nearest == level else ts.downsample(plane, [2 ** (level - nearest)] * 2, "mean")

    def _scale(self, index: int) -> ts.TensorStore:
        if index not in self._opened:
            with explained("Opening the volume"):
                self._opened[index] = _as_zyx(self.layout.scales[index], self.channel)
        return self._opened[index]


def is_volume(address: str) -> bool:
    return is_remote(address) or any(Path(bare_address(address), name).is_file() for name in METADATA_FILES)


def open_volume(address: str, channel: int | None = None) -> Volume:
    """`channel` counts from 0, and is needed only if there are several."""
    with explained(f"Opening {shown(address)}"):
        try:
            layout = find_layout(open_store(bare_address(address)))
        except (LookupError, TypeError, AttributeError):
            layout = None
    if layout is None:
        raise VolumeError(
            f"{shown(address)} holds no precomputed, OME-Zarr or N5 image: "
            "check the address, and that you may read it"
        )
    return Volume(layout, channel)


def read_boxes(plane: ts.TensorStore, boxes: Sequence[Edges]) -> list[Pixels]:
    """Boxes that share a stored chunk fetch it once."""
    with explained("Reading the volume"):
        with ts.Batch() as batch:
            reads = [plane[top:bottom, left:right].read(batch=batch) for top, left, bottom, right in boxes]
        # Waiting for the last one first wakes this thread once, and not for each.
        return [read.result() for read in reversed(reads)][::-1]


def _level_of(scale: Scale, finest: Scale) -> int | None:
    """Return n if a scale is 2 ** n times coarser along x and y, and has every plane."""
    x, y, z = (math.log2(scale.step(axis) / finest.step(axis)) for axis in "xyz")
    return round(x) if max(abs(x - round(x)), abs(y - round(x)), abs(z)) < 0.01 else None


def _as_zyx(scale: Scale, channel: int | None) -> ts.TensorStore:
    store = scale.open()
    sizes = dict(zip(scale.axes, store.shape, strict=True))
    channels = sizes.get("c", 1)
    if not (channels == 1 if channel is None else 0 <= channel < channels):
        raise VolumeError(
            f"The volume has {channels} channels: end its address in #1 to #{channels} to pick one"
        )
    if several := [axis for axis, size in sizes.items() if axis not in "xyzc" and size > 1]:
        raise VolumeError(f"The volume has several images along {several[0]}: save one of them by itself")
    store = store[
        tuple(slice(None) if axis in "xyz" else (channel or 0) * (axis == "c") for axis in scale.axes)
    ]
    spatial = [axis for axis in scale.axes if axis in "xyz"]
    if "z" not in spatial:
        store, spatial = store[ts.newaxis], ["z", *spatial]
    store = store.transpose([spatial.index(axis) for axis in "zyx"]).label[("",) * 3]
    store = store.translate_by[[max(-start, 0) for start in store.domain.inclusive_min]]
    return store if store.dtype.name in ("uint8", "uint16", "float32") else store.astype("float32")
