"""Stage an audit: give a project a brain with made-up detections, and answer its tasks from the truth."""

import numpy as np
import polars as pl

from ngcellboost.cells.pairing import match_points
from ngcellboost.labels.log import Entry, append, register_annotator
from ngcellboost.labels.schema import SWEEPS, Kind
from ngcellboost.labels.tasks import read_items
from ngcellboost.project.brain import Brain, BrainRecord, Channel, SectionImage
from ngcellboost.project.derived import table_path, write_table
from ngcellboost.project.detections import CLASSES, Detections, DetectionsRecord, SectionDetections
from ngcellboost.project.detectors import Detector
from ngcellboost.workflows.tasks import TaskRequest, create_task
from precomputed.pyramid import create_image

SCORES = {"positive": 4.0, "unsure": 0.0, "negative": -6.0}


def stage_brain(project, name, sections, size, *, pixel_size_um=1.0, spacing_um=20.0, channels=("signal",)):
    """Add a brain whose images are black."""
    images = {
        n: SectionImage(
            file=f"{n}.tif", stamp="", pixels=f"p{n}", width=size[0], height=size[1], low=0, high=1
        )
        for n in sections
    }
    record = BrainRecord(
        pixel_size_um=pixel_size_um,
        section_spacing_um=spacing_um,
        channels=dict.fromkeys(channels, Channel(dtype="uint16", sections=images)),
        finished=True,
    )
    brain = Brain(project.root / "brains" / name, record)
    for channel in channels:
        create_image(
            brain.volume_folder(channel), (max(sections) + 1, *size[::-1]), "uint16", brain.voxel_size_um
        )
    brain.save()
    return brain


def stage_detections(project, brain, candidates, *, marker="signal", generation="G1", features=()):
    """Store candidates, given by x, y, section and class, as if a generation had scored them."""
    recipe, rng = Detector.open(project, generation).record.recipe, np.random.default_rng(0)
    noise = pl.Series(rng.uniform(-1, 1, len(candidates)))
    candidates = candidates.with_columns(
        pl.col("class").cast(pl.Enum([*CLASSES, "unscored"])),
        radius_px=recipe.cell_radius_um / brain.pixel_size_um,
        strength=1.0,
        score=pl.col("class").replace_strict(SCORES) + noise,
        spread=noise.abs(),
    ).cast(dict.fromkeys(("x", "y"), pl.Float64) | dict.fromkeys(("strength", "score", "spread"), pl.Float32))
    folder, key = brain.marker_folder(marker), f"{generation}-{rng.integers(2**31)}-{len(candidates)}"
    tables, sections = candidates.partition_by("section", as_dict=True), {}
    for number, pixels in brain.pixels(marker).items():
        own = tables.get((number,), candidates.clear())
        scores = own.select("x", "y", "radius_px", "strength", "score", "spread", "class")
        write_table(table_path(folder, "scores", number, key), scores)
        measured = own.select("x", "y", "radius_px", *(pl.col("score").alias(name) for name in features))
        write_table(table_path(folder, "candidates", number, key), measured)
        counts = dict(own["class"].value_counts().rows())
        sections[number] = SectionDetections(pixels=pixels, candidates=key, scores=key, counts=counts)
    Detections(
        folder, DetectionsRecord(recipe=recipe, generation=generation, sections=sections, layers=key)
    ).publish(None)


def do_task(bench, brain, truth, kind, *, annotator="simulated", first=None, **request):
    """Create a task and answer it, or its `first` items."""
    task = create_task(bench, TaskRequest(brain=brain, kind=kind, **request))
    answer(bench, task, truth, annotator, first)
    return task


def answer(bench, task, truth, annotator="simulated", first=None):
    """Answer as someone would for whom `truth` lists the cells, by x, y and section."""
    subject = bench.subject(task.brain, task.marker)
    with bench.store.reading() as connection:
        items = read_items(connection, task.uid, range(task.size)[:first])
    cells, said = truth.partition_by("section", as_dict=True), []
    for number in sorted({item["section"] for item in items}):
        true = cells.get((number,), truth.clear()).select("x", "y").to_numpy().astype(float)
        here = [item for item in items if item["section"] == number]
        for item, fields in (_sweep if task.kind in SWEEPS else _verdicts)(subject, task, here, true):
            about = {
                "brain": task.brain,
                "marker": task.marker,
                "generation": task.generation,
                "task": task.uid,
            }
            place = {name: item[name] for name in ("section", "pixels", "item")}
            said.append(
                Entry(annotator=annotator, deciding=task.kind == "disagreements", **about, **place, **fields)
            )
    with bench.store.writing() as connection:
        register_annotator(connection, annotator)
        append(connection, said)


def _verdicts(subject, task, items, true):
    cells = _claimed(subject, items[0]["section"], true)[0]
    for item in items:
        near = len(cells) and np.hypot(*(cells - (item["x"], item["y"])).T).min() < 0.01
        place = {name: item[name] for name in ("x", "y", "radius_px")}
        yield item, {"kind": Kind.CELL if near else Kind.NOT_CELL, "seconds": 2.0 + item["item"] % 3, **place}


def _sweep(subject, task, items, true):
    marks = true if task.kind == "unaided" else _claimed(subject, items[0]["section"], true)[1]
    for item in items:
        box = {name: item[name] for name in ("x", "y", "width", "height")}
        offsets = marks - (box["x"], box["y"])
        inside = marks[((offsets >= 0) & (offsets < (box["width"], box["height"]))).all(axis=1)]
        yield from ((item, {"kind": Kind.CELL, "x": x, "y": y}) for x, y in inside.tolist())
        yield item, {"kind": SWEEPS[task.kind], "seconds": 3.0 + 5 * len(inside), **box}


def _claimed(subject, section, true):
    """Return the detections that are cells, and the cells that have no detection. A cell has one at most."""
    shown = subject.detections.scores(section).filter(pl.col("class") != "negative").select("x", "y")
    shown = shown.to_numpy().astype(float)
    partner = match_points(true, shown, subject.cell_radius_px)
    return shown[partner[partner >= 0]], true[partner < 0]
