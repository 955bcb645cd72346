"""What the benchmarks share: the outside data, whole-process timing, and the table that they print."""

import contextlib
import importlib.util
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

SHARED = Path(__file__).resolve().parents[2] / "shared"
# Generated sections take minutes to make, so they are kept between runs.
CACHE = Path(os.environ.get("NGCELLBOOST_BENCH", Path(tempfile.gettempdir(), "ngcellboost-bench")))


def shared(path):
    if not (SHARED / path).exists():
        sys.exit(f"Skipped: this benchmark needs ../shared/{path}")
    return SHARED / path


def bench_module(name):
    spec = importlib.util.spec_from_file_location(name, shared(f"bench/{name}.py"))
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def sections(**options):
    """Return a folder that make_sections.py has filled, given its options."""
    folder = CACHE / "-".join(f"{name}{value}" for name, value in options.items())
    if not (folder / "truth.csv").exists():
        flags = [f"--{name}={value}" for name, value in options.items()]
        subprocess.run(
            [sys.executable, shared("bench/make_sections.py"), folder, *flags], check=True, stdout=sys.stderr
        )
    return folder


def scratch():
    CACHE.mkdir(parents=True, exist_ok=True)
    return tempfile.TemporaryDirectory(dir=CACHE)


def ours(project, *arguments):
    return [sys.executable, "-m", "ngcellboost", "-C", project, *arguments]


def add_command(project, name, folder):
    channels = ["--signal", folder / "signal", "--counterstain", folder / "counterstain"]
    return ours(project, "add", name, *channels, "--pixel-size", 0.325, "--section-spacing", 20)


def seconds(command):
    """Return the wall time of a whole process."""
    started = time.perf_counter()
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return time.perf_counter() - started


@dataclass
class Usage:
    seconds: float
    peak_mb: float


def usage(command):
    """Return the wall time, and the peak resident memory of a process and its children together."""
    started, peak = time.perf_counter(), 0
    process = psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        with contextlib.suppress(psutil.Error):
            peak = max(peak, sum(p.memory_info().rss for p in [process, *process.children(recursive=True)]))
        time.sleep(0.02)
    if process.returncode:
        sys.exit(f"Failed: {command}")
    return Usage(time.perf_counter() - started, peak / 1e6)


def read_through(*folders):
    """Read every file once, which also puts it in the page cache. Return the seconds and the bytes."""
    started, total, buffer = time.perf_counter(), 0, bytearray(1 << 20)
    for path in (path for folder in folders for path in folder.rglob("*") if path.is_file()):
        with path.open("rb", buffering=0) as file:
            while count := file.readinto(buffer):
                total += count
    return time.perf_counter() - started, total


def report(name, value, *, at_least=None, at_most=None, note=""):
    target = (
        f"at least {at_least:g}"
        if at_least is not None
        else f"at most {at_most:g}"
        if at_most is not None
        else ""
    )
    met = (at_least is None or value >= at_least) and (at_most is None or value <= at_most)
    print(f"{name:<62}{value:>9.3f}  {target:<14}{'' if met else 'MISSED  '}{note}", flush=True)
