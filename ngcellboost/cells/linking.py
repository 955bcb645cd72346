"""One cell, one count: link the detections of a cell in neighbouring sections.

Sections that are not aligned still have some detections in the same place. So the matches are
compared with those of the same sections shifted, and are used only where they clearly exceed them.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammainc

from ngcellboost.cells.pairing import Points, close_pairs, one_to_one

DEPTH_IN_DIAMETERS = 2.0
"""The largest cells are about this deep."""
BLURRED_DEPTH_IN_DIAMETERS = 7.0
"""In optical planes, a bright cell glows far above and below itself."""
VALLEY = 0.7
SMALLEST_RISE = 3.0
"""A run holds a second cell where its strength falls to `VALLEY` of both sides, and rises by this much."""
SHIFT_IN_RADII = 5.0
DIRECTIONS = np.array([[1, 0], [0, 1], [-1, 0], [0, -1]])
SIGNIFICANCE = 0.001

Links = NDArray[np.int32]
"""For each detection of a section, its row in the section before, or -1."""


def sections_per_cell(spacing_um: float | None, diameter_um: float) -> int:
    """Return the most sections in which one cell can show."""
    if spacing_um is None or spacing_um > 4 * diameter_um:
        return 1
    depth = BLURRED_DEPTH_IN_DIAMETERS if spacing_um < diameter_um else DEPTH_IN_DIAMETERS
    return max(2, 1 + round(depth * diameter_um / spacing_um))


@dataclass(frozen=True)
class Linking:
    links: dict[int, Links]
    """Each section's detections that continue a cell of the section before."""
    note: str
    """What was merged, or why nothing was."""

    def cells(self) -> Iterator[NDArray[np.int64]]:
        """Yield, for each section in turn, the number of the cell that each detection belongs to, from 0."""
        before, total = np.zeros(0, np.int64), 0
        for links in self.links.values():
            new = links < 0
            cells = total - 1 + np.cumsum(new)
            cells[~new] = before[links[~new]]
            before, total = cells, total + int(new.sum())
            yield cells


@dataclass(frozen=True)
class _Overlap:
    detections: int
    matches: int
    by_chance: float


def link_sections(
    sections: Iterable[tuple[int, Points]], spacing_um: float | None, diameter_um: float
) -> Linking:
    """Group detections into cells, given each section's number and its points, in the order of the numbers.

    Points are rows of x and y, in micrometres, and maybe a strength. Only two sections' are held at a time.
    """
    deepest = sections_per_cell(spacing_um, diameter_um)
    links: dict[int, Links] = {}
    strengths: dict[int, Points] = {}
    overlaps: dict[int, _Overlap] = {}
    before = np.zeros((0, 2))
    for number, points in sections:
        links[number] = np.full(len(points), -1, np.int32)
        strengths[number] = points[:, 2].copy() if points.shape[1] > 2 else np.full(len(points), np.nan)
        if deepest > 1 and number - 1 in links and len(points) and len(before):
            links[number], overlaps[number] = _overlap(points, before, diameter_um / 2)
        before = points
    matches, by_chance = (
        sum(o.matches for o in overlaps.values()),
        sum(o.by_chance for o in overlaps.values()),
    )
    aligned = _aligned(overlaps) if _beyond_chance(matches, by_chance) else set()
    if spacing_um is None:
        note = "Nothing was merged: the images are unrelated."
    elif deepest == 1:
        note = f"Nothing was merged: no cell spans sections that are {spacing_um:g} um apart."
    elif not overlaps:
        note = "Nothing was merged: no two adjacent sections both have cells."
    elif not aligned:
        note = (
            f"Nothing was merged: the detections that recur in the next section number {matches}, and chance gives "
            f"{by_chance:.0f}, so the sections do not seem to be aligned."
        )
    else:
        note = f"Merged across {len(aligned)} pairs of adjacent sections."
        if unaligned := sorted(overlaps.keys() - aligned):
            note += f" Not aligned with the section before, so not merged with it: {', '.join(map(str, unaligned))}."
    for number in overlaps.keys() - aligned:
        links[number][:] = -1
    if aligned:
        _cut_at_valleys(links, strengths)
        _cut_too_deep(links, deepest)
    return Linking(links, note)


def _overlap(points: Points, before: Points, radius: float) -> tuple[Links, _Overlap]:
    # One search that reaches past the shifts serves them all.
    rows, columns, _ = close_pairs(points, before, (SHIFT_IN_RADII + 1.01) * radius)
    offsets = points[rows, :2].astype(float) - before[columns, :2]

    def matched(shift: Points) -> Links:
        distances = np.hypot(*(offsets + shift).T)
        near = distances <= radius
        return one_to_one(len(points), rows[near], columns[near], distances[near] / radius).astype(np.int32)

    links = matched(np.zeros(2))
    by_chance = np.mean([(matched(shift) >= 0).sum() for shift in DIRECTIONS * SHIFT_IN_RADII * radius])
    return links, _Overlap(len(points), int((links >= 0).sum()), float(by_chance))


def _beyond_chance(matches: int, by_chance: float) -> bool:
    """Most matches must be real, or merging would lose more cells than it saves from double counting."""
    expected = by_chance + 1 / len(DIRECTIONS)
    return matches > 2 * expected and bool(gammainc(matches, expected) < SIGNIFICANCE)


def _aligned(overlaps: Mapping[int, _Overlap]) -> set[int]:
    """Keep the pairs whose matches are likelier at the brain's rate of recurrence than by chance."""
    recurring = sum(overlap.matches - overlap.by_chance for overlap in overlaps.values())
    rate = recurring / sum(overlap.detections for overlap in overlaps.values())
    aligned = set()
    for number, overlap in overlaps.items():
        chance, real = overlap.by_chance + 1 / len(DIRECTIONS), rate * overlap.detections
        evidence = overlap.matches * math.log1p(real / chance) - real
        # The brain as a whole is aligned, so a pair is left out only on clear evidence.
        if evidence > -3 or _beyond_chance(overlap.matches, overlap.by_chance):
            aligned.add(number)
    return aligned


def _cut_at_valleys(links: Mapping[int, Links], strengths: Mapping[int, Points]) -> None:
    """End a chain of links where its strength rises again, out of a valley."""
    # The strongest of each chain so far, and the weakest since then.
    peaks = lows = np.zeros(0)
    for number, own in links.items():
        rows = np.flatnonzero(own >= 0)
        peak, low, here = peaks[own[rows]], lows[own[rows]], strengths[number][rows]
        second_cell = (low < VALLEY * np.minimum(peak, here)) & (here - low > SMALLEST_RISE)
        own[rows[second_cell]] = -1
        peaks, lows = strengths[number].copy(), strengths[number].copy()
        peaks[rows] = np.where(second_cell, here, np.fmax(peak, here))
        lows[rows] = np.where(second_cell | (here > peak), here, np.fmin(low, here))


def _cut_too_deep(links: Mapping[int, Links], deepest: int) -> None:
    """Cut a chain that is too deep for one cell into equal parts."""
    depths = {}
    for number, own in links.items():
        depths[number] = np.zeros(len(own), np.int32)
        if (linked := own >= 0).any():
            depths[number][linked] = depths[number - 1][own[linked]] + 1
    # A chain's length is known at its end, and is handed back from there.
    continued, their_lengths = np.zeros(0, np.int32), np.zeros(0, np.int64)
    for number in sorted(links, reverse=True):
        own, depth = links[number], depths.pop(number).astype(np.int64)
        lengths = depth + 1
        lengths[continued] = their_lengths
        continued, their_lengths = own[own >= 0], lengths[own >= 0]
        parts = -(-lengths // deepest)
        own[depth * parts // lengths > (depth - 1) * parts // lengths] = -1
