"""Train one classifier for each structure, from every brain's outlines, and test it on what it did not see."""

import logging
import time
from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely

from ngcellboost.errors import InputError
from ngcellboost.labels.outlines import StoredOutline
from ngcellboost.labels.schema import OUTLINES, Kind
from ngcellboost.labels.store import LabelStore
from ngcellboost.project import structures_classifiers as stored
from ngcellboost.project.arrays import save_arrays
from ngcellboost.project.derived import key_of
from ngcellboost.project.files import replacing
from ngcellboost.project.folder import Project
from ngcellboost.project.names import COUNTERSTAIN
from ngcellboost.project.structures import structures_folder
from ngcellboost.project.structures_classifiers import Classifiers, ClassifiersRecord, StructureRecord
from ngcellboost.project.structures_maps import Maps
from ngcellboost.project.structures_somata import Somata, StoredSomata
from ngcellboost.structures.classifier import Classifier, can_train, joined_forest, train_classifier
from ngcellboost.structures.examples import Claims, Examples, draw_examples, surround
from ngcellboost.structures.explanations import Profile
from ngcellboost.structures.grid import TILE_UM
from ngcellboost.structures.regional import Scale
from ngcellboost.structures.roles import Role
from ngcellboost.structures.shape_space import ShapeSpace
from ngcellboost.workflows.jobs import LOCAL, Runner
from ngcellboost.workflows.plurals import counted
from ngcellboost.workflows.structures.detect import detect_structures
from ngcellboost.workflows.structures.held_out import Place, Taught, held_out_auc
from ngcellboost.workflows.structures.outlines import brain_outlines
from ngcellboost.workflows.structures.somata import measure_somata

log = logging.getLogger(__name__)


class Trained(NamedTuple):
    record: StructureRecord
    classifier: Classifier
    inside: Profile
    outside: Profile


def train_structures(
    project: Project, *, reference: str | None = None, also: str | None = None, runner: Runner = LOCAL
) -> Classifiers:
    """Make the next generation of classifiers, and redo the maps of the brains that have some, and `also`.

    The `reference` brain is the one before by default, or else the one with the most outlines.
    """
    # A misspelt brain should not cost a training.
    for name in filter(None, (reference, also)):
        structures_folder(project.brain(name))
    with stored.classifiers_lock(project):
        outlines, previous = _structure_outlines(project), Classifiers.find(project)
        claims = _claims(outlines)
        if not claims:
            raise InputError(
                "No brain with a counterstain has a structure outlined: "
                "draw one in the viewer, or run `ngcellboost structures import`."
            )
        if reference is None and previous and previous.record.reference in outlines:
            reference = previous.record.reference
        reference = reference or max(outlines, key=lambda name: len(outlines[name]))
        somata = {
            name: measure_somata(project, name, sections={n for b, n in claims if b == name}, runner=runner)
            for name in sorted({reference, *(brain for brain, _ in claims)})
        }
        uids = tuple(outline.uid for some in outlines.values() for outline in some)
        key = key_of(
            uids, somata[reference].record.space.key, [somata[b].record.sections[n].key for b, n in claims]
        )
        if previous and previous.record.key == key:
            log.info("Nothing has changed since %s was trained.", previous.name)
            classifiers = previous
        else:
            trained = _train_all(claims, somata, somata[reference].space, runner)
            structures = tuple(one.record for one in trained)
            record = ClassifiersRecord(
                key=key, trained_at=time.time(), reference=reference, structures=structures, outlines=uids
            )
            classifiers = Classifiers(stored.next_folder(project), record)
            with replacing(classifiers.folder) as folder:
                _save(folder, record, trained, somata[reference].space)
            log.info("Trained %s, for %s.", classifiers.name, counted(len(trained), "structure"))
    for brain in project.brains():
        if brain.name == also or Maps.were_made(brain):
            detect_structures(project, brain.name, runner=runner)
    return classifiers


def _structure_outlines(project: Project) -> dict[str, list[StoredOutline]]:
    brains = [brain for brain in project.brains() if COUNTERSTAIN in brain.record.channels]
    with LabelStore(project.labels_url) as store:
        return {
            b.name: [o for o in brain_outlines(store, b, OUTLINES) if o.role is Role.STRUCTURE]
            for b in brains
        }


def _claims(outlines: Mapping[str, list[StoredOutline]]) -> dict[Place, dict[str, Claims]]:
    said: dict[tuple[str, str, int], list[StoredOutline]] = defaultdict(list)
    for brain, some in outlines.items():
        for outline in some:
            said[outline.name, brain, outline.section].append(outline)
    sections = Counter(name for name, _, _ in said)
    known = {o.name for some in said.values() for o in some if o.kind is not Kind.OUTLINE_DISPUTED}
    claims: dict[Place, dict[str, Claims]] = defaultdict(dict)
    for (name, brain, section), some in sorted(said.items()):
        if name in known:
            inside, disputed = (
                shapely.union_all([o.polygon for o in some if (o.kind is Kind.OUTLINE_DISPUTED) == against])
                for against in (False, True)
            )
            drawn = any(o.kind is Kind.OUTLINE for o in some)
            claims[brain, section][name] = Claims(inside, disputed, drawn, 1 / sections[name])
    return dict(claims)


def _train_all(
    claims: Mapping[Place, Mapping[str, Claims]],
    somata: Mapping[str, Somata],
    reference: ShapeSpace,
    runner: Runner,
) -> list[Trained]:
    scales = {name: Scale.of(one.space, reference) for name, one in somata.items()}
    jobs = [
        partial(_taught, somata[b].section(n), scales[b], reference, some) for (b, n), some in claims.items()
    ]
    taught: dict[str, dict[Place, Taught]] = defaultdict(dict)
    for place, found in zip(
        claims, runner.run_algebra("Describing the outlined sections", jobs), strict=True
    ):
        for name, lesson in found.items():
            taught[name][place] = lesson
    names = sorted(taught)
    results = runner.run_algebra(
        "Training", [partial(_train, name, taught[name]) for name in names], "structures"
    )
    trained = [one for one in results if one]
    if failed := [name for name, one in zip(names, results, strict=True) if not one]:
        problem = (
            f"Nothing can be learned of {', '.join(failed)}, for want of somata either inside or around: "
            "check that the outlines lie on tissue that is not excluded, and leave some tissue outside them."
        )
        if not trained:
            raise InputError(problem)
        log.warning("%s", problem)
    for one in trained:
        if one.record.held_out is None and one.inside.areas_mm2[1] < (TILE_UM / 1000) ** 2:
            log.warning(
                "%s is smaller than a tile of %g um, so it was learned from the tiles that hold most of it: "
                "outline it in more sections.",
                one.record.name,
                TILE_UM,
            )
    return trained


def _taught(
    section: StoredSomata, scale: Scale, reference: ShapeSpace, claims: Mapping[str, Claims]
) -> dict[str, Taught]:
    somata, pixel_size_um = section.population(scale), section.grid.pixel_size_um
    return {
        name: Taught(
            claims[name].inside,
            pixel_size_um,
            examples,
            Profile.of(somata, claims[name].inside, reference),
            Profile.of(somata, surround(somata, claims[name].inside), reference),
        )
        for name, examples in draw_examples(somata, claims).items()
    }


def _train(name: str, taught: Mapping[Place, Taught]) -> Trained | None:
    examples = Examples.joined([one.examples for one in taught.values()])
    if not can_train(examples):
        return None
    classifier = train_classifier(examples)
    outlined = {place: one for place, one in taught.items() if not one.shape.is_empty}
    areas = [shapely.area(shapely.get_parts(one.shape)) * one.pixel_size_um**2 for one in outlined.values()]
    record = StructureRecord(
        name=name,
        sections={brain: tuple(n for b, n in outlined if b == brain) for brain, _ in outlined},
        # A structure tapers towards its ends, and is often one of a pair.
        smallest_um2=float(np.median([parts.max() for parts in areas])) / 5,
        most_parts=max(2, *map(len, areas)),
        held_out=held_out_auc(taught),
        columns=tuple(classifier.columns),
    )
    inside, outside = (
        Profile.total(getattr(t, side) for t in taught.values()) for side in ("inside", "outside")
    )
    return Trained(record, classifier, inside, outside)


def _save(folder: Path, record: ClassifiersRecord, trained: list[Trained], reference: ShapeSpace) -> None:
    save_arrays(folder / stored.REFERENCE_FILE, reference._asdict())
    save_arrays(folder / stored.FOREST_FILE, joined_forest([one.classifier for one in trained])._asdict())
    for number, one in enumerate(trained):
        (folder / stored.MODEL_FILE.format(number)).write_bytes(one.classifier.model)
        save_arrays(folder / stored.PROFILE_FILE.format("inside", number), one.inside._asdict())
        save_arrays(folder / stored.PROFILE_FILE.format("outside", number), one.outside._asdict())
    record.write(folder / stored.RECORD_FILE)
