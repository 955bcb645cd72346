"""Work out which file is which section, and pair the channels."""

import re
from collections.abc import Mapping
from pathlib import Path

from natsort import natsorted

from ngcellboost.errors import InputError
from ngcellboost.formats.images import SUFFIXES, ImageFile, inspect_image

LARGEST_SECTION_NUMBER = 1_000_000
"""Neuroglancer holds positions as float32, which must still tell half a section."""


def find_sections(source: Path, known: Mapping[str, int]) -> dict[int, ImageFile]:
    """Return the images of a folder by section number. `known` has the numbers that files were given before."""
    if not source.exists():
        raise InputError(f"There is no folder or file {source}: check the path.")
    paths = [source]
    if source.is_dir():
        paths = [p for p in source.iterdir() if p.suffix.lower() in SUFFIXES and not p.name.startswith(".")]
    if not paths:
        raise InputError(f"{source} holds no TIFF or PNG image: name the folder that the sections are in.")
    paths = natsorted(paths, key=lambda path: path.name)
    sections: dict[int, ImageFile] = {}
    for number, path in zip(_numbers([path.name for path in paths], known), paths, strict=True):
        if number in sections:
            raise InputError(
                f"{sections[number].path} and {path} are both section {number}: remove one of them."
            )
        if number > LARGEST_SECTION_NUMBER:
            raise InputError(f"{path} would be section {number}: rename it with a number up to a million.")
        sections[number] = inspect_image(path)
    return dict(sorted(sections.items()))


def _numbers(names: list[str], known: Mapping[str, int]) -> list[int]:
    """Return the number that varies between the names, or else their order."""
    every = [*names, *(name for name in known if name not in names)]
    digits = [[int(run) for run in re.findall(r"\d+", Path(name).stem)] for name in every]
    if all(digits) and len({len(runs) for runs in digits}) == 1:
        varying = [column for column in zip(*digits, strict=True) if len(set(column)) > 1]
        column = (
            max(reversed(varying), key=lambda c: len(set(c))) if varying else [runs[-1] for runs in digits]
        )
        shift = next((known[name] - n for name, n in zip(every, column, strict=True) if name in known), 0)
        return [known.get(name, n + shift) for name, n in zip(names, column, strict=False)]
    fresh = iter(range(max(known.values(), default=-1) + 1, LARGEST_SECTION_NUMBER))
    return [known[name] if name in known else next(fresh) for name in names]


def paired(images: dict[int, ImageFile], numbers: list[int]) -> dict[int, ImageFile]:
    """Give `images` the section `numbers` of another channel, if they are the same series counted from elsewhere."""
    own = list(images)
    if len(own) == len(numbers) and set(own).isdisjoint(numbers):
        shifts = {theirs - ours for theirs, ours in zip(numbers, own, strict=True)}
        if len(shifts) == 1:
            return dict(zip(numbers, images.values(), strict=True))
    return images
