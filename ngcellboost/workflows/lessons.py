"""Feed teach tasks: retrain in the background, and add what the teacher asks about as items."""

import threading
from collections import deque
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from ngcellboost.errors import NgcellboostError
from ngcellboost.labels.schema import TaskKind, task_items
from ngcellboost.labels.tasks import Task, extend_task, progress
from ngcellboost.workflows.review import Wish, next_items, task_of
from ngcellboost.workflows.workbench import Workbench

if TYPE_CHECKING:
    from ngcellboost.workflows.teach import Lesson, Teacher

QUESTIONS = 200
"""Enough for a team to go on with while the next lesson is prepared."""


class Course:
    """One teach task. No call waits for training: until a lesson is ready, the last one's questions serve."""

    def __init__(self, bench: Workbench, task: Task) -> None:
        self._bench, self._task = bench, task
        self._teacher: Teacher | None = None
        self._lesson: Lesson | None = None
        self._questions: deque[dict[str, Any]] = deque()
        self._taught_at = 0
        self._problem: str | None = None
        self._learner: threading.Thread | None = None
        self._lock = threading.Lock()

    def next_items(self, annotator: str, wish: Wish) -> dict[str, Any]:
        with self._lock:
            self._learn_if_due()
            learning = self._learning()
            answer = next_items(self._bench, self._task.uid, annotator, wish)
            short = min(wish.count - len(answer["new"]), len(self._questions))
            if short and not answer["closed"]:
                with self._bench.store.writing() as connection:
                    extend_task(connection, self._task.uid, [self._questions.popleft() for _ in range(short)])
                answer = next_items(self._bench, self._task.uid, annotator, wish)
            return answer | {"learning": learning}

    def state(self) -> dict[str, Any]:
        with self._lock:
            self._learn_if_due()
            lesson = self._lesson and {
                name: value for name, value in vars(self._lesson).items() if name != "ask"
            }
            return {"lesson": lesson, "learning": self._learning(), "problem": self._problem}

    def _learning(self) -> bool:
        return self._learner is not None and self._learner.is_alive()

    def _learn_if_due(self) -> None:
        from ngcellboost.cells.teaching import BATCH

        if self._learning():
            return
        with self._bench.store.reading() as connection:
            done = progress(connection, self._task).done
        moved = abs(done - self._taught_at)
        if self._lesson is None or moved >= BATCH or (moved and not self._questions):
            self._learner = threading.Thread(target=self._learn, args=[done], daemon=True)
            self._learner.start()

    def _learn(self, done: int) -> None:
        # The first curve takes four more trainings, which the first questions need not wait for.
        if self._lesson is None:
            self._prepare(done, with_curve=False)
        self._prepare(done, with_curve=True)

    def _prepare(self, done: int, *, with_curve: bool) -> None:
        from ngcellboost.workflows.teach import Teacher

        task = self._task
        try:
            self._teacher = self._teacher or Teacher(self._bench.project, task.brain, task.marker)
            pixels = self._bench.brain(task.brain).pixels(task.marker)
            lesson = self._teacher.lesson(QUESTIONS, with_curve=with_curve)
        except NgcellboostError as error:
            self._teacher, self._problem = None, str(error)
            return
        places = sa.select(task_items.c.section, task_items.c.x, task_items.c.y).filter_by(task=task.uid)
        with self._lock, self._bench.store.reading() as connection:
            asked = {tuple(row) for row in connection.execute(places)}
            rows = (row for row in lesson.ask.to_dicts() if (row["section"], row["x"], row["y"]) not in asked)
            self._questions = deque(row | {"pixels": pixels[row["section"]]} for row in rows)
            self._lesson, self._taught_at, self._problem = lesson, done, None


class Courses:
    """The teach tasks that are in use."""

    def __init__(self, bench: Workbench) -> None:
        self._bench = bench
        self._courses: dict[str, Course] = {}

    def next_items(self, uid: str, annotator: str, wish: Wish) -> dict[str, Any]:
        """As `review.next_items`, for a task of any kind."""
        course = self._course(uid)
        return course.next_items(annotator, wish) if course else next_items(self._bench, uid, annotator, wish)

    def state(self, uid: str) -> dict[str, Any]:
        course = self._course(uid)
        return course.state() if course else {}

    def _course(self, uid: str) -> Course | None:
        task = task_of(self._bench, uid)
        return (
            self._courses.setdefault(uid, Course(self._bench, task)) if task.kind == TaskKind.TEACH else None
        )
