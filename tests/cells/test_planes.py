import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ngcellboost.cells.planes import Box, Window
from ngcellboost.cells.recipe import PRESETS

PIXELS = np.random.default_rng(0).integers(0, 4096, (1100, 1300), np.uint16)
BOXES = st.builds(
    lambda top, left, height, width: Box(top, left, top + height, left + width).within(*PIXELS.shape),
    st.integers(0, 1099),
    st.integers(0, 1299),
    st.integers(1, 600),
    st.integers(1, 600),
)


@given(boxes=st.lists(BOXES, min_size=2, max_size=12))
def test_a_window_gives_the_right_pixels_whatever_it_held_before(plane_of, boxes):
    window = Window(plane_of(PIXELS, 0.325, PRESETS["paper"]))
    for box in boxes:
        np.testing.assert_array_equal(window.pixels(box), PIXELS[box.slices()])
