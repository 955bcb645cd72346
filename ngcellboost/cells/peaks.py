"""The default candidates: peaks that stand above their surround, outlined at half height.

Dim and touching cells each have their own peak. The many peaks on a large neuron all walk to its
centre and become one. Every step has a bounded reach, so a tile needs only a margin.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from ngcellboost.cells.blocks import Floats
from ngcellboost.cells.compiled import compiled
from ngcellboost.cells.neighbours import Neighbours, around
from ngcellboost.cells.outlines import Outlines
from ngcellboost.cells.planes import Box, Window
from ngcellboost.cells.rays import (
    COS,
    LOWER_QUARTILE,
    MEDIAN,
    RAYS,
    SIN,
    Doubles,
    Sheet,
    along,
    at,
    ranked,
    ring,
    trace_outline,
)

# Lengths are in cell diameters.
SMOOTHING = 1 / 7
FARTHEST_WALK = 1.2
RIVAL_REACH = 1.2
SAMPLING_REACH = FARTHEST_WALK + 1.8 + 8 * SMOOTHING
ABOVE_BACKGROUND = 0.4
"""The share of the threshold by which a peak must also exceed the wide background."""
ALIGNMENT = 64
"""OpenCV rounds the last few columns differently, so filtered boxes begin and end on multiples of this."""


class Peaks(NamedTuple):
    outlines: Outlines
    radii: Doubles
    """The length of each ray of each outline."""
    base: Doubles
    """The grey level of the surround."""
    prominence: Doubles
    """The highest threshold at which it is found."""
    lift: Doubles
    """Its height above the wide background."""
    smooth: Sheet
    image: Sheet


def smoothed(pixels: NDArray[np.generic], diameter_px: float) -> Floats:
    sigma = SMOOTHING * diameter_px
    kernel = cv2.getGaussianKernel(2 * round(3.5 * sigma) + 1, sigma, cv2.CV_32F)
    return np.asarray(cv2.sepFilter2D(np.asarray(pixels, np.float32), cv2.CV_32F, kernel, kernel))


def find_peaks(
    window: Window, tile: Box, active: NDArray[np.bool_], threshold: float, diameter_px: float
) -> Peaks | None:
    """Return the candidates whose peaks lie in a tile."""
    plane = window.plane
    blocks = tile.coarser(plane.block)
    left, top, width, height = cv2.boundingRect(active[blocks.slices()].astype(np.uint8))
    if not width or min(plane.height, plane.width) < 3:
        return None
    top, left = top + blocks.top, left + blocks.left
    lit = Box(top, left, top + height, left + width).finer(plane.block)
    rivals = lit.grown(int((2 * FARTHEST_WALK + RIVAL_REACH) * diameter_px) + 2)
    box = rivals.grown(int(SAMPLING_REACH * diameter_px) + 4).coarser(ALIGNMENT).finer(ALIGNMENT)
    box, rivals = box.within(plane.height, plane.width), rivals.within(plane.height, plane.width)
    pixels = window.pixels(box)
    smooth = smoothed(pixels, diameter_px)
    crest = smoothed(smooth, diameter_px)
    np.subtract(smooth, crest, out=crest)
    sheets = [
        Sheet(values, box.top, box.left, plane.height, plane.width) for values in (smooth, crest, pixels)
    ]
    background = Sheet(plane.background, 0, 0, *plane.background.shape)
    found = _settled(sheets[0], sheets[1], background, plane.block, rivals, diameter_px, threshold)
    peak_x, peak_y, x, y, strength, soma_radius = found[:, :6].T.copy()
    kept = _unbeaten(Neighbours.of(x, y, RIVAL_REACH * diameter_px), strength, soma_radius, diameter_px)
    kept &= (tile.left <= peak_x) & (peak_x < tile.right) & (tile.top <= peak_y) & (peak_y < tile.bottom)
    x, y, (base, prominence, lift) = x[kept], y[kept], found[kept, 6:].T.copy()
    radii, starts, columns, rows = _outlined(sheets[0], x, y, base, diameter_px)
    return Peaks(Outlines(x, y, starts, columns, rows), radii, base, prominence, lift, sheets[0], sheets[2])


@compiled
def _settled(
    smooth: Sheet, crest: Sheet, background: Sheet, block: int, box: Box, diameter: float, threshold: float
) -> Doubles:
    """Return a row for each peak, in raster order: its x and y, the candidate's x and y, the crest's
    strength, the soma's radius or 0, and the fields of `Peaks`."""
    rows = []
    samples, radii = np.empty(RAYS), np.empty(RAYS)
    is_peak = np.empty(box.right - box.left, np.bool_)
    for y in range(box.top, box.bottom):
        _mark_peaks(crest, y, box.left, is_peak)
        for index in np.flatnonzero(is_peak):
            x = box.left + index
            top = np.float64(smooth.values[y - smooth.top, x - smooth.left])
            lift = top - at(background, (x + 0.5) / block + 0.5, (y + 0.5) / block + 0.5)
            if lift <= ABOVE_BACKGROUND * threshold:
                continue
            low = ranked(ring(smooth, float(x), float(y), diameter, samples), LOWER_QUARTILE)
            if top - low <= threshold:
                continue
            # At the tissue's edge up to half of the ring is outside. Its median is not.
            prominence = min(top - low, 4 * (top - ranked(samples, MEDIAN)), lift / ABOVE_BACKGROUND)
            if prominence > threshold:
                base = min(
                    low, ranked(ring(smooth, float(x), float(y), 1.5 * diameter, samples), LOWER_QUARTILE)
                )
                centre_x, centre_y, soma_radius = _soma(smooth, float(x), float(y), diameter, base, radii)
                strength = np.float64(crest.values[y - crest.top, x - crest.left])
                if not soma_radius:
                    centre_x = x + _vertex(
                        at(crest, x - 1.0, float(y)), strength, at(crest, x + 1.0, float(y))
                    )
                    centre_y = y + _vertex(
                        at(crest, float(x), y - 1.0), strength, at(crest, float(x), y + 1.0)
                    )
                centre_x, centre_y = (
                    min(max(centre_x, 0), smooth.width - 1),
                    min(max(centre_y, 0), smooth.height - 1),
                )
                rows.append(
                    (float(x), float(y), centre_x, centre_y, strength, soma_radius, base, prominence, lift)
                )
    table = np.empty((len(rows), 9))
    for place, row in enumerate(rows):
        for column in range(9):
            table[place, column] = row[column]
    return table


@compiled
def _mark_peaks(crest: Sheet, y: int, left: int, out: NDArray[np.bool_]) -> None:
    """Mark where a row of the crest is positive, and no lower than its eight neighbours."""
    up, row = crest.values[max(y - 1, 0) - crest.top], crest.values[y - crest.top]
    down = crest.values[min(y + 1, crest.height - 1) - crest.top]
    start, last = left - crest.left, len(out) - 1
    a, b, c = up[start:], row[start:], down[start:]
    for x in range(last - 1):
        highest = max(
            max(max(a[x], a[x + 1]), max(a[x + 2], b[x])), max(max(b[x + 2], c[x]), max(c[x + 1], c[x + 2]))
        )
        out[x + 1] = (b[x + 1] >= highest) & (b[x + 1] > 0)
    for x in (0, last):
        out[x] = b[x] > 0
        for near in range(max(start + x - 1, 0), min(start + x + 2, len(row))):
            out[x] &= b[x] >= max(up[near], row[near], down[near])


@compiled
def _vertex(before: float, here: float, after: float) -> float:
    """Return the offset of the top of the parabola through three values."""
    return min(max(0.5 * (before - after) / min(before + after - 2 * here, -1e-30), -0.5), 0.5)


@compiled
def _soma(
    smooth: Sheet, peak_x: float, peak_y: float, diameter: float, base: float, radii: Doubles
) -> tuple[float, float, float]:
    """Walk to the outline's centroid. Return it and the radius if a soma is there, and else a radius of 0."""
    x, y = peak_x, peak_y
    trace_outline(smooth, x, y, diameter, base, radii)
    width_at_peak = _narrowest(radii)
    for _ in range(3):
        dx = dy = area = 0.0
        for ray in range(RAYS):
            dx, dy = dx + radii[ray] ** 3 * COS[ray], dy + radii[ray] ** 3 * SIN[ray]
            area += 1.5 * radii[ray] ** 2
        x, y = x + dx / area, y + dy / area
        too_far = max(np.hypot(x - peak_x, y - peak_y) / (FARTHEST_WALK * diameter), 1.0)
        x, y = peak_x + (x - peak_x) / too_far, peak_y + (y - peak_y) / too_far
        if np.hypot(dx, dy) < 0.02 * diameter * area:
            break
        trace_outline(smooth, x, y, diameter, base, radii)
    height = at(smooth, x, y) - base
    flat = free = 0
    for ray in range(RAYS):
        flat += abs(along(smooth, x, y, ray, radii[ray] / 2) - base - height) < 0.25 * height
        free += along(smooth, x, y, ray, radii[ray] + diameter / 4) - base < 0.3 * height
    # A soma is one body with a flat top, which stands free, and to which the peak belongs.
    belongs = at(smooth, peak_x, peak_y) - base > 0.6 * height
    is_soma = radii.sum() > 0.3 * diameter * RAYS and flat >= 9 and free >= 11 and belongs
    # One body is widest through its centre. Two that touch have a waist there.
    is_soma &= _narrowest(radii) > 0.9 * width_at_peak
    return x, y, ranked(radii, MEDIAN) if is_soma else 0.0


@compiled
def _narrowest(radii: Doubles) -> float:
    width = np.inf
    for ray in range(RAYS // 2):
        width = min(width, radii[ray] + radii[ray + RAYS // 2])
    return width


@compiled
def _unbeaten(
    points: Neighbours, strength: Doubles, soma_radius: Doubles, diameter: float
) -> NDArray[np.bool_]:
    """A candidate loses to any better one close by, even one that lost too, so no chain crosses tiles."""
    kept = np.ones(len(strength), np.bool_)
    found, distances = np.empty(len(strength), np.int64), np.empty(len(strength))
    for i in range(len(strength)):
        for place in range(around(points, i, found, distances)):
            j = found[place]
            close = distances[place] < max(0.4 * diameter, 0.8 * max(soma_radius[i], soma_radius[j]))
            if (soma_radius[i] > 0) != (soma_radius[j] > 0):
                kept[i] &= not (close and soma_radius[j] > 0)
            else:
                kept[i] &= not (
                    close and (strength[j] > strength[i] or (strength[j] == strength[i] and j > i))
                )
    return kept


@compiled
def _outlined(
    smooth: Sheet, xs: Doubles, ys: Doubles, bases: Doubles, diameter: float
) -> tuple[Doubles, NDArray[np.int64], NDArray[np.int32], NDArray[np.int32]]:
    """Return the rays, and the pixels within them as `Outlines` has them."""
    radii = np.empty((len(xs), RAYS))
    reach = np.zeros(len(xs), np.int64)
    room = 0
    for i in range(len(xs)):
        trace_outline(smooth, xs[i], ys[i], diameter, bases[i], radii[i])
        for ray in range(RAYS):
            reach[i] = max(reach[i], int(radii[i, ray]) + 1)
        room += (2 * reach[i] + 1) ** 2
    starts, columns, rows = (
        np.zeros(len(xs) + 1, np.int64),
        np.empty(room, np.int32),
        np.empty(room, np.int32),
    )
    end = 0
    for i in range(len(xs)):
        column, row = int(xs[i] + 0.5), int(ys[i] + 0.5)
        for y in range(max(row - reach[i], 0), min(row + reach[i] + 1, smooth.height)):
            for x in range(max(column - reach[i], 0), min(column + reach[i] + 1, smooth.width)):
                dx, dy = x - xs[i], y - ys[i]
                if (x == column and y == row) or dx * dx + dy * dy <= radii[i, _nearest_ray(dx, dy)] ** 2:
                    columns[end], rows[end] = x, y
                    end += 1
        starts[i + 1] = end
    return radii, starts, columns, rows


@compiled
def _nearest_ray(dx: float, dy: float) -> int:
    ray = 0
    for between in range(RAYS // 4):
        ray += abs(dy) * (COS[between] + COS[between + 1]) > abs(dx) * (SIN[between] + SIN[between + 1])
    ray = RAYS // 2 - ray if dx < 0 else ray
    return (RAYS - ray) % RAYS if dy < 0 else ray
