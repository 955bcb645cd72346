"""The sections in one image file: their headers first, and their pixels a band at a time."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from ngcellboost.errors import InputError
from ngcellboost.formats.czi import czi_planes
from ngcellboost.formats.pictures import picture_planes
from ngcellboost.formats.planes import COLOURS, Plane
from ngcellboost.formats.tiff import tiff_planes
from precomputed.pyramid import Pixels

READERS = {
    **dict.fromkeys((".tif", ".tiff", ".btf"), tiff_planes),
    **dict.fromkeys((".png", ".jpg", ".jpeg", ".jp2", ".j2k"), picture_planes),
    ".czi": czi_planes,
}
DECODING_ERRORS = (
    ArithmeticError,
    AssertionError,
    AttributeError,
    EOFError,
    LookupError,
    MemoryError,
    OSError,
    RuntimeError,
    SyntaxError,
    TypeError,
    ValueError,
    struct.error,
)
"""What the decoders raise when a file is not what its header says."""


@dataclass(frozen=True)
class ImageFile:
    """One channel of one section, in a file that may hold others."""

    path: Path
    plane: Plane
    sample: int | None = 0
    """Which of the plane's samples it is; None for the grey of its colours."""
    place: str = ""
    """Such as " scene 2" or " plane 14", in a file of several sections."""
    channel: str = ""
    """Which channel it is, in a file of several."""

    @property
    def name(self) -> str:
        return self.path.name + self.place

    @property
    def width(self) -> int:
        return self.plane.width

    @property
    def height(self) -> int:
        return self.plane.height

    @property
    def dtype(self) -> str:
        """uint8, uint16 or float32: the type of the bands."""
        return next((name for name in ("uint8", "uint16") if np.can_cast(self.plane.dtype, name)), "float32")

    @property
    def pixel_size_um(self) -> float | None:
        x, y, _ = self.plane.step_um
        return x if x and abs((y or x) / x - 1) <= 0.01 else None

    @property
    def section_spacing_um(self) -> float | None:
        """Only a stack's step says how far apart sections are."""
        return self.plane.step_um[2] if "plane" in self.place else None

    @property
    def stamp(self) -> str:
        status = self.path.stat()
        return f"{self.name} {status.st_size} {status.st_mtime_ns} {self.channel}".strip()

    def bands(self, rows: int, top: int = 0) -> Iterator[Pixels]:
        """Yield grey bands of `rows` rows from `top` on, and then the rest."""
        with _naming(self.path):
            for band in self.plane.read(rows, top):
                if self.sample is None:
                    grey = cv2.cvtColor(band[..., :3].astype(self.dtype, copy=False), cv2.COLOR_RGB2GRAY)
                else:
                    grey = np.ascontiguousarray(band[..., self.sample], self.dtype)
                yield np.nan_to_num(grey, posinf=0, neginf=0) if grey.dtype.kind == "f" else grey


def inspect_image(path: Path, pick: str | None = None) -> list[ImageFile]:
    """Return a file's sections from its header, and check that the file is whole.

    `pick` is a channel's number, from 1, or its name. Without one, colours are made grey.
    """
    with _naming(path):
        planes = READERS[path.suffix.lower()](path)
        first = planes[0]
    channels = sorted({plane.channel for plane in planes})
    if pick and len(channels) == first.samples == 1 and len(planes) > 1 and not first.ordered:
        # The file does not say what its pages are, and the user says that they are channels.
        page = _picked(path, pick, [""] * len(planes))
        return [ImageFile(path, planes[page], channel=f"page {page + 1}")]

    sample, label = None if first.colour else 0, ""
    if len(channels) > 1:
        names = [next(plane.channel_name for plane in planes if plane.channel == c) for c in channels]
        index = _picked(path, pick, names)
        planes = [plane for plane in planes if plane.channel == channels[index]]
        sample, label = None if planes[0].colour else 0, f"channel {index + 1} {names[index]}".strip()
    elif first.colour and pick:
        sample = _picked(path, pick, list(COLOURS))
        label = COLOURS[sample]
    elif not first.colour and (pick or first.samples > 1):
        sample = _picked(path, pick, [first.channel_name] if first.samples == 1 else [""] * first.samples)
        label = f"channel {sample + 1}" * (first.samples > 1)

    if any((plane.samples, plane.colour) != (planes[0].samples, planes[0].colour) for plane in planes):
        raise InputError(f"{path} mixes colour and grey pages: save the sections alike.")
    scenes, stack = (len({getattr(plane, axis) for plane in planes}) > 1 for axis in ("scene", "z"))
    if scenes and stack:
        raise InputError(f"{path} has several scenes of several planes: save one plane of each scene.")
    places = [f" scene {p.scene + 1}" if scenes else f" plane {p.z}" * stack for p in planes]
    return [ImageFile(path, plane, sample, place, label) for plane, place in zip(planes, places, strict=True)]


def _picked(path: Path, pick: str | None, names: list[str]) -> int:
    named = [index for index, name in enumerate(names) if pick and name.casefold() == pick.casefold()]
    if pick and pick.isdecimal() and 1 <= int(pick) <= len(names):
        return int(pick) - 1
    if len(named) == 1:
        return named[0]
    if len(names) == 1:
        raise InputError(f"{path} has only one channel: drop #{pick}.")
    listed = f" ({', '.join(names)})" if all(names) else ""
    raise InputError(
        f"{path} has {len(names)} channels{listed}{f', and none is {pick}' if pick else ''}: "
        f"end the source in #1 to #{len(names)}{', or in # and a name,' if listed else ''} to pick one."
    )


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except DECODING_ERRORS as error:
        cause = (str(error).strip() or type(error).__name__).splitlines()[0][:200]
        raise InputError(f"{path} cannot be read as an image ({cause}): replace or remove it.") from None
