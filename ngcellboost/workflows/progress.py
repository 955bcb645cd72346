"""Show how far a long job is: a bar on a terminal, and plain lines in a log."""

import logging
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

log = logging.getLogger(__name__)
SECONDS_BETWEEN_LINES = 10

Advance = Callable[[float], None]


@contextmanager
def progress(title: str, total: float, unit: str) -> Iterator[Advance]:
    """Yield a function that any thread may call with the amount of work that it has just done."""
    started = last_line = time.monotonic()
    done = 0.0
    lock = threading.Lock()

    def state() -> str:
        rate = done / max(time.monotonic() - started, 1e-6)
        left = timedelta(seconds=round(max(total - done, 0) / rate)) if rate else "?"
        return f"{done:,.0f} of {total:,.0f} {unit}, {rate:,.1f} a second, {left} left"

    def write_line() -> None:
        nonlocal last_line
        if time.monotonic() - last_line >= SECONDS_BETWEEN_LINES:
            last_line = time.monotonic()
            log.info("%s: %s", title, state())

    def advance(amount: float) -> None:
        nonlocal done
        with lock:
            done += amount
            show()

    if not (total and log.isEnabledFor(logging.INFO) and sys.stderr.isatty()):
        show = write_line
        yield advance
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn

    columns = (TextColumn(text, markup=False) for text in ("{task.description}", "{task.fields[state]}"))
    with Progress(
        SpinnerColumn(),
        next(columns),
        BarColumn(20),
        next(columns),
        console=Console(stderr=True),
        transient=True,
    ) as bar:
        task = bar.add_task(title, total=total, state="")

        def move_bar() -> None:
            bar.update(task, completed=done, state=state())

        show = move_bar
        yield advance
