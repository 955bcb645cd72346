"""Add a brain: turn its sections into volumes."""

import logging
import math
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
import xxhash

from ngcellboost.cells.blocks import block_size, display_range, summarise
from ngcellboost.errors import InputError
from ngcellboost.formats.images import ImageFile, Pixels
from ngcellboost.formats.sections import find_sections, paired
from ngcellboost.project.brain import BRAIN_FILE, Brain, BrainRecord, Channel, SectionImage
from ngcellboost.project.files import locked
from ngcellboost.project.folder import Project
from ngcellboost.project.names import SIGNAL, checked_name
from ngcellboost.project.pixels import save_summary
from ngcellboost.workflows.jobs import LOCAL, Runner
from precomputed import pyramid

log = logging.getLogger(__name__)

Images = dict[str, dict[int, ImageFile]]


def add_brain(
    root: Path | str,
    name: str,
    sources: Mapping[str, Path | str],
    *,
    pixel_size_um: float | None = None,
    section_spacing_um: float | Literal["none"] | None = None,
    runner: Runner = LOCAL,
) -> Project:
    """Add a brain to the project at `root`, which is made if need be. `sources` has each channel's folder.

    Adding to a brain that exists takes in new channels and new or changed sections, and keeps the rest.
    """
    folder = Project.brain_folder_in(Path(root).resolve(), name)
    before = BrainRecord.read(folder / BRAIN_FILE) if (folder / BRAIN_FILE).exists() else None
    images = _find_images(sources, before)
    brain = Brain(folder, _planned(images, before, pixel_size_um, section_spacing_um))
    _check_channels_agree(brain.record)

    project = Project.create(root)
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder / "add.lock", f"adding {name}"):
        brain.save()
        _store(brain, images, runner)
    log.info("Added %s: %d sections of up to %d x %d pixels.", name, len(brain.sections), *brain.size)
    return project


def _find_images(sources: Mapping[str, Path | str], before: BrainRecord | None) -> Images:
    if not sources:
        raise InputError("There is nothing to add: give --signal, --counterstain or --channel.")
    stored = before.channels if before else {}
    images: Images = {}
    numbers = next((sorted(channel.sections) for channel in stored.values()), None)
    for name in sorted(sources, key=lambda name: name != SIGNAL):
        known = {image.file: n for n, image in stored[name].sections.items()} if name in stored else {}
        found = find_sections(Path(sources[name]).resolve(), known)
        images[checked_name(name, "channel")] = paired(found, numbers) if numbers and not known else found
        numbers = numbers or list(found)
    return images


def _planned(
    images: Images, before: BrainRecord | None, pixel_size_um: float | None, spacing_um: float | str | None
) -> BrainRecord:
    """Return the brain's record as it will be, but for what only the pixels can tell."""
    if pixel_size_um is None:
        stated = {file.pixel_size_um for files in images.values() for file in files.values()}
        pixel_size_um = before.pixel_size_um if before else stated.pop() if len(stated) == 1 else None
    if pixel_size_um is None:
        raise InputError(
            "The files do not agree on a pixel size, or state none: give it with --pixel-size UM."
        )
    if not 0.01 <= pixel_size_um <= 100:
        raise InputError(f"A pixel cannot be {pixel_size_um:g} um wide: give --pixel-size in micrometres.")
    if spacing_um is None and before is None and any(len(files) > 1 for files in images.values()):
        raise InputError(
            "The files do not say how far apart the sections are: give --section-spacing UM, "
            "or --section-spacing none for unrelated images."
        )
    if spacing_um is None and before:
        spacing_um = before.section_spacing_um
    spacing = None if spacing_um is None or spacing_um == "none" else float(spacing_um)
    if spacing is not None and not 0 < spacing < math.inf:
        raise InputError(f"Sections cannot be {spacing:g} um apart: give --section-spacing in micrometres.")

    channels = dict(before.channels) if before else {}
    for name, files in images.items():
        first = next(iter(files.values()))
        channel = channels.get(name, Channel(dtype=first.dtype, sections={}))
        if odd := next((file for file in files.values() if file.dtype != channel.dtype), None):
            raise InputError(
                f"{odd.path} is {odd.dtype}, and other sections are {channel.dtype}: save them alike."
            )
        planned = {
            n: SectionImage(
                file=f.path.name, stamp="", pixels="", width=f.width, height=f.height, low=0, high=0
            )
            for n, f in files.items()
        }
        channels[name] = channel.model_copy(
            update={"sections": dict(sorted((channel.sections | planned).items()))}
        )
    return BrainRecord(
        pixel_size_um=pixel_size_um, section_spacing_um=spacing, channels=channels, finished=False
    )


def _check_channels_agree(record: BrainRecord) -> None:
    for name, channel in record.channels.items():
        for other_name, other in record.channels.items():
            for number, image in channel.sections.items():
                twin = other.sections.get(number)
                if twin is None:
                    raise InputError(
                        f"Section {number} is in the {name} channel ({image.file}) but not in the {other_name} "
                        "channel: add the missing file, or remove this one."
                    )
                if (image.width, image.height) != (twin.width, twin.height):
                    raise InputError(
                        f"Section {number} is {image.width} x {image.height} pixels in {image.file} ({name}) but "
                        f"{twin.width} x {twin.height} in {twin.file} ({other_name}): export both at the same size."
                    )


def _store(brain: Brain, images: Images, runner: Runner) -> None:
    width, height = brain.size
    for name, channel in brain.record.channels.items():
        shape = (brain.sections[-1] + 1, height, width)
        pyramid.create_image(brain.volume_folder(name), shape, channel.dtype, brain.voxel_size_um)
    work = [(name, number, file) for name, files in images.items() for number, file in files.items()]
    work.sort(key=lambda job: job[1])
    levels, block = pyramid.level_count(width, height), block_size(brain.pixel_size_um)
    jobs = [
        partial(
            _store_section, file, number, brain.volume_folder(name), brain.summary_folder(name), levels, block
        )
        for name, number, file in work
    ]
    sizes = [file.width * file.height / 1e6 for _, _, file in work]
    stored = runner.run(f"Adding {brain.name}", jobs, sizes, "megapixels")
    for (name, number, _), image in zip(work, stored, strict=True):
        brain.record.channels[name].sections[number] = image
    Brain(brain.folder, brain.record.model_copy(update={"finished": True})).save()


def _store_section(
    file: ImageFile, section: int, volume: Path, summaries: Path, levels: int, block: int
) -> SectionImage:
    receipt, stamp = summaries / f"{section}.json", f"{file.stamp} {levels}"
    if receipt.exists() and (image := SectionImage.read(receipt)).stamp == stamp:
        return image
    receipt.unlink(missing_ok=True)
    digest = xxhash.xxh3_64(f"{file.width} {file.dtype}".encode())
    strips = []

    def noted(bands: Iterable[Pixels]) -> Iterator[Pixels]:
        for band in bands:
            digest.update(band.data)
            strips.append(summarise(band, block))
            yield band

    pyramid.write_plane(volume, section, levels, noted(file.bands(pyramid.BAND)))
    summary = np.concatenate(strips, axis=1)
    low, high = display_range(summary)
    pixels = digest.hexdigest()
    save_summary(summaries, section, pixels, block, summary)
    image = SectionImage(
        file=file.path.name,
        stamp=stamp,
        pixels=pixels,
        width=file.width,
        height=file.height,
        low=low,
        high=high,
    )
    image.write(receipt)
    return image
