"""Each task, to its end."""

import shutil

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect

from ngcellboost.workflows.detect import detect
from tests.rig import rings


def finished(seat):
    expect(seat.page.locator("#curtain")).to_contain_text("Finished")
    seat.saved()


def test_blind_quality_control_by_two_then_their_disagreements(seat, server):
    ada, ben = seat("Ada"), seat("Ben")
    ada.page.click("text=New task")
    ada.page.fill("[name=positives]", "4")
    ada.page.fill("[name=unsure]", "0")
    ada.page.check("[name=annotators][value=Ben]")
    ada.page.click("text=Create")
    assert ada.item == 0
    ada.press("d")
    assert ada.item == 1
    ada.press("j")
    assert ada.item == 0
    ada.saved()
    assert len(rings(ada.drawn(), "#d55e00"))

    ada.page.wait_for_function("() => location.hash.includes(String(viewer.state.toJSON().position[0]))")
    ben.page.goto(ada.page.url)
    assert (ben.item, ben.place) == (0, ada.place)
    assert ben.page.evaluate("() => viewer.state.toJSON().layers.map((l) => l.name)") == [
        "signal",
        "counterstain",
        "labels",
    ]
    assert not len(rings(ben.drawn(), "#d55e00"))
    assert not any(word in ben.page.inner_text("body") for word in ("positive", "unsure", "Ada", "Detector"))

    ada.press("k")
    for one, keys in ((ada, "ccc"), (ben, "ccdt")):
        for key in keys:
            assert one.item is not None
            one.press(key)
        finished(one)
    assert [(one.item, one.kind) for one in server.entries(annotator="Ben")] == list(
        enumerate(["cell", "cell", "not-cell", "cant-tell"])
    )
    split = {(one.x, one.y) for one in server.entries(kind="not-cell")}

    ada.page.click("#curtain >> text=Home")
    expect(ada.page.locator(".task")).to_contain_text("Ada 4 · Ben 4")
    ada.page.click("text=New task")
    ada.page.check("[value=disagreements]")
    ada.page.click("text=Create")
    while ada.item is not None:
        expect(ada.page.locator("#details:not(.stale)")).to_contain_text("Ben")
        ada.press("c")
    finished(ada)
    assert split <= {(one.x, one.y) for one in server.entries(deciding=True)}


def test_the_unsure_are_shared_out_and_those_left_behind_come_back(seat, server, new_task):
    task = new_task("unsure")
    ada, ben = seat("Ada").open(task), seat("Ben")
    ben.page.goto(f"{ben.root}v/demo?task={task}")
    ada.press("c")
    ada.saved()
    while ben.item is not None:
        ben.press("d")
    expect(ben.page.locator("#curtain")).to_contain_text("with colleagues")
    ada.page.goto(ada.root)
    expect(ben.page.locator("#curtain")).to_be_hidden()
    while ben.item is not None:
        ben.press("d")
    finished(ben)
    items = sorted(one.item for one in server.entries(task=task))
    assert items == list(range(len(items)))
    expect(ben.page.locator("#count")).to_contain_text(f"{len(items)} of {len(items)}")


def test_keys(seat, server, demo, new_task):
    with demo.settings_file.open("a") as file:
        file.write('\n[keys]\nconfirm = "Enter"\n')
    server.stop()
    server.start()
    ada = seat("Ada").open(new_task("quality"))
    page, section = ada.page, ada.place[0]

    def shown():
        return page.evaluate(
            "() => viewer.layerManager.managedLayers.filter((l) => l.visible).map((l) => l.name)"
        )

    for _ in range(3):
        page.keyboard.down("Enter")
        assert ada.item == 1
    page.keyboard.up("Enter")
    ada.press("c")
    ada.press("u")
    assert (ada.item, ada.place[0]) == (0, section)

    page.keyboard.down("w" if section < 6 else "q")
    assert abs(ada.loaded().place[0] - section) == 1
    page.keyboard.up("w" if section < 6 else "q")
    assert ada.place[0] == section
    for key, layers in (
        ("f", ["signal", "labels"]),
        ("g", ["counterstain", "labels"]),
        ("i", ["counterstain"]),
        ("g", ["signal", "counterstain"]),
    ):
        ada.press(key)
        assert shown() == layers
    ada.press("2")
    assert shown() == ["signal"], "the client's own keys must still work"

    ada.press("?")
    expect(page.locator("#help")).to_contain_text("EnterConfirm")
    ada.press("d")
    ada.press("Escape")
    ada.look_at(section, -900, -900).press("d")
    expect(page.locator("#notice")).to_contain_text("out of view")
    ada.saved()
    assert [one.kind for one in server.entries()] == ["cell", "undo"]


def test_an_unaided_sweep_records_marks_and_coverage(seat, server, new_task):
    ada = seat("Ada").open(new_task("unaided", sections="2", box=[-0.5, 499.5, 2200, 400])).drawn()
    page, (left, top), (_, x, y) = ada.page, ada.centre(), ada.place
    zoom = page.evaluate("() => viewer.crossSectionScale.value")
    expect(page.locator("#said")).to_contain_text("0 marks")
    page.mouse.click(left, top)
    page.mouse.click(left + 60, top)
    page.mouse.move(left - 60, top)
    ada.press("m")
    ada.press("d")
    ada.press("u")
    page.mouse.click(left + 60, top, button="right")
    page.mouse.move(left, top)
    page.mouse.down()
    page.mouse.move(left, top + 40)
    page.mouse.up()
    page.mouse.click(left, top - 270)
    expect(page.locator("#notice")).to_contain_text("outside this field")
    page.reload()
    expect(page.locator("#said")).to_contain_text("2 marks")
    while ada.item is not None:
        ada.drawn().press("y")
    finished(ada)

    undone = {one.target for one in server.entries()}
    marks = sorted((one.x, one.y) for one in server.entries(kind="cell") if one.uid not in undone)
    np.testing.assert_allclose(marks, [(x - 60 * zoom, y), (x, y + 40 * zoom)], atol=zoom)
    assert sum(one.width * one.height for one in server.entries(kind="covered")) == 2200 * 400


def test_a_search_shows_the_detections(seat, server, new_task):
    ada = seat("Ada").open(new_task("search", fields=6))
    rings_seen = 0
    while ada.item is not None:
        rings_seen = rings_seen or len(rings(ada.drawn(), "#56b4e9", reach=250))
        ada.drawn().press("y")
    finished(ada)
    assert rings_seen
    assert sorted((one.item, one.kind) for one in server.entries()) == [
        (item, "searched") for item in range(6)
    ]


@pytest.fixture
def untaught(demo):
    shutil.rmtree(demo.root / "detectors")
    (demo.root / "labels.sqlite").unlink()
    detect(demo)


def test_teaching_from_nothing_ends_in_a_detector(untaught, seat, demo):
    truth = pl.read_csv(demo.root / "demo-scans" / "truth.csv")
    ada = seat("Ada", size=(640, 480))
    ada.page.click(".next button")
    ada.page.click("text=Create")
    for _ in range(64):
        assert ada.item is not None
        section, x, y = ada.place
        cells = truth.filter(section=section)
        ada.press("c" if np.hypot(cells["x"] - x, cells["y"] - y).min() < 10 else "d")
    expect(ada.page.locator("#lesson .bars i")).to_have_count(1)
    ada.page.click("text=Train the detector")
    expect(ada.page.locator("#panel header")).to_contain_text("G1", timeout=180_000)
    expect(ada.page.locator(".job.done")).to_be_in_viewport()
    assert ada.item is not None
    ada.press("t")
    expect(ada.page.locator(".job")).to_have_count(0)


def test_the_next_step_opens_its_task(seat):
    ada = seat("Ada")
    ada.page.click(".next button:text-is('Audit')")
    ada.page.click("text=Create")
    assert ada.item is not None
    task = ada.page.url.split("task=")[1][:12]
    ada.page.goto(ada.root)
    assert task in ada.page.get_attribute(".next a", "href")
    ada.page.click(".next a")
    assert ada.item is not None
    ada.press("c")
    ada.saved()
    ada.page.goto(ada.root)
    ada.page.click(".next button:text-is('Search')")
    expect(ada.page.locator("[name=kind][value=search]")).to_be_checked()
