"""Gather a brain's structures report: ROC curves, maps, explanations and the shape space."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from ngcellboost.cells.planes import Box
from ngcellboost.errors import InputError
from ngcellboost.formats.outputs import checked_output
from ngcellboost.labels.store import LabelStore
from ngcellboost.project.files import replacing
from ngcellboost.project.folder import Project
from ngcellboost.project.names import COUNTERSTAIN
from ngcellboost.project.pixels import StoredImage
from ngcellboost.project.structures_maps import Maps
from ngcellboost.project.structures_somata import Somata
from ngcellboost.reports import structures as plots
from ngcellboost.reports.page import render_page
from ngcellboost.reports.pictures import stretched
from ngcellboost.structures.classifier import PROBABILITIES
from ngcellboost.structures.shape_space import FEATURES, LEARNED, ShapeSpace, align
from ngcellboost.structures.traits import difference
from ngcellboost.workflows.structures.explain import Explainer, lit
from ngcellboost.workflows.structures.proposals import Proposed, best_known

AROUND_UM = 300.0
PICTURE_PX = 700


def write_structures_report(project: Project, name: str, path: Path | str | None = None) -> Path:
    """Write a page of ROC curves, maps and explanations, by default into the project's folder `reports`."""
    path = path or project.root / "reports" / "structures" / f"{name}.html"
    path = checked_output(path, "A report", ".html", ".htm")
    page = report_page(project, name)
    with replacing(path) as temporary:
        temporary.write_text(page, encoding="utf-8")
    return path


def report_page(project: Project, name: str) -> str:
    explainer = Explainer.open(project, name)
    classifiers, somata = explainer.classifiers, explainer.somata
    reference = classifiers.reference
    with LabelStore(project.labels_url) as store:
        structures: list[dict[str, Any]] = [
            {"name": one} | _explained(explainer, store, one) for one in classifiers.names
        ]
    spaces = {name: somata.space}
    if name != classifiers.record.reference:
        spaces[classifiers.record.reference] = reference
    else:
        others = (
            Somata.find(b) for b in project.brains() if b.name != name and COUNTERSTAIN in b.record.channels
        )
        spaces |= {other.brain.name: other.space for other in list(filter(None, others))[:1]}
    cloud = _cloud(reference, reference)
    quarters = [
        (values > np.quantile(values, 0.75), values < np.quantile(values, 0.25)) for values in cloud[1].T
    ]
    words = [
        difference(cloud[0], high * reference.members, low * reference.members) for high, low in quarters
    ]
    # The second cloud shows the coordinates that decided most, after the first two.
    weights = sum((one["weights"] for one in structures if not one["problem"]), np.zeros(len(LEARNED)))
    telling = sorted(2 + np.argsort(-weights[2:], kind="stable")[:2])
    curves = {one.name: one.held_out.true_positives for one in classifiers.record.structures if one.held_out}
    return render_page(
        "structures.html",
        brain=name,
        classifiers=classifiers,
        somata=sum(somata.record.sections[number].count for number in somata.sections),
        sections=len(somata.sections),
        explained=explainer.scale.alignment.explained,
        roc=curves and plots.roc_curves(curves),
        structures=structures,
        other=next(iter(spaces.keys() - {name}), None),
        clouds=plots.patch_clouds(
            {b: _cloud(space, reference) for b, space in spaces.items()}, [(0, 1), tuple(telling)]
        ),
        strips=plots.coordinate_strips(cloud, reference.members, words),
    )


def _cloud(space: ShapeSpace, reference: ShapeSpace) -> plots.Cloud:
    patches = space.representatives
    return patches, align(space, reference).apply(space.embed(patches))


def _explained(explainer: Explainer, store: LabelStore, structure: str) -> dict[str, Any]:
    try:
        explained = explainer.structure(store, structure)
    except InputError as error:
        return {"problem": str(error)}
    brain, reasons = explainer.somata.brain, explained.reasons
    section, shape = next(iter(explained.shapes.items()))
    somata = explainer.population(section)
    grid = somata.grid
    left, top, right, bottom = map(int, grid.grown(shape, AROUND_UM).bounds)
    box = Box(top, left, bottom, right).within(grid.height, grid.width)
    level = max(math.floor(math.log2((box.right - box.left) / PICTURE_PX)), 0)
    (pixels,) = StoredImage.of(brain, COUNTERSTAIN, section).reader(level)([box.coarser(2**level)])
    maps, probabilities = Maps.find(brain), None
    if maps and structure in maps.record.structures:
        probabilities = PROBABILITIES[maps.levels(section, structure)], grid.stride_px
    ringed = somata.inside(shapely.box(left, top, right, bottom))
    ringed &= lit(somata, reasons[0].feature, reasons[0].span) if reasons else False
    rings = np.c_[somata.xy, somata.radii_px][ringed]
    image = stretched(pixels, *np.quantile(pixels, [0.02, 0.995]))
    excerpt = plots.Excerpt(image, box, brain.pixel_size_um, brain.channel(COUNTERSTAIN).inverted)
    known = [one for one in best_known(store, brain) if (one.name, one.section) == (structure, section)]
    return {
        "problem": None,
        "reasons": reasons,
        "weights": explained.explanation.weights[: len(LEARNED)],
        "section": section,
        "lines": sorted({"proposal" if isinstance(one, Proposed) else "outline" for one in known}),
        "has_ranges": any(reason.feature in FEATURES for reason in reasons),
        "picture": plots.in_section(excerpt, shape, probabilities, rings),
        "cdfs": plots.cdfs(explained.explanation, reasons),
    }
