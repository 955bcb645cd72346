import json

import numpy as np
import polars as pl
import pytest
import shapely
import tifffile

from ngcellboost.errors import InputError
from ngcellboost.formats.outlines import read_outlines
from ngcellboost.labels.log import append, register_annotator
from ngcellboost.labels.schema import Kind
from ngcellboost.labels.store import LabelStore
from ngcellboost.project.structures_classifiers import Classifiers
from ngcellboost.project.structures_maps import Maps
from ngcellboost.project.structures_somata import Somata
from ngcellboost.structures.outline import Outline
from ngcellboost.structures.roles import Role
from ngcellboost.structures.synthetic import paint_tissue, stained
from ngcellboost.structures.validation import roc_auc
from ngcellboost.workflows.imports import withdraw_import
from ngcellboost.workflows.jobs import Runner
from ngcellboost.workflows.structures.detect import detect_structures
from ngcellboost.workflows.structures.explain import Explainer, Spot, explain_structure, lit
from ngcellboost.workflows.structures.export import export_structures
from ngcellboost.workflows.structures.features import export_somata, regional_features, soma_table
from ngcellboost.workflows.structures.landmarks import brain_transform
from ngcellboost.workflows.structures.outlines import entry_for, import_outlines
from ngcellboost.workflows.structures.proposals import all_proposals
from ngcellboost.workflows.structures.report import report_page
from ngcellboost.workflows.structures.somata import measure_somata
from ngcellboost.workflows.structures.train import train_structures
from ngcellboost.workflows.structures.view import map_file
from precomputed.pyramid import CHUNK


def truth(project, brain, section):
    return {one.name: one.polygon for one in read_outlines(project.root / f"{brain}{section}.geojson", [])}


def say(project, name, *outlines, kind=Kind.OUTLINE):
    with LabelStore(project.labels_url) as store, store.writing() as connection:
        register_annotator(connection, "simulated")
        append(
            connection, [entry_for(project.brain(name), one, kind, annotator="simulated") for one in outlines]
        )


def stamps(project, name):
    return {path: path.stat().st_mtime_ns for path in project.brain(name).folder.glob("structures/*/*")}


@pytest.fixture
def small(painted, add_images, tmp_path):
    """A project with one section of tissue and one of bare glass."""
    glass = np.random.default_rng(0).normal(700, 50, painted[0].shape).astype(np.uint16)
    return add_images(tmp_path, "s", {1: painted[0], 2: glass})


def test_structures_are_found_in_another_brain_and_stain(atlas_template, run, tmp_path):
    run("-C", atlas_template.root, "structures", "export", "b", tmp_path / "maps.csv")
    table = pl.read_csv(tmp_path / "maps.csv")
    assert table.columns == ["x", "y", "section", "structure", "probability"]
    proposals = all_proposals(atlas_template.brain("b"), 2)
    for name, polygon in truth(atlas_template, "b", 2).items():
        rows = table.filter(section=2, structure=name)
        assert (
            roc_auc(
                rows["probability"].to_numpy(), shapely.contains_xy(polygon, *rows["x", "y"].to_numpy().T)
            )
            > 0.95
        )
        best = next(one.polygon for one in proposals if one.name == name)
        assert (best & polygon).area / (best | polygon).area > 0.5


@pytest.mark.parametrize(
    ("name", "words"), [("oblique", "tilted"), ("pyramidal", "three-cornered"), ("compact", "more ")]
)
def test_the_explanation_names_what_was_planted_and_lights_those_cells(atlas_template, name, words):
    first = explain_structure(atlas_template, "b", name).reasons[0]
    assert words in first.words
    somata = Explainer.open(atlas_template, "b").population(1)
    inside, chosen = (
        somata.inside(truth(atlas_template, "b", 1)[name]),
        lit(somata, first.feature, first.span),
    )
    assert chosen.all() if name == "compact" else chosen[inside].mean() > chosen[~inside].mean() + 0.25


def test_a_spot_is_explained_for_and_against(atlas_template, run):
    x, y = truth(atlas_template, "a", 3)["oblique"].centroid.coords[0]
    command = ("-C", atlas_template.root, "structures", "explain", "a", "oblique")
    there = json.loads(run(*command, "--at", f"{x},{y},3", "--json"))
    elsewhere = explain_structure(atlas_template, "a", "oblique", Spot(700, 150, 3)).summary()
    assert elsewhere["probability"] < 0.5 < there["probability"]
    assert elsewhere["reasons"][0]["weight"] < 0 < there["reasons"][0]["weight"]
    low, high = there["reasons"][0]["range"]
    assert low < 40 < high
    for spot, cause in ((Spot(1e5, 0, 3), "outside"), (Spot(5, 5, 9), "section 9")):
        with pytest.raises(InputError, match=cause):
            explain_structure(atlas_template, "a", "oblique", spot)
    with pytest.raises(InputError, match="only for compact"):
        explain_structure(atlas_template, "a", "7n")


def test_only_what_changed_is_redone_and_stale_maps_are_refused(atlas, add_images, tmp_path):
    before = stamps(atlas, "b")
    assert train_structures(atlas).name == "S1"
    assert stamps(atlas, "b") == before
    say(atlas, "b", Outline("fold", 2, fold := shapely.box(100, 100, 500, 400), Role.EXCLUDED))
    detect_structures(atlas, "b")
    assert {path.name[0] for path, _ in stamps(atlas, "b").items() - before.items()} == {"2"}
    export_somata(atlas, "b", tmp_path / "s.csv", section=2, box=(0, 0, 600, 500))
    somata = pl.read_csv(tmp_path / "s.csv")
    assert somata.width == 23
    assert 550 < somata["x"].max() < 600
    assert not shapely.contains_xy(fold, *somata["x", "y"].to_numpy().T).any()
    add_images(atlas.root, "b", {3: tifffile.imread(atlas.root / "b-scans/3.tif")[::-1]})
    with pytest.raises(InputError, match="no maps of its present sections"):
        export_structures(atlas, "b", tmp_path / "maps.csv")


def test_verdicts_on_proposals_feed_the_next_training(small, painted, tmp_path):
    compact = next(one for one in painted[1].outlines if one.name == "compact")
    say(small, "s", compact, kind=Kind.OUTLINE_CONFIRMED)
    # A confirmed proposal says nothing of the far side of its section, where this one lies.
    elsewhere = Outline("compact", 1, shapely.box(20, 480, 170, 680))
    first = train_structures(small, also="s")
    say(small, "s", elsewhere, kind=Kind.OUTLINE_DISPUTED)
    tiles = Somata.find(small.brain("s")).section(1).grid.within(elsewhere.polygon)
    before = Maps.open(small.brain("s")).levels(1, "compact").ravel()[tiles].mean()
    assert (first.name, train_structures(small).name) == ("S1", "S2")
    assert Maps.open(small.brain("s")).levels(1, "compact").ravel()[tiles].mean() < before
    export_structures(small, "s", tmp_path / "o.geojson", proposals=True)
    statuses = [
        one["properties"]["status"] for one in json.loads((tmp_path / "o.geojson").read_text())["features"]
    ]
    assert statuses == ["confirmed"]
    assert "Section 1, with its outline." in report_page(small, "s")


def test_figures_come_from_sections_and_then_from_brains(atlas):
    assert {one.held_out.by for one in Classifiers.open(atlas).record.structures} == {"sections"}
    withdraw_import(atlas, "a", "a2.geojson")
    import_outlines(atlas, "b", atlas.root / "b1.geojson", "simulated")
    for one in train_structures(atlas).record.structures:
        assert (one.held_out.by, one.sections) == ("brains", {"a": (1,), "b": (1,)})
        assert 0.85 < one.held_out.interval[0] <= one.held_out.auc <= one.held_out.interval[1]


def test_an_outline_that_marks_nothing_real_scores_near_chance_on_blocks(add_images, tmp_path):
    plain = paint_tissue(1, 1400, 900, 1.3, planted={}).somata
    project = add_images(tmp_path, "p", {1: stained(plain, "fluorescent", 1.3)})
    say(project, "p", Outline("nothing", 1, shapely.box(250, 330, 1150, 570)))
    (one,) = train_structures(project).record.structures
    assert one.held_out.by == "blocks"
    assert one.held_out.auc < 0.72


def test_blank_tiles_tiny_outlines_and_outlines_on_glass(small, caplog):
    with pytest.raises(InputError, match="has a structure outlined"):
        train_structures(small)
    say(small, "s", Outline("glass", 2, shapely.box(100, 100, 400, 400)))
    with pytest.raises(InputError, match="Nothing can be learned of glass"):
        train_structures(small)
    name = "=<script>$a$/../x"
    say(small, "s", Outline(name, 1, shapely.Point(650, 270).buffer(15)))
    (one,) = train_structures(small, also="s").record.structures
    assert "smaller than a tile" in caplog.text
    assert "too small to test" in one.held_out_text
    assert Somata.find(small.brain("s")).record.sections[2].count == 0
    assert not Maps.open(small.brain("s")).levels(2, name).any()
    assert "<script>" not in report_page(small, "s")


@pytest.mark.parametrize(
    ("crop", "pixel_size_um", "cause"),
    [
        (np.s_[:150, :150], 1.3, "a shape space needs 500"),
        (np.s_[:3, :3], 1.3, "0 somata"),
        (np.s_[:], 9, "coarse"),
    ],
)
def test_too_little_to_learn_shapes_from_is_said(painted, add_images, tmp_path, crop, pixel_size_um, cause):
    project = add_images(tmp_path, "few", {1: painted[0][crop]}, pixel_size_um)
    with pytest.raises(InputError, match=cause):
        measure_somata(project, "few")


def test_a_cluster_gives_the_same_maps(atlas, scheduler):
    local = Maps.open(atlas.brain("b")).levels(1, "oblique")
    for path in stamps(atlas, "b"):
        path.unlink()
    maps = detect_structures(atlas, "b", runner=Runner(scheduler=scheduler))
    np.testing.assert_array_equal(maps.levels(1, "oblique"), local)


def test_landmarks_of_like_brains_give_nearly_the_identity(atlas_template):
    transform = brain_transform(atlas_template, "b", "a")
    np.testing.assert_allclose(np.array(transform["matrix_um"])[:, :3], np.eye(3), atol=0.15)
    assert (transform["in_plane"], len(transform["landmarks"])) == (True, 4)
    assert transform["rms_residual_um"] < 40


def test_the_report_overlays_two_brains(atlas_template, run, tmp_path):
    run("-C", atlas_template.root, "structures", "report", "b", "-o", tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "like shapes of b and a" in page
    assert "Cells tilted between" in page
    assert page.count("with its proposal.") == 4
    assert page.count("<img") == 3 + 2 * 4


def test_a_sparse_spot_is_not_said_to_have_more_cells(atlas_template):
    first = explain_structure(atlas_template, "a", "compact", (700, 150, 3)).reasons[0]
    assert first.weight < 0
    assert first.here < first.inside
    assert first.sentence.startswith(("Cells per mm", "Tissue covered by cells"))


def test_the_viewer_gets_the_exported_probabilities_in_percent(atlas_template, tmp_path):
    export_structures(atlas_template, "b", tmp_path / "maps.csv")
    exported = pl.read_csv(tmp_path / "maps.csv").filter(section=2, structure="compact")
    shape = exported["y"].n_unique(), exported["x"].n_unique()
    chunk = np.frombuffer(map_file(atlas_template.brain("b"), 0, "0/c/2/0/0"), np.uint8).reshape(CHUNK, CHUNK)
    np.testing.assert_allclose(
        chunk[: shape[0], : shape[1]].ravel(), 100 * exported["probability"], atol=0.51
    )


def test_an_areas_values_are_those_of_its_somata(atlas):
    corners = [(199.5, 199.5), (799.5, 199.5), (799.5, 699.5), (199.5, 699.5)]
    somata, values = soma_table(atlas, "b", [2], area=corners), regional_features(atlas, "b", 2, corners)
    assert len(values) == 1982
    for feature, _, threshold, share in values.drop_nulls().iter_rows():
        assert share == pytest.approx((somata[feature].to_numpy() <= threshold).mean(), abs=1e-6)
    area_mm2 = 600 * 500 * 0.0013**2
    assert dict(values[-2:].select("feature", "value").rows()) == pytest.approx(
        {"density": len(somata) / area_mm2, "covered_area": somata["area_um2"].sum() / 1e6 / area_mm2},
        rel=1e-4,
    )


@pytest.mark.parametrize(
    ("ask", "cause"),
    [
        (lambda p: export_somata(p, "b", "somata.parquet"), "end the name in .csv"),
        (
            lambda p: export_somata(p, "b", "somata.csv", section=9),
            "no section 9 .it has 3 sections from 1 to 3",
        ),
        (lambda p: export_somata(p, "b", "somata.csv", box=(5, 5, 5, 90)), "encloses nothing"),
        (lambda p: export_structures(p, "b", "maps.csv", proposals=True), "--proposals is for outlines"),
        (lambda p: export_structures(p, "b", "o.geojson", least=0.5), "--min-probability is for maps"),
        (lambda p: export_structures(p, "b", "."), "is a folder"),
        (lambda p: regional_features(p, "b", 1, shapely.box(5000, 0, 5100, 100)), "outside section 1"),
        (lambda p: train_structures(p, also="bb"), "bb"),
    ],
)
def test_a_request_that_cannot_be_met_is_refused_and_writes_nothing(atlas, tmp_path, monkeypatch, ask, cause):
    (empty := tmp_path / "empty").mkdir()
    monkeypatch.chdir(empty)
    with pytest.raises(InputError, match=cause):
        ask(atlas)
    assert not list(empty.iterdir())
