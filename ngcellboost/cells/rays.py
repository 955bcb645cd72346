"""Sample an image along rays and rings around a point."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ngcellboost.cells.compiled import compiled

RAYS = 16
COS, SIN = np.cos(np.arange(RAYS) * 2 * np.pi / RAYS), np.sin(np.arange(RAYS) * 2 * np.pi / RAYS)
LOWER_QUARTILE, MEDIAN = RAYS // 4, RAYS // 2
STEPS_PER_DIAMETER, MOST_STEPS = 12, 18

Doubles = NDArray[np.float64]


class Sheet(NamedTuple):
    """`values` lie at (`top`, `left`) in a section of `height` x `width`."""

    values: NDArray[Any]
    top: int
    left: int
    height: int
    width: int


@compiled
def at(sheet: Sheet, x: float, y: float) -> float:
    """Interpolate. The section is mirrored at its border, so that a cell cut by it stays in place."""
    right, bottom = sheet.width - 1.001, sheet.height - 1.001
    x, y = max(right - abs(right - abs(x)), 0.0), max(bottom - abs(bottom - abs(y)), 0.0)
    u, v = x - int(x), y - int(y)
    values, row, column = sheet.values, int(y) - sheet.top, int(x) - sheet.left
    upper = values[row, column] * (1 - u) + values[row, column + 1] * u
    lower = values[row + 1, column] * (1 - u) + values[row + 1, column + 1] * u
    return float(upper * (1 - v) + lower * v)


@compiled
def along(sheet: Sheet, x: float, y: float, ray: int, distance: float) -> float:
    return at(sheet, x + distance * COS[ray], y + distance * SIN[ray])


@compiled
def ranked(values: Doubles, rank: int) -> float:
    """Return the value that `rank` others lie below. For so few, counting beats sorting."""
    best = np.inf
    for candidate in values:
        below = 0
        for value in values:
            below += value <= candidate
        best = min(best, candidate if below > rank else np.inf)
    return best


@compiled
def ring(sheet: Sheet, x: float, y: float, radius: float, out: Doubles) -> Doubles:
    for ray in range(RAYS):
        out[ray] = along(sheet, x, y, ray, radius)
    return out


@compiled
def trace_outline(smooth: Sheet, x: float, y: float, diameter: float, base: float, radii: Doubles) -> None:
    """Fill `radii`. A ray ends at half height above `base`, at the valley before a neighbour, or at its limit."""
    height, step = at(smooth, x, y) - base, diameter / STEPS_PER_DIAMETER
    for ray in range(RAYS):
        lowest, last, end = height, height, 0.0
        for steps in range(1, MOST_STEPS + 1):
            value = along(smooth, x, y, ray, steps * step) - base
            if value < height / 2:
                end = steps - (height / 2 - value) / max(last - value, 1e-30)
                break
            if value <= lowest:
                lowest, end = value, steps
            elif value > lowest + 0.2 * height:
                break
            last = value
        else:
            end = MOST_STEPS
        radii[ray] = max(end, 1.0) * step
