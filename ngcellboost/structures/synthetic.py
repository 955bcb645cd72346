"""Paint made-up tissue with structures in it, each unlike its surround in one known way."""

from dataclasses import dataclass
from typing import Any, Literal

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray

from ngcellboost.cells.blocks import Floats
from ngcellboost.cells.synthetic import blurred, clouds, photographed
from ngcellboost.structures.outline import Outline

Stain = Literal["thionin", "fluorescent"]
CELLS_PER_MM2 = 2000
SPACING_UM = 14.0
CORNERS = np.linspace(0, 2 * np.pi, 24, endpoint=False)


@dataclass(frozen=True)
class Planted:
    """An ellipse, in shares of the section's width and height, and how its cells differ."""

    centre: tuple[float, float]
    radii: tuple[float, float]
    size: float = 1.0
    density: float = 1.0
    tilt_degrees: float | None = None
    corners: float = 0.0
    """How three-cornered the cells are. Their area and elongation stay as they were."""


PLANTED = {
    "magnocellular": Planted((0.31, 0.62), (0.115, 0.15), size=1.35),
    "compact": Planted((0.72, 0.39), (0.11, 0.14), density=1.9),
    "oblique": Planted((0.61, 0.72), (0.125, 0.135), tilt_degrees=40),
    "pyramidal": Planted((0.29, 0.3), (0.115, 0.13), corners=0.24),
}


@dataclass(frozen=True)
class Tissue:
    somata: Floats
    """How much stain each pixel took: 0 between the cells, and about 1 in them."""
    centres: NDArray[np.float64]
    outlines: list[Outline]


def paint_tissue(
    section: int,
    width: int,
    height: int,
    pixel_size_um: float,
    seed: int = 0,
    planted: dict[str, Planted] = PLANTED,
) -> Tissue:
    """Paint one section. Brains with different seeds have the same structures in slightly other places."""
    rng = np.random.default_rng([seed, section, 1])
    outlines = [
        Outline(name, section, _ellipse(one, section, width, height, np.random.default_rng([seed, index])))
        for index, (name, one) in enumerate(planted.items())
    ]
    step = SPACING_UM / pixel_size_um
    lattice = np.mgrid[0 : height + step : step, 0 : width + step : step]
    y, x = (lattice + rng.uniform(-0.3, 0.3, lattice.shape) * step).reshape(2, -1)

    def drift() -> Floats:
        """Real tissue changes from place to place outside its structures too."""
        return clouds(rng, lattice.shape[1:], round(300 / SPACING_UM)).ravel()

    chance = CELLS_PER_MM2 * (SPACING_UM / 1000) ** 2 * np.exp(0.1 * drift())
    radius_um = np.exp(rng.normal(1.55, 0.22, len(x)) + 0.04 * drift())
    tilt, corners = rng.uniform(0, 180, len(x)), rng.normal(0, 0.03, len(x))
    for outline, one in zip(outlines, planted.values(), strict=True):
        inside = shapely.contains_xy(outline.polygon, x, y)
        chance[inside] *= one.density
        radius_um[inside] *= one.size
        corners[inside] += one.corners
        if one.tilt_degrees is not None:
            tilt[inside] = rng.normal(one.tilt_degrees, 22, inside.sum())
    glia = rng.random(len(x)) < 0.2
    radius_um[glia] = rng.uniform(2.2, 3, glia.sum())
    kept = (rng.random(len(x)) < chance) & (x >= 0) & (x < width) & (y >= 0) & (y < height)

    centres = np.c_[x, y][kept]
    shapes = _shapes(rng, radius_um[kept] / pixel_size_um, tilt[kept], corners[kept])
    image = np.zeros((height, width), np.uint8)
    levels = rng.uniform(90, 250, len(centres)).tolist()
    for shape, level in zip(np.rint(16 * (shapes + centres[:, None])).astype(np.int32), levels, strict=True):
        cv2.fillPoly(image, [shape], level, shift=4)
    grain = 1 + 0.08 * clouds(rng, image.shape, max(round(3 / pixel_size_um), 1))
    return Tissue(blurred(image * grain / 170, 0.7 / pixel_size_um), centres, outlines)


def _ellipse(one: Planted, section: int, width: int, height: int, rng: np.random.Generator) -> Any:
    angle = np.linspace(0, 2 * np.pi, 48, endpoint=False)
    phase, shift = rng.uniform(0, 2 * np.pi), rng.normal(0, 0.006, 2)
    radius = 0.95 + 0.05 * np.sin(section / 2 + phase) + 0.06 * np.cos(3 * angle + phase + section / 4)
    ring = one.centre + shift + radius[:, None] * np.c_[np.cos(angle), np.sin(angle)] * one.radii
    return shapely.Polygon((ring * (width, height)).round(1))


def _shapes(
    rng: np.random.Generator, radius: NDArray[Any], tilt_degrees: NDArray[Any], corners: NDArray[Any]
) -> NDArray[np.float64]:
    """Return each cell's corners around its centre, with the shape (cells, corners, 2)."""
    reach = 1 + corners[:, None] * np.cos(3 * CORNERS)
    for waves in (3, 4, 5):
        reach += 0.03 * np.cos(waves * CORNERS + rng.uniform(0, 2 * np.pi, (len(radius), 1)))
    reach *= radius[:, None] / np.sqrt((reach**2).mean(axis=1, keepdims=True))
    stretch = np.sqrt(rng.uniform(1.1, 1.9, (len(radius), 1)))
    points = reach * (stretch * np.cos(CORNERS) + 1j * np.sin(CORNERS) / stretch)
    points *= np.exp(-1j * np.radians(tilt_degrees))[:, None]
    return np.stack([points.real, points.imag], axis=-1)


def stained(somata: Floats, stain: Stain, pixel_size_um: float, seed: int = 0) -> NDArray[Any]:
    """Return the picture that a scanner takes: 8 bits and dark on white, or 16 bits with a glow."""
    rng = np.random.default_rng(seed)
    neuropil = sum(
        weight * clouds(rng, somata.shape, max(round(scale_um / pixel_size_um), 1))
        for scale_um, weight in ((200, 0.04), (6, 0.025))
    )
    if stain == "thionin":
        light = 235 * np.exp(-(0.2 + 0.5 * neuropil + 0.9 * somata))
        noisy = light + 3 * rng.standard_normal(somata.shape, np.float32)
        return np.asarray(noisy.clip(0, 255), np.uint8)
    glow = 0.75 * blurred(somata**1.4, 0.6 / pixel_size_um) + 0.25 * blurred(somata, 4 / pixel_size_um)
    return photographed(rng, np.asarray(700 + 1500 * (glow + neuropil), np.float32))
