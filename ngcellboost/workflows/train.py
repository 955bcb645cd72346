"""Train the next generation of a marker's detector from every brain's labels."""

import logging
import time
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ngcellboost.cells.blocks import Floats
from ngcellboost.cells.ensemble import BOOSTING, Examples, held_out_scores, member_jobs
from ngcellboost.cells.forest import Forest
from ngcellboost.cells.recipe import Preset
from ngcellboost.cells.thresholds import Population, chance_of_cell, safe_thresholds
from ngcellboost.errors import InputError
from ngcellboost.labels.log import new_uid
from ngcellboost.project import detectors
from ngcellboost.project.arrays import save_arrays
from ngcellboost.project.brain import channel_roles
from ngcellboost.project.derived import write_table
from ngcellboost.project.detections import Detections
from ngcellboost.project.detectors import Choice, Detector, DetectorRecord, HeldOut
from ngcellboost.project.files import replacing
from ngcellboost.project.folder import Project
from ngcellboost.project.names import SIGNAL
from ngcellboost.project.settings import MarkerSettings
from ngcellboost.workflows.average_cells import learn_average_cells
from ngcellboost.workflows.detect import brains_with, detect
from ngcellboost.workflows.examples import Gathered, counts_by_brain, gather, require_both_classes
from ngcellboost.workflows.jobs import LOCAL, Runner
from ngcellboost.workflows.method import Method
from ngcellboost.workflows.tuning import plot_tuning, tune_threshold

log = logging.getLogger(__name__)

PAPER_THRESHOLD = 1.5
RATES_OFFERED = (0.01, 0.02, 0.05, 0.1, 0.2)
MACHINE_SHARE = 0.2
"""The machine labels of a class together weigh at most this share of people's labels of that class."""
MACHINE_WEIGHT = 0.1
WORSE_BY_F1 = 0.02
WORSE_BY_ERRORS = 3


def train(
    project: Project, *, marker: str = SIGNAL, recalibrate: bool = False, runner: Runner = LOCAL
) -> Detector:
    """Make the next generation. It becomes current, and rescores every brain, unless it is worse than the last.

    The first generation learns the average cells and tunes the segmentation, which means reading the pixels
    again. Later ones keep both, unless asked to `recalibrate`.
    """
    with detectors.detectors_lock(project):
        trained_at = time.time()
        method = Method.current(project, marker, _last_preset(project, marker), fresh=recalibrate)
        gathered = gather(project, marker, method, runner)
        require_both_classes(gathered)
        tuning = None
        if not method.average_cells:
            tuning = tune_threshold(project, marker, method, gathered, runner)
            recipe = method.recipe.model_copy(update={"threshold_noise": tuning.chosen} if tuning else {})
            method = Method(recipe, learn_average_cells(gathered, marker, recipe, runner), method.detector)
            gathered = gather(project, marker, method, runner)
            require_both_classes(gathered)
        with replacing(detectors.next_folder(project), durable=True) as folder:
            folder.mkdir()
            if tuning:
                plot_tuning(tuning, folder / detectors.TUNING_FILE)
            record = _fit(
                folder, gathered, method, marker, project.settings.marker(marker), trained_at, runner
            )
            if last := Detector.current(project, marker):
                same = Method.of(last).key == method.key
                record = _compared(
                    record, last, gathered if same else gather(project, marker, Method.of(last), runner)
                )
            record.write(folder / detectors.RECORD_FILE)
        detector = Detector.open(project, detectors.generation_names(project)[-1])
        if not record.worse_on:
            detector.make_current()
    if not record.worse_on:
        detect(project, marker=marker, runner=runner)
    return detector


def _last_preset(project: Project, marker: str) -> Preset | None:
    """Training goes on from the preset that `detect` was last run with."""
    found = (Detections.find(brain, marker) for brain in brains_with(project, marker))
    presets = {detections.record.recipe.preset for detections in found if detections}
    if len(presets) > 1:
        raise InputError(
            "The brains' candidates were found with different presets: "
            "run `ngcellboost detect --preset default`, or `--preset paper`, on all of them."
        )
    return presets.pop() if presets else None


def _fit(
    folder: Path,
    gathered: Gathered,
    method: Method,
    marker: str,
    settings: MarkerSettings,
    trained_at: float,
    runner: Runner,
) -> DetectorRecord:
    """Train the members, write them to `folder`, and return the record of how they do."""
    rows = _weighted(gathered.rows)
    used = (rows["weight"] > 0).to_numpy()
    names = [column.name for column in gathered.features.filter(used) if not column.is_nan().all()]
    features = gathered.features.select(names).to_numpy()
    folds = gathered.new_folds(method.recipe.cell_diameter_um)
    row_folds = gathered.folds(folds)
    is_cell, weights = rows["is_cell"].to_numpy(), rows["weight"].to_numpy()
    boosting = BOOSTING[method.recipe.preset]
    jobs = member_jobs(
        Examples(names, features[used], is_cell[used], weights[used], row_folds[used]), boosting
    )
    members = Runner(runner.workers).run("Training", jobs, unit="members")
    forest = Forest.of(members)
    scores = held_out_scores(forest.margins(features), row_folds)

    for index, member in enumerate(members):
        (folder / f"member-{index:02}.json").write_bytes(member)
    save_arrays(folder / detectors.FOREST_FILE, forest._asdict())
    save_arrays(folder / detectors.AVERAGE_CELLS_FILE, dict(method.average_cells))
    labels = rows.with_columns(held_out_score=scores, machine=pl.col("settled") == 0).filter(used)
    labels = labels.select("brain", "section", "x", "y", "is_cell", "weight", "machine", "held_out_score")
    write_table(folder / detectors.LABELS_FILE, labels)
    gathered.missed.write_csv(folder / detectors.MISSED_FILE)

    chosen, *choices = _choices(rows, scores, settings, paper=method.recipe.preset == "paper")
    learned_from = rows.filter(pl.col("settled") != 0)["brain"].unique()
    return DetectorRecord(
        uid=new_uid(),
        marker=marker,
        trained_at=trained_at,
        recipe=method.recipe,
        features=tuple(names),
        typical=tuple(_typical(column) for column in features[(rows["settled"] > 0).to_numpy()].T),
        needs_counterstain=all(
            "counterstain" in channel_roles(gathered.brains[n], marker) for n in learned_from
        ),
        chosen=chosen,
        choices=tuple(choices),
        folds=folds,
        held_out=_held_out(gathered, scores),
    )


def _typical(values: Floats) -> tuple[float, ...]:
    measured = values[np.isfinite(values)]
    return tuple(np.percentile(measured if len(measured) else [0], [5, 25, 75, 95]).tolist())


def _weighted(rows: pl.DataFrame) -> pl.DataFrame:
    """People's labels weigh the margin of their vote. The last detector's sure calls add a little."""
    by_people = pl.col("settled") != 0
    by_machine = ~by_people & ~pl.col("tie") & pl.col("class").is_in(["positive", "negative"])
    rows = rows.with_columns(
        is_cell=pl.when(by_people).then(pl.col("settled") > 0).otherwise(pl.col("class") == "positive"),
        weight=pl.col("margin") * pl.col("count"),
    )
    each = (MACHINE_SHARE * pl.col("weight").sum() / by_machine.sum()).over("is_cell").clip(0, MACHINE_WEIGHT)
    return rows.with_columns(weight=pl.when(by_machine).then(each).otherwise("weight"))


def _choices(rows: pl.DataFrame, scores: Floats, settings: MarkerSettings, *, paper: bool) -> list[Choice]:
    """Return the thresholds to use, and then those of the rates on offer."""
    settled, counts = rows["settled"].to_numpy(), rows["count"].to_numpy()
    known, here = settled != 0, rows["labelled_section"].to_numpy()
    # People mostly judge the doubtful. The rest of the section counts too, by its chance of being a cell.
    share = np.where(
        known, settled > 0, chance_of_cell(scores[known], settled[known] > 0, counts[known], scores)
    )
    sample = scores[here], share[here], counts[here]
    population, sections = (
        Population.of(*sample),
        rows.select(pl.struct("brain", "section").rle_id()).to_series().to_numpy()[here],
    )
    wanted = [(settings.wrong_positives, settings.missed_cells), *((rate, rate) for rate in RATES_OFFERED)]
    choices: list[Choice] = []
    for wrong, missed in wanted:
        above, below = safe_thresholds(*sample, sections, (wrong, missed), int((settled > 0).sum()))
        if paper and not choices:
            above, below = PAPER_THRESHOLD, -PAPER_THRESHOLD
            wrong, missed, _ = population.outcome(above, below)
        work = population.outcome(above, below)[2]
        choices.append(
            Choice(
                wrong_positives=wrong,
                missed_cells=missed,
                positive_above=above,
                negative_below=below,
                unsure_per_positive=work,
            )
        )
    return choices


def _held_out(gathered: Gathered, scores: NDArray[np.floating]) -> dict[str, HeldOut]:
    cell, called = pl.col("settled") > 0, pl.col("score") > 0
    totals = (
        gathered.rows.with_columns(score=scores)
        .filter(pl.col("settled") != 0)
        .group_by("brain")
        .agg(
            cells=cell.sum(), found=(cell & called).sum(), false=pl.col("count").filter(~cell & called).sum()
        )
    )
    by_brain, missed = {name: row for name, *row in totals.rows()}, counts_by_brain(gathered.missed)
    figures = {}
    for name in sorted(by_brain.keys() | missed.keys()):
        (cells, found, false), none = by_brain.get(name, (0, 0, 0)), missed.get(name, 0)
        figures[name] = HeldOut(cells=cells + none, no_candidate=none, found=found, false=round(false))
    return figures


def _compared(record: DetectorRecord, last: Detector, gathered: Gathered) -> DetectorRecord:
    """Score the last generation on today's labels, each by its members that never saw that section."""
    margins = last.forest.margins(gathered.features.select(last.record.features).to_numpy())
    before = _held_out(gathered, held_out_scores(margins, gathered.folds(last.record.folds)))
    worse_on = tuple(
        name
        for name, now in record.held_out.items()
        if name in before
        and before[name].f1 - now.f1 > WORSE_BY_F1
        and now.errors - before[name].errors >= WORSE_BY_ERRORS
    )
    return record.model_copy(update={"compared_with": last.name, "before": before, "worse_on": worse_on})
