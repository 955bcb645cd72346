"""What is known of one brain's counterstain: its shape space, its somata, its maps and proposals.

As with the detections, files are named by a key of their inputs, and a record names the current ones.
"""

from collections.abc import Collection
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from ngcellboost.errors import InputError
from ngcellboost.project.arrays import load_arrays
from ngcellboost.project.brain import Brain
from ngcellboost.project.detections import read_table, table_path
from ngcellboost.project.files import Frozen, Record, locked
from ngcellboost.project.names import COUNTERSTAIN

if TYPE_CHECKING:
    import numpy as np
    import polars as pl
    from numpy.typing import NDArray

    from ngcellboost.structures.grid import Grid
    from ngcellboost.structures.regional import Population, Scale
    from ngcellboost.structures.shape_space import ShapeSpace

SOMATA_FILE = "somata.json"
MAPS_FILE = "maps.json"


def structures_folder(brain: Brain) -> Path:
    if COUNTERSTAIN not in brain.record.channels:
        raise InputError(
            f"Structures are found in the counterstain, and {brain.name} has none: "
            f"add it with `ngcellboost add {brain.name} --counterstain SRC`."
        )
    return brain.folder / "structures"


def structures_lock(brain: Brain) -> AbstractContextManager[None]:
    structures_folder(brain).mkdir(exist_ok=True)
    return locked(structures_folder(brain) / "lock", f"working on the structures of {brain.name}")


def section_grid(brain: Brain, section: int) -> "Grid":
    from ngcellboost.structures.grid import Grid

    image = brain.channel(COUNTERSTAIN).sections[section]
    return Grid(image.width, image.height, brain.pixel_size_um)


def _remove_others(folder: Path, kinds: Collection[str], kept: set[Path]) -> None:
    for path in {path for kind in kinds for path in folder.glob(f"{kind}/*")} - kept:
        path.unlink()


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
        _remove_others(folder, ("spaces", "somata"), kept)

    def _path(self, number: int) -> Path:
        return table_path(structures_folder(self.brain), "somata", number, self.record.sections[number].key)


class Proposal(Frozen):
    structure: str
    section: int
    shape: str
    """As WKT."""
    probability: float


class SectionMaps(Frozen):
    key: str
    pixels: str


class MapsRecord(Record):
    classifiers: str
    structures: tuple[str, ...]
    pixel_size_um: float
    sections: dict[int, SectionMaps]


@dataclass(frozen=True)
class Maps:
    """A section's maps are a table with a row for each tile, and a column of bytes for each structure."""

    brain: Brain
    record: MapsRecord

    @classmethod
    def find(cls, brain: Brain) -> Self | None:
        """Return the last maps, if they are of the brain's present pixels."""
        if not cls.were_made(brain):
            return None
        record = MapsRecord.read(structures_folder(brain) / MAPS_FILE)
        made_of = {number: one.pixels for number, one in record.sections.items()}, record.pixel_size_um
        return cls(brain, record) if made_of == (brain.pixels(COUNTERSTAIN), brain.pixel_size_um) else None

    @classmethod
    def open(cls, brain: Brain) -> Self:
        structures_folder(brain)
        if (found := cls.find(brain)) is None:
            raise InputError(
                f"{brain.name} has no maps of its present sections: run `ngcellboost structures detect {brain.name}`."
            )
        return found

    @staticmethod
    def were_made(brain: Brain) -> bool:
        return COUNTERSTAIN in brain.record.channels and (structures_folder(brain) / MAPS_FILE).exists()

    def path(self, kind: str, section: int) -> Path:
        return table_path(structures_folder(self.brain), kind, section, self.record.sections[section].key)

    def levels(self, section: int, structure: str) -> "NDArray[np.uint8]":
        """Return one map, in the bytes of `classifier.PROBABILITIES`."""
        table = read_table(self.path("maps", section), [str(self.record.structures.index(structure))])
        return table.to_series().to_numpy().reshape(section_grid(self.brain, section).shape)

    def proposals(self, sections: Collection[int] | None = None) -> list[Proposal]:
        numbers = (n for n in self.record.sections if sections is None or n in sections)
        tables: list[pl.DataFrame] = [read_table(self.path("proposals", number)) for number in numbers]
        return [Proposal(**row) for table in tables for row in table.iter_rows(named=True)]

    def publish(self, previous: "Maps | None") -> None:
        """Make these the current maps. The ones before stay, as someone may be looking at them."""
        if previous == self:
            return
        folder, kinds = structures_folder(self.brain), ("maps", "proposals")
        self.record.write(folder / MAPS_FILE)
        kept = {one.path(k, n) for one in (self, previous) if one for k in kinds for n in one.record.sections}
        _remove_others(folder, kinds, kept)
