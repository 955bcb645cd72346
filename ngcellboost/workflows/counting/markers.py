"""Find the cells that also carry another marker."""

import logging

import numpy as np
import polars as pl

from ngcellboost.cells.linking import SHIFT_IN_RADII
from ngcellboost.cells.pairing import match_points
from ngcellboost.project.detections import Detections
from ngcellboost.project.folder import Project
from ngcellboost.workflows.counting.cells import Cells, find_cells, merge_cells
from ngcellboost.workflows.counting.census import COUNT, cells_of
from ngcellboost.workflows.counting.positions import laid_out
from ngcellboost.workflows.counting.region_map import RegionMap
from ngcellboost.workflows.counting.spool import Spool
from ngcellboost.workflows.workbench import Subject

log = logging.getLogger(__name__)


def shared_cells(
    project: Project, subject: Subject, spool: Spool, regions: RegionMap
) -> dict[str, pl.DataFrame]:
    """Return, for each column of the table of counts, the `count` in each `part`. This holds all the cells."""
    if not (markers := _other_markers(subject)):
        return {}
    cells = merge_cells(
        list(cells_of(spool, "Pairing the markers")), subject.brain, subject.require_detections()
    )
    columns = {}
    for marker in markers:
        other = find_cells(project, subject.brain.name, marker)
        for name, shift in ((f"with_{marker}", 0), (f"by_chance_with_{marker}", SHIFT_IN_RADII)):
            both = _shared(cells, other, subject.cell_radius_px, shift)
            columns[name] = both.with_columns(part=regions.locate_all(both)).group_by("part").agg(COUNT)
    return columns


def _other_markers(subject: Subject) -> list[str]:
    brain, counted, others = subject.brain, subject.require_detections().record.sections.keys(), []
    for marker in brain.record.channels:
        found = Detections.find(brain, marker) if marker != subject.marker else None
        if not (found and found.matches(brain) and found.record.generation):
            continue
        if counted - found.record.sections.keys():
            log.warning(
                "Cells that also carry %s are not counted: skip the same sections for both markers.", marker
            )
        else:
            others.append(marker)
    return others


def _shared(cells: Cells, other: Cells, radius_px: float, shift_in_radii: float) -> pl.DataFrame:
    """Return the cells that coincide, one to one, with a cell of another marker in some section."""
    partner = match_points(
        laid_out(cells.raw), laid_out(other.raw) + np.array([shift_in_radii * radius_px, 0]), radius_px
    )
    pairs = cells.raw.filter(partner >= 0).select(
        "cell", other=other.raw["cell"].gather(partner[partner >= 0])
    )
    return cells.table[pairs.unique("cell", keep="first").sort("cell").unique("other", keep="first")["cell"]]
