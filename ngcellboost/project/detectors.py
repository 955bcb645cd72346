"""Detector generations: G1, G2, ... None is ever changed; a pointer says which is current."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from pydantic import Field

from ngcellboost.cells.recipe import Recipe
from ngcellboost.errors import InputError
from ngcellboost.project.arrays import load_arrays
from ngcellboost.project.files import Frozen, Record, generation_numbers, locked, next_generation
from ngcellboost.project.folder import Project

if TYPE_CHECKING:
    from ngcellboost.cells.blocks import Floats
    from ngcellboost.cells.forest import Forest

RECORD_FILE = "detector.json"
FOREST_FILE = "forest.npz"
AVERAGE_CELLS_FILE = "average-cells.npz"
LABELS_FILE = "labels.parquet"
MISSED_FILE = "cells-without-candidate.csv"
TUNING_FILE = "segmentation.png"


class HeldOut(Frozen):
    """How a detector does on one brain's labels, each scored by members that never saw its section."""

    cells: int
    no_candidate: int
    found: int
    false: int

    @property
    def errors(self) -> int:
        return self.cells - self.found + self.false

    @property
    def f1(self) -> float:
        return 2 * self.found / (2 * self.found + self.errors) if self.found + self.errors else 1.0


class Choice(Frozen):
    """Thresholds for a pair of error rates, and the review that they would cost."""

    wrong_positives: float
    missed_cells: float
    positive_above: float
    negative_below: float
    unsure_per_positive: float


class DetectorRecord(Record):
    uid: str
    marker: str
    trained_at: float
    """Unix time. The labels that it learned from are all older."""
    recipe: Recipe
    features: tuple[str, ...]
    typical: tuple[tuple[float, ...], ...]
    """For each feature, its 5th, 25th, 75th and 95th percentile among the labelled cells."""
    needs_counterstain: bool
    chosen: Choice
    choices: tuple[Choice, ...]
    folds: dict[str, dict[int, int]]
    """For each brain that it learned from, each section's fold; empty if blocks were held out instead."""
    held_out: dict[str, HeldOut]
    compared_with: str | None = None
    before: dict[str, HeldOut] = Field(default_factory=dict)
    """The figures of `compared_with` on the same labels."""
    worse_on: tuple[str, ...] = ()


class Current(Record):
    markers: dict[str, str] = Field(default_factory=dict)


@dataclass(frozen=True)
class Detector:
    """One generation. Its `record` has the recipe, the thresholds and the held-out figures."""

    folder: Path
    record: DetectorRecord

    @classmethod
    def open(cls, project: Project, name: str) -> Self:
        if name not in (known := generation_names(project)):
            cure = f"there are {', '.join(known)}" if known else "make one with `ngcellboost train`"
            raise InputError(f"The project has no detector {name}: {cure}.")
        folder = project.root / "detectors" / name
        return cls(folder, DetectorRecord.read(folder / RECORD_FILE))

    @classmethod
    def current(cls, project: Project, marker: str) -> Self | None:
        name = current_names(project).get(marker)
        return cls.open(project, name) if name else None

    @property
    def name(self) -> str:
        return self.folder.name

    def make_current(self) -> None:
        """Call this under `detectors_lock`."""
        path = self.folder.with_name("current.json")
        markers = Current.read(path).markers if path.exists() else {}
        Current(markers=markers | {self.record.marker: self.name}).write(path)

    @cached_property
    def forest(self) -> "Forest":
        from ngcellboost.cells.forest import Forest

        return Forest(**load_arrays(self.folder / FOREST_FILE))

    @cached_property
    def average_cells(self) -> dict[str, "Floats"]:
        return load_arrays(self.folder / AVERAGE_CELLS_FILE)

    def members(self) -> list[bytes]:
        """Return the XGBoost models, as JSON."""
        return [path.read_bytes() for path in sorted(self.folder.glob("member-*.json"))]


def generation_names(project: Project) -> list[str]:
    return [f"G{number}" for number in generation_numbers(project.root / "detectors", "G")]


def current_names(project: Project) -> dict[str, str]:
    """Return the current generation of each marker that has one."""
    path = project.root / "detectors" / "current.json"
    return Current.read(path).markers if path.exists() else {}


def next_folder(project: Project) -> Path:
    return next_generation(project.root / "detectors", "G")


def detectors_lock(project: Project) -> AbstractContextManager[None]:
    return locked(project.root / "detectors.lock", "training or changing a detector")
