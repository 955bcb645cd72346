"""Create the tasks that annotators work through."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl
from pydantic import Field

from ngcellboost.audit import sampling
from ngcellboost.errors import InputError
from ngcellboost.labels.lookups import labelled_sections
from ngcellboost.labels.schema import TaskKind
from ngcellboost.labels.tasks import Task, change_task, progress, read_task, read_tasks, save_task
from ngcellboost.project.detections import Detections
from ngcellboost.project.names import SIGNAL
from ngcellboost.project.settings import StrictModel
from ngcellboost.workflows.annotators import people
from ngcellboost.workflows.fields import Box, detections_per_field, fields_of, parse_sections
from ngcellboost.workflows.votes import section_votes
from ngcellboost.workflows.workbench import Subject, Workbench

CANDIDATE = ("x", "y", "radius_px", "score")
BLIND = (TaskKind.QUALITY, TaskKind.UNAIDED)
ONE_AT_A_TIME = (TaskKind.UNSURE, TaskKind.DISAGREEMENTS, TaskKind.TEACH)
"""A second task of these kinds would have the same items, and give one candidate to two people."""
ALREADY_JUDGED = "unsure, already judged"


class TaskRequest(StrictModel):
    brain: str
    kind: TaskKind
    marker: str = SIGNAL
    annotators: tuple[str, ...] = ()
    join: bool = False
    """If such a task is under way and there can be only one, return that instead of refusing."""
    overlap: int = Field(1, ge=1, le=100)
    """How many annotators each item goes to. In quality control each of them is given every item."""
    seed: int | None = Field(None, ge=0, lt=2**53)
    positives: int = Field(250, ge=0, le=100_000)
    unsure: int = Field(250, ge=0, le=100_000)
    sections: str | None = Field(None, max_length=10_000)
    """The sections to sweep, such as "3, 7-9". Without them, `fields` are drawn at random."""
    box: Box | None = None
    """x, y, width and height of the part of those sections to sweep."""
    fields: int | None = Field(None, ge=sampling.FEWEST_FIELDS, le=sampling.MOST_FIELDS)
    """By default five sections' worth. Far fewer would say little about the misses of a whole brain."""


@dataclass(frozen=True)
class Items:
    table: pl.DataFrame
    strata: dict[str, int]
    seed: int | None = None
    """None unless chance decided the items or their order."""


def create_task(bench: Workbench, request: TaskRequest, created_by: str | None = None) -> Task:
    """Draw a task's items, and store them with all that statistics on them will need."""
    subject = bench.subject(request.brain, request.marker)
    with bench.store.reading() as connection:
        if unknown := set(request.annotators) - set(people(connection)):
            raise InputError(
                f"There is no annotator named {min(unknown)!r}: invite them with `ngcellboost annotators add`."
            )
    if request.kind in ONE_AT_A_TIME and (rival := _under_way(bench, request)):
        if request.join:
            return rival
        raise InputError(f"{request.brain} already has such a task under way: join it, or close it first.")
    seed = secrets.randbelow(2**31) if request.seed is None else request.seed
    items = MAKERS[request.kind](bench, subject, request, seed)
    task = Task(
        brain=request.brain,
        marker=request.marker,
        kind=request.kind,
        generation=subject.detections.record.generation if subject.detections else None,
        blind=request.kind in BLIND,
        seed=items.seed,
        strata=items.strata,
        overlap=None if request.kind == TaskKind.QUALITY else request.overlap,
        created_by=created_by,
    )
    pixels = subject.brain.pixels(request.marker)
    rows = (row | {"pixels": pixels[row["section"]]} for row in items.table.iter_rows(named=True))
    return save_task(bench.store, task, rows, request.annotators)


def set_closed(bench: Workbench, uid: str, closed: bool) -> None:
    """A closed task hands out nothing more. What was said in it stands."""
    with bench.store.writing() as connection:
        change_task(connection, read_task(connection, uid).uid, closed=closed)


def _under_way(bench: Workbench, request: TaskRequest) -> Task | None:
    with bench.store.reading() as connection:
        for task in read_tasks(
            connection, brain=request.brain, marker=request.marker, kind=request.kind, closed=False
        ):
            if task.kind == TaskKind.TEACH or progress(connection, task).done < (task.size or 0):
                return task
    return None


def _scored(subject: Subject) -> Detections:
    detections = subject.require_detections()
    if detections.record.generation is None:
        raise InputError(f"No detector has scored {subject.brain.name} yet: teach or train one first.")
    return detections


def _quality(bench: Workbench, subject: Subject, request: TaskRequest, seed: int) -> Items:
    detections = _scored(subject)
    wanted = {"positive": request.positives, "unsure": request.unsure}
    strata = {name: detections.counts[name] for name in wanted}
    sample = sampling.draw(strata, wanted, seed)
    if not len(sample.rank):
        raise InputError(
            f"That sample is empty: ask for some of the {strata['positive']:,} positive "
            f"and {strata['unsure']:,} unsure candidates."
        )
    numbers = np.array(sorted(detections.record.sections))
    section, row = np.empty((2, len(sample.rank)), np.int64)
    for name in strata:
        counts = np.array([detections.record.sections[number].counts.get(name, 0) for number in numbers])
        members = sample.stratum == name
        part, row[members] = sampling.locate(sample.rank[members], counts)
        section[members] = numbers[part]
    drawn = pl.DataFrame(
        {"section": section, "row": row, "stratum": sample.stratum.tolist(), "chance": sample.chance}
    )
    parts = []
    for (number,), here in drawn.with_row_index("order").partition_by("section", as_dict=True).items():
        scores = detections.scores(number).select(*CANDIDATE, stratum=pl.col("class").cast(pl.String))
        parts.append(
            here.join(scores.with_columns(row=pl.int_range(pl.len()).over("stratum")), on=["stratum", "row"])
        )
    return Items(pl.concat(parts).sort("order").drop("order", "row"), strata, seed)


def _unsure(bench: Workbench, subject: Subject, request: TaskRequest, seed: int) -> Items:
    """All the unsure candidates but those that enough people have already called a cell or not."""
    detections, parts = _scored(subject), []
    sections = sorted(n for n, section in detections.record.sections.items() if section.counts.get("unsure"))
    with bench.store.reading() as connection:
        for found in section_votes(connection, subject.brain, subject.marker, detections, sections):
            voters = np.bincount(found.votes.filter(pl.col("vote") != 0)["site"], minlength=len(found.sites))
            wanted = found.sites.filter(pl.Series(voters < request.overlap), pl.col("class") == "unsure")
            parts.append(wanted.select(*CANDIDATE, section=found.section))
    if not (count := sum(map(len, parts))):
        raise InputError(f"{subject.brain.name} has no unsure candidate left to judge: try quality control.")
    order = sampling.draw({"unsure": count}, {"unsure": count}, seed).rank
    table = pl.concat(parts, how="vertical_relaxed")[order].with_columns(stratum=pl.lit("unsure"), chance=1.0)
    return Items(table, {"unsure": count, ALREADY_JUDGED: detections.counts["unsure"] - count}, seed)


def _disagreements(bench: Workbench, subject: Subject, request: TaskRequest, seed: int) -> Items:
    detections, parts = subject.require_detections(), []
    with bench.store.reading() as connection:
        sections = labelled_sections(connection, subject.brain.name, subject.marker)
        for found in section_votes(connection, subject.brain, subject.marker, detections, sections):
            vote = pl.col("vote")
            split = (
                found.votes.group_by("site").agg(split=(vote > 0).any() & (vote < 0).any()).filter("split")
            )
            sites = found.sites[split["site"].sort()].filter(pl.col("settled_by").ne_missing("deciding"))
            parts.append(sites.select(*CANDIDATE, section=found.section))
    if not (count := sum(map(len, parts))):
        raise InputError(
            f"Nobody disagrees about {subject.brain.name}: give two people the same quality control to compare them."
        )
    table = pl.concat(parts, how="vertical_relaxed").with_columns(stratum=pl.lit("disputed"))
    return Items(table, {"disputed": count})


def _sweep(bench: Workbench, subject: Subject, request: TaskRequest, seed: int) -> Items:
    if request.kind == TaskKind.SEARCH:
        _scored(subject)
    if request.sections is not None:
        table = fields_of(subject, parse_sections(request.sections, subject), request.box)
        return Items(table.with_columns(stratum=pl.lit("chosen")), {"chosen": len(table)})
    sections = sorted(subject.require_detections().record.sections)
    counts = detections_per_field(subject, sections)
    members = sampling.density_strata(counts)
    strata = {name: len(fields) for name, fields in members.items()}
    fields = request.fields or sampling.first_search(len(counts), len(sections))
    sample = sampling.draw(strata, sampling.allocate(counts, members, fields), seed)
    rows = [members[name][rank] for name, rank in zip(sample.stratum, sample.rank, strict=True)]
    table = fields_of(subject, sections)[np.array(rows)]
    return Items(
        table.with_columns(stratum=pl.Series(sample.stratum.tolist()), chance=sample.chance), strata, seed
    )


def _teach(bench: Workbench, subject: Subject, request: TaskRequest, seed: int) -> Items:
    """A lesson chooses its items as it goes."""
    subject.require_detections()
    return Items(pl.DataFrame(), {}, seed)


MAKERS: dict[TaskKind, Callable[[Workbench, Subject, TaskRequest, int], Items]] = {
    TaskKind.QUALITY: _quality,
    TaskKind.UNSURE: _unsure,
    TaskKind.UNAIDED: _sweep,
    TaskKind.SEARCH: _sweep,
    TaskKind.DISAGREEMENTS: _disagreements,
    TaskKind.TEACH: _teach,
}
