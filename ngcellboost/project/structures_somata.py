"""A brain's shape space, and the features of its somata."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from ngcellboost.errors import InputError
from ngcellboost.project.arrays import load_arrays
from ngcellboost.project.brain import Brain
from ngcellboost.project.derived import read_table, remove_others, table_path
from ngcellboost.project.files import Frozen, Record
from ngcellboost.project.names import COUNTERSTAIN
from ngcellboost.project.structures import section_grid, structures_folder

if TYPE_CHECKING:
    from ngcellboost.structures.grid import Grid
    from ngcellboost.structures.regional import Population, Scale
    from ngcellboost.structures.shape_space import ShapeSpace

SOMATA_FILE = "somata.json"


class SpaceRecord(Frozen):
    key: str
    method: str
    """Changes with the pixel size and with the way that somata are measured."""
    sampled: dict[int, str]
    """The pixels that it was learned from."""
    sections: int
    """How many the brain had then."""
    typical: float
    """The grey levels above the background of a well-stained cell, in a typical section."""


class SectionSomata(Frozen):
    key: str
    pixels: str
    excluded: str | None
    """The tissue that was left out, as WKT."""
    count: int


class SomataRecord(Record):
    space: SpaceRecord
    sections: dict[int, SectionSomata]


@dataclass(frozen=True)
class StoredSomata:
    """The somata of one section. It is small, so that it can be sent to a worker."""

    path: Path
    grid: "Grid"
    excluded: str | None

    def population(self, scale: "Scale") -> "Population":
        import shapely

        from ngcellboost.structures.regional import Population
        from ngcellboost.structures.shape_space import FEATURES

        table = read_table(self.path)
        features = scale.aligned(table.select(FEATURES).to_numpy())
        xy = table.select("x", "y").to_numpy()
        return Population(self.grid, xy, features, scale, shapely.from_wkt(self.excluded))


@dataclass(frozen=True)
class Somata:
    brain: Brain
    record: SomataRecord

    @classmethod
    def find(cls, brain: Brain) -> Self | None:
        path = structures_folder(brain) / SOMATA_FILE
        return cls(brain, SomataRecord.read(path)) if path.exists() else None

    @staticmethod
    def space_path(brain: Brain, space: SpaceRecord) -> Path:
        return structures_folder(brain) / "spaces" / f"{space.key}.npz"

    @cached_property
    def space(self) -> "ShapeSpace":
        from ngcellboost.structures.shape_space import ShapeSpace

        return ShapeSpace(**load_arrays(self.space_path(self.brain, self.record.space)))

    @cached_property
    def sections(self) -> list[int]:
        """Those whose somata are of their present pixels."""
        pixels = self.brain.pixels(COUNTERSTAIN)
        return [number for number, one in self.record.sections.items() if pixels.get(number) == one.pixels]

    def section(self, number: int) -> StoredSomata:
        if number not in self.sections:
            raise InputError(
                f"The somata of section {number} of {self.brain.name} have not been measured: "
                f"check the number, or run `ngcellboost structures detect {self.brain.name}`."
            )
        one = self.record.sections[number]
        return StoredSomata(self._path(number), section_grid(self.brain, number), one.excluded)

    def publish(self) -> None:
        """Make this the current result. Call it under `structures_lock`."""
        folder = structures_folder(self.brain)
        self.record.write(folder / SOMATA_FILE)
        kept = {self.space_path(self.brain, self.record.space), *map(self._path, self.record.sections)}
        remove_others(folder, ("spaces", "somata"), kept)

    def _path(self, number: int) -> Path:
        return table_path(structures_folder(self.brain), "somata", number, self.record.sections[number].key)
