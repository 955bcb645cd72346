"""Our files in the other tools' own readers, and theirs in ours."""

import numpy as np
import pytest

from ngcellboost.workflows.export_labels import export_labels
from ngcellboost.workflows.import_labels import import_labels
from tests.formats.brains import empty_brain, labels_of

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

ROWS = [(7.0, 29_000.0, 1, "cell"), (41_000.0, 9.0, 29, "not-cell")]


def outside(module):
    return pytest.importorskip(module, reason=f"{module}, an outside reader, is not installed")


@pytest.fixture
def project(tmp_path):
    project = empty_brain(tmp_path, range(30))
    (tmp_path / "in.csv").write_text("x,y,section,class\n7,29000,1,cell\n41000,9,29,not-cell\n")
    import_labels(project, "b", tmp_path / "in.csv", "ann")
    return project


@pytest.mark.parametrize("suffix", ["xml", "yml"])
def test_brainglobe_reads_ours_and_we_read_brainglobes(project, tmp_path, suffix):
    brainglobe = outside("brainglobe_utils.IO.cells")
    export_labels(project, "b", tmp_path / f"ours.{suffix}")
    cells = brainglobe.get_cells(tmp_path / f"ours.{suffix}")
    assert sorted((c.x, c.y, c.z, "cell" if c.is_cell() else "not-cell") for c in cells) == ROWS

    brainglobe.save_cells(cells, tmp_path / f"theirs.{suffix}", save_csv=True)
    for file in (f"theirs.{suffix}", "theirs.csv"):
        import_labels(project, "b", tmp_path / file, file)
        assert labels_of(project, file) == ROWS


def test_napari_reads_ours_and_we_read_naparis(project, tmp_path):
    napari = outside("napari_builtins.io")
    export_labels(project, "b", tmp_path / "ours.csv", format="napari")
    positions, extras, kind = napari.csv_to_layer_data(str(tmp_path / "ours.csv"))
    assert kind == "points"
    np.testing.assert_array_equal(positions, [(z, y, x) for x, y, z, _ in ROWS])

    import_labels(project, "b", napari.napari_write_points(str(tmp_path / "a.csv"), positions, extras), "a")
    assert labels_of(project, "a") == ROWS
    bare = napari.napari_write_points(str(tmp_path / "b.csv"), positions, {})
    import_labels(project, "b", bare, "b", is_cell=True)
    assert labels_of(project, "b") == [(*row[:3], "cell") for row in ROWS]


def test_neuroglancer_reads_our_link_and_we_read_its(project, tmp_path):
    neuroglancer = outside("neuroglancer")
    export_labels(project, "b", tmp_path / "link.txt", format="neuroglancer-url")
    state = neuroglancer.parse_url((tmp_path / "link.txt").read_text().strip())
    assert list(state.layers["cell"].annotations[0].point) == [7.5, 29_000.5, 1.5]
    np.testing.assert_allclose(state.dimensions.scales, [0.325e-6, 0.325e-6, 20e-6])
    import_labels(project, "b", neuroglancer.to_url(state), "viewer")
    assert labels_of(project, "viewer") == ROWS
