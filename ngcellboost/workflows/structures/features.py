"""The features of single somata, and of any area, as tables. They need no outlines.

The learned coordinates are aligned to the reference brain, once training has chosen one.
"""

import logging
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import numpy as np
import polars as pl
import shapely
from numpy.typing import ArrayLike
from shapely.geometry.base import BaseGeometry

from ngcellboost.errors import InputError
from ngcellboost.formats.outputs import checked_output
from ngcellboost.formats.tables import write_csv
from ngcellboost.project.files import replacing
from ngcellboost.project.folder import Project
from ngcellboost.project.structures_classifiers import Classifiers
from ngcellboost.structures.outline import area_of
from ngcellboost.structures.regional import OWN_VALUES, PROPERTIES, PROPERTY_OF_VALUE, Population, Scale
from ngcellboost.structures.shape_space import FEATURES, PERCENTILES
from ngcellboost.workflows.jobs import LOCAL, Runner
from ngcellboost.workflows.plurals import counted
from ngcellboost.workflows.structures.somata import measure_somata

log = logging.getLogger(__name__)


def soma_table(
    project: Project,
    name: str,
    sections: Collection[int] | None = None,
    *,
    area: BaseGeometry | ArrayLike | None = None,
    runner: Runner = LOCAL,
) -> pl.DataFrame:
    """Return x, y, section and the 20 features of each soma of the counterstain, in some sections or all.

    `area` is a Shapely polygon, or its corners as rows of x and y.
    """
    return pl.concat(_soma_tables(project, name, sections, None if area is None else _polygon(area), runner))


def regional_features(
    project: Project, name: str, section: int, area: BaseGeometry | ArrayLike, *, runner: Runner = LOCAL
) -> pl.DataFrame:
    """Return the 1,982 values that describe an area: a Shapely polygon, or its corners as rows of x and y.

    A row's `value` is the share of the somata whose `feature` is at most `threshold`, which is a `percentile`
    of the reference brain's. The last two rows have the somata per square millimetre, and the share that they cover.
    """
    polygon = _polygon(area)
    ((_, somata),) = _populations(project, name, [section], runner)
    if not somata.sound_area_mm2(polygon):
        raise InputError(
            f"The area lies outside section {section}, which is {somata.grid.width} x {somata.grid.height}, "
            "or in its excluded tissue: give it in full-resolution pixels."
        )
    return pl.DataFrame(
        {
            "feature": np.take(PROPERTIES, PROPERTY_OF_VALUE[:OWN_VALUES]),
            "percentile": [*PERCENTILES.repeat(len(FEATURES)).tolist(), None, None],
            "threshold": [*somata.scale.thresholds.T.ravel().tolist(), None, None],
            "value": somata.of_polygon(polygon),
        }
    )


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
    path, area = checked_output(path, "Somata", ".csv"), None
    if box is not None:
        left, top, right, bottom = box
        area = _polygon([(left, top), (right, top), (right, bottom), (left, bottom)])
    tables = _soma_tables(project, name, None if section is None else [section], area, runner)
    with replacing(path) as temporary:
        count = write_csv(temporary, tables)
    log.info("Wrote %s to %s.", counted(count, "soma", "somata"), path)
    return count


def _polygon(area: BaseGeometry | ArrayLike) -> BaseGeometry:
    if not isinstance(area, BaseGeometry):
        corners = np.asarray(area, float)
        usable = corners.shape[1:] == (2,) and len(corners) > 2 and np.isfinite(corners).all()
        area = shapely.Polygon(corners if usable else None)
    if not (polygon := area_of(area)).area:
        raise InputError("The area encloses nothing: give x and y of corners that are not in one line.")
    return polygon


def _populations(
    project: Project, name: str, sections: Collection[int] | None, runner: Runner
) -> Iterator[tuple[int, Population]]:
    if sections is not None and not len(sections):
        raise InputError("No section was named: name some, or give None for all.")
    somata = measure_somata(project, name, sections=sections, runner=runner)
    classifiers = Classifiers.find(project)
    scale = Scale.of(somata.space, classifiers.reference if classifiers else somata.space)
    for number in somata.sections if sections is None else sections:
        yield number, somata.section(number).population(scale)


def _soma_tables(
    project: Project, name: str, sections: Collection[int] | None, area: BaseGeometry | None, runner: Runner
) -> Iterator[pl.DataFrame]:
    for number, somata in _populations(project, name, sections, runner):
        rows = slice(None) if area is None else somata.inside(area)
        places = pl.DataFrame(somata.xy[rows], ["x", "y"], orient="row").with_columns(section=number)
        yield places.hstack(pl.DataFrame(somata.features[rows], FEATURES, orient="row"))
