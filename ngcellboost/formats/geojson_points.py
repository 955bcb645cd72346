"""Points in QuPath's GeoJSON. Outlines in the same file are passed over."""

from pathlib import Path
from typing import Any

import polars as pl

from ngcellboost.errors import InputError
from ngcellboost.formats import geojson
from ngcellboost.formats.choices import Counting
from ngcellboost.formats.points import Frame, Points, point_table

OTHER_SHAPES = ("LineString", "MultiLineString", "Polygon", "MultiPolygon", "GeometryCollection")


def read_geojson(content: Any, name: object) -> Points:
    columns: dict[str, list[Any]] = {key: [] for key in ("x", "y", "z", "section", "class")}
    for index, feature in enumerate(geojson.features_of(content), 1):
        try:
            geometry, properties = geojson.geometry_of(feature), feature.get("properties") or {}
            if not geometry or geometry["type"] in OTHER_SHAPES:
                continue
            positions = {"Point": [geometry["coordinates"]], "MultiPoint": geometry["coordinates"]}[
                geometry["type"]
            ]
            shared = {
                "z": geojson.plane_of(geometry),
                "section": properties.get("section"),
                "class": geojson.class_of(properties),
            }
            for position in positions:
                x, y, *_ = list.copy(position)
                columns["x"].append(x)
                columns["y"].append(y)
            for key, value in shared.items():
                columns[key] += [value] * len(positions)
        except (AttributeError, LookupError, TypeError, ValueError):
            raise InputError(f"Feature {index} of {name} is not valid GeoJSON: export it again.") from None
    sections, planes = columns.pop("section"), columns.pop("z")
    numbered = any(section is not None for section in sections)
    if numbered:
        columns["z"] = sections
    elif any(plane is not None for plane in planes):
        columns["z"] = [plane or 0 for plane in planes]
    return Points(
        point_table(columns, name), (Counting.SECTION if numbered else Counting.PLANE,), from_corner=True
    )


def write_geojson(path: Path, table: pl.DataFrame, frame: Frame, counting: Counting) -> None:
    groups = table.group_by("section", "z", "class", maintain_order=True).agg(
        pl.concat_list(pl.col("x", "y") + 0.5)
    )
    features = [
        geojson.annotation(
            {"type": "MultiPoint", "coordinates": positions, "plane": {"c": -1, "z": z, "t": 0}},
            name,
            section=section,
        )
        for section, z, name, positions in groups.iter_rows()
    ]
    geojson.write_features(path, features)
