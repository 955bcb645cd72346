"""Bring a brain's candidates, scores and layers up to date."""

import logging
from collections.abc import Collection, Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from ngcellboost.cells.candidates import MOST_CANDIDATES, POSITION, TooManyCandidatesError, find_candidates
from ngcellboost.cells.recipe import Preset
from ngcellboost.errors import InputError
from ngcellboost.project.brain import Brain, channel_roles
from ngcellboost.project.derived import key_of, read_table, table_path, write_table
from ngcellboost.project.detections import (
    UNSCORED,
    Detections,
    DetectionsRecord,
    SectionDetections,
    inputs_of,
)
from ngcellboost.project.detectors import Detector
from ngcellboost.project.files import locked
from ngcellboost.project.folder import Project
from ngcellboost.project.names import SIGNAL
from ngcellboost.project.pixels import StoredImage
from ngcellboost.project.settings import save_marker_settings
from ngcellboost.workflows.classes import CLASS, class_of
from ngcellboost.workflows.jobs import LOCAL, Runner
from ngcellboost.workflows.layers import write_layers
from ngcellboost.workflows.method import Method

log = logging.getLogger(__name__)

ROWS_AT_ONCE = 65_536


def detect(
    project: Project,
    name: str | None = None,
    *,
    marker: str = SIGNAL,
    preset: Preset | None = None,
    skip: Collection[int] | None = None,
    runner: Runner = LOCAL,
) -> dict[str, Detections]:
    """Detect in one brain, or in every brain that has the marker. Only what has changed is redone.

    Without a `preset`, the current detector's recipe is used, or else the default one.
    `skip` replaces the list of the brain's sections that are left out.
    """
    if skip is not None and name is None:
        raise InputError("--skip is about one brain's sections: name the brain.")
    method = Method.current(project, marker, preset)
    results = {}
    for brain in [project.brain(name)] if name else brains_with(project, marker):
        results[brain.name] = detections = _detect_brain(brain, marker, method, skip, runner)
        counts = ", ".join(f"{count:,} {kind}" for kind, count in detections.counts.items())
        log.info("%s: %s (%s).", brain.name, counts, _scored_by(project, marker, method, detections))
    return results


def set_cell_diameter(project: Project, name: str | None, marker: str, diameter_um: float) -> None:
    """Save a marker's diameter, which holds for every brain, unless the brain or the marker is misspelt."""
    for brain in [project.brain(name)] if name else brains_with(project, marker):
        brain.channel(marker)
    save_marker_settings(project.settings_file, marker, cell_diameter_um=diameter_um)


def brains_with(project: Project, marker: str) -> list[Brain]:
    brains = [brain for brain in project.brains() if marker in brain.record.channels]
    if not brains:
        raise InputError(
            f"No brain has a channel named {marker}: add one with `ngcellboost add`, or use --marker."
        )
    return brains


def _scored_by(project: Project, marker: str, method: Method, detections: Detections) -> str:
    if detections.record.generation:
        changed = method.detector and method.recipe != method.detector.record.recipe
        return f"scored by {detections.record.generation}" + (
            ", which had other settings: train again" if changed else ""
        )
    if method.detector:
        return f"{method.detector.name} needs a counterstain: add one, or label cells here and train"
    current = Detector.current(project, marker)
    return f"{current.name} is of another preset: train again" if current else "there is no detector yet"


def _detect_brain(
    brain: Brain, marker: str, method: Method, skip: Collection[int] | None, runner: Runner
) -> Detections:
    with detections_lock(brain, marker):
        previous = Detections.find(brain, marker)
        skipped = set(previous.record.skipped if skip is None and previous else skip or ())
        sections = [number for number in brain.sections if number not in skipped]
        if skipped - set(brain.sections) or not sections:
            raise InputError(
                f"--skip must name some, and not all, of the sections of {brain.name}: see `status`."
            )
        detections = prepare(brain, marker, method, sections, runner, previous)
        detections = Detections(
            detections.folder, detections.record.model_copy(update={"skipped": tuple(sorted(skipped))})
        )
        write_layers(brain, detections, runner)
        detections.publish(previous)
    return detections


def detections_lock(brain: Brain, marker: str) -> AbstractContextManager[None]:
    return locked(brain.marker_folder(marker) / "detect.lock", f"detecting in {brain.name}")


def prepare(
    brain: Brain,
    marker: str,
    method: Method,
    sections: Iterable[int],
    runner: Runner,
    previous: Detections | None,
) -> Detections:
    """Make the tables of some sections, without publishing them. Call this under `detections_lock`."""
    folder, roles = brain.marker_folder(marker), channel_roles(brain, marker)
    detector = method.detector_for(brain, marker)
    method_key = method.key
    done: dict[int, SectionDetections | None] = {}
    jobs = {}
    for number in sections:
        images = {role: StoredImage.of(brain, channel, number) for role, channel in roles.items()}
        candidates = key_of(
            method_key, brain.pixel_size_um, [stored.image.pixels for stored in images.values()]
        )
        job = _Job(folder, number, images, candidates, key_of(candidates, detector and detector.record.uid))
        known = previous.record.sections.get(number) if previous else None
        done[number] = known if known and known.scores == job.scores and job.is_done() else None
        if done[number] is None:
            jobs[number] = partial(job.run, method, detector)
    done |= zip(jobs, runner.run(f"Detecting in {brain.name}", list(jobs.values())), strict=True)
    if refused := [str(number) for number, result in done.items() if result is None]:
        raise InputError(
            f"Section {', '.join(refused)} of {brain.name} has over {MOST_CANDIDATES:,} candidates, so it is noise "
            f"at this threshold: raise the threshold in the settings, or run `detect {brain.name} --skip {refused[0]}`."
        )
    results = {number: result for number, result in done.items() if result}
    layers = key_of(
        [(n, r.scores) for n, r in results.items()], brain.voxel_size_um, brain.size, brain.sections
    )
    record = DetectionsRecord(
        recipe=method.recipe,
        generation=detector.name if detector else None,
        sections=results,
        layers=layers,
        inputs=inputs_of(brain, marker),
    )
    return Detections(folder, record)


@dataclass(frozen=True)
class _Job:
    folder: Path
    section: int
    images: Mapping[str, StoredImage]
    candidates: str
    scores: str

    def paths(self) -> list[Path]:
        return [
            table_path(self.folder, kind, self.section, getattr(self, kind))
            for kind in ("candidates", "scores")
        ]

    def is_done(self) -> bool:
        return all(path.exists() for path in self.paths())

    def run(self, method: Method, detector: Detector | None) -> SectionDetections | None:
        """Return None if the section has too many candidates."""
        candidates_path, scores_path = self.paths()
        if self.is_done():
            scores = read_table(scores_path)
        else:
            if candidates_path.exists():
                candidates = read_table(candidates_path)
            else:
                try:
                    candidates = section_candidates(self.images, method)
                except TooManyCandidatesError:
                    return None
                write_table(candidates_path, candidates)
            scores = _scored(candidates, detector)
            write_table(scores_path, scores)
        counts = dict(sorted(scores["class"].value_counts().rows()))
        pixels = self.images["signal"].image.pixels
        return SectionDetections(pixels=pixels, candidates=self.candidates, scores=self.scores, counts=counts)


def section_candidates(images: Mapping[str, StoredImage], method: Method) -> pl.DataFrame:
    """Return a section's candidates, in full-resolution pixels."""
    planes = {role: image.plane(method.recipe) for role, image in images.items()}
    columns = find_candidates(planes, method.recipe, method.average_cells)
    image = images["signal"].image
    factor = planes["signal"].pixel_size_um / images["signal"].pixel_size_um
    for axis, edge in (("x", image.width), ("y", image.height)):
        columns[axis] = ((columns[axis] + 0.5) * factor - 0.5).clip(0, edge - 1).round(2)
    columns["radius_px"] = (columns["radius_px"] * factor).round(2)
    return pl.DataFrame(columns)


def _scored(candidates: pl.DataFrame, detector: Detector | None) -> pl.DataFrame:
    score, spread = np.full((2, len(candidates)), np.nan, np.float32)
    if detector:
        for start in range(0, len(candidates), ROWS_AT_ONCE):
            rows = slice(start, start + ROWS_AT_ONCE)
            margins = detector.forest.margins(candidates[rows].select(detector.record.features).to_numpy())
            score[rows], spread[rows] = margins.mean(axis=0), margins.std(axis=0)
    kind = class_of(pl.col("score"), detector.record.chosen) if detector else pl.lit(UNSCORED, CLASS)
    strength = pl.col("body" if "body" in candidates.columns else "area")
    table = candidates.select(*POSITION, strength=strength, score=pl.Series(score), spread=pl.Series(spread))
    return table.with_columns(kind.alias("class"))
