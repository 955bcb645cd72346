"""Find the sections in a folder, a pattern or a stack."""

import glob
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from natsort import natsorted, ns

from ngcellboost.errors import InputError
from ngcellboost.formats.images import READERS, ImageFile, inspect_image
from ngcellboost.formats.limits import LARGEST_SECTION_NUMBER
from ngcellboost.formats.numbering import in_order, numbers_in

SCANNERS = (".ims", ".lif", ".lsm", ".mrxs", ".nd2", ".ndpi", ".oir", ".qptiff", ".scn", ".svs", ".vsi")


@dataclass(frozen=True)
class Sections:
    images: dict[int, ImageFile]
    numbered: bool
    """Whether the numbers come from the files' names, and not from their order."""


def find_sections(
    source: Path, known: Mapping[str, int], pick: str | None = None, by_order: bool = False
) -> Sections:
    """Return the images by section number. `known` has the numbers that files were given before.

    `pick` is the channel to take from each file. `by_order` passes over the numbers in the names.
    """
    files = [inspect_image(path, pick) for path in _image_paths(source)]
    images = [image for file in files for image in file]
    if len(files) > 1 and not by_order and (stack := next((i for i in images if "plane" in i.place), None)):
        raise InputError(
            f"{stack.path} holds several planes: if they are channels, end the source in #1 or #2 to pick one; "
            "if they are sections, give --in-order to join the files' stacks."
        )
    names = [image.name for image in images]
    numbers = None
    if not (by_order or any(image.place for image in images) or all(name in known for name in names)):
        numbers = numbers_in(names, known)
    elif known and not by_order and "plane" in images[0].place and known.keys().isdisjoint(names):
        if len(names) != len(known):
            raise InputError(
                f"{images[0].path} has {len(names)} planes, and the channel has {len(known)} sections from other "
                "files: give a stack of as many to replace them, or --in-order to put these after them."
            )
        numbers = sorted(known.values())
    sections: dict[int, ImageFile] = {}
    for number, image in zip(numbers or in_order(names, known), images, strict=True):
        if number in sections:
            raise InputError(
                f"{sections[number].path} and {image.path} are both section {number}: remove one of them, "
                "pick one channel's files with a pattern such as '*_ch1.tif', or give --in-order if they differ."
            )
        if not 0 <= number <= LARGEST_SECTION_NUMBER:
            raise InputError(
                f"{image.path} would be section {number}: rename it with a number up to a million, "
                "or give --in-order."
            )
        sections[number] = image
    return Sections(dict(sorted(sections.items())), numbers is not None)


def _image_paths(source: Path) -> list[Path]:
    if source.is_dir():
        paths = list(source.iterdir())
    elif source.exists():
        paths = [source]
    elif glob.has_magic(str(source)):
        folder = next(parent for parent in source.parents if parent.is_dir())
        # `Path.glob` refuses some patterns that shells take.
        matches = glob.glob(str(source.relative_to(folder)), root_dir=folder, recursive=True)  # noqa: PTH207
        if not (paths := [folder / match for match in matches]):
            raise InputError(f"No file matches {source}: check the pattern.")
    else:
        raise InputError(f"There is no folder or file {source}: check the path.")
    paths = [path for path in paths if not path.name.startswith(".")]
    images = [path for path in paths if path.suffix.lower() in READERS and not path.is_dir()]
    if not images and (scan := next((path for path in paths if path.suffix.lower() in SCANNERS), None)):
        raise InputError(f"{scan} is in a scanner's own format: export it as OME-TIFF or OME-Zarr.")
    if not images:
        raise InputError(
            f"{source} holds no TIFF, PNG, JPEG, JPEG 2000 or CZI image: name the folder that the sections are in."
        )
    return natsorted(images, key=lambda path: (str(path.parent), path.stem, path.suffix), alg=ns.IGNORECASE)
