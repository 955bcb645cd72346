import json
import re

import numpy as np
import polars as pl
import pytest
import xgboost

from benchmarks.audit_staging import answer, do_task, stage_brain
from ngcellboost.errors import InputError
from ngcellboost.project.detectors import Detector
from ngcellboost.workflows.add import add_brain
from ngcellboost.workflows.counting.add_regions import add_regions
from ngcellboost.workflows.counting.agreement import brain_agreement
from ngcellboost.workflows.counting.project_counts import project_counts
from ngcellboost.workflows.counting.report import feature_gains, write_report
from ngcellboost.workflows.detect import detect
from ngcellboost.workflows.export import export
from ngcellboost.workflows.import_labels import import_labels

MARKUP = "<img src=x> $\\frac{ 細胞"


def imported(project, brain, path, points, annotator, **options):
    points.write_csv(path)
    import_labels(project, brain, path, annotator, **options)


@pytest.mark.parametrize("on_candidates", [True, False])
def test_the_papers_second_table_comes_out_of_imported_verdicts(demo, staged, run, tmp_path, on_candidates):
    places = staged({"positive": (500, 0)}, name="b" if on_candidates else "other").select(
        "x", "y", "section"
    )
    if not on_candidates:
        stage_brain(demo, "b", (1, 2, 3, 4), (4000, 3000))
    said = np.repeat([[1, 1], [0, 0], [1, 0], [0, 1]], (245, 169, 83, 3), axis=0)
    for name, own in zip(("ana", "ben"), said.T, strict=True):
        points = places.with_columns(pl.Series("class", np.where(own, "cell", "not-cell")))
        imported(demo, "b", tmp_path / "said.csv", points, name)
    (pair,) = json.loads(run("-C", demo.root, "agreement", "b", "--json"))["pairs"]
    assert (pair["annotators"], round(pair["kappa"], 3), pair["stricter"]) == (["ana", "ben"], 0.657, "ben")
    assert [pair[key] for key in ("both_yes", "both_no", "only_first", "only_second")] == [245, 169, 83, 3]
    if on_candidates:
        assert "ana and ben: kappa 0.657" in run("-C", demo.root, "agreement", "b")


def test_marks_are_compared_where_both_looked_and_programs_beside_people(demo, staged, tmp_path):
    cells = staged({"positive": (300, 0), "unsure": (200, 0)})
    first = cells.filter(pl.col("section") == 1)
    sure = first.filter(pl.col("class") == "positive")
    path, place = tmp_path / "marks.csv", ("x", "y", "section")
    imported(demo, "b", path, cells.select(place), "ana", complete=True)
    imported(demo, "b", path, sure.select(place).with_columns(pl.col("x") + 3), "ben", complete=True)
    imported(demo, "b", path, sure.select(place), "cellfinder", machine=True)
    found = brain_agreement(demo, "b")
    (pair,) = found.pairs
    assert pair.marks_f1.value == pytest.approx(2 * len(sure) / (len(sure) + len(first)))
    assert [(row.name, row.rate.value) for row in found.by_class] == [("positive", 0), ("unsure", 1)]
    assert found.unsure_p < 1e-6
    assert [one.stands_out for one in found.annotators] == [None, None]
    programs = {pair.annotators: pair for pair in found.machine_pairs}
    assert programs["ben", "cellfinder"].kappa == programs["ben", "cellfinder"].marks_f1.value == 1
    assert programs["ana", "detector G1"].only_second == 0


def test_the_page_stands_alone_has_the_figures_and_keeps_names_as_text(
    demo, demo_template, bench, geojson, run
):
    truth = pl.read_csv(demo_template.root / "demo-scans/truth.csv")
    add_regions(demo, "demo", geojson(*((MARKUP, n, 0, 0, 1100, 1500) for n in range(1, 7))))
    task = do_task(bench, "demo", truth, "quality", annotator=MARKUP, positives=60, unsure=20, seed=0)
    answer(bench, task, truth.sample(fraction=0.8, seed=0), "ben")
    do_task(bench, "demo", truth, "search", fields=12, seed=0)
    figures = json.loads(run("-C", demo.root, "report", "demo", "--json"))
    page = (demo.root / "reports/demo.html").read_text(encoding="utf-8")
    whole = figures["counts"][0]
    assert f"interval {whole['corrected_low']:.0f} to {whole['corrected_high']:.0f}" in page
    assert f"{figures['rates']['wrong_positives']['high']:.1%}" in page
    assert (
        page.index(figures["verdict"]["headline"])
        < page.index("Cells per region")
        < page.index("Error rates</h2>")
    )
    assert "<img src=x" not in page
    assert "&lt;img src=x&gt; $\\frac{ 細胞" in page
    assert {source[:11] for source in re.findall(r'src="([^"]*)', page)} == {"data:image/"}
    assert (
        len(re.findall(r'href="http://127.0.0.1:8642/at/demo\?marker=signal&amp;section=\d&amp;x=', page))
        > 50
    )
    assert "Disputed</h3>" in page
    assert "ot measured" not in page


def test_a_brain_without_a_cell_has_a_report_that_names_the_tasks(demo, staged, tmp_path):
    staged({"negative": (0, 3)}, sections=(7,), spacing_um=None)
    path, report = write_report(demo, "b")
    assert (report.figures["counts"][0]["merged"], report.figures["verdict"]["answer"]) == (0, "review")
    assert "needs a search for misses in random fields" in path.read_text(encoding="utf-8")
    assert export(demo, "b", tmp_path / "none.csv") == 0


def test_importance_is_xgboosts_total_gain(demo_template):
    detector = Detector.open(demo_template, "G1")
    gains = xgboost.Booster(model_file=bytearray(detector.members()[3])).get_score(
        importance_type="total_gain"
    )
    expected = {
        detector.record.features[int(key[1:])]: gain / sum(gains.values()) for key, gain in gains.items()
    }
    found = {name: shares[3] for name, shares in feature_gains(detector).items() if shares[3]}
    assert found == pytest.approx(expected, rel=1e-4)


def test_of_five_experts_the_first_is_singled_out_even_before_any_detector(shared, tmp_path):
    data = shared / "data/cfos-hippocampus/test"
    project = add_brain(
        tmp_path, "b", {"signal": data / "images"}, pixel_size_um=0.625, section_spacing_um="none"
    )
    detect(project)
    with pytest.raises(InputError, match="No brain has cells"):
        project_counts(project)
    for number in range(1, 6):
        import_labels(project, "b", data / f"expert_{number}.csv", f"expert {number}", complete=True)
    path, report = write_report(project, "b")
    standing = {one["name"]: one["stands_out"] for one in report.figures["agreement"]["annotators"]}
    assert {name: way for name, way in standing.items() if way} == {"expert 1": "stricter"}
    assert "expert 1 is far stricter than the others" in path.read_text(encoding="utf-8")
