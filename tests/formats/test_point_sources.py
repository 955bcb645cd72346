"""Files as each tool, and each spreadsheet, writes them."""

import json
from urllib.parse import quote

import numpy as np
import polars as pl
import pytest

from ngcellboost.errors import InputError
from ngcellboost.formats.point_files import read_points
from ngcellboost.workflows.import_labels import import_labels
from ngcellboost.workflows.point_positions import Reading
from tests.formats.brains import empty_brain, labels_of

CLEAN = [(1200.5, 30.25, 2, "cell"), (41000.0, 15000.0, 5, "cell")]


@pytest.fixture
def load(tmp_path):
    """Import text into a brain with the sections 1, 2, 3, 5 and 6, and return its labels."""
    project = empty_brain(tmp_path / "p", [1, 2, 3, 5, 6])

    def load(content, file="points.csv", *, is_cell=True, classes=None, machine=False, **reading):
        path = tmp_path / file
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        options = {"is_cell": is_cell, "classes": classes, "machine": machine, "reading": Reading(**reading)}
        import_labels(project, "b", path, "ann", **options)
        return labels_of(project)

    load.project = project
    return load


@pytest.mark.parametrize(
    "content",
    [
        "x;y;section\n1200,5;30,25;2\n41000;15000;5\n",
        "x;y;section\n1.200,5;30,25;2\n41.000;15 000;5\n",
        'x,y,section\n"1,200.5",30.25,2\n"41,000","15,000",5\n',
        "\ufeffX\tY\tSection\r\n1200.5\t30.25\t2\r\n41000\t15000\t5",
        "Section , Y, X ,note\r2, 30.25, 1200.5\r5, 15000, 41000 ,faint\r",
        "Cells of brain 7, x and y,,\n,,\nx,y,section\n\n1200.5,30.25,2\n,,\n41000,15000,5.0,,\n\n",
        'x,y,section,note\n1200.5,30.25,2,"two\nlines, 5 µm"\n41000,15000,5,\n'.encode("cp1252"),
        "x,y,section\n1200.5,30.25,2\nx,y,section\n41000,15000,5\n",
        "# x y section\n1200.5  30.25 2\n41000 15000   5\n",
        "1.2005e+03,3.025e+01,2.0e+00\n4.1e+04,1.5e+04,5.0e+00\n",
        "1200.5\t30.25\t2\n41000\t15000\t5\n",
        "Marked by hand\n1200,5;30,25;2\n41000;15000;5\n",
        ",x,y,Section\n0,1200.5,30.25,2\n1,41000,15000,5\n",
        "animal,section,row,col\nb,2,30.25,1200.5\nother,1,1,1\nB,5,15000,41000\n",
        "X (µm),Y (µm),section\n390.1625,9.83125,2\n13325,4875,5\n".encode("cp1252"),
        "x_um,y_um,x_px,y_px,section\n1,1,1200.5,30.25,2\n1,1,41000,15000,5\n",
        "index,axis-0,axis-1,axis-2\n0.0,2.0,30.25,1200.5\n1.0,5.0,15000.0,41000.0\n",
        "x\ty\tc\tz\tt\tclass\tname\tcolor\t\n1201\t30.75\t-1\t1\t0\t\t\t-1\n41000.5\t15000.5\t-1\t3\t0\t\t\t-1\n",
    ],
)
def test_a_table_gives_the_same_points_however_it_was_saved(load, content):
    assert load(content) == CLEAN


@pytest.mark.parametrize(
    ("content", "message", "mend"),
    [
        ("x;y;section\n41.000;15.000;5\n", "--decimal comma", {"decimal": "comma"}),
        ("x\ty\tsection\n41,000\t15,000\t5\n", "--decimal point", {"decimal": "point"}),
        ("across,down,slide\n41000,15000,5\n", "across, down, slide", {"columns": ["x", "y", "section"]}),
        ("0,41000,15000,5\n", "4 columns, no header", {"columns": ["-", "x", "y", "section"]}),
        ("x,y\n41000,15000\n", "--section N", {"section": 5}),
        ("x,y,z\n41000,15000,3\n", "section 3 or section 5", {"z": "plane"}),
        ("X;Y;C;Z;T\n41000,5;15000,5;-1;3;0\n", "section 3 or section 5", {"z": "plane"}),
        ("x,y,slice\n41000,15000,5\n", "section 5 or section 6", {"z": "section"}),
        ("x,y,section\n41000,15000,4\n", "section 4, which b does not have.*--z slice", {"z": "slice"}),
        ("x,y,section\n13325000,4875000,5\n", "nanometres", {"units": "nm"}),
        ("x,y,section\n41000,15000,5\n-9,1,5\n", "--skip-outside", {"skip_outside": True}),
        ("x,y,section,annotator\n41000,15000,5,ann\n1,1,1,\n1,1,1,bo\n", "several annotators", None),
        ("x,y,section\n41000,15000,5\n1200,5,30,25,2\n", "Line 3 .* 5 values for 3 columns", None),
        ("x,y,section\n\n41000,,5\n", "line 3 .* y is empty", None),
        ("x,y,section\n41000,n/a,5\n", "line 2 .* y is 'n/a'", None),
        ("x,y,section\n41000,15000,2.5\n", "not a whole number", None),
        ("x,y,X,section\n1,1,1,1\n", "2 columns for x", None),
        ('x,y,section,note\n1,1,1,"open\n2,2,2,\n', "line 2 .* quotes", None),
        ("x,y,section\n1,1,1\n".encode("utf-16"), "UTF-8", None),
        ("index,shape-type,vertex-index,axis-0,axis-1\n0,path,0,1,1\n", "napari shapes", None),
        ("x;y;section;record;uid\n1;1;1;entry;a\n", "history", None),
        ("x,y,section,class\n1,1,1,cell\n2,2,2,not-cell\n", "drop --as", None),
        ("x,y,section\n", "holds no points", None),
    ],
)
def test_a_doubtful_table_is_refused_with_its_cause(load, content, message, mend):
    with pytest.raises(InputError, match=message):
        load(content)
    assert labels_of(load.project) == []
    if mend:
        assert load(content, **mend) == CLEAN[1:]


def test_the_file_of_one_image_is_placed_by_its_name(load):
    assert load("index,axis-0,axis-1\n0,15000,41000\n", "S005.csv") == CLEAN[1:]


def test_shifted_sections_and_a_smaller_image_are_mended(load):
    content = "x,y,section\n0,10,101\n1,1,106\n"
    with pytest.raises(InputError, match="--section-offset -100"):
        load(content)
    assert load(content, section_offset=-100, scale=4) == [(1.5, 41.5, 1, "cell"), (5.5, 5.5, 6, "cell")]


def cell_counter(image, *types):
    groups = "".join(
        f"<Marker_Type><Type>{number}</Type>{f'<Name>{name}</Name>' if name else ''}"
        f"<Marker><MarkerX>7</MarkerX><MarkerY>9</MarkerY><MarkerZ>{z}</MarkerZ></Marker></Marker_Type>"
        for number, (name, z) in enumerate(types, 1)
    )
    return (
        f"<CellCounter_Marker_File><Image_Properties><Image_Filename>{image}</Image_Filename></Image_Properties>"
        f"<Marker_Data><Current_Type>0</Current_Type>{groups}</Marker_Data></CellCounter_Marker_File>"
    )


def test_cell_counter_counts_slices_from_one_and_its_types_mean_what_the_user_says(load):
    content = cell_counter("stack.tif", ("GFP", 1), ("dirt", 4), ("Type 3", 2))
    with pytest.raises(InputError, match=r"'GFP' \(1\), 'dirt' \(1\).*--class"):
        load(content, "c.xml", is_cell=None)
    with pytest.raises(InputError, match="has no class rfp"):
        load(content, "c.xml", classes={"RFP": "cell"})
    labels = load(content, "c.xml", is_cell=None, classes={"gfp": "cell", "2": "not-cell", "Type 3": "skip"})
    assert labels == [(7, 9, 1, "cell"), (7, 9, 5, "not-cell")]


def test_cell_counter_on_a_single_image_is_not_put_in_the_first_section(load):
    with pytest.raises(InputError, match="--section N"):
        load(cell_counter("crop.tif", ("", 1)), "c.xml")
    assert load(cell_counter("s005.tif", ("", 1), ("", 2)), "c.xml") == [(7, 9, 5, "cell")] * 2


def test_cell_counter_counts_a_hyperstacks_channels_as_slices(load):
    content = cell_counter("stack.tif", ("", 8))
    with pytest.raises(InputError, match="--stack-channels"):
        load(content, "c.xml")
    assert load(content, "c.xml", stack_channels=2) == [(7, 9, 5, "cell")]


def test_xml_that_either_tool_may_have_written_is_asked_about(load):
    content = cell_counter("", ("", 0), ("", 3))
    with pytest.raises(InputError, match="--format cell-counter or --format cellfinder"):
        load(content, "c.xml", is_cell=None)
    assert load(content, "c.xml", is_cell=None, format="cellfinder") == [
        (7, 9, 1, "not-cell"),
        (7, 9, 5, "cell"),
    ]


def test_yaml_metadata_is_passed_over_and_a_cut_file_is_noticed(load):
    cells = "- {metadata: &m {x: 1, a: [{y: 2}]}, type: 2, x: 7, y: 9, z: 3}\n"
    cells += "- {metadata: *m, type: 1, x: 8, y: 9, z: 0}\n"
    content = "CellCounter_Marker_File: true\ncandidate_cells:\n" + cells
    with pytest.raises(InputError, match="cut short"):
        load(content + "num_candidates: 3\n", "c.yml")
    assert load(content + "num_candidates: 2\n", "c.yml", is_cell=None) == [
        (7, 9, 5, "cell"),
        (8, 9, 1, "not-cell"),
    ]


def test_qupath_geojson_leaves_out_the_first_plane_and_may_hold_outlines(load):
    def feature(kind, coordinates, name, **plane):
        geometry = {"type": kind, "coordinates": coordinates, **plane}
        return {"type": "Feature", "geometry": geometry, "properties": {"classification": {"name": name}}}

    features = [
        feature("Point", [7.5, 9.5], "Positive"),
        feature("MultiPoint", [[1, 2], [3, 4]], "Negative", plane={"c": -1, "z": 3, "t": 0}),
        feature("Polygon", [[[0, 0], [9, 0], [9, 9], [0, 0]]], "7N"),
    ]
    labels = load(json.dumps(features), "q.geojson", is_cell=None)
    assert labels == [(0.5, 1.5, 5, "not-cell"), (2.5, 3.5, 5, "not-cell"), (7, 9, 1, "cell")]


def state(**transform):
    dimensions = {"z": [10, "um"], "y": [6.5e-7, "m"], "x": [650, "nm"]}
    layer = {
        "type": "annotation",
        "name": "premotor",
        "source": {"url": "local://annotations", "transform": {"outputDimensions": dimensions, **transform}},
        "annotations": [{"type": "point", "point": [11, 7500.25, 20500.25]}, {"type": "line"}],
    }
    return {"dimensions": {axis: [1, "mm"] for axis in "xyz"}, "layers": [{"type": "image"}, layer]}


OLD_STATE = {
    "layers": {
        "a": {
            "voxelSize": [325, 325, 20000],
            "annotations": [{"type": "point", "point": [41000.5, 15000.5, 5]}],
        }
    }
}


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(state()),
        f"https://viewer.example/#!{quote(json.dumps(state()))}\n",
        json.dumps(OLD_STATE),
        "https://viewer.example/#!" + json.dumps(OLD_STATE, separators=("_", ":")).replace('"', "'"),
    ],
    ids=["state", "link", "old state", "old link"],
)
def test_a_neuroglancer_layer_has_its_own_dimensions(load, content):
    assert load(content, "state.txt") == CLEAN[1:]


def test_a_link_is_taken_in_place_of_a_file_and_never_fetched(load):
    with pytest.raises(InputError, match="the address of one"):
        import_labels(
            load.project, "b", "https://viewer.example/#!gs://bucket/state.json", "ann", is_cell=True
        )
    import_labels(load.project, "b", f"https://viewer.example/#!{json.dumps(state())}", "ann", is_cell=True)
    assert labels_of(load.project) == CLEAN[1:]


def test_a_point_of_a_misspelt_type_is_not_dropped(load):
    assert load(json.dumps(state()).replace('"type": "point"', '"type": "point "'), "state.json") == CLEAN[1:]
    with pytest.raises(InputError, match="Feature 1"):
        load('[{"geometry": {"type": "point", "coordinates": [1, 2]}}]', "q.geojson")


def test_a_moved_layer_is_refused(load):
    with pytest.raises(InputError, match="moved or turned"):
        load(json.dumps(state(matrix=[[1, 0, 0, 9], [0, 1, 0, 0], [0, 0, 1, 0]])), "state.json")


def test_the_seung_labs_table_gives_its_points_and_not_its_lines(load):
    header = "Coordinate 1,Coordinate 2,Ellipsoid Dimensions,Tags,Description,Segment IDs,Parent ID,Type,ID\n"
    rows = '"(41000.5, 15000.5, 5.5)",,,,,,,Point,a\n"(1, 1, 1)","(2, 2, 2)",,,,,,Line,b\n'
    assert load(header + rows) == CLEAN[1:]


def test_a_detectors_table_is_not_taken_for_verdicts_unasked(load):
    content = "animal,section,row,col,label,predictions\nDK,5,9,7,0,2\nDK,5,90,70,1,-2\n"
    with pytest.raises(InputError, match="--machine"):
        load(content, is_cell=None)
    assert load(content, is_cell=None, machine=True) == [(7, 9, 5, "cell"), (70, 90, 5, "not-cell")]


@pytest.mark.parametrize(
    ("file", "count", "header", "columns"),
    [
        ("172.csv", 115, 1, (0, 1, 2)),
        ("248.csv", 24, 1, (1, 2, 3)),
        ("DK55_premotor_manual_2021-12-09.csv", 1912, 0, (0, 1, 2)),
        ("DK55_premotor_manual_negative_round1_2021-12-09.csv", 364, 0, (0, 1, 2)),
        ("DK55_premotor_manual_positive_round1_2021-12-09.csv", 893, 0, (0, 1, 2)),
        ("DK55_premotor_sure_detection_2021-12-09.csv", 12224, 0, (0, 1, 2)),
        ("DK55_premotor_unsure_detection_2021-12-09.csv", 1420, 0, (0, 1, 2)),
        ("detections_DK55.csv", 203, 1, (3, 2, 1)),
    ],
)
def test_the_cellboost_labs_files_import_as_they_are(shared, tmp_path, file, count, header, columns):
    project, path = empty_brain(tmp_path), shared / "data/dk55-points" / file
    how = {"machine": True} if "detection" in file else {"is_cell": "negative" not in file}
    assert import_labels(project, "b", path, "lab", **how) == count
    expected = np.loadtxt(path, delimiter=",", skiprows=header, usecols=columns).tolist()
    assert [row[:3] for row in labels_of(project)] == sorted(
        (round(x, 4), round(y, 4), z) for x, y, z in expected
    )

    table = pl.DataFrame(expected, ["x", "y", "section"], orient="row")
    for changed, option in (
        (table.with_columns(x="y", y="x"), "--swap-xy"),
        (table.with_columns(pl.col("x", "y") * 0.325), "--units um"),
        (table.with_columns(pl.col("x", "y") * 0.000325), "--units mm"),
    ):
        changed.write_csv(tmp_path / "changed.csv")
        with pytest.raises(InputError, match=option):
            import_labels(project, "b", tmp_path / "changed.csv", "lab", **how)


def test_cellfinders_own_output_imports(shared, tmp_path):
    project = empty_brain(tmp_path, range(30))
    path = shared / "data/cellfinder-cortex/cell_classification.xml"
    assert import_labels(project, "b", path, "cellfinder", machine=True) == path.read_text().count("<Marker>")
    assert (132, 308, 10, "cell") in labels_of(project)


@pytest.mark.parametrize("mark", ",.")
def test_the_mark_in_a_number_with_an_exponent_is_the_decimal_one(tmp_path, mark):
    (path := tmp_path / "a.csv").write_text(f"x;y;section\n1{mark}204E+03;3{mark}305E+02;3\n")
    assert read_points(path).table.rows() == [(1204, 330.5, 3)]
