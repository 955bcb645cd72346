"""Check all that `add` was given, and work out the brain that it makes, before anything is written."""

import math
import re
import uuid
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np

from ngcellboost.cells.polarity import has_dark_cells, white_level
from ngcellboost.errors import InputError
from ngcellboost.formats.arrays import array_sections
from ngcellboost.formats.images import ImageFile
from ngcellboost.formats.numbering import paired
from ngcellboost.formats.sections import find_sections
from ngcellboost.formats.volumes import VolumePlane, find_planes
from ngcellboost.project.brain import BrainRecord, Channel, SectionImage
from ngcellboost.project.names import SIGNAL, checked_name
from precomputed.pyramid import Pixels
from precomputed.stores import shown
from precomputed.volumes import is_volume

Source = ImageFile | VolumePlane
Images = dict[str, Mapping[int, Source]]
Sources = Mapping[str, Path | str | Pixels]
SAMPLE_ROWS = 256
INVERTED = " inverted"
"""Ends the stamp of a section that is stored inverted."""


def find_images(
    sources: Sources,
    before: BrainRecord | None,
    in_order: bool = False,
    pair_in_order: bool = False,
) -> Images:
    """Return each channel's images by section. The signal's numbers name the sections."""
    if not sources:
        raise InputError("There is nothing to add: give --signal, --counterstain or --channel.")
    stored = before.channels if before else {}
    images: Images = {}
    numbers = sorted(_numbers(stored)) if before and before.finished else []
    numbered = True
    for name in sorted(sources, key=lambda name: name != SIGNAL):
        checked_name(name, "channel", [*stored, *sources])
        source = sources[name]
        address, pick = _without_channel(str(source)) if isinstance(source, str | Path) else ("", None)
        if not isinstance(source, str | Path):
            images[name] = array_sections(np.asarray(source))
        elif is_volume(address):
            if pick and not pick.isdecimal():
                raise InputError(f"{shown(address)} is a volume: pick its channel by number, as in #1.")
            images[name] = find_planes(address, int(pick) - 1 if pick else None)
        else:
            known = {image.file: n for n, image in stored[name].sections.items()} if name in stored else {}
            found = find_sections(_local(address), known, pick, in_order)
            own = list(found.images)
            if not (found.numbered or known or pair_in_order):
                _check_names_agree(name, {image.name for image in found.images.values()}, images)
            if numbers and not known:
                own = paired(own, numbers, pair_in_order or not (found.numbered and numbered))
            numbered = numbered if numbers else found.numbered or bool(known)
            images[name] = dict(zip(own, found.images.values(), strict=True))
        numbers = sorted({*numbers, *images[name]}) if len(images) == 1 else numbers
    return images


def _local(address: str) -> Path:
    """A pattern is quoted, so the shell has left its ~ alone."""
    return Path.home() / address[2:] if address.startswith("~/") else Path(address).absolute()


def _check_names_agree(name: str, files: set[str], others: Images) -> None:
    """Files without numbers are paired by their order, unless their names show that one is missing."""
    for other_name, other in others.items():
        theirs = {source.name for source in other.values() if isinstance(source, ImageFile)}
        if files & theirs and (alone := files ^ theirs):
            has, lacks = (name, other_name) if min(alone) in files else (other_name, name)
            raise InputError(
                f"{min(alone)} is in the {has} channel but not in the {lacks} channel: add the missing file, "
                "or remove this one; or give --pair-in-order if the files are only named differently."
            )


def _without_channel(source: str) -> tuple[str, str | None]:
    """`SRC#2` is the second channel of SRC, and `SRC#GFP` the one of that name."""
    picked = re.fullmatch(r"(.+)#([^#/\\*]{1,64})", source)
    return (picked[1], picked[2]) if picked and not Path(source).exists() else (source, None)


def planned(
    images: Images,
    before: BrainRecord | None,
    pixel_size_um: float | None,
    spacing_um: float | str | None,
    dark_cells: Mapping[str, bool],
) -> BrainRecord:
    """Return the brain's record as it will be, but for what only all the pixels can tell."""
    stored = before.channels if before else {}
    channels = stored | {name: _channel(name, sources, stored.get(name)) for name, sources in images.items()}
    _check_channels_agree(channels)
    every = [source for sources in images.values() for source in sources.values()]
    if pixel_size_um is None:
        pixel_size_um = _pixel_size(every, before)
    if not 0.01 <= pixel_size_um <= 100:
        raise InputError(f"A pixel cannot be {pixel_size_um:g} um wide: give --pixel-size in micrometres.")
    if spacing_um is None and before and (before.section_spacing_um or len(_numbers(before.channels)) != 1):
        spacing_um = before.section_spacing_um or "none"
    if spacing_um is None:
        spacing_um = _agreed(source.section_spacing_um for source in every)
    if spacing_um is None and len(_numbers(channels)) > 1:
        raise InputError(
            "The files do not say how far apart the sections are: give --section-spacing UM, "
            "or --section-spacing none for unrelated images."
        )
    spacing = None if spacing_um is None or spacing_um == "none" else float(spacing_um)
    if spacing is not None and not 0 < spacing < math.inf:
        raise InputError(f"Sections cannot be {spacing:g} um apart: give --section-spacing in micrometres.")
    if unknown := dark_cells.keys() - images.keys():
        raise InputError(f"No channel named {min(unknown)} is being added: name one of {', '.join(images)}.")
    for name, sources in images.items():
        polarity = _polarity(name, sources, stored.get(name), dark_cells.get(name), pixel_size_um)
        channels[name] = channels[name].model_copy(update=polarity)
    attempt = (before and before.attempt) or uuid.uuid4().hex
    return BrainRecord(
        pixel_size_um=pixel_size_um,
        section_spacing_um=spacing,
        channels=channels,
        finished=False,
        attempt=attempt,
    )


def _pixel_size(sources: list[Source], before: BrainRecord | None) -> float:
    """Files that state no pixel size take that of the others."""
    stating = [source for source in sources if source.pixel_size_um]
    agreed = _agreed(source.pixel_size_um for source in stating)
    if stating and not agreed:
        least, most = (pick(stating, key=lambda source: source.pixel_size_um or 0) for pick in (min, max))
        raise InputError(
            f"The files differ on the pixel size ({least.name} states {least.pixel_size_um:g} um and {most.name} "
            f"{most.pixel_size_um:g}): export them alike, or give the true one with --pixel-size UM."
        )
    if size := before.pixel_size_um if before else agreed:
        return size
    first, cause = sources[0], "The files state no pixel size"
    if isinstance(first, ImageFile) and first.plane.step_um[0]:
        x, y, _ = first.plane.step_um
        raise InputError(
            f"The pixels of {first.name} are {x:g} x {y:g} um: resample it to square ones, "
            "or give --pixel-size UM if it is mistaken."
        )
    if isinstance(first, ImageFile) and first.plane.stated_in.endswith("dpi"):
        cause = f"{first.name} claims {first.plane.stated_in}, which is not a microscope's pixel size"
    raise InputError(f"{cause}: give it with --pixel-size UM.")


def _agreed(stated: Iterable[float | None]) -> float | None:
    """Return the value that all state, give or take their rounding."""
    values = sorted(value or 0 for value in stated)
    return values[len(values) // 2] if values and 0 < values[-1] <= 1.002 * values[0] else None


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


def _polarity(
    name: str, sources: Mapping[int, Source], before: Channel | None, dark: bool | None, pixel_size_um: float
) -> dict[str, object]:
    """Return a channel's `inverted` and `white`. They are settled once, unless the user says otherwise."""
    if before and dark in (None, before.inverted) and before.dtype == next(iter(sources.values())).dtype:
        return {"inverted": before.inverted, "white": before.white}
    if before and before.address is None and before.sections.keys() - sources.keys():
        raise InputError(f"Turning the {name} channel over changes all its sections: give all their files.")
    if dark is False:
        return {"inverted": False, "white": 0.0}
    lead, white = 0, 0.0
    for sample in _samples(list(sources.values())):
        white = max(white, white_level(sample))
        lead += {True: 1, False: -1, None: 0}[dark or has_dark_cells(sample, pixel_size_um)]
        if abs(lead) == 2:
            break
    return {"inverted": lead > 0, "white": white * (lead > 0)}


def _samples(sources: list[Source]) -> Iterator[Pixels]:
    """Yield a few bands, first from the middle of the brain, where tissue is surest to be."""
    places = ((0.5, 0.5), (0.25, 0.5), (0.75, 0.5), (0.5, 0.25), (0.5, 0.75), (0, 0.5), (0.99, 0.5))
    for index, down in dict.fromkeys((int(along * len(sources)), down) for along, down in places):
        source = sources[index]
        first = source.offset[1] if isinstance(source, VolumePlane) else 0
        yield next(source.bands(SAMPLE_ROWS, first + int(down * max(source.height - first - SAMPLE_ROWS, 0))))


def _check_channels_agree(channels: Mapping[str, Channel]) -> None:
    for name, channel in channels.items():
        for other_name, other in channels.items():
            for number, image in channel.sections.items():
                twin = other.sections.get(number)
                if twin is None:
                    cure = "add the missing file, or remove this one"
                    if len(channel.sections) == len(other.sections):
                        cure += "; or give --pair-in-order if the channels are only numbered differently"
                    raise InputError(
                        f"Section {number} is in the {name} channel ({image.file}) but not in the {other_name} "
                        f"channel: {cure}."
                    )
                if (image.width, image.height) != (twin.width, twin.height):
                    raise InputError(
                        f"Section {number} is {image.width} x {image.height} pixels in {image.file} ({name}) but "
                        f"{twin.width} x {twin.height} in {twin.file} ({other_name}): export both at the same size."
                    )
