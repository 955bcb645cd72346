"""Show regions in the viewer, as segmentation layers that name what the pointer is on.

The layers are made as they are asked for, a section to a chunk.
"""

import json
import math
import re
import zlib
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ngcellboost.project.brain import Brain
from ngcellboost.project.regions import RegionVolume
from ngcellboost.structures.outline import Outline
from ngcellboost.structures.roles import Role
from ngcellboost.workflows.counting.region_map import inside
from ngcellboost.workflows.structures.outlines import brain_outlines
from ngcellboost.workflows.workbench import Workbench
from precomputed.states import State

CHUNK = 1024
"""Outlines are drawn this many voxels across. An atlas has its own voxels."""
FILE = re.compile(r"(atlas|outlines)/(?:(info|names/info)|0/(\d{1,9})-\d+_(\d{1,9})-\d+_(\d{1,9})-\d+)")


@dataclass(frozen=True)
class _Layer:
    voxel_px: tuple[float, float]
    size: tuple[int, int]
    names: dict[int, str]


def region_layers(bench: Workbench, brain: Brain, address: str) -> list[State]:
    """Return a layer for the atlas, and one for the outlined regions. `address` is where the brain is served."""
    present = {"atlas": RegionVolume.find(brain, "atlas"), "outlines": _outlines(bench, brain)}
    return [
        {
            "type": "segmentation",
            "name": "regions" if kind == "outlines" else kind,
            "source": f"precomputed://{address}/regions/{kind}",
            "selectedAlpha": 0.1,
            "pick": False,
        }
        for kind, found in present.items()
        if found
    ]


def region_file(bench: Workbench, brain: Brain, name: str) -> bytes | None:
    """Return a file of those layers, or None if there is none."""
    if not (asked := FILE.fullmatch(name)):
        return None
    left, top, section = (int(number or 0) for number in asked.group(3, 4, 5))
    atlas = RegionVolume.find(brain, "atlas") if asked[1] == "atlas" else None
    outlines = _outlines(bench, brain, None if asked[2] else section) if asked[1] == "outlines" else []
    if not (atlas or outlines):
        return None
    layer = _atlas_layer(atlas) if atlas else _outline_layer(brain, outlines)
    if asked[2]:
        return json.dumps(_info(brain, layer) if asked[2] == "info" else _names(layer)).encode()
    if atlas is None:
        plane = _painted(layer, outlines)
    elif section in atlas.record.planes:
        plane = np.array([0, *layer.names])[atlas.voxels[atlas.record.planes[section]]]
    else:
        return None
    return plane[top : top + CHUNK, left : left + CHUNK].astype("<u4").tobytes()


def _outlines(bench: Workbench, brain: Brain, section: int | None = None) -> list[Outline]:
    return [
        one for one in brain_outlines(bench.store, brain, section=section) if one.role is not Role.MIDLINE
    ]


def _label(outline: Outline) -> str:
    named_otherwise = outline.role is Role.EXCLUDED and outline.name != Role.EXCLUDED
    return f"{outline.name} (excluded)" if named_otherwise else outline.name


def _atlas_layer(atlas: RegionVolume) -> _Layer:
    names = {region.id: f"{region.acronym}: {region.name}" for region in atlas.record.regions}
    return _Layer(atlas.record.voxel_px, (atlas.voxels.shape[2], atlas.voxels.shape[1]), names)


def _outline_layer(brain: Brain, outlines: list[Outline]) -> _Layer:
    step, (width, height) = math.ceil(max(brain.size) / CHUNK), brain.size
    # A name gives its own id, so that a section can be drawn without reading the others.
    names = {zlib.crc32(name.encode()) or 1: name for name in map(_label, outlines)}
    return _Layer((step, step), (-(-width // step), -(-height // step)), names)


def _painted(layer: _Layer, outlines: list[Outline]) -> NDArray[np.int64]:
    """Excluded tissue lies on top, and a smaller outline over a larger."""
    ids, (width, height) = {name: number for number, name in layer.names.items()}, layer.size
    y, x = (np.indices((height, width)).reshape(2, -1) + 0.5) * layer.voxel_px[0] - 0.5
    plane = np.zeros(width * height, np.int64)
    for outline in sorted(outlines, key=lambda one: (one.role is Role.EXCLUDED, -one.polygon.area)):
        plane[inside(outline.polygon, x, y)] = ids[_label(outline)]
    return plane.reshape(height, width)


def _info(brain: Brain, layer: _Layer) -> dict[str, object]:
    scale = {
        "key": "0",
        "encoding": "raw",
        "size": [*layer.size, brain.sections[-1] - brain.sections[0] + 1],
        "voxel_offset": [0, 0, brain.sections[0]],
        "resolution": [
            1000 * um * px for um, px in zip(brain.voxel_size_um, (*layer.voxel_px, 1), strict=True)
        ],
        "chunk_sizes": [[min(layer.size[0], CHUNK), min(layer.size[1], CHUNK), 1]],
    }
    return {
        "@type": "neuroglancer_multiscale_volume",
        "type": "segmentation",
        "data_type": "uint32",
        "num_channels": 1,
        "scales": [scale],
        "segment_properties": "names",
    }


def _names(layer: _Layer) -> dict[str, object]:
    labels = {"id": "label", "type": "label", "values": list(layer.names.values())}
    return {
        "@type": "neuroglancer_segment_properties",
        "inline": {"ids": list(map(str, layer.names)), "properties": [labels]},
    }
