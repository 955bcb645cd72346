"""The paper's 34 features of a candidate's outline: its size, and OpenCV's moments in its patch."""

import numpy as np
from numpy.typing import NDArray

from ngcellboost.cells.compiled import compiled
from ngcellboost.cells.outlines import Outlines

ORDERS = ((0, 0), (1, 0), (0, 1), (2, 0), (1, 1), (0, 2), (3, 0), (2, 1), (1, 2), (0, 3))
Doubles = NDArray[np.float64]


def shape_features(
    outlines: Outlines, tops: NDArray[np.int64], lefts: NDArray[np.int64], size: int, pixel_size_um: float
) -> dict[str, Doubles]:
    """Return the features in micrometres, for patches of `size` pixels at (`tops`, `lefts`)."""
    height, width, *sums = _sums(outlines, tops, lefts, size)
    m = {order: total * pixel_size_um ** (sum(order) + 2) for order, total in zip(ORDERS, sums, strict=True)}
    # A ring can have no pixel in its own patch.
    area = np.where(m[0, 0] > 0, m[0, 0], 1)
    x, y = m[1, 0] / area, m[0, 1] / area
    mu = {(2, 0): m[2, 0] - x * m[1, 0], (1, 1): m[1, 1] - x * m[0, 1], (0, 2): m[0, 2] - y * m[0, 1]}
    mu[3, 0] = m[3, 0] - x * (3 * mu[2, 0] + x * m[1, 0])
    mu[2, 1] = m[2, 1] - x * (2 * mu[1, 1] + x * m[0, 1]) - y * mu[2, 0]
    mu[1, 2] = m[1, 2] - y * (2 * mu[1, 1] + y * m[1, 0]) - x * mu[0, 2]
    mu[0, 3] = m[0, 3] - y * (3 * mu[0, 2] + y * m[0, 1])
    nu = {order: value / area ** (1 + sum(order) / 2) for order, value in mu.items()}
    return {
        "area": np.diff(outlines.starts) * pixel_size_um**2,
        "height": height * pixel_size_um,
        "width": width * pixel_size_um,
        **{
            f"{kind}{p}{q}": value
            for kind, moments in (("m", m), ("mu", mu), ("nu", nu))
            for (p, q), value in moments.items()
        },
        **{f"hu{index}": value for index, value in enumerate(_hu(nu), start=1)},
    }


def _hu(nu: dict[tuple[int, int], Doubles]) -> list[Doubles]:
    """Hu's invariants are moduli and products of four complex moments."""
    c20 = nu[2, 0] - nu[0, 2] + 2j * nu[1, 1]
    c30 = nu[3, 0] - 3 * nu[1, 2] + 1j * (3 * nu[2, 1] - nu[0, 3])
    c12 = nu[3, 0] + nu[1, 2] - 1j * (nu[2, 1] + nu[0, 3])
    skew = c30 * c12**3
    return [
        nu[2, 0] + nu[0, 2],
        abs(c20) ** 2,
        abs(c30) ** 2,
        abs(c12) ** 2,
        skew.real,
        (c20 * c12**2).real,
        skew.imag,
    ]


@compiled
def _sums(outlines: Outlines, tops: NDArray[np.int64], lefts: NDArray[np.int64], size: int) -> Doubles:
    """Return height, width and the raw moments, in pixels."""
    sums = np.zeros((len(tops), 2 + len(ORDERS)))
    for i in range(len(tops)):
        y_low = x_low = np.inf
        y_high = x_high = -np.inf
        for pixel in range(outlines.starts[i], outlines.starts[i + 1]):
            y, x = float(outlines.rows[pixel] - tops[i]), float(outlines.columns[pixel] - lefts[i])
            y_low, y_high, x_low, x_high = min(y_low, y), max(y_high, y), min(x_low, x), max(x_high, x)
            if 0 <= y < size and 0 <= x < size:
                terms = (1.0, x, y, x * x, x * y, y * y, x * x * x, x * x * y, x * y * y, y * y * y)
                for order in range(len(terms)):
                    sums[i, 2 + order] += terms[order]
        sums[i, 0], sums[i, 1] = y_high - y_low + 1, x_high - x_low + 1
    return sums.T
