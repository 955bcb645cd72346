"""Outlines in the log: drawn, imported, or proposed by a classifier and then confirmed or disputed."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import shapely
import sqlalchemy as sa

from ngcellboost.labels.log import Entry, stands, valid_pixels
from ngcellboost.labels.schema import OUTLINES, Kind, entries
from ngcellboost.structures.outline import Outline
from ngcellboost.structures.roles import Role


@dataclass(frozen=True, kw_only=True)
class StoredOutline(Outline):
    uid: str
    kind: Kind
    annotator: str


def outline_entry(outline: Outline, kind: Kind = Kind.OUTLINE, **fields: Any) -> Entry:
    """Return the entry that stores an outline. Its `marker` is the channel whose `pixels` it was drawn on."""
    return Entry(
        kind=kind,
        section=outline.section,
        name=outline.name,
        role=outline.role,
        shape=shapely.to_wkt(outline.polygon, rounding_precision=-1),
        **fields,
    )


def standing_outlines(
    connection: sa.Connection,
    brain: str,
    pixels: Mapping[str, Mapping[int, str]],
    kinds: Collection[Kind] = (Kind.OUTLINE, Kind.OUTLINE_CONFIRMED),
    section: int | None = None,
) -> list[StoredOutline]:
    """Return a brain's outlines that stand, oldest first. By default, the drawn and the confirmed ones.

    `pixels` has the present hash of each section of each channel. What was drawn on other pixels is set
    aside. Of several entries about the very same outline, the latest counts.
    """
    # Naming the channels lets the database use its index.
    here = [entries.c.brain == brain, entries.c.marker.in_(list(pixels)), entries.c.kind.in_(OUTLINES)]
    if section is not None:
        here.append(entries.c.section == section)
    rows = connection.execute(sa.select(entries).where(*here, stands()).order_by(entries.c.id)).all()
    valid = {c: valid_pixels(connection, brain, c, pixels[c]) for c in {row.marker for row in rows}}
    latest = {
        (row.name, row.role, row.section, row.shape): row
        for row in rows
        if (row.section, row.pixels) in valid[row.marker]
    }
    return [
        StoredOutline(
            row.name,
            row.section,
            shapely.from_wkt(row.shape),
            Role(row.role),
            uid=row.uid,
            kind=Kind(row.kind),
            annotator=row.annotator,
        )
        for row in latest.values()
        if row.kind in kinds
    ]
