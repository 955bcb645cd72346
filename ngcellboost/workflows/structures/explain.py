"""Explain a structure, or one spot, by the cells that decided it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from ngcellboost.errors import InputError
from ngcellboost.labels.store import LabelStore
from ngcellboost.project.folder import Project
from ngcellboost.project.structures_classifiers import Classifiers
from ngcellboost.project.structures_somata import Somata
from ngcellboost.structures.examples import Claims, Examples, draw_examples, surround
from ngcellboost.structures.explanations import Explanation, Profile, Reason, Span, span_values
from ngcellboost.structures.grid import TILE_UM
from ngcellboost.structures.outline import merged
from ngcellboost.structures.regional import Population, Scale
from ngcellboost.structures.shape_space import FEATURES
from ngcellboost.workflows.structures.proposals import best_known

MOST_SECTIONS = 6


class Spot(NamedTuple):
    x: float
    y: float
    section: int


@dataclass(frozen=True)
class Explained:
    structure: str
    explanation: Explanation
    shapes: Mapping[int, BaseGeometry]
    """For a structure, the outlines that were compared with their surrounds."""
    probability: float | None = None
    """For a spot."""

    @property
    def reasons(self) -> list[Reason]:
        return self.explanation.reasons()

    def summary(self) -> dict[str, Any]:
        """Return the reasons and their CDFs, in values that JSON can hold."""
        about, reasons = self.explanation, []
        profiles = {"inside": about.inside, "outside": about.outside} | (
            {"here": about.here} if about.here else {}
        )
        for reason in self.reasons:
            found = vars(reason) | {"sentence": reason.sentence, "range": None, "cdfs": None}
            if reason.feature in FEATURES:
                feature = FEATURES.index(reason.feature)
                values = about.thresholds[feature]
                found["range"] = [v if np.isfinite(v) else None for v in span_values(values, reason.span)]
                cdfs = {side: one.cdf(feature) for side, one in profiles.items()} | {"values": values}
                found["cdfs"] = {name: row.astype(float).round(4).tolist() for name, row in cdfs.items()}
            reasons.append(found)
        return {"structure": self.structure, "probability": self.probability, "reasons": reasons}


@dataclass(frozen=True)
class Explainer:
    """One brain's somata, as the current classifiers see them."""

    classifiers: Classifiers
    somata: Somata
    scale: Scale

    @classmethod
    def open(cls, project: Project, name: str) -> Self:
        somata, classifiers = Somata.find(project.brain(name)), Classifiers.open(project)
        if somata is None:
            raise InputError(
                f"The somata of {name} are not measured yet: run `ngcellboost structures detect {name}`."
            )
        return cls(classifiers, somata, Scale.of(somata.space, classifiers.reference))

    def population(self, section: int) -> Population:
        return self.somata.section(section).population(self.scale)

    def structure(self, store: LabelStore, structure: str) -> Explained:
        """Compare a structure with its surround: where it is outlined, and elsewhere as proposed."""
        classifier, reference = self.classifiers.classifier(structure), self.classifiers.reference
        brain = self.somata.brain
        shapes = merged(o for o in best_known(store, brain) if o.name == structure).get(structure, {})
        largest = sorted(shapes.keys() & set(self.somata.sections), key=lambda number: -shapes[number].area)
        shapes = {number: shapes[number] for number in largest[:MOST_SECTIONS]}
        parts, insides, outsides = [], [], []
        for number, shape in shapes.items():
            somata = self.population(number)
            claims = Claims(shape, shapely.Polygon(), drawn=False, share=0.25 / len(shapes))
            parts.append(draw_examples(somata, {structure: claims})[structure])
            insides.append(Profile.of(somata, shape, reference))
            outsides.append(Profile.of(somata, surround(somata, shape), reference))
        if not parts or len(set((examples := Examples.joined(parts)).inside)) < 2:
            raise InputError(
                f"{structure} is neither outlined nor found in {brain.name}: "
                f"run `ngcellboost structures detect {brain.name}`, or ask about one spot with --at."
            )
        pushes = classifier.contributions(examples.values)
        weights = pushes[examples.inside].mean(axis=0) - pushes[~examples.inside].mean(axis=0)
        inside, outside = Profile.total(insides), Profile.total(outsides)
        return Explained(
            structure, Explanation(inside, outside, None, self.scale.thresholds, reference, weights), shapes
        )

    def spot(self, structure: str, spot: Spot) -> Explained:
        """Say what speaks for and against a structure at a spot, beside the outlines that it was learned from."""
        classifier, reference = self.classifiers.classifier(structure), self.classifiers.reference
        somata = self.population(spot.section)
        grid = somata.grid
        if not (-0.5 <= spot.x <= grid.width and -0.5 <= spot.y <= grid.height):
            raise InputError(
                f"x={spot.x:g}, y={spot.y:g} lies outside section {spot.section}, which is "
                f"{grid.width} x {grid.height}: give the spot in full-resolution pixels."
            )
        tile = grid.nearest(spot.x, spot.y)
        centre, reach = grid.centres(tile)[0], TILE_UM / grid.pixel_size_um
        here = Profile.of(somata, shapely.box(*(centre - reach), *(centre + reach)), reference)
        if not here.somata:
            raise InputError(
                f"There are no somata within {TILE_UM:g} um of that spot: pick one on the tissue."
            )
        values = somata.of_tiles(tile)
        inside, outside = self.classifiers.profiles(structure)
        weights = classifier.contributions(values)[0]
        probability = float(1 / (1 + np.exp(-classifier.margins(values)[0])))
        return Explained(
            structure,
            Explanation(inside, outside, here, self.scale.thresholds, reference, weights),
            {},
            probability,
        )


def lit(somata: Population, feature: str, span: Span) -> np.typing.NDArray[np.bool_]:
    """Return which somata a reason is about. One about density is about them all."""
    if feature not in FEATURES:
        return np.ones(len(somata.xy), bool)
    return span.holds(somata.ranks[:, FEATURES.index(feature)])


def explain_structure(
    project: Project, name: str, structure: str, spot: tuple[float, float, int] | None = None
) -> Explained:
    """Say which cells set a structure apart, or speak for and against it at a `spot` = (x, y, section).

    Each of the result's `reasons` has a `sentence`, and a `weight` in log odds.
    """
    explainer = Explainer.open(project, name)
    if spot is not None:
        return explainer.spot(structure, Spot(*spot))
    with LabelStore(project.labels_url) as store:
        return explainer.structure(store, structure)
