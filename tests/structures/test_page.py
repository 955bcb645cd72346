import pytest
import shapely
from playwright.sync_api import expect

from ngcellboost.labels.store import LabelStore
from ngcellboost.structures.roles import Role
from ngcellboost.workflows.structures.outlines import brain_outlines
from ngcellboost.workflows.structures.proposals import all_proposals
from ngcellboost.workflows.verdicts import record
from ngcellboost.workflows.workbench import Workbench
from tests.rig import CHROMIUM, Seat, Server, chromium, rings


@pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not installed")
def test_proposals_are_judged_outlines_drawn_and_cells_lit_in_the_viewer(atlas):
    with Server(atlas) as server, chromium() as browser:
        seat = Seat(browser, server.invite("ann"))
        page = seat.page
        page.goto(f"{seat.root}v/b/structures")
        seat.loaded()
        first = next(one for one in all_proposals(atlas.brain("b")) if one.name == "compact")
        section, *centre = seat.drawn().place
        assert (section, first.polygon.contains(shapely.Point(centre))) == (first.section, True)
        page.select_option("#structure", "oblique")
        expect(page.locator(".reason").first).to_contain_text("Cells tilted between")
        for key in "cd":
            seat.drawn().press(key)
            seat.saved()
        seat.press("u")
        seat.saved()
        confirmed, disputed, undo = server.entries(annotator="ann")
        assert (confirmed.kind, disputed.kind, undo.target) == (
            "outline-confirmed",
            "outline-disputed",
            disputed.uid,
        )
        proposed = next(one for one in all_proposals(atlas.brain("b")) if one.name == "oblique")
        assert shapely.from_wkt(confirmed.shape).equals(proposed.polygon)
        assert (confirmed.section, confirmed.generation) == (proposed.section, "S1")

        assert not len(rings(seat.drawn(), "#ff3d9a"))
        page.locator(".reason").first.click()
        page.wait_for_function("() => viewer.layerManager.getLayerByName('lit cells').visible")
        assert len(rings(seat.drawn(), "#ff3d9a")) > 50

        seat.look_at(3, 500, 400, zoom=1)
        page.select_option("#role", "region")
        page.fill("#outline-name", "<b>wet\N{NO-BREAK SPACE}mud</b>")
        seat.press("Enter")
        x, y = seat.centre()
        for dx, dy in ((0, 0), (100, 0), (100, 60), (0, 0)):
            page.mouse.click(x + dx, y + dy)
        seat.saved()
        assert seat.errors == []
    with LabelStore(atlas.labels_url) as store:
        _, drawn = brain_outlines(store, atlas.brain("b"))
    assert (drawn.name, drawn.role, drawn.section) == ("<b>wet mud</b>", Role.REGION, 3)
    assert drawn.polygon.bounds == pytest.approx((500, 400, 600, 460), abs=1.5)


def test_a_bad_outline_is_refused_alone_and_one_sent_twice_is_stored_once(atlas):
    brain = atlas.brain("b")
    good = {"uid": "a" * 32, "kind": "outline", "brain": "b", "marker": "counterstain", "section": 1}
    good |= {"pixels": brain.pixels("counterstain")[1], "name": "7n", "role": "structure"}
    good |= {"rings": [[[0, 0], [50, 0], [0, 50]]]}
    faults = (
        {"rings": [[[0, 0], [5, 5]]]},
        {"section": 8},
        {"name": ""},
        {"role": "x"},
        {"marker": "signal"},
    )
    with Workbench(atlas) as bench:
        outcomes = record(bench, "simulated", [*(good | fault for fault in faults), good, good])
        assert [outcome is None for outcome in outcomes] == [False] * 5 + [True] * 2
        assert [one.name for one in brain_outlines(bench.store, brain)] == ["7n"]
