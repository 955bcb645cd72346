"""Pair labels with candidates one to one, by position, so that labels outlive a segmentation.

Points are rows of x, y and radius, in one unit. A mark, which judged no candidate, has a radius of NaN.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import min_weight_full_bipartite_matching
from scipy.spatial import KDTree

Points = NDArray[np.float64]
Rows = NDArray[np.intp]
EXACT = 0.02
LIKE_SIZE = 1.6
"""Two outlines whose radii differ by more than this factor are of different things."""


def close_pairs(a: Points, b: Points, reach: float) -> tuple[Rows, Rows, NDArray[np.float64]]:
    """Return the rows of `a` and of `b` that lie within `reach`, and their distances."""
    # Each tree is asked once, so one that is quick to build beats a balanced one.
    first, second = (KDTree(points[:, :2], balanced_tree=False, compact_nodes=False) for points in (a, b))
    pairs = first.sparse_distance_matrix(second, reach, output_type="ndarray")
    return pairs["i"], pairs["j"], pairs["v"]


def one_to_one(count: int, rows: Rows, columns: Rows, costs: NDArray[np.float64]) -> Rows:
    """Return each of `count` rows' column, or -1: as many pairs as there can be, and the cheapest such."""
    partners = np.full(count, -1, np.intp)
    alone = (np.bincount(rows)[rows] == 1) & (np.bincount(columns)[columns] == 1)
    partners[rows[alone]] = columns[alone]
    if alone.all():
        return partners
    (row_ids, rows), (column_ids, columns) = (
        np.unique(v[~alone], return_inverse=True) for v in (rows, columns)
    )
    # Every row also gets a dear column of its own, which stands for having no partner.
    spare = np.arange(len(row_ids))
    weights = np.concatenate([1 + costs[~alone], np.full(len(spare), 10 * (1 + costs.max()))])
    places = np.r_[rows, spare].astype(np.int32), np.r_[columns, len(column_ids) + spare].astype(np.int32)
    rows, columns = min_weight_full_bipartite_matching(coo_array((weights, places)).tocsr())
    real = columns < len(column_ids)
    partners[row_ids[rows[real]]] = column_ids[columns[real]]
    return partners


def match_points(a: Points, b: Points, reach: float) -> Rows:
    """Return, for each point of `a`, its partner in `b` within `reach`, or -1."""
    rows, columns, distances = close_pairs(a, b, reach)
    return one_to_one(len(a), rows, columns, distances / reach)


def pair_labels(labels: Points, is_cell: NDArray[np.bool_], candidates: Points, cell_radius: float) -> Rows:
    """Return the candidate of each of one annotator's labels, or -1.

    The candidates may have a fourth column, of strength. A mark within reach of two then takes the stronger.
    """
    rows, columns, distances = close_pairs(labels, candidates, 2 * cell_radius)
    judged, size = labels[rows, 2], np.nan_to_num(candidates[columns, 2], nan=cell_radius)
    unlike = np.abs(np.log(size / np.nan_to_num(judged, nan=cell_radius)))
    # A large cell may be marked well off its centre.
    reach = np.maximum(cell_radius, size)
    # A verdict against something holds only for that thing: not for a cell split from it, or lying beside it.
    against = ~is_cell[rows] & ~np.isnan(judged)
    same_thing = (unlike <= np.log(LIKE_SIZE)) & (distances <= _same_place(judged, cell_radius))
    allowed = (distances <= reach) & (same_thing | ~against)
    # A verdict on this very candidate must not be pushed aside to make room for another label.
    exact = allowed & (distances < EXACT) & (unlike < EXACT) & ~np.isnan(judged)
    allowed &= exact | ~(np.isin(rows, rows[exact]) | np.isin(columns, columns[exact]))
    costs = distances / cell_radius + unlike / 2
    if candidates.shape[1] > 3 and len(columns):
        strength = np.log(np.fmax(candidates[columns, 3], 0.5))
        costs += np.where(np.isnan(judged), 10 * (strength.max() - strength), 0)
    return one_to_one(len(labels), rows[allowed], columns[allowed], costs[allowed])


def superseded(
    labels: Points, batches: NDArray[np.int64], candidates: Points, cell_radius: float
) -> NDArray[np.bool_]:
    """Return which of one annotator's labels, oldest first, a later one of the same thing replaces.

    Points of one batch, such as a file, are different cells unless they coincide. So are two verdicts
    of which the older still has its very candidate.
    """
    pinned = np.zeros(len(labels), bool)
    pinned[close_pairs(labels, candidates, EXACT)[0]] = True
    old, new, distances = close_pairs(labels, labels, cell_radius)
    radii = labels[:, 2]
    distinct = (batches[old] == batches[new]) | (pinned[old] & ~np.isnan(radii[old] + radii[new]))
    reach = np.where(distinct, EXACT, _same_place(radii[new], cell_radius))
    unlike = np.abs(np.log(radii[new] / radii[old])) > np.log(LIKE_SIZE)
    clump = np.isnan(radii[old]) & (radii[new] > 2 * cell_radius)
    replaced = np.zeros(len(labels), bool)
    replaced[old[(new > old) & (distances <= reach) & ~unlike & ~clump]] = True
    return replaced


def _same_place(judged: NDArray[np.float64], cell_radius: float) -> NDArray[np.float64]:
    return np.minimum(np.nan_to_num(judged, nan=cell_radius / 3), cell_radius)
