"""Find the random samples that can vouch for a detector on a brain.

A sample audits the generation, and the very candidates, that it was drawn from.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
import sqlalchemy as sa

from ngcellboost.audit import sampling
from ngcellboost.audit.rates import Checked
from ngcellboost.labels.log import stands, valid_pixels
from ngcellboost.labels.schema import POINTS, SWEEPS, TaskKind, entries, task_items
from ngcellboost.labels.tasks import Task, read_tasks
from ngcellboost.project.detectors import Detector
from ngcellboost.workflows.counting.positions import same_candidates
from ngcellboost.workflows.counting.survey import learned_labels
from ngcellboost.workflows.fields import detections_per_field
from ngcellboost.workflows.votes import VOTE, settle
from ngcellboost.workflows.workbench import Subject

PLACE = ("section", "x", "y")
ITEM_SCHEMA = pl.Schema(
    {"section": int, "x": float, "y": float, "width": float, "height": float, "stratum": str, "pixels": str}
)


@dataclass(frozen=True)
class Drawn:
    """The answered items of one or more tasks, which together are a random sample."""

    items: pl.DataFrame
    at: float
    """When the first of them was drawn. Infinite if there is none."""
    strata: dict[str, int]


def _tasks(
    connection: sa.Connection, subject: Subject, generation: str | None, *kinds: TaskKind
) -> list[Task]:
    """Return the tasks that were drawn at random, newest first."""
    found = read_tasks(connection, brain=subject.brain.name, marker=subject.marker, generation=generation)
    return [task for task in found if task.kind in kinds and task.seed is not None]


def _answered(
    connection: sa.Connection, subject: Subject, tasks: Sequence[Task], stratum: str | None = None
) -> Drawn:
    valid = {pixels for _, pixels in valid_pixels(connection, *_about(subject))}
    parts, times = [pl.DataFrame(schema=ITEM_SCHEMA)], [np.inf]
    for task in tasks:
        done = task_items.c.item.in_(sa.select(entries.c.item).where(task.answers()))
        query = sa.select(*(task_items.c[name] for name in ITEM_SCHEMA)).where(
            task_items.c.task == task.uid, done
        )
        rows = connection.execute(query.where(task_items.c.stratum == stratum) if stratum else query).all()
        parts.append(pl.DataFrame(rows, ITEM_SCHEMA, orient="row"))
        times += [task.created_at] if rows else []
    items = pl.concat(parts).filter(pl.col("pixels").is_in(valid)).unique(PLACE, maintain_order=True)
    return Drawn(items, min(times), tasks[0].strata if tasks else {})


def _about(subject: Subject) -> tuple[str, str, dict[int, str]]:
    return subject.brain.name, subject.marker, subject.brain.pixels(subject.marker)


def _quality_tasks(connection: sa.Connection, subject: Subject, generation: str | None) -> list[Task]:
    """Sections that were added, replaced or skipped since a draw change the classes that it stood for."""
    tasks, detections = (
        _tasks(connection, subject, generation, TaskKind.QUALITY),
        subject.require_detections(),
    )
    sizes = detections.counts if generation == detections.record.generation or not tasks else tasks[0].strata
    return [task for task in tasks if all(sizes.get(name) == size for name, size in task.strata.items())]


def candidate_sample(connection: sa.Connection, subject: Subject, name: str) -> Drawn:
    """Return the largest sample of the class `name`.

    The unsure are reviewed in random order, so those done are a sample of all that was unjudged at the start.
    """
    detections = subject.require_detections()
    quality = _quality_tasks(connection, subject, detections.record.generation)
    choices = [quality]
    for task in _tasks(connection, subject, detections.record.generation, TaskKind.UNSURE):
        if name == "unsure" and sum(task.strata.values()) == detections.counts.get(name):
            choices.append([task, *(later for later in quality if later.created_at > task.created_at)])
    return max(
        (_answered(connection, subject, tasks, name) for tasks in choices), key=lambda drawn: len(drawn.items)
    )


def field_sample(connection: sa.Connection, subject: Subject) -> Drawn:
    """Return the random fields that have been swept, with or without the detections shown."""
    detections = subject.require_detections()
    strata = sampling.density_strata(detections_per_field(subject, sorted(detections.record.sections)))
    sizes = {name: len(fields) for name, fields in strata.items()}
    tasks = [
        t for t in _tasks(connection, subject, detections.record.generation, *SWEEPS) if t.strata == sizes
    ]
    drawn = _answered(connection, subject, tasks)
    return Drawn(drawn.items, drawn.at, sizes)


def checked_positives(connection: sa.Connection, subject: Subject, detector: Detector) -> Checked:
    """Return what quality control says of a generation's sure positives. It reads no section, so it is quick."""
    tasks = _quality_tasks(connection, subject, detector.name)
    drawn = _answered(connection, subject, tasks, "positive")
    learned = same_candidates(drawn.items, learned_labels(detector, subject.brain.name))
    items = drawn.items.filter(learned < 0).select(PLACE)
    deciding = read_tasks(
        connection, brain=subject.brain.name, marker=subject.marker, kind=TaskKind.DISAGREEMENTS
    )
    schema = {
        "section": int,
        "x": float,
        "y": float,
        "id": int,
        "annotator": str,
        "kind": str,
        "deciding": bool,
    }
    query = sa.select(*(entries.c[name] for name in schema)).order_by(entries.c.id)
    query = query.where(
        entries.c.task.in_([t.uid for t in tasks + deciding]), entries.c.kind.in_(POINTS), stands()
    )
    votes = (
        pl.DataFrame(connection.execute(query).all(), schema, orient="row")
        .unique([*PLACE, "annotator"], keep="last")
        .join(items.with_row_index("site"), on=PLACE)
        .with_columns(vote=pl.col("kind").replace_strict(VOTE, default=0), entry="id")
    )
    sites = settle(items.with_columns(pl.lit("positive").alias("class"), score=0.0), votes)
    settled, tie = sites["settled"].to_numpy(), sites["tie"].to_numpy()
    population = drawn.strata.get("positive", 0) - int((learned >= 0).sum())
    return Checked(population, len(sites), float((1 - settled).sum() / 2), int(((settled == 0) & ~tie).sum()))
