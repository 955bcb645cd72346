import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect

from ngcellboost.workflows.view import CLASS_RINGS, LABEL_COLOURS
from tests.rig import Seat, candidates, rings

POSITIVE = CLASS_RINGS["positive"][0]
ZOOM = 0.4


def test_from_a_marker_on_its_cell_to_a_new_generation(browser, server, demo):
    (x, y, radius), second = candidates(demo, 2, "positive")[0], candidates(demo, 2, "unsure")[0]
    truth = pl.read_csv(demo.root / "demo-scans" / "truth.csv").filter(section=2)
    assert np.hypot(truth["x"] - x, truth["y"] - y).min() < radius / 2
    host = Seat(browser, f"{server.link}&brain=demo").loaded()
    page = host.page

    ring = rings(host.look_at(2, x, y, ZOOM), POSITIVE)
    assert len(ring) > 200
    assert ring.min() > radius / ZOOM, "the marker covers its cell"
    assert np.ptp(ring) < 4, "the marker is not centred on its cell"
    for section in (1, 3):
        assert not any(abs(rings(host.look_at(section, x, y, ZOOM), POSITIVE) - ring.mean()) < 2)

    for key, place in (("c", (x, y)), ("d", second[:2])):
        host.look_at(2, *place, ZOOM)
        page.mouse.move(host.centre()[0] + 5, host.centre()[1])
        host.press(key)
    assert len(rings(host, LABEL_COLOURS["not_cell"])) > 100
    host.saved()

    server.stop()
    server.start()
    page.reload()
    assert len(rings(host.loaded().drawn(), LABEL_COLOURS["not_cell"])) > 200
    said = server.entries()
    assert [(one.kind, one.annotator, one.generation) for one in said] == [
        ("cell", "host", "G1"),
        ("not-cell", "host", "G1"),
    ]
    assert (said[0].x, said[0].y, said[0].radius_px) == pytest.approx((x, y, radius), abs=0.01)

    page.mouse.move(*host.centre())
    page.click("#why summary")
    expect(page.locator("#why li").first).to_contain_text("cell")
    old_link = page.url
    page.click("text=Retrain")
    expect(page.locator(".job.done")).to_contain_text("G2", timeout=180_000)
    expect(page.locator("#panel header")).to_contain_text("G2")
    page.goto(host.root)
    page.goto(old_link)
    assert len(rings(host.loaded().look_at(4, *candidates(demo, 4, "positive")[0][:2], ZOOM), POSITIVE)) > 200

    page.goto(host.root)
    expect(page.locator("#G2")).to_contain_text("(G1: ")
    page.click("#G1 summary")
    page.click("text=Use G1")
    expect(page.locator("#G1 .current")).to_be_visible()
    assert host.errors == []
    host.context.close()


def test_a_colleague_follows_a_link_and_sees_verdicts_as_they_come(seat, server, demo):
    name = '<img src=x onerror="throw 1">'
    x, y, _ = candidates(demo, 4, "positive")[0]
    ada = seat(name).open().look_at(4, x, y, ZOOM)
    ada.press("p")
    expect(ada.page.locator("#notice")).to_contain_text("Copied")
    link = ada.page.evaluate("() => navigator.clipboard.readText()")

    # Another name for the same server, as through an SSH tunnel.
    ben = seat()
    ben.page.goto(link.replace("127.0.0.1", "localhost"))
    ben.page.fill("[name=invitation]", server.invite("Ben"))
    # On a slow machine the client, left to itself, loses a layer while it starts.
    tools = ben.context.new_cdp_session(ben.page)
    tools.send("Emulation.setCPUThrottlingRate", {"rate": 4})
    ben.press("Enter")
    assert ben.loaded().page.evaluate("() => viewer.state.toJSON().layers.length") == 6
    tools.send("Emulation.setCPUThrottlingRate", {"rate": 1})
    assert ben.loaded().drawn().place == pytest.approx((4, x, y), abs=0.01)
    assert "127.0.0.1" not in ben.page.url
    ben.page.mouse.move(*ben.centre())

    ada.page.fill("#note", "<b>cut</b> dendrite")
    ada.press("c")
    ada.press("Enter")
    ada.page.mouse.move(*ada.centre())
    ada.press("d")
    expect(ben.page.locator("#details")).to_contain_text(f"{name}not a cell<b>cut</b> dendritec")
    # The panel asks at once, and the ring comes with the next pulse.
    assert any(len(rings(ben.drawn(), LABEL_COLOURS["not_cell"])) > 50 for _ in range(100))
    assert [one.annotator for one in server.entries()] == [name]

    ada.page.mouse.move(ada.centre()[0] + 150, ada.centre()[1])
    ada.press("m")
    ada.saved()
    missed = server.entries()[-1]
    assert (missed.kind, missed.radius_px) == ("cell", None)
    assert (missed.x, missed.y) == pytest.approx((x + 150 * ZOOM, y), abs=0.5)
