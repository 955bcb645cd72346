"""Write a brain's detections as precomputed annotation layers, one for each class."""

from collections.abc import Iterator
from functools import partial

import polars as pl

from ngcellboost.project.brain import Brain
from ngcellboost.project.detections import Detections
from ngcellboost.project.files import replacing
from ngcellboost.workflows.jobs import Runner
from precomputed.annotations import PointLayer, Records, write_layer

PROPERTIES = {"score": "score", "spread": "spread", "radius": "radius_px"}


def layer_frame(brain: Brain, properties: tuple[str, ...]) -> PointLayer:
    return PointLayer(
        brain.voxel_size_um, brain.size, range(brain.sections[0], brain.sections[-1] + 1), properties
    )


def write_layers(brain: Brain, detections: Detections, runner: Runner) -> None:
    if detections.layers_folder.exists():
        return
    layer = layer_frame(brain, tuple(PROPERTIES))

    def planes(name: str) -> Iterator[Records]:
        for number, section in detections.record.sections.items():
            if section.counts.get(name):
                table = detections.scores(number).filter(pl.col("class") == name)
                yield layer.records(
                    number, table["x"], table["y"], {p: table[c] for p, c in PROPERTIES.items()}
                )

    with replacing(detections.layers_folder) as folder:
        jobs = [partial(write_layer, folder / name, layer, planes(name)) for name in detections.classes]
        Runner(runner.workers).run(f"Writing the layers of {brain.name}", jobs, unit="layers")
