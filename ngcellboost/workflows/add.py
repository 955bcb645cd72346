"""Add a brain: copy its sections into volumes, or note where its volumes lie."""

import logging
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
import xxhash

from ngcellboost.cells.blocks import block_size, display_range, summarise
from ngcellboost.formats.images import ImageFile
from ngcellboost.project.brain import BRAIN_FILE, Brain, BrainRecord, SectionImage
from ngcellboost.project.files import locked
from ngcellboost.project.folder import Project
from ngcellboost.project.pixels import save_summary
from ngcellboost.workflows.add_plan import Images, Source, find_images, planned
from ngcellboost.workflows.jobs import LOCAL, Runner
from precomputed import pyramid

log = logging.getLogger(__name__)


def add_brain(
    root: Path | str,
    name: str,
    sources: Mapping[str, Path | str],
    *,
    pixel_size_um: float | None = None,
    section_spacing_um: float | Literal["none"] | None = None,
    runner: Runner = LOCAL,
) -> Project:
    """Add a brain to the project at `root`, which is made if need be.

    `sources` has each channel's folder of sections, or the address of its volume. Adding to a brain that
    exists takes in new channels and new or changed sections, and keeps the rest.
    """
    folder = Project.brain_folder_in(Path(root).resolve(), name)
    before = _stored_so_far(folder)
    images = find_images(sources, before)
    brain = Brain(folder, planned(images, before, pixel_size_um, section_spacing_um))

    project = Project.create(root)
    with locked(folder / "add.lock", f"adding {name}"):
        brain.save()
        _store(brain, images, runner)
    log.info("Added %s: %d sections of up to %d x %d pixels.", name, len(brain.sections), *brain.size)
    return project


def _receipt(summaries: Path, section: int) -> Path:
    """Written last, and removed first: a section is stored whole exactly when it has one."""
    return summaries / f"{section}.json"


def _stored_so_far(folder: Path) -> BrainRecord | None:
    """Return the brain's record, without the sections that an interrupted `add` did not get to."""
    if not (folder / BRAIN_FILE).exists():
        return None
    brain = Brain(folder, BrainRecord.read(folder / BRAIN_FILE))
    for name, channel in list(brain.record.channels.items()) if not brain.record.finished else ():
        for number in list(channel.sections):
            del channel.sections[number]
            if (receipt := _receipt(brain.summary_folder(name), number)).exists():
                channel.sections[number] = SectionImage.read(receipt)
        if not channel.sections:
            del brain.record.channels[name]
    return brain.record


def _store(brain: Brain, images: Images, runner: Runner) -> None:
    width, height = brain.size
    copied = [name for name, channel in brain.record.channels.items() if channel.address is None]
    for name in copied:
        shape, dtype = (brain.sections[-1] + 1, height, width), brain.channel(name).dtype
        pyramid.create_image(brain.volume_folder(name), shape, dtype, brain.voxel_size_um)
    levels, block = pyramid.level_count(width, height), block_size(brain.pixel_size_um)
    work, jobs, sizes = [], [], []
    for name, sources in images.items():
        volume = brain.volume_folder(name) if name in copied else None
        for number, source in sources.items():
            # Nothing tells whether a volume elsewhere has changed, so each new `add` reads it again.
            stamp = source.stamp if isinstance(source, ImageFile) else brain.record.attempt
            work.append((name, number))
            jobs.append(
                partial(
                    _store_section, source, stamp, number, volume, brain.summary_folder(name), levels, block
                )
            )
            sizes.append(source.width * source.height / 1e6)
    for (name, number), image in zip(
        work, runner.run(f"Adding {brain.name}", jobs, sizes, "megapixels"), strict=True
    ):
        brain.record.channels[name].sections[number] = image
    for name in copied:
        pyramid.extend_pyramid(
            brain.volume_folder(name), _short_of(levels, brain.channel(name).sections), levels
        )
    Brain(brain.folder, brain.record.model_copy(update={"finished": True, "attempt": ""})).save()


def _short_of(levels: int, sections: Mapping[int, SectionImage]) -> list[int]:
    """A larger section can add a level to the pyramid, which the sections stored before it lack."""
    return [
        number
        for number, image in sections.items()
        if pyramid.level_count(image.width, image.height) < levels
    ]


def _store_section(
    source: Source, stamp: str, section: int, volume: Path | None, summaries: Path, levels: int, block: int
) -> SectionImage:
    receipt = _receipt(summaries, section)
    if receipt.exists() and (image := SectionImage.read(receipt)).stamp == stamp:
        return image
    receipt.unlink(missing_ok=True)
    digest = xxhash.xxh3_64(f"{source.width} {source.dtype}".encode())
    strips = []

    def noted(bands: Iterable[pyramid.Pixels]) -> Iterator[pyramid.Pixels]:
        for band in bands:
            digest.update(band.data)
            strips.append(summarise(band, block))
            yield band

    bands = noted(source.bands(pyramid.BAND))
    if volume:
        pyramid.write_plane(volume, section, levels, bands)
    else:
        deque(bands, maxlen=0)
    summary = np.concatenate(strips, axis=1)
    low, high = display_range(summary)
    pixels = digest.hexdigest()
    save_summary(summaries, section, pixels, block, summary)
    image = SectionImage(
        file=source.name,
        stamp=stamp,
        pixels=pixels,
        width=source.width,
        height=source.height,
        low=low,
        high=high,
    )
    image.write(receipt)
    return image
