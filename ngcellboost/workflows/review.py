"""Hand a task's items to an annotator, and say how far the task is."""

from dataclasses import asdict
from typing import Annotated, Any

import sqlalchemy as sa
from pydantic import Field

from ngcellboost.labels import queue
from ngcellboost.labels.log import valid_pixels
from ngcellboost.labels.tasks import Task, answered, progress, read_items, read_task
from ngcellboost.project.settings import StrictModel
from ngcellboost.workflows.workbench import Workbench

ItemNumber = Annotated[int, Field(ge=0, lt=2**31)]
TRAIL = 200
"""How many answers an annotator can go back through after opening a page."""
PLACE = ("item", "section", "x", "y", "radius_px", "width", "height")
"""All that a page learns of an item: neither its score nor its stratum."""


class Wish(StrictModel):
    holding: tuple[ItemNumber, ...] = Field((), max_length=10_000)
    """The items that the page has and the store has no answer to."""
    count: int = Field(0, ge=0, le=32)
    after: int = Field(-1, ge=-1, lt=2**31)


def task_of(bench: Workbench, uid: str) -> Task:
    with bench.store.reading() as connection:
        return read_task(connection, uid)


def next_items(bench: Workbench, uid: str, annotator: str, wish: Wish) -> dict[str, Any]:
    """Keep the items that an annotator holds for them, and add more."""
    with bench.store.writing() as connection:
        task = read_task(connection, uid)
        valid = valid_pixels(connection, task.brain, task.marker, bench.brain(task.brain).pixels(task.marker))
        handout = queue.hand_out(
            connection,
            task,
            annotator,
            holding=wish.holding,
            count=wish.count,
            after=wish.after,
            pixels={pixels for _, pixels in valid},
            seconds=60 * bench.project.settings.server.lease_minutes,
        )
        return asdict(handout) | {"new": _places(connection, task, handout.new), "closed": task.closed}


def give_back(bench: Workbench, uid: str, annotator: str, wish: Wish) -> None:
    with bench.store.writing() as connection:
        queue.release(connection, read_task(connection, uid).uid, annotator, wish.holding)


def trail(bench: Workbench, uid: str, annotator: str, linked: int | None = None) -> dict[str, Any]:
    """Return the items that an annotator answered last, with the answers, and the item that a link names."""
    with bench.store.reading() as connection:
        task = read_task(connection, uid)
        answers = answered(connection, task, annotator, TRAIL)
        done = _places(connection, task, list(answers))
        wanted = [linked] if linked is not None and 0 <= linked < (task.size or 0) else []
        return {
            "answered": [item | {"answer": answers[item["item"]]} for item in done],
            "linked": next(iter(_places(connection, task, wanted)), None),
        }


def task_progress(bench: Workbench, uid: str, annotator: str) -> dict[str, int]:
    """Return how many items there are, how many count as done for this annotator, and how many they did."""
    with bench.store.reading() as connection:
        task = read_task(connection, uid)
        found = progress(connection, task)
    own = found.by_annotator.get(annotator, 0)
    return {"size": task.size or 0, "done": found.done if task.overlap == 1 else own, "own": own}


def _places(connection: sa.Connection, task: Task, numbers: list[int]) -> list[dict[str, Any]]:
    return [{name: item[name] for name in PLACE} for item in read_items(connection, task.uid, numbers)]
