import shutil
import time

import numpy as np
import polars as pl

from ngcellboost.labels.log import new_uid
from ngcellboost.workflows import verdicts
from ngcellboost.workflows.annotators import invite
from ngcellboost.workflows.detect import detect
from ngcellboost.workflows.lessons import Courses
from ngcellboost.workflows.review import Wish
from ngcellboost.workflows.tasks import TaskRequest, create_task
from ngcellboost.workflows.workbench import Workbench


def test_two_people_teach_until_verdicts_stop_helping_and_nothing_is_asked_twice(demo):
    shutil.rmtree(demo.root / "detectors")
    (demo.root / "labels.sqlite").unlink()
    detect(demo)
    truth, pixels = pl.read_csv(demo.root / "demo-scans" / "truth.csv"), demo.brain("demo").pixels("signal")
    with Workbench(demo) as bench:
        uid, courses, asked = (
            create_task(bench, TaskRequest(brain="demo", kind="teach")).uid,
            Courses(bench),
            [],
        )

        def lesson():
            while (state := courses.state(uid))["learning"]:
                time.sleep(0.02)
            assert state["problem"] is None
            return state["lesson"]

        def verdict(item):
            cells = truth.filter(section=item["section"])
            kind = (
                "cell" if np.hypot(cells["x"] - item["x"], cells["y"] - item["y"]).min() < 10 else "not-cell"
            )
            asked.append((item["section"], item["x"], item["y"]))
            place = {"item": item["item"], "section": item["section"], "pixels": pixels[item["section"]]}
            return place | {"uid": new_uid(), "kind": kind, "brain": "demo", "marker": "signal", "task": uid}

        for name in ("Ada", "Ben"):
            invite(bench.store, name)
        while not lesson()["steady"]:
            assert len(asked) < 600
            held = {name: courses.next_items(uid, name, Wish(count=15))["new"] for name in ("Ada", "Ben")}
            for name, items in held.items():
                assert verdicts.record(bench, name, list(map(verdict, items))) == [None] * 15
        assert lesson()["cells"] + lesson()["not_cells"] == len(set(asked)) == len(asked)
