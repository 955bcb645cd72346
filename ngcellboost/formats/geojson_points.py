"""Points in QuPath's GeoJSON. Outlines in the same file are passed over."""

import json
from pathlib import Path
from typing import Any

import polars as pl

from ngcellboost.errors import InputError
from ngcellboost.formats.choices import Counting
from ngcellboost.formats.points import Frame, Points, point_table

OTHER_SHAPES = ("LineString", "MultiLineString", "Polygon", "MultiPolygon", "GeometryCollection")


def read_geojson(content: Any, name: object) -> Points:
    features = content.get("features", [content]) if isinstance(content, dict) else content
    columns: dict[str, list[Any]] = {key: [] for key in ("x", "y", "z", "section", "class")}
    for index, feature in enumerate(features if isinstance(features, list) else (), 1):
        try:
            geometry, properties = feature.get("geometry", feature) or {}, feature.get("properties") or {}
            if not geometry or geometry["type"] in OTHER_SHAPES:
                continue
            positions = {"Point": [geometry["coordinates"]], "MultiPoint": geometry["coordinates"]}[
                geometry["type"]
            ]
            classification = properties.get("classification") or {}
            if not isinstance(classification, str):
                classification = classification.get("name") or ": ".join(classification.get("names", ()))
            shared = {
                "z": (geometry.get("plane") or {}).get("z"),
                "section": properties.get("section"),
                "class": classification or properties.get("name"),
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
        # QuPath leaves out the first plane.
        columns["z"] = [plane or 0 for plane in planes]
    return Points(
        point_table(columns, name), (Counting.SECTION if numbered else Counting.PLANE,), from_corner=True
    )


def write_geojson(path: Path, table: pl.DataFrame, frame: Frame, counting: Counting) -> None:
    groups = table.group_by("section", "z", "class", maintain_order=True).agg(
        pl.concat_list(pl.col("x", "y") + 0.5)
    )
    features = [
        {
            "type": "Feature",
            "geometry": {"type": "MultiPoint", "coordinates": positions, "plane": {"c": -1, "z": z, "t": 0}},
            "properties": {"objectType": "annotation", "classification": {"name": name}, "section": section},
        }
        for section, z, name, positions in groups.iter_rows()
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}), encoding="utf-8")
