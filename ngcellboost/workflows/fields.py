"""Cut sections into fields that one screen shows well enough to see every cell."""

import math
import re
from collections.abc import Iterable

import numpy as np
import polars as pl

from ngcellboost.errors import InputError
from ngcellboost.workflows.workbench import Subject

FIELD_DIAMETERS = (56, 42)
"""A field's greatest width and height, in cell diameters. A laptop then shows a cell 16 pixels wide."""
Box = tuple[float, float, float, float]


def parse_sections(text: str, subject: Subject) -> list[int]:
    """Return the sections that a text such as "3, 7-9" names. A range may span gaps."""
    known, chosen = sorted(subject.brain.channel(subject.marker).sections), set[int]()
    for part in re.split(r"[\s,;]+", re.sub(r"\s*[-\N{EN DASH}]\s*", "-", text).strip(" ,;")):
        span = re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", part)
        found = [n for n in known if int(span[1]) <= n <= int(span[2] or span[1])] if span else []
        if not found:
            raise InputError(
                f"{part!r} names no section of {subject.brain.name}: give numbers or ranges from "
                f"{known[0]} to {known[-1]}, such as {known[0]}-{known[len(known) // 2]}."
            )
        chosen.update(found)
    return sorted(chosen)


def _edges(subject: Subject, section: int, box: Box | None = None) -> list[np.ndarray]:
    """Return the fields' edges along x and along y. They lie between pixels."""
    image = subject.brain.channel(subject.marker).sections[section]
    left, top, width, height = box or (-0.5, -0.5, image.width, image.height)
    edges = []
    for start, length, limit, diameters in zip(
        (left, top), (width, height), (image.width, image.height), FIELD_DIAMETERS, strict=True
    ):
        low, high = np.clip(np.round([start + 0.5, start + 0.5 + length]), 0, limit)
        if high <= low:
            raise InputError(f"That area lies outside section {section}: move the view onto the tissue.")
        count = math.ceil((high - low) / (2 * subject.cell_radius_px * diameters))
        edges.append(np.unique(np.linspace(low, high, count + 1).round()) - 0.5)
    return edges


def fields_of(subject: Subject, sections: Iterable[int], box: Box | None = None) -> pl.DataFrame:
    """Return section, x, y, width and height of fields that tile the sections, or `box` in each, row by row."""
    tables = []
    for section in sections:
        xs, ys = _edges(subject, section, box)
        corners = np.meshgrid(xs[:-1], ys[:-1])
        sizes = np.meshgrid(np.diff(xs), np.diff(ys))
        columns = dict(
            zip(("x", "y", "width", "height"), (a.ravel() for a in (*corners, *sizes)), strict=True)
        )
        tables.append(pl.DataFrame(columns).with_columns(section=pl.lit(section, pl.Int64)))
    return pl.concat(tables)


def detections_per_field(subject: Subject, sections: Iterable[int]) -> np.ndarray:
    """Count the candidates that are not negative, row for row with `fields_of`, a section at a time."""
    detections, counts = subject.require_detections(), []
    for section in sections:
        xs, ys = _edges(subject, section)
        found = detections.scores(section).filter(pl.col("class") != "negative")
        counts.append(np.histogram2d(found["y"].to_numpy(), found["x"].to_numpy(), (ys, xs))[0].ravel())
    return np.concatenate(counts).astype(np.int64)
