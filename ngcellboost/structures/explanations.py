"""Say what set a structure, or one spot, apart: which cells, and how many more of them there are."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree
from shapely.geometry.base import BaseGeometry

from ngcellboost.cells.blocks import Floats
from ngcellboost.structures.regional import AREA, PROPERTIES, Population
from ngcellboost.structures.shape_space import FEATURES, LEARNED, PERCENTILES, ShapeSpace
from ngcellboost.structures.traits import difference

RANKS = len(PERCENTILES) + 1
ROTATION = FEATURES.index("rotation_degrees")
MICROMETRES = "\N{MICRO SIGN}m"
LIT_COLOUR = "#ff3d9a"
"""That of the rings around the cells that a reason is about."""
PHRASES = {
    "width_um": ("width", "cells {} wide", MICROMETRES),
    "height_um": ("height", "cells {} high", MICROMETRES),
    "area_um2": ("area", "cells with an area {}", MICROMETRES + "\N{SUPERSCRIPT TWO}"),
    "padded_size_um": ("size class", "cells of a size class {}", MICROMETRES),
    "rotation_degrees": ("rotation", "cells tilted {}", "degrees"),
    "rotation_confidence": ("elongation", "cells with an elongation {} (0 is round)", ""),
    "long_spread_um": ("spread along the long axis", "cells with a lengthwise spread {}", MICROMETRES),
    "short_spread_um": ("spread along the short axis", "cells with a crosswise spread {}", MICROMETRES),
    "intensity_mean": ("intensity", "cells stained {} times as strongly as a well-stained one", ""),
    "intensity_deviation": (
        "unevenness of the stain",
        "cells whose stain varies by {} of a well-stained one's",
        "",
    ),
} | {name: (f"shape coordinate {n}", f"(shape coordinate {n} {{}})", "") for n, name in enumerate(LEARNED, 1)}
"""For each feature: its name, the cells in a range of it, and its unit."""


class Profile(NamedTuple):
    """The somata of some tissue, in sums that can be added over sections."""

    ranks: NDArray[np.float64]
    """For each feature, the somata between each two thresholds."""
    representatives: NDArray[np.float64]
    """The somata nearest to each of the reference brain's representatives."""
    areas_mm2: NDArray[np.float64]
    """That of the somata, and that of the tissue."""

    @classmethod
    def of(cls, somata: Population, polygon: BaseGeometry, reference: ShapeSpace) -> Self:
        features = somata.features[somata.inside(polygon)]
        ranks = [np.bincount(column, minlength=RANKS) for column in somata.scale.ranks(features).T]
        nearest = KDTree(reference.embed(reference.representatives)).query(features[:, : len(LEARNED)])[1]
        return cls(
            np.array(ranks, float),
            np.bincount(nearest, minlength=len(reference.centres)).astype(float),
            np.array([features[:, AREA].sum() / 1e6, somata.sound_area_mm2(polygon)]),
        )

    @classmethod
    def total(cls, parts: "Iterable[Profile]") -> Self:
        return cls(*(np.sum(some, axis=0) for some in zip(*parts, strict=True)))

    @property
    def somata(self) -> int:
        return int(self.ranks[0].sum())

    def cdf(self, feature: int) -> NDArray[np.float64]:
        return np.asarray(self.ranks[feature].cumsum()[:-1] / max(self.somata, 1))

    def amount(self, feature: int, span: "Span") -> float:
        """Return the share of the somata in a span, or for the last two properties their own value."""
        if feature < len(FEATURES):
            return float(self.ranks[feature] @ span.holds(np.arange(RANKS)) / max(self.somata, 1))
        total = self.somata if PROPERTIES[feature] == "density" else self.areas_mm2[0]
        return float(total / max(self.areas_mm2[1], 1e-9))


class Span(NamedTuple):
    """The ranks from `start` up to `stop`. If `start` is the greater, it wraps round, as rotation does."""

    start: int = 0
    stop: int = RANKS

    def holds(self, ranks: NDArray[Any]) -> NDArray[np.bool_]:
        after, before = ranks >= self.start, ranks < self.stop
        return after & before if self.start < self.stop else after | before


@dataclass(frozen=True)
class Reason:
    feature: str
    words: str
    weight: float
    """In log odds: for a structure how far it parts inside from outside, for a spot how far it pushes."""
    span: Span
    inside: float
    outside: float
    here: float | None

    @property
    def sentence(self) -> str:
        amount = "{:,.0f}" if self.feature == "density" else "{:.0%}"
        places = ((self.here, "here"), (self.inside, "inside"), (self.outside, "in the surround"))
        amounts = ", ".join(f"{amount.format(value)} {place}" for value, place in places if value is not None)
        return f"{self.words[0].upper()}{self.words[1:]}: {amounts}"


@dataclass(frozen=True)
class Explanation:
    inside: Profile
    outside: Profile
    here: Profile | None
    """The neighbourhood of the spot, if it is about one."""
    thresholds: Floats
    reference: ShapeSpace
    weights: NDArray[np.float64]
    """One for each of `PROPERTIES`."""

    def reasons(self, most: int = 4) -> list[Reason]:
        """Return the weightiest reasons. One with under a twentieth of the first one's weight is noise."""
        strength = np.abs(self.weights) if self.here else self.weights
        order = np.argsort(-strength, kind="stable")[:most].tolist()
        return [self._reason(feature) for feature in order if strength[feature] > max(strength.max() / 20, 0)]

    def _reason(self, feature: int) -> Reason:
        span = self._span(feature) if feature < len(FEATURES) else Span()
        inside, outside = self.inside.amount(feature, span), self.outside.amount(feature, span)
        if feature < len(FEATURES):
            words = self._words(feature, span)
        elif self.here:
            # "More" would be read as said of the spot, which may have fewer.
            density = PROPERTIES[feature] == "density"
            words = "cells per mm\N{SUPERSCRIPT TWO}" if density else "tissue covered by cells"
        elif PROPERTIES[feature] == "density":
            words = f"{'more' if inside > outside else 'fewer'} cells per mm\N{SUPERSCRIPT TWO}"
        else:
            words = f"{'more' if inside > outside else 'less'} of the tissue covered by cells"
        here = self.here.amount(feature, span) if self.here else None
        return Reason(PROPERTIES[feature], words, float(self.weights[feature]), span, inside, outside, here)

    def _span(self, feature: int) -> Span:
        """Return the range of a feature in which the inside has the greatest excess of somata."""
        lead = np.r_[0, self.inside.cdf(feature) - self.outside.cdf(feature), 0]
        gains = lead - lead[:, None]
        if feature != ROTATION:
            gains[np.tril_indices_from(gains)] = -1
            # "Over 12" is easier to check by eye than "between 12 and 31", if it says nearly as much.
            gains[1:, :-1] *= 0.8
        start, stop = divmod(int(gains.argmax()), RANKS + 1)
        return Span(start % RANKS, stop or RANKS)

    def _words(self, feature: int, span: Span) -> str:
        _, phrase, unit = PHRASES[FEATURES[feature]]
        low, high = span_values(self.thresholds[feature], span)
        if feature == ROTATION:
            low, high = max(low, -90), min(high, 90)
            bounds = f"between {low:z.0f} and {high + 180 * (high < low):z.0f}"
        elif np.isinf(low) and np.isinf(high):
            bounds = "of any number of" if unit else "of any value"
        elif np.isinf(low) or np.isinf(high):
            bounds = f"up to {_short(high)}" if np.isinf(low) else f"over {_short(low)}"
        else:
            bounds = f"between {_short(low)} and {_short(high)}"
        words = phrase.format(f"{bounds} {unit}".strip())
        if feature >= len(LEARNED):
            return words
        patches = self.reference.representatives
        chosen = span.holds(
            np.searchsorted(self.thresholds[feature], self.reference.embed(patches)[:, feature])
        )
        kind = difference(patches, self.inside.representatives * chosen, self.outside.representatives)
        return f"cells that are {kind} {words}"


def span_values(thresholds: Floats, span: Span) -> tuple[float, float]:
    """Return the value that a span's somata exceed, and the one that they do not."""
    edges = np.r_[-np.inf, thresholds, np.inf]
    return float(edges[span.start]), float(edges[span.stop])


def _short(value: float) -> str:
    return f"{value:z.{0 if abs(value) >= 10 else 1 if abs(value) >= 2 else 2}f}"
