"""Tune the segmentation: the highest threshold that still gives nearly every marked cell a candidate."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ngcellboost.cells.candidates import TooManyCandidatesError
from ngcellboost.cells.pairing import Points, pair_labels
from ngcellboost.project.folder import Project
from ngcellboost.project.pixels import StoredImage
from ngcellboost.workflows.detect import section_candidates
from ngcellboost.workflows.examples import Gathered
from ngcellboost.workflows.jobs import Runner
from ngcellboost.workflows.method import Method
from ngcellboost.workflows.votes import points_of

THRESHOLDS = np.r_[np.arange(2.5, 6, 0.25), 6:10, 10:21:2]
"""Below the first, noise alone gives thousands of candidates per square millimetre."""
LOSS_ALLOWED = 0.002
FEWEST_MARKS = 30
MOST_SECTIONS = 40


@dataclass(frozen=True)
class Tuning:
    cells: int
    missed: NDArray[np.int64]
    candidates: NDArray[np.int64]
    """These two at each of `THRESHOLDS`."""
    chosen: float


def tune_threshold(
    project: Project, marker: str, method: Method, gathered: Gathered, runner: Runner
) -> Tuning | None:
    """Return None if the threshold is the paper's or the user's, or if too few cells were marked unaided.

    Verdicts cannot tune it: they were all given on candidates that passed it.
    """
    recipe, settings = method.recipe, project.settings.marker(marker)
    if (
        not recipe.split_peaks
        or settings.threshold_noise
        or recipe.threshold_grey
        or len(gathered.marks) < FEWEST_MARKS
    ):
        return None
    lowest = Method(recipe.model_copy(update={"threshold_noise": THRESHOLDS[0]}))
    sections = sorted(
        gathered.marks.partition_by("brain", "section", as_dict=True).items(), key=lambda p: p[0]
    )
    jobs = [
        partial(_curve, StoredImage.of(gathered.brains[str(name)], marker, number), lowest, points_of(marks))
        for (name, number), marks in sections[:: 1 + (len(sections) - 1) // MOST_SECTIONS]
    ]
    cells, missed, candidates = np.sum(runner.run("Tuning the segmentation", jobs), axis=0)
    if not cells[0]:
        return None
    highest = THRESHOLDS[np.flatnonzero(missed <= missed.min() + LOSS_ALLOWED * cells)[-1]]
    # Above the default it keeps a margin of two, for brains that are dimmer than the labelled ones.
    chosen = min(highest, max(recipe.threshold_noise, highest / 2))
    return Tuning(int(cells[0]), missed, candidates, float(chosen))


def _curve(image: StoredImage, method: Method, marks: Points) -> NDArray[np.int64]:
    """Return the cells, the missed cells and the candidates of one section, at each threshold."""
    curve = np.zeros((3, len(THRESHOLDS)), np.int64)
    try:
        table = section_candidates({"signal": image}, method)
    except TooManyCandidatesError:
        return curve
    for index, threshold in enumerate(THRESHOLDS):
        kept = points_of(table.filter(pl.col("prominence") >= threshold))
        paired = pair_labels(
            marks, np.ones(len(marks), bool), kept, method.recipe.cell_radius_um / image.pixel_size_um
        )
        curve[:, index] = len(marks), (paired < 0).sum(), len(kept)
    return curve


def plot_tuning(tuning: Tuning, path: Path) -> None:
    from ngcellboost.reports.style import GREY, new_figure, styled

    with styled():
        figure = new_figure(4.5, 6)
        upper, lower = figure.subplots(2, sharex=True)
        upper.set_title(f"Segmentation of {tuning.cells:,} marked cells: threshold {tuning.chosen:g} chosen")
        for axes, values, label in (
            (upper, 100 * tuning.missed, "Cells with no candidate (%)"),
            (lower, tuning.candidates, "Candidates per cell"),
        ):
            axes.semilogx(THRESHOLDS, values / tuning.cells, marker=".")
            axes.axvline(tuning.chosen, color=GREY, linestyle="--")
            axes.set(ylabel=label, ylim=0)
        ticks = [2.5, 3, 4, 5, 7, 10, 14, 20]
        lower.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        lower.minorticks_off()
        lower.set_xlabel("Threshold, in units of the section's noise")
        figure.savefig(path, dpi=130)
