import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from ngcellboost.cells.pairing import match_points, pair_labels, superseded

MARK = np.nan


def paired(labels, is_cell, candidates):
    return pair_labels(np.array(labels, float), np.array(is_cell), np.array(candidates, float), 6).tolist()


@given(st.integers(0, 10**6), st.integers(0, 40), st.integers(0, 40))
def test_matching_is_one_to_one_and_as_large_as_it_can_be(seed, n, m):
    a, b = (
        np.random.default_rng([seed, side]).uniform(0, 50, (count, 2)) for side, count in enumerate((n, m))
    )
    partners, close = match_points(a, b, 6), cdist(a, b) <= 6
    rows = np.flatnonzero(partners >= 0)
    assert close[rows, partners[rows]].all()
    assert len(set(partners[rows])) == len(rows) == close[linear_sum_assignment(close, maximize=True)].sum()


def test_labels_survive_a_new_segmentation():
    assert paired([[10, 10, 5], [40, 10, 2]], [True, False], [[41, 10, 2.3], [12, 11, 7]]) == [1, 0]


def test_a_disputed_clump_does_not_condemn_the_cells_split_from_it():
    assert paired([[10, 10, 11]], [False], [[7, 10, 5], [14, 10, 5]]) == [-1]


def test_a_mark_takes_the_cell_and_not_the_speck_beside_it():
    assert paired([[10, 10, MARK]], [True], [[11, 10, 1, 2], [13, 10, 6, 30]]) == [1]


def test_a_verdict_stays_on_the_very_candidate_that_was_judged():
    assert paired([[10, 10, 5], [5, 10, MARK]], [True, True], [[10, 10, 5], [15, 10, 5]]) == [0, -1]


def test_a_later_word_replaces_an_earlier_one_on_the_same_thing_only():
    labels = [
        [10, 10, 5],
        [11, 10, 5],
        [12, 10, 1],
        [50, 50, MARK],
        [53, 50, 6],
        [80, 80, MARK],
        [81, 80, MARK],
    ]
    replaced = superseded(np.array(labels, float), np.array([0, 1, 2, 3, 4, 5, 5]), np.zeros((0, 3)), 6)
    assert np.flatnonzero(replaced).tolist() == [0, 3]


def test_verdicts_on_two_close_candidates_both_stand():
    both = np.array([[10, 10, 6], [15, 10, 6]], float)
    assert not superseded(both, np.array([0, 1]), both, 6).any()
