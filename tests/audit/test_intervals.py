import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.proportion import proportion_confint

from ngcellboost.audit.intervals import (
    EXPECTED_ERRORS,
    Estimates,
    fewest_hits,
    rare_total,
    ratio,
    running_share,
    share,
    summed,
)


@given(st.integers(1, 500), st.floats(0, 1))
def test_a_share_has_the_exact_binomial_interval(trials, rate):
    hits = round(rate * trials)
    found = share(hits, trials)
    assert (found.low, found.high) == pytest.approx(proportion_confint(hits, trials, method="beta"))


@pytest.mark.parametrize(
    ("hits", "trials", "population"), [(0, 40, 300), (11, 250, 9000), (30, 30, 80), (5, 99, 100)]
)
def test_a_running_share_keeps_the_populations_under_which_the_sample_is_likely(hits, trials, population):
    totals = np.arange(population + 1)
    likely = stats.hypergeom.pmf(hits, population, totals, trials) >= 0.05 * stats.betabinom.pmf(
        hits, trials, *EXPECTED_ERRORS
    )
    found = running_share(hits, trials, population)
    assert np.ceil(found.low * population - 1e-6) == totals[likely].min()
    assert np.floor(found.high * population + 1e-6) == totals[likely].max()


@pytest.mark.parametrize("wrong", [4, 40, 100])
def test_a_running_share_holds_after_every_single_draw(wrong):
    """The chance that it ever loses the truth, worked out exactly. A fixed interval fails this."""
    population, alive = 400, {"running": np.ones(1), "fixed": np.ones(1)}
    for trials in range(1, 151):
        hits = np.arange(trials)
        hit = np.clip((wrong - hits) / (population - trials + 1), 0, 1)
        for name, chances in alive.items():
            chances = np.r_[chances * (1 - hit), 0] + np.r_[0, chances * hit]
            for k in np.flatnonzero(chances):
                found = running_share(k, trials, population) if name == "running" else share(k, trials)
                chances[k] *= found.low - 1e-9 <= wrong / population <= found.high + 1e-9
            alive[name] = chances
    assert alive["running"].sum() >= 0.95
    assert wrong < 40 or alive["fixed"].sum() < 0.93


def test_a_census_leaves_no_doubt():
    assert set(vars(running_share(3, 50, 50)).values()) == {0.06}


@pytest.mark.parametrize("trials", [5, 40, 250])
@pytest.mark.parametrize("others", [1, 7, 100, 5000])
def test_the_fewest_hits_are_the_beta_binomial_limit(trials, others):
    hits = np.unique(np.linspace(1, trials, 6).round())
    found = fewest_hits(hits, np.full(len(hits), trials), np.full(len(hits), others))
    exact = stats.betabinom.ppf(0.025, others, hits, trials - hits + 1)
    assert np.abs(found - exact).max() <= max(1, 0.002 * others)


@pytest.mark.parametrize("count", [0, 1, 7, 60])
def test_equal_weights_give_the_exact_poisson_interval(count):
    from statsmodels.stats.rates import confint_poisson

    weight = 1e6
    found = rare_total(weight * count, weight**2 * count, weight).at(0)
    low, high = confint_poisson(count, 1, method="exact-c")
    assert (found.low / weight, found.high / weight) == pytest.approx((np.nan_to_num(low), high), abs=1e-3)


def test_a_mean_has_students_interval():
    seconds = np.random.default_rng(0).gamma(4, 3, 40)
    found = ratio(seconds, np.ones(40))
    assert (found.low, found.high) == pytest.approx(stats.ttest_1samp(seconds, 0).confidence_interval())
    assert ratio(seconds[:1], np.ones(1)) is None


def test_the_sides_of_a_sum_add_in_squares():
    terms = [Estimates(*np.array([[10.0], [7], [22]])), Estimates(*np.array([[20.0], [16], [25]]))]
    assert vars(summed(terms).at(0)) == {"value": 30, "low": 25, "high": 43}
