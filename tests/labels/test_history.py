import csv
import dataclasses

import pytest

from ngcellboost.errors import InputError
from ngcellboost.labels.log import new_uid
from ngcellboost.labels.store import LabelStore
from ngcellboost.project.settings import LabelSettings, Settings
from ngcellboost.workflows import history, review, verdicts
from ngcellboost.workflows.annotators import invite
from ngcellboost.workflows.tasks import TaskRequest, create_task
from ngcellboost.workflows.workbench import Workbench

NAME = "=SUM(1;2) <b>"
NOTES = ['@cmd|"x",\r\nnext line', "'quoted", "-1\rµm"]


@pytest.fixture
def exported(demo, tmp_path):
    with Workbench(demo) as bench:
        invite(bench.store, NAME)
        task = create_task(bench, TaskRequest(brain="demo", kind="quality", positives=3, unsure=2))
        items = review.next_items(bench, task.uid, NAME, review.Wish(count=3))["new"]
        pixels = demo.brain("demo").pixels("signal")
        usual = {"brain": "demo", "marker": "signal", "task": task.uid, "kind": "cell"}
        said = [
            usual
            | {
                "uid": new_uid(),
                "item": i["item"],
                "section": i["section"],
                "pixels": pixels[i["section"]],
                "note": note,
            }
            for i, note in zip(items, NOTES, strict=True)
        ]
        said.append(said[0] | {"uid": new_uid(), "kind": "undo", "target": said[0]["uid"], "note": None})
        assert verdicts.record(bench, NAME, said) == [None] * 4
    history.export_history(demo, "demo", tmp_path / "history.csv")
    return tmp_path / "history.csv"


def elsewhere(project, url):
    return dataclasses.replace(project, settings=Settings(labels=LabelSettings(url=url)))


def contents(project):
    with LabelStore(project.labels_url) as store, store.reading() as connection:
        return {
            record: connection.execute(table.select().order_by(*table.primary_key)).all()
            for record, table in history.TABLES.items()
        }


def test_a_history_restores_everything_and_only_once(demo, exported, url):
    other = elsewhere(demo, url)
    assert history.is_history(exported)
    assert history.import_history(other, "demo", exported) == len(contents(demo)["entry"])
    assert history.import_history(other, "demo", exported) == 0
    assert contents(other) == contents(demo)
    history.export_history(other, "demo", exported.with_name("again.csv"))
    assert sorted(exported.with_name("again.csv").read_bytes().split(b"\n")) == sorted(
        exported.read_bytes().split(b"\n")
    )


def test_names_and_notes_stay_text_in_a_spreadsheet(exported):
    with exported.open(encoding="utf-8", newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["note"] and row["task"]]
    assert [(row["annotator"], row["note"]) for row in rows] == [(f"'{NAME}", f"'{note}") for note in NOTES]


def test_a_damaged_history_leaves_nothing_behind(demo, exported, url):
    exported.write_bytes(exported.read_bytes()[:-60])
    with pytest.raises(InputError, match="is damaged at or before line"):
        history.import_history(elsewhere(demo, url), "demo", exported)
    assert not any(contents(elsewhere(demo, url)).values())
