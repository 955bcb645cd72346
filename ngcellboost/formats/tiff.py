"""TIFF files: plain, BigTIFF, stacks, ImageJ hyperstacks and OME-TIFF."""

import logging
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from defusedxml.ElementTree import fromstring
from tifffile import PHOTOMETRIC, RESUNIT, TiffFile, TiffPage, TiffPageSeries

from ngcellboost.errors import InputError
from ngcellboost.formats.limits import LARGEST_SECTION_NUMBER, check_image_size
from ngcellboost.formats.planes import MICROMETRES, Plane
from precomputed.pyramid import Pixels

COARSEST_SCAN_UM = 10.0
"""A bare resolution coarser than this, such as 72, 96 or 300 dpi, is meant for a screen or a printer."""
SIDE_PICTURES = re.compile(r"(label|macro|overview|thumbnail)( image)?", re.IGNORECASE)

# tifffile remarks on every odd tag. Damage is reported here, and the rest is no concern of the user's.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


@contextmanager
def _refusing_damage() -> Iterator[None]:
    """tifffile logs that a stack's later pages are missing, and goes on with the first ones."""
    remarks, logger = BufferingHandler(1 << 30), logging.getLogger("tifffile")
    logger.addHandler(remarks)
    try:
        yield
    finally:
        logger.removeHandler(remarks)
    if any(re.search(r"invalid (\w+ )?offset|corrupt", record.getMessage()) for record in remarks.buffer):
        raise ValueError("it is cut short or damaged")


def tiff_planes(path: Path) -> list[Plane]:
    # The other files of an OME set are sections or channels in their own right.
    with _refusing_damage(), TiffFile(path, _multifile=False) as tiff:
        first = tiff.pages.first
        check_image_size(path, first.imagewidth, first.imagelength)
        images = fromstring(tiff.ome_metadata).findall("{*}Image/{*}Pixels") if tiff.ome_metadata else []
        for sizes in [*(image.attrib for image in images), tiff.imagej_metadata or {}]:
            counts = (
                int(sizes.get(key, 1)) for key in ("SizeZ", "SizeC", "SizeT", "slices", "channels", "frames")
            )
            if max(math.prod(counts), int(sizes.get("images", 1))) > LARGEST_SECTION_NUMBER:
                raise ValueError("it claims over a million planes")
        scenes = [
            _series_planes(path, tiff, series, images[index] if index < len(images) else None)
            for index, series in enumerate(tiff.series)
            if index == 0 or not (series.keyframe.is_reduced or SIDE_PICTURES.fullmatch(series.name))
        ]
        if len(scenes) > 1 and not images:
            # Pages that were appended one by one, or differ in size, are still one stack.
            if any(plane.channel for scene in scenes for _, plane in scene):
                raise ValueError("it holds several stacks")
            pages = sorted((page for scene in scenes for page in scene), key=lambda page: page[0])
            return [replace(plane, z=z, ordered=False) for z, (_, plane) in enumerate(pages)]
        return [replace(plane, scene=n) for n, scene in enumerate(scenes) for _, plane in scene]


def _series_planes(path: Path, tiff: TiffFile, series: TiffPageSeries, ome: Any) -> list[tuple[int, Plane]]:
    """Return each plane with the number of its page."""
    key = series.keyframe
    separate, depth, height, width, interleaved = key.shaped
    if key.dtype is None or key.dtype.kind not in "buif" or depth > 1:
        raise ValueError("its pixels are of a kind that no section has")
    check_image_size(path, width, height, 0 if key.is_final else math.prod(key.chunks) * key.dtype.itemsize)
    count = series.size // key.size
    sizes: dict[int, int] = {}
    for index, size in enumerate(series.shape):
        if size > 1 and math.prod(sizes.values()) < count:
            sizes[index] = size
    axes = "".join(series.axes[index] for index in sizes)
    if len(axes.replace("C", "")) > 1:
        raise InputError(
            f"{path} has the axes {series.axes}, and only one of them can count sections: "
            "save one stack of sections by itself."
        )
    # ImageJ keeps a display colour as a palette, and the measured grey levels as its indices.
    palette = key.photometric == PHOTOMETRIC.PALETTE and not (tiff.is_imagej or tiff.is_ome)
    colour = palette or key.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR)
    alpha = sum(extra in (1, 2) for extra in key.extrasamples)
    samples = 3 if colour else key.samplesperpixel - alpha
    names = [channel.get("Name", "") for channel in ome.findall("{*}Channel")] if ome is not None else []
    step_um, stated_in = _steps(tiff, key, ome)
    dtype, start = key.dtype.newbyteorder(tiff.byteorder), None if palette else series.dataoffset

    planes = []
    for index, place in enumerate(np.ndindex(*sizes.values())):
        if start is not None:
            number = key.index + index
            end = start + (index + 1) * key.nbytes
            read = partial(
                _mapped_bands, path, end - key.nbytes, dtype, (separate, height, width, interleaved)
            )
        elif (page := series[index]) is not None:
            number, end = page.index, _end_of(page)
            read = partial(_decoded_bands, path, page.offset, palette)
        elif ome is not None and ome.find("{*}TiffData/{*}UUID") is not None:
            continue
        else:
            raise ValueError("some of its planes are missing")
        if end > tiff.filehandle.size:
            raise ValueError("it is cut short")
        at = dict(zip(axes, place, strict=True))
        channel = at.pop("C", 0)
        plane = Plane(
            width,
            height,
            np.dtype(np.uint16) if palette else key.dtype,
            read,
            samples,
            colour,
            z=sum(at.values()),
            channel=channel,
            channel_name=names[channel] if channel < len(names) else "",
            ordered="Z" in axes or "C" in axes,
            step_um=step_um,
            stated_in=stated_in,
        )
        planes.append((number, plane))
    return planes


def _end_of(page: TiffPage | tifffile.TiffFrame) -> int:
    """Return where a page's pixels end in the file, if its strips or tiles can hold what it claims."""
    key = page.keyframe
    assert key is not None
    piece = math.prod(key.chunks) * key.bitspersample // 8
    if (
        len(page.dataoffsets) < math.prod(key.chunked)
        or (piece > 1 << 26 and piece > 100_000 * max(page.databytecounts))
        or (key.is_final and sum(page.databytecounts) < key.nbytes)
    ):
        raise ValueError(f"it is too small for the {key.imagewidth:,} x {key.imagelength:,} pixels it claims")
    if key.compression not in tifffile.TIFF.DECOMPRESSORS:
        raise ValueError("its compression is unknown")
    return max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True)))


def _steps(tiff: TiffFile, page: TiffPage, ome: Any) -> tuple[Any, str]:
    if ome is not None and ome.get("PhysicalSizeX"):
        units = (MICROMETRES.get(ome.get(f"PhysicalSize{axis}Unit", "um"), 0) for axis in "XYZ")
        steps = (float(ome.get(f"PhysicalSize{axis}", 0)) for axis in "XYZ")
        return tuple(step * unit or None for step, unit in zip(steps, units, strict=True)), "the OME metadata"
    imagej = tiff.imagej_metadata or {}
    x, y = page.resolution
    if not (x > 0 and y > 0):
        return (None, None, None), ""
    if (unit := MICROMETRES.get(str(imagej.get("unit")).lower())) and unit < MICROMETRES["cm"]:
        z_unit = MICROMETRES.get(str(imagej.get("zunit")).lower(), unit)
        return (unit / x, unit / y, float(imagej.get("spacing", 0)) * z_unit or None), "the ImageJ metadata"
    tagged = page.resolutionunit in set(RESUNIT) and "XResolution" in page.tags
    if unit := unit or (tagged and MICROMETRES.get(RESUNIT(page.resolutionunit).name.lower())):
        if unit / x <= COARSEST_SCAN_UM:
            return (unit / x, unit / y, None), "the TIFF resolution"
        return (None, None, None), f"{25400 * x / unit:.0f} dpi"
    return (None, None, None), ""


def _mapped_bands(
    path: Path, start: int, dtype: np.dtype[Any], shape: tuple[int, int, int, int], rows: int, first: int
) -> Iterator[Pixels]:
    """Each band is mapped by itself, so that the rows already read do not stay in memory."""
    separate, height, width, samples = shape
    for top in range(first, height, rows):
        offsets = (start + (n * height + top) * width * samples * dtype.itemsize for n in range(separate))
        parts = [np.memmap(path, dtype, "r", at, (min(rows, height - top), width, samples)) for at in offsets]
        yield np.asarray(parts[0]) if separate == 1 else np.concatenate(parts, axis=2)


def _decoded_bands(path: Path, offset: int, palette: bool, rows: int, first: int) -> Iterator[Pixels]:
    with TiffFile(path) as tiff:
        tiff.filehandle.seek(offset)
        page = TiffPage(tiff, index=0)
        for parts in zip(*(_sample_bands(page, n, rows, first) for n in range(page.shaped[0])), strict=True):
            band = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=2)
            yield np.asarray(page.colormap).T[band[..., 0]] if palette else band


def _sample_bands(page: TiffPage, sample: int, rows: int, first: int) -> Iterator[Pixels]:
    """Decode each strip or tile once, and hold only the bands that it reaches."""
    _, _, height, width, samples = page.shaped
    tall, wide = (page.tilelength, page.tilewidth) if page.is_tiled else (page.rowsperstrip, width)
    down, across = -(-height // tall), -(-width // wide)
    file, held = page.parent.filehandle, {}
    for top in range(first, height, rows):
        band = np.zeros((min(rows, height - top), width, samples), page.dtype)
        for row in range(top // tall, (top + len(band) - 1) // tall + 1):
            y = row * tall
            for column in range(across):
                index = (sample * down + row) * across + column
                if index not in held:
                    file.seek(page.dataoffsets[index])
                    data = file.read(page.databytecounts[index]) or None
                    held[index] = page.decode(data, index, jpegtables=page.jpegtables)[0]
                piece = held[index] if y + tall > top + rows else held.pop(index)
                if piece is not None:
                    part = piece[0, max(top - y, 0) : top + len(band) - y, : width - column * wide]
                    band[max(y - top, 0) :, column * wide :][: len(part), : part.shape[1]] = part
        yield band
