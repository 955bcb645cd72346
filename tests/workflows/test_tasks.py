from collections import Counter

import numpy as np
import polars as pl
import pytest

from ngcellboost.errors import InputError
from ngcellboost.labels.log import new_uid
from ngcellboost.labels.tasks import read_items
from ngcellboost.workflows import review, verdicts
from ngcellboost.workflows.annotators import invite
from ngcellboost.workflows.tasks import TaskRequest, create_task, set_closed
from ngcellboost.workflows.workbench import Workbench


@pytest.fixture
def bench(demo):
    with Workbench(demo) as bench:
        invite(bench.store, "Ada")
        yield bench


def create(bench, kind, **options):
    task = create_task(bench, TaskRequest(brain="demo", kind=kind, **options))
    with bench.store.reading() as connection:
        return task, read_items(connection, task.uid, range(task.size))


def places(items):
    return [(item["section"], item["x"], item["y"]) for item in items]


def test_quality_control_records_exactly_how_it_was_drawn(bench):
    detections = bench.subject("demo", "signal").detections
    task, items = create(bench, "quality", positives=30, unsure=10_000, seed=5)
    counts = detections.counts
    assert (task.generation, task.seed, task.blind) == ("G1", 5, True)
    assert task.strata == {"positive": counts["positive"], "unsure": counts["unsure"]}
    assert Counter((i["stratum"], i["chance"]) for i in items) == Counter(
        {("positive", 30 / counts["positive"]): 30, ("unsure", 1.0): counts["unsure"]}
    )
    for item in items:
        found = detections.scores(item["section"]).filter(pl.col("x") == item["x"], pl.col("y") == item["y"])
        assert found.select("class", "score").rows() == [(item["stratum"], item["score"])]
    assert len(set(places(items))) == len(items)
    assert places(create(bench, "quality", positives=30, unsure=10_000, seed=5)[1]) == places(items)
    assert places(create(bench, "quality", positives=30, unsure=10_000, seed=6)[1]) != places(items)
    shown = review.next_items(bench, task.uid, "Ada", review.Wish(count=1))["new"][0]
    assert not {"score", "stratum", "chance"} & set(shown)


def test_a_second_unsure_task_has_only_what_is_left(bench):
    task, items = create(bench, "unsure", overlap=2)
    with pytest.raises(InputError, match="already has such a task"):
        create(bench, "unsure")
    assert create(bench, "unsure", join=True)[0] == task
    first = {name: items[0][name] for name in ("task", "item", "section", "pixels")}
    assert verdicts.record(
        bench, "Ada", [first | {"uid": new_uid(), "kind": "cell", "brain": "demo", "marker": "signal"}]
    ) == [None]
    set_closed(bench, task.uid, True)
    assert review.next_items(bench, task.uid, "Ada", review.Wish(count=3))["new"] == []
    again, left = create(bench, "unsure", overlap=1 + (first["section"] % 2))
    assert places(items)[0] not in places(left)
    assert sum(again.strata.values()) == bench.subject("demo", "signal").detections.counts["unsure"]


def test_chosen_fields_tile_their_sections_exactly(bench):
    task, items = create(bench, "unaided", sections="2, 4 - 5")
    width, height = bench.brain("demo").size
    times = np.zeros((7, height, width), np.uint8)
    for i in items:
        left, top = round(i["x"] + 0.5), round(i["y"] + 0.5)
        times[i["section"], top : top + round(i["height"]), left : left + round(i["width"])] += 1
    assert [np.unique(section).tolist() for section in times[1:]] == [[0], [1], [0], [1], [1], [0]]
    assert {task.seed, *(item["chance"] for item in items)} == {None}


def test_random_fields_weigh_up_to_the_whole_brain(bench):
    everything = create(bench, "search", sections="1-6")[0].size
    task, items = create(bench, "unaided", fields=9)
    assert len(set(places(items))) == 9
    assert sum(task.strata.values()) == everything
    assert sum(1 / item["chance"] for item in items) == pytest.approx(everything)


@pytest.mark.parametrize(
    ("kind", "options", "sentence"),
    [
        ("unaided", {"sections": "2, 99"}, "'99' names no section"),
        ("unaided", {"sections": "2", "box": (-90, 0, 50, 50)}, "outside section 2"),
        ("quality", {"positives": 0, "unsure": 0}, "sample is empty"),
        ("quality", {"annotators": ["Nobody"]}, "no annotator named"),
        ("disagreements", {}, "Nobody disagrees"),
    ],
)
def test_a_task_that_cannot_be_says_why(bench, kind, options, sentence):
    with pytest.raises(InputError, match=sentence):
        create(bench, kind, **options)
