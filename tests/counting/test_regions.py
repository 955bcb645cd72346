import json

import numpy as np
import polars as pl
import pytest
import tifffile

from benchmarks.audit_staging import do_task, stage_detections
from ngcellboost.errors import InputError
from ngcellboost.formats.regions import read_names
from ngcellboost.project.detections import Detections
from ngcellboost.project.folder import Project
from ngcellboost.project.pixels import StoredImage
from ngcellboost.structures.roles import Role
from ngcellboost.workflows.counting.add_regions import add_regions, remove_regions
from ngcellboost.workflows.counting.audit import audit_brain
from ngcellboost.workflows.counting.project_counts import project_counts
from ngcellboost.workflows.counting.words import notes
from ngcellboost.workflows.export import export
from ngcellboost.workflows.workbench import Workbench

X, Y, SECTION = pl.col("x"), pl.col("y"), pl.col("section")
SURE = {"positive": (800, 0)}
LARGE = 614_454_277
"""An id of the Allen atlas that float32 would round."""
NAMES = [
    {"id": 997, "acronym": "root", "name": "root", "structure_id_path": [997]},
    {"id": 8, "acronym": "MY", "name": "Medulla", "structure_id_path": [997, 8]},
    {"id": LARGE, "acronym": "Su3", "name": "Supraoculomotor", "structure_id_path": [997, 8, LARGE]},
    {"id": 5, "acronym": "VII", "name": "Facial nucleus", "structure_id_path": [997, 8, 5]},
    {"id": 6, "acronym": "OB", "name": "Not in these sections", "structure_id_path": [997, 6]},
]


def table(bench, name="b"):
    return {(row["region"], row["side"]): row for row in audit_brain(bench, name).counts.to_dicts()}


@pytest.fixture
def atlas(tmp_path):
    """Voxels of 100 um: Su3 in the top left corner of two sections, and VII along the bottom."""
    ids = np.zeros((4, 30, 40), np.uint32)
    ids[:2, :10, :10], ids[:, 20:] = LARGE, 5
    (tmp_path / "structures.json").write_text(json.dumps(NAMES))
    tifffile.imwrite(tmp_path / "atlas.tif", ids, photometric="minisblack")
    return ids


def test_outlines_give_counts_densities_and_a_row_for_the_rest(bench, staged, geojson):
    cells = staged(SURE)
    add_regions(
        bench.project,
        "b",
        geojson(("A", 1, 0, 0, 2000, 3000), ("A", 2, 0, 0, 1000, 1000), ("in A", 1, 0, 0, 1000, 1000)),
    )
    add_regions(bench.project, "b", geojson(("fold", 1, 0, 2000, 4000, 3000)), role=Role.EXCLUDED)
    rows = table(bench)
    damaged = (SECTION == 1) & (Y > 2000)
    in_a = len(cells.filter(~damaged, (SECTION == 1) & (X < 2000) | (SECTION == 2) & (X < 1000) & (Y < 1000)))
    assert {region: row["merged"] for (region, _), row in rows.items()} == {
        "Whole brain": len(cells.filter(~damaged)),
        "A": in_a,
        "in A": len(cells.filter(SECTION == 1, X < 1000, Y < 1000)),
        "Outside every region": len(cells.filter(~damaged)) - in_a,
        "Excluded tissue": len(cells.filter(damaged)),
    }
    a = rows["A", "both"]
    assert (a["sections"], a["area_mm2"], a["per_mm2"], a["per_mm3"]) == pytest.approx(
        (2, 5, in_a / 5, in_a / 5 / 0.02)
    )
    remove_regions(bench.project, "b", "in A")
    assert ("in A", "both") not in table(bench)


def test_a_slanted_midline_parts_left_from_right_in_every_section(bench, staged, geojson):
    cells = staged(SURE)
    add_regions(bench.project, "b", geojson(("A", 1, 0, 0, 4000, 3000)))
    add_regions(bench.project, "b", geojson(("", 2, [[1710, 2000], [1410, 1000]])), role=Role.MIDLINE)
    rows, left = table(bench), len(cells.filter(X < 1110 + 0.3 * Y))
    assert [rows["Whole brain", side]["merged"] for side in ("left", "right")] == [left, len(cells) - left]
    assert rows["A", "left"]["area_mm2"] == pytest.approx(1.56 * 3)


def test_an_atlas_is_summed_up_its_hierarchy_and_the_corrected_counts_add_up(bench, staged, atlas, tmp_path):
    cells = staged({"positive": (800, 100), "unsure": (50, 50), None: (60, 0)})
    tifffile.imwrite(
        tmp_path / "sides.tif",
        np.broadcast_to(1 + np.arange(40) // 20, atlas.shape).astype(np.uint16),
        photometric="minisblack",
    )
    add_regions(bench.project, "b", tmp_path / "atlas.tif")
    add_regions(bench.project, "b", tmp_path / "sides.tif", hemispheres=True)
    do_task(bench, "b", cells, "quality", seed=0)
    do_task(bench, "b", cells, "search", seed=0, fields=40)
    rows = table(bench)
    assert [name for name, side in rows if side == "both"] == [
        "Whole brain",
        "root",
        "MY",
        "Su3",
        "VII",
        "Outside every region",
    ]
    su3, vii = rows["Su3", "both"], rows["VII", "left"]
    assert (su3["atlas_id"], su3["parent"], su3["area_mm2"], vii["area_mm2"]) == (LARGE, "MY", 2, 8)
    assert (
        su3["corrected_low"] <= len(cells.filter(SECTION <= 2, X < 1000, Y < 1000)) <= su3["corrected_high"]
    )
    assert vii["corrected_low"] <= len(cells.filter(X < 2000, Y > 2000)) <= vii["corrected_high"]
    for column in ("raw", "merged", "corrected"):
        count = {key: row[column] for key, row in rows.items()}
        assert count["MY", "both"] == pytest.approx(count["Su3", "both"] + count["VII", "both"], abs=0.2)
        assert count["MY", "both"] == pytest.approx(count["MY", "left"] + count["MY", "right"], abs=0.2)
        assert count["Whole brain", "both"] == pytest.approx(
            count["root", "both"] + count["Outside every region", "both"], abs=0.2
        )


def test_brainregs_folder_is_turned_to_the_images_axes(bench, staged, atlas, tmp_path):
    cells = staged(SURE)
    # Sagittal images, from the left, with the front at their left.
    tifffile.imwrite(
        tmp_path / "registered_atlas.tiff", atlas[::-1].transpose(2, 1, 0), photometric="minisblack"
    )
    (tmp_path / "brainreg.json").write_text('{"orientation": "lsa"}')
    add_regions(bench.project, "b", tmp_path)
    assert table(bench)["Su3", "both"]["merged"] == len(cells.filter(SECTION <= 2, X < 1000, Y < 1000))


def test_a_terminology_table_gives_the_same_names(tmp_path, atlas):
    (tmp_path / "t.csv").write_text(
        "Identifier;parent_identifier;name;abbreviation\r\n"
        + "".join(
            f"MBA:{one['id']};{''.join(f'MBA:{n}' for n in one['structure_id_path'][-2:-1])};"
            f"{one['name']};{one['acronym']}\r\n"
            for one in NAMES
        ),
        encoding="utf-8-sig",
    )
    assert read_names(tmp_path / "t.csv") == read_names(tmp_path / "structures.json")


@pytest.mark.parametrize(
    ("change", "names", "cause"),
    [
        (lambda ids: ids.astype(np.float32), NAMES, "have rounded them"),
        (lambda ids: ids / 7, NAMES, "not ids"),
        (lambda ids: ids.transpose(0, 2, 1), NAMES, "not the shape"),
        (lambda ids: ids * 0, NAMES, "only zeros"),
        (lambda ids: ids, NAMES[:1], "lacks 2 of the 2 ids"),
        (lambda ids: ids, NAMES[1:], "region 997, which"),
        (lambda ids: ids, [{"id": 5}], "an entry has no"),
        (lambda ids: ids, [NAMES[0] | {"structure_id_path": [8, 997]}, NAMES[1]], "within itself"),
    ],
)
def test_a_wrong_atlas_is_refused_with_its_cause(demo, staged, atlas, tmp_path, change, names, cause):
    staged({"positive": (1, 0)})
    tifffile.imwrite(tmp_path / "atlas.tif", change(atlas), photometric="minisblack")
    (tmp_path / "structures.json").write_text(json.dumps(names))
    with pytest.raises(InputError, match=cause):
        add_regions(demo, "b", tmp_path / "atlas.tif")
    assert not (demo.brain("b").folder / "regions").exists()


def test_every_nth_section_gives_the_observed_and_the_scaled_total_apart(demo, staged):
    cells = staged(SURE, sections=(2, 5, 8, 11))
    with Workbench(demo) as bench:
        assert table(bench)["Whole brain", "both"]["scaled_low"] is None
        do_task(bench, "b", cells, "unaided", sections="2-11")
        audit = audit_brain(bench, "b")
    whole = audit.counts.row(0, named=True)
    assert (whole["corrected_low"], whole["corrected_high"], whole["scaled"]) == (800, 800, 2400)
    assert whole["scaled_low"] < 2300 < 2500 < whole["scaled_high"]
    assert "Only one section in 3 was imaged." in notes(audit)
    with demo.settings_file.open("a") as file:
        file.write("[counts]\nsection_thickness_um = 10\n")
    with Workbench(Project.open(demo.root)) as bench:
        assert table(bench)["Whole brain", "both"]["scaled"] == 4800


def test_one_table_has_every_brain_and_the_cells_with_both_markers(demo, staged, geojson, run, tmp_path):
    cells = staged(SURE, channels=("signal", "red"))
    red = pl.concat([cells.head(300).with_columns(X + 2), cells.tail(100).with_columns(X + 20)])
    stage_detections(demo, demo.brain("b"), red, marker="red")
    run("-C", demo.root, "regions", "add", "b", geojson(("=1+1", 1, 0, 0, 4000, 3000)))
    run("-C", demo.root, "counts", tmp_path / "counts.csv")
    rows = pl.read_csv(tmp_path / "counts.csv")
    whole = rows.filter(pl.col("region") == "Whole brain")
    assert whole.select("brain", "marker").rows() == [("b", "signal"), ("b", "red"), ("demo", "signal")]
    assert whole.select("merged", "with_red", "with_signal").rows()[:2] == [
        (800, 300, None),
        (400, None, 300),
    ]
    assert whole["by_chance_with_red"][0] == 0
    assert "'=1+1" in rows["region"]


def test_markers_are_not_paired_where_one_of_them_skips_a_section(demo, staged, caplog):
    cells = staged(SURE, channels=("signal", "red"))
    stage_detections(demo, demo.brain("b"), cells, marker="red")
    red = Detections.open(demo.brain("b"), "red")
    first, *others = red.record.sections
    fewer = {"sections": {number: red.record.sections[number] for number in others}, "skipped": (first,)}
    Detections(red.folder, red.record.model_copy(update=fewer)).publish(red)
    rows = project_counts(demo).filter(brain="b", region="Whole brain")
    assert "with_red" not in rows.columns
    assert rows["with_signal"].to_list() == [None, len(cells.filter(first != SECTION))]
    assert "skip the same sections for both markers" in caplog.text


def test_an_exported_cell_has_its_region_its_micrometres_and_its_brightness(demo, geojson, tmp_path):
    add_regions(demo, "demo", geojson(("all", 2, 0, 0, 2200, 1500), ("West", 2, 0, 0, 1100, 1500)))
    export(demo, "demo", tmp_path / "cells.csv")
    cells = pl.read_csv(tmp_path / "cells.csv").filter(SECTION == 2, pl.col("radius_px").is_not_null())
    assert cells["region"].to_list() == ["West" if x < 1099.5 else "all" for x in cells["x"]]
    assert cells.select("x_um", "y_um", "z_um").to_numpy() == pytest.approx(
        cells.select("x", "y", "section").to_numpy() * (0.65, 0.65, 20), abs=0.01
    )
    down, across = np.ogrid[:1500, :2200]
    for channel in ("signal", "counterstain"):
        (pixels,) = StoredImage.of(demo.brain("demo"), channel, 2).reader(0)([(0, 0, 1500, 2200)])
        discs = cells.select("x", "y", "radius_px").rows()[:12]
        exact = [pixels[(across - x) ** 2 + (down - y) ** 2 <= radius**2].mean() for x, y, radius in discs]
        assert cells[f"mean_{channel}"].head(12).to_list() == pytest.approx(exact, rel=0.03)
