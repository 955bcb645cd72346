"""Where a project stands, and what to do next. It reads only records and counts, so it is instant."""

from dataclasses import dataclass

import sqlalchemy as sa

from ngcellboost.labels.log import stands, valid_pixels
from ngcellboost.labels.schema import AREAS, OUTLINES, POINTS, SWEEPS, Kind, TaskKind, annotators, entries
from ngcellboost.labels.store import LabelStore
from ngcellboost.labels.tasks import read_tasks
from ngcellboost.project.brain import Brain
from ngcellboost.project.detections import Detections
from ngcellboost.project.detectors import Detector, current_names
from ngcellboost.project.folder import Project
from ngcellboost.project.names import COUNTERSTAIN, SIGNAL
from ngcellboost.project.structures_classifiers import Classifiers
from ngcellboost.project.structures_maps import Maps
from ngcellboost.workflows.method import Method

FIRST_LABELS = 50
"""With fewer labels than this, teaching on is better advice than training."""
UNSURE_PER_POSITIVE = 3
MANY_UNSURE = 1000
"""A detector that leaves more unsure than both of these is not worth an audit yet."""


@dataclass(frozen=True)
class MarkerStatus:
    counts: dict[str, int]
    """Candidates by class; empty before `detect`."""
    generation: str | None
    up_to_date: bool
    skipped: tuple[int, ...]
    labels: dict[str, int]
    """People's standing labels by kind."""
    new_labels: int
    """Those that the current detector has not learned from."""
    set_aside: int
    """Points, areas and outlines made on pixels that have since been replaced."""
    audits: tuple[str, ...] = ()
    """The kinds of random sample of this generation that people have begun to answer."""


@dataclass(frozen=True)
class BrainStatus:
    name: str
    finished: bool
    sections: list[int]
    size: tuple[int, int]
    pixel_size_um: float
    section_spacing_um: float | None
    files: dict[str, dict[int, str]]
    """For each channel, the file that became each section."""
    markers: dict[str, MarkerStatus]
    next_step: str


@dataclass(frozen=True)
class ProjectStatus:
    brains: list[BrainStatus]
    detectors: dict[str, str]
    """Each marker's current generation."""
    next_step: str


def project_status(project: Project) -> ProjectStatus:
    """Return each brain's sections, candidates and labels, and what to do next."""
    with LabelStore(project.labels_url) as store, store.reading() as connection:
        steps_and_brains = [
            _brain_status(project, project.brain(name, unfinished=True), connection)
            for name in project.brain_names()
        ]
    first = min(steps_and_brains, key=lambda pair: pair[0], default=None)
    next_step = first[1].next_step if first else "Add a brain: `ngcellboost add BRAIN --signal FOLDER`."
    return ProjectStatus([brain for _, brain in steps_and_brains], current_names(project), next_step)


def _brain_status(project: Project, brain: Brain, connection: sa.Connection) -> tuple[int, BrainStatus]:
    record = brain.record
    channels = {
        name: _marker_status(project, brain, name, connection) for name in record.channels if record.finished
    }
    markers = {name: status for name, status in channels.items() if name != COUNTERSTAIN or status.counts}
    # A further channel needs no work until someone has sought cells in it.
    steps = [
        _next_step(brain.name, name, status)
        for name, status in markers.items()
        if status.counts or name == SIGNAL or SIGNAL not in markers
    ]
    if not record.finished:
        steps = [(0, f"Adding {brain.name} has not finished: wait, or run the same `ngcellboost add` again.")]
    rank, step = min(steps) if steps else (9, _structures_step(project, brain))
    # Outlines are tied to the counterstain, so it is listed while some of them wait to be kept.
    markers |= {name: status for name, status in channels.items() if status.set_aside}
    files = {
        name: {n: image.file for n, image in channel.sections.items()}
        for name, channel in record.channels.items()
    }
    return rank, BrainStatus(
        brain.name,
        record.finished,
        brain.sections,
        brain.size,
        record.pixel_size_um,
        record.section_spacing_um,
        files,
        markers,
        step,
    )


def _structures_step(project: Project, brain: Brain) -> str:
    """What to do with a brain that has only a counterstain."""
    if Classifiers.find(project) is None:
        return (
            f"To find cells in {brain.name}, add its --signal channel. To find structures, outline some "
            "in `ngcellboost serve`, and run `ngcellboost structures train`."
        )
    if Maps.find(brain) is None:
        return f"Map the structures: `ngcellboost structures detect {brain.name}`."
    return f"Confirm or dispute the structures proposed for {brain.name} in `ngcellboost serve`."


def _marker_status(project: Project, brain: Brain, marker: str, connection: sa.Connection) -> MarkerStatus:
    detections, detector = Detections.find(brain, marker), Detector.current(project, marker)
    since = detector.record.trained_at if detector else 0
    group = (entries.c.section, entries.c.pixels, entries.c.kind)
    query = (
        sa.select(*group, sa.func.count(), sa.func.count().filter(entries.c.created_at > since))
        .join_from(entries, annotators)
        .where(entries.c.brain == brain.name, entries.c.marker == marker)
        .where(entries.c.kind.in_(POINTS + AREAS + OUTLINES), ~annotators.c.machine, stands())
        .group_by(*group)
    )
    valid = valid_pixels(connection, brain.name, marker, brain.pixels(marker))
    labels, new_labels, set_aside = dict.fromkeys(map(str, POINTS), 0), 0, 0
    for section, pixels, kind, count, new in connection.execute(query):
        if (section, pixels) not in valid:
            set_aside += count
        elif kind in labels:
            labels[kind] += count
            new_labels += new
    if detections is None:
        return MarkerStatus({}, None, False, (), labels, new_labels, set_aside)
    found = detections.record
    method = Method.current(project, marker, found.recipe.preset)
    scorer = method.detector_for(brain, marker)
    up_to_date = detections.matches(brain) and (found.recipe, found.generation) == (
        method.recipe,
        scorer and scorer.name,
    )
    audits = tuple(
        task.kind.value
        for task in read_tasks(connection, brain=brain.name, marker=marker, generation=found.generation)
        if task.kind in (TaskKind.QUALITY, *SWEEPS)
        and task.seed is not None
        and connection.scalar(sa.select(sa.exists().where(task.answers())))
    )
    return MarkerStatus(
        detections.counts, found.generation, up_to_date, found.skipped, labels, new_labels, set_aside, audits
    )


def _next_step(brain: str, marker: str, status: MarkerStatus) -> tuple[int, str]:
    option = "" if marker == SIGNAL else f" --marker {marker}"
    if not status.up_to_date:
        verb = "Update" if status.counts else "Find"
        return 1, f"{verb} the candidates: `ngcellboost detect {brain}{option}`."
    if status.generation is None and status.labels[Kind.CELL] and status.new_labels >= FIRST_LABELS:
        return 2, f"Train a detector: `ngcellboost train{option}`."
    if status.generation is None:
        return 3, "Teach a detector in `ngcellboost serve`, or bring labels with `ngcellboost labels import`."
    # Training would end an audit that is under way, so from then on its verdict decides.
    if status.new_labels >= 50 and not status.audits:
        return 4, f"Learn from {status.new_labels:,} new labels: `ngcellboost train{option}`."
    positive, unsure = (status.counts.get(name, 0) for name in ("positive", "unsure"))
    if unsure > max(MANY_UNSURE, UNSURE_PER_POSITIVE * positive) and not status.audits:
        return 4, (
            f"Review about 200 of the unsure in `ngcellboost serve`, then run `ngcellboost train{option}`: "
            f"{status.generation} is unsure of {unsure:,} candidates and sure of only {positive:,} cells."
        )
    report = f"`ngcellboost report {brain}{option}`"
    if TaskKind.QUALITY not in status.audits:
        return (
            5,
            f"Audit {brain} with a quality control task in `ngcellboost serve`; {report} has the counts so far.",
        )
    if not SWEEPS.keys() & status.audits:
        return (
            6,
            f"Search {brain} for misses in random fields in `ngcellboost serve`; {report} says how many.",
        )
    return 7, f"See whether {brain} is done with {report}, then write its cells with `ngcellboost export`."
