"""The settings that decide what the candidates and their features are."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

Preset = Literal["default", "paper"]


class Recipe(BaseModel):
    """How to find and describe candidates. Lengths are physical, so it suits any pixel size."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    preset: Preset = "default"
    cell_diameter_um: float = Field(12.0, ge=2, le=100)

    @property
    def cell_radius_um(self) -> float:
        return self.cell_diameter_um / 2
