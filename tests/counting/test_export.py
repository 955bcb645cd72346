import numpy as np
import polars as pl
import pytest
import tensorstore as ts
import tifffile
from polars.testing import assert_frame_equal

from benchmarks.audit_staging import stage_brain, stage_detections
from ngcellboost.errors import InputError, StoredDataError
from ngcellboost.project.detections import Detections
from ngcellboost.workflows.add import add_brain
from ngcellboost.workflows.counting import measure, spool
from ngcellboost.workflows.counting.cells import find_cells
from ngcellboost.workflows.export import export
from ngcellboost.workflows.notebook import add_labels

POSITIVE = pl.lit("positive").alias("class")


@pytest.mark.parametrize("sites_at_once", [1, 300, 10**6])
def test_cells_that_are_written_in_pieces_are_those_of_the_whole_brain(
    demo, tmp_path, monkeypatch, sites_at_once
):
    """Optical planes with a gap, through which each cell runs for up to 12, and a mark in only one of them."""
    rng, planes = np.random.default_rng(0), [*range(20), *range(21, 40)]
    rows = [
        (40.0 * (cell % 20) + 20, 40.0 * (cell // 20) + 20, plane)
        for cell, first in enumerate(rng.integers(0, 36, 400).tolist())
        for plane in range(first, first + rng.integers(1, 13))
        if plane in planes
    ]
    sites = pl.DataFrame(rows, ["x", "y", "section"], orient="row").with_columns(POSITIVE)
    stage_detections(demo, stage_brain(demo, "b", planes, (900, 900), spacing_um=5), sites)
    add_labels(demo, "b", [(870.123456, 870, 30), *rows[::50]], "ana", is_cell=True)
    monkeypatch.setattr(spool, "ROWS_AT_ONCE", sites_at_once)
    written = export(demo, "b", tmp_path / "cells.parquet")
    whole = find_cells(demo, "b").table
    assert written == len(sites.unique(["x", "y", pl.col("section") > 20])) + 1
    assert (whole["status"] == "confirmed").sum() == len(rows[::50]) + 1
    assert_frame_equal(
        pl.read_parquet(tmp_path / "cells.parquet", columns=whole.columns), whole, check_exact=True
    )


@pytest.mark.parametrize("source", ["copied", "in place"])
def test_a_mean_is_of_the_pixels_in_the_disc_at_the_edges_too(demo, tmp_path, monkeypatch, source):
    """At 0.65 um, means come from pixels twice as wide. The volume in place has no such level, and an offset."""
    coarse = np.random.default_rng(0).integers(1, 1000, (300, 600)).astype(np.uint16)
    pixels = coarse.repeat(2, 0).repeat(2, 1)
    if source == "copied":
        (tmp_path / "v").mkdir()
        tifffile.imwrite(tmp_path / "v/0.tif", pixels)
    else:
        coarse[:, :4] = 0
        spec = {"driver": "neuroglancer_precomputed", "kvstore": f"file://{tmp_path}/v/"}
        domain = ts.IndexDomain(inclusive_min=[8, 0, 0, 0], exclusive_max=[1200, 600, 1, 1])
        ts.open(spec, create=True, dtype="uint16", domain=domain).result()[:, :, 0, 0] = pixels.T[8:]
    add_brain(demo.root, "b", {"signal": tmp_path / "v"}, pixel_size_um=0.65, section_spacing_um=20)
    places = [(1.0, 0.0), (511.25, 100.5), (40.0, 512.0), (700.75, 513.0), (1199.0, 599.0)]
    sites = pl.DataFrame(places, ["x", "y"], orient="row").with_columns(POSITIVE, section=0)
    stage_detections(demo, demo.brain("b"), sites)
    monkeypatch.setattr(measure, "CELLS_AT_ONCE", 2)
    export(demo, "b", tmp_path / "cells.csv")
    found = pl.read_csv(tmp_path / "cells.csv")
    down, across = (2 * axis + 0.5 for axis in np.ogrid[:300, :600])
    exact = [coarse[np.hypot(across - x, down - y) <= 6 / 0.65].mean() for x, y in places]
    assert found["mean_signal"].to_list() == pytest.approx(exact, rel=1e-6)


@pytest.mark.parametrize("candidates", [False, True])
def test_a_brain_whose_every_section_is_skipped_says_so(demo, tmp_path, candidates):
    found = Detections.open(demo.brain("demo"), "signal")
    record = found.record.model_copy(update={"sections": {}, "skipped": tuple(found.record.sections)})
    Detections(found.folder, record).publish(found)
    with pytest.raises(InputError, match="Every section of demo is skipped"):
        export(demo, "demo", tmp_path / "cells.csv", candidates=candidates)
    assert not (tmp_path / "cells.csv").exists()


def test_a_file_that_has_gone_is_an_error_and_not_a_dark_cell(demo, tmp_path):
    for shard in demo.brain("demo").volume_folder("counterstain").glob("*/c/2/1/0"):
        shard.unlink()
    with pytest.raises(StoredDataError, match="pixels are missing from section 2"):
        export(demo, "demo", tmp_path / "cells.csv")
    assert not (tmp_path / "cells.csv").exists()
