"""Set a brain's proposed outlines against what people have said."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import shapely
from shapely.geometry.base import BaseGeometry

from ngcellboost.labels.schema import OUTLINES, Kind
from ngcellboost.labels.store import LabelStore
from ngcellboost.project.brain import Brain
from ngcellboost.project.derived import key_of
from ngcellboost.project.structures_maps import Maps
from ngcellboost.structures.outline import Outline
from ngcellboost.structures.roles import Role
from ngcellboost.workflows.structures.outlines import brain_outlines


@dataclass(frozen=True, kw_only=True)
class Proposed(Outline):
    probability: float

    @property
    def key(self) -> str:
        return key_of(self.name, self.section, self.polygon.wkb)


def all_proposals(brain: Brain, section: int | None = None) -> list[Proposed]:
    maps = Maps.find(brain)
    return [
        Proposed(one.structure, one.section, shapely.from_wkt(one.shape), probability=one.probability)
        for one in (maps.proposals(None if section is None else [section]) if maps else [])
    ]


def open_proposals(proposals: Iterable[Proposed], said: Iterable[Outline]) -> list[Proposed]:
    """Return the proposals that lie mostly outside what was drawn, confirmed or disputed under their name."""
    settled: dict[tuple[str, int], list[BaseGeometry]] = defaultdict(list)
    for outline in said:
        if outline.role is Role.STRUCTURE:
            settled[outline.name, outline.section].append(outline.polygon)

    def is_open(one: Proposed) -> bool:
        theirs = shapely.union_all(settled[one.name, one.section])
        return bool((one.polygon & theirs).area <= min(one.polygon.area, theirs.area or 1) / 2)

    return list(filter(is_open, proposals))


def best_known(store: LabelStore, brain: Brain) -> list[Outline]:
    """Return where the structures are: as people have said, and as proposed where they have not."""
    said = brain_outlines(store, brain, OUTLINES)
    standing = [o for o in said if o.role is Role.STRUCTURE and o.kind is not Kind.OUTLINE_DISPUTED]
    drawn = {(o.name, o.section) for o in standing if o.kind is Kind.OUTLINE}
    return [
        *standing,
        *(p for p in open_proposals(all_proposals(brain), said) if (p.name, p.section) not in drawn),
    ]
