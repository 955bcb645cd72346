"""What the structures page shows of a brain: its state, its outlines and proposals, and its layers' files."""

import json
import re
from typing import Any

import numpy as np
import shapely

from ngcellboost.labels.schema import OUTLINES
from ngcellboost.project.brain import Brain
from ngcellboost.project.derived import key_of
from ngcellboost.project.names import COUNTERSTAIN
from ngcellboost.project.structures_classifiers import Classifiers
from ngcellboost.project.structures_maps import Maps
from ngcellboost.structures.classifier import PROBABILITIES
from ngcellboost.structures.explanations import LIT_COLOUR, Span
from ngcellboost.structures.grid import STRIDE_UM, Grid
from ngcellboost.structures.outline import Outline
from ngcellboost.workflows.layers import layer_frame
from ngcellboost.workflows.structures.explain import Explainer, lit
from ngcellboost.workflows.structures.outlines import brain_outlines, outline_channel
from ngcellboost.workflows.structures.proposals import all_proposals, open_proposals
from ngcellboost.workflows.view import page_setup
from ngcellboost.workflows.workbench import Workbench
from precomputed.annotations import encode_cell
from precomputed.chunks import CHUNK_NAME
from precomputed.pyramid import CHUNK, halved, metadata_files
from precomputed.states import image_layer, ring_layer

LAYERS = {"map": "probability in %", "cells": "lit cells"}
MAP_COLOUR = "#e69f00"
MAP_SHADER = f"""\
#uicontrol vec3 colour color(default="{MAP_COLOUR}")
void main() {{
  emitRGBA(vec4(colour, 2.55 * toNormalized(getInterpolatedDataValue())));
}}
"""
PERCENT = np.rint(100 * PROBABILITIES).astype(np.uint8)
"""The viewer shows the value under the pointer, so it gets one that means something."""
CELLS_FILE = re.compile(r"info|spatial0/0_0_(\d{1,9})|by_id/(\d{1,18})")


def structures_setup(bench: Workbench, name: str) -> dict[str, Any]:
    """Return what the page starts from. It points the two `layers` at what they should show."""
    brain = bench.brain(name)
    drawn_on = outline_channel(brain)
    setup = page_setup(bench, bench.subject(name, drawn_on), None)
    setup["state"]["layers"] = [
        image_layer(
            channel,
            f"zarr3://http://server/data/{name}/volumes/{channel}/",
            "#40ff40",
            stored.display_range,
            dtype=stored.dtype,
            inverted=stored.inverted,
            grey=channel == drawn_on,
        )
        | {"visible": channel == drawn_on}
        for channel, stored in sorted(brain.record.channels.items(), key=lambda pair: pair[0] != drawn_on)
    ]
    data = f"http://server/data/{name}/structures/none"
    heat = {"type": "image", "name": LAYERS["map"], "source": f"zarr3://{data}/map/0/", "shader": MAP_SHADER}
    cells = f"precomputed://{data}/cells/density/0-100"
    setup["state"]["layers"] += [
        heat | {"opacity": 0.3, "visible": False},
        ring_layer(
            LAYERS["cells"],
            cells,
            "tint = colour; gap = 2.0; width = 1.5;",
            {"colour": LIT_COLOUR},
            visible=False,
        ),
    ]
    return setup | {"layers": LAYERS, "has_counterstain": drawn_on == COUNTERSTAIN}


def structures_state(bench: Workbench, name: str) -> dict[str, Any]:
    """Return the classifiers, the outlines that stand, and the proposals that nobody has judged."""
    brain, classifiers = bench.brain(name), Classifiers.find(bench.project)
    maps, said = Maps.find(brain), brain_outlines(bench.store, brain, OUTLINES)
    figures = {one.name: one.held_out_text for one in classifiers.record.structures} if classifiers else {}
    return {
        "classifiers": classifiers and classifiers.name,
        "held_out": figures,
        "maps": maps
        and {"key": key_of(maps.record), **maps.record.model_dump(include={"classifiers", "structures"})},
        "outlines": [_drawable(o) | {"uid": o.uid, "kind": o.kind, "annotator": o.annotator} for o in said],
        "proposals": [
            _drawable(one) | {"key": one.key, "probability": one.probability}
            for one in open_proposals(all_proposals(brain), said)
        ],
    }


def _drawable(outline: Outline) -> dict[str, Any]:
    parts = shapely.get_parts(outline.polygon)
    lines = shapely.get_rings(parts) if outline.polygon.area else parts
    rings = [shapely.get_coordinates(line).tolist() for line in lines]
    return {"name": outline.name, "section": outline.section, "role": outline.role, "rings": rings}


def map_file(brain: Brain, number: int, name: str) -> bytes | None:
    """Return a file of one structure's map, in percent, as an OME-Zarr image, or None if there is none."""
    if not (asked := CHUNK_NAME.fullmatch(name)):
        shape = (brain.sections[-1] + 1, *Grid(*brain.size, brain.pixel_size_um).shape)
        files = metadata_files(shape, "uint8", (STRIDE_UM, STRIDE_UM, brain.voxel_size_um[2]), sharded=False)
        return files[name].encode() if name in files else None
    level, section = map(int, asked[1].split("/c/"))
    maps = Maps.find(brain)
    if maps is None or number >= len(maps.record.structures) or section not in maps.record.sections:
        return None
    plane = PERCENT[maps.levels(section, maps.record.structures[number])]
    for _ in range(level):
        plane = halved(plane)
    part = plane[CHUNK * int(asked[2]) :, CHUNK * int(asked[3]) :][:CHUNK, :CHUNK]
    return np.pad(part, [(0, CHUNK - edge) for edge in part.shape]).tobytes()


def cells_file(
    bench: Workbench, brain: Brain, feature: str, span: tuple[int, int], name: str
) -> bytes | None:
    """Return a file of the layer that lights up the somata of one reason, or None if there is none."""
    if not (asked := CELLS_FILE.fullmatch(name)):
        return None
    layer = layer_frame(brain, ("radius",))
    if name == "info":
        return json.dumps(layer.info(sharded=False)).encode()
    # An id is the section, and the soma's row in it.
    section, row = divmod(int(asked[2]), 2**32) if asked[2] else (layer.planes.start + int(asked[1]), None)
    explainer = Explainer.open(bench.project, brain.name)
    if section not in explainer.somata.sections:
        return None
    somata = explainer.population(section)
    rows = np.flatnonzero(lit(somata, feature, Span(*span)))
    rows = rows if row is None else rows[rows == row]
    # The rings are made to stand clear of a candidate, and here they should hug the soma.
    radii = 0.6 * somata.radii_px[rows]
    records = layer.records(section, somata.xy[rows, 0], somata.xy[rows, 1], {"radius": radii})
    return encode_cell(records, section * 2**32 + rows) if row is None else records.tobytes() or None
