"""Tell an annotator at work when the answer is clear, so that they may stop.

It does not say which way: that could sway the verdicts of a blind task.
"""

import threading
import time

from ngcellboost.audit.rates import Answer, answer, wrong_positives
from ngcellboost.labels.schema import SWEEPS, TaskKind
from ngcellboost.workflows.counting.audit import audit_brain
from ngcellboost.workflows.counting.samples import checked_positives
from ngcellboost.workflows.counting.survey import scorer_of
from ngcellboost.workflows.review import task_of
from ngcellboost.workflows.workbench import Workbench

IDLE_TIMES = 10
"""A sweep's answer takes a whole audit, so the server rests this many times as long between two."""


class Outlook:
    """Threads may share it."""

    def __init__(self) -> None:
        self._auditing = threading.Lock()
        self._sweeps: dict[tuple[str, str, str], tuple[float, bool]] = {}

    def of(self, bench: Workbench, uid: str) -> str:
        """Return "clear", "open", "outdated" if the detector has changed, or "none" if the task audits nothing."""
        task = task_of(bench, uid)
        if task.kind not in (TaskKind.QUALITY, *SWEEPS) or task.seed is None or task.generation is None:
            return "none"
        subject, tolerances = bench.subject(task.brain, task.marker), bench.project.settings.tolerances
        detector = scorer_of(bench.project, subject.detections) if subject.detections else None
        if detector is None or detector.name != task.generation:
            return "outdated"
        if task.kind in SWEEPS:
            return "clear" if self._misses_clear(bench, task.brain, task.marker, task.generation) else "open"
        with bench.store.reading() as connection:
            rate = wrong_positives(checked_positives(connection, subject, detector))
        return "open" if answer(rate, tolerances.wrong_positives) is Answer.REVIEW else "clear"

    def _misses_clear(self, bench: Workbench, brain: str, marker: str, generation: str) -> bool:
        due, clear = self._sweeps.get((brain, marker, generation), (0, False))
        started = time.monotonic()
        if started < due or not self._auditing.acquire(blocking=False):
            return clear
        try:
            clear = audit_brain(bench, brain, marker).decision.checks["missed_cells"] is not Answer.REVIEW
            ended = time.monotonic()
            self._sweeps[brain, marker, generation] = ended + IDLE_TIMES * (ended - started), clear
        finally:
            self._auditing.release()
        return clear
