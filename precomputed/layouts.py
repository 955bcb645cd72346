"""Find the scales of a precomputed, OME-Zarr or N5 volume."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any

import tensorstore as ts

from precomputed.stores import read_json

MICROMETRES = {"nm": 1e-3, "nanometer": 1e-3, "um": 1.0, "µm": 1.0, "micron": 1.0, "micrometer": 1.0}
MICROMETRES |= {"mm": 1e3, "millimeter": 1e3}


@dataclass(frozen=True)
class Scale:
    open: Callable[[], ts.TensorStore]
    axes: Sequence[str]
    steps: Sequence[float]
    """The size of a voxel along each axis, in any unit."""

    def step(self, axis: str) -> float:
        return self.steps[self.axes.index(axis)] if axis in self.axes else 1


@dataclass(frozen=True)
class Layout:
    scales: list[Scale]
    """The finest comes first."""
    units: dict[str, str | None]

    def step_um(self, axis: str) -> float | None:
        unit = MICROMETRES.get(self.units.get(axis) or "")
        return unit and round(unit * self.scales[0].step(axis), 9)


def find_layout(store: ts.KvStore) -> Layout | None:
    if info := read_json(store, "info"):
        return _precomputed(store, info)
    if group := read_json(store, "zarr.json"):
        attributes = group.get("attributes", {})
        return _ome_zarr(store, attributes.get("ome", attributes), "zarr3")
    if attributes := read_json(store, ".zattrs"):
        return _ome_zarr(store, attributes, "zarr")
    if attributes := read_json(store, "attributes.json") or (
        read_json(store, "s0/attributes.json") and {"n5": True}
    ):
        return _n5(store, attributes)
    return None


def _open(store: ts.KvStore, driver: str, path: str, **more: Any) -> ts.TensorStore:
    return ts.open(
        {"driver": driver, **more}, kvstore=store / f"{path}/" if path else store, read=True
    ).result()


def _precomputed(store: ts.KvStore, info: dict[str, Any]) -> Layout:
    def open_scale(index: int) -> ts.TensorStore:
        plain, scale = _open(store, "neuroglancer_precomputed", "", scale_index=index), info["scales"][index]
        if scale.get("sharding"):
            return plain
        from precomputed.compressed_chunks import with_compressed_chunks

        return with_compressed_chunks(plain, store, scale)

    scales = [
        Scale(partial(open_scale, i), "xyzc", scale["resolution"]) for i, scale in enumerate(info["scales"])
    ]
    return Layout(scales, dict.fromkeys("xyz", "nm"))


def _ome_zarr(store: ts.KvStore, attributes: dict[str, Any], driver: str) -> Layout:
    if "bioformats2raw.layout" in attributes and (first := find_layout(store / "0/")):
        return first
    image = attributes["multiscales"][0]
    described = [{"name": axis} if isinstance(axis, str) else axis for axis in image.get("axes", "tczyx")]
    axes = ["c" if axis.get("type") == "channel" else axis["name"].lower() for axis in described]

    def factors(owner: dict[str, Any], otherwise: list[float]) -> list[float]:
        return next(
            (t["scale"] for t in owner.get("coordinateTransformations", []) if "scale" in t), otherwise
        )

    overall = factors(image, [1.0] * len(axes))
    scales = []
    for level, dataset in enumerate(image["datasets"]):
        own = factors(dataset, [2.0**level if axis in "xy" else 1.0 for axis in axes])
        steps = [a * b for a, b in zip(own, overall, strict=True)]
        scales.append(Scale(partial(_open, store, driver, dataset["path"]), axes, steps))
    return Layout(scales, {name: axis.get("unit") for name, axis in zip(axes, described, strict=True)})


def _n5(store: ts.KvStore, group: dict[str, Any]) -> Layout:
    datasets = {"": group} if "dimensions" in group else {}
    for level in count() if not datasets else ():
        if not (attributes := read_json(store, f"s{level}/attributes.json")):
            break
        datasets[f"s{level}"] = attributes
    first = group | datasets["" if "" in datasets else "s0"]
    axes = [axis.lower() for axis in first.get("axes", "xyzc"[: len(first["dimensions"])])]
    stated = first.get("pixelResolution")
    stated = stated if isinstance(stated, dict) else {"dimensions": stated}
    base = first.get("resolution") or stated["dimensions"] or [1.0] * len(axes)
    units = first.get("units") or [stated.get("unit")] * len(axes)
    scales = []
    for path, attributes in datasets.items():
        shrunk = [
            round(full / own) for full, own in zip(first["dimensions"], attributes["dimensions"], strict=True)
        ]
        steps = [step * factor for step, factor in zip(base, shrunk, strict=False)]
        scales.append(Scale(partial(_open, store, "n5", path), axes, steps))
    return Layout(scales, dict(zip(axes, units, strict=False)))
