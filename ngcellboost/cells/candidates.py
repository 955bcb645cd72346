"""From the pixels of one section to its table of candidates, a tile at a time."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ngcellboost.cells import likeness
from ngcellboost.cells.background import can_pass
from ngcellboost.cells.blocks import Floats
from ngcellboost.cells.components import find_components
from ngcellboost.cells.moments import shape_features
from ngcellboost.cells.noise import noise_level
from ngcellboost.cells.outlines import Outlines
from ngcellboost.cells.planes import Box, Plane, Window, patch_corners, tiles
from ngcellboost.cells.recipe import Recipe
from ngcellboost.errors import InputError

TILE = 4096
MOST_CANDIDATES = 1_000_000
"""In one section: ten times what a densely marked one has."""
ROLES = ("signal", "counterstain")
POSITION = ("x", "y", "radius_px")

Columns = dict[str, NDArray[Any]]


class TooManyCandidatesError(InputError):
    pass


def find_candidates(
    planes: Mapping[str, Plane], recipe: Recipe, average_cells: Mapping[str, Floats], tile_edge: int = TILE
) -> Columns:
    """Return `POSITION`, in the planes' pixels, and the features, ordered by y and then x.

    `planes` and `average_cells` are keyed by `ROLES`. The features of an absent counterstain are NaN.
    """
    signal = planes["signal"]
    size = recipe.patch_size(signal.pixel_size_um)
    blob = likeness.soma_template(recipe.cell_radius_um, recipe.patch_um)
    templates = {role: likeness.Template.of(average_cells.get(role, blob), size) for role in planes}
    windows = {role: Window(plane) for role, plane in planes.items()}
    parts = [
        _describe(outlines, windows, templates)
        for outlines in _segment(windows["signal"], recipe, size // 2 + 1, tile_edge)
    ]
    if not parts:
        nothing = Outlines(*np.zeros((2, 0)), np.zeros(1, np.int64), *np.zeros((2, 0), np.int32))
        parts = [_describe(nothing, windows, templates)]
    columns = {name: np.concatenate([part.pop(name) for part in parts]) for name in list(parts[0])}
    order = np.lexsort((columns["area"], columns["x"], columns["y"]))
    return {name: columns.pop(name)[order] for name in list(columns)}


def _segment(window: Window, recipe: Recipe, margin: int, tile_edge: int) -> Iterator[Outlines]:
    """Yield each tile's outlines, with `window` over them."""
    plane = window.plane
    threshold = recipe.threshold_grey or recipe.threshold_noise * noise_level(plane)
    active = can_pass(plane.tops, plane.background, threshold)
    found = 0
    for tile in tiles(plane.height, plane.width, tile_edge):
        outlines = find_components(window, tile, active, threshold, margin)
        if outlines is not None and len(outlines.x):
            found += len(outlines.x)
            if found > MOST_CANDIDATES:
                raise TooManyCandidatesError
            yield outlines


def _describe(
    outlines: Outlines, windows: Mapping[str, Window], templates: Mapping[str, likeness.Template]
) -> Columns:
    size = len(templates["signal"].cell)
    tops, lefts = patch_corners(outlines.x, outlines.y, size)
    features: Columns = shape_features(outlines, tops, lefts, size, windows["signal"].plane.pixel_size_um)
    for role in ROLES:
        values = np.full((len(likeness.NAMES), len(tops)), np.nan, np.float32)
        if window := windows.get(role):
            if role != "signal":
                window.move(Box(*windows["signal"].box))
            window.load(tops, lefts, size, size)
            values = likeness.likeness(window.view, outlines, tops, lefts, templates[role])
        features |= {f"{name}_{role}": row for name, row in zip(likeness.NAMES, values, strict=True)}
    radius = np.sqrt(np.diff(outlines.starts) / np.pi)
    position = dict(zip(POSITION, (outlines.x, outlines.y, radius), strict=True))
    return position | {name: values.astype(np.float32) for name, values in features.items()}
