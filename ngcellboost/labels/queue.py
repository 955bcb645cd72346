"""Share a task's items out, so that each goes to as many annotators as it should and to no more."""

import time
from collections.abc import Collection
from dataclasses import dataclass

import sqlalchemy as sa

from ngcellboost.labels.schema import entries, leases, task_items
from ngcellboost.labels.tasks import Task, join


@dataclass(frozen=True)
class Handout:
    new: list[int]
    lost: list[int]
    """Items that the annotator held, and need no longer do."""
    with_others: bool
    """Items were short, but colleagues hold some that could come back."""


def hand_out(
    connection: sa.Connection,
    task: Task,
    annotator: str,
    *,
    holding: Collection[int],
    count: int,
    after: int,
    pixels: Collection[str],
    seconds: float,
) -> Handout:
    """Renew the leases on `holding`, and lease up to `count` more items. Call it in a write transaction.

    The search starts behind item `after`, so it does not slow down as the task advances, and
    starts over when it reaches the end. Items that were not drawn on `pixels` are passed over.
    """
    now, number = time.time(), task_items.c.item
    connection.execute(leases.delete().where(leases.c.task == task.uid, leases.c.expires_at <= now))

    def items(condition: sa.ColumnElement[bool], limit: int, *, leased: bool = True) -> list[int]:
        query = sa.select(number).where(
            task_items.c.task == task.uid, task_items.c.pixels.in_(pixels), condition
        )
        query = query.where(_open_to(task, annotator, leased)).order_by(number).limit(limit)
        return list(connection.scalars(query)) if limit > 0 and not task.closed else []

    kept = items(number.in_(holding), len(holding))
    new = items((number > after) & number.not_in(holding), count)
    new += items((number <= after) & number.not_in(holding), count - len(new))
    if mine := kept + new:
        join(connection, task.uid, annotator)
    if mine and task.overlap:
        release(connection, task.uid, annotator, mine)
        lease = {"task": task.uid, "annotator": annotator, "expires_at": now + seconds}
        connection.execute(leases.insert(), [lease | {"item": item} for item in mine])
    theirs = number.in_(
        sa.select(leases.c.item).where(leases.c.task == task.uid, leases.c.annotator != annotator)
    )
    with_others = len(new) < count and bool(items(theirs & number.not_in(mine), 1, leased=False))
    return Handout(new, sorted(set(holding) - set(kept)), with_others)


def release(connection: sa.Connection, task: str, annotator: str, items: Collection[int]) -> None:
    connection.execute(
        leases.delete().filter_by(task=task, annotator=annotator).where(leases.c.item.in_(items))
    )


def _open_to(task: Task, annotator: str, leased: bool) -> sa.ColumnElement[bool]:
    """The condition that an item still needs this annotator. With `leased`, a lease counts as an answer."""
    answers = sa.select(entries.c.annotator).where(task.answers(), entries.c.item == task_items.c.item)
    answers = answers.correlate(task_items)
    unanswered = ~answers.where(entries.c.annotator == annotator).exists()
    if task.overlap is None:
        return unanswered
    taken: sa.ColumnElement[int] = answers.with_only_columns(
        sa.func.count(entries.c.annotator.distinct())
    ).scalar_subquery()
    if leased:
        pending = ~answers.where(entries.c.annotator == leases.c.annotator).correlate(leases).exists()
        others = sa.select(sa.func.count()).select_from(leases).correlate(task_items)
        others = others.where(leases.c.task == task.uid, leases.c.item == task_items.c.item)
        taken = taken + others.where(leases.c.annotator != annotator, pending).scalar_subquery()
    return unanswered & (taken < task.overlap)
