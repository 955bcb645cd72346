"""Export what people have said: the whole history, or the labels that stand as points for another tool."""

import logging
from pathlib import Path

import polars as pl

from ngcellboost.errors import InputError
from ngcellboost.formats.choices import Counting, Format
from ngcellboost.formats.point_files import format_of, write_points
from ngcellboost.labels.log import standing
from ngcellboost.labels.schema import POINTS
from ngcellboost.labels.store import LabelStore
from ngcellboost.project.files import replacing
from ngcellboost.project.folder import Project
from ngcellboost.project.names import SIGNAL
from ngcellboost.workflows.history import export_history
from ngcellboost.workflows.method import Method
from ngcellboost.workflows.point_positions import frame_of
from ngcellboost.workflows.votes import latest_words

log = logging.getLogger(__name__)


def export_labels(
    project: Project,
    name: str,
    path: Path | str,
    *,
    format: Format | None = None,
    annotator: str | None = None,
    marker: str = SIGNAL,
    z: Counting | None = None,
) -> int:
    """Write a brain's labels, and return how many. A .csv with no `format` or `annotator` gets the history.

    Otherwise the file has each person's latest word on each place, or only that of `annotator`,
    who may be a program.
    """
    path = Path(path)
    chosen = format_of(path, format)
    if chosen == Format.CSV and not (format or annotator):
        return export_history(project, name, path)
    brain = project.brain(name)
    radius_px = Method.current(project, marker).recipe.cell_radius_um / brain.pixel_size_um
    wanted = pl.col("annotator") == annotator if annotator else ~pl.col("machine")
    parts = []
    with LabelStore(project.labels_url) as store, store.reading() as connection:
        for section, pixels in brain.pixels(marker).items():
            said = standing(connection, name, marker, {section: pixels}, [section])
            for own in latest_words(said.filter(wanted, pl.col("kind").is_in(POINTS)), radius_px):
                parts.append(own.select("x", "y", "section", pl.col("kind").alias("class"), "annotator"))
    if not parts:
        whose = f"by {annotator}" if annotator else "by people"
        raise InputError(
            f"{name} has no labels {whose}: `ngcellboost labels imports {name}` lists what it has."
        )
    with replacing(path) as temporary:
        count = write_points(temporary, parts, chosen, frame_of(brain), z)
    people = sorted({part["annotator"][0] for part in parts})
    log.info("Wrote %s labels by %s to %s.", f"{count:,}", ", ".join(people), path)
    return count
