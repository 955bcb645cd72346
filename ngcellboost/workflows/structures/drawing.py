"""Store the outlines that a page sends: drawn ones, and proposals that were confirmed or disputed."""

import time
from dataclasses import replace
from typing import Annotated, Literal

import shapely
from pydantic import Field

from ngcellboost.errors import InputError
from ngcellboost.labels.log import Entry
from ngcellboost.labels.schema import Kind
from ngcellboost.project.settings import StrictModel
from ngcellboost.structures.outline import Outline, area_of
from ngcellboost.structures.roles import Role
from ngcellboost.workflows.structures.outlines import entry_for
from ngcellboost.workflows.workbench import Workbench

Coordinate = Annotated[float, Field(gt=-1e7, lt=1e7)]
Ring = Annotated[list[tuple[Coordinate, Coordinate]], Field(min_length=2)]


class SaidOutline(StrictModel):
    """It carries the very shape that the page showed, so a training in between cannot change its meaning."""

    uid: str = Field(pattern=r"^[0-9a-f]{32}$")
    kind: Literal["outline", "outline-confirmed", "outline-disputed"]
    brain: str
    marker: str
    section: int
    pixels: str = Field(pattern=r"^[\w.-]{1,64}$")
    name: str
    role: Role
    rings: list[Ring] = Field(min_length=1)
    generation: str | None = Field(None, pattern=r"^S\d{1,9}$")
    waited: float = Field(0, ge=0, lt=1e9)


def said_outline(bench: Workbench, annotator: str, said: SaidOutline) -> Entry:
    brain = bench.brain(said.brain)
    brain.channel(said.marker)
    if said.role is Role.MIDLINE:
        shape = shapely.LineString(said.rings[0])
    else:
        parts = [area_of(shapely.Polygon(ring)) for ring in said.rings if len(ring) > 2]
        shape = parts[0] if len(parts) == 1 else shapely.union_all(parts)
    if not shape.length:
        raise InputError("That outline encloses nothing: click three or more corners around the area.")
    outline = Outline(said.name, said.section, shape, said.role)
    fields = said.model_dump(include={"uid", "generation"})
    entry = entry_for(brain, outline, Kind(said.kind), annotator=annotator, **fields)
    return replace(entry, marker=said.marker, pixels=said.pixels, created_at=time.time() - said.waited)
