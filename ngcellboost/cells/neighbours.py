"""Visit each point's neighbours from compiled code, without holding all the pairs."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ngcellboost.cells.compiled import compiled
from ngcellboost.cells.rays import Doubles

ROW = 1 << 32


class Neighbours(NamedTuple):
    """Points sorted into squares whose edge is `reach`."""

    x: Doubles
    y: Doubles
    reach: float
    squares: NDArray[np.int64]
    order: NDArray[np.int64]
    sorted_squares: NDArray[np.int64]

    @classmethod
    def of(cls, x: Doubles, y: Doubles, reach: float) -> Self:
        squares = (y // reach).astype(np.int64) * ROW + (x // reach).astype(np.int64)
        order = np.argsort(squares, kind="stable")
        return cls(np.ascontiguousarray(x), np.ascontiguousarray(y), reach, squares, order, squares[order])


@compiled
def around(points: Neighbours, i: int, found: NDArray[np.int64], distances: Doubles) -> int:
    """Put the other points within reach of point `i` into `found` and `distances`, and return their number."""
    count = 0
    for row in range(-1, 2):
        square = points.squares[i] + row * ROW
        place = np.searchsorted(points.sorted_squares, square - 1)
        while place < len(points.order) and points.sorted_squares[place] <= square + 1:
            j = points.order[place]
            distance = np.sqrt((points.x[j] - points.x[i]) ** 2 + (points.y[j] - points.y[i]) ** 2)
            if j != i and distance <= points.reach:
                found[count], distances[count] = j, distance
                count += 1
            place += 1
    return count
