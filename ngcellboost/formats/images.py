"""Read one section's image file: its header first, and its pixels a band at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import imagecodecs
import numpy as np
import tifffile

from ngcellboost.errors import InputError
from precomputed.pyramid import Pixels

TIFF_SUFFIXES = (".tif", ".tiff")
SUFFIXES = (*TIFF_SUFFIXES, ".png")
MICROMETRES = {"um": 1.0, "µm": 1.0, "\\u00B5m": 1.0, "micron": 1.0, "microns": 1.0, "nm": 1e-3, "mm": 1e3}


@dataclass(frozen=True)
class ImageFile:
    path: Path
    width: int
    height: int
    dtype: str
    """uint8, uint16 or float32: the type of the bands."""
    pixel_size_um: float | None = None
    section_spacing_um: float | None = None

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def stamp(self) -> str:
        status = self.path.stat()
        return f"{self.path.name} {status.st_size} {status.st_mtime_ns}"

    def bands(self, rows: int) -> Iterator[Pixels]:
        """Yield grey bands of `rows` rows, and then the rest."""
        with _naming(self.path):
            for band in (_tiff_bands if _is_tiff(self.path) else _whole_bands)(self.path, rows):
                yield _grey(band.astype(self.dtype, copy=False))


def inspect_image(path: Path) -> ImageFile:
    """Read a file's header, and check that the file is whole."""
    with _naming(path):
        if not _is_tiff(path):
            pixels = imagecodecs.imread(path)
            return ImageFile(path, pixels.shape[1], pixels.shape[0], _stored_type(pixels.dtype))
        with tifffile.TiffFile(path) as tiff:
            page = tiff.pages.first
            if max(np.add(page.dataoffsets, page.databytecounts)) > tiff.filehandle.size:
                raise ValueError("it is cut short")
            if tiff.series[0].size != page.size or page.shaped[0] != 1:
                raise InputError(
                    f"{path} holds several images: save each section and channel as its own file."
                )
            return ImageFile(
                path, page.imagewidth, page.imagelength, _stored_type(page.dtype), _pixel_size(tiff)
            )


def _is_tiff(path: Path) -> bool:
    return path.suffix.lower() in TIFF_SUFFIXES


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, RuntimeError, IndexError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"{path} cannot be read as an image ({cause}): replace or remove it.") from None


def _stored_type(dtype: np.dtype[Any] | None) -> str:
    return next((name for name in ("uint8", "uint16") if np.can_cast(dtype, name)), "float32")


def _pixel_size(tiff: tifffile.TiffFile) -> float | None:
    unit = MICROMETRES.get((tiff.imagej_metadata or {}).get("unit", ""))
    return unit and unit / tiff.pages.first.resolution[0]


def _grey(band: Pixels) -> Pixels:
    if band.ndim == 3:
        band = cv2.cvtColor(band[..., :3], cv2.COLOR_RGB2GRAY) if band.shape[2] >= 3 else band[..., 0]
    return np.ascontiguousarray(np.nan_to_num(band, posinf=0, neginf=0) if band.dtype.kind == "f" else band)


def _whole_bands(path: Path, rows: int) -> Iterator[Pixels]:
    pixels = imagecodecs.imread(path)
    return (pixels[top : top + rows] for top in range(0, len(pixels), rows))


def _tiff_bands(path: Path, rows: int) -> Iterator[Pixels]:
    with tifffile.TiffFile(path) as tiff:
        page = tiff.pages.first
        _, _, height, width, samples = page.shaped
        if page.is_final and page.dtype is not None:
            dtype = page.dtype.newbyteorder(tiff.byteorder)
            for top in range(0, height, rows):
                offset = page.dataoffsets[0] + top * width * samples * dtype.itemsize
                yield np.asarray(
                    np.memmap(path, dtype, "r", offset, (min(rows, height - top), width, samples))
                )
            return
        open_bands: dict[int, Pixels] = {}
        for piece, (_, _, y, x, _), _ in page.segments(maxworkers=1, buffersize=1 << 24):
            for top in [top for top in open_bands if top + rows <= y]:
                yield open_bands.pop(top)
            for top in range(y - y % rows, min(y + page.chunks[0], height), rows):
                if top not in open_bands:
                    open_bands[top] = np.zeros((min(rows, height - top), width, samples), page.dtype)
                if piece is not None:
                    part = piece[0, max(top - y, 0) : min(top + rows, height) - y, : width - x]
                    open_bands[top][max(y - top, 0) :][: len(part), x : x + part.shape[1]] = part
        yield from open_bands.values()
