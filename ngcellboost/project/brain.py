"""A brain: its channels, its sections and where they lie."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import median

from ngcellboost.errors import InputError
from ngcellboost.project.files import Frozen, Record
from ngcellboost.project.names import COUNTERSTAIN

BRAIN_FILE = "brain.json"


class SectionImage(Record):
    """One channel of one section."""

    file: str
    stamp: str
    """Changes when the source file or the way it is stored does, so that `add` knows what to redo."""
    pixels: str
    """A hash of the pixels. Labels and candidates are tied to it."""
    width: int
    height: int
    low: float
    high: float
    """The grey levels to show as darkest and as brightest."""
    stored_bytes: int = 0


class Channel(Frozen):
    dtype: str
    sections: dict[int, SectionImage]
    address: str | None = None
    """Where the volume lies, if it was not copied into the project."""
    index: int | None = None
    """Which of that volume's channels this is, from 0."""
    offset: tuple[int, int] = (0, 0)
    """x and y of that volume's first pixel."""
    inverted: bool = False
    """Its cells were scanned dark on white. The project has `white` minus each pixel, so they are bright."""
    white: float = 0.0

    @property
    def display_range(self) -> tuple[float, float]:
        shown = [image for image in self.sections.values() if image.high > image.low]
        if not shown:
            return 0.0, 1.0
        # Many sections hold no marked cell, so the top of the range comes from the brighter ones.
        highs = sorted(image.high for image in shown)
        return median(image.low for image in shown), highs[3 * len(highs) // 4]


class BrainRecord(Record):
    pixel_size_um: float
    section_spacing_um: float | None
    """None for unrelated images."""
    channels: dict[str, Channel]
    finished: bool
    attempt: str = ""
    """Names one `add`, with the reruns that finish it."""


@dataclass(frozen=True)
class Brain:
    folder: Path
    record: BrainRecord

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def pixel_size_um(self) -> float:
        return self.record.pixel_size_um

    @cached_property
    def sections(self) -> list[int]:
        return sorted({number for channel in self.record.channels.values() for number in channel.sections})

    @cached_property
    def size(self) -> tuple[int, int]:
        """The width and height that hold every section."""
        images = [image for channel in self.record.channels.values() for image in channel.sections.values()]
        return max((i.width for i in images), default=0), max((i.height for i in images), default=0)

    @property
    def voxel_size_um(self) -> tuple[float, float, float]:
        """x, y and z as the viewer has them. Unrelated images are given a nominal thickness."""
        return self.pixel_size_um, self.pixel_size_um, self.record.section_spacing_um or 20.0

    def channel(self, name: str) -> Channel:
        if name not in self.record.channels:
            raise InputError(
                f"{self.name} has no channel named {name}, only {', '.join(self.record.channels)}: "
                "add it, or pick another with --marker."
            )
        return self.record.channels[name]

    def pixels(self, channel: str) -> dict[int, str]:
        """Return the hash of each section's pixels."""
        return {number: image.pixels for number, image in self.channel(channel).sections.items()}

    def volume_folder(self, channel: str) -> Path:
        """An OME-Zarr image with the axes z, y, x, where z is the section's number."""
        return self.folder / "volumes" / channel

    def summary_folder(self, channel: str) -> Path:
        """What was noted about each section while its pixels went by."""
        return self.folder / "summaries" / channel

    def marker_folder(self, marker: str) -> Path:
        self.channel(marker)
        return self.folder / "markers" / marker

    def save(self) -> None:
        self.record.write(self.folder / BRAIN_FILE)


def channel_roles(brain: Brain, marker: str) -> dict[str, str]:
    """Return the names of the channels that serve as signal and, if there is one, as counterstain."""
    brain.channel(marker)
    has_counterstain = COUNTERSTAIN in brain.record.channels and marker != COUNTERSTAIN
    return {"signal": marker} | ({"counterstain": COUNTERSTAIN} if has_counterstain else {})
