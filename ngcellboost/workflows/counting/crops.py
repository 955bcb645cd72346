"""Read small pictures of a brain: of places in it, and of whole sections."""

from collections.abc import Sequence

import cv2
import numpy as np
import polars as pl

from ngcellboost.cells.planes import Box
from ngcellboost.project.brain import Brain, channel_roles
from ngcellboost.project.pixels import StoredImage
from ngcellboost.reports.pictures import Bytes, stretched
from ngcellboost.workflows.counting.measure import level_showing
from ngcellboost.workflows.workbench import Subject

CROP_RADII = 4
"""From a crop's centre to its edge."""
READ_PX, SHOWN_PX = 64, 96
SECTION_PX = 800


def crops(subject: Subject, places: pl.DataFrame, *, own_range: bool = False) -> list[list[Bytes]]:
    """Return a square picture of each place in the marker's channel, and in the counterstain if there is one.

    With `own_range`, each picture has its own contrast.
    """
    reach_px = CROP_RADII * subject.cell_radius_px
    level = level_showing(2 * reach_px, READ_PX)
    half, found = max(round(reach_px / 2**level), 2), {}
    for (section,), own in places.with_row_index("order").partition_by("section", as_dict=True).items():
        centres = ((own.select("y", "x").to_numpy() + 0.5) // 2**level).astype(int).tolist()
        boxes = [Box(y, x, y + 1, x + 1).grown(half) for y, x in centres]
        read = [
            _read(subject.brain, name, int(section), level, boxes, own_range=own_range)
            for name in channel_roles(subject.brain, subject.marker).values()
        ]
        for order, *channels in zip(own["order"], *read, strict=True):
            found[order] = [
                cv2.resize(one, (SHOWN_PX,) * 2, interpolation=cv2.INTER_CUBIC) for one in channels
            ]
    return [found[order] for order in range(len(places))]


def whole_section(subject: Subject, section: int) -> list[Bytes]:
    """Return a picture of a section in the same channels as `crops`."""
    image = subject.brain.channel(subject.marker).sections[section]
    level = level_showing(max(image.width, image.height), SECTION_PX)
    whole = Box(0, 0, image.height, image.width).coarser(2**level)
    return [
        _read(subject.brain, name, section, level, [whole], own_range=True)[0]
        for name in channel_roles(subject.brain, subject.marker).values()
    ]


def _read(
    brain: Brain, name: str, section: int, level: int, boxes: Sequence[Box], *, own_range: bool
) -> list[Bytes]:
    """What lies outside the image is black."""
    channel = brain.channel(name)
    pictures = [np.zeros((box.bottom - box.top, box.right - box.left), np.uint8) for box in boxes]
    if not (image := channel.sections.get(section)):
        return pictures
    whole = Box(0, 0, image.height, image.width).coarser(2**level)
    inner = [box.within(whole.bottom, whole.right) for box in boxes]
    rows = [row for row, box in enumerate(inner) if box.bottom > box.top and box.right > box.left]
    shades = (image.low, image.high) if brain.record.section_spacing_um is None else channel.display_range
    read = StoredImage.of(brain, name, section).reader(level)
    for row, pixels in zip(rows, read([inner[row] for row in rows]), strict=True):
        low, high = np.percentile(np.nan_to_num(pixels), [1, 99.8]) if own_range else shades
        pictures[row][inner[row].slices(*boxes[row][:2])] = stretched(pixels, low, high)
    return pictures
