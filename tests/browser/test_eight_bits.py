import numpy as np
import tifffile

from ngcellboost.workflows.add import add_brain
from tests.rig import rings


def test_a_bright_eight_bit_brain_is_shown_in_its_colour_before_any_detection(seat, demo, tmp_path):
    (tmp_path / "scans").mkdir()
    for number in (1, 2):
        ramp = np.clip(np.arange(400) * 2 + number, 0, 255).astype(np.uint8)
        tifffile.imwrite(tmp_path / "scans" / f"{number}.tif", np.tile(ramp, (300, 1)))
    add_brain(demo.root, "bright", {"signal": tmp_path / "scans"}, pixel_size_um=1, section_spacing_um=20)
    assert len(rings(seat("Ada").open(brain="bright").drawn(), "#40ff40")) > 10_000
