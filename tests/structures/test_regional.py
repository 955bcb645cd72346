import numpy as np
import pytest
import shapely
import xgboost
from sklearn.metrics import roc_auc_score

from ngcellboost.structures.classifier import PROBABILITIES, joined_forest, probability_maps, train_classifier
from ngcellboost.structures.examples import DISPUTED, FAR, Claims, draw_examples
from ngcellboost.structures.explanations import RANKS, ROTATION, Explanation, Profile
from ngcellboost.structures.grid import Grid
from ngcellboost.structures.landmarks import centres, fit_transform
from ngcellboost.structures.proposals import propose
from ngcellboost.structures.regional import AREA, OWN_VALUES, PROPERTIES, Population, Scale
from ngcellboost.structures.validation import Cut, bootstrap_aucs, placements, roc_auc, section_folds

UM = 1.3
GRID = Grid(900, 700, UM)
FOLD = shapely.Polygon([(300, 100), (700, 180), (690, 230), (310, 160)])
NOTHING = shapely.Polygon()


@pytest.fixture(scope="module")
def somata(measured, space):
    kept = measured.take(~shapely.contains_xy(FOLD, *measured.xy.T))
    return Population(GRID, kept.xy, space.features(kept), Scale.of(space, space), FOLD)


def square(centre, edge_um):
    return shapely.box(*(centre - edge_um / UM / 2), *(centre + edge_um / UM / 2))


def test_a_polygon_has_the_papers_1982_values(somata):
    disc = shapely.Point(400, 450).buffer(120)
    features, values = somata.features[somata.inside(disc)], somata.of_polygon(disc)
    cdfs = (features[:, :, None] <= somata.scale.thresholds).mean(axis=0)
    area_um2 = disc.area * UM**2
    wanted = np.r_[cdfs.T.ravel(), len(features) / area_um2 * 1e6, features[:, AREA].sum() / area_um2]
    assert len(values) == OWN_VALUES == 1982
    np.testing.assert_allclose(values, wanted, rtol=1e-5)


def test_tiles_equal_their_squares_also_at_edges_between_blocks_and_beside_excluded_tissue(somata):
    rows, columns = GRID.shape
    tiles = np.r_[0, rows * columns - 1, 31 * columns + 31, 32 * columns + 32, GRID.nearest(500, 130)]
    tiles = np.r_[tiles, np.random.default_rng(0).integers(rows * columns, size=20)]
    for centre, values in zip(GRID.centres(tiles), somata.of_tiles(tiles), strict=True):
        own, wide = (somata.of_polygon(square(centre, edge)) for edge in (100, 200))
        wanted = np.r_[own, wide[:-2].reshape(99, 20)[9::10].ravel(), wide[-2:]]
        np.testing.assert_allclose(values, wanted, rtol=1e-4)


def test_a_tile_is_inside_if_over_half_is_and_a_tiny_outline_still_has_tiles():
    disc, everywhere = shapely.Point(400, 300).buffer(110), np.arange(np.prod(GRID.shape))
    shares = np.array([(square(c, 100) & disc).area / (100 / UM) ** 2 for c in GRID.centres(everywhere)])
    assert GRID.claimed(disc).tolist() == np.flatnonzero(shares > 0.5).tolist()
    speck = shapely.Point(700, 600).buffer(8)
    extra = np.setdiff1d(GRID.claimed(disc | speck), GRID.claimed(disc))
    assert len(extra) > 0
    assert all(square(centre, 100).intersects(speck) for centre in GRID.centres(extra))


def test_only_a_drawn_outline_speaks_for_the_rest_of_its_section(somata):
    corner, wrong = shapely.box(0, 500, 150, 700), shapely.box(750, 300, 880, 450)
    found = draw_examples(
        somata, {"drawn": Claims(corner, NOTHING, True), "judged": Claims(corner, wrong, False)}
    )
    assert FAR in found["drawn"].kinds
    assert set(found["judged"].kinds) == {0, 1, DISPUTED}
    assert not any(square(centre, 99).intersects(FOLD) for centre in found["drawn"].centres)


def test_maps_are_xgboosts_own_predictions(somata, painted):
    claims = {one.name: Claims(one.polygon, NOTHING, True, 0.1) for one in painted[1].outlines[:2]}
    classifiers = [train_classifier(examples) for examples in draw_examples(somata, claims).values()]
    values = somata.of_tiles(np.arange(np.prod(GRID.shape)))
    for classifier, levels in zip(
        classifiers, probability_maps(somata, joined_forest(classifiers)), strict=True
    ):
        wanted = xgboost.Booster(model_file=bytearray(classifier.model)).inplace_predict(
            values[:, classifier.columns]
        )
        np.testing.assert_allclose(PROBABILITIES[levels.ravel()], wanted, atol=0.009)


def test_proposals_follow_the_map_and_leave_out_specks():
    disc = shapely.Point(300, 300).buffer(120)
    levels = np.full(GRID.shape, 20, np.uint8)
    levels.ravel()[GRID.within(disc | shapely.Point(700, 500).buffer(35))] = 235
    ((polygon, probability),) = propose(levels, GRID, 20_000, 2)
    assert (polygon & disc).area / (polygon | disc).area > 0.88
    assert polygon.centroid.distance(disc.centroid) < 4
    assert probability > 0.9


def test_a_range_of_angles_wraps_round_the_vertical(space):
    def profile(ranks):
        return Profile(np.tile(ranks, (20, 1)), np.ones(len(space.centres)), np.ones(2))

    upright = np.isin(np.arange(RANKS), np.r_[:10, 90:100]) * 1.0
    thresholds = np.tile(np.linspace(-90, 90, 101)[1:-1], (20, 1))
    weights = np.eye(len(PROPERTIES))[ROTATION]
    (reason,) = Explanation(
        profile(upright), profile(np.ones(RANKS)), None, thresholds, space, weights
    ).reasons()
    assert reason.sentence == "Cells tilted between 72 and 108 degrees: 100% inside, 20% in the surround"


@pytest.mark.parametrize("degrees", [0, 30, 45, 100])
def test_the_neighbourhoods_of_two_halves_never_meet(degrees):
    shape = shapely.affinity.rotate(shapely.box(150, 280, 750, 420), degrees)
    points = GRID.centres(GRID.within(shape, 100))
    halves = Cut.across(shape).halves(points, UM)
    apart = np.abs(points[halves == 0][:, None] - points[halves == 1]).max(axis=2) * UM
    assert 200 <= apart.min() < 260


def test_brains_are_held_out_before_sections_and_sections_in_runs():
    assert section_folds([("a", 1), ("a", 2), ("b", 1)]) == ("brains", [0, 0, 1])
    assert section_folds([("a", n) for n in range(6)]) == ("sections", [0, 0, 1, 1, 2, 2])
    assert section_folds([("a", 4)])[0] == "blocks"


def test_auc_is_scikit_learns_and_copies_of_a_tile_do_not_narrow_its_interval():
    rng = np.random.default_rng(0)
    inside, weights = rng.random(60) < 0.4, rng.uniform(1, 3, 60)
    scores = (inside + rng.normal(size=60)).round(1)
    assert roc_auc(scores, inside, weights) == pytest.approx(
        roc_auc_score(inside, scores, sample_weight=weights)
    )
    assert roc_auc(placements(scores, inside, weights), inside) == pytest.approx(roc_auc(scores, inside))
    arrays = scores, inside, np.arange(60), weights
    np.testing.assert_allclose(bootstrap_aucs(*(a.repeat(9) for a in arrays)), bootstrap_aucs(*arrays))


def test_a_pair_has_two_centres_whichever_way_it_was_cut_and_strays_have_none():
    left, right, stray = (shapely.Point(x, 100).buffer(r) for x, r in ((100, 50), (900, 60), (500, 10)))
    coronal = centres({1: left | right, 2: left | right | stray}, (1, 1, 20))
    np.testing.assert_allclose(coronal, [[100, 100, 1.5], [900, 100, 1.5]], atol=1e-6)
    sagittal = centres(dict.fromkeys((10, 11, 12, 200, 201, 202), left), (1, 1, 20))
    assert sagittal[:, 2] == pytest.approx([11, 201])


def test_the_transform_is_recovered_and_says_what_the_landmarks_cannot_tell():
    rng = np.random.default_rng(0)
    source, matrix = rng.uniform(0, 5000, (8, 3)), np.eye(3, 4) + rng.normal(0, 0.1, (3, 4))
    target = source @ matrix[:, :3].T + matrix[:, 3]
    np.testing.assert_allclose(fit_transform(source, target).matrix, matrix, atol=1e-6)
    target[0, 0] += 100
    assert fit_transform(source, target).left_out[0] == pytest.approx(100)
    assert np.isnan(fit_transform(source[:4], target[:4]).left_out).all()
    assert fit_transform(source * (1, 1, 0.001), target).in_plane
    assert fit_transform(source[:, :1] * (1, 1, 1), target) is None
