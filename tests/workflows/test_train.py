import json
import shutil
import zipfile

import cv2
import numpy as np
import polars as pl
import pytest
import tifffile

from ngcellboost.cells.pairing import match_points
from ngcellboost.cells.synthetic import paint_section
from ngcellboost.cells.teaching import BATCH
from ngcellboost.errors import InputError
from ngcellboost.project import detectors
from ngcellboost.project.detections import Detections
from ngcellboost.project.detectors import Detector
from ngcellboost.project.folder import Project
from ngcellboost.project.settings import save_marker_settings
from ngcellboost.workflows.add import add_brain
from ngcellboost.workflows.counting.cells import find_cells
from ngcellboost.workflows.detect import detect
from ngcellboost.workflows.explain import explain
from ngcellboost.workflows.generations import export_detector, import_detector, use_generation
from ngcellboost.workflows.import_labels import import_labels
from ngcellboost.workflows.imports import withdraw_import
from ngcellboost.workflows.teach import Teacher
from ngcellboost.workflows.train import train


def truth(project):
    return pl.read_csv(project.root / "demo-scans" / "truth.csv")


def f1(found, cells, radius_px=9):
    paired = sum(
        (
            match_points(
                own.select("x", "y").to_numpy(),
                found.filter(section=n).select("x", "y").to_numpy(),
                radius_px,
            )
            >= 0
        ).sum()
        for (n,), own in cells.partition_by("section", as_dict=True).items()
    )
    return 2 * paired / (len(found) + len(cells))


def f1_on_unlabelled_sections(project):
    even = pl.col("section") % 2 == 0
    return f1(find_cells(project, "demo").table.filter(even), truth(project).filter(even))


@pytest.fixture
def untaught(demo):
    """The demo with no labels and no detector."""
    shutil.rmtree(demo.root / "detectors")
    (demo.root / "labels.sqlite").unlink()
    detect(demo)
    return demo


def test_the_first_generation_finds_cells_in_sections_it_never_saw(demo_template):
    detector = Detector.current(demo_template, "signal")
    assert (detector.name, len(detector.members())) == ("G1", 30)
    assert detector.average_cells["signal"][100, 100] > 2
    assert (detector.folder / detectors.TUNING_FILE).read_bytes().startswith(b"\x89PNG")
    assert f1_on_unlabelled_sections(demo_template) > 0.85


def test_retraining_reads_no_pixels_and_people_outweigh_the_machine(demo):
    shutil.rmtree(demo.root / "brains" / "demo" / "volumes")
    second = train(demo)
    assert Detections.open(demo.brain("demo"), "signal").record.generation == second.name == "G2"
    assert second.record.before.keys() == second.record.held_out.keys() == {"demo"}
    np.testing.assert_equal(second.average_cells, Detector.open(demo, "G1").average_cells)
    labels = pl.read_parquet(second.folder / detectors.LABELS_FILE)
    for _, own in labels.group_by("is_cell"):
        assert 0 < own.filter("machine")["weight"].sum() <= 0.2001 * own.filter(machine=False)["weight"].sum()
    use_generation(demo, "G1")
    assert Detections.open(demo.brain("demo"), "signal").record.generation == "G1"


def test_no_labels_or_one_class_is_one_sentence_and_no_detector(untaught, run):
    assert "no labels" in run("-C", untaught.root, "train", fails=True)
    import_labels(untaught, "demo", untaught.root / "demo-scans" / "marks.csv", "ana", is_cell=True)
    assert "Every label says cell" in run("-C", untaught.root, "train", fails=True)
    assert not list(untaught.root.glob("detectors/*"))


def test_the_first_generation_does_not_learn_from_a_skipped_section(untaught):
    import_labels(untaught, "demo", untaught.root / "demo-scans" / "marks.csv", "ana", complete=True)
    detect(untaught, "demo", skip=[3])
    learned = pl.read_parquet(train(untaught).folder / detectors.LABELS_FILE)
    assert set(learned["section"]) == {1, 5}


def test_labels_against_alone_are_one_class_too(untaught):
    import_labels(untaught, "demo", untaught.root / "demo-scans" / "marks.csv", "ana", is_cell=False)
    with pytest.raises(InputError, match="No label says that something is a cell"):
        train(untaught)


def test_another_programs_detections_are_not_labels(untaught):
    import_labels(
        untaught, "demo", untaught.root / "demo-scans" / "marks.csv", "other", complete=True, machine=True
    )
    with pytest.raises(InputError, match="no labels"):
        train(untaught)


def test_the_papers_preset_keeps_its_recipe_through_training(demo):
    assert detect(demo, preset="paper")["demo"].record.generation is None
    record = train(demo).record
    assert (record.recipe.threshold_grey, len(record.features)) == (2000, 40)
    assert (record.chosen.positive_above, record.chosen.negative_below) == (1.5, -1.5)
    missed = pl.read_csv(demo.root / "detectors" / "G2" / detectors.MISSED_FILE)
    assert len(missed) == record.held_out["demo"].no_candidate > 0
    # It has no candidate for the faint cells, which G1 finds.
    assert record.worse_on == ("demo",)
    assert Detector.current(demo, "signal").name == "G1"
    assert detect(demo)["demo"].record.generation == "G1"


def test_brains_detected_with_different_presets_are_not_trained_on(demo):
    section = paint_section(1, 600, 400)
    add_brain(demo.root, "other", {"signal": section.signal[None]}, pixel_size_um=0.65)
    detect(demo, "other", preset="paper")
    with pytest.raises(InputError, match="found with different presets"):
        train(demo)
    assert detectors.generation_names(demo) == ["G1"]


def test_stricter_rates_leave_more_to_review(demo):
    save_marker_settings(demo.settings_file, "signal", wrong_positives=0.2, missed_cells=0.2)
    loose, strict = train(Project.open(demo.root)).record, Detector.open(demo, "G1").record
    assert loose.chosen.unsure_per_positive < strict.chosen.unsure_per_positive
    work = [choice.unsure_per_positive for choice in loose.choices]
    assert work == sorted(work, reverse=True)


def another_brain(root, change, pixel_size_um, channels=("signal", "counterstain")):
    section = paint_section(9, 2200, 1500, seed=5)
    for name in channels:
        tifffile.imwrite(root / f"{name}_1.tif", change(getattr(section, name)))
    project = add_brain(
        root / "p", "b", {name: root / f"{name}_1.tif" for name in channels}, pixel_size_um=pixel_size_um
    )
    cells = pl.DataFrame((section.cells + 0.5) * 0.65 / pixel_size_um - 0.5, ["x", "y"], orient="row")
    return project, cells.with_columns(section=1)


@pytest.mark.parametrize(
    ("change", "pixel_size_um"),
    [
        (lambda image: (image * 4.0).clip(0, 65535).astype(np.uint16), 0.65),
        (lambda image: (image / 40).round().clip(0, 255).astype(np.uint8), 0.65),
        (lambda image: cv2.resize(image, None, fx=0.65, fy=0.65, interpolation=cv2.INTER_AREA), 1.0),
        (lambda image: cv2.resize(image, None, fx=1.3, fy=1.3, interpolation=cv2.INTER_CUBIC), 0.5),
    ],
    ids=["brighter", "8-bit", "coarser", "finer"],
)
def test_a_detector_carries_over_to_another_lab(demo_template, tmp_path, change, pixel_size_um):
    project, cells = another_brain(tmp_path, change, pixel_size_um)
    export_detector(demo_template, "G1", tmp_path / "G1.zip")
    use_generation(project, import_detector(project, tmp_path / "G1.zip").name)
    assert f1(find_cells(project, "b").table, cells, 6 / pixel_size_um) > 0.85


def test_a_detector_that_needs_the_counterstain_does_not_guess_without_it(demo_template, tmp_path):
    project, _ = another_brain(tmp_path, np.asarray, 0.65, ["signal"])
    export_detector(demo_template, "G1", tmp_path / "G1.zip")
    use_generation(project, import_detector(project, tmp_path / "G1.zip").name)
    assert Detections.open(project.brain("b"), "signal").record.generation is None


def test_an_exported_detector_holds_no_labels_and_a_broken_one_is_refused(demo, tmp_path):
    export_detector(demo, "G1", tmp_path / "G1.zip")
    with (
        zipfile.ZipFile(tmp_path / "G1.zip") as archive,
        zipfile.ZipFile(tmp_path / "broken.zip", "w") as broken,
    ):
        assert detectors.LABELS_FILE not in archive.namelist()
        record = json.loads(archive.read(detectors.RECORD_FILE))
        assert "demo" not in str(record)
        for name in archive.namelist():
            short = json.dumps(record | {"features": ["area"]})
            broken.writestr(name, short if name == detectors.RECORD_FILE else archive.read(name))
    for path in (tmp_path / "broken.zip", demo.settings_file):
        with pytest.raises(InputError, match="is not a detector"):
            import_detector(demo, path)
    assert sorted(path.name for path in (demo.root / "detectors").iterdir()) == ["G1", "current.json"]


def test_teaching_from_nothing(untaught, say):
    teacher, cells, asked = Teacher(untaught, "demo"), truth(untaught), []
    for _ in range(8):
        lesson = teacher.lesson(BATCH)
        assert not lesson.steady or len(asked) >= 4 * BATCH
        for section, x, y, radius_px, _ in lesson.ask.rows():
            own = cells.filter(section=section)
            kind = "cell" if np.hypot(own["x"] - x, own["y"] - y).min() < 7 else "not-cell"
            say(untaught, "ana", kind, section=section, x=x, y=y, radius_px=radius_px)
            asked.append((section, x, y))
    assert len(set(asked)) == len(asked)
    lesson, restarted = teacher.lesson(), Teacher(untaught, "demo").lesson()
    assert lesson.steady
    assert restarted.curve == lesson.curve[-3:]
    train(untaught)
    assert f1(find_cells(untaught, "demo").table, cells) > 0.9


def test_a_teacher_follows_labels_that_are_added_and_withdrawn(untaught, say):
    teacher, marks = Teacher(untaught, "demo"), untaught.root / "demo-scans" / "marks.csv"
    import_labels(untaught, "demo", marks, "ana", is_cell=True)
    imported = teacher.lesson()
    assert (imported.cells > 30, imported.not_cells) == (True, 0)
    section, x, y, radius_px, _ = imported.ask.filter(section=3).row(0)
    say(untaught, "ben", "not-cell", section=section, x=x, y=y, radius_px=radius_px)
    assert (teacher.lesson().cells, teacher.lesson().not_cells) == (imported.cells, 1)
    withdraw_import(untaught, "demo", "marks.csv")
    assert (teacher.lesson().cells, teacher.lesson().not_cells) == (0, 1)


def test_an_impostor_is_explained_by_its_missing_counterstain(demo_template):
    detections = Detections.open(demo_template.brain("demo"), "signal")
    table = detections.candidates(2).hstack([detections.scores(2)["score"]])
    impostor = (
        table.filter(pl.col("radius_px") > 9, pl.col("stain_match") < 0.2).sort("body").row(-1, named=True)
    )
    reasons = explain(demo_template, "demo", 2, impostor["x"], impostor["y"])
    assert any(r.push < 0 and "counterstain" in r.text.lower() and "lower than" in r.text for r in reasons)
    assert explain(demo_template, "demo", 2, 0, 0) == []
