"""Generations of structure classifiers: S1, S2, ... None is ever changed, and the last is current."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

from ngcellboost.errors import InputError
from ngcellboost.project.arrays import load_arrays
from ngcellboost.project.files import Frozen, Record, generation_numbers, locked, next_generation
from ngcellboost.project.folder import Project

if TYPE_CHECKING:
    from ngcellboost.cells.forest import Forest
    from ngcellboost.structures.classifier import Classifier
    from ngcellboost.structures.explanations import Profile
    from ngcellboost.structures.shape_space import ShapeSpace

FOLDER = "structure-classifiers"
RECORD_FILE = "classifiers.json"
REFERENCE_FILE = "reference.npz"
FOREST_FILE = "forest.npz"
# A structure's name is the user's text, so its files go by its number.
MODEL_FILE = "model-{}.json"
PROFILE_FILE = "{}-{}.npz"


class HeldOutAuc(Frozen):
    """How well tiles inside were told from those of the surround, by classifiers that had not seen them."""

    by: Literal["brains", "sections", "blocks"]
    auc: float
    interval: tuple[float, float]
    """95%, from a bootstrap over blocks of tiles."""
    tiles_inside: int
    tiles_outside: int
    true_positives: tuple[float, ...]
    """The ROC curve, at evenly spaced rates of false positives."""


class StructureRecord(Frozen):
    name: str
    sections: dict[str, tuple[int, ...]]
    """Where it was outlined, by brain."""
    smallest_um2: float
    most_parts: int
    """Proposals are held to these two."""
    held_out: HeldOutAuc | None
    """None if the outlines are too small to hold a part out."""
    columns: tuple[int, ...]

    @property
    def held_out_text(self) -> str:
        if (test := self.held_out) is None:
            return "too small to test on its own: outline it in a second section"
        return (
            f"ROC AUC {test.auc:.3f} ({test.interval[0]:.3f} to {test.interval[1]:.3f}) on held-out {test.by}"
        )


class ClassifiersRecord(Record):
    key: str
    trained_at: float
    reference: str
    """The brain whose shape space and percentiles all others are put in terms of."""
    structures: tuple[StructureRecord, ...]
    outlines: tuple[str, ...]
    """The uids of the entries that it learned from."""


@dataclass(frozen=True)
class Classifiers:
    folder: Path
    record: ClassifiersRecord

    @classmethod
    def find(cls, project: Project) -> Self | None:
        last = max(generation_numbers(project.root / FOLDER, "S"), default=0)
        folder = project.root / FOLDER / f"S{last}"
        return cls(folder, ClassifiersRecord.read(folder / RECORD_FILE)) if folder.exists() else None

    @classmethod
    def open(cls, project: Project) -> Self:
        if (found := cls.find(project)) is None:
            raise InputError(
                "No structure has a classifier yet: outline some, and run `ngcellboost structures train`."
            )
        return found

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(one.name for one in self.record.structures)

    def number(self, structure: str) -> int:
        if structure not in self.names:
            raise InputError(
                f"There is no classifier for {structure}, only for {', '.join(self.names)}: "
                "check the name, or outline it and run `ngcellboost structures train`."
            )
        return self.names.index(structure)

    @cached_property
    def reference(self) -> "ShapeSpace":
        from ngcellboost.structures.shape_space import ShapeSpace

        return ShapeSpace(**load_arrays(self.folder / REFERENCE_FILE))

    @cached_property
    def forest(self) -> "Forest":
        from ngcellboost.cells.forest import Forest

        return Forest(**load_arrays(self.folder / FOREST_FILE))

    def classifier(self, structure: str) -> "Classifier":
        from ngcellboost.structures.classifier import Classifier

        number = self.number(structure)
        model = (self.folder / MODEL_FILE.format(number)).read_bytes()
        return Classifier(model, self.record.structures[number].columns)

    def profiles(self, structure: str) -> "list[Profile]":
        """Return the somata in the outlines that it learned from, and those in their surrounds."""
        from ngcellboost.structures.explanations import Profile

        files = (PROFILE_FILE.format(side, self.number(structure)) for side in ("inside", "outside"))
        return [Profile(**load_arrays(self.folder / file)) for file in files]


def next_folder(project: Project) -> Path:
    return next_generation(project.root / FOLDER, "S")


def classifiers_lock(project: Project) -> AbstractContextManager[None]:
    return locked(project.root / f"{FOLDER}.lock", "training the structures")
