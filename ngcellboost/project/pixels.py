"""A section's stored pixels and block summary, as the methods take them."""

import io
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import tensorstore as ts

from ngcellboost.cells.background import background_grid
from ngcellboost.cells.blocks import Floats, block_size, summarise
from ngcellboost.cells.planes import Box, Plane
from ngcellboost.cells.polarity import inverted_voxels
from ngcellboost.cells.recipe import Recipe
from ngcellboost.errors import StoredDataError
from ngcellboost.project.brain import Brain, Channel, SectionImage
from ngcellboost.project.files import replacing
from precomputed.pyramid import BAND, Pixels
from precomputed.stores import shown
from precomputed.volumes import fill_boxes, open_volume, read_boxes


def _summary_path(folder: Path, section: int, pixels: str, block: int) -> Path:
    return folder / f"{section}-{pixels}-{block}.npy"


def save_summary(folder: Path, section: int, pixels: str, block: int, summary: Floats) -> None:
    path = _summary_path(folder, section, pixels, block)
    # Saved straight to a file, it would fail on a full disk without saying why.
    np.save(buffer := io.BytesIO(), summary)
    with replacing(path) as temporary:
        temporary.write_bytes(buffer.getbuffer())
    for older in set(folder.glob(f"{section}-*.npy")) - {path}:
        older.unlink()


def as_stored(channel: Channel, pixels: Pixels) -> Pixels:
    """A copied channel was inverted when it was written, and one used in place is as it is read."""
    return inverted_voxels(pixels, channel.white) if channel.inverted and channel.address else pixels


@dataclass(frozen=True)
class StoredImage:
    """One channel of one section. It is small, so that it can be sent to a worker."""

    address: str
    channel: Channel
    """Without its other sections."""
    summaries: Path
    section: int
    pixel_size_um: float

    @classmethod
    def of(cls, brain: Brain, name: str, section: int) -> Self:
        channel = brain.channel(name)
        own = channel.model_copy(update={"sections": {section: channel.sections[section]}})
        address = channel.address or str(brain.volume_folder(name))
        return cls(address, own, brain.summary_folder(name), section, brain.pixel_size_um)

    @property
    def image(self) -> SectionImage:
        return self.channel.sections[self.section]

    def _level(self, level: int) -> ts.TensorStore:
        return open_volume(self.address, self.channel.index).plane(level, self.section)

    def reader(self, level: int) -> Callable[[list[Box]], Iterable[Pixels]]:
        """Return a function that reads boxes of the image made `2 ** level` times smaller."""
        plane = self._level(level)
        return lambda boxes: (as_stored(self.channel, pixels) for pixels in read_boxes(plane, boxes))

    def summary(self) -> Floats:
        """Return the blocks' means and maxima. `add` notes them; a corrected pixel size needs new ones."""
        block, image = block_size(self.pixel_size_um), self.image
        path = _summary_path(self.summaries, self.section, image.pixels, block)
        if not path.exists():
            read = self.reader(0)
            bands = (
                Box(top, 0, min(top + BAND, image.height), image.width)
                for top in range(0, image.height, BAND)
            )
            strips = [summarise(pixels, block) for band in bands for pixels in read([band])]
            save_summary(self.summaries, self.section, image.pixels, block, np.concatenate(strips, axis=1))
        summary: Floats = np.load(path)
        # The zeros before a volume's offset are not tissue, and must not darken the background beside them.
        left, top = (
            min(-(-start // block), edge - 1)
            for start, edge in zip(self.channel.offset, summary.shape[:0:-1], strict=True)
        )
        summary[0, :top], summary[0, :, :left] = summary[0, top], summary[0, :, left : left + 1]
        return summary

    def plane(self, recipe: Recipe) -> Plane:
        """Return the image at the level where `recipe` works."""
        block = block_size(self.pixel_size_um)
        level = min(recipe.level(self.pixel_size_um), block.bit_length() - 1)
        means, tops = self.summary()
        stored = self._level(level)

        def fill(boxes: list[Box], arrays: list[Pixels]) -> None:
            fill_boxes(stored, boxes, arrays)
            for box, pixels in zip(boxes, arrays, strict=True):
                if (turned := as_stored(self.channel, pixels)) is not pixels:
                    pixels[:] = turned
                # A missing file reads as zeros, and only the summary knows that there was tissue.
                if not (pixels[0, 0] or pixels.any()):
                    blocks = box.coarser(block >> level).slices()
                    if np.minimum(means[blocks], tops[blocks]).max() > 4:
                        raise StoredDataError(
                            f"Some pixels are missing from section {self.section} of {shown(self.address)}: "
                            "restore the volume, or add the brain again."
                        )

        return Plane(
            height=-(-self.image.height >> level),
            width=-(-self.image.width >> level),
            pixel_size_um=self.pixel_size_um * 2**level,
            dtype=self.channel.dtype,
            fill=fill,
            block=block >> level,
            tops=tops,
            background=background_grid(means, recipe.background_sigma_um / self.pixel_size_um, block),
        )
