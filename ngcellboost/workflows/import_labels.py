"""Import a file of points into the label store: all of it, or nothing."""

import hashlib
import logging
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import polars as pl
import sqlalchemy as sa

from ngcellboost.errors import InputError
from ngcellboost.formats.points import read_points
from ngcellboost.labels.log import Entry, append, new_uid, register_annotator, stands
from ngcellboost.labels.schema import Kind, entries
from ngcellboost.labels.store import LabelStore
from ngcellboost.project.brain import Brain
from ngcellboost.project.folder import Project
from ngcellboost.project.names import SIGNAL

log = logging.getLogger(__name__)


def import_labels(
    project: Project,
    name: str,
    path: Path | str,
    annotator: str,
    *,
    is_cell: bool | None = None,
    complete: bool = False,
    machine: bool = False,
    marker: str = SIGNAL,
) -> int:
    """Store a file's points under an annotator's name, and return how many were new.

    `is_cell` is the class of all the points. `complete` says that the file lists every cell of the
    sections that it touches. `machine` marks another program's detections, which are not verdicts.
    """
    path, brain = Path(path), project.brain(name)
    points = read_points(path)
    if points.is_empty():
        raise InputError(f"{path} holds no points: check that it is the right file.")
    if complete and is_cell is False:
        raise InputError(
            "--complete is for a list of cells, and --as not-cell says there are none: drop one."
        )
    if is_cell is not None or "is_cell" not in points.columns:
        if is_cell is None and not (complete or machine):
            raise InputError(
                f"{path} does not say what its points are: give --as cell, --as not-cell or --complete."
            )
        points = points.with_columns(is_cell=is_cell is not False)
    _check_positions(points, brain, marker, path)

    pixels = [brain.pixels(marker)[n] for n in points["section"].unique().sort()]
    digest = hashlib.sha256(repr((name, marker, annotator, complete, pixels)).encode())
    digest.update(points.select("x", "y", "section", "is_cell").sort(pl.all()).write_csv().encode())
    # The batch is named by its content, to know it again, and by a random part, as it may have been withdrawn.
    content = digest.hexdigest()[:24]
    with LabelStore(project.labels_url) as store, store.writing() as connection:
        register_annotator(connection, annotator, machine=machine)
        same = sa.select(entries.c.id).where(entries.c.batch.between(content, content + "g"), stands())
        if connection.scalar(same.limit(1)):
            log.info("%s has been imported before, so nothing was added.", path)
            return 0
        append(
            connection,
            _entries(points, brain, marker, annotator, content + new_uid()[:8], path.name, complete),
        )
    log.info("Imported %s points in %d sections as %s.", f"{len(points):,}", len(pixels), annotator)
    return len(points)


def _check_positions(points: pl.DataFrame, brain: Brain, marker: str, path: Path) -> None:
    images = brain.channel(marker).sections
    if absent := sorted(set(points["section"].unique()) - images.keys()):
        raise InputError(
            f"{path} has points in section {absent[0]}, which {brain.name} does not have "
            f"(it has {len(images)} sections from {min(images)} to {max(images)}): check the brain and the numbering."
        )
    width, height = (
        pl.col("section").replace_strict({n: getattr(image, edge) for n, image in images.items()})
        for edge in ("width", "height")
    )
    outside = points.filter(~(pl.col("x").is_between(-0.5, width) & pl.col("y").is_between(-0.5, height)))
    if len(outside):
        x, y, section = outside.select("x", "y", "section").row(0)
        raise InputError(
            f"{len(outside)} points of {path} lie outside their section, such as x={x:g}, y={y:g} in section "
            f"{section} of {images[section].width} x {images[section].height}: give x and y in full-resolution pixels."
        )


def _entries(
    points: pl.DataFrame, brain: Brain, marker: str, annotator: str, batch: str, note: str, complete: bool
) -> Iterator[Entry]:
    images = brain.channel(marker).sections
    entry = partial(Entry, annotator=annotator, brain=brain.name, marker=marker, batch=batch, note=note)
    for index, (x, y, section, is_cell) in enumerate(
        points.select("x", "y", "section", "is_cell").iter_rows()
    ):
        kind = Kind.CELL if is_cell else Kind.NOT_CELL
        yield entry(
            uid=f"{batch}-{index:08}", kind=kind, section=section, pixels=images[section].pixels, x=x, y=y
        )
    for section in points["section"].unique().sort() if complete else ():
        image = images[section]
        yield entry(
            kind=Kind.COVERED,
            section=section,
            pixels=image.pixels,
            x=-0.5,
            y=-0.5,
            width=image.width,
            height=image.height,
        )
