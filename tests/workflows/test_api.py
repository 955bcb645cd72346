import inspect
import os
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import ngcellboost as ngc
from tests.rig import Caller, Server


@pytest.mark.parametrize("name", ngc.__all__)
def test_every_public_name_is_documented(name, pytestconfig):
    assert inspect.getdoc(getattr(ngc, name))
    assert f"`{name}`" in (pytestconfig.rootpath / "docs" / "python.md").read_text(encoding="utf-8")


def test_arrays_go_in_and_tables_come_out(tmp_path):
    stack = np.random.default_rng(0).poisson(100, (2, 200, 300)).astype(np.int32)
    stack[1, 50:61, 200:211] += 500
    project = ngc.add_brain(tmp_path, "b", {"signal": stack}, pixel_size_um=1, section_spacing_um="none")
    ngc.detect(project)
    brightest = ngc.candidate_table(project, "b").sort("body").row(-1, named=True)
    assert [brightest[key] for key in ("x", "y", "section")] == pytest.approx([205, 55, 1], abs=0.5)
    assert ngc.add_labels(project, "b", [[205, 55, 1]], "ana", is_cell=True) == 1
    assert (
        ngc.add_labels(
            project, "b", pl.DataFrame({"section": [1], "y": [55], "x": [205]}), "ana", is_cell=True
        )
        == 0
    )
    assert ngc.find_cells(project, "b").table.select("section", "status").rows() == [(1, "confirmed")]

    stack[1] = stack[0]
    ngc.detect(ngc.add_brain(tmp_path, "b", {"signal": stack}))
    assert ngc.find_cells(project, "b").table.is_empty()


@pytest.mark.parametrize("shape", [(100,), (50, 50, 3), (2, 2, 50, 50), (0, 50)])
def test_an_array_that_is_not_one_channel_is_refused(tmp_path, shape):
    with pytest.raises(ngc.InputError, match="is not one channel"):
        ngc.add_brain(tmp_path / "p", "b", {"signal": np.zeros(shape)}, pixel_size_um=1, section_spacing_um=5)
    assert not (tmp_path / "p").exists()


def test_a_cells_link_leads_to_it(demo):
    link = ngc.viewer_link(demo, "demo", 120.25, 340, 3)
    assert link.startswith("http://127.0.0.1:8642/")
    with (
        Server(demo) as server,
        Caller(server, "ana").opener.open(link.replace(":8642", f":{server.port}")) as page,
    ):
        assert "%5B120.7%2C340.5%2C3.5%5D" in page.url


def test_a_name_is_printed_where_the_output_cannot_encode_it(demo, run):
    run("-C", demo.root, "annotators", "add", "田中")
    command = [sys.executable, "-m", "ngcellboost", "-C", demo.root, "annotators", "list"]
    assert rb"\u7530\u4e2d" in subprocess.check_output(
        command, env=os.environ | {"PYTHONIOENCODING": "cp1252"}
    )
