"""Add a brain: copy its sections into volumes, or note where its volumes lie."""

import logging
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path
from typing import Literal, TypedDict, Unpack

import numpy as np
import xxhash

from ngcellboost.cells.blocks import block_size, display_range, summarise
from ngcellboost.cells.polarity import inverted_rows, inverted_voxels
from ngcellboost.formats.images import ImageFile
from ngcellboost.project.brain import BRAIN_FILE, Brain, BrainRecord, SectionImage
from ngcellboost.project.files import locked
from ngcellboost.project.folder import Project
from ngcellboost.project.names import checked_name
from ngcellboost.project.pixels import save_summary
from ngcellboost.workflows.add_plan import INVERTED, Images, Source, Sources, find_images, planned
from ngcellboost.workflows.add_summary import summary_lines
from ngcellboost.workflows.jobs import LOCAL, Runner
from precomputed import pyramid

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    """A brain whose files have been checked, and of which nothing is written yet."""

    root: Path
    brain: Brain
    images: Images
    summary: str
    """What was understood, in words."""


class Options(TypedDict, total=False):
    pixel_size_um: float | None
    section_spacing_um: float | Literal["none"] | None
    dark_cells: Mapping[str, bool] | None
    in_order: bool
    pair_in_order: bool


def plan_brain(
    root: Path | str,
    name: str,
    sources: Sources,
    *,
    pixel_size_um: float | None = None,
    section_spacing_um: float | Literal["none"] | None = None,
    dark_cells: Mapping[str, bool] | None = None,
    in_order: bool = False,
    pair_in_order: bool = False,
) -> Plan:
    """Check a brain's files. `sources` has each channel's folder, pattern, stack or volume.

    `dark_cells` says of a channel whether its cells are dark on white; of the others, the pixels tell.
    `in_order` numbers the sections, and `pair_in_order` pairs the channels, by the order of the files.
    """
    root = Path(root).resolve()
    folder = Project.brain_folder_in(root, name)
    checked_name(name, "brain", [other.name for other in folder.parent.glob("*")])
    before = _stored_so_far(folder)
    images = find_images(sources, before, in_order, pair_in_order)
    brain = Brain(folder, planned(images, before, pixel_size_um, section_spacing_um, dark_cells or {}))
    lines = summary_lines(brain, images, before, pixel_size_um is not None, section_spacing_um is not None)
    return Plan(root, brain, images, "\n".join(lines))


def store_brain(plan: Plan, runner: Runner = LOCAL) -> Project:
    """Add a brain to its project, which is made if need be.

    Adding to a brain that exists takes in new channels and new or changed sections, and keeps the rest.
    """
    brain, project = plan.brain, Project.create(plan.root)
    with locked(brain.folder / "add.lock", f"adding {brain.name}"):
        brain.save()
        _store(brain, plan.images, runner)
    log.info("Added %s: %d sections of up to %d x %d pixels.", brain.name, len(brain.sections), *brain.size)
    return project


def add_brain(
    root: Path | str, name: str, sources: Sources, *, runner: Runner = LOCAL, **options: Unpack[Options]
) -> Project:
    """Add a brain to the project at `root`, which is made if need be, and return the project.

    `sources` has each channel's folder, pattern, stack, volume, or array with the axes (section, y, x).
    `pixel_size_um` and `section_spacing_um` ("none" for unrelated images) are needed unless the files state
    them. The other options are those of `plan_brain`.
    """
    return store_brain(plan_brain(root, name, sources, **options), runner)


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
        white = brain.channel(name).white if brain.channel(name).inverted else None
        for number, source in sources.items():
            # Nothing tells whether a volume elsewhere has changed, so each new `add` reads it again.
            stamp = source.stamp if isinstance(source, ImageFile) else brain.record.attempt
            stamp += INVERTED * (white is not None)
            work.append((name, number))
            jobs.append(
                partial(
                    _store_section,
                    source,
                    white,
                    stamp,
                    number,
                    volume,
                    brain.summary_folder(name),
                    levels,
                    block,
                )
            )
            sizes.append(source.width * source.height / 1e6)
    for (name, number), image in zip(
        work, runner.run(f"Adding {brain.name}", jobs, sizes, "megapixels"), strict=True
    ):
        brain.record.channels[name].sections[number] = image
    for name in copied:
        sections = brain.channel(name).sections
        own_levels = {number: pyramid.level_count(one.width, one.height) for number, one in sections.items()}
        pyramid.extend_pyramid(brain.volume_folder(name), own_levels, levels)
    Brain(brain.folder, brain.record.model_copy(update={"finished": True, "attempt": ""})).save()


def _store_section(
    source: Source,
    white: float | None,
    stamp: str,
    section: int,
    volume: Path | None,
    summaries: Path,
    levels: int,
    block: int,
) -> SectionImage:
    receipt = _receipt(summaries, section)

    def stored_bytes() -> int:
        own_levels = pyramid.level_count(source.width, source.height)
        return pyramid.plane_bytes(volume, section, own_levels) if volume else 0

    # The size also tells of files that a careless copy has lost since.
    image = SectionImage.read(receipt) if receipt.exists() else None
    if image and (image.stamp, image.stored_bytes) == (stamp, stored_bytes()):
        return image
    receipt.unlink(missing_ok=True)
    digest = xxhash.xxh3_64(f"{source.width} {source.dtype}".encode())
    summary = np.empty((2, -(-source.height // block), -(-source.width // block)), np.float32)

    invert = inverted_rows if volume else inverted_voxels

    def noted(bands: Iterable[pyramid.Pixels]) -> Iterator[pyramid.Pixels]:
        for top, band in zip(count(0, pyramid.BAND // block), bands):
            band = band if white is None else invert(band, white)
            digest.update(band.data)
            summary[:, top : top + pyramid.BAND // block] = summarise(band, block)
            yield band

    bands = noted(source.bands(pyramid.BAND))
    if volume:
        pyramid.write_plane(volume, section, levels, bands)
    else:
        deque(bands, maxlen=0)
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
        stored_bytes=stored_bytes(),
    )
    image.write(receipt)
    return image
