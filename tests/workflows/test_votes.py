"""How labels and the detector settle what `export` writes."""

import json

import polars as pl
import pytest
import shapely
import tifffile

from ngcellboost.cells.synthetic import paint_section
from ngcellboost.labels.store import LabelStore
from ngcellboost.project.detections import Detections
from ngcellboost.structures.outline import Outline
from ngcellboost.structures.roles import Role
from ngcellboost.workflows.add import add_brain
from ngcellboost.workflows.counting.cells import find_cells
from ngcellboost.workflows.detect import detect
from ngcellboost.workflows.export import export
from ngcellboost.workflows.overview import overview
from ngcellboost.workflows.status import project_status
from ngcellboost.workflows.structures.outlines import brain_outlines, store_outlines
from ngcellboost.workflows.verdicts import keep_labels
from ngcellboost.workflows.votes import section_votes
from ngcellboost.workflows.workbench import Workbench


def candidate(project, kind, section=2):
    scores = Detections.open(project.brain("demo"), "signal").scores(section)
    row = scores.filter(**{"class": kind}).row(0, named=True)
    return {"section": section, "x": row["x"], "y": row["y"], "radius_px": row["radius_px"]}


def exported(project, place):
    rows = find_cells(project, "demo").table.filter(section=place["section"], x=place["x"], y=place["y"])
    return rows.select("status", "settled_by", "tie").rows()


@pytest.mark.parametrize(
    ("scored", "said", "expected"),
    [
        ("positive", [], [("positive", "detector", False)]),
        ("negative", [], []),
        ("positive", ["ana not-cell"], []),
        ("negative", ["ana cell"], [("confirmed", "majority", False)]),
        ("negative", ["ana not-cell", "ana not-cell", "ana cell"], [("confirmed", "majority", False)]),
        ("positive", ["ana cell", "ben not-cell", "cy not-cell"], []),
        ("positive", ["ana cell", "ben not-cell"], [("positive", "detector", True)]),
        ("positive", ["ana not-cell", "ana cant-tell"], [("positive", "detector", False)]),
        (
            "negative",
            ["ana cell deciding", "ben not-cell", "cy not-cell"],
            [("confirmed", "deciding", False)],
        ),
    ],
)
def test_a_deciding_verdict_then_the_majority_then_the_detector(demo, say, scored, said, expected):
    place = candidate(demo, scored)
    for annotator, kind, *deciding in map(str.split, said):
        say(demo, annotator, kind, deciding=bool(deciding), **place)
    assert exported(demo, place) == expected


def test_undo_brings_back_the_verdict_before(demo, say):
    place = candidate(demo, "negative")
    say(demo, "ana", "cell", **place)
    say(demo, "ana", "undo", target=say(demo, "ana", "not-cell", **place).uid)
    assert exported(demo, place) == [("confirmed", "majority", False)]


def test_a_cell_with_no_candidate_counts_once_however_many_mark_it(demo, say):
    before = len(find_cells(demo, "demo").table)
    say(demo, "ana", "cell", section=2, x=20, y=20)
    say(demo, "ben", "cell", section=2, x=23, y=21)
    assert len(find_cells(demo, "demo").table) == before + 1
    for name in ("cy", "di", "ed"):
        say(demo, name, "not-cell", section=2, x=21, y=22)
    assert len(find_cells(demo, "demo").table) == before


def test_unmarked_means_not_a_cell_only_under_coverage_and_not_for_a_marked_cells_trace(demo, say):
    place = candidate(demo, "positive")
    area = {"section": 2, "x": place["x"] - 5, "y": place["y"] - 5, "width": 10, "height": 10}
    say(demo, "ana", "searched", **area)
    assert exported(demo, place)
    say(demo, "ana", "covered", **area)
    assert not exported(demo, place)
    say(demo, "ana", "cell", section=3, x=place["x"] + 2, y=place["y"])
    brain = demo.brain("demo")
    with LabelStore(demo.labels_url) as store, store.reading() as connection:
        (votes,) = section_votes(connection, brain, "signal", Detections.open(brain, "signal"), [2])
    assert votes.votes.is_empty()


def test_a_replaced_sections_labels_are_set_aside_until_kept(demo, say, tmp_path):
    old = say(demo, "ana", "cell", section=2, x=20, y=20).pixels
    tifffile.imwrite(tmp_path / "002.tif", paint_section(2, 2200, 1500, seed=1).signal)
    add_brain(demo.root, "demo", {"signal": tmp_path / "002.tif"})
    detect(demo)
    place = {"section": 2, "x": 20, "y": 20}
    assert not exported(demo, place)
    assert project_status(demo).brains[0].markers["signal"].set_aside == 1
    say(demo, "ana", "keep", section=2, target=old)
    assert exported(demo, place)


def test_outlines_on_a_replaced_counterstain_are_shown_as_set_aside_and_can_be_kept(demo, tmp_path):
    fold = Outline("fold", 2, shapely.box(0, 0, 500, 500), Role.EXCLUDED)
    tifffile.imwrite(tmp_path / "002.tif", paint_section(2, 2200, 1500, seed=1).counterstain)
    with Workbench(demo) as bench:
        store_outlines(bench.store, bench.brain("demo"), [fold], "ana")
        add_brain(demo.root, "demo", {"counterstain": tmp_path / "002.tif"})
        assert overview(bench)["brains"][0]["markers"]["counterstain"]["set_aside"] == {2: 1}
        keep_labels(bench, bench.subject("demo", "counterstain"), "ana", [2])
        assert len(brain_outlines(bench.store, bench.brain("demo"))) == 1
        assert list(overview(bench)["brains"][0]["markers"]) == ["signal"]


def test_the_command_line_exports_and_says_what_is_next(demo, run, tmp_path):
    run("-C", demo.root, "export", "demo", tmp_path / "cells.csv")
    assert (tmp_path / "cells.csv").read_text().startswith("x,y,section,")
    status = json.loads(run("-C", demo.root, "status", "--json"))
    counts = status["brains"][0]["markers"]["signal"]["counts"]
    assert export(demo, "demo", tmp_path / "all.csv", candidates=True) == sum(counts.values())
    assert {"score", "m11", "xcorr_signal"} < set(pl.read_csv(tmp_path / "all.csv").columns)
    assert run("-C", demo.root, "status").splitlines()[-1] == f"Next: {status['next_step']}"
    assert "its brains are demo" in run("-C", demo.root, "export", "nope", tmp_path / "x.csv", fails=True)
    assert "not an ngcellboost project" in run("-C", tmp_path, "status", fails=True)
