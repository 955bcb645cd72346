"""The recipe for somata and their features, written plainly: the whole section at once, then cell by cell.

It shares only its constants with the product, and is the reference for the tests and for speed.
"""

import cv2
import numpy as np
from scipy import ndimage

from ngcellboost.structures import patches, somata


def blur(image, sigma):
    edge = 2 * int(np.ceil(2.5 * sigma)) + 1
    return cv2.GaussianBlur(image, (edge, edge), sigma)


def roots(parents):
    while not np.array_equal(parents, grandparents := parents[parents]):
        parents = grandparents
    return parents


def hills(relief):
    """Number the pixels by the peak that they climb to, after joining peaks over high passes."""
    height, width = np.pad(relief, 1).ravel(), relief.shape[1] + 2
    inside = np.flatnonzero(height)
    steps = np.array([width + 1, width, width - 1, 1, 0, -1, 1 - width, -width, -1 - width])
    up = np.arange(len(height))
    up[inside] += steps[height[inside[:, None] + steps].argmax(axis=1)]
    up = roots(up)
    a, b = np.repeat(inside, 4), (inside[:, None] + steps[3::-1]).ravel()
    level = np.minimum(height[a], height[b])
    high = (up[a] != up[b]) & (level > somata.SADDLE * np.minimum(height[up[a]], height[up[b]])) & (level > 0)
    joins, best = up.copy(), {}
    for one, other, at in zip(up[a[high]], up[b[high]], level[high], strict=True):
        lower, higher = sorted((one, other), key=lambda peak: (height[peak], peak))
        if at > best.get(lower, 0):
            joins[lower], best[lower] = higher, at
    labels = np.zeros(len(height), np.int32)
    labels[inside] = 1 + np.unique(roots(joins)[inside], return_inverse=True)[1]
    return labels.reshape(-1, width)[1:-1, 1:-1]


def plain_somata(pixels, um, levels, space=None):
    """Return x and y, the hand-made features, the patches and, given a shape space, the learned features."""
    edge = 2 * round((somata.BACKGROUND_UM / um - 1) / 2) + 1
    smooth = blur(pixels.astype(np.float32), max(somata.SMOOTH_UM / um, 0.6))
    excess = smooth - cv2.morphologyEx(smooth, cv2.MORPH_OPEN, np.ones((edge, edge), np.uint8))
    threshold = 0.6 * cv2.blur(excess, (edge, edge)) + 0.03 * levels.typical
    inside = (excess > threshold).astype(np.uint8)
    depth = np.minimum(cv2.distanceTransform(inside, cv2.DIST_L2, cv2.DIST_MASK_5), 12 / um)
    labels = hills(
        blur(np.maximum(excess - 0.5 * threshold, 0) ** 1.5 * depth, somata.RELIEF_UM / um) * inside
    )
    rows = []
    for number, box in enumerate(ndimage.find_objects(labels), 1):
        cell = excess[box].astype(float) * (labels[box] == number)
        faint = cell.max() < levels.faintest or cell.sum() * um**2 < somata.SMALLEST_UM2 * levels.typical
        if not faint and (max(cell.shape) - 1) * um < somata.LONGEST_UM:
            centre, features, patch = describe(
                cell * (cell >= somata.OUTLINE * cell.max()), um, levels.typical
            )
            rows.append(
                (
                    centre + np.array([box[1].start, box[0].start]),
                    features,
                    patch,
                    space and embed(patch, space),
                )
            )
    return [np.array(column) for column in zip(*rows, strict=True)]


def describe(cell, um, typical):
    y, x = np.nonzero(cell)
    weights = cell[y, x]
    centre = np.array([x @ weights, y @ weights]) / weights.sum()
    offsets = np.c_[x, y] - centre
    covariance = offsets.T * weights @ offsets / weights.sum() + np.eye(2) / 12
    (short, long), vectors = np.linalg.eigh(covariance)
    pitch = max(2 * patches.SPREADS * np.sqrt(long + short) / patches.EDGE, patches.FINEST_PITCH_UM / um)
    along, across = (axis * (-1 if (offsets @ axis) ** 3 @ weights < 0 else 1) for axis in vectors.T[::-1])
    v, u = pitch * (np.indices((patches.EDGE, patches.EDGE)).reshape(2, -1, 1) - (patches.EDGE - 1) / 2)
    patch = ndimage.map_coordinates(
        cell, (centre + u * along + v * across).T[::-1], order=1, mode="grid-constant"
    )
    width, height = (np.ptp(x) + 1) * um, (np.ptp(y) + 1) * um
    features = (
        width,
        height,
        len(x) * um**2,
        next(size for size in patches.PADDED_SIZES_UM if max(width, height) <= size),
        (90 - np.degrees(np.arctan2(along[1], along[0]))) % 180 - 90,
        (long - short) / (long + short),
        np.sqrt(long) * um,
        np.sqrt(short) * um,
        weights.mean() / typical,
        weights.std() / typical,
    )
    return centre, features, patch / np.linalg.norm(patch)


def embed(patch, space):
    code = (patch.astype(np.float32) - space.mean) @ space.basis
    sums = np.exp(-np.square(space.centres - code).sum(axis=1) / space.bandwidth) @ space.extension
    return sums[:-1] / sums[-1]
