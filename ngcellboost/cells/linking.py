"""One cell, one count: link the detections of a cell in neighbouring sections.

Sections that are not aligned still have some detections in the same place. So the matches are
compared with those of the same sections shifted, and are used only where they clearly exceed them.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammainc

from ngcellboost.cells.pairing import Points, Rows, match_points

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


def sections_per_cell(spacing_um: float | None, diameter_um: float) -> int:
    """Return the most sections in which one cell can show."""
    if spacing_um is None or spacing_um > 4 * diameter_um:
        return 1
    depth = BLURRED_DEPTH_IN_DIAMETERS if spacing_um < diameter_um else DEPTH_IN_DIAMETERS
    return max(2, 1 + round(depth * diameter_um / spacing_um))


@dataclass(frozen=True)
class Linking:
    cells: dict[int, NDArray[np.int64]]
    """For each section, the number of the cell that each detection belongs to. They count from 0."""
    note: str
    """What was merged, or why nothing was."""


@dataclass(frozen=True)
class _Overlap:
    partners: Rows
    by_chance: float

    @property
    def matches(self) -> int:
        return int((self.partners >= 0).sum())


def link_sections(sections: Mapping[int, Points], spacing_um: float | None, diameter_um: float) -> Linking:
    """Group detections into cells. Each section has rows of x and y, in micrometres, and maybe a strength."""
    deepest = sections_per_cell(spacing_um, diameter_um)
    overlaps = {
        number: _overlap(points, sections[number - 1], diameter_um / 2)
        for number, points in sections.items()
        if deepest > 1 and len(points) and len(sections.get(number - 1, ()))
    }
    matches, by_chance = (
        sum(o.matches for o in overlaps.values()),
        sum(o.by_chance for o in overlaps.values()),
    )
    aligned = _aligned(overlaps) if _beyond_chance(matches, by_chance) else {}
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
        if unaligned := sorted(overlaps.keys() - aligned.keys()):
            note += f" Not aligned with the section before, so not merged with it: {', '.join(map(str, unaligned))}."
    return Linking(_chains(sections, aligned, deepest), note)


def _overlap(points: Points, before: Points, radius: float) -> _Overlap:
    shifted = (
        match_points(points[:, :2] + shift, before, radius) for shift in DIRECTIONS * SHIFT_IN_RADII * radius
    )
    return _Overlap(match_points(points, before, radius), float(np.mean([(s >= 0).sum() for s in shifted])))


def _beyond_chance(matches: int, by_chance: float) -> bool:
    """Most matches must be real, or merging would lose more cells than it saves from double counting."""
    expected = by_chance + 1 / len(DIRECTIONS)
    return matches > 2 * expected and bool(gammainc(matches, expected) < SIGNIFICANCE)


def _aligned(overlaps: Mapping[int, _Overlap]) -> dict[int, Rows]:
    """Keep the pairs whose matches are likelier at the brain's rate of recurrence than by chance."""
    rate = sum(o.matches - o.by_chance for o in overlaps.values()) / sum(
        len(o.partners) for o in overlaps.values()
    )
    aligned = {}
    for number, overlap in overlaps.items():
        chance, real = overlap.by_chance + 1 / len(DIRECTIONS), rate * len(overlap.partners)
        evidence = overlap.matches * math.log1p(real / chance) - real
        # The brain as a whole is aligned, so a pair is left out only on clear evidence.
        if evidence > -3 or _beyond_chance(overlap.matches, overlap.by_chance):
            aligned[number] = overlap.partners
    return aligned


def _chains(
    sections: Mapping[int, Points], partners: Mapping[int, Rows], deepest: int
) -> dict[int, NDArray[np.int64]]:
    """Follow the links. A chain ends at a valley of strength, and one too deep for a cell is cut into equal parts."""
    chains: dict[int, NDArray[np.int64]] = {}
    depths: dict[int, NDArray[np.int64]] = {}
    shapes: dict[int, tuple[Points, Points]] = {}
    total = 0
    for number in sorted(sections):
        count = len(sections[number])
        chain, depth = total + np.arange(count), np.zeros(count, np.int64)
        strength = sections[number][:, 2] if sections[number].shape[1] > 2 else np.full(count, np.nan)
        # The strongest of each chain so far, and the weakest since then.
        peaks, lows = shapes[number] = strength.copy(), strength.copy()
        if number in partners:
            linked = partners[number] >= 0
            peak, low = (values[partners[number][linked]] for values in shapes[number - 1])
            here = strength[linked]
            second_cell = (low < VALLEY * np.minimum(peak, here)) & (here - low > SMALLEST_RISE)
            linked[linked] = ~second_cell
            peaks[linked] = np.fmax(peak, here)[~second_cell]
            lows[linked] = np.where(here > peak, here, np.fmin(low, here))[~second_cell]
            chain[linked] = chains[number - 1][partners[number][linked]]
            depth[linked] = depths[number - 1][partners[number][linked]] + 1
        chains[number], depths[number], total = chain, depth, total + count
    lengths = np.bincount(np.concatenate([np.zeros(0, np.int64), *chains.values()]))
    parts = -(-lengths // deepest)
    first = np.cumsum(parts) - parts
    return {n: first[chain] + depths[n] * parts[chain] // lengths[chain] for n, chain in chains.items()}
