import numpy as np
import pytest
import xgboost

from ngcellboost.cells.ensemble import BOOSTING, FOLDS, NO_FOLD, Examples, held_out_scores, member_jobs
from ngcellboost.cells.forest import Forest, filled
from ngcellboost.cells.thresholds import Population, chance_of_cell, safe_thresholds


def trained(features, is_cell, folds, members=FOLDS):
    examples = Examples(["body"] * features.shape[1], features, is_cell, np.ones(len(is_cell)), folds)
    return [job() for job in member_jobs(examples, BOOSTING["default"], members)]


def test_the_forest_scores_as_xgboost_does():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(700, 6)).astype(np.float32)
    is_cell = features[:, 0] * features[:, 1] + features[:, 2] > 0.5
    features[rng.random(features.shape) < 0.1] = np.nan
    members = trained(features, is_cell, np.arange(700) % FOLDS)
    data = xgboost.DMatrix(filled(features))
    theirs = [
        xgboost.Booster(model_file=bytearray(member)).predict(data, output_margin=True) for member in members
    ]
    np.testing.assert_allclose(Forest.of(members).margins(features), theirs, atol=1e-4)


def test_held_out_scores_know_nothing_of_their_own_labels():
    rng = np.random.default_rng(0)
    features, is_cell, folds = (
        rng.normal(size=(600, 10)).astype(np.float32),
        rng.random(600) < 0.5,
        np.arange(600) % FOLDS,
    )
    margins = Forest.of(trained(features, is_cell, folds)).margins(features)
    assert np.mean((held_out_scores(margins, np.full(600, NO_FOLD)) > 0) == is_cell) > 0.75
    assert np.mean((held_out_scores(margins, folds) > 0) == is_cell) < 0.56


def test_thinning_easy_examples_keeps_the_boundary_in_place():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(60_000, 2)).astype(np.float32)
    is_cell = features[:, 0] + rng.normal(0, 0.2, 60_000) > 2
    forest = Forest.of(trained(features, is_cell, np.arange(60_000) % FOLDS))
    below, above = forest.margins(np.array([[1.85, 0], [2.1, 0]])).mean(axis=0)
    assert below < 0 < above


@pytest.mark.parametrize("rate", [0.02, 0.05, 0.1])
def test_thresholds_keep_their_rates_on_new_candidates(rate):
    rng = np.random.default_rng(0)
    scores = rng.normal(-2, 4, (2, 30_000))
    is_cell = rng.random(scores.shape) < 1 / (1 + np.exp(-scores / 2))
    sample = scores[0], is_cell[0].astype(float), np.ones(30_000)
    above, below = safe_thresholds(*sample, np.arange(30_000) % 20, (rate, rate), is_cell[0].sum())
    assert above > Population.of(*sample).thresholds(rate, rate)[0]
    # The same errors, all in a few sections, say less about the next section.
    gathered = np.where(is_cell[0], np.arange(30_000) % 20, np.arange(30_000) % 3)
    assert safe_thresholds(*sample, gathered, (rate, rate), is_cell[0].sum())[0] > above
    assert 1 - is_cell[1][scores[1] > above].mean() == pytest.approx(rate, abs=0.02)
    assert (scores[1][is_cell[1]] < below).mean() == pytest.approx(rate, abs=0.01)


def test_verdicts_on_the_doubtful_alone_still_give_the_chances_of_the_rest():
    rng = np.random.default_rng(0)
    scores = rng.uniform(-2, 2, 3000)
    is_cell = rng.random(3000) < 1 / (1 + np.exp(-scores))
    np.testing.assert_allclose(
        chance_of_cell(scores, is_cell, np.ones(3000), np.array([-3, -1.5, 3])), [0, 0.182, 0.953], atol=0.025
    )
