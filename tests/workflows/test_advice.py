"""The next step that `status` and the home page advise."""

import pytest

from ngcellboost.labels.schema import Kind
from ngcellboost.workflows.status import MarkerStatus, _next_step


@pytest.mark.parametrize(
    ("generation", "counts", "new_labels", "audits", "advice"),
    [
        (None, {"unscored": 9000}, 3, (), "Teach a detector"),
        (None, {"unscored": 9000}, 300, (), "Train a detector"),
        ("G1", {"positive": 700, "unsure": 20_000}, 0, (), "Review about"),
        ("G1", {"positive": 700, "unsure": 20_000}, 90, (), "Learn from 90"),
        ("G1", {"positive": 700, "unsure": 20_000}, 0, ("quality",), "Search"),
        ("G1", {"positive": 10, "unsure": 200}, 0, (), "Audit"),
        ("G1", {"positive": 9000, "unsure": 5000}, 0, (), "Audit"),
    ],
)
def test_more_labels_are_advised_until_an_audit_is_worthwhile(generation, counts, new_labels, audits, advice):
    status = MarkerStatus(counts, generation, True, (), {Kind.CELL: 3}, new_labels, 0, audits)
    assert _next_step("b", "signal", status)[1].startswith(advice)
