"""Bring a brain's shape space and its somata's features up to date."""

import logging
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import shapely

from ngcellboost.errors import InputError
from ngcellboost.labels.store import LabelStore
from ngcellboost.project.arrays import load_arrays, save_arrays
from ngcellboost.project.brain import Brain
from ngcellboost.project.derived import key_of, read_table, table_path, write_table
from ngcellboost.project.folder import Project
from ngcellboost.project.names import COUNTERSTAIN
from ngcellboost.project.pixels import StoredImage
from ngcellboost.project.structures import structures_folder, structures_lock
from ngcellboost.project.structures_somata import SectionSomata, Somata, SomataRecord, SpaceRecord
from ngcellboost.structures.outline import Outline, merged
from ngcellboost.structures.patches import Measured
from ngcellboost.structures.roles import Role
from ngcellboost.structures.sections import COARSEST_PIXEL_UM, METHOD, RECIPE, Counterstain
from ngcellboost.structures.shape_space import FEATURES, FEWEST, SAMPLE, ShapeSpace, learn_space
from ngcellboost.workflows.jobs import LOCAL, Runner
from ngcellboost.workflows.plurals import counted
from ngcellboost.workflows.structures.outlines import brain_outlines

log = logging.getLogger(__name__)

SAMPLED_SECTIONS = 24
PALEST = 0.25
"""No section's cells are taken to be paler than this share of a typical section's."""


@dataclass(frozen=True)
class Source:
    """One section of the counterstain, with its excluded tissue as WKT."""

    image: StoredImage
    excluded: str | None = None

    def opened(self) -> Counterstain:
        return Counterstain(
            self.image.plane(RECIPE), self.image.pixel_size_um, shapely.from_wkt(self.excluded)
        )


def measure_somata(
    project: Project, name: str, *, sections: Collection[int] | None = None, runner: Runner = LOCAL
) -> Somata:
    """Segment and measure the somata of some sections or all. It needs no labels, and redoes only what changed."""
    brain = project.brain(name)
    folder = structures_folder(brain)
    if brain.pixel_size_um > COARSEST_PIXEL_UM:
        raise InputError(
            f"The pixels of {name} are {brain.pixel_size_um:g} um wide, too coarse to show the shapes of cells: "
            f"add sections of {COARSEST_PIXEL_UM:g} um or finer."
        )
    present = brain.pixels(COUNTERSTAIN)
    if absent := [number for number in (() if sections is None else sections) if number not in present]:
        raise InputError(
            f"The counterstain of {name} has no section {absent[0]} (it has {counted(len(present), 'section')} "
            f"from {min(present)} to {max(present)}): check the number."
        )
    with structures_lock(brain):
        sources, previous = _sources(project, brain), Somata.find(brain)
        if previous and _still_fits(brain, previous.record.space):
            space = previous.record.space
        else:
            space = _learn(brain, sources, runner)
        done, jobs = {}, {}
        for number, source in sources.items():
            key = key_of(space.key, source.image.image.pixels, source.excluded)
            path = table_path(folder, "somata", number, key)
            if (
                previous
                and (known := previous.record.sections.get(number))
                and known.key == key
                and path.exists()
            ):
                done[number] = known
            elif sections is None or number in sections or path.exists():
                jobs[number] = partial(
                    _measure, source, Somata.space_path(brain, space), space.typical, path, key
                )
        done |= zip(
            jobs, runner.run_algebra(f"Measuring the somata of {name}", list(jobs.values())), strict=True
        )
        somata = Somata(brain, SomataRecord(space=space, sections=dict(sorted(done.items()))))
        somata.publish()
    if jobs:
        count = sum(one.count for one in done.values())
        log.info("%s: %s in %s.", name, counted(count, "soma", "somata"), counted(len(done), "section"))
    return somata


def _sources(project: Project, brain: Brain) -> dict[int, Source]:
    with LabelStore(project.labels_url) as store:
        outlines = brain_outlines(store, brain)
    excluded = merged(Outline("all", o.section, o.polygon) for o in outlines if o.role is Role.EXCLUDED)
    texts = {n: shapely.to_wkt(shape, rounding_precision=-1) for n, shape in excluded.get("all", {}).items()}
    return {
        n: Source(StoredImage.of(brain, COUNTERSTAIN, n), texts.get(n)) for n in brain.pixels(COUNTERSTAIN)
    }


def _still_fits(brain: Brain, space: SpaceRecord) -> bool:
    """A new shape space means measuring every section again, so a few more sections do not call for one."""
    pixels = brain.pixels(COUNTERSTAIN)
    return (
        space.method == key_of(METHOD, brain.pixel_size_um)
        and space.sampled.items() <= pixels.items()
        and len(pixels) <= 2 * space.sections
        and Somata.space_path(brain, space).exists()
    )


def _learn(brain: Brain, sources: dict[int, Source], runner: Runner) -> SpaceRecord:
    numbers = list(sources)
    places = np.linspace(0, len(numbers) - 1, min(len(numbers), SAMPLED_SECTIONS)).round().astype(int)
    chosen = {numbers[place]: sources[numbers[place]] for place in places}
    title = f"Sampling the somata of {brain.name}"
    typicals = np.array(runner.run_algebra(title, [partial(_typical, source) for source in chosen.values()]))
    # Blank sections have no say, even where they are the most.
    typical = float(np.median(typicals[typicals >= PALEST * np.quantile(typicals, 0.9)]))
    jobs = [partial(_sample, source, typical, SAMPLE // len(chosen)) for source in chosen.values()]
    sample = Measured.joined(runner.run_algebra(title, jobs))
    if len(sample.xy) < FEWEST:
        raise InputError(
            f"The counterstain of {brain.name} shows {len(sample.xy)} somata, and a shape space needs {FEWEST}: "
            "add more tissue, and check that the pixel size is right and that the channel shows every cell."
        )
    method = key_of(METHOD, brain.pixel_size_um)
    sampled = {number: source.image.image.pixels for number, source in chosen.items()}
    key = key_of(method, sampled, [source.excluded for source in chosen.values()])
    record = SpaceRecord(key=key, method=method, sampled=sampled, sections=len(numbers), typical=typical)
    if not (path := Somata.space_path(brain, record)).exists():
        save_arrays(path, learn_space(sample)._asdict())
    return record


def _typical(source: Source) -> float:
    return source.opened().levels().typical


def _sample(source: Source, typical: float, count: int) -> Measured:
    section = source.opened()
    return section.sample(section.levels(PALEST * typical), count)


def _measure(source: Source, space_path: Path, typical: float, path: Path, key: str) -> SectionSomata:
    if not path.exists():
        section, space = source.opened(), ShapeSpace(**load_arrays(space_path))
        pieces = [(one.xy, space.features(one)) for one in section.somata(section.levels(PALEST * typical))]
        xy, features = map(np.concatenate, zip(*pieces, strict=True))
        columns = dict(zip(("x", "y", *FEATURES), (*xy.round(2).T, *features.T), strict=True))
        write_table(path, pl.DataFrame(columns))
    count = len(read_table(path, ["x"]))
    return SectionSomata(key=key, pixels=source.image.image.pixels, excluded=source.excluded, count=count)
