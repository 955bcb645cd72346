"""Bring a brain's probability maps and proposed outlines up to date."""

import logging
from functools import partial
from pathlib import Path

import polars as pl
import shapely

from ngcellboost.project.derived import key_of, write_table
from ngcellboost.project.folder import Project
from ngcellboost.project.structures import structures_lock
from ngcellboost.project.structures_classifiers import Classifiers
from ngcellboost.project.structures_maps import Maps, MapsRecord, SectionMaps
from ngcellboost.project.structures_somata import StoredSomata
from ngcellboost.structures.classifier import probability_maps
from ngcellboost.structures.proposals import propose
from ngcellboost.structures.regional import Scale
from ngcellboost.workflows.jobs import LOCAL, Runner
from ngcellboost.workflows.plurals import counted
from ngcellboost.workflows.structures.somata import measure_somata

log = logging.getLogger(__name__)

PROPOSALS = {"structure": pl.String, "section": pl.Int64, "shape": pl.String, "probability": pl.Float64}
POOR_ALIGNMENT = 0.5


def detect_structures(project: Project, name: str, *, runner: Runner = LOCAL) -> Maps | None:
    """Map every structure that has a classifier. Before there is one, only measure the somata."""
    somata, classifiers = measure_somata(project, name, runner=runner), Classifiers.find(project)
    if classifiers is None:
        log.info("No structure has a classifier yet: outline some, and run `ngcellboost structures train`.")
        return None
    brain, scale = somata.brain, Scale.of(somata.space, classifiers.reference)
    if scale.alignment.explained < POOR_ALIGNMENT:
        log.warning(
            "The cell shapes of %s are unlike those of %s, so its maps may be poor: "
            "check its pixel size, or outline some of its structures and train again.",
            name,
            classifiers.record.reference,
        )
    sections = {
        number: SectionMaps(key=key_of(one.key, classifiers.record.key), pixels=one.pixels)
        for number, one in somata.record.sections.items()
    }
    record = MapsRecord(
        classifiers=classifiers.name,
        structures=classifiers.names,
        pixel_size_um=brain.pixel_size_um,
        sections=sections,
    )
    maps = Maps(brain, record)
    with structures_lock(brain):
        paths = {number: (maps.path("maps", number), maps.path("proposals", number)) for number in sections}
        jobs = [
            partial(_map, somata.section(number), number, scale, classifiers, *both)
            for number, both in paths.items()
            if not all(path.exists() for path in both)
        ]
        runner.run_algebra(f"Mapping the structures of {name}", jobs)
        maps.publish(Maps.find(brain))
    log.info("%s: maps of %s, by %s.", name, counted(len(classifiers.names), "structure"), classifiers.name)
    return maps


def _map(
    section: StoredSomata,
    number: int,
    scale: Scale,
    classifiers: Classifiers,
    maps_path: Path,
    proposals_path: Path,
) -> None:
    maps = probability_maps(section.population(scale), classifiers.forest)
    write_table(maps_path, pl.DataFrame({str(index): one.ravel() for index, one in enumerate(maps)}))
    rows = [
        (structure.name, number, shapely.to_wkt(polygon, rounding_precision=-1), probability)
        for structure, levels in zip(classifiers.record.structures, maps, strict=True)
        for polygon, probability in propose(
            levels, section.grid, structure.smallest_um2, structure.most_parts
        )
    ]
    write_table(proposals_path, pl.DataFrame(rows, PROPOSALS, orient="row"))
