"""Whatever a released version stored opens whole."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import ngcellboost as ngc
from ngcellboost.labels.schema import entries, tasks
from ngcellboost.labels.store import LabelStore
from ngcellboost.project.files import FORMAT

ARCHIVES = [Path(__file__).with_name(f"format-{number}.zip") for number in range(1, FORMAT + 1)]


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: path.stem)
def test_a_stored_project_opens_whole(archive, tmp_path):
    shutil.unpack_archive(archive, tmp_path)
    project, expected = ngc.Project.open(tmp_path), json.loads((tmp_path / "expected.json").read_text())
    with LabelStore(project.labels_url) as store, store.reading() as connection:
        stored = connection.execute(entries.select().order_by(entries.c.id)).all()
        assert connection.execute(tasks.select()).one().generation == "G1"
    assert [[row.uid, row.kind, row.annotator, row.x, row.y, row.note] for row in stored] == expected[
        "entries"
    ]
    cells = ngc.find_cells(project, "tiny").table
    assert list(map(list, cells.select("x", "y", "status").rows())) == expected["cells"]
    assert ngc.explain(project, "tiny", 0, cells["x"][0], cells["y"][0])
    ngc.export_structures(project, "tiny", tmp_path / "stored.csv")

    # The pixels and the models give the same again.
    for derived in ("markers", "structures"):
        shutil.rmtree(tmp_path / "brains" / "tiny" / derived)
    ngc.detect(project)
    np.testing.assert_allclose(
        ngc.find_cells(project, "tiny").table.select("x", "y"), cells.select("x", "y"), atol=0.1
    )
    ngc.detect_structures(project, "tiny")
    ngc.export_structures(project, "tiny", tmp_path / "again.csv")
    before, again = (pl.read_csv(tmp_path / name)["probability"] for name in ("stored.csv", "again.csv"))
    assert np.corrcoef(before, again)[0, 1] > 0.95
    assert ngc.explain_structure(project, "tiny", expected["structure"])
    assert ngc.train(project).name == "G2"


@pytest.mark.parametrize(
    "part", ["ngcellboost.toml", "brains/tiny/brain.json", "detectors/G1/detector.json", "labels.sqlite"]
)
def test_a_project_from_a_newer_version_is_refused(part, tmp_path, run):
    shutil.unpack_archive(ARCHIVES[-1], tmp_path)
    if part == "labels.sqlite":
        with closing(sqlite3.connect(tmp_path / part)) as store, store:
            store.execute("UPDATE alembic_version SET version_num = '9999'")
    else:
        text = (tmp_path / part).read_text()
        (tmp_path / part).write_text(
            text.replace(f"format = {FORMAT}", "format = 99").replace(f'"format": {FORMAT}', '"format": 99')
        )
    before = (tmp_path / part).read_bytes()
    assert run("-C", tmp_path, "status", fails=True).endswith("upgrade ngcellboost.")
    assert (tmp_path / part).read_bytes() == before
