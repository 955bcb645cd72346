"""Append to the log, and read what still stands in it."""

import time
import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from ngcellboost.errors import InputError
from ngcellboost.labels.schema import AREAS, POINTS, Kind, annotators, entries

if TYPE_CHECKING:
    import polars as pl


def new_uid() -> str:
    return uuid.uuid4().hex


@dataclass(frozen=True, kw_only=True)
class Entry:
    """One row of the log; `schema.entries` says what the fields mean."""

    kind: Kind
    annotator: str
    brain: str
    marker: str
    uid: str = field(default_factory=new_uid)
    created_at: float = field(default_factory=time.time)
    section: int | None = None
    pixels: str | None = None
    x: float | None = None
    y: float | None = None
    radius_px: float | None = None
    width: float | None = None
    height: float | None = None
    deciding: bool = False
    target: str | None = None
    batch: str | None = None
    task: str | None = None
    item: int | None = None
    generation: str | None = None
    seconds: float | None = None
    note: str | None = None
    name: str | None = None
    role: str | None = None
    shape: str | None = None


def insert_new(connection: sa.Connection, table: sa.Table) -> sa.Insert:
    """Return an INSERT that passes over rows which are already there."""
    if connection.dialect.name == "sqlite":
        from sqlalchemy.dialects import sqlite

        return sqlite.insert(table).on_conflict_do_nothing()
    from sqlalchemy.dialects import postgresql

    return postgresql.insert(table).on_conflict_do_nothing()


def register_annotator(connection: sa.Connection, name: str, *, machine: bool = False) -> None:
    if not (0 < len(name) <= 80 and name.isprintable() and name == name.strip()):
        raise InputError(f"{name!r} cannot name an annotator: use 1 to 80 printable characters.")
    connection.execute(insert_new(connection, annotators), {"name": name, "machine": machine})
    if connection.scalar(sa.select(annotators.c.machine).where(annotators.c.name == name)) != machine:
        known = "a person" if machine else "a program"
        raise InputError(f"The store knows {name} as {known}: use another name.")


def append(connection: sa.Connection, new: Iterable[Entry]) -> None:
    """Add entries, in order. One whose uid is already there is passed over."""
    rows = map(vars, new)
    while some := list(islice(rows, 20_000)):
        connection.execute(insert_new(connection, entries), some)


@cache
def stands() -> sa.ColumnElement[bool]:
    """The condition that an entry has not been undone, by itself or with its import."""
    undo = entries.alias("undo")
    return sa.and_(
        *(
            ~sa.exists().where(undo.c.target == uid, undo.c.kind == Kind.UNDO)
            for uid in (entries.c.uid, entries.c.batch)
        )
    )


def standing(
    connection: sa.Connection,
    brain: str,
    marker: str,
    pixels: Mapping[int, str],
    sections: Iterable[int] | None = None,
) -> "pl.DataFrame":
    """Return the points and areas that stand, oldest first, with a `machine` column.

    `pixels` has the present hash of each section. What was said of other pixels is set aside.
    """
    import polars as pl

    query, valid = _standing_query(sections is not None), valid_pixels(connection, brain, marker, pixels)
    schema = pl.Schema({str(column.name): column.type.python_type for column in query.selected_columns})
    section, hashed = map(schema.names().index, ("section", "pixels"))
    found = connection.execute(query, {"brain": brain, "marker": marker, "sections": list(sections or ())})
    parts = [
        pl.DataFrame([row for row in rows if (row[section], row[hashed]) in valid], schema, orient="row")
        for rows in found.partitions(50_000)
    ]
    return pl.concat(parts) if parts else pl.DataFrame(schema=schema)


@cache
def _standing_query(some_sections: bool) -> sa.Select[Any]:
    """Built once, as that takes longer than running it on a section."""
    query = sa.select(entries, annotators.c.machine).join_from(entries, annotators).order_by(entries.c.id)
    query = query.where(entries.c.brain == sa.bindparam("brain"), entries.c.marker == sa.bindparam("marker"))
    query = query.where(stands(), entries.c.kind.in_(POINTS + AREAS))
    return query.where(entries.c.section.in_(sa.bindparam("sections"))) if some_sections else query


def valid_pixels(
    connection: sa.Connection, brain: str, marker: str, pixels: Mapping[int, str]
) -> set[tuple[int, str]]:
    """Return each (section, hash) whose labels count: the present ones, and those kept for them."""
    rows = connection.execute(_kept_query(), {"brain": brain, "marker": marker}).all()
    return set(pixels.items()) | {(section, old) for section, old, new in rows if pixels.get(section) == new}


@cache
def _kept_query() -> "sa.Select[int, str, str]":
    return sa.select(entries.c.section, entries.c.target, entries.c.pixels).where(
        # The range lets the database use the index of targets, which few entries have.
        entries.c.target > "",
        entries.c.kind == Kind.KEEP,
        entries.c.brain + "" == sa.bindparam("brain"),
        entries.c.marker == sa.bindparam("marker"),
        stands(),
    )
