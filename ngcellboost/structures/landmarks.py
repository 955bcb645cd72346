"""Structures' centres as landmarks, and the affine transform that they give between two brains."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy.sparse.csgraph import connected_components
from shapely.geometry.base import BaseGeometry

Points = NDArray[np.float64]
BRIDGED_UM = 300.0
"""Outlines that overlap in sections this far apart are of one body."""
FLAT = 0.1
"""Landmarks that are this much thinner in one direction than in another say nothing about that direction."""


def centres(outlines: Mapping[int, BaseGeometry], voxel_size_um: tuple[float, float, float]) -> Points:
    """Return x, y and section of the centre of a structure, or of each of a pair, in order along their line.

    A body with under a quarter of the largest one's volume is a stray, and is left out.
    """
    parts, index = shapely.get_parts(list(outlines.values()), return_index=True)
    sections, areas = np.array(list(outlines))[index], shapely.area(parts)
    apart = np.abs(sections - sections[:, None])
    # Outlines may have been drawn in every tenth section only.
    usual = np.median(np.diff(np.unique(sections))) if len(outlines) > 2 else 1
    near = apart <= max(BRIDGED_UM / voxel_size_um[2], 1.5 * usual)
    _, bodies = connected_components(near & shapely.intersects(parts, parts[:, None]))
    volumes = np.bincount(bodies, areas)
    points = np.c_[shapely.get_coordinates(shapely.centroid(parts)), sections]
    found = np.array(
        [
            np.average(points[bodies == body], axis=0, weights=areas[bodies == body])
            for body in np.argsort(-volumes)[:2]
            if volumes[body] >= volumes.max() / 4
        ]
    )
    return found[np.argsort(found[:, np.argmax(np.ptp(found, axis=0) * voxel_size_um)])]


class Transform(NamedTuple):
    matrix: Points
    """3 x 4: it takes (x, y, z, 1) to (x, y, z)."""
    in_plane: bool
    """The landmarks lie nearly in one section, so z is only shifted."""
    residuals: Points
    """Each landmark's target minus its image."""
    left_out: Points
    """How far each is missed by a fit to the others; NaN if the others do not determine one."""


def fit_transform(source: Points, target: Points) -> Transform | None:
    """Return the least-squares affine map between rows of x, y and z, or None if they do not determine one."""
    if len(source) < 3:
        return None
    axes = next((n for n in (3, 2) if len(source) > n and not _flat(source[:, :n])), None)
    if axes is None:
        return None
    matrix = np.eye(3, 4)
    matrix[2, 3] = (target - source)[:, 2].mean()
    design = np.c_[source[:, :axes], np.ones(len(source))]
    inverse = np.linalg.pinv(design)
    matrix[:axes, [*range(axes), 3]] = (inverse @ target[:, :axes]).T
    residuals = target - source @ matrix[:, :3].T - matrix[:, 3]
    # A least-squares fit without one point misses it by its residual over one minus its leverage.
    leverage = np.full(source.shape, 1 / len(source))
    leverage[:, :axes] = np.diag(design @ inverse)[:, None]
    left_out = np.linalg.norm(residuals / np.where(leverage < 1 - 1e-9, 1 - leverage, np.nan), axis=1)
    return Transform(matrix, axes == 2, residuals, left_out)


def _flat(points: Points) -> bool:
    spreads = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)
    return bool(spreads[-1] <= FLAT * spreads[0])
