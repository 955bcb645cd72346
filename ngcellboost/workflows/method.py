"""Which recipe, average cells and detector apply to a marker."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Self

from ngcellboost.cells.recipe import PRESETS, REVISION, Preset, Recipe
from ngcellboost.project.brain import Brain, channel_roles
from ngcellboost.project.derived import key_of
from ngcellboost.project.detectors import Detector
from ngcellboost.project.folder import Project

if TYPE_CHECKING:
    from ngcellboost.cells.blocks import Floats


@dataclass(frozen=True)
class Method:
    recipe: Recipe
    average_cells: Mapping[str, "Floats"] = field(default_factory=dict)
    detector: Detector | None = None

    @classmethod
    def of(cls, detector: Detector) -> Self:
        return cls(detector.record.recipe, detector.average_cells, detector)

    @classmethod
    def current(
        cls, project: Project, marker: str, preset: Preset | None = None, *, fresh: bool = False
    ) -> Self:
        """Return the current detector's method, or else the preset's, under the project's settings.

        With `fresh`, nothing but the preset is taken from the detector.
        """
        detector = Detector.current(project, marker)
        preset = preset or (detector.record.recipe.preset if detector else "default")
        base = cls(PRESETS[preset])
        if detector and detector.record.recipe.preset == preset and not fresh:
            base = cls.of(detector)
        chosen = project.settings.marker(marker).model_dump(
            include=set(Recipe.model_fields), exclude_none=True
        )
        if "threshold_noise" in chosen:
            chosen.setdefault("threshold_grey", None)
        return cls(base.recipe.model_copy(update=chosen), base.average_cells, base.detector)

    @property
    def key(self) -> str:
        """Stands for all of it that candidates depend on."""
        cells = {
            role: hashlib.sha256(cell.data).hexdigest() for role, cell in sorted(self.average_cells.items())
        }
        return key_of(REVISION, self.recipe.model_dump_json(), cells)

    def detector_for(self, brain: Brain, marker: str) -> Detector | None:
        """A detector that has never been without a counterstain cannot judge a brain that has none."""
        lacking = "counterstain" not in channel_roles(brain, marker)
        return (
            None if self.detector and self.detector.record.needs_counterstain and lacking else self.detector
        )
