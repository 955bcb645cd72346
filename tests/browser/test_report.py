import json
from urllib.parse import parse_qs, urlsplit

import numpy as np
import polars as pl
import pytest
import tifffile
from playwright.sync_api import expect

from benchmarks.audit_staging import answer, do_task
from ngcellboost.workflows.counting.add_regions import add_regions
from ngcellboost.workflows.workbench import Workbench


def test_the_home_page_leads_to_the_report_and_a_picture_to_its_cell_and_named_regions(demo, seat, tmp_path):
    tifffile.imwrite(tmp_path / "atlas.tif", np.full((6, 15, 22), 614_454_277, np.uint32))
    names = [{"id": 614_454_277, "acronym": "Su3", "name": "<b>Supra</b>", "structure_id_path": []}]
    (tmp_path / "structures.json").write_text(json.dumps(names))
    ring = [[[0, 0], [2200, 0], [2200, 1500], [0, 1500], [0, 0]]]
    shape = {"type": "Polygon", "coordinates": ring}
    outlines = [{"geometry": shape, "properties": {"name": "A field", "section": n}} for n in range(1, 7)]
    (tmp_path / "outlines.geojson").write_text(json.dumps(outlines))
    for file in ("atlas.tif", "outlines.geojson"):
        add_regions(demo, "demo", tmp_path / file)

    ana = seat("ana")
    ana.page.get_by_role("link", name="Report", exact=True).click()
    expect(ana.page.locator("#verdict")).to_contain_text("quality control")
    assert ana.page.evaluate(
        "() => [...document.images].every((image) => !image.complete || image.naturalWidth)"
    )
    picture = ana.page.locator(".layout a.positive").first
    asked = parse_qs(urlsplit(picture.get_attribute("href")).query)
    picture.click()
    ana.loaded().drawn()
    assert ana.place == pytest.approx([float(asked[name][0]) for name in ("section", "x", "y")], abs=0.01)
    ana.page.mouse.move(*ana.centre())
    for name in ("Su3: <b>Supra</b>", "A field"):
        expect(ana.page.locator(".neuroglancer-layer-panel").get_by_text(name, exact=True)).to_be_attached()


def test_the_panel_says_when_the_answer_is_clear(demo, demo_template, seat):
    truth = pl.read_csv(demo_template.root / "demo-scans/truth.csv")
    with Workbench(demo) as bench:
        task = do_task(bench, "demo", truth, "quality", seed=0, first=0)
        ana = seat("ana").open(task.uid)
        expect(ana.page.locator("#outlook")).to_contain_text("not clear yet")
        answer(bench, task, truth, "ben")
    ana.press("t")
    expect(ana.page.locator("#outlook")).to_contain_text("you may stop")
