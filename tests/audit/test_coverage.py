"""A short run of the simulated audits. `benchmarks/audit.py` has the full one."""

from dataclasses import replace

import pytest

from benchmarks.audit_simulation import Scenario, simulate

SMALLER = Scenario(cells=3_000, sections=150, fields_per_section=40)


@pytest.mark.parametrize(
    "changes",
    [
        {"wrong": 0, "missed": 0},
        {"wrong": 0.1, "missed": 0.15, "stops": True},
        {"wrong": 0.25, "missed": 0.25, "picked": 0.6},
        {"every": 4},
    ],
    ids=str,
)
def test_the_intervals_hold_the_truth(changes):
    coverage, _ = simulate(replace(SMALLER, **changes), 200)
    assert min(coverage.values()) >= 0.93, coverage


def test_the_papers_first_brain_is_counted_to_within_a_tenth():
    coverage, margin = simulate(Scenario(), 60)
    assert margin <= 0.1
    assert min(coverage.values()) >= 0.93, coverage
