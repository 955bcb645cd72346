"""The settings that decide what the candidates and their features are."""

import math
from typing import Literal

from pydantic import BaseModel, ConfigDict

Preset = Literal["default", "paper"]
REVISION = 1
"""Raise it when the code gives other candidates or features for the same recipe, so that none is reused."""


class Recipe(BaseModel):
    """How to find and describe candidates. Lengths are physical, so it suits any pixel size."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    preset: Preset = "default"
    cell_diameter_um: float = 12.0
    background_sigma_um: float = 32.5
    threshold_noise: float = 4.0
    """How far a candidate rises above the background, in units of the section's noise."""
    threshold_grey: float | None = None
    """The same in grey levels. If set, it is used instead."""
    patch_um: float = 65.0
    split_peaks: bool = True
    """Take peaks as candidates, and describe their appearance; otherwise connected components."""
    pixels_per_cell: float | None = 9.0
    """Work at the coarsest level with this many pixels across a cell; None for full resolution."""

    @property
    def cell_radius_um(self) -> float:
        return self.cell_diameter_um / 2

    def level(self, pixel_size_um: float) -> int:
        if self.pixels_per_cell is None:
            return 0
        return max(math.floor(math.log2(self.cell_diameter_um / self.pixels_per_cell / pixel_size_um)), 0)

    def patch_size(self, pixel_size_um: float) -> int:
        return max(round(self.patch_um / pixel_size_um), 5)


PRESETS: dict[Preset, Recipe] = {
    "default": Recipe(),
    "paper": Recipe(
        preset="paper", cell_diameter_um=16.0, threshold_grey=2000.0, split_peaks=False, pixels_per_cell=None
    ),
}
