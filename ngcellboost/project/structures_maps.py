"""A brain's probability maps, and the outlines that they propose."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

from ngcellboost.errors import InputError
from ngcellboost.project.brain import Brain
from ngcellboost.project.derived import read_table, remove_others, table_path
from ngcellboost.project.files import Frozen, Record
from ngcellboost.project.names import COUNTERSTAIN
from ngcellboost.project.structures import section_grid, structures_folder

if TYPE_CHECKING:
    import numpy as np
    import polars as pl
    from numpy.typing import NDArray


MAPS_FILE = "maps.json"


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
        remove_others(folder, kinds, kept)
