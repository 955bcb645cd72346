"""Check all that `add` was given, and work out the brain that it makes, before anything is written."""

import math
import re
import uuid
from collections.abc import Mapping
from pathlib import Path

from ngcellboost.errors import InputError
from ngcellboost.formats.images import ImageFile
from ngcellboost.formats.sections import find_sections, paired
from ngcellboost.formats.volumes import VolumePlane, find_planes
from ngcellboost.project.brain import BrainRecord, Channel, SectionImage
from ngcellboost.project.names import SIGNAL, checked_name
from precomputed.volumes import is_volume

Source = ImageFile | VolumePlane
Images = dict[str, Mapping[int, Source]]


def find_images(sources: Mapping[str, Path | str], before: BrainRecord | None) -> Images:
    if not sources:
        raise InputError("There is nothing to add: give --signal, --counterstain or --channel.")
    stored = before.channels if before else {}
    images: Images = {}
    numbers = next(
        (sorted(channel.sections) for channel in stored.values() if before and before.finished), None
    )
    for name in sorted(sources, key=lambda name: name != SIGNAL):
        checked_name(name, "channel")
        address, channel = _without_channel(str(sources[name]))
        if is_volume(address):
            images[name] = find_planes(address, channel)
        else:
            known = {image.file: n for n, image in stored[name].sections.items()} if name in stored else {}
            found = find_sections(Path(sources[name]).resolve(), known)
            images[name] = paired(found, numbers) if numbers and not known else found
        numbers = numbers or list(images[name])
    return images


def _without_channel(source: str) -> tuple[str, int | None]:
    """`SRC#2` is the second channel of SRC."""
    picked = re.fullmatch(r"(.+)#(\d{1,4})", source)
    return (picked[1], int(picked[2]) - 1) if picked and not Path(source).exists() else (source, None)


def planned(
    images: Images, before: BrainRecord | None, pixel_size_um: float | None, spacing_um: float | str | None
) -> BrainRecord:
    """Return the brain's record as it will be, but for what only the pixels can tell."""
    channels = dict(before.channels) if before else {}
    channels |= {name: _channel(name, sources, channels.get(name)) for name, sources in images.items()}
    _check_channels_agree(channels)
    every = [source for sources in images.values() for source in sources.values()]
    if pixel_size_um is None:
        pixel_size_um = (
            before.pixel_size_um if before else _agreed({source.pixel_size_um for source in every})
        )
    if pixel_size_um is None:
        raise InputError("The files state no pixel size, or differ on it: give it with --pixel-size UM.")
    if not 0.01 <= pixel_size_um <= 100:
        raise InputError(f"A pixel cannot be {pixel_size_um:g} um wide: give --pixel-size in micrometres.")
    if spacing_um is None and before and (before.section_spacing_um or len(_numbers(before.channels)) != 1):
        spacing_um = before.section_spacing_um or "none"
    if spacing_um is None:
        spacing_um = _agreed({source.section_spacing_um for source in every})
    if spacing_um is None and len(_numbers(channels)) > 1:
        raise InputError(
            "The files do not say how far apart the sections are: give --section-spacing UM, "
            "or --section-spacing none for unrelated images."
        )
    spacing = None if spacing_um is None or spacing_um == "none" else float(spacing_um)
    if spacing is not None and not 0 < spacing < math.inf:
        raise InputError(f"Sections cannot be {spacing:g} um apart: give --section-spacing in micrometres.")
    attempt = (before and before.attempt) or uuid.uuid4().hex
    return BrainRecord(
        pixel_size_um=pixel_size_um,
        section_spacing_um=spacing,
        channels=channels,
        finished=False,
        attempt=attempt,
    )


def _agreed(stated: set[float | None]) -> float | None:
    return stated.pop() if len(stated) == 1 else None


def _numbers(channels: Mapping[str, Channel]) -> set[int]:
    return {number for channel in channels.values() for number in channel.sections}


def _channel(name: str, sources: Mapping[int, Source], before: Channel | None) -> Channel:
    sections = {
        number: SectionImage(file=s.name, stamp="", pixels="", width=s.width, height=s.height, low=0, high=0)
        for number, s in sources.items()
    }
    first = next(iter(sources.values()))
    if isinstance(first, VolumePlane):
        return Channel(
            dtype=first.dtype,
            sections=sections,
            address=first.address,
            index=first.channel,
            offset=first.offset,
        )
    kept = before if before and before.address is None else Channel(dtype=first.dtype, sections={})
    if odd := next((source for source in sources.values() if source.dtype != kept.dtype), None):
        raise InputError(
            f"{odd.name} is {odd.dtype}, and other {name} sections are {kept.dtype}: save them alike."
        )
    return Channel(dtype=kept.dtype, sections=dict(sorted((kept.sections | sections).items())))


def _check_channels_agree(channels: Mapping[str, Channel]) -> None:
    for name, channel in channels.items():
        for other_name, other in channels.items():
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
