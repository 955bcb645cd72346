"""Importing into a brain with real pixels and candidates, and what the commands say."""

import json
import logging
import re

import polars as pl
import pytest

from ngcellboost.errors import InputError
from ngcellboost.project.folder import Project
from ngcellboost.workflows.counting.cells import find_cells
from ngcellboost.workflows.export import export
from ngcellboost.workflows.export_labels import export_labels
from ngcellboost.workflows.import_labels import import_labels
from ngcellboost.workflows.imports import list_imports, withdraw_import
from ngcellboost.workflows.point_positions import Reading
from tests.formats.brains import empty_brain, labels_of


@pytest.fixture
def truth(demo):
    return pl.read_csv(demo.root / "demo-scans/truth.csv")


def saved(table, path):
    table.write_csv(path)
    return path


def test_an_import_says_how_many_points_lie_on_a_candidate(demo, tmp_path, caplog):
    export(demo, "demo", tmp_path / "all.csv", candidates=True)
    on = pl.read_csv(tmp_path / "all.csv").filter(section=2).select("x", "y", "section").head(5)
    # A second mark on a candidate has none of its own.
    points = pl.concat([on, on.head(1)])
    with caplog.at_level(logging.INFO):
        import_labels(demo, "demo", saved(points, tmp_path / "a.csv"), "ann", is_cell=True)
    assert re.search(
        r"Imported 6 points \(6 cell, 1 on the very spot of another\) in section 2 as ann", caplog.text
    )
    assert "5 of them (83%) lie on a candidate" in caplog.text


@pytest.mark.parametrize(
    ("option", "mend"),
    [
        ("--swap-xy", {"swap_xy": True}),
        ("--units um", {"units": "um"}),
        ("--scale 4", {"scale": 4}),
        ("--section-offset -1", {"section_offset": -1}),
    ],
)
def test_misplaced_points_that_all_fit_the_image_are_found_out_by_the_pixels(
    demo, truth, tmp_path, option, mend
):
    right = truth.filter(pl.col("x") < 1490, pl.col("section") < 6)
    wrong = {
        "--swap-xy": right.with_columns(x="y", y="x"),
        "--units um": right.with_columns(pl.col("x", "y") * demo.brain("demo").pixel_size_um),
        "--scale 4": right.with_columns((pl.col("x", "y") - 1.5) / 4),
        "--section-offset -1": right.with_columns(pl.col("section") + 1),
    }[option]
    path = saved(wrong, tmp_path / "a.csv")
    with pytest.raises(InputError, match=f"something bright.*{option}"):
        import_labels(demo, "demo", path, "ann", is_cell=True)
    import_labels(demo, "demo", path, "ann", is_cell=True, reading=Reading(**mend))
    assert labels_of(demo, "ann", "demo") == sorted(
        (round(x, 4), round(y, 4), n, "cell") for x, y, n in right.rows()
    )
    assert import_labels(demo, "demo", path, "bo", is_cell=True, reading=Reading(as_given=True)) == len(right)


def test_another_programs_detections_and_withdrawn_labels_settle_nothing(demo, truth, tmp_path):
    before, path = find_cells(demo, "demo").table, saved(truth.filter(section=2), tmp_path / "a.csv")
    import_labels(demo, "demo", path, "program", is_cell=False, machine=True)
    import_labels(
        demo,
        "demo",
        saved(truth.filter(section=4).head(1), tmp_path / "b.csv"),
        "program",
        complete=True,
        machine=True,
    )
    assert find_cells(demo, "demo").table.equals(before)
    import_labels(demo, "demo", path, "ann", is_cell=False)
    assert len(find_cells(demo, "demo").table) < len(before)
    with pytest.raises(InputError, match="imported 2 times"):
        withdraw_import(demo, "demo", "a.csv")
    withdraw_import(demo, "demo", list_imports(demo, "demo")[-1].id)
    assert find_cells(demo, "demo").table.equals(before)
    export_labels(demo, "demo", tmp_path / "out.parquet")
    assert set(pl.read_parquet(tmp_path / "out.parquet")["annotator"]) == {"simulated"}


@pytest.mark.parametrize(
    ("file", "candidates"), [("a.csv", False), ("a.csv", True), ("a.parquet", False), ("a.geojson", True)]
)
def test_our_own_exports_import_back(demo, tmp_path, file, candidates):
    rows = export(demo, "demo", tmp_path / file, candidates=candidates)
    assert import_labels(demo, "demo", tmp_path / file, "us", machine=True) == rows
    found = {(n, round(x), round(y)) for x, y, n, kind in labels_of(demo, "us", "demo") if kind == "cell"}
    cells = find_cells(demo, "demo")
    assert len(found) == (cells.detections if candidates else len(cells.table))
    assert {
        (n, round(round(x, 4)), round(round(y, 4))) for x, y, n in cells.table["x", "y", "section"].rows()
    } <= found


def test_complete_said_later_adds_the_coverage_and_not_the_points_again(tmp_path):
    project, path = empty_brain(tmp_path), tmp_path / "a.csv"
    path.write_text("x,y,section\n5,6,7\n")
    with pytest.raises(InputError, match="--as cell"):
        import_labels(project, "b", path, "ann")
    import_labels(project, "b", path, "ann", is_cell=True)
    assert [import_labels(project, "b", path, "ann", complete=True) for _ in range(2)] == [0, 0]
    assert labels_of(project) == [(-0.5, -0.5, 7, "covered"), (5, 6, 7, "cell")]


def test_exported_labels_are_each_persons_latest_word(tmp_path):
    project, path = empty_brain(tmp_path, [7, 8]), tmp_path / "a.csv"
    path.write_text("x,y,section\n5,6,7\n")
    for annotator, is_cell in (("../=ann", True), ("bo", True), ("bo", False)):
        import_labels(project, "b", path, annotator, is_cell=is_cell)
    export_labels(project, "b", path, format="csv")
    assert pl.read_csv(path).rows() == [(5, 6, 7, "cell", "../=ann"), (5, 6, 7, "not-cell", "bo")]


def test_the_commands_import_list_withdraw_and_restore(run, tmp_path):
    first, second = (empty_brain(tmp_path / name, [1, 2]).root for name in "pq")
    (tmp_path / "a.csv").write_text("y;x;section;type\n5,5;6;2;GFP\n7;8;1;dirt\n")
    command = ("-C", first, "labels", "import", "b", tmp_path / "a.csv", "--annotator", "ann")
    assert "--class" in run(*command, fails=True)
    run(*command, "--class", "GFP=cell", "--class", "dirt=skip")
    run("-C", first, "labels", "export", "b", tmp_path / "history.csv")
    run("-C", second, "labels", "import", "b", tmp_path / "history.csv")
    assert labels_of(Project.open(second)) == [(6, 5.5, 2, "cell")]
    run("-C", first, "labels", "export", "b", tmp_path / "ann.csv", "--annotator", "ann")
    assert pl.read_csv(tmp_path / "ann.csv").rows() == [(6, 5.5, 2, "cell", "ann")]

    run("-C", first, "labels", "withdraw", "b", "a.csv")
    (listed,) = json.loads(run("-C", first, "labels", "imports", "b", "--json"))
    assert (listed["file"], listed["labels"], listed["withdrawn"]) == ("a.csv", 1, True)
    assert labels_of(Project.open(first)) == []


def test_a_misspelt_setting_is_named_with_the_nearest_right_one(tmp_path):
    (tmp_path / "ngcellboost.toml").write_text("\ufeff[markers.signal]\r\ncell_diametre_um = 12\r\n", "utf-8")
    with pytest.raises(InputError, match=r"cell_diametre_um is not .* markers\.signal\.cell_diameter_um\?"):
        Project.open(tmp_path)
