import cv2
import numpy as np
import pytest
import shapely

from benchmarks.structures_plain import plain_somata
from ngcellboost.cells.pairing import match_points
from ngcellboost.project.pixels import StoredImage
from ngcellboost.structures.patches import HAND_MADE, Measured, measure
from ngcellboost.structures.sections import RECIPE, Counterstain
from ngcellboost.structures.shape_space import align, learn_space
from ngcellboost.structures.somata import Levels, noise_of, segment

UM = 1.3


def in_order(xy, *others):
    order = np.lexsort(xy.round(2).T)
    return [array[order] for array in (xy, *others)]


def section_of(project, name, excluded=None):
    brain = project.brain(name)
    return Counterstain(StoredImage.of(brain, "counterstain", 1).plane(RECIPE), brain.pixel_size_um, excluded)


def test_most_painted_cells_are_found_and_nothing_else(painted, measured):
    found = (match_points(painted[1].centres, measured.xy, 6 / UM) >= 0).sum()
    assert found > 0.85 * len(painted[1].centres)
    assert found > 0.98 * len(measured.xy)


def test_features_equal_those_of_the_plain_recipe(painted, measured, space):
    xy, hand_made, patches, learned = in_order(*plain_somata(painted[0], UM, painted[2], space))
    ours = in_order(*measured, space.embed(measured.patches))
    for got, wanted in zip(ours, (xy, hand_made, patches, learned), strict=True):
        np.testing.assert_allclose(got, wanted, rtol=1e-3, atol=2e-3)


def test_pieces_leave_no_trace_and_positions_are_in_full_resolution(painted, measured, add_images, tmp_path):
    fine = painted[0].repeat(2, axis=0).repeat(2, axis=1)
    section = section_of(add_images(tmp_path, "b", {1: fine}, UM / 2), "b")
    xy, hand_made, _ = in_order(*Measured.joined(list(section.somata(painted[2], piece=250))))
    rows = match_points(2 * measured.xy + 0.5, xy, 0.01)
    assert len(xy) == len(rows) == (rows >= 0).sum()
    np.testing.assert_allclose(hand_made[rows], measured.hand_made, rtol=1e-3, atol=1e-2)


def test_excluded_pixels_have_no_say(painted, add_images, tmp_path):
    spoiled = painted[0].copy()
    spoiled[200:260, 100:500] = np.random.default_rng(0).integers(0, 60000, (60, 400))
    fold, results = shapely.box(99.5, 199.5, 499.5, 259.5), []
    for name, image in (("clean", painted[0]), ("spoiled", spoiled)):
        section = section_of(add_images(tmp_path, name, {1: image}), name, fold)
        results.append(Measured.joined(list(section.somata(painted[2]))))
    np.testing.assert_array_equal(results[0].hand_made, results[1].hand_made)
    assert not shapely.contains_xy(fold, *results[1].xy.T).any()


@pytest.mark.parametrize("degrees", [-60, 0, 35, 80])
def test_rotation_is_anticlockwise_as_seen_and_the_patch_does_not_turn_with_it(degrees):
    def one(degrees):
        image = cv2.ellipse(np.zeros((120, 120), np.float32), ((60, 60), (24, 12), -degrees), 100, -1)
        return measure(segment(image, 1.0, Levels(100, 0)), 1.0, 100)

    turned = one(degrees)
    features = dict(zip(HAND_MADE, turned.hand_made.T, strict=True))
    assert features["rotation_degrees"] == pytest.approx([degrees], abs=3)
    assert features["area_um2"] == pytest.approx([np.pi * 12.5 * 6.5], rel=0.12)
    assert turned.patches[0] @ one(10).patches[0] > 0.98


def test_touching_cells_are_parted_and_noise_makes_none():
    image = np.random.default_rng(0).normal(500, 20, (400, 400)).astype(np.float32)
    levels = Levels(1e-6, noise_of(image, 1.0))
    assert segment(image, 1.0, levels).somata == 0
    for x in (100, 113):
        cv2.circle(image, (x, 100), 7, 1500, -1)
    assert segment(image, 1.0, Levels(1000, levels.noise)).somata == 2


def test_alignment_undoes_the_whims_of_another_sample(measured, space):
    other = learn_space(measured.take(slice(None, None, 2)))
    wanted, unaligned = space.embed(measured.patches), other.embed(measured.patches)
    error = np.square(align(other, space).apply(unaligned) - wanted).mean()
    assert error < 0.3 * wanted.var(axis=0).mean()
    assert error < 0.25 * np.square(unaligned - wanted).mean()
    np.testing.assert_allclose(align(space, space).matrix, np.eye(10), atol=1e-3)
