import shutil

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from benchmarks.audit_staging import answer, do_task, stage_detections
from ngcellboost.labels.log import Entry, append, register_annotator
from ngcellboost.labels.schema import Kind
from ngcellboost.project.detections import Detections
from ngcellboost.project.folder import Project
from ngcellboost.workflows.counting import spool
from ngcellboost.workflows.counting.audit import audit_brain
from ngcellboost.workflows.counting.outlook import Outlook
from ngcellboost.workflows.counting.report import brain_report
from ngcellboost.workflows.import_labels import import_labels
from ngcellboost.workflows.status import project_status
from ngcellboost.workflows.train import train
from ngcellboost.workflows.workbench import Workbench

GOOD = {"positive": (1960, 40), "unsure": (150, 150), "negative": (40, 1500), None: (30, 0)}
BAD = GOOD | {"positive": (1500, 500)}


def audited(bench, truth, **sizes):
    do_task(bench, "b", truth, "quality", seed=0, **sizes)
    do_task(bench, "b", truth, "search", fields=50, seed=0)
    return audit_brain(bench, "b")


def holds(audit, count):
    whole = audit.counts.row(0, named=True)
    return whole["corrected_low"] <= count <= whole["corrected_high"]


def within(estimate, truth):
    return estimate.low <= truth <= estimate.high


def browse(bench, places, kind, annotator="browser"):
    about = {"kind": kind, "annotator": annotator, "brain": "b", "marker": "signal"}
    with bench.store.writing() as connection:
        register_annotator(connection, annotator)
        rows = places.select("x", "y", "section").rows()
        append(connection, (Entry(x=x, y=y, section=n, pixels=f"p{n}", **about) for x, y, n in rows))


def positives(bench):
    found = Detections.open(bench.brain("b"), "signal")
    table = pl.concat(
        found.scores(n).with_columns(section=pl.lit(n, pl.Int64)) for n in found.record.sections
    )
    return table.filter(pl.col("class") == "positive").cast({"x": float, "y": float})


def test_before_any_task_nothing_is_claimed_and_the_tasks_are_named(bench, staged):
    staged(GOOD)
    audit = audit_brain(bench, "b")
    assert set(vars(audit.rates).values()) == {None}
    assert audit.counts["corrected"].to_list() == [None]
    assert 2000 < audit.counts["merged"][0] < 2300
    assert (audit.decision.answer, audit.decision.positives, audit.decision.unsure) == ("review", 250, 250)
    assert audit.decision.fields == 72


def test_a_good_detector_is_accepted_with_rates_that_hold_the_truth(bench, staged):
    truth = staged(GOOD)
    audit = audited(bench, truth)
    assert audit.decision.answer == "accept"
    assert holds(audit, len(truth))
    rates = audit.rates
    assert within(rates.wrong_positives, 0.02)
    assert within(rates.false_positives, 40 / 1690)
    assert within(rates.no_candidate, 30 / 2180)
    assert within(rates.scored_negative, 40 / 2180)
    assert rates.missed_cells.value == pytest.approx(rates.no_candidate.value + rates.scored_negative.value)
    assert audit.work.unsure_per_positive.value == 0.15
    assert audit.work.seconds_per_verdict.value == pytest.approx(3, abs=0.01)
    assert audit.work.hours_saved.value == pytest.approx(
        len(truth) * 20 / 3600 - audit.work.hours_spent, rel=0.03
    )


def test_a_bad_detector_is_sent_back_and_its_count_is_still_corrected(bench, staged):
    truth = staged(BAD)
    audit = audited(bench, truth)
    assert audit.decision.answer == "retrain"
    assert holds(audit, len(truth))
    assert not holds(audit, audit.counts["merged"][0])


def test_the_tolerances_come_from_the_settings(demo, staged):
    truth = staged(BAD)
    with demo.settings_file.open("a") as file:
        file.write("[tolerances]\nwrong_positives = 0.4\n")
    with Workbench(Project.open(demo.root)) as bench:
        assert audited(bench, truth).decision.answer == "accept"


def test_reviewing_as_many_more_as_it_asks_makes_the_answer_clear(bench, staged):
    truth = staged(GOOD)
    decision = audited(bench, truth, positives=40).decision
    assert decision.answer == "review"
    asked = []
    while decision.answer == "review" and len(asked) < 3:
        asked.append(decision.positives)
        do_task(bench, "b", truth, "quality", positives=decision.positives, unsure=0, seed=len(asked))
        decision = audit_brain(bench, "b").decision
    assert decision.answer == "accept"
    assert 0 < min(asked) <= sum(asked) < 300


def test_the_panel_says_when_the_report_would_be_clear(bench, staged):
    truth = staged(GOOD)
    task = do_task(bench, "b", truth, "quality", seed=0, first=20)
    assert Outlook().of(bench, task.uid) == "open"
    answer(bench, task, truth, first=400)
    assert Outlook().of(bench, task.uid) == "clear"
    assert audit_brain(bench, "b").decision.checks["wrong_positives"] == "accept"
    sweep = do_task(bench, "b", truth, "search", fields=60, seed=0, first=3)
    assert Outlook().of(bench, sweep.uid) == "open"
    answer(bench, sweep, truth)
    assert Outlook().of(bench, sweep.uid) == "clear"
    assert Outlook().of(bench, do_task(bench, "b", truth, "search", sections="1", first=0).uid) == "none"


def test_chosen_sections_correct_the_count_and_estimate_nothing(bench, staged):
    truth = staged(GOOD)
    do_task(bench, "b", truth, "quality", seed=0)
    do_task(bench, "b", truth, "unaided", sections="1-2")
    audit = audit_brain(bench, "b")
    assert audit.rates.missed_cells is None
    assert audit.terms["missed"] is None
    assert audit.terms["known"].value > len(truth.filter(pl.col("section") <= 2))


def test_a_brain_that_people_went_through_has_an_exact_count(bench, staged, tmp_path):
    truth = staged(BAD)
    truth.select("x", "y", "section").write_csv(tmp_path / "all.csv")
    import_labels(bench.project, "b", tmp_path / "all.csv", "ana", complete=True)
    audit = audit_brain(bench, "b")
    assert audit.counts.select("merged", "^corrected.*$").row(0) == (len(truth),) * 4
    assert set(vars(audit.rates.wrong_positives).values()) == {0.25}
    assert audit.rates.missed_cells.value == pytest.approx(70 / len(truth))
    assert audit.decision.answer == "accept"


@pytest.mark.parametrize("when", ["before", "after"])
def test_errors_that_people_picked_out_are_not_corrected_twice(bench, staged, when):
    truth = staged(BAD)
    wrong = positives(bench).join(truth, on=["x", "y"], how="anti")
    if when == "after":
        audited(bench, truth)
    browse(bench, wrong, Kind.NOT_CELL, "simulated")
    audit = audited(bench, truth) if when == "before" else audit_brain(bench, "b")
    assert holds(audit, len(truth))
    assert audit.counts["corrected"][0] == pytest.approx(len(truth), rel=0.04)
    assert within(audit.rates.wrong_positives, 0.25)


def test_a_cell_that_someone_confirmed_and_then_marked_unaided_is_one_cell(bench, staged):
    truth = staged(GOOD)
    do_task(bench, "b", truth, "quality", seed=0)
    do_task(bench, "b", truth.with_columns(pl.col("x") + 4), "unaided", sections="1-4")
    assert audit_brain(bench, "b").counts.select("merged", "corrected").row(0) == (len(truth), len(truth))


def test_a_cell_in_two_sections_is_corrected_as_one(bench, staged):
    truth = staged(BAD, traces=0.5)
    audit = audited(bench, truth)
    assert audit.counts["raw"][0] > audit.counts["merged"][0] + 800
    assert holds(audit, truth.n_unique(["x", "y"]))
    assert audit.counts["corrected_high"][0] < 1.12 * truth.n_unique(["x", "y"])


def test_the_review_of_the_unsure_is_a_sample_and_then_a_census(bench, staged):
    truth = staged(GOOD)
    task = do_task(bench, "b", truth, "unsure", seed=0, first=100)
    audit = audit_brain(bench, "b")
    assert within(audit.terms["unsure"], 150 - audit.terms["known"].value)
    answer(bench, task, truth)
    audit = audit_brain(bench, "b")
    assert (audit.terms["known"].value, audit.terms["unsure"].high) == (150, 0)


def test_cant_tell_widens_the_intervals_and_a_deciding_verdict_settles_a_tie(bench, staged):
    truth = staged({"positive": (100, 0)})
    do_task(bench, "b", truth, "quality", annotator="ana", seed=0)
    browse(bench, positives(bench).head(10), Kind.CANT_TELL, "ana")
    assert vars(audit_brain(bench, "b").rates.wrong_positives) == {"value": 0.05, "low": 0, "high": 0.1}

    truth = staged({"positive": (400, 0)}, name="c")
    task = do_task(bench, "c", truth, "quality", positives=100, annotator="ana", seed=0)
    answer(bench, task, truth.clear(), "ben", first=20)
    assert audit_brain(bench, "c").rates.wrong_positives.value == 0.1
    assert vars(audit_brain(bench, "c").terms["known"]) == {"value": 90, "low": 80, "high": 100}
    do_task(bench, "c", truth, "disagreements", annotator="cy")
    assert audit_brain(bench, "c").rates.wrong_positives.value == 0


def test_a_count_that_hangs_on_ties_asks_for_them_to_be_settled(bench, staged):
    truth = staged({"positive": (100, 0)})
    do_task(bench, "b", truth, "unaided", annotator="ana", sections="1-4")
    do_task(bench, "b", truth.head(60), "unaided", annotator="ben", sections="1-4")
    figures = brain_report(bench, "b").figures
    assert [figures["counts"][0][f"corrected{limit}"] for limit in ("", "_low", "_high")] == [80, 60, 100]
    assert figures["verdict"]["headline"] == "Review 40 undecided candidates"


def test_a_sample_does_not_vouch_for_candidates_that_have_changed(bench, staged):
    truth = staged(GOOD)
    assert audited(bench, truth).decision.answer == "accept"
    stage_detections(bench.project, bench.brain("b"), positives(bench).head(900).cast({"class": str}))
    audit = audit_brain(bench, "b")
    assert (audit.rates.wrong_positives, audit.rates.missed_cells, audit.counts["corrected"][0]) == (
        None,
    ) * 3


def test_labels_vouch_neither_for_the_detector_they_trained_nor_for_the_next(demo, bench, demo_template):
    truth = pl.read_csv(demo_template.root / "demo-scans/truth.csv")
    task = do_task(bench, "demo", truth, "quality", positives=10_000, unsure=0, first=0)
    answer(bench, task, truth, "ana", first=task.size - 10)
    do_task(bench, "demo", truth, "search", fields=12, seed=0)
    audit = audit_brain(bench, "demo")
    fresh = sum(audit.subject.detections.record.sections[n].counts.get("positive", 0) for n in (2, 4, 6))
    assert fresh - 10 <= audit.basis.positives_judged < fresh < task.size - 10
    assert "report demo" in project_status(demo).next_step

    second = train(demo)
    assert not second.record.worse_on
    figures = brain_report(bench, "demo").figures
    assert (figures["generation"], figures["verdict"]["answer"]) == ("G2", "review")
    assert figures["rates"]["wrong_positives"] is figures["rates"]["missed_cells"] is None
    assert [one["positives_judged"] for one in figures["generations"]] == [audit.basis.positives_judged, 0]
    assert Outlook().of(bench, task.uid) == "outdated"
    assert "quality control" in project_status(demo).next_step


def test_repeated_audits_through_the_store_are_unbiased_and_hold_the_truth(bench, staged):
    """This is the whole path, from the tasks' draws to the table, which the simulation on arrays leaves out."""
    truth = staged(
        {"positive": (600, 120), "unsure": (80, 80), "negative": (50, 100), None: (50, 0)}, traces=0.1
    )
    cells, outcomes = truth.n_unique(["x", "y"]), []
    for seed in range(12):
        name = shutil.copytree(bench.brain("b").folder, bench.project.root / f"brains/b{seed}").name
        do_task(bench, name, truth, "quality", positives=100, unsure=40, seed=seed)
        do_task(bench, name, truth, "unaided" if seed % 2 else "search", fields=30, seed=seed)
        audit = audit_brain(bench, name)
        outcomes.append((audit.counts["corrected"][0], holds(audit, cells)))
    counts, held = np.array(outcomes).T
    assert held.sum() >= 11
    assert counts.mean() == pytest.approx(cells, rel=0.03)


def test_an_audit_does_not_depend_on_how_many_sections_are_held_at_a_time(bench, staged, monkeypatch):
    whole = audited(bench, staged(GOOD, traces=0.3))
    monkeypatch.setattr(spool, "ROWS_AT_ONCE", 1)
    in_pieces = audit_brain(bench, "b")
    assert whole.counts["raw"][0] - whole.counts["merged"][0] > 500
    assert_frame_equal(in_pieces.counts, whole.counts)
    assert (in_pieces.basis, in_pieces.cells_by_section) == (whole.basis, whole.cells_by_section)
    # What nobody has looked at is counted, and not kept.
    assert len(in_pieces.survey.sites) == in_pieces.survey.votes["site"].n_unique()
