"""Training and scoring against 30 plain XGBoost members of 531 rounds, on both cores.

The examples are real candidates of c-Fos training images, found at a low threshold so that there are many.

python benchmarks/ensemble.py
"""

from pathlib import Path

import numpy as np
import polars as pl
import xgboost
from measuring import report, scratch, shared
from sklearn.metrics import average_precision_score, f1_score
from speed import compare, timed

from ngcellboost.cells.candidates import POSITION
from ngcellboost.cells.ensemble import BOOSTING, FOLDS, MEMBERS, Examples, member_jobs
from ngcellboost.cells.forest import Forest
from ngcellboost.cells.pairing import pair_labels
from ngcellboost.cells.recipe import Recipe
from ngcellboost.project.pixels import StoredImage
from ngcellboost.workflows.add import add_brain
from ngcellboost.workflows.detect import section_candidates
from ngcellboost.workflows.jobs import Runner
from ngcellboost.workflows.method import Method

EXAMPLES = 100_000
TWO_CORES = Runner(2)


def candidates(root):
    data = shared("data/cfos-hippocampus/train")
    brain = add_brain(
        root, "b", {"signal": data / "images"}, pixel_size_um=0.625, section_spacing_um="none"
    ).brain("b")
    cells, method = (
        pl.read_csv(data / "consensus.csv"),
        Method(Recipe(cell_diameter_um=8, threshold_noise=0.3)),
    )
    for index, number in enumerate(brain.sections):
        table = section_candidates({"signal": StoredImage.of(brain, "signal", number)}, method)
        marks = cells.filter(section=number).select("x", "y", r=np.nan).to_numpy()
        paired = pair_labels(
            marks, np.ones(len(marks), bool), table.select(*POSITION, "body").to_numpy(), 6 / 0.625
        )
        yield table.with_columns(is_cell=np.isin(range(len(table)), paired), image=index)


def plain_members(features, is_cell):
    def member(seed):
        half = np.random.default_rng(seed).random(len(is_cell)) < 0.5
        parameters = {"objective": "binary:logistic", "max_depth": 3, "eta": 0.3, "nthread": 1}
        return xgboost.train(parameters, xgboost.DMatrix(features[half], is_cell[half], nthread=1), 531)

    return TWO_CORES.run("", [lambda seed=seed: member(seed) for seed in range(MEMBERS)])


def plain_scores(members, features):
    jobs = [lambda m=member: m.inplace_predict(features, predict_type="margin") for member in members]
    return np.mean(TWO_CORES.run("", jobs), axis=0)


def our_scores(forest, features):
    jobs = [lambda part=part: forest.margins(part).mean(axis=0) for part in np.array_split(features, 20)]
    return np.concatenate(TWO_CORES.run("", jobs))


if __name__ == "__main__":
    with scratch() as folder:
        table = pl.concat(candidates(Path(folder)))
    names = [c.name for c in table.drop(*POSITION, "is_cell", "image") if not c.is_nan().all()]
    held_out, rest = table.filter(pl.col("image") % 4 == 0), table.filter(pl.col("image") % 4 != 0)
    counts = {True: EXAMPLES // 50, False: EXAMPLES - EXAMPLES // 50}
    # Where a class has too few, all of it is taken, and some of it twice.
    parts = [
        pl.concat([rest.filter(is_cell=kind).sample(fraction=1, shuffle=True, seed=0)] * 3)[:n]
        for kind, n in counts.items()
    ]
    training = pl.concat(parts)
    print(f"{len(training):,} examples, {training.n_unique():,} of them distinct; {len(held_out):,} held out")
    features, is_cell = training.select(names).to_numpy(order="c"), training["is_cell"].to_numpy()
    examples = Examples(names, features, is_cell, np.ones(len(is_cell)), training["image"].to_numpy() % FOLDS)

    plain_training, members = timed(lambda: plain_members(features, is_cell))
    our_training, forest = timed(
        lambda: Forest.of(TWO_CORES.run("", member_jobs(examples, BOOSTING["default"])))
    )
    compare("training", plain_training, our_training, 10)
    unseen = held_out.select(names).to_numpy(order="c")
    theirs, ours = plain_scores(members, unseen), our_scores(forest, unseen)
    for name, figure in (
        ("F1", lambda s: f1_score(held_out["is_cell"], s > 0)),
        ("average precision", lambda s: average_precision_score(held_out["is_cell"], s)),
    ):
        report(f"held-out {name}", figure(ours), note=f"plain: {figure(theirs):.3f}")
    million = np.tile(features, (10, 1))
    compare(
        "scoring a million",
        timed(lambda: plain_scores(members, million))[0],
        timed(lambda: our_scores(forest, million))[0],
        5,
    )
