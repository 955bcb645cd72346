"""Import a file of points into the label store: all of it, or nothing."""

import hashlib
import logging
import time
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import sqlalchemy as sa

from ngcellboost.cells.candidates import POSITION
from ngcellboost.cells.pairing import pair_labels
from ngcellboost.errors import InputError
from ngcellboost.formats.choices import Meaning
from ngcellboost.formats.point_files import is_link, read_points, source_name
from ngcellboost.formats.points import Points
from ngcellboost.labels.log import Entry, append, new_uid, register_annotator, stands
from ngcellboost.labels.schema import Kind, entries
from ngcellboost.labels.store import LabelStore
from ngcellboost.project.brain import Brain
from ngcellboost.project.detections import Detections
from ngcellboost.project.folder import Project
from ngcellboost.project.names import SIGNAL
from ngcellboost.workflows.history import import_history, is_history
from ngcellboost.workflows.imports import short_id
from ngcellboost.workflows.plurals import counted
from ngcellboost.workflows.point_checks import checked_positions
from ngcellboost.workflows.point_classes import meanings_of
from ngcellboost.workflows.point_positions import Reading, section_numbers

log = logging.getLogger(__name__)

AS_WRITTEN = Reading()
ROWS_AT_ONCE = 50_000


def import_labels(
    project: Project,
    name: str,
    source: Path | str,
    annotator: str | None = None,
    *,
    is_cell: bool | None = None,
    classes: Mapping[str, Meaning] | None = None,
    complete: bool = False,
    machine: bool = False,
    marker: str = SIGNAL,
    reading: Reading = AS_WRITTEN,
) -> int:
    """Store the points of a file or a link under an annotator's name, and return how many were new.

    `classes` says what the file's classes are, and `is_cell` what all other points are. `complete` says that
    the file lists every cell of the sections that it touches. `machine` marks another program's detections,
    which are not verdicts. A history that `labels export` wrote is restored as it is.
    """
    brain, shown = project.brain(name), source_name(source)
    if not is_link(source) and Path(source).is_file() and is_history(source):
        if is_cell is not None or classes or complete or machine or reading != AS_WRITTEN:
            raise InputError(
                f"{shown} is a history, which says itself who said what: import it without options."
            )
        if annotator:
            log.info("%s is a history, so its labels keep their own annotators.", shown)
        return import_history(project, name, source)
    brain.channel(marker)
    found = read_points(source, format=reading.format, columns=reading.columns, decimal=reading.decimal)
    if found.table.is_empty():
        raise InputError(f"{shown} holds no points: check that it is the right file.")
    if annotator is None:
        raise InputError("Labels are kept under the name of whoever made them: give --annotator NAME.")
    if complete and is_cell is False:
        raise InputError(
            "--complete is for a list of cells, and --as not-cell says there are none: drop one."
        )

    own = found if reading.as_given else _rows_of(found, {"brain": name, "annotator": annotator}, shown)
    rest = None if is_cell is None else Meaning.CELL if is_cell else Meaning.NOT_CELL
    kinds = meanings_of(own, shown, classes or {}, rest, lists_cells=complete or machine)
    own = replace(own, table=own.table.with_columns(kinds).filter(pl.col("kind") != Meaning.SKIP.value))
    if own.table.is_empty():
        raise InputError(f"Every point of {shown} would be skipped: say which class holds the cells.")
    sections = section_numbers(own, reading, brain, shown)
    points = checked_positions(own, sections, reading, brain, marker, shown).with_columns(own.table["kind"])
    points = points.filter("inside").drop("inside").sort("section", maintain_order=True)
    if points.is_empty():
        raise InputError(f"Every point of {shown} lies outside its section: check the brain and the units.")

    on_candidates = _candidates_text(points, brain, marker)
    note = "a Neuroglancer link" if is_link(source) else Path(source).name.encode(errors="replace").decode()
    with LabelStore(project.labels_url) as store, store.writing() as connection:
        register_annotator(connection, annotator, machine=machine)
        content = _content(points, brain, marker, annotator)
        same = sa.select(entries.c.batch).where(entries.c.batch.between(content, content + "g"), stands())
        earlier = connection.scalar(same.limit(1))
        # The batch is named by its content, to know it again, and by a random part, as it may have been withdrawn.
        batch = earlier or content + new_uid()[:8]
        shared = {"annotator": annotator, "brain": name, "marker": marker, "batch": batch, "note": note}
        if not earlier:
            _append_points(connection, points, brain.pixels(marker), shared)
        covers = complete and not connection.scalar(same.where(entries.c.kind == Kind.COVERED).limit(1))
        if covers:
            append(connection, _coverage(points, brain, shared))
    if earlier:
        added = "only that its sections are complete" if covers else "nothing"
        log.info("%s has been imported before, as import %s, so %s was added.", shown, short_id(batch), added)
        return 0
    log.info("Imported %s as %s. %s", _points_text(points, len(found.table)), annotator, on_candidates)
    log.info("To take them back: ngcellboost labels withdraw %s %s", name, short_id(batch))
    return len(points)


def _rows_of(points: Points, wanted: Mapping[str, str], shown: str) -> Points:
    """Of a table of several brains or annotators, keep the rows of the one that is named."""
    table = points.table
    for column, name in wanted.items():
        names = sorted(filter(None, table[column].unique())) if column in table.columns else []
        if len(names) > 1:
            # A blank under a name may mean "the same", or nobody.
            named = table[column].fill_null("")
            table = table.filter(named.str.to_lowercase() == name.lower())
            if table.is_empty() or (named == "").any():
                raise InputError(
                    f"{shown} has the points of several {column}s ({', '.join(names):.200}): import each under that "
                    f"name, which every row must have, or give --as-given to take them all as {name}'s."
                )
    return replace(points, table=table)


def _content(points: pl.DataFrame, brain: Brain, marker: str, annotator: str) -> str:
    """Return a name for what the points say, whatever their order and their file's format."""
    pixels = brain.pixels(marker)
    digest = hashlib.sha256(
        repr((brain.name, marker, annotator, [pixels[n] for n in points["section"].unique().sort()])).encode()
    )
    rounded = points.with_columns((pl.col("x", "y") * 1000).round().cast(pl.Int64))
    digest.update(rounded.sort(pl.all()).write_csv().encode())
    return digest.hexdigest()[:24]


def _append_points(
    connection: sa.Connection, points: pl.DataFrame, pixels: Mapping[int, str], shared: Mapping[str, str]
) -> None:
    """Hand the rows straight to the driver: an `Entry` for each of a million points would take most of the time."""
    rows = points.with_columns(
        **{column: pl.lit(value) for column, value in shared.items()},
        uid=f"{shared['batch']}-" + pl.int_range(pl.len()).cast(pl.String).str.zfill(8),
        pixels=pl.col("section").replace_strict(pixels),
        created_at=time.time(),
        deciding=False,
    )
    insert = entries.insert().inline().compile(connection, column_keys=rows.columns)
    for part in rows.iter_slices(ROWS_AT_ONCE):
        order = insert.positiontup
        connection.exec_driver_sql(str(insert), part.select(order).rows() if order else part.to_dicts())


def _coverage(points: pl.DataFrame, brain: Brain, shared: Mapping[str, Any]) -> Iterator[Entry]:
    images = brain.channel(shared["marker"]).sections
    for section in points["section"].unique().sort():
        image = images[section]
        yield Entry(
            kind=Kind.COVERED,
            section=section,
            pixels=image.pixels,
            x=-0.5,
            y=-0.5,
            width=image.width,
            height=image.height,
            **shared,
        )


def _points_text(points: pl.DataFrame, in_file: int) -> str:
    details = [f"{count:,} {kind}" for kind, count in points["kind"].value_counts().sort("kind").rows()]
    if repeats := len(points) - points.n_unique(["x", "y", "section"]):
        details.append(f"{repeats:,} on the very spot of another")
    if in_file > len(points):
        details.append(f"{in_file - len(points):,} more left out")
    first, last, count = points["section"][0], points["section"][-1], points["section"].n_unique()
    where = f"section {first}" if count == 1 else f"{count} sections from {first} to {last}"
    return f"{counted(len(points), 'point')} ({', '.join(details)}) in {where}"


def _candidates_text(points: pl.DataFrame, brain: Brain, marker: str) -> str:
    detections = Detections.find(brain, marker)
    if detections is None or not detections.matches(brain):
        return (
            f"There are no candidates to compare them with until `ngcellboost detect {brain.name}` has run."
        )
    radius_px, paired = detections.record.recipe.cell_radius_um / brain.pixel_size_um, 0
    for own in points.partition_by("section"):
        if (section := own["section"][0]) in detections.record.sections:
            marks = own.select("x", "y", radius=np.nan).to_numpy()
            candidates = detections.scores(section).select(POSITION).cast(pl.Float64).to_numpy()
            is_cell = (own["kind"] == Kind.CELL.value).to_numpy()
            paired += int((pair_labels(marks, is_cell, candidates, radius_px) >= 0).sum())
    return f"{paired:,} of them ({paired / len(points):.0%}) lie on a candidate."
