"""PNG, JPEG and JPEG 2000 files. Their headers are read by themselves, but their pixels only whole."""

import mmap
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import imagecodecs
import numpy as np
from PIL.Jpeg2KImagePlugin import Jpeg2KImageFile
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile

from ngcellboost.formats.limits import check_image_size
from ngcellboost.formats.planes import Plane
from precomputed.pyramid import Pixels

END_OF_IMAGE = b"\xff\xd9"
MOST_PIXELS_PER_BYTE = 10_000
"""Neither PNG nor JPEG can pack even a blank image so tightly."""


def picture_planes(path: Path) -> list[Plane]:
    # `Image.open` would refuse anything as large as a section.
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        header: PngImageFile | JpegImageFile | Jpeg2KImageFile
        if content[:4] == b"\x89PNG":
            header, bits, end, decode = PngImageFile(file), content[24], b"IEND\xaeB`\x82", "png"
        elif content[:2] == b"\xff\xd8":
            header = JpegImageFile(file)
            bits, end, decode = header.bits, END_OF_IMAGE, "jpeg"
        else:
            header, end, decode = Jpeg2KImageFile(file), END_OF_IMAGE, "jpeg2k"
            # Pillow reports 8 bits for any colour image. The depth is in the codestream's first segment.
            bits = content[content.find(b"\xff\x4f\xff\x51") + 42] + 1
        width, height = header.size
        if header.mode == "CMYK" or bits > 16:
            raise ValueError("its pixels are CMYK, signed or over 16 bits deep")
        colour = header.mode in ("RGB", "RGBA", "P")
        dtype, samples = np.dtype(np.uint8 if bits <= 8 else np.uint16), 3 if colour else 1
        check_image_size(path, width, height, width * height * samples * dtype.itemsize)
        if content.rfind(end, min(file.tell(), len(content) - len(end))) < 0:
            raise ValueError("it is cut short")
        if decode != "jpeg2k" and width * height > MOST_PIXELS_PER_BYTE * len(content):
            raise ValueError(f"it is too small for the {width:,} x {height:,} pixels it claims")
    return [Plane(width, height, dtype, partial(_bands, path, decode, (height, width)), samples, colour)]


def _bands(path: Path, codec: str, shape: tuple[int, int], rows: int, first: int) -> Iterator[Pixels]:
    decode: Callable[[bytes], Pixels] = getattr(imagecodecs, f"{codec}_decode")
    pixels = np.atleast_3d(decode(path.read_bytes()))
    if pixels.shape[:2] != shape:
        raise ValueError("its pixels do not match its header")
    for top in range(first, len(pixels), rows):
        yield pixels[top : top + rows]
