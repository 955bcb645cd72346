"""What `detect` left for one marker of one brain: candidates, scores and layers.

Every file is named by a key of all that it was made from, and one record names the current files.
Replacing that record switches readers from one complete result to the next.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

from ngcellboost.cells.recipe import Recipe
from ngcellboost.errors import InputError
from ngcellboost.project.brain import Brain, channel_roles
from ngcellboost.project.derived import key_of, read_table, remove_others, table_path
from ngcellboost.project.files import Frozen, Record

if TYPE_CHECKING:
    import polars as pl

RECORD_FILE = "detections.json"
CLASSES = ("positive", "unsure", "negative")
UNSCORED = "unscored"


def inputs_of(brain: Brain, marker: str) -> str:
    """Return a key of all that detection takes from a brain: its voxel size, and both channels' pixels."""
    channels = channel_roles(brain, marker).values()
    return key_of(brain.voxel_size_um, [sorted(brain.pixels(name).items()) for name in channels])


class SectionDetections(Frozen):
    pixels: str
    candidates: str
    """The key of the table with x, y, radius_px and the features."""
    scores: str
    """The key of the table with x, y, radius_px, strength, score, spread and class, in the same order."""
    counts: dict[str, int]
    """The number of candidates in each class."""


class DetectionsRecord(Record):
    recipe: Recipe
    generation: str | None
    """The detector that scored the candidates. Without one their class is `unscored`."""
    sections: dict[int, SectionDetections]
    skipped: tuple[int, ...] = ()
    layers: str
    """The key of the layers. It changes whenever anything in them does."""
    inputs: str | None = None
    """What `inputs_of` gave, if the candidates came from the brain's pixels."""


@dataclass(frozen=True)
class Detections:
    folder: Path
    record: DetectionsRecord

    @classmethod
    def find(cls, brain: Brain, marker: str) -> Self | None:
        """Return the last result, if there is one. It may be older than the pixels."""
        path = brain.marker_folder(marker) / RECORD_FILE
        return cls(path.parent, DetectionsRecord.read(path)) if path.exists() else None

    @classmethod
    def open(cls, brain: Brain, marker: str) -> Self:
        """Return the result for the brain's present pixels."""
        found = cls.find(brain, marker)
        if found is None:
            raise InputError(f"{brain.name} has no candidates yet: run `ngcellboost detect {brain.name}`.")
        if not found.matches(brain):
            raise InputError(
                f"The sections of {brain.name} have changed since its candidates were found: "
                f"run `ngcellboost detect {brain.name}`."
            )
        return found

    def matches(self, brain: Brain) -> bool:
        if self.record.inputs not in (None, inputs_of(brain, self.folder.name)):
            return False
        present = {n: p for n, p in brain.pixels(self.folder.name).items() if n not in self.record.skipped}
        return present == {number: section.pixels for number, section in self.record.sections.items()}

    @property
    def classes(self) -> tuple[str, ...]:
        return CLASSES if self.record.generation else (UNSCORED,)

    @property
    def counts(self) -> dict[str, int]:
        sections = self.record.sections.values()
        return {name: sum(section.counts.get(name, 0) for section in sections) for name in self.classes}

    def scores(self, section: int) -> "pl.DataFrame":
        """Return x, y, radius_px, strength, score, spread and class of a section's candidates."""
        return read_table(table_path(self.folder, "scores", section, self.record.sections[section].scores))

    def candidates(self, section: int, columns: Sequence[str] | None = None) -> "pl.DataFrame":
        """Return x, y, radius_px and the features, row for row with `scores`."""
        key = self.record.sections[section].candidates
        return read_table(table_path(self.folder, "candidates", section, key), columns)

    @property
    def layers_folder(self) -> Path:
        """Holds a precomputed annotation layer for each of `classes`."""
        return self.folder / "layers" / self.record.layers

    def publish(self, previous: "Detections | None") -> None:
        """Make this the current result. The one before stays, as someone may be reading it."""
        if previous == self:
            return
        self.record.write(self.folder / RECORD_FILE)
        kept = self._paths() | (previous._paths() if previous else set())
        remove_others(self.folder, ("candidates", "scores", "layers"), kept)

    def _paths(self) -> set[Path]:
        return {self.layers_folder} | {
            table_path(self.folder, kind, number, key)
            for number, section in self.record.sections.items()
            for kind, key in (("candidates", section.candidates), ("scores", section.scores))
        }
