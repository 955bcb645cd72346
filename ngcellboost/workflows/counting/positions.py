"""Compare positions in many sections at once. Tables have section, x and y."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ngcellboost.cells.pairing import Points, Rows, match_points
from ngcellboost.workflows.votes import BOX, box_at

SECTION_GAP_PX = 2.0**21
SAME_CANDIDATE_PX = 0.05


def laid_out(places: pl.DataFrame) -> Points:
    """Return x and y with the sections side by side, so that one search for neighbours serves them all."""
    x = pl.col("x").cast(pl.Float64) + pl.col("section") * SECTION_GAP_PX
    return places.select(x, pl.col("y").cast(pl.Float64)).to_numpy()


def same_candidates(places: pl.DataFrame, others: pl.DataFrame) -> Rows:
    """Return, for each place, the row of `others` that is of the very same candidate, or -1."""
    return match_points(laid_out(places), laid_out(others), SAME_CANDIDATE_PX)


def area_at(areas: pl.DataFrame, places: pl.DataFrame) -> NDArray[np.int64]:
    """Return, for each place, the last row of `areas` that holds it, or -1."""
    found = np.full(len(places), -1)
    if areas.is_empty():
        return found
    section, x, y = (places[name].to_numpy() for name in ("section", "x", "y"))
    boxes, box_section = areas.select(BOX).rows(), areas["section"].to_numpy()
    order = np.argsort(section, kind="stable")
    numbers, starts = np.unique(section[order], return_index=True)
    for number, rows in zip(numbers, np.split(order, starts)[1:], strict=True):
        own = np.flatnonzero(box_section == number)
        found[rows] = np.r_[own, -1][box_at([boxes[index] for index in own], x[rows], y[rows])]
    return found
