"""Run one long command at a time for the pages, in a process of its own so that no key waits for it."""

import os
import subprocess
import sys
import threading
import time
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from ngcellboost.errors import BusyError
from ngcellboost.project.names import SIGNAL, checked_name
from ngcellboost.project.settings import StrictModel

NICENESS = 10


class JobRequest(StrictModel):
    command: Literal["train", "detect", "use", "structures"]
    brain: str | None = None
    marker: str = SIGNAL
    generation: str = Field("G1", pattern=r"^G\d+$")

    def describe(self) -> tuple[str, list[str]]:
        """Return a title, and the command line's arguments."""
        if self.command == "structures":
            return "Training", ["structures", "train", f"--detect={checked_name(self.brain or '', 'brain')}"]
        marker = f"--marker={checked_name(self.marker, 'channel')}"
        return {
            "train": ("Training", ["train", marker]),
            "detect": ("Finding candidates", ["detect", marker]),
            "use": (f"Rescoring with {self.generation}", ["detectors", "use", self.generation]),
        }[self.command]


class Job:
    def __init__(self, root: Path, request: JobRequest, annotator: str) -> None:
        self.title, arguments = request.describe()
        self.annotator, self.started_at = annotator, time.time()
        self.ended_at: float | None = None
        self.messages: deque[str] = deque(maxlen=1)
        self.result: list[str] = []
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "ngcellboost", "-C", str(root), *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
        )
        with suppress(AttributeError, OSError):  # Windows has no such call.
            os.setpriority(os.PRIO_PROCESS, self.process.pid, NICENESS)
        self.follower = threading.Thread(target=self._follow, daemon=True)
        self.follower.start()

    def _follow(self) -> None:
        with self.process as process:
            assert process.stderr is not None
            assert process.stdout is not None
            for line in filter(str.strip, process.stderr):
                self.messages.append(line.strip())
            self.result = [line.strip() for line in process.stdout]
        self.ended_at = time.time()


class Jobs:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._last: Job | None = None
        self._starting = threading.Lock()

    def start(self, request: JobRequest, annotator: str) -> None:
        with self._starting:
            if self._last and self._last.ended_at is None:
                raise BusyError(f"{self._last.title} is under way: wait for it to end.")
            self._last = Job(self._root, request, annotator)

    def state(self) -> dict[str, Any] | None:
        """Return how the last job is doing, or how it ended."""
        if (job := self._last) is None:
            return None
        ended_at = job.ended_at
        return {
            "title": job.title,
            "annotator": job.annotator,
            "started_at": job.started_at,
            "seconds": (ended_at or time.time()) - job.started_at,
            "state": "running" if ended_at is None else "failed" if job.process.returncode else "done",
            "message": "".join(job.messages).removeprefix("Error: "),
            "result": job.result,
        }

    def stop(self) -> None:
        if self._last:
            self._last.process.terminate()
            self._last.follower.join(5)
