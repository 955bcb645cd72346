"""Write a brain's maps and outlines for other programs."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ngcellboost.errors import InputError
from ngcellboost.formats.outlines import SUFFIXES, write_outlines
from ngcellboost.formats.outputs import checked_output
from ngcellboost.formats.tables import write_csv
from ngcellboost.labels.schema import OUTLINES, Kind
from ngcellboost.labels.store import LabelStore
from ngcellboost.project.files import replacing
from ngcellboost.project.folder import Project
from ngcellboost.project.structures import section_grid
from ngcellboost.project.structures_maps import Maps
from ngcellboost.structures.classifier import PROBABILITIES
from ngcellboost.structures.outline import Outline
from ngcellboost.workflows.plurals import counted
from ngcellboost.workflows.structures.outlines import brain_outlines
from ngcellboost.workflows.structures.proposals import all_proposals, open_proposals

log = logging.getLogger(__name__)


def export_structures(
    project: Project, name: str, path: Path | str, *, least: float = 0.0, proposals: bool = False
) -> int:
    """Write the maps to a CSV file, or the outlines to a GeoJSON file, and return the rows or outlines.

    `least` leaves out less probable tiles. `proposals` adds the outlines that nobody has judged.
    """
    path, brain = checked_output(path, "Maps or outlines", ".csv", *SUFFIXES), project.brain(name)
    if path.suffix.lower() == ".csv":
        if proposals:
            raise InputError(f"--proposals is for outlines, and {path} gets the maps: end it in .geojson.")
        maps = Maps.open(brain)
        with replacing(path) as temporary:
            count = write_csv(temporary, _map_rows(maps, least))
        log.info("Wrote %s to %s.", counted(count, "row"), path)
        return count
    if least:
        raise InputError(f"--min-probability is for maps, and {path} gets the outlines: end it in .csv.")
    with LabelStore(project.labels_url) as store:
        said = brain_outlines(store, brain, OUTLINES)
    outlines: list[tuple[Outline, dict[str, Any]]] = [
        (o, {"status": "drawn" if o.kind is Kind.OUTLINE else "confirmed", "annotator": o.annotator})
        for o in said
        if o.kind is not Kind.OUTLINE_DISPUTED
    ]
    for one in open_proposals(all_proposals(brain), said) if proposals else ():
        outlines.append((one, {"status": "proposed", "probability": round(one.probability, 3)}))
    with replacing(path) as temporary:
        count = write_outlines(temporary, outlines)
    log.info("Wrote %s to %s.", counted(count, "outline"), path)
    return count


def _map_rows(maps: Maps, least: float) -> Iterator[pl.DataFrame]:
    for number in maps.record.sections:
        grid = section_grid(maps.brain, number)
        for structure in maps.record.structures:
            chances = PROBABILITIES[maps.levels(number, structure).ravel()].astype(float)
            tiles = np.flatnonzero(chances >= least)
            yield pl.DataFrame(grid.centres(tiles).round(1), ["x", "y"], orient="row").with_columns(
                section=number, structure=pl.lit(structure), probability=chances[tiles].round(5)
            )
