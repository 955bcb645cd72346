"""Store what an annotator says in the viewer, and tell pages what has been said."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal

import numpy as np
import polars as pl
import sqlalchemy as sa
from pydantic import Field, ValidationError

from ngcellboost.errors import InputError
from ngcellboost.labels import lookups
from ngcellboost.labels.log import Entry, append
from ngcellboost.labels.schema import AREAS, OUTLINES, POINTS, SWEEPS, Kind, TaskKind, entries
from ngcellboost.labels.tasks import read_items, read_task
from ngcellboost.project.settings import StrictModel
from ngcellboost.workflows.review import ItemNumber
from ngcellboost.workflows.structures.drawing import SaidOutline, said_outline
from ngcellboost.workflows.view import versions
from ngcellboost.workflows.votes import section_votes
from ngcellboost.workflows.workbench import Subject, Workbench

Uid = Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]
Name = Annotated[str, Field(pattern=r"^[\w.-]{1,64}$")]


class Said(StrictModel):
    """An entry as a page sends it. The page chooses the uid, so that sending it again does no harm."""

    uid: Uid
    kind: Literal["cell", "not-cell", "cant-tell", "covered", "searched", "undo"]
    brain: str
    marker: str
    section: ItemNumber
    pixels: Name
    """The hash of the pixels that the page showed."""
    x: float | None = None
    y: float | None = None
    radius_px: float | None = Field(None, gt=0, lt=1e6)
    target: Name | None = None
    task: Name | None = None
    item: ItemNumber | None = None
    generation: Name | None = None
    seconds: float | None = Field(None, ge=0)
    waited: float = Field(0, ge=0, lt=1e9)
    """Seconds since it was said. A browser's clock may be wrong, but it runs at the right speed."""
    note: str | None = Field(None, max_length=2000, pattern=r"^[^\x00]*$")


def record(bench: Workbench, annotator: str, sent: Sequence[Any]) -> list[str | None]:
    """Commit entries in order, and return for each None if it is now in the store, or why it was refused.

    One that is refused does not hold up the others.
    """
    outcomes: list[str | None] = []
    with bench.store.writing() as connection:
        for fields in sent:
            try:
                if isinstance(fields, dict) and "rings" in fields:
                    entry = said_outline(bench, annotator, SaidOutline.model_validate(fields))
                else:
                    entry = _entry(bench, connection, annotator, Said.model_validate(fields))
                append(connection, [entry])
                outcomes.append(None)
            except InputError as error:
                outcomes.append(str(error))
            except ValidationError as error:
                outcomes.append(str(refusal(error)))
    return outcomes


def refusal(error: ValidationError) -> InputError:
    problem = error.errors()[0]
    return InputError(
        f"{'.'.join(map(str, problem['loc'])) or 'The request'} is not valid: {problem['msg']}."
    )


def _entry(bench: Workbench, connection: sa.Connection, annotator: str, said: Said) -> Entry:
    brain = bench.brain(said.brain)
    if said.section not in brain.channel(said.marker).sections:
        raise InputError(f"{said.brain} has no section {said.section}: move to one that it has.")
    fields = said.model_dump(exclude={"kind", "waited", "target"})
    entry = Entry(kind=Kind(said.kind), annotator=annotator, created_at=time.time() - said.waited, **fields)
    if entry.kind == Kind.UNDO:
        own = sa.select(entries.c.section, entries.c.task, entries.c.item).filter_by(
            uid=said.target, annotator=annotator, brain=said.brain
        )
        if not (
            target := connection.execute(own.where(entries.c.kind.in_(POINTS + AREAS + OUTLINES))).first()
        ):
            raise InputError("That is not one of your own labels, so you cannot undo it: dispute it instead.")
        return replace(entry, target=said.target, x=None, y=None, radius_px=None, **target._asdict())
    if said.task:
        entry = _in_task(connection, entry, said.task)
    elif entry.kind in AREAS:
        raise InputError("Only a sweep can cover an area: start one on the home page.")
    width, height = brain.size
    if entry.x is None or entry.y is None or not (-1 < entry.x < width and -1 < entry.y < height):
        raise InputError(f"That place lies outside {said.brain}: point at the section.")
    return entry


def _in_task(connection: sa.Connection, entry: Entry, uid: str) -> Entry:
    """Fill in what the task knows better than the page."""
    task = read_task(connection, uid)
    items = read_items(connection, uid, [] if entry.item is None else [entry.item])
    if not items or (task.brain, task.marker, items[0]["section"]) != (
        entry.brain,
        entry.marker,
        entry.section,
    ):
        raise InputError(f"Task {uid} has no such item: open it again from the home page.")
    if entry.kind in AREAS and entry.kind != SWEEPS.get(task.kind):
        raise InputError(
            f"Task {uid} does not record areas as {entry.kind}: open it again from the home page."
        )
    if task.kind in SWEEPS and entry.kind in POINTS:
        return replace(entry, generation=entry.generation or task.generation)
    place = {name: items[0][name] for name in ("x", "y", "radius_px", "width", "height")}
    return replace(entry, generation=task.generation, deciding=task.kind == TaskKind.DISAGREEMENTS, **place)


def own_labels(
    bench: Workbench, subject: Subject, section: int, annotator: str, task: str | None
) -> list[dict[str, Any]]:
    """Return an annotator's standing points and areas in a section: all of them, or those of one task."""
    if not (pixels := subject.pixels(section)):
        return []
    columns = ("uid", "kind", "x", "y", "radius_px", "width", "height", "task", "item", "note")
    with bench.store.reading() as connection:
        only = [entries.c.task == read_task(connection, task).uid] if task else []
        rows = lookups.in_section(
            connection,
            subject.brain.name,
            subject.marker,
            section,
            pixels,
            columns,
            entries.c.annotator == annotator,
            *only,
            kinds=POINTS + AREAS,
        )
    return [dict(zip(columns, row, strict=True)) for row in rows]


def about(bench: Workbench, subject: Subject, section: int, x: float, y: float) -> dict[str, Any] | None:
    """Return the candidate or marked cell at a place, with what the detector and each person say of it."""
    if subject.detections is None:
        return None
    with bench.store.reading() as connection:
        found = list(section_votes(connection, subject.brain, subject.marker, subject.detections, [section]))
    if not (found and len(sites := found[0].sites)):
        return None
    distances = np.hypot(sites["x"].to_numpy() - x, sites["y"].to_numpy() - y)
    if not distances[site := int(distances.argmin())] <= subject.cell_radius_px:
        return None
    votes = found[0].votes.filter(pl.col("site") == site)
    votes = votes.join(found[0].labels.select("note", entry="id"), on="entry", how="left").sort("annotator")
    details = sites.select("class", pl.col("score", "spread").fill_nan(None)).row(site, named=True)
    return details | {"votes": votes.select("annotator", "vote", "explicit", "deciding", "note").to_dicts()}


def pulse(bench: Workbench, subject: Subject, since: int | None) -> dict[str, Any]:
    """Return what has changed for an open page since the log's entry `since`."""
    with bench.store.reading() as connection:
        last = lookups.last_id(connection)
        changed = since is not None and 0 <= since < last
        sections = (
            lookups.changed_sections(connection, subject.brain.name, since or 0, last) if changed else []
        )
    return {"last": last, "sections": sections, "versions": versions(subject)}


def keep_labels(bench: Workbench, subject: Subject, annotator: str, sections: Sequence[int]) -> None:
    """Say that the labels made on these sections' earlier pixels hold for the present ones."""
    brain, marker = subject.brain.name, subject.marker
    pixels = subject.brain.pixels(marker)
    with bench.store.writing() as connection:
        kept = [
            Entry(
                kind=Kind.KEEP,
                annotator=annotator,
                brain=brain,
                marker=marker,
                section=n,
                pixels=pixels[n],
                target=old,
            )
            for n, old in lookups.set_aside(connection, brain, marker, pixels)
            if n in sections
        ]
        append(connection, kept)
