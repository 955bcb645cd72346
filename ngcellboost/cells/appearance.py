"""Features of a peak that an anatomist would name. `words.py` says what each one means.

Brightness is counted in the section's noise, and length in cell diameters, so that a detector
carries over to a brighter brain, another bit depth and another pixel size.
"""

import numpy as np

from ngcellboost.cells.blocks import Floats
from ngcellboost.cells.compiled import compiled
from ngcellboost.cells.neighbours import Neighbours, around
from ngcellboost.cells.peaks import Peaks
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
)

OWN = (
    "prominence", "lift", "core", "body", "fill", "edge",
    "sharpness", "shoulder", "skirt", "grain", "speck", "inward", "radius", "ragged", "border",
)  # fmt: skip
RIM = ("rim", "rim_weak", "rim_radius", "drop_near", "drop_near_weak", "drop_far", "drop_far_weak")
STAINED = ("stain_fill", "stain_edge", "stain_match")
SOCIAL = ("brighter", "company", "kin", "standing")
MEASURED = OWN + RIM + STAINED
BRIGHT_OBJECTS_PER_MM2 = 100
DIMMEST_STANDARD = 4.0
"""In a section with nothing marked, noise must not stand as the bright objects."""


@compiled
def own_features(peaks: Peaks, diameter: float, noise: float) -> Floats:
    """Return `OWN`, with the shape (features, candidates)."""
    image, smooth = peaks.image, peaks.smooth
    table = np.empty((len(OWN), len(peaks.base)), np.float32)
    samples, inside = np.empty(RAYS), np.empty(int(3 * diameter + 3) ** 2)
    for i in range(len(peaks.base)):
        x, y, base, radii = peaks.outlines.x[i], peaks.outlines.y[i], peaks.base[i], peaks.radii[i]
        height, radius = max(at(smooth, x, y) - base, noise), ranked(radii, MEDIAN)
        near = ranked(ring(smooth, x, y, diameter / 6, samples), MEDIAN) - base
        skirt = ranked(ring(smooth, x, y, 2 * diameter / 3, samples), MEDIAN) - base
        beyond = ranked(ring(smooth, x, y, diameter, samples), MEDIAN) - base
        mean_radius = square_radius = 0.0
        for ray in range(RAYS):
            inner, outer = radii[ray] - diameter / 8, radii[ray] + diameter / 8
            samples[ray] = along(smooth, x, y, ray, inner) - along(smooth, x, y, ray, outer)
            mean_radius, square_radius = (
                mean_radius + radii[ray] / RAYS,
                square_radius + radii[ray] ** 2 / RAYS,
            )
        edge = ranked(samples, MEDIAN)
        core, body, grain, inward, mean, count = _over_pixels(
            image, smooth, x, y, base, radius, diameter, inside
        )
        fill = _select(inside[:count], count // 4) - (skirt + beyond) / 2
        speck = mean - _select(inside[:count], count // 2)
        for row, value in enumerate((peaks.prominence[i], peaks.lift[i], core, body, fill, edge)):
            table[row, i] = value / noise
        for row, value in enumerate((edge, near, skirt, grain, speck)):
            table[6 + row, i] = value / height
        table[11, i], table[12, i] = inward, radius / diameter
        table[13, i] = np.sqrt(max(square_radius - mean_radius**2, 0.0)) / mean_radius
        table[14, i] = min(min(x, y), min(image.width - 1 - x, image.height - 1 - y), diameter) / diameter
    return table


@compiled
def _over_pixels(
    image: Sheet,
    smooth: Sheet,
    x: float,
    y: float,
    base: float,
    radius: float,
    diameter: float,
    inside: Doubles,
) -> tuple[float, float, float, float, float, int]:
    """Return core, body, grain and inward, and the mean and number of the values put into `inside`."""
    core = body = grain = inward = total = 0.0
    core_area = body_area = slope = 1e-30
    count = 0
    reach = max(0.55 * diameter + 0.5, 1.3 * radius) if radius < 1.3 * diameter else 1.69 * diameter
    values, blurred = image.values, smooth.values
    for row in range(max(int(y - reach), 0), min(int(y + reach) + 2, image.height)):
        for column in range(max(int(x - reach), 0), min(int(x + reach) + 2, image.width)):
            distance = np.sqrt((column - x) ** 2 + (row - y) ** 2)
            if distance > reach:
                continue
            value, i, j = (
                values[row - image.top, column - image.left] - base,
                row - smooth.top,
                column - smooth.left,
            )
            share = min(max(0.28 * diameter - distance + 0.5, 0.0), 1.0)
            core, core_area = core + share * value, core_area + share
            share = min(max(0.42 * diameter - distance + 0.5, 0.0), 1.0)
            body, body_area = body + share * value, body_area + share
            if distance < max(radius, 0.3 * diameter, 0.75):
                inside[count] = value
                count, total, grain = count + 1, total + value, grain + (value + base - blurred[i, j]) ** 2
            if distance > 0.15 * diameter and 0 < row < image.height - 1 and 0 < column < image.width - 1:
                dx, dy = blurred[i, j + 1] - blurred[i, j - 1], blurred[i + 1, j] - blurred[i - 1, j]
                inward -= (dx * (column - x) + dy * (row - y)) / distance
                slope += np.sqrt(dx * dx + dy * dy)
    return core / core_area, body / body_area, np.sqrt(grain / count), inward / slope, total / count, count


@compiled
def _select(values: Doubles, rank: int) -> float:
    """Return the value of a rank, by Hoare's selection. Numba's own sorts take seconds to compile."""
    low, high = 0, len(values) - 1
    while low < high:
        pivot, i, j = values[rank], low, high
        while i <= j:
            while values[i] < pivot:
                i += 1
            while values[j] > pivot:
                j -= 1
            if i <= j:
                values[i], values[j] = values[j], values[i]
                i, j = i + 1, j - 1
        low, high = i if j < rank else low, j if rank < i else high
    return float(values[rank])


@compiled
def rim_features(peaks: Peaks, diameter: float, noise: float) -> Floats:
    """Return `RIM`. These try whole circles, so they still see a cell whose outline is lost in noise."""
    table = np.full((len(RIM), len(peaks.base)), -np.inf, np.float32)
    circles, steps = np.empty((7, RAYS)), np.empty(RAYS)
    for i in range(len(peaks.base)):
        for shift in range(5):
            # The candidate's centre comes last, and before it a little to each side.
            away = 0.1 * diameter * (shift < 4)
            x = peaks.outlines.x[i] + away * COS[shift % 4 * RAYS // 4]
            y = peaks.outlines.y[i] + away * SIN[shift % 4 * RAYS // 4]
            for circle in range(len(circles)):
                ring(peaks.image, x, y, (0.18 + 0.08 * circle) * diameter, circles[circle])
            for inner in range(len(circles) - 3):
                total = 0.0
                for ray in range(RAYS):
                    steps[ray] = (circles[inner, ray] - circles[inner + 3, ray]) / noise
                    total += steps[ray]
                if total / RAYS > table[0, i]:
                    table[0, i], table[2, i] = total / RAYS, 0.3 + 0.08 * inner
                table[1, i] = max(table[1, i], ranked(steps, LOWER_QUARTILE))
        centre = ranked(ring(peaks.smooth, x, y, diameter / 6, steps), MEDIAN)
        for row, circle in ((3, 3), (5, 5)):
            table[row, i] = (centre - ranked(circles[circle], MEDIAN)) / noise
            table[row + 1, i] = (centre - ranked(circles[circle], RAYS - 3)) / noise
    return table


@compiled
def stained_features(stain: Sheet, peaks: Peaks, diameter: float, stain_spread: float) -> Floats:
    """Return `STAINED`, with the shape (features, candidates)."""
    table = np.empty((len(STAINED), len(peaks.base)), np.float32)
    image, samples = peaks.image, np.empty(RAYS)
    for i in range(len(peaks.base)):
        x, y, radii = peaks.outlines.x[i], peaks.outlines.y[i], peaks.radii[i]
        radius = ranked(radii, MEDIAN)
        reach = min(1.5 * radius + diameter / 4, 1.75 * diameter)
        within = ranked(ring(stain, x, y, 0.3 * radius, samples), RAYS // 8)
        within = min(within, ranked(ring(stain, x, y, 0.6 * radius, samples), RAYS // 8))
        table[0, i] = (within - ranked(ring(stain, x, y, reach, samples), 3 * RAYS // 8)) / stain_spread
        for ray in range(RAYS):
            inner, outer = 0.6 * radii[ray], radii[ray] + diameter / 5
            samples[ray] = along(stain, x, y, ray, inner) - along(stain, x, y, ray, outer)
        table[1, i] = ranked(samples, LOWER_QUARTILE) / stain_spread
        n = a = b = aa = bb = ab = 0.0
        reach = min(1.5 * radius + 1, 1.75 * diameter)
        for row in range(max(int(y - reach), 0), min(int(y + reach) + 2, image.height)):
            for column in range(max(int(x - reach), 0), min(int(x + reach) + 2, image.width)):
                if (column - x) ** 2 + (row - y) ** 2 < reach * reach:
                    p = image.values[row - image.top, column - image.left] - peaks.base[i]
                    q = np.float64(stain.values[row - stain.top, column - stain.left])
                    n, a, b, aa, bb, ab = n + 1, a + p, b + q, aa + p * p, bb + q * q, ab + p * q
        spread = (n * aa - a * a) * (n * bb - b * b)
        table[2, i] = (n * ab - a * b) / np.sqrt(spread) if spread > 0 else 0.0
    return table


def social_features(
    x: Doubles, y: Doubles, own: dict[str, Floats], diameter: float, tissue_mm2: float
) -> dict[str, Floats]:
    """Return `SOCIAL` for all of a section's candidates."""
    cell_like = (own["inward"] > 0.8) * np.sqrt(own["fill"].clip(0, 25))
    nearby = _nearby(Neighbours.of(x, y, 6 * diameter), own["body"], cell_like, own["grain"], diameter)
    bright = np.sort(own["body"])[::-1][int(BRIGHT_OBJECTS_PER_MM2 * tissue_mm2) :][:1]
    standing = own["body"] / np.float32(bright.max(initial=DIMMEST_STANDARD))
    return dict(zip(SOCIAL, (*nearby, standing), strict=True))


@compiled
def _nearby(points: Neighbours, body: Floats, cell_like: Floats, grain: Floats, diameter: float) -> Floats:
    table = np.empty((3, len(body)), np.float32)
    found, distances = np.empty(len(body), np.int64), np.empty(len(body))
    for i in range(len(body)):
        brighter, company, kin, kin_weight = 3.0, 0.0, np.float64(grain[i]), 1.0
        for place in range(around(points, i, found, distances)):
            j, distance = found[place], distances[place] / diameter
            if body[j] > body[i]:
                brighter = min(brighter, distance)
            company += cell_like[j] * np.exp(-(distance**2) / 8)
            weight = np.exp(-(distance**2) / 18)
            kin, kin_weight = kin + weight * grain[j], kin_weight + weight
        table[0, i], table[1, i], table[2, i] = brighter, company, kin / kin_weight
    return table
