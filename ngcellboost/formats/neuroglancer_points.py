"""Points in the annotation layers of a Neuroglancer state, as JSON or in a link. A layer is a class."""

import json
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import numpy as np
import polars as pl

from ngcellboost.errors import InputError
from ngcellboost.formats.choices import Counting
from ngcellboost.formats.limits import parse_json
from ngcellboost.formats.planes import MICROMETRES
from ngcellboost.formats.points import Frame, Points, point_table
from precomputed.annotations import viewer_position

PUBLIC_VIEWER = "https://neuroglancer-demo.appspot.com/"
OTHER_SHAPES = (
    "line",
    "polyline",
    "ellipsoid",
    "axis_aligned_bounding_box",
    "collection",
    "line_strip",
    "spoke",
)
Axes = dict[str, tuple[int, float | None]]
"""Each axis's place in a point, and its step in micrometres if it has a unit."""


def read_link(link: str, name: object) -> Points:
    state = unquote(link.strip().partition("#!")[2])
    if not state.startswith("{"):
        raise InputError(
            f"{name} holds no Neuroglancer state, at most the address of one: open it, "
            "and save the state as a file with the {} button."
        )
    if state.startswith("{'"):
        from neuroglancer.url_state import url_safe_to_json

        state = url_safe_to_json(state)
    return read_state(parse_json(state, name), name)


def read_state(state: dict[str, Any], name: object) -> Points:
    tables = [point_table({"x": [], "y": []}, name)]
    try:
        layers = state["layers"]
        for layer in (
            [own | {"name": key} for key, own in layers.items()] if isinstance(layers, dict) else layers
        ):
            drawn = layer.get("annotations", ())
            points = [a["point"] for a in drawn if a["type"].lower() not in OTHER_SHAPES]
            if not (points := points or layer.get("points")):
                continue
            axes = _axes(layer, state, name)
            columns = {
                axis: [list.copy(point)[place] for point in points] for axis, (place, _) in axes.items()
            }
            steps = {f"{axis}_um": pl.lit(step, pl.Float64) for axis, (_, step) in axes.items()}
            steps["class"] = pl.lit(str(layer.get("name") or ""))
            tables.append(point_table(columns, name).with_columns(**steps))
    except (AttributeError, LookupError, OverflowError, TypeError, ValueError):
        raise InputError(
            f"{name} is not a valid Neuroglancer state: save it again with the {{}} button."
        ) from None
    table = pl.concat(tables, how="diagonal")
    if "z" in table.columns and table["z"].has_nulls():
        raise InputError(f"Only some layers of {name} have a z axis: save each layer by itself.")
    return Points(table, from_corner=True)


def _axes(layer: dict[str, Any], state: dict[str, Any], name: object) -> Axes:
    """A layer keeps the dimensions that it was made with, whatever the viewer's have become."""
    sources = layer["source"] if isinstance(layer.get("source"), list) else [layer.get("source")]
    local = (s for s in sources if isinstance(s, dict) and s.get("url", "local://").startswith("local://"))
    transform = next(local, {}).get("transform", {})
    matrix = np.array(transform.get("matrix", layer.get("transform", [[1]])), float)
    if not np.array_equal(matrix, np.eye(len(matrix), matrix.shape[1])):
        raise InputError(
            f"The layer {layer.get('name')} of {name} is moved or turned, so it is unclear where its points lie: "
            "reset its transform in Neuroglancer, and save the state again."
        )
    shown = transform.get("outputDimensions") or (None if "voxelSize" in layer else state.get("dimensions"))
    if not shown:
        older = state.get("navigation", {}).get("pose", {}).get("position", {})
        sizes = layer.get("voxelSize") or older.get("voxelSize")
        shown = {axis: [sizes[place], "nm"] if sizes else [1, ""] for place, axis in enumerate("xyz")}
    scales = list(transform.get("inputDimensions", shown).values())
    if not {"x", "y"} <= shown.keys():
        raise InputError(
            f"The axes of {name} are {', '.join(shown):.80}: rename them x, y and z in Neuroglancer."
        )
    axes = {}
    for place, axis in enumerate(shown):
        if axis in ("x", "y", "z"):
            scale, unit = scales[place]
            if not 0 < float(scale) < 1e12:
                raise ValueError(scale)
            axes[axis] = place, float(scale) * MICROMETRES[unit] if unit else None
    return axes


def _state(table: pl.DataFrame, frame: Frame) -> dict[str, Any]:
    dimensions = {axis: [um / 1e6, "m"] for axis, um in zip("xyz", frame.voxel_size_um, strict=True)}
    layers = []
    for (name,), own in table.partition_by("class", as_dict=True).items():
        points = np.column_stack(viewer_position(own["x"], own["y"], own["z"])).tolist()
        layers.append(
            {
                "type": "annotation",
                "name": name,
                "source": {"url": "local://annotations", "transform": {"outputDimensions": dimensions}},
                "annotations": [{"type": "point", "id": str(n), "point": p} for n, p in enumerate(points)],
            }
        )
    return {"dimensions": dimensions, "layers": layers, "layout": "xy"}


def write_state(path: Path, table: pl.DataFrame, frame: Frame, counting: Counting) -> None:
    path.write_text(json.dumps(_state(table, frame)), encoding="utf-8")


def write_link(path: Path, table: pl.DataFrame, frame: Frame, counting: Counting) -> None:
    state = json.dumps(_state(table, frame), separators=(",", ":"))
    path.write_text(f"{PUBLIC_VIEWER}#!{quote(state, safe=',:/')}\n", encoding="utf-8")
