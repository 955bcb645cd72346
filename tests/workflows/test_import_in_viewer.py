"""What came in through `add` and `labels import`, as a browser draws it."""

import imagecodecs
import numpy as np
import pytest
import tifffile

from ngcellboost.workflows.add import add_brain
from ngcellboost.workflows.import_labels import import_labels
from ngcellboost.workflows.view import LABEL_COLOURS
from tests.rig import CHROMIUM, Seat, Server, chromium
from tests.workflows.test_add import section


@pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not installed")
def test_a_dark_stain_is_shown_as_scanned_with_a_programs_detection_ringed(tmp_path):
    tifffile.imwrite(tmp_path / "1.tif", 4095 - section())
    project = add_brain(tmp_path / "p", "b", {"signal": tmp_path / "1.tif"}, pixel_size_um=1)
    (tmp_path / "a.csv").write_text("x,y\n120,170\n")
    import_labels(project, "b", tmp_path / "a.csv", '../"}; //#?<b>', machine=True)

    with Server(project) as server, chromium() as browser:
        seat = Seat(browser, server.link).open(brain="b").look_at(1, 120, 170)
        x, y = map(int, seat.centre())
        view = imagecodecs.png_decode(seat.page.screenshot())[y - 80 : y + 80, x - 80 : x + 80, :3].astype(
            int
        )
    assert view[80, 80].max() < 50 < 200 < np.median(view)
    ring = list(bytes.fromhex(LABEL_COLOURS["program"][1:]))
    assert (np.abs(view - ring).max(axis=2) < 40).sum() > 30
    assert not seat.errors
