import json

import pytest
import shapely

from ngcellboost.errors import InputError
from ngcellboost.formats.outlines import read_outlines, write_outlines
from ngcellboost.labels.log import Entry, append
from ngcellboost.labels.outlines import standing_outlines
from ngcellboost.labels.schema import Kind
from ngcellboost.labels.store import LabelStore
from ngcellboost.structures.outline import Outline
from ngcellboost.structures.roles import Role
from ngcellboost.workflows.structures.outlines import brain_outlines, entry_for, import_outlines

SQUARE = [[[10, 10], [90, 10], [90, 90], [10, 90], [10, 10]]]


def feature(coordinates=SQUARE, kind="Polygon", **properties):
    return {
        "type": "Feature",
        "geometry": {"type": kind, "coordinates": coordinates},
        "properties": properties,
    }


def saved(path, content):
    path.write_text(json.dumps(content))
    return path


def test_qupath_export_gives_its_polygons_and_not_its_points(shared):
    outlines = read_outlines(shared / "data/nissl-rat/qupath-outlines.geojson", [7])
    assert [(o.name, o.section) for o in outlines] == [("SliceContour", 7), ("S1HL", 7)]
    assert all(o.polygon.is_valid for o in outlines)


def test_outlines_survive_a_round_trip_with_holes_roles_and_sections(tmp_path):
    outlines = [
        Outline("=7n <b>", 3, shapely.box(0, 0, 9, 9) - shapely.box(2, 2, 4, 4)),
        Outline("midline", 5, shapely.LineString([(1, 0), (2, 9)]), Role.MIDLINE),
    ]
    write_outlines(tmp_path / "a.geojson", [(o, {}) for o in outlines])
    for read, written in zip(read_outlines(tmp_path / "a.geojson", [3, 5]), outlines, strict=True):
        assert (read.name, read.section, read.role) == (written.name, written.section, written.role)
        assert read.polygon.equals(written.polygon)


def test_a_folder_names_sections_by_file_and_a_figure_of_eight_keeps_both_loops(tmp_path):
    saved(tmp_path / "DK55_s012.geojson", [feature([[[0, 0], [4, 4], [4, 0], [0, 4], [0, 0]]], name="7n")])
    (outline,) = read_outlines(tmp_path, [11, 12])
    assert (outline.section, outline.polygon.area, outline.polygon.bounds[0]) == (12, 8, -0.5)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ([feature(name="a", section=1), feature(section=1)], "Feature 2 .* has no name"),
        ([feature(name="a\0", section=1)], "Feature 1 .* printable"),
        ([feature(name="a")], "which section"),
        ([feature([1, 2], "Point", name="a")], "no polygons"),
        ([feature([[[0, 0], [1, 1], [2, 2], [0, 0]]], name="a")], "encloses nothing"),
        ([feature([[[0, 0], [1, float("nan")], [2, 0], [0, 0]]], name="a")], "not a number"),
        ([7], "Feature 1"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        read_outlines(saved(tmp_path / "a.geojson", content), [1, 2])


def test_an_import_is_whole_or_nothing_and_happens_once(demo, tmp_path):
    good = feature(name="7n", section=1)
    with pytest.raises(InputError, match="section 99"):
        import_outlines(
            demo, "demo", saved(tmp_path / "a.json", [good, feature(name="a", section=99)]), "ann"
        )
    path = saved(tmp_path / "b.json", [good])
    assert [import_outlines(demo, "demo", path, "ann") for _ in range(2)] == [1, 0]


def test_the_latest_word_on_a_proposal_stands_until_it_is_undone_or_its_pixels_change(demo):
    brain, proposal = demo.brain("demo"), Outline("7n", 2, shapely.box(5, 5, 50, 50))
    yes, no = (
        entry_for(brain, proposal, kind, annotator="simulated")
        for kind in (Kind.OUTLINE_CONFIRMED, Kind.OUTLINE_DISPUTED)
    )
    undo = Entry(kind=Kind.UNDO, annotator="simulated", brain="demo", marker=no.marker, target=no.uid)
    with LabelStore(demo.labels_url) as store:
        for entry, standing in ((yes, [yes.uid]), (no, []), (undo, [yes.uid])):
            with store.writing() as connection:
                append(connection, [entry])
            assert [o.uid for o in brain_outlines(store, brain)] == standing
        with store.reading() as connection:
            assert standing_outlines(connection, "demo", {"counterstain": {2: "replaced"}}) == []


def test_an_outline_of_a_stack_that_states_no_plane_lies_in_the_first(tmp_path):
    first, second = feature(name="a"), feature(name="b")
    second["geometry"]["plane"] = {"c": -1, "z": 1, "t": 0}
    outlines = read_outlines(saved(tmp_path / "mouse7.geojson", [first, second]), [5, 6, 7])
    assert [outline.section for outline in outlines] == [5, 6]


def test_a_pasted_name_is_the_typed_one(tmp_path):
    names = ["Facial nucleus", "Facial\N{NO-BREAK SPACE}nucleus ", "Facial \tnucleus\n"]
    path = saved(tmp_path / "a.geojson", [feature(name=name, role="Region") for name in names])
    assert {(one.name, one.role) for one in read_outlines(path, [1])} == {("Facial nucleus", Role.REGION)}


def test_a_bare_polygon_can_be_excluded_tissue(tmp_path):
    path = saved(tmp_path / "a.geojson", feature()["geometry"])
    (outline,) = read_outlines(path, [1], role=Role.EXCLUDED)
    assert (outline.name, outline.polygon.area) == ("excluded", 6400)
