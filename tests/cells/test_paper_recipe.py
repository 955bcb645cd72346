"""The fast path, held against the paper's recipe written out literally."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree

from ngcellboost.cells.candidates import POSITION, find_candidates
from ngcellboost.cells.recipe import PRESETS
from ngcellboost.cells.synthetic import paint_section
from ngcellboost.cells.words import FEATURE_WORDS

PAPER = PRESETS["paper"]
UM = 0.325
ROLES = ("signal", "counterstain")


def standardised(values):
    return (values - values.mean()) / values.std()


def gradients(patch):
    return standardised(
        np.stack([cv2.Sobel(patch, cv2.CV_64F, *order, ksize=5) for order in ((1, 0), (0, 1))])
    )


def literal(images, average_cell):
    """Return a row of x, y and the 40 features, in micrometres, for each candidate."""
    excess = [image - cv2.GaussianBlur(image.astype(np.float32), (401, 401), 100) for image in images]
    _, labels, boxes, centres = cv2.connectedComponentsWithStats((excess[0] > 2000).astype(np.uint8))
    labels, *excess = (np.pad(array, 100) for array in (labels, *excess))
    for label in np.flatnonzero(boxes[:, 4] <= 100_000):
        x, y = centres[label]
        patch = np.s_[int(y + 0.5) : int(y + 0.5) + 200, int(x + 0.5) : int(x + 0.5) + 200]
        mask = labels[patch] == label
        moments = cv2.moments(mask.astype(np.float32))
        row = {
            "x": x,
            "y": y,
            "area": boxes[label, 4] * UM**2,
            "height": boxes[label, 3] * UM,
            "width": boxes[label, 2] * UM,
        }
        row |= {
            k: v if k.startswith("nu") else v * UM ** (2 + int(k[-1]) + int(k[-2]))
            for k, v in moments.items()
        }
        row |= {f"hu{index}": value for index, value in enumerate(cv2.HuMoments(moments).ravel(), start=1)}
        for role, image in zip(ROLES, excess, strict=True):
            own, inside, overall = gradients(image[patch]), image[patch][mask].mean(), image[patch].mean()
            row[f"xcorr_{role}"] = (own * gradients(average_cell)).sum(axis=0).mean()
            row[f"energy_{role}"] = (np.hypot(*own) * average_cell).mean()
            row[f"contrast_{role}"] = (inside - overall) / (inside + overall)
        yield row


@pytest.fixture(scope="module")
def images():
    """Cut from inside the tissue, so that things lie on every edge, and with a size that no block divides."""
    section = paint_section(1, 3400, 2800)
    cut = np.s_[700:2203, 700:2711]
    return (3 * section.signal[cut].clip(0, 21000), section.counterstain[cut].copy())


@pytest.fixture(scope="module")
def compared(images, find):
    # Lopsided, so that a mirrored or transposed template would show.
    y, x = np.mgrid[:200, :200]
    average_cell = standardised(np.exp(-(((x - 104) / 30) ** 2) - ((y - 98) / 20) ** 2)).astype(np.float32)
    fast = find(*images, UM, PAPER, average_cells=dict.fromkeys(ROLES, average_cell))
    rows = list(literal(images, average_cell))
    return fast, {name: np.array([row[name] for row in rows]) for name in rows[0]}


def positions(columns):
    return np.c_[columns["x"], columns["y"]]


def test_there_are_forty_features_and_each_has_words(compared):
    fast, slow = compared
    assert fast.keys() - set(POSITION) == slow.keys() - set(POSITION) <= FEATURE_WORDS.keys()
    assert len(fast) - len(POSITION) == 40


def test_99_percent_of_the_candidates_are_those_of_the_literal_gaussian(compared):
    fast, slow = map(positions, compared)
    assert len(slow) > 200
    assert np.mean(KDTree(fast).query(slow)[0] < 1) >= 0.99
    assert np.mean(KDTree(slow).query(fast)[0] < 1) >= 0.99


def test_features_agree_with_the_literal_ones(compared):
    fast, slow = compared
    distances, partners = KDTree(positions(fast)).query(positions(slow))
    same_outline = distances < 1e-6
    assert same_outline.mean() > 0.6
    for name in slow:
        ours, theirs = fast[name][partners], slow[name]
        if name.startswith(("xcorr", "energy")):
            np.testing.assert_allclose(ours[same_outline], theirs[same_outline], atol=0.002, err_msg=name)
        elif name.startswith("contrast"):
            # A ratio whose denominator can be near zero magnifies the background's small error there.
            assert np.quantile(np.abs(ours - theirs)[same_outline], 0.8) < 0.02, name
        else:
            np.testing.assert_allclose(
                ours[same_outline], theirs[same_outline], rtol=1e-5, atol=1e-6, err_msg=name
            )


@pytest.mark.parametrize(("preset", "pixel_size_um"), [("paper", UM), ("default", 1.3)])
def test_skipping_blocks_changes_nothing_at_all(images, find, preset, pixel_size_um):
    recipe = PRESETS[preset].model_copy(update={"threshold_grey": 2000})
    skipped, whole = (find(*images, pixel_size_um, recipe, skipping=skipping) for skipping in (True, False))
    assert len(whole["x"]) > 100
    np.testing.assert_equal(skipped, whole)


def test_only_the_chunks_under_patches_are_read(plane_of):
    pixels = np.full((4096, 4096), 1000, np.uint16)
    pixels[2160:2190, 880:910] = 9000
    plane, places = plane_of(pixels, UM, PAPER), []
    counting = type(plane)(
        **vars(plane) | {"fill": lambda asked, arrays: places.extend(asked) or plane.fill(asked, arrays)}
    )
    found = find_candidates({"signal": counting}, PAPER, {})
    assert positions(found).tolist() == [[894.5, 2174.5]]
    assert places == [(8, 3)]


@given(
    seed=st.integers(0, 10**6), tile_blocks=st.integers(3, 40), preset=st.sampled_from(["paper", "default"])
)
def test_results_do_not_depend_on_the_tile_size(find, seed, tile_blocks, preset):
    rng = np.random.default_rng(seed)
    height, width = rng.integers(200, 600, 2)
    signal = np.zeros((height, width), np.float32)
    for _ in range(25):
        start, end = (rng.integers((width, height)).tolist() for _ in range(2))
        cv2.circle(signal, start, int(rng.integers(1, 14)), rng.uniform(3000, 9000), -1)
        if rng.random() < 0.15:
            cv2.line(signal, start, end, 5000, 2)
    signal, stain = (
        rng.poisson(500 + cv2.blur(image, (3, 3))).astype(np.uint16) for image in (signal, signal[::-1])
    )
    whole = find(signal, stain, 1.0, PRESETS[preset], tile_edge=1024)
    assert len(whole["x"])
    np.testing.assert_equal(find(signal, stain, 1.0, PRESETS[preset], tile_edge=8 * tile_blocks), whole)


def test_cells_on_tile_corners_and_image_edges_are_found_once_and_whole(find):
    pixels = np.full((1000, 1000), 800, np.uint16)
    pixels[500:524, 500:524] = pixels[:20, :30] = pixels[980:, 600:640] = 8000
    found = find(pixels, None, UM, PAPER, tile_edge=512)
    assert positions(found).tolist() == [[14.5, 9.5], [511.5, 511.5], [619.5, 989.5]]
    np.testing.assert_allclose(found["area"] / UM**2, [600, 576, 800], rtol=1e-5)
    assert np.isnan(found["xcorr_counterstain"]).all()


@pytest.mark.parametrize("tile_edge", [256, 4096])
def test_what_is_too_large_or_too_long_for_a_cell_is_dropped(find, tile_edge):
    pixels = np.zeros((1400, 2000), np.uint16)
    pixels[100:430, 100:430] = pixels[900:903, 100:1900] = pixels[1200:1203, 100:1100] = 60000
    assert positions(find(pixels, None, UM, PAPER, tile_edge)).tolist() == [[599.5, 1201]]
