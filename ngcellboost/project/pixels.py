"""A section's stored pixels and block summary, as the methods take them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
import tensorstore as ts
from numpy.typing import NDArray

from ngcellboost.cells.background import background_grid
from ngcellboost.cells.blocks import Floats, block_size, summarise
from ngcellboost.cells.planes import Box, Fill, Place, Plane, chunk_box
from ngcellboost.cells.polarity import inverted_voxels
from ngcellboost.cells.recipe import Recipe
from ngcellboost.errors import StoredDataError
from ngcellboost.project.brain import Brain, Channel, SectionImage
from ngcellboost.project.files import replacing
from precomputed.chunks import decode_chunks
from precomputed.pyramid import BAND, CHUNK, Pixels, level_count
from precomputed.stores import shown
from precomputed.volumes import open_volume, read_boxes


def _summary_path(folder: Path, section: int, pixels: str, block: int) -> Path:
    return folder / f"{section}-{pixels}-{block}.npy"


def save_summary(folder: Path, section: int, pixels: str, block: int, summary: Floats) -> None:
    path = _summary_path(folder, section, pixels, block)
    with replacing(path) as temporary, temporary.open("wb") as file:
        # `np.save` would fail on a full disk without saying why.
        np.lib.format.write_array_header_1_0(file, np.lib.format.header_data_from_array_1_0(summary))
        file.write(summary.data)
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

    def _shape(self, level: int) -> tuple[int, int]:
        return -(-self.image.height >> level), -(-self.image.width >> level)

    def reader(self, level: int) -> Callable[[list[Box]], Iterable[Pixels]]:
        """Return a function that reads boxes of the image made `2 ** level` times smaller."""
        plane = self._level(level)
        return lambda boxes: (as_stored(self.channel, pixels) for pixels in read_boxes(plane, boxes))

    def _fill(self, level: int) -> Fill:
        if self.channel.address is None and level < level_count(self.image.width, self.image.height):
            return partial(decode_chunks, Path(self.address), level, self.section)
        read = self.reader(level)

        def copy(places: list[Place], chunks: list[Pixels]) -> None:
            boxes = [chunk_box(*place).within(*self._shape(level)) for place in places]
            for box, pixels, chunk in zip(boxes, read(boxes), chunks, strict=True):
                chunk[box.slices(box.top, box.left)] = pixels

        return copy

    @property
    def _summary_file(self) -> Path:
        return _summary_path(self.summaries, self.section, self.image.pixels, block_size(self.pixel_size_um))

    def summary(self) -> Floats:
        """Return the blocks' means and maxima. `add` notes them; a corrected pixel size needs new ones."""
        block, image, path = block_size(self.pixel_size_um), self.image, self._summary_file
        if not path.exists():
            read = self.reader(0)
            bands = (
                Box(top, 0, min(top + BAND, image.height), image.width)
                for top in range(0, image.height, BAND)
            )
            strips = [summarise(pixels, block) for band in bands for pixels in read([band])]
            save_summary(self.summaries, self.section, image.pixels, block, np.concatenate(strips, axis=1))
        summary = np.asarray(np.load(path, mmap_mode="c"))
        # The zeros before a volume's offset are not tissue, and must not darken the background beside them.
        left, top = (
            min(-(-start // block), edge - 1)
            for start, edge in zip(self.channel.offset, summary.shape[:0:-1], strict=True)
        )
        summary[0, :top], summary[0, :, :left] = summary[0, top], summary[0, :, left : left + 1]
        return summary

    def require_stored(
        self, level: int, rows: NDArray[np.int64], columns: NDArray[np.int64], values: Pixels
    ) -> None:
        """Given single pixels that were read, check the chunks in which all of them were zero."""
        if values.all() or not self._summary_file.exists():
            return
        across = -(-self._shape(level)[1] // CHUNK)
        chunks = rows // CHUNK * across + columns // CHUNK
        summary, read = self.summary(), self.reader(level)
        for chunk in np.setdiff1d(chunks[values == 0], chunks[values != 0]).tolist():
            box = chunk_box(*divmod(chunk, across)).within(*self._shape(level))
            self._require_stored(summary, level, box, *read([box]))

    def _require_stored(self, summary: Floats, level: int, box: Box, pixels: Pixels) -> None:
        """A missing file reads as zeros, and only the summary knows that there was tissue."""
        block = block_size(self.pixel_size_um)
        levels = summary[:, *box.finer(2**level).coarser(block).slices()].min(axis=0)
        # A pixel that spans several blocks may round a faint one away.
        if levels.max() > 4 * max(2**level / block, 1) ** 2 and not pixels.any():
            raise StoredDataError(
                f"Some pixels are missing from section {self.section} of {shown(self.address)}: "
                "restore the volume, or add the brain again."
            )

    def plane(self, recipe: Recipe) -> Plane:
        """Return the image at the level where `recipe` works."""
        block = block_size(self.pixel_size_um)
        level = min(recipe.level(self.pixel_size_um), block.bit_length() - 1)
        # The file is mapped twice, so that the means leave memory once the background is made of them.
        background = background_grid(
            self.summary()[0], recipe.background_sigma_um / self.pixel_size_um, block
        )
        summary = self.summary()
        height, width = self._shape(level)
        fill = self._fill(level)

        def checked_fill(places: list[Place], chunks: list[Pixels]) -> None:
            fill(places, chunks)
            for place, chunk in zip(places, chunks, strict=True):
                if not chunk[0, 0]:
                    box = chunk_box(*place).within(height, width)
                    self._require_stored(summary, level, box, chunk[box.slices(box.top, box.left)])

        return Plane(
            height=height,
            width=width,
            pixel_size_um=self.pixel_size_um * 2**level,
            dtype=self.channel.dtype,
            fill=checked_fill,
            block=block >> level,
            tops=summary[1],
            background=background,
        )
