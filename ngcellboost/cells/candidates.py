"""From the pixels of one section to its table of candidates, a tile at a time."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from ngcellboost.cells import appearance, likeness, peaks
from ngcellboost.cells.background import can_pass
from ngcellboost.cells.blocks import Floats
from ngcellboost.cells.components import find_components
from ngcellboost.cells.moments import shape_features
from ngcellboost.cells.noise import Tissue
from ngcellboost.cells.outlines import NO_OUTLINES, Outlines
from ngcellboost.cells.planes import Box, Memory, Plane, Window, patch_corners, tiles
from ngcellboost.cells.recipe import Recipe
from ngcellboost.errors import InputError

MOST_CANDIDATES = 1_000_000
"""In one section: ten times what a densely marked one has."""
ROLES = ("signal", "counterstain")
MEMORY = {role: Memory() for role in ROLES}
POSITION = ("x", "y", "radius_px")

Columns = dict[str, NDArray[Any]]


class TooManyCandidatesError(InputError):
    pass


def find_candidates(
    planes: Mapping[str, Plane],
    recipe: Recipe,
    average_cells: Mapping[str, Floats],
    tile_edge: int | None = None,
) -> Columns:
    """Return `POSITION`, in the planes' pixels, and the features, ordered by y and then x.

    `planes` and `average_cells` are keyed by `ROLES`. The features of an absent counterstain are NaN.
    """
    signal = planes["signal"]
    finder = (_PeakFinder if recipe.split_peaks else _ComponentFinder)(planes, recipe, average_cells)
    parts = [finder.nothing()]
    parts += filter(None, map(finder.find, tiles(signal.height, signal.width, tile_edge or finder.TILE_EDGE)))
    columns = {name: np.concatenate([part.pop(name) for part in parts]) for name in list(parts[0])}
    order = np.lexsort((columns["area"], columns["x"], columns["y"]))
    return finder.finish({name: columns.pop(name)[order] for name in list(columns)})


class _Finder:
    """Holds a section's windows, and gives outlines the paper's 40 features."""

    def __init__(
        self, planes: Mapping[str, Plane], recipe: Recipe, average_cells: Mapping[str, Floats]
    ) -> None:
        self.plane = planes["signal"]
        self.size = recipe.patch_size(self.plane.pixel_size_um)
        blob = likeness.soma_template(recipe.cell_radius_um, recipe.patch_um)
        self.templates = {
            role: likeness.Template.of(average_cells.get(role, blob), self.size) for role in planes
        }
        self.windows = {role: Window(plane, MEMORY[role]) for role, plane in planes.items()}
        self.found = 0

    def nothing(self) -> Columns:
        return self.describe(NO_OUTLINES)

    def finish(self, columns: Columns) -> Columns:
        return columns

    def describe(self, outlines: Outlines) -> Columns:
        self.found += len(outlines.x)
        if self.found > MOST_CANDIDATES:
            raise TooManyCandidatesError
        tops, lefts = patch_corners(outlines.x, outlines.y, self.size)
        features: Columns = shape_features(outlines, tops, lefts, self.size, self.plane.pixel_size_um)
        for role in ROLES:
            values = np.full((len(likeness.NAMES), len(tops)), np.nan, np.float32)
            if (window := self.windows.get(role)) and len(tops):
                window.load(tops, lefts, self.size, self.size)
                values = likeness.likeness(window.view, outlines, tops, lefts, self.templates[role])
            features |= {f"{name}_{role}": row for name, row in zip(likeness.NAMES, values, strict=True)}
        position = dict(
            zip(POSITION, (outlines.x, outlines.y, np.sqrt(np.diff(outlines.starts) / np.pi)), strict=True)
        )
        return position | {name: values.astype(np.float32) for name, values in features.items()}


class _ComponentFinder(_Finder):
    TILE_EDGE = 4096

    def __init__(
        self, planes: Mapping[str, Plane], recipe: Recipe, average_cells: Mapping[str, Floats]
    ) -> None:
        super().__init__(planes, recipe, average_cells)
        self.threshold = recipe.threshold_grey or recipe.threshold_noise * Tissue.of(self.plane).noise(
            self.plane
        )
        self.active = can_pass(self.plane.tops, self.plane.background, self.threshold)

    def find(self, tile: Box) -> Columns | None:
        outlines = find_components(self.windows["signal"], tile, self.active, self.threshold)
        return outlines and self.describe(outlines)


class _PeakFinder(_Finder):
    TILE_EDGE = 2048

    def __init__(
        self, planes: Mapping[str, Plane], recipe: Recipe, average_cells: Mapping[str, Floats]
    ) -> None:
        super().__init__(planes, recipe, average_cells)
        self.diameter = max(recipe.cell_diameter_um / self.plane.pixel_size_um, 2.0)
        self.tissue = Tissue.of(self.plane)
        self.noise = self.tissue.noise(self.plane, partial(peaks.smoothed, diameter_px=self.diameter))
        self.stain_spread = self.tissue.spread(planes["counterstain"]) if "counterstain" in planes else 0.0
        self.threshold = recipe.threshold_grey or recipe.threshold_noise * self.noise
        # Smoothing can carry a block's brightest pixel into the blocks around it.
        blur = np.ones((3 + 2 * int(4 * peaks.SMOOTHING * self.diameter / self.plane.block),) * 2, np.uint8)
        tops = np.asarray(cv2.dilate(self.plane.tops, blur), np.float32)
        self.active = can_pass(tops, self.plane.background, peaks.ABOVE_BACKGROUND * self.threshold)

    def nothing(self) -> Columns:
        return super().nothing() | dict.fromkeys(appearance.MEASURED, np.zeros(0, np.float32))

    def find(self, tile: Box) -> Columns | None:
        found = peaks.find_peaks(self.windows["signal"], tile, self.active, self.threshold, self.diameter)
        if found is None:
            return None
        columns = self.describe(found.outlines)
        own = appearance.own_features(found, self.diameter, self.noise)
        rim = appearance.rim_features(found, self.diameter, self.noise)
        stained = np.full((len(appearance.STAINED), len(found.base)), np.nan, np.float32)
        if self.stain_spread and len(found.base):
            pixels, top, left = found.image[:3]
            box = Box(top, left, top + pixels.shape[0], left + pixels.shape[1])
            stain = found.image._replace(values=self.windows["counterstain"].pixels(box))
            stained = appearance.stained_features(stain, found, self.diameter, self.stain_spread)
        return columns | dict(zip(appearance.MEASURED, (*own, *rim, *stained), strict=True))

    def finish(self, columns: Columns) -> Columns:
        x, y = columns["x"], columns["y"]
        return columns | appearance.social_features(x, y, columns, self.diameter, self.tissue.area_mm2)
