"""Store tasks and their items, and read how far they are."""

import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import sqlalchemy as sa

from ngcellboost.errors import InputError
from ngcellboost.labels.log import insert_new, new_uid, stands
from ngcellboost.labels.schema import POINTS, SWEEPS, TaskKind, entries, task_annotators, task_items, tasks
from ngcellboost.labels.store import LabelStore

ITEMS_PER_TRANSACTION = 5_000


@dataclass(frozen=True, kw_only=True)
class Task:
    """One row of `schema.tasks`, which says what the fields mean."""

    brain: str
    marker: str
    kind: TaskKind
    blind: bool
    strata: dict[str, int]
    uid: str = field(default_factory=lambda: new_uid()[:12])
    generation: str | None = None
    seed: int | None = None
    overlap: int | None = None
    size: int | None = None
    closed: bool = False
    created_at: float = field(default_factory=time.time)
    created_by: str | None = None

    def answers(self) -> sa.ColumnElement[bool]:
        """The condition that an entry finishes one of this task's items."""
        kinds = [SWEEPS[self.kind]] if self.kind in SWEEPS else POINTS
        return sa.and_(entries.c.task == self.uid, entries.c.kind.in_(kinds), stands())


@dataclass(frozen=True)
class Progress:
    done: int
    """Items that need nobody else. If each annotator is given every item: those that anyone has answered."""
    by_annotator: dict[str, int]


def save_task(
    store: LabelStore, task: Task, items: Iterable[Mapping[str, Any]], annotators: Iterable[str] = ()
) -> Task:
    """Store a task with its items, in their order. Nobody sees it before it is whole."""
    with store.writing() as connection:
        connection.execute(tasks.insert(), vars(task))
        for name in annotators:
            join(connection, task.uid, name)
    rows, size = iter(items), 0
    # A million items in one transaction would keep everybody's verdicts waiting.
    while some := list(islice(rows, ITEMS_PER_TRANSACTION)):
        with store.writing() as connection:
            size = _insert_items(connection, task.uid, size, some)
    with store.writing() as connection:
        change_task(connection, task.uid, size=size)
    return replace(task, size=size)


def extend_task(connection: sa.Connection, uid: str, items: list[dict[str, Any]]) -> None:
    size = read_task(connection, uid).size or 0
    change_task(connection, uid, size=_insert_items(connection, uid, size, items))


def _insert_items(connection: sa.Connection, uid: str, first: int, items: Iterable[Mapping[str, Any]]) -> int:
    rows = [{**item, "task": uid, "item": number} for number, item in enumerate(items, first)]
    if rows:
        connection.execute(task_items.insert(), rows)
    return first + len(rows)


def change_task(connection: sa.Connection, uid: str, **values: object) -> None:
    connection.execute(tasks.update().where(tasks.c.uid == uid), values)


def join(connection: sa.Connection, uid: str, annotator: str) -> None:
    connection.execute(insert_new(connection, task_annotators), {"task": uid, "annotator": annotator})


def read_tasks(connection: sa.Connection, **matching: object) -> list[Task]:
    """Return the tasks whose columns have these values, newest first."""
    query = sa.select(tasks).filter_by(**matching).where(tasks.c.size.is_not(None))
    rows = connection.execute(query.order_by(tasks.c.created_at.desc())).mappings()
    return [Task(**{**row, "kind": TaskKind(row["kind"])}) for row in rows]


def read_task(connection: sa.Connection, uid: str) -> Task:
    if not (uid.isalnum() and (found := read_tasks(connection, uid=uid))):
        raise InputError(f"The project has no task {uid}: pick one on the home page.")
    return found[0]


def read_items(connection: sa.Connection, uid: str, numbers: Iterable[int]) -> list[dict[str, Any]]:
    """Return items, in the order asked for."""
    wanted = list(numbers)
    query = sa.select(task_items).where(task_items.c.task == uid, task_items.c.item.in_(wanted))
    found = {row["item"]: dict(row) for row in connection.execute(query).mappings()}
    return [found[number] for number in wanted if number in found]


def answered(connection: sa.Connection, task: Task, annotator: str, limit: int) -> dict[int, tuple[str, str]]:
    """Return the kind and uid of an annotator's latest answer to each recent item, oldest first."""
    query = (
        sa.select(entries.c.item, entries.c.kind, entries.c.uid).order_by(entries.c.id.desc()).limit(limit)
    )
    rows = connection.execute(query.where(task.answers(), entries.c.annotator == annotator)).all()
    return {item: (kind, uid) for item, kind, uid in reversed(rows)}


def progress(connection: sa.Connection, task: Task) -> Progress:
    pairs = sa.select(entries.c.item, entries.c.annotator).where(task.answers()).distinct().subquery()
    finished = sa.select(pairs.c.item).group_by(pairs.c.item).having(sa.func.count() >= (task.overlap or 1))
    names = connection.scalars(
        sa.select(task_annotators.c.annotator).where(task_annotators.c.task == task.uid)
    )
    counts = dict.fromkeys(sorted(names), 0)
    for name, count in connection.execute(
        sa.select(pairs.c.annotator, sa.func.count()).group_by(pairs.c.annotator)
    ):
        counts[name] = count
    return Progress(
        connection.scalar(sa.select(sa.func.count()).select_from(finished.subquery())) or 0, counts
    )
