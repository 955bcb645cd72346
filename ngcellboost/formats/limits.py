"""How large and how deep a user's file may be, and readers that keep to that.

Every limit is far above real use. They turn a damaged or hostile file into a quick refusal.
"""

from pathlib import Path
from typing import Any

from pydantic_core import from_json

from ngcellboost.errors import InputError

LARGEST_EDGE_PX = 1_000_000
LARGEST_SECTION_PIXELS = 10**11
LARGEST_PIECE_BYTES = 16 * 2**30
"""What has to be decoded at once: a strip, a tile, or the whole of a PNG or JPEG."""
LARGEST_SECTION_NUMBER = 1_000_000
"""Neuroglancer holds positions as float32, which must still tell half a section."""
LARGEST_TEXT_BYTES = 2**30
MOST_POINTS = 20_000_000
DEEPEST_NESTING = 200
"""The JSON parser's own limit, which XML and YAML are given too."""


def check_image_size(name: object, width: int, height: int, piece_bytes: int = 0) -> None:
    """Refuse a header's claims before any memory is spent on them."""
    if (
        min(width, height) < 1
        or max(width, height) > LARGEST_EDGE_PX
        or width * height > LARGEST_SECTION_PIXELS
    ):
        raise InputError(
            f"{name} claims to be {width:,} x {height:,} pixels, and a section can have {LARGEST_EDGE_PX:,} a side "
            f"and {LARGEST_SECTION_PIXELS:,} in all: its header is probably damaged, so export it again."
        )
    if piece_bytes > LARGEST_PIECE_BYTES:
        raise InputError(
            f"{name} claims {piece_bytes >> 30:,} GiB that must be decoded at once, and the limit is "
            f"{LARGEST_PIECE_BYTES >> 30}: save it as a tiled TIFF."
        )


def checked_file(path: Path) -> Path:
    """Return `path` if it is a file of points, outlines or names that is small enough to read."""
    if not path.is_file():
        raise InputError(f"There is no file {path}: check the path.")
    if (size := path.stat().st_size) > LARGEST_TEXT_BYTES:
        raise InputError(
            f"{path} has {size / 2**30:.1f} GiB, and the limit is {LARGEST_TEXT_BYTES >> 30}: "
            "check that it is the right file, or split it."
        )
    return path


def read_text(path: Path) -> str:
    text = checked_file(path).read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise InputError(f'{path} is not text in UTF-8: save it as such (in Excel, as "CSV UTF-8").')
    return text


def too_deep(name: object) -> InputError:
    return InputError(f"{name} is nested more than {DEEPEST_NESTING} deep: check that it is the right file.")


def parse_json(text: str, name: object) -> Any:
    try:
        return from_json(text)
    except ValueError as error:
        if "recursion limit" in str(error):
            raise too_deep(name) from None
        raise InputError(f"{name} is not valid JSON ({error}): export it again.") from None


def read_json(path: Path) -> Any:
    return parse_json(read_text(path), path)


def check_point_count(name: object, count: int) -> None:
    if count > MOST_POINTS:
        raise InputError(f"{name} holds over {MOST_POINTS:,} points: split it by section.")
