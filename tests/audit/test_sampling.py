import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ngcellboost.audit import sampling


def test_members_are_drawn_with_the_stated_chance_and_in_any_place():
    drawn, first = np.zeros((2, 10))
    for seed in range(2000):
        sample = sampling.draw({"a": 10, "b": 2}, {"a": 3, "b": 5}, seed)
        drawn[sample.rank[sample.stratum == "a"]] += 1
        first[sample.rank[0]] += sample.stratum[0] == "a"
    assert dict(zip(sample.stratum, sample.chance, strict=True)) == {"a": 0.3, "b": 1.0}
    np.testing.assert_allclose(drawn / 2000, 0.3, atol=0.04)
    np.testing.assert_allclose(first / 2000, 0.3 / 5, atol=0.02)


@given(st.lists(st.integers(0, 5), min_size=1))
def test_every_rank_has_its_own_place(counts):
    part, row = sampling.locate(np.arange(sum(counts)), np.array(counts))
    assert list(zip(part, row, strict=True)) == [
        (p, r) for p, count in enumerate(counts) for r in range(count)
    ]


@given(st.lists(st.integers(0, 50), min_size=1), st.integers(6, 30))
def test_every_field_has_a_chance(counts, total):
    strata = sampling.density_strata(np.array(counts))
    sizes = sampling.allocate(np.array(counts), strata, total)
    assert sorted(np.concatenate(list(strata.values()))) == list(range(len(counts)))
    assert sum(sizes.values()) == min(total, len(counts))
    assert all(min(2, len(fields)) <= sizes[name] <= len(fields) for name, fields in strata.items())
