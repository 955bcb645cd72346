"""Small questions that open pages keep asking of the log. Each reads one section, or the log's end."""

from typing import Any

import sqlalchemy as sa

from ngcellboost.labels.log import stands, valid_pixels
from ngcellboost.labels.schema import AREAS, OUTLINES, POINTS, Kind, annotators, entries


def in_section(
    connection: sa.Connection,
    brain: str,
    marker: str,
    section: int,
    pixels: str,
    columns: tuple[str, ...],
    *conditions: sa.ColumnElement[bool],
    kinds: tuple[Kind, ...] = POINTS,
) -> list[sa.Row[Any]]:
    """Return columns of the entries that stand for a section's present `pixels`, oldest first."""
    valid = [hashed for _, hashed in valid_pixels(connection, brain, marker, {section: pixels})]
    table = entries.join(annotators) if "machine" in columns else entries
    chosen = [annotators.c.machine if name == "machine" else entries.c[name] for name in columns]
    query = sa.select(*chosen).select_from(table).order_by(entries.c.id)
    query = query.where(entries.c.brain == brain, entries.c.marker == marker, entries.c.section == section)
    query = query.where(entries.c.pixels.in_(valid), entries.c.kind.in_(kinds), stands(), *conditions)
    return list(connection.execute(query).all())


def last_id(connection: sa.Connection) -> int:
    return connection.scalar(sa.select(sa.func.max(entries.c.id))) or 0


def changed_sections(connection: sa.Connection, brain: str, after: int, until: int) -> list[int | None]:
    """Return the sections that the entries between two ids touch. None stands for any."""
    # Hiding the brain from the index of sections makes the database walk the ids.
    recent = sa.and_(entries.c.id > after, entries.c.id <= until, entries.c.brain + "" == brain)
    return list(connection.scalars(sa.select(entries.c.section).where(recent).distinct()))


def labelled_sections(connection: sa.Connection, brain: str, marker: str) -> list[int]:
    here = (entries.c.brain == brain, entries.c.marker == marker, entries.c.section.is_not(None))
    return sorted(connection.scalars(sa.select(entries.c.section).where(*here).distinct()))


def set_aside(
    connection: sa.Connection, brain: str, marker: str, pixels: dict[int, str]
) -> dict[tuple[int, str], int]:
    """Count the labels that were made on other pixels than a section has now, by section and hash."""
    group = (entries.c.section, entries.c.pixels)
    query = sa.select(*group, sa.func.count()).where(entries.c.brain == brain, entries.c.marker == marker)
    query = query.where(entries.c.kind.in_(POINTS + AREAS + OUTLINES), stands()).group_by(*group)
    valid = valid_pixels(connection, brain, marker, pixels)
    rows = connection.execute(query)
    return {
        (section, old): count
        for section, old, count in rows
        if section in pixels and (section, old) not in valid
    }
