"""List a brain's imports, and withdraw one. The log keeps it, with an entry that undoes it."""

import logging
from dataclasses import dataclass
from datetime import UTC, datetime

import sqlalchemy as sa

from ngcellboost.errors import InputError
from ngcellboost.labels.log import Entry, append
from ngcellboost.labels.schema import AREAS, Kind, annotators, entries
from ngcellboost.labels.store import LabelStore
from ngcellboost.project.folder import Project

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Import:
    id: str
    batch: str
    file: str
    annotator: str
    machine: bool
    marker: str
    imported_at: str
    labels: int
    complete: bool
    withdrawn: bool


def short_id(batch: str) -> str:
    return batch[-8:]


def list_imports(project: Project, brain: str) -> list[Import]:
    """Return the imports, oldest first, withdrawn ones too."""
    project.brain(brain, unfinished=True)
    with LabelStore(project.labels_url) as store, store.reading() as connection:
        return _imports(connection, brain)


def withdraw_import(project: Project, brain: str, which: str) -> Import:
    """Withdraw the import with this id, or from the file of this name."""
    project.brain(brain, unfinished=True)
    with LabelStore(project.labels_url) as store, store.writing() as connection:
        named = [
            found for found in _imports(connection, brain) if which in (found.id, found.batch, found.file)
        ]
        if not named:
            raise InputError(
                f"{brain} has no import {which}: `ngcellboost labels imports {brain}` lists them."
            )
        standing = [found for found in named if not found.withdrawn]
        if len(standing) > 1:
            ids = ", ".join(f"{found.id} ({found.annotator})" for found in standing)
            raise InputError(f"{which} was imported {len(standing)} times: withdraw one of {ids} by its id.")
        if not standing:
            log.info("The import %s has been withdrawn before.", which)
            return named[-1]
        (found,) = standing
        undo = Entry(
            kind=Kind.UNDO, annotator=found.annotator, brain=brain, marker=found.marker, target=found.batch
        )
        append(connection, [undo])
    log.info(
        "Withdrew %s labels of %s from %s. A detector that learned from them stays as it is until `ngcellboost train`.",
        f"{found.labels:,}",
        found.annotator,
        found.file,
    )
    return found


def _imports(connection: sa.Connection, brain: str) -> list[Import]:
    undo, areas = entries.alias("undo"), sa.func.sum(sa.case((entries.c.kind.in_(AREAS), 1), else_=0))
    query = (
        sa.select(
            entries.c.batch,
            entries.c.annotator,
            annotators.c.machine,
            sa.func.min(entries.c.marker).label("marker"),
            sa.func.min(entries.c.note).label("note"),
            sa.func.min(entries.c.created_at).label("created_at"),
            sa.func.count().label("entries"),
            areas.label("areas"),
            sa.exists().where(undo.c.target == entries.c.batch, undo.c.kind == Kind.UNDO).label("withdrawn"),
        )
        .join_from(entries, annotators)
        .where(entries.c.brain == brain, entries.c.batch.is_not(None), entries.c.kind != Kind.UNDO)
        .group_by(entries.c.batch, entries.c.annotator, annotators.c.machine)
        .order_by(sa.func.min(entries.c.id))
    )
    return [
        Import(
            id=short_id(row.batch),
            batch=row.batch,
            file=row.note or "",
            annotator=row.annotator,
            machine=row.machine,
            marker=row.marker,
            imported_at=datetime.fromtimestamp(row.created_at, UTC).isoformat(timespec="seconds"),
            labels=row.entries - row.areas,
            complete=row.areas > 0,
            withdrawn=row.withdrawn,
        )
        for row in connection.execute(query)
    ]
