"""Why a candidate got its score, in an anatomist's words."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import xgboost

from ngcellboost.cells.forest import filled
from ngcellboost.cells.words import FEATURE_WORDS
from ngcellboost.project.detections import Detections
from ngcellboost.project.detectors import RECORD_FILE, Detector, DetectorRecord
from ngcellboost.project.folder import Project
from ngcellboost.project.names import SIGNAL

REASONS = 4
LEVELS = (
    "lower than nearly all cells",
    "lower than most cells",
    "typical of a cell",
    "higher than most cells",
    "higher than nearly all cells",
)


@dataclass(frozen=True)
class Reason:
    feature: str
    text: str
    """Such as "Sharpness of its edge: lower than most cells"."""
    push: float
    """What it adds to the score. Above zero speaks for a cell."""


def explain(
    project: Project, name: str, section: int, x: float, y: float, marker: str = SIGNAL
) -> list[Reason]:
    """Return the few features that most moved the score of the candidate at (`x`, `y`), the strongest first.

    The list is empty if no candidate is within a cell's radius, or if no detector has scored the brain.
    """
    brain = project.brain(name)
    detections = Detections.open(brain, marker)
    if detections.record.generation is None or section not in detections.record.sections:
        return []
    table = detections.candidates(section)
    distances = np.hypot(*(table.select("x", "y").to_numpy() - (x, y)).T) * brain.pixel_size_um
    if not (distances <= detections.record.recipe.cell_radius_um).any():
        return []
    detector = Detector.open(project, detections.record.generation)
    names = detector.record.features
    values = table[int(distances.argmin())].select(names).to_numpy()
    data = xgboost.DMatrix(filled(values), nthread=1)
    members = _members(detector.folder, detector.record.uid)
    pushes = np.mean([member.predict(data, pred_contribs=True)[0, :-1] for member in members], axis=0)
    return [
        Reason(names[i], _text(names[i], values[0, i], detector.record.typical[i]), float(pushes[i]))
        for i in np.argsort(-np.abs(pushes))[:REASONS]
        if pushes[i]
    ]


@lru_cache(maxsize=4)
def _members(folder: Path, _uid: str) -> list[xgboost.Booster]:
    members = Detector(folder, DetectorRecord.read(folder / RECORD_FILE)).members()
    return [xgboost.Booster({"nthread": 1}, model_file=bytearray(member)) for member in members]


def _text(feature: str, value: float, typical: tuple[float, ...]) -> str:
    place = (
        int(value >= typical[0])
        + int(value >= typical[1])
        + int(value > typical[2])
        + int(value > typical[3])
    )
    return f"{FEATURE_WORDS[feature].capitalize()}: {'not measured' if np.isnan(value) else LEVELS[place]}"
