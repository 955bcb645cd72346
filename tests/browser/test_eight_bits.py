import numpy as np
import tifffile

from ngcellboost.workflows.add import add_brain
from tests.rig import rings


def test_a_bright_eight_bit_brain_is_shown_in_its_colour_before_any_detection(seat, demo, tmp_path):
    (tmp_path / "scans").mkdir()
    image = np.random.default_rng(0).integers(10, 30, (300, 400), np.uint8)
    image[110:190, 160:240] = 255
    for number in (1, 2):
        tifffile.imwrite(tmp_path / "scans" / f"{number}.tif", image)
    add_brain(demo.root, "bright", {"signal": tmp_path / "scans"}, pixel_size_um=1, section_spacing_um=20)
    assert len(rings(seat("Ada").open(brain="bright").drawn(), "#40ff40")) > 10_000
