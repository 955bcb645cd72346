"""Read and write outlines as GeoJSON, the way QuPath does.

QuPath counts from a pixel's corner, and the project from its centre.
"""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from shapely.geometry import mapping, shape

from ngcellboost.errors import InputError
from ngcellboost.formats import geojson
from ngcellboost.formats.limits import read_json
from ngcellboost.structures.outline import LONGEST_NAME, Outline, area_of
from ngcellboost.structures.roles import Role

SUFFIXES = (".geojson", ".json")
AREAS = ("Polygon", "MultiPolygon")
LINES = ("LineString", "MultiLineString")


def read_outlines(
    path: Path, sections: Sequence[int], *, section: int | None = None, role: Role | None = None
) -> list[Outline]:
    """Return the outlines in a file, or in a folder with a file for each section. Points are passed over.

    An outline's section is `section`, else its property of that name, else its plane among the brain's
    `sections`, else the brain's only section, else the last number in the file's name.
    Its role is `role`, else its property of that name, else a structure's.
    """
    files = [path]
    if path.is_dir():
        files = sorted(p for p in path.iterdir() if p.suffix.lower() in SUFFIXES and p.name[0] != ".")
    outlines = []
    for file in files:
        features = geojson.features_of(read_json(file))
        first_plane = 0 if any(map(_states_plane, features)) else None
        for index, feature in enumerate(features, 1):
            try:
                found = _outline(feature, file, sections, section, role, first_plane)
            except (AttributeError, LookupError, TypeError, ValueError, shapely.errors.ShapelyError) as error:
                raise InputError(
                    f"Feature {index} of {file} is not a valid outline ({error}): mend it or export it again."
                ) from None
            outlines += [found] if found else []
    if not outlines:
        wanted = "lines" if role is Role.MIDLINE else "polygons"
        raise InputError(f"{path} holds no {wanted}: check that it is the right file.")
    return outlines


def _states_plane(feature: Any) -> bool:
    match feature:
        case {"geometry": {"plane": {"z": _}}}:
            return True
    return False


def _outline(
    feature: dict[str, Any],
    path: Path,
    sections: Sequence[int],
    section: int | None,
    role: Role | None,
    first_plane: int | None,
) -> Outline | None:
    geometry, properties = geojson.geometry_of(feature), feature.get("properties") or {}
    role = role or Role(str(properties.get("role") or Role.STRUCTURE).strip().lower())
    # A QuPath export may hold its detected cells too, each with a polygon and a class.
    detected = properties.get("objectType", properties.get("object_type")) in ("cell", "detection", "tile")
    if detected or geometry.get("type") not in (LINES if role is Role.MIDLINE else AREAS):
        return None
    if not np.isfinite(shapely.get_coordinates(drawn := _shape(geometry))).all():
        raise ValueError("a coordinate is not a number")
    drawn = drawn if role is Role.MIDLINE else area_of(drawn)
    if drawn.is_empty:
        raise ValueError("it encloses nothing")

    name = " ".join(str(geojson.class_of(properties) or "").split())
    if not name and role in (Role.STRUCTURE, Role.REGION):
        raise ValueError("it has no name and no classification")
    if section is None:
        plane = geojson.plane_of(geometry)
        section = _section(properties.get("section"), first_plane if plane is None else plane, path, sections)
    if not name.isprintable() or len(name) > LONGEST_NAME:
        raise ValueError(f"its name {name!r:.130} is not 1 to {LONGEST_NAME} printable characters")
    return Outline(name or role.value, section, shapely.transform(drawn, lambda xy: xy - 0.5), role)


def _shape(geometry: dict[str, Any]) -> shapely.geometry.base.BaseGeometry:
    with np.errstate(invalid="ignore"):
        return shapely.force_2d(shape(geometry))


def _section(stated: Any, plane: Any, path: Path, sections: Sequence[int]) -> int:
    if stated is not None:
        if float(stated) % 1:
            raise ValueError(f"its section is {stated!r}")
        return int(float(stated))
    if plane is not None:
        if not 0 <= plane < len(sections):
            raise ValueError(f"it lies in plane {plane}, and the brain has {len(sections)} sections")
        return int(sections[plane])
    if len(sections) == 1:
        return sections[0]
    if numbers := re.findall(r"\d+", path.stem):
        return int(numbers[-1])
    raise InputError(
        f"{path} does not say which section its outlines are in: give --section N, "
        "or put the section's number last in the file's name."
    )


def write_outlines(path: Path, outlines: Iterable[tuple[Outline, dict[str, Any]]]) -> int:
    """Write outlines, each with further properties, and return how many there were."""
    features = [
        geojson.annotation(
            mapping(shapely.transform(outline.polygon, lambda xy: (xy + 0.5).round(2))),
            outline.name,
            section=outline.section,
            role=outline.role,
            **more,
        )
        for outline, more in outlines
    ]
    geojson.write_features(path, features)
    return len(features)
