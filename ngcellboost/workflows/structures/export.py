"""Write a brain's maps, outlines and somata for other programs."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import shapely

from ngcellboost.errors import InputError
from ngcellboost.formats.outlines import SUFFIXES, write_outlines
from ngcellboost.formats.tables import write_csv
from ngcellboost.labels.schema import OUTLINES, Kind
from ngcellboost.labels.store import LabelStore
from ngcellboost.project.files import replacing
from ngcellboost.project.folder import Project
from ngcellboost.project.structures import Maps, Somata, section_grid
from ngcellboost.project.structures_classifiers import Classifiers
from ngcellboost.structures.classifier import PROBABILITIES
from ngcellboost.structures.outline import Outline
from ngcellboost.structures.regional import Scale
from ngcellboost.structures.shape_space import FEATURES
from ngcellboost.workflows.jobs import LOCAL, Runner
from ngcellboost.workflows.structures.outlines import brain_outlines
from ngcellboost.workflows.structures.proposals import all_proposals, open_proposals
from ngcellboost.workflows.structures.somata import measure_somata

log = logging.getLogger(__name__)


def export_structures(
    project: Project, name: str, path: Path | str, *, least: float = 0.0, proposals: bool = False
) -> int:
    """Write the maps to a CSV file, or the outlines to a GeoJSON file, and return the rows or outlines.

    `least` leaves out less probable tiles. `proposals` adds the outlines that nobody has judged.
    """
    path, brain = Path(path), project.brain(name)
    if path.suffix.lower() not in (".csv", *SUFFIXES):
        raise InputError(
            f"{path} has no ending that says what to write: use .csv for maps or .geojson for outlines."
        )
    if path.suffix.lower() == ".csv":
        maps = Maps.open(brain)
        with replacing(path) as temporary:
            count = write_csv(temporary, _map_rows(maps, least))
    else:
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
    log.info(
        "Wrote %s %s to %s.", f"{count:,}", "rows" if path.suffix.lower() == ".csv" else "outlines", path
    )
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


def somata_tables(
    project: Project,
    somata: Somata,
    sections: list[int],
    area: shapely.geometry.base.BaseGeometry | None = None,
) -> Iterator[pl.DataFrame]:
    """Yield x, y, section and the 20 features of the somata in an area of each section.

    The learned coordinates are aligned to the reference brain, once training has chosen one.
    """
    classifiers = Classifiers.find(project)
    scale = Scale.of(somata.space, classifiers.reference if classifiers else somata.space)
    for number in sections:
        found = somata.section(number).population(scale)
        rows = slice(None) if area is None else found.inside(area)
        places = pl.DataFrame(found.xy[rows], ["x", "y"], orient="row").with_columns(section=number)
        yield places.hstack(pl.DataFrame(found.features[rows], FEATURES, orient="row"))


def export_somata(
    project: Project,
    name: str,
    path: Path | str,
    *,
    section: int | None = None,
    box: Sequence[float] | None = None,
    runner: Runner = LOCAL,
) -> int:
    """Write the somata of a brain or a section, or those in `box` = (left, top, right, bottom), as CSV."""
    somata = measure_somata(project, name, sections=None if section is None else [section], runner=runner)
    sections = somata.sections if section is None else [section]
    with replacing(Path(path)) as temporary:
        count = write_csv(temporary, somata_tables(project, somata, sections, box and shapely.box(*box)))
    log.info("Wrote %s somata to %s.", f"{count:,}", path)
    return count
