"""Zeiss CZI files, through the makers' library. A slide's scenes are its sections."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from defusedxml.ElementTree import fromstring

from ngcellboost.errors import InputError
from ngcellboost.formats.limits import LARGEST_SECTION_NUMBER, check_image_size
from ngcellboost.formats.planes import Plane
from precomputed.pyramid import Pixels

TYPES = {"Gray8": "u1", "Gray16": "u2", "Gray32Float": "f4", "Bgr24": "u1", "Bgr48": "u2", "Bgr96Float": "f4"}
CACHE_BYTES = 1 << 29
"""A mosaic's tiles are taller than a band, and should be decoded once."""


def czi_planes(path: Path) -> list[Plane]:
    try:
        from pylibCZIrw import czi
    except ImportError:
        raise InputError(f"{path} needs Zeiss's reader: install ngcellboost with the extra [czi].") from None
    with czi.open_czi(str(path)) as file:
        sizes = {axis: stop - start for axis, (start, stop) in file.total_bounding_box.items()}
        if several := [axis for axis, size in sizes.items() if axis not in "XYZC" and size > 1]:
            raise InputError(f"{path} has several images along {several[0]}: save one of them by itself.")
        if sizes["Z"] * sizes["C"] > LARGEST_SECTION_NUMBER:
            raise ValueError("it claims over a million planes")
        scenes = file.scenes_bounding_rectangle_no_pyramid or {None: file.total_bounding_rectangle_no_pyramid}
        metadata, types = fromstring(file.raw_metadata), file.pixel_types
    x, y, z = (
        round(float(metadata.findtext(f".//Scaling/Items/Distance[@Id='{axis}']/Value") or 0) * 1e6, 9)
        or None
        for axis in "XYZ"
    )
    names = [c.get("Name", "") for c in metadata.findall(".//Information/Image/Dimensions/Channels/Channel")]
    planes = []
    for (order, (scene, box)), depth, channel in product(enumerate(scenes.items()), range(sizes["Z"]), types):
        check_image_size(path, box.w, box.h)
        colour = types[channel].startswith("Bgr")
        plane = Plane(
            box.w,
            box.h,
            np.dtype(TYPES[types[channel]]),
            partial(_bands, path, scene, tuple(box), {"Z": depth, "C": channel}),
            3 if colour else 1,
            colour,
            scene=order,
            z=depth,
            channel=channel,
            channel_name=names[channel] if channel < len(names) else "",
            step_um=(x, y, z),
            stated_in="the CZI metadata",
        )
        planes.append(plane)
    return planes


def _bands(
    path: Path, scene: int | None, box: tuple[int, ...], plane: dict[str, int], rows: int, first: int
) -> Iterator[Pixels]:
    from pylibCZIrw import czi

    x, y, width, height = box
    with czi.open_czi(str(path), cache_options=czi.CacheOptions(max_memory_usage=CACHE_BYTES)) as file:
        for top in range(first, height, rows):
            yield file.read((x, y + top, width, min(rows, height - top)), plane, scene)[..., ::-1]
