"""A section's stored pixels and block summary, as the methods take them."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np

from ngcellboost.cells.background import background_grid
from ngcellboost.cells.blocks import Floats, block_size, summarise
from ngcellboost.cells.planes import Box, Plane
from ngcellboost.cells.recipe import Recipe
from ngcellboost.project.brain import Brain, SectionImage
from ngcellboost.project.files import replacing
from precomputed.pyramid import BAND
from precomputed.volumes import open_volume, read_boxes


def _summary_path(folder: Path, section: int, pixels: str, block: int) -> Path:
    return folder / f"{section}-{pixels}-{block}.npy"


def save_summary(folder: Path, section: int, pixels: str, block: int, summary: Floats) -> None:
    path = _summary_path(folder, section, pixels, block)
    with replacing(path) as temporary:
        np.save(temporary, summary)
    for older in set(folder.glob(f"{section}-*.npy")) - {path}:
        older.unlink()


@dataclass(frozen=True)
class StoredImage:
    """One channel of one section. It is small, so that it can be sent to a worker."""

    volume: str
    summaries: Path
    section: int
    image: SectionImage
    dtype: str
    pixel_size_um: float

    @classmethod
    def of(cls, brain: Brain, name: str, section: int) -> Self:
        channel = brain.channel(name)
        volume = channel.address or str(brain.volume_folder(name))
        image = channel.sections[section]
        return cls(volume, brain.summary_folder(name), section, image, channel.dtype, brain.pixel_size_um)

    def summary(self) -> Floats:
        """Return the blocks' means and maxima. `add` notes them for the sections that it copies."""
        block, image = block_size(self.pixel_size_um), self.image
        path = _summary_path(self.summaries, self.section, image.pixels, block)
        if not path.exists():
            store = open_volume(self.volume).plane(0, self.section)
            bands = (
                Box(top, 0, min(top + BAND, image.height), image.width)
                for top in range(0, image.height, BAND)
            )
            strips = [summarise(pixels, block) for band in bands for pixels in read_boxes(store, [band])]
            save_summary(self.summaries, self.section, image.pixels, block, np.concatenate(strips, axis=1))
        summary: Floats = np.load(path)
        return summary

    def plane(self, recipe: Recipe) -> Plane:
        """Return the image at the level where `recipe` works."""
        block = block_size(self.pixel_size_um)
        level = min(recipe.level(self.pixel_size_um), block.bit_length() - 1)
        means, tops = self.summary()
        return Plane(
            height=-(-self.image.height >> level),
            width=-(-self.image.width >> level),
            pixel_size_um=self.pixel_size_um * 2**level,
            dtype=self.dtype,
            read=partial(read_boxes, open_volume(self.volume).plane(level, self.section)),
            block=block >> level,
            tops=tops,
            background=background_grid(means, recipe.background_sigma_um / self.pixel_size_um, block),
        )
