"""Say what `add` understood, so that a mistake shows before hours are spent on it."""

import math
import shutil
from collections.abc import Iterator, Mapping
from itertools import pairwise

import numpy as np
from rich.filesize import decimal

from ngcellboost.formats.images import ImageFile
from ngcellboost.project.brain import Brain, BrainRecord, Channel
from ngcellboost.workflows.add_plan import INVERTED, Images, Source
from precomputed.stores import shown

MOST_SHOWN = 12


def summary_lines(
    brain: Brain, images: Images, before: BrainRecord | None, pixel_size_given: bool, spacing_given: bool
) -> Iterator[str]:
    numbers, (width, height) = brain.sections, brain.size
    sizes = {
        (i.width, i.height) for channel in brain.record.channels.values() for i in channel.sections.values()
    }
    every = [source for sources in images.values() for source in sources.values()]
    yield f"Brain {brain.name}"
    yield f"  Sections: {len(numbers):,}, numbered {numbers[0]} to {numbers[-1]}; {_gaps(numbers)}"
    yield f"  Size: {width:,} x {height:,} pixels" + "; smaller sections lie at the origin" * (len(sizes) > 1)
    for name, sources in images.items():
        yield f"  Channel {name}: {_channel_text(brain.channel(name), sources)}"
        if before and name in before.channels and (changed := _changed(before.channels[name], sources)):
            yield f"    Replacing {_some(changed)}; where the pixels differ, labels are set aside"

    stating = next((source for source in every if source.pixel_size_um), None)
    origin = "--pixel-size" if pixel_size_given else "the earlier add" if before else _stated_in(stating)
    if stating and not math.isclose(stating.pixel_size_um or 0, brain.pixel_size_um, rel_tol=0.01):
        origin += f", although {stating.name} states {stating.pixel_size_um:g} um"
    yield f"  Pixel size: {brain.pixel_size_um:g} um, from {origin}"
    if spacing := brain.record.section_spacing_um:
        kept = before and before.section_spacing_um
        origin = "--section-spacing" if spacing_given else "the earlier add" if kept else _stated_in(every[0])
        yield f"  Section spacing: {spacing:g} um, from {origin}"
    else:
        yield "  Section spacing: none, so no cell is merged across sections"
    yield f"  Disk space: {_space_text(brain, images, before)}"


def _gaps(numbers: list[int]) -> str:
    gaps = [f"{a + 1}" if b == a + 2 else f"{a + 1}-{b - 1}" for a, b in pairwise(numbers) if b > a + 1]
    return f"gaps at {_some(gaps)}" if gaps else "no gaps"


def _some(items: list[str]) -> str:
    return ", ".join(items[:MOST_SHOWN]) + f" and {len(items) - MOST_SHOWN} more" * (len(items) > MOST_SHOWN)


def _changed(before: Channel, sources: Mapping[int, Source]) -> list[str]:
    return [
        f"section {number} with {source.name}"
        for number, source in sources.items()
        if isinstance(source, ImageFile)
        and number in before.sections
        and before.sections[number].stamp.removesuffix(INVERTED) != source.stamp
    ]


def _stated_in(source: Source | None) -> str:
    return source.plane.stated_in if isinstance(source, ImageFile) else "the volume's metadata"


def _channel_text(channel: Channel, sources: Mapping[int, Source]) -> str:
    first = sources[min(sources)]
    parts = [channel.dtype]
    if isinstance(first, ImageFile):
        ends = dict.fromkeys((min(sources), max(sources)))
        parts += ["colour made grey" if first.sample is None else first.channel]
        where = " and ".join(f"{sources[number].name} is section {number}" for number in ends)
    else:
        parts += ["" if first.channel is None else f"channel {first.channel + 1}"]
        where = f"used in place at {shown(first.address)}"
        where += f", offset by x={first.offset[0]}, y={first.offset[1]}" * any(first.offset)
    parts += ["dark cells on white" if channel.inverted else "bright cells on black"]
    return f"{', '.join(filter(None, parts))}; {where}"


def _space_text(brain: Brain, images: Images, before: BrainRecord | None) -> str:
    """The pyramid adds a third. How much compression saves is not known until it is done."""
    stored = before.channels if before else {}
    needed = sum(
        source.width * source.height * np.dtype(source.dtype).itemsize * 4 // 3
        for name, sources in images.items()
        for number, source in sources.items()
        if isinstance(source, ImageFile) and not (name in stored and number in stored[name].sections)
    )
    free = shutil.disk_usage(next(folder for folder in brain.folder.parents if folder.exists())).free
    text = f"up to {decimal(needed)} before compression" if needed else "none for new pixels"
    warning = ", which may not be enough; if it runs out, free some and run this again" * (needed > free)
    return f"{text}; {decimal(free)} free{warning}"
