"""Structures in a real thionin section and in a fluorescent-looking copy, and somata in real Nissl tiles.

Usage: python benchmarks/structures_real.py

Each half of a structure and its surround predicts the other half. Their tiles' centres are at least a tile
apart, and no tile touches a painted pixel. A half is segmented with the painted pixels and the whole other
half masked, so no feature reaches past the middle of the gap. Only the shape space and the grey levels,
which see no outline, are shared.
"""

from pathlib import Path

import cv2
import numpy as np
import shapely
import tifffile
from measuring import report, scratch, shared
from scipy import ndimage

from ngcellboost.cells.pairing import match_points
from ngcellboost.formats.outlines import read_outlines
from ngcellboost.project.names import COUNTERSTAIN
from ngcellboost.project.pixels import StoredImage
from ngcellboost.project.structures import section_grid
from ngcellboost.structures.classifier import can_train, train_classifier
from ngcellboost.structures.examples import INSIDE, SURROUND, Examples
from ngcellboost.structures.grid import SURROUND_UM, TILE_UM
from ngcellboost.structures.patches import Measured
from ngcellboost.structures.regional import PROPERTY_OF_VALUE, Population, Scale, is_blank
from ngcellboost.structures.sections import RECIPE, Counterstain
from ngcellboost.structures.shape_space import LEARNED, learn_space
from ngcellboost.structures.validation import GAP, Cut, block_numbers, bootstrap_aucs, roc_auc
from ngcellboost.workflows.add import add_brain

THIONIN_UM, NISSL_UM = 1.75, 0.346
TOO_SMALL = "RMC"


def added(root, name, source, pixel_size_um):
    options = {"pixel_size_um": pixel_size_um, "section_spacing_um": "none"}
    return add_brain(root / "project", name, {COUNTERSTAIN: source}, **options).brain(name)


def painted_over():
    """Return the painted pixels, exactly, as a polygon."""
    mask = cv2.imread(str(shared("data/brainstem-thionin/painted-over.png")), cv2.IMREAD_GRAYSCALE) > 0
    y, x = np.nonzero(np.diff(mask, prepend=False, append=False))
    return shapely.union_all(shapely.box(x[::2] - 0.5, y[::2] - 0.5, x[1::2] - 0.5, y[::2] + 0.5)).simplify(0)


def fluorescent_copy(path):
    grey = cv2.imread(str(shared("data/brainstem-thionin/section.png")), cv2.IMREAD_GRAYSCALE)
    photons = 30 + 1500 * (1 - grey / 255) ** 1.6
    rng = np.random.default_rng(0)
    tifffile.imwrite(
        path, (400 + 20 * rng.poisson(photons) + rng.normal(0, 60, grey.shape)).astype(np.uint16)
    )
    return path


class Section:
    def __init__(self, brain, painted, reference=None):
        (self.number,) = brain.sections
        self.plane = StoredImage.of(brain, COUNTERSTAIN, self.number).plane(RECIPE)
        self.grid, self.painted = section_grid(brain, self.number), painted
        self.levels = Counterstain(self.plane, THIONIN_UM, painted).levels()
        self.space = learn_space(self.somata(painted))
        self.scale = Scale.of(self.space, (reference or self).space)

    def somata(self, excluded):
        return Measured.joined(list(Counterstain(self.plane, THIONIN_UM, excluded).somata(self.levels)))

    def half(self, polygon, side):
        cut = Cut.across(polygon)
        along, across = 1e4 * cut.axis * (-1 if side else 1), 1e4 * cut.axis[::-1] * (1, -1)
        other = shapely.Polygon(cut.origin + np.array([across, -across, along - across, along + across]))
        somata = self.somata(excluded := self.painted | other)
        features = self.scale.aligned(self.space.features(somata))
        population = Population(self.grid, somata.xy, features, self.scale, excluded)
        tiles = np.setdiff1d(self.grid.within(polygon, SURROUND_UM), self.grid.overlaps(self.painted)[0])
        tiles = tiles[
            cut.distances(self.grid.centres(tiles)) * THIONIN_UM * (1 if side else -1) > TILE_UM / 2
        ]
        kinds = np.where(np.isin(tiles, self.grid.claimed(polygon)), INSIDE, SURROUND)
        return Examples(population.of_tiles(tiles), kinds, np.ones(len(tiles)), self.grid.centres(tiles))


def thionin(root):
    painted = painted_over()
    original = Section(
        added(root, "thionin", shared("data/brainstem-thionin/section.png"), THIONIN_UM), painted
    )
    copy = Section(added(root, "copy", fluorescent_copy(root / "copy.tif"), THIONIN_UM), painted, original)
    rows, draws, pooled, wide = [], [], [], []
    for outline in read_outlines(shared("data/brainstem-thionin/outlines.geojson"), [original.number]):
        if outline.name == TOO_SMALL:
            continue
        halves = [original.half(outline.polygon, side) for side in (0, 1)]
        both = []
        for side, tested in enumerate(halves):
            classifier = train_classifier(halves[1 - side])
            hand_made = train_classifier(halves[1 - side], len(LEARNED) <= PROPERTY_OF_VALUE)
            scores, copied = classifier.margins(tested.values), copy.half(outline.polygon, side)
            both.append(scores)
            tissue = ~is_blank(tested.values.T)
            rows.append(
                (
                    roc_auc(scores, tested.inside),
                    roc_auc(classifier.margins(copied.values), copied.inside),
                    roc_auc(hand_made.margins(tested.values), tested.inside),
                    roc_auc(scores[tissue], tested.inside[tissue]),
                )
            )
            blocks = block_numbers(tested.centres * THIONIN_UM, np.zeros(len(scores)))
            draws.append(bootstrap_aucs(scores, tested.inside, blocks, tested.weights, 500))
        pooled.append(roc_auc(np.concatenate(both), Examples.joined(halves).inside))
        cut = Cut.across(outline.polygon)
        apart = [half.take(cut.halves(half.centres, THIONIN_UM) != GAP) for half in halves]
        if all(map(can_train, apart)):
            wide += [
                roc_auc(train_classifier(a).margins(b.values), b.inside) for a, b in (apart, apart[::-1])
            ]
        tiles = " and ".join(str(half.inside.sum()) for half in halves)
        note = f"halves {rows[-2][0]:.3f} and {rows[-1][0]:.3f}, with {tiles} overlapping tiles inside"
        report(f"  {outline.name}", (rows[-2][0] + rows[-1][0]) / 2, note=note)
    auc, copied, hand_made, on_tissue = np.mean(rows, axis=0)
    rng = np.random.default_rng(0)
    low, high = np.quantile(np.mean([rng.choice(one, 2000) for one in draws], axis=0), [0.025, 0.975])
    report("Thionin: mean AUC", auc, at_least=0.92, note=f"95% block bootstrap {low:.3f} to {high:.3f}")
    report("  with both halves' scores pooled into one curve", np.mean(pooled))
    note = f"the {len(wide) // 2} structures that still have tiles"
    report("  with a gap that holds whole neighbourhoods, 200 um or more", np.mean(wide), note=note)
    report("  without the tiles of bare glass", on_tissue)
    report("  with the hand-made features alone", hand_made)
    report(
        "Fluorescent copy, not retrained: fall in AUC", auc - copied, at_most=0.03, note=f"to {copied:.3f}"
    )


def nissl(root):
    brain, counts = added(root, "nissl", shared("data/nissl-rat/images"), NISSL_UM), {}
    for number in brain.sections:
        section = Counterstain(StoredImage.of(brain, COUNTERSTAIN, number).plane(RECIPE), NISSL_UM)
        found = Measured.joined(list(section.somata(section.levels()))).xy
        masks = tifffile.imread(shared(f"data/nissl-rat/masks/{number}.tif"))
        truth = np.array(ndimage.center_of_mass(masks > 0, masks, np.unique(masks)[1:]))[:, ::-1]
        counts[number] = (match_points(truth, found, 6 / NISSL_UM) >= 0).sum(), len(found), len(truth)
    for title, numbers, target in (
        ("Nissl: F1 of somata within 6 um, all six tiles", counts, 0.77),
        ("  tiles 1, 3 and 5, on which the segmentation was chosen", (1, 3, 5), None),
        ("  tiles 2, 4 and 6, held out", (2, 4, 6), 0.77),
    ):
        right, found, true = np.sum([counts[number] for number in numbers], axis=0)
        note = f"precision {right / found:.2f}, recall {right / true:.2f}"
        report(title, 2 * right / (found + true), at_least=target, note=note)


if __name__ == "__main__":
    with scratch() as folder:
        thionin(Path(folder))
        nissl(Path(folder))
