"""How many cells lie among the candidates of a class that nobody has judged.

A brain is cut into *parts*, and a region is a sum of parts: a row of `regions`, which has a 1 for each.
"""

from dataclasses import dataclass, fields
from enum import IntEnum
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ngcellboost.audit.intervals import Estimates, Numbers, around, fewest_hits

BORROWED = 15.0
"""The rest of the brain counts, in a region, for at most this many verdicts of the region's own."""
LEAST_BORROWED = 2.0


class Seen(IntEnum):
    """How a candidate came to be judged. Only a random draw says anything of the others."""

    NEVER = 0
    EARLIER = 1
    """Before the sample was drawn. These are counted as they are, and left out of the sample."""
    SAMPLED = 2
    LATER = 3
    """Outside the sample, after the draw. People may have picked these because they were wrong."""


@dataclass(frozen=True)
class Tally:
    """The candidates of one class, counted in each part."""

    unjudged: Numbers
    sampled: Numbers
    sampled_cells: Numbers
    sampled_vague: Numbers
    later: Numbers
    later_cells: Numbers

    @classmethod
    def of(
        cls,
        parts: int,
        part: NDArray[np.integer],
        seen: NDArray[np.integer],
        cell: Numbers,
        vague: NDArray[np.bool_],
        count: NDArray[np.integer] | int = 1,
    ) -> Self:
        """`cell` is 1 or 0, or a half for a tie and where nobody could tell. The latter are `vague`.

        A row stands for `count` candidates.
        """
        sampled, later = seen == Seen.SAMPLED, seen == Seen.LATER
        columns = (seen == Seen.NEVER, sampled, sampled * cell, sampled & vague, later, later * cell)
        return cls(*(np.bincount(part, count * column, parts).astype(float) for column in columns))

    @property
    def measured(self) -> bool:
        return bool(self.sampled.any() or not self.unjudged.any())

    def within(self, regions: Numbers) -> "Tally":
        return Tally(*(regions @ getattr(self, field.name) for field in fields(self)))


def unjudged_cells(tally: Tally, regions: Numbers) -> Estimates:
    """Return each region's cells among its unjudged candidates."""
    own, strength = tally.within(regions), _borrowed(tally)
    weight = strength / (strength + tally.sampled.sum() - own.sampled)
    trials, cells, vague = (
        here + weight * (everywhere.sum() - here)
        for here, everywhere in (
            (own.sampled, tally.sampled),
            (own.sampled_cells, tally.sampled_cells),
            (own.sampled_vague, tally.sampled_vague),
        )
    )
    # The sample speaks for all that was unjudged when it was drawn. Later verdicts are taken from that.
    frame = own.unjudged + own.later
    low = fewest_hits(cells - vague / 2, trials, frame) - own.later_cells
    high = frame - fewest_hits(trials - cells - vague / 2, trials, frame) - own.later_cells
    return around(regions @ _expected(tally, strength), low.clip(0, own.unjudged), high.clip(0, own.unjudged))


def _borrowed(tally: Tally) -> float:
    """Borrow less where the parts differ by more than chance: the moment estimate of a beta-binomial."""
    trials, cells = (column[tally.sampled > 0] for column in (tally.sampled, tally.sampled_cells))
    total = trials.sum()
    if len(trials) < 2 or len(trials) == total or not 0 < cells.sum() < total:
        return BORROWED
    rate = cells.sum() / total
    excess = ((cells - trials * rate) ** 2 / trials).sum() / (rate * (1 - rate)) - (len(trials) - 1)
    likeness = excess / (total - (trials**2).sum() / total - (len(trials) - 1))
    return float(np.clip(1 / max(likeness, 1e-9) - 1, LEAST_BORROWED, BORROWED))


def _expected(tally: Tally, strength: float) -> Numbers:
    """Share the whole brain's estimate among the parts, so that regions add up."""
    trials, unjudged, later = tally.sampled.sum(), tally.unjudged.sum(), tally.later.sum()
    rate = tally.sampled_cells.sum() / trials if trials else 0.5
    total = rate * unjudged
    # Later verdicts that are unlike the sample were picked, and have used up the errors that it predicts.
    surprise = rate * later - tally.later_cells.sum()
    chance = rate * (1 - rate) * later * (1 + later / max(trials, 1))
    if surprise**2 > 4 * chance:
        total = np.clip(total + surprise * (1 - 4 * chance / surprise**2), 0, unjudged)
    cells: Numbers = tally.unjudged * (tally.sampled_cells + strength * rate) / (tally.sampled + strength)
    if cells.sum() >= total:
        cells *= total / max(cells.sum(), 1e-12)
    else:
        cells = tally.unjudged - (tally.unjudged - cells) * (unjudged - total) / (unjudged - cells.sum())
    return cells
