"""Structures in synthetic brains: trained on two in thionin, and tested on a third that is fluorescent.

Usage: python benchmarks/structures_synthetic.py

The third brain has other pixels, and no outlines in the project. The seeds are not those on which the
method's settings were chosen.
"""

from pathlib import Path

import numpy as np
import shapely
import tifffile
from measuring import report, scratch

from ngcellboost.labels.store import LabelStore
from ngcellboost.project.names import COUNTERSTAIN
from ngcellboost.project.structures import section_grid
from ngcellboost.structures.classifier import train_classifier
from ngcellboost.structures.examples import Claims, Examples, draw_examples
from ngcellboost.structures.grid import SURROUND_UM
from ngcellboost.structures.regional import OWN_VALUES, PROPERTY_OF_VALUE
from ngcellboost.structures.shape_space import LEARNED, Alignment
from ngcellboost.structures.synthetic import PLANTED, paint_tissue, stained
from ngcellboost.structures.validation import roc_auc
from ngcellboost.workflows.add import add_brain
from ngcellboost.workflows.structures.detect import detect_structures
from ngcellboost.workflows.structures.explain import Explainer, explain_structure
from ngcellboost.workflows.structures.outlines import store_outlines
from ngcellboost.workflows.structures.proposals import all_proposals
from ngcellboost.workflows.structures.train import train_structures

SIZE_UM = (2200, 1500)
NAMED = {
    "compact": ("more cells", "more of the tissue"),
    "magnocellular": ("area over", "spread over", "cells over", "larger"),
    "oblique": ("tilted",),
    "pyramidal": ("three-cornered",),
}
"""Words that name what was planted in each."""


def add_painted(root, name, stain, pixel_size_um, seed, sections=3, size_um=SIZE_UM):
    """Paint a brain and add it. Return the project and the true outlines."""
    (root / name).mkdir()
    width, height = (round(edge / pixel_size_um) for edge in size_um)
    outlines = []
    for number in range(1, sections + 1):
        tissue = paint_tissue(number, width, height, pixel_size_um, seed)
        image = stained(tissue.somata, stain, pixel_size_um, 100 * seed + number)
        tifffile.imwrite(root / name / f"{number}.tif", image)
        outlines += tissue.outlines
    options = {"pixel_size_um": pixel_size_um, "section_spacing_um": 40}
    return add_brain(root / "project", name, {COUNTERSTAIN: root / name}, **options), outlines


def store(project, name, outlines):
    with LabelStore(project.labels_url) as labels:
        store_outlines(labels, project.brain(name), outlines, "simulated")


def examples_of(project, truths, names, *, aligned=True):
    found = {structure: [] for structure in PLANTED}
    for name in names:
        explainer = Explainer.open(project, name)
        unchanged = Alignment(np.eye(len(LEARNED), dtype=np.float32), np.float32(0), 1)
        scale = explainer.scale if aligned else explainer.scale._replace(alignment=unchanged)
        for number in explainer.somata.sections:
            here = (one for one in truths[name] if one.section == number)
            claims = {one.name: Claims(one.polygon, shapely.Polygon(), False, 1 / 6) for one in here}
            somata = explainer.somata.section(number).population(scale)
            for structure, examples in draw_examples(somata, claims).items():
                found[structure].append(examples)
    return {structure: Examples.joined(parts) for structure, parts in found.items()}


def ablations(project, truths):
    for title, aligned, allowed in (
        ("everything", True, None),
        ("without the learned coordinates", True, len(LEARNED) <= PROPERTY_OF_VALUE),
        ("without the alignment", False, None),
        ("without the neighbourhood", True, np.arange(len(PROPERTY_OF_VALUE)) < OWN_VALUES),
    ):
        taught, tested = (examples_of(project, truths, names, aligned=aligned) for names in ("ab", "c"))
        aucs = {
            name: roc_auc(
                train_classifier(taught[name], allowed).margins(one.values), one.inside, one.weights
            )
            for name, one in tested.items()
        }
        note = ", ".join(f"{name} {auc:.3f}" for name, auc in aucs.items())
        report(f"  on a sample of tiles, {title}", np.mean(list(aucs.values())), note=note)


def main(root):
    truths = {}
    for name, stain, um, seed in (
        ("a", "thionin", 1, 1),
        ("b", "thionin", 1, 2),
        ("c", "fluorescent", 0.65, 3),
    ):
        project, truths[name] = add_painted(root, name, stain, um, seed)
    for name in "ab":
        store(project, name, truths[name])
    train_structures(project)
    maps, aucs = detect_structures(project, "c"), []
    proposals = all_proposals(maps.brain)
    for structure in PLANTED:
        scores, inside, overlaps = [], [], []
        for one in (one for one in truths["c"] if one.name == structure):
            grid = section_grid(maps.brain, one.section)
            tiles = grid.within(one.polygon, SURROUND_UM)
            scores += maps.levels(one.section, structure).ravel()[tiles].tolist()
            inside += np.isin(tiles, grid.claimed(one.polygon)).tolist()
            found = shapely.union_all(
                [p.polygon for p in proposals if (p.name, p.section) == (structure, one.section)]
            )
            overlaps.append((found & one.polygon).area / (found | one.polygon).area)
        aucs.append(roc_auc(np.array(scores), np.array(inside)))
        report(
            f"  {structure}", aucs[-1], note=f"proposals overlap the truth by {np.mean(overlaps):.2f} (IoU)"
        )
    report("Synthetic, third brain in another stain: mean AUC", np.mean(aucs), at_least=0.95)
    for structure, words in NAMED.items():
        first = explain_structure(project, "c", structure).reasons[0]
        named = any(word in first.words for word in words)
        report(
            f"  {structure}: the first reason names what was planted", named, at_least=1, note=first.sentence
        )
    ablations(project, truths)


if __name__ == "__main__":
    with scratch() as folder:
        main(Path(folder))
