"""Points as a file has them, and the frame of the brain that gives them a place."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from ngcellboost.errors import InputError
from ngcellboost.formats.choices import Counting, Meaning
from ngcellboost.formats.limits import check_point_count

FARTHEST = 1e12
"""No coordinate in any unit is as large."""


@dataclass(frozen=True)
class Points:
    table: pl.DataFrame
    """x and y, and those of these that the file has: z; `class`, and `code` as another name for it;
    `x_um`, `y_um` and `z_um`, the length of one step where it is not a pixel or a section; `brain`; `annotator`."""
    countings: tuple[Counting, ...] = (Counting.SECTION,)
    """The ways in which z can be meant."""
    from_corner: bool = False
    """x and y count from the first pixel's corner. The project counts from its centre."""
    meanings: Mapping[str, Meaning] = field(default_factory=dict)
    """What the format itself says that its classes are."""
    image: str = ""
    """The name of the image that the points were drawn on."""
    detected: bool = False
    """The format is one in which only programs write their detections."""


@dataclass(frozen=True)
class Frame:
    """What a writer needs to know of a brain."""

    name: str
    sections: Sequence[int]
    voxel_size_um: tuple[float, float, float]

    def z(self, counting: Counting) -> dict[int, int]:
        """Return the z of each section."""
        if counting == Counting.SECTION:
            return {number: number for number in self.sections}
        return {number: z for z, number in enumerate(self.sections, int(counting == Counting.SLICE))}


def point_table(columns: Mapping[str, Sequence[Any]], name: object) -> pl.DataFrame:
    """Return what a parser collected as a table, if x, y and z are all numbers."""
    check_point_count(name, len(columns["x"]))
    table = {}
    for key, values in columns.items():
        if key in ("class", "code"):
            table[key] = pl.Series(
                [None if value is None else str(value) for value in values], dtype=pl.String
            )
            continue
        table[key] = pl.Series([_number(value) for value in values], dtype=pl.Float64)
        if table[key].has_nulls():
            index = table[key].is_null().arg_true()[0]
            found = "missing" if values[index] is None else f"{values[index]!r:.40}"
            raise InputError(f"In point {index + 1} of {name}, {key} is {found}: it must be a number.")
    return pl.DataFrame(table)


def _number(value: Any) -> float | None:
    try:
        return number if abs(number := float(value)) < FARTHEST and not isinstance(value, bool) else None
    except (TypeError, ValueError, OverflowError):
        return None
