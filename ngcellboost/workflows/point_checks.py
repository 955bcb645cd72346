"""Refuse points that are plainly misplaced, and name the option that mends them.

Swapped axes or micrometres often leave every point inside the image. Marked cells lie on bright spots,
so the brain's pixels tell whether another reading of the file is the right one.
"""

import logging
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import polars as pl
from numpy.typing import NDArray

from ngcellboost.cells.blocks import block_size
from ngcellboost.errors import InputError
from ngcellboost.formats.choices import Units
from ngcellboost.formats.points import Points
from ngcellboost.project.brain import Brain
from ngcellboost.project.pixels import StoredImage
from ngcellboost.workflows.point_positions import Reading, pixel_positions

log = logging.getLogger(__name__)

FEWEST_POINTS = 10
"""Fewer can fall on bright spots, or in one corner, by chance."""
SECTIONS_LOOKED_AT = 3
BRIGHT_SHARE = 0.1
"""This share of a section's blocks counts as bright spots."""
UNIT_WORDS = {Units.PX: "pixels", Units.UM: "micrometres", Units.MM: "millimetres", Units.NM: "nanometres"}


def checked_positions(
    points: Points, sections: pl.Series, reading: Reading, brain: Brain, marker: str, name: str
) -> pl.DataFrame:
    """Return x, y, section, and whether the point is `inside`, which all are unless the others are to be skipped."""
    images = brain.channel(marker).sections
    sizes = {
        edge: sections.replace_strict({n: getattr(image, edge) for n, image in images.items()})
        for edge in ("width", "height")
    }

    def placed(reading: Reading) -> pl.DataFrame:
        table = pixel_positions(points, reading, brain.pixel_size_um).with_columns(sections, **sizes)
        return table.with_columns(
            inside=pl.col("x").is_between(-0.5, "width") & pl.col("y").is_between(-0.5, "height")
        )

    own = placed(reading)
    outside = own.filter(~pl.col("inside"))
    strays = len(outside) <= max(len(own) / 10, 1)
    if len(outside) and not (reading.skip_outside and (strays or reading.as_given)):
        others = {
            cure: t for cure, other in _readings(points, reading) if (t := placed(other))["inside"].all()
        }
        x, y, section, width, height, _ = outside.row(0)
        cure = "give --units or --scale if x and y are not full-resolution pixels"
        if plausible := [cure for cure, table in others.items() if _reach(table) > 0.1]:
            cure = f"they all fit if {', or if '.join(plausible[:2])}"
        raise InputError(
            f"{len(outside):,} of the {len(own):,} points of {name} lie outside their section, such as x={x:g}, "
            f"y={y:g} in section {section} of {width} x {height} pixels: {cure}"
            f"{'; --skip-outside leaves them out' * strays}."
        )
    if not reading.as_given and len(own) >= FEWEST_POINTS:
        _check_plausible(own, placed, points, reading, brain, marker, name)
    return own.select("x", "y", "section", "inside")


def _readings(points: Points, reading: Reading) -> Iterator[tuple[str, Reading]]:
    """Yield the other ways to read x and y, each with its diagnosis and its option."""
    swap = "not swapped (drop --swap-xy)" if reading.swap_xy else "swapped (give --swap-xy)"
    yield f"x and y are {swap}", replace(reading, swap_xy=not reading.swap_xy)
    present = reading.units or (None if "x_um" in points.table.columns else Units.PX)
    for units, word in UNIT_WORDS.items():
        if units != present:
            yield f"x and y are in {word} (give --units {units})", replace(reading, units=units)
    for scale in (2, 4, 8, 16, 32) if reading.scale == 1 else ():
        yield (
            f"they were drawn on an image {scale} times smaller (give --scale {scale})",
            replace(reading, scale=scale),
        )


def _reach(table: pl.DataFrame) -> float:
    """Return how far the points get from the origin, as a share of the section, on the axis where that is less."""
    return float(
        min(
            table.select((pl.col("x") / pl.col("width")).max(), (pl.col("y") / pl.col("height")).max()).row(0)
        )
    )


def _check_plausible(
    own: pl.DataFrame,
    placed: Callable[[Reading], pl.DataFrame],
    points: Points,
    reading: Reading,
    brain: Brain,
    marker: str,
    name: str,
) -> None:
    fullest = own["section"].value_counts().sort("count", "section", descending=True)["section"]
    sample = own["section"].is_in(fullest.head(SECTIONS_LOOKED_AT).implode())
    spots = cache(lambda section: _bright_spots(brain, marker, section))

    def on_spots(table: pl.DataFrame) -> float:
        block, hits = block_size(brain.pixel_size_um), 0
        for (section,), part in table.filter(sample, "inside").partition_by("section", as_dict=True).items():
            if (bright := spots(section)) is not None:
                rows, columns = ((part[axis].to_numpy() + 0.5).astype(int) // block for axis in "yx")
                hits += int(bright.take(np.ravel_multi_index((rows, columns), bright.shape, "clip")).sum())
        return hits / int(sample.sum())

    if (share := on_spots(own)) >= 0.5:
        return
    others = {cure: t for cure, other in _readings(points, reading) if (t := placed(other))["inside"].all()}
    by_extent = {cure: table for cure, table in others.items() if _reach(table) > 0.5 and "swap" not in cure}
    for shift in (-1, 1):
        cure = f"their sections are off by one (give --section-offset {reading.section_offset + shift})"
        if reading.section is None and "z" in points.table.columns:
            others[cure] = own.with_columns(pl.col("section") + shift)
    shares = (
        {cure: on_spots(table) for cure, table in others.items()} if sample.sum() >= FEWEST_POINTS else {}
    )
    best = max(shares, key=shares.__getitem__, default="")
    if best and shares[best] >= max(0.7, 2 * share):
        raise InputError(
            f"Only {share:.0%} of the points of {name} that were checked lie on something bright, and "
            f"{shares[best]:.0%} do if {best}; --as-given takes them as they are."
        )
    corner = f"All {len(own):,} points of {name} lie in the top left corner, and would span the section if"
    for cure, table in by_extent.items():
        if "--scale" in cure:
            log.warning("%s %s.", corner, cure)
        elif not reading.units and len(own) >= 2 * FEWEST_POINTS and _reach(own) < 0.5 * _reach(table):
            raise InputError(f"{corner} {cure}; --as-given takes them as they are.")


def _bright_spots(brain: Brain, marker: str, section: int) -> NDArray[np.bool_] | None:
    """Return which blocks stand out from their surroundings, or None if the pixels are not at hand."""
    if section not in brain.channel(marker).sections:
        return None
    try:
        means = StoredImage.of(brain, marker, section).summary()[0]
    except OSError:
        return None
    excess = means - cv2.blur(means, (9, 9))
    bright: NDArray[np.bool_] = excess > max(float(np.quantile(excess.ravel()[::7], 1 - BRIGHT_SHARE)), 0)
    return bright
