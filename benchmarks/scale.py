"""Memory on a full-size section, and how time and memory grow with the brain.

python benchmarks/scale.py [memory] [growth] [candidates] [crowd]
"""

import shutil
import sys
import time
from pathlib import Path
from unittest import mock

import cv2
import numpy as np
import psutil
import tifffile
from measuring import Usage, add_command, ours, read_through, report, scratch, sections, usage
from review_project import Caller, Seat, Server, chromium

from ngcellboost.project.brain import Brain, BrainRecord, Channel, SectionImage
from ngcellboost.project.detections import Detections
from ngcellboost.workflows import detect
from ngcellboost.workflows.demo import make_demo
from precomputed.pyramid import create_image

WIDTH, HEIGHT = 60_000, 30_000
CHANNELS = ("signal", "counterstain")


def mosaic(folder, repeats, compression=None):
    """Write one section that is a benchmark section repeated, without holding it in memory."""
    for channel in CHANNELS:
        part = tifffile.imread(sections(sections=12) / channel / "000.tif")
        shape = (repeats * part.shape[0], repeats * part.shape[1])
        strips = (np.tile(part[top : top + 16], repeats) for top in range(0, len(part), 16))
        if compression:
            # Every row of the mosaic has the same strips, so they are encoded once.
            strips = list(map(tifffile.TIFF.COMPRESSORS[5], strips)) * repeats
        else:
            strips = (
                np.tile(part[top : top + 16], repeats).tobytes()
                for top in [*range(0, len(part), 16)] * repeats
            )
        (folder / channel).mkdir(parents=True)
        options = {
            "shape": shape,
            "dtype": "uint16",
            "rowsperstrip": 16,
            "compression": compression,
            "bigtiff": True,
        }
        tifffile.imwrite(folder / channel / "000.tif", iter(strips), **options)
    return folder


def add_and_detect(root, folder):
    read_through(folder)
    steps = {"add": add_command(root, "b", folder)}
    steps |= {
        f"detect --preset {name}": ours(root, "detect", "--preset", name) for name in ("paper", "default")
    }
    used = {}
    for name, command in steps.items():
        used[name] = usage(command)
        read_through(root)
    shutil.rmtree(root)
    return used


def compare(what, small, large):
    for name, one in small.items():
        note = f"{one.seconds:.1f} to {large[name].seconds:.1f} s; {one.peak_mb:.0f} to {large[name].peak_mb:.0f} MB"
        report(f"{name}: time with {what}", large[name].seconds / one.seconds, at_most=10, note=note)


def memory(scratch):
    for compression in (None, "lzw"):
        used = add_and_detect(scratch / "p", mosaic(scratch / "scan", 3, compression))
        shutil.rmtree(scratch / "scan")
        for name, one in used.items():
            title = f"{name}: GB on one full section, {compression or 'plain'}"
            report(title, one.peak_mb / 1000, at_most=2, note=f"{one.seconds:.1f} s")
        if not compression:
            compare("nine times the area", add_and_detect(scratch / "p", mosaic(scratch / "small", 1)), used)


def growth(scratch):
    used = []
    for count in (2, 20):
        for channel in CHANNELS:
            (scratch / str(count) / channel).mkdir(parents=True)
            for number in range(count):
                source = sections(sections=12) / channel / f"{number % 4:03}.tif"
                (scratch / str(count) / channel / f"{number:03}.tif").hardlink_to(source)
        used.append(add_and_detect(scratch / "p", scratch / str(count)))
    compare("ten times the sections", *used)


def blank_brain(project, count, size, make_table):
    """Add a black brain "b", and detect in it with `make_table` standing in for the pixels."""
    image = SectionImage(file="", stamp="", pixels="", width=size[0], height=size[1], low=0, high=1000)
    images = {number: image.model_copy(update={"pixels": str(number)}) for number in range(count)}
    channels = dict.fromkeys(CHANNELS, Channel(dtype="uint16", sections=images))
    record = BrainRecord(pixel_size_um=0.325, section_spacing_um=20, channels=channels, finished=True)
    brain = Brain(project.root / "brains" / "b", record)
    for channel in CHANNELS:
        create_image(brain.volume_folder(channel), (count, *size[::-1]), "uint16", brain.voxel_size_um)
    brain.save()
    with mock.patch.object(
        detect, "section_candidates", lambda images, _: make_table(images["signal"].section)
    ):
        detect.detect(project, "b")
    return brain


def demo_rows(project, name, count):
    """Draw candidates of one class from the demo, so that their scores are real."""
    found = Detections.open(project.brain("demo"), "signal")
    return (
        found.candidates(2)
        .filter(found.scores(2)["class"] == name)
        .sample(count, with_replacement=True, seed=0)
    )


def whole_brain(root, count):
    project = make_demo(root, sections=6)
    rows = demo_rows(project, "negative", 41_800).vstack(demo_rows(project, "positive", 2200))
    rows = rows.vstack(demo_rows(project, "unsure", 445))

    def make_table(section):
        x, y = (np.random.default_rng(section).random((2, len(rows))) * [[WIDTH - 1], [HEIGHT - 1]]).round(2)
        return rows.with_columns(x=x, y=y).sort("y")

    folder = blank_brain(project, count, (WIDTH, HEIGHT), make_table).marker_folder("signal")
    used = {}
    for name, stale in (("rescoring and layers", ["scores", "layers"]), ("layers", ["layers"])):
        for part in stale:
            shutil.rmtree(folder / part)
        used[name] = usage(ours(root, "detect", "b"))
    used["export"] = usage(ours(root, "export", "b", root / "cells.csv"))
    used["status"] = usage(ours(root, "status"))
    with Server(project) as server, chromium() as browser:
        call, seat = Caller(server, "ana"), Seat(browser, server.invite("ben"))
        for name, work in {
            "drawing a sample": lambda: call("api/tasks", {"brain": "b", "kind": "quality"}),
            "drawing fields": lambda: call("api/tasks", {"brain": "b", "kind": "search"}),
            "opening the viewer": lambda: seat.open(brain="b").drawn(),
        }.items():
            started = time.perf_counter()
            work()
            used[name] = Usage(
                time.perf_counter() - started, psutil.Process(server.process.pid).memory_info().rss / 1e6
            )
    shutil.rmtree(root)
    return used


def candidates(scratch):
    compare(
        "2 to 20 million candidates", whole_brain(scratch / "small", 45), whole_brain(scratch / "large", 450)
    )


PAN = """async (step) => {
  const start = performance.now();
  for (let i = 0; i < 40; i++) {
    const [x, y, z] = viewer.position.value;
    viewer.position.value = Float32Array.of(x + step, y, z);
    await new Promise(requestAnimationFrame);
  }
  return (performance.now() - start) / 40;
}"""


def crowd(scratch):
    """One section with 200,000 positives on a grid, so that those on the screen can be counted."""
    project = make_demo(scratch / "p", sections=6)
    y, x = np.mgrid[:400, :500].reshape(2, -1) * 60.0 + 30
    rows = demo_rows(project, "positive", len(x)).with_columns(x=x, y=y, radius_px=5.0)
    blank_brain(project, 1, (30_000, 24_000), lambda _: rows)
    with Server(project) as server, chromium() as browser:
        seat = Seat(browser, server.invite("ana")).open(brain="b")
        for name, zoom in (("whole", 40), ("zoomed in", 3)):
            seat.look_at(0, 15_000, 12_000, zoom=zoom)
            middle = seat.centre()
            clip = {"x": middle[0] - 200, "y": middle[1] - 200, "width": 400, "height": 400}
            picture = (
                cv2.imdecode(np.frombuffer(seat.page.screenshot(clip=clip), np.uint8), cv2.IMREAD_GRAYSCALE)
                > 40
            )
            if zoom == 3:
                shown = cv2.connectedComponents(picture.astype(np.uint8))[0] - 1
                report(
                    "200,000 points: share shown once zoomed in",
                    shown / (400 * zoom / 60) ** 2,
                    at_least=1,
                    at_most=1,
                )
            else:
                covered = picture.reshape(10, 40, 10, 40).any(axis=(1, 3)).mean()
                report("200,000 points: share of their area marked, zoomed out", covered, at_least=1)
            frame_ms = seat.page.evaluate(PAN, 5 * zoom)
            seat.press("i")
            note = f"{seat.page.evaluate(PAN, -5 * zoom):.0f} ms with the markers hidden"
            seat.press("i")
            report(f"200,000 points: ms a frame while panning, {name}", frame_ms, note=note)


if __name__ == "__main__":
    for part in sys.argv[1:] or ["memory", "growth", "candidates", "crowd"]:
        with scratch() as folder:
            globals()[part](Path(folder))
