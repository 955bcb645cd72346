import cv2
import numpy as np
import pytest

from ngcellboost.cells import appearance, candidates
from ngcellboost.cells.candidates import POSITION, TooManyCandidatesError
from ngcellboost.cells.recipe import PRESETS
from ngcellboost.cells.words import FEATURE_WORDS

DEFAULT = PRESETS["default"]


def photographed(scene, noise=20, seed=0):
    blurred = cv2.GaussianBlur(scene.astype(np.float32), (0, 0), 1)
    return (
        (500 + blurred + np.random.default_rng(seed).normal(0, noise, scene.shape))
        .clip(0, 65535)
        .astype(np.uint16)
    )


def discs(*circles, shape=(300, 300)):
    scene = np.zeros(shape, np.float32)
    for x, y, radius, brightness in circles:
        cv2.circle(scene, (x, y), radius, brightness, -1)
    return scene


def near(found, x, y, reach):
    return np.flatnonzero(np.hypot(found["x"] - x, found["y"] - y) <= reach)


def test_a_cell_no_brighter_than_the_noise_is_found(find):
    found = find(photographed(discs((150, 140, 5, 20))), None, 1.0, DEFAULT)
    assert len(near(found, 150, 140, 4)) == 1
    assert found.keys() - set(POSITION) == FEATURE_WORDS.keys()


def test_touching_cells_are_split(find):
    found = find(photographed(discs((100, 100, 5, 900), (111, 100, 5, 700))), None, 1.0, DEFAULT)
    assert [len(near(found, x, 100, 3)) for x in (100, 111)] == [1, 1]


@pytest.mark.parametrize("radius", [6, 10, 15])
@pytest.mark.parametrize("brightness", [2000, 200_000])
def test_a_large_neuron_with_dendrites_is_one_candidate_even_if_saturated(find, radius, brightness):
    scene = discs()
    for end in ((210, 160), (100, 110), (140, 215)):
        cv2.line(scene, (150, 150), end, min(0.4 * brightness, 30000), 1)
    found = find(photographed(np.maximum(scene, discs((150, 150, radius, brightness)))), None, 1.0, DEFAULT)
    (soma,) = near(found, 150, 150, radius)
    assert np.hypot(found["x"][soma] - 150, found["y"][soma] - 150) < 2
    assert found["radius_px"][soma] == pytest.approx(radius, abs=2)


def test_a_cell_cut_by_the_edge_is_kept(find):
    found = find(photographed(discs((0, 100, 6, 900), (299, 299, 6, 900))), None, 1.0, DEFAULT)
    assert (len(near(found, 0, 100, 4)), len(near(found, 299, 299, 4))) == (1, 1)


def test_gain_and_bit_depth_change_no_feature(find):
    image = photographed(discs((80, 80, 6, 900), (200, 150, 4, 300)))
    plain, scaled = (
        find(pixels, pixels, 1.0, DEFAULT) for pixels in (image, image.astype(np.float32) / 4096)
    )
    for name in (*POSITION, *appearance.MEASURED, *appearance.SOCIAL):
        np.testing.assert_allclose(scaled[name], plain[name], rtol=1e-3, atol=1e-3, err_msg=name)


def test_the_counterstain_tells_a_neuron_from_an_impostor(find):
    signal, stain = discs((80, 80, 8, 900), (200, 200, 8, 900)), discs((80, 80, 8, 600))
    found = find(photographed(signal), photographed(stain, seed=1), 1.0, DEFAULT)
    neuron, impostor = (found["stain_match"][near(found, at, at, 3)[0]] for at in (80, 200))
    assert neuron > 0.9 > 0.3 > impostor


def test_bare_glass_does_not_set_the_noise_of_the_tissue(find):
    image = photographed(discs(shape=(1000, 1000)), noise=2)
    image[300:700, 300:700] = photographed(np.full((400, 400), 1000), noise=40)
    found = find(image, None, 1.0, DEFAULT)
    assert len(near(found, 500, 500, 150)) < 40


@pytest.mark.parametrize("shape", [(1, 1), (2, 700), (5, 3), (300, 300)])
@pytest.mark.parametrize("level", [0, 65535])
@pytest.mark.parametrize("preset", PRESETS)
def test_blank_and_tiny_sections_have_no_candidates(find, shape, level, preset):
    image = np.full(shape, level, np.uint16)
    assert len(find(image, image, 1.0, PRESETS[preset])["x"]) == 0


def test_a_section_of_noise_is_refused_before_it_fills_the_memory(find, monkeypatch):
    monkeypatch.setattr(candidates, "MOST_CANDIDATES", 1000)
    with pytest.raises(TooManyCandidatesError):
        find(photographed(discs(), noise=3000), None, 1.0, PRESETS["paper"])
