"""What the home page shows: the brains, their tasks, and the detectors."""

from collections import Counter
from dataclasses import asdict
from typing import Any

import sqlalchemy as sa

from ngcellboost.labels import tokens
from ngcellboost.labels.lookups import set_aside
from ngcellboost.labels.tasks import progress, read_tasks
from ngcellboost.project.detectors import current_names
from ngcellboost.project.folder import Project
from ngcellboost.workflows.annotators import with_access
from ngcellboost.workflows.generations import describe, generations
from ngcellboost.workflows.status import BrainStatus, project_status
from ngcellboost.workflows.workbench import Workbench


def overview(bench: Workbench) -> dict[str, Any]:
    status = project_status(bench.project)
    with bench.store.reading() as connection:
        return {
            "name": bench.project.root.name,
            "next_step": status.next_step,
            "brains": [_brain(bench, connection, brain) for brain in status.brains],
            "annotators": with_access(connection),
            "detectors": detector_list(bench.project),
        }


def detector_list(project: Project) -> list[dict[str, Any]]:
    """Return the generations, newest first, each with its comparison with the one before."""
    current = current_names(project).values()
    return [
        {
            "name": detector.name,
            "marker": detector.record.marker,
            "trained_at": detector.record.trained_at,
            "current": detector.name in current,
            "worse": bool(detector.record.worse_on),
            "description": describe(detector),
        }
        for detector in reversed(generations(project))
    ]


def _brain(bench: Workbench, connection: sa.Connection, status: BrainStatus) -> dict[str, Any]:
    shown = {name: value for name, value in vars(status).items() if name not in ("files", "markers")}
    markers = {name: asdict(marker) for name, marker in status.markers.items()}
    for name, marker in markers.items():
        waiting = Counter[int]()
        if marker["set_aside"]:
            pixels = bench.brain(status.name).pixels(name)
            for (section, _), count in set_aside(connection, status.name, name, pixels).items():
                waiting[section] += count
        marker["set_aside"] = dict(sorted(waiting.items()))
    return shown | {
        "channels": list(status.files),
        "markers": markers,
        "tasks": [
            asdict(task) | asdict(progress(connection, task))
            for task in read_tasks(connection, brain=status.name)
        ],
        "read_only": [vars(grant) for grant in tokens.grants(connection) if grant.brain == status.name],
    }
