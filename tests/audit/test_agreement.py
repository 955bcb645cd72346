import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import fisher_exact
from sklearn.metrics import cohen_kappa_score, f1_score
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.inter_rater import aggregate_raters, cohens_kappa, fleiss_kappa
from statsmodels.stats.multitest import multipletests

from ngcellboost.audit import agreement
from ngcellboost.audit.agreement import Table

tables = st.builds(Table, *[st.integers(1, 400)] * 4)


def votes_of(table):
    return np.repeat([[1, 1], [-1, -1], [1, -1], [-1, 1]], table, axis=0)


@pytest.mark.parametrize(
    ("table", "kappa"), [((313, 119, 21, 47), 0.681), ((245, 169, 83, 3), 0.657), ((250, 153, 91, 6), 0.609)]
)
def test_the_papers_tables(table, kappa):
    found = agreement.kappa(Table(*table))
    assert round(found.value, 3) == kappa
    assert kappa - 0.08 < found.low < kappa < found.high < kappa + 0.08


@given(tables)
def test_a_table_gives_what_the_libraries_give(table):
    first, second = votes_of(table).T
    square = np.array([[table.both_yes, table.only_first], [table.only_second, table.both_no]])
    value, error = agreement.kappa_and_error(table)
    assert agreement.table_of(first, second) == table
    assert value == pytest.approx(cohen_kappa_score(first, second))
    assert error == pytest.approx(cohens_kappa(square).std_kappa)
    assert agreement.strictness_p(table) == pytest.approx(mcnemar(square, exact=True).pvalue)
    f1 = agreement.f1(table.both_yes, table.only_first + table.only_second)
    assert f1.value == pytest.approx(f1_score(first, second))
    rows = [(int(row[0]), int(row.sum())) for row in square]
    assert agreement.more_often_p(*rows) == pytest.approx(fisher_exact(square, alternative="greater").pvalue)


def test_holms_correction():
    p_values = [0.04, 0.001, 0.6, 0.011, 0.04, 0.3, 0.012]
    assert agreement.holm(p_values) == pytest.approx(multipletests(p_values, method="holm")[1])


def test_alpha_of_complete_votes_is_fleiss_kappa_corrected_for_the_sample():
    rng = np.random.default_rng(0)
    votes = np.where((rng.random((200, 1)) < 0.6) ^ (rng.random((200, 5)) < 0.15), 1, -1)
    fleiss = fleiss_kappa(aggregate_raters(votes)[0])
    assert agreement.alpha(votes).value == pytest.approx(1 - (1 - fleiss) * (votes.size - 1) / votes.size)


def test_alpha_pairs_only_the_votes_that_were_cast():
    # Four yeses and three noes can be paired, and the second thing holds a disagreement of weight 1.
    votes = np.array([[1, 1, 0], [1, 1, -1], [0, -1, -1], [0, 0, 1]])
    assert agreement.alpha(votes).value == pytest.approx(1 - 1 / (4 * 3 / 6))


def test_one_answer_throughout_has_no_coefficient_and_full_agreement_has_doubt():
    assert agreement.kappa(Table(9, 0, 0, 0)) is None
    assert agreement.kappa(Table(0, 0, 0, 0)) is None
    assert agreement.alpha(np.ones((9, 3), int)) is None
    assert agreement.kappa(Table(10, 10, 0, 0)).low < 0.8


@pytest.mark.parametrize("things", [40, 500])
@pytest.mark.parametrize(
    "shares", [(0.62, 0.24, 0.04, 0.1), (0.49, 0.34, 0.16, 0.01), (0.9, 0.08, 0.01, 0.01)]
)
def test_the_intervals_of_kappa_and_f1_hold_the_truth(things, shares):
    kappa, f1 = agreement.kappa_and_error(shares)[0], 2 * shares[0] / (2 * shares[0] + sum(shares[2:]))
    drawn = [Table(*row) for row in np.random.default_rng(0).multinomial(things, shares, 1000).tolist()]
    kappas = [found.low <= kappa <= found.high for table in drawn if (found := agreement.kappa(table))]
    f1s = [(found := agreement.f1(table[0], sum(table[2:]))).low <= f1 <= found.high for table in drawn]
    assert min(np.mean(kappas), np.mean(f1s)) >= 0.93
