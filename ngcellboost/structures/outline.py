"""A named shape in one section."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import shapely
from shapely.geometry.base import BaseGeometry

from ngcellboost.errors import InputError
from ngcellboost.structures.roles import Role

LONGEST_NAME = 120


@dataclass(frozen=True)
class Outline:
    name: str
    section: int
    polygon: BaseGeometry
    """In full-resolution pixels, with the first pixel's centre at 0, 0. A line if it is a midline."""
    role: Role = Role.STRUCTURE

    def __post_init__(self) -> None:
        if not (
            0 < len(self.name) <= LONGEST_NAME and self.name.isprintable() and self.name == self.name.strip()
        ):
            raise InputError(
                f"{self.name!r} cannot name an outline: use 1 to {LONGEST_NAME} printable characters."
            )


def area_of(shape: BaseGeometry) -> BaseGeometry:
    """Return the valid area of a shape that may cross itself, as freehand outlines do. It may be empty."""
    return shapely.make_valid(shape, method="structure", keep_collapsed=False)


def merged(outlines: Iterable[Outline]) -> dict[str, dict[int, BaseGeometry]]:
    """Return, for each name and section, the union of its outlines."""
    parts: dict[str, dict[int, list[BaseGeometry]]] = defaultdict(lambda: defaultdict(list))
    for outline in outlines:
        parts[outline.name][outline.section].append(outline.polygon)
    return {name: {n: shapely.union_all(some) for n, some in parts[name].items()} for name in sorted(parts)}
