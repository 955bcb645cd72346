"""The plots of the structures report."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from ngcellboost.cells.planes import Box
from ngcellboost.reports.pictures import Bytes
from ngcellboost.reports.style import BLUE, GREY, INK, ORANGE, PALE, RED, new_figure, plot, scale_bar
from ngcellboost.structures.explanations import (
    LIT_COLOUR,
    PHRASES,
    Explanation,
    Reason,
    span_values,
)
from ngcellboost.structures.patches import EDGE
from ngcellboost.structures.shape_space import FEATURES

Cloud = tuple[NDArray[Any], NDArray[Any]]
"""Patches, and their learned coordinates."""
CLOUD_PATCHES = 18
COLUMNS = 5


@plot
def roc_curves(curves: Mapping[str, Sequence[float]]) -> Figure:
    columns, rows = min(max(len(curves), 4), COLUMNS), math.ceil(len(curves) / COLUMNS)
    figure = new_figure(rows * 10 / columns)
    for place, (name, true) in enumerate(curves.items(), 1):
        axes = figure.add_subplot(rows, columns, place)
        axes.plot([0, 1], [0, 1], color=PALE)
        axes.plot(np.r_[0, np.linspace(0, 1, len(true))], np.r_[0, true], clip_on=False)
        axes.set(
            title=textwrap.fill(name, 24, max_lines=2, placeholder="\N{HORIZONTAL ELLIPSIS}"),
            xlim=(0, 1),
            ylim=(0, 1),
            xticks=(0, 0.5, 1),
            yticks=(0, 0.5, 1),
            aspect=1,
        )
    figure.supxlabel("Share of the surround's tiles taken for the structure", x=0.05, ha="left", fontsize=9)
    figure.supylabel("Share of its own found", fontsize=9)
    return figure


class Excerpt(NamedTuple):
    """A box of a section's counterstain, in which cells are bright."""

    image: Bytes
    box: Box
    pixel_size_um: float
    inverted: bool
    """It was scanned as dark cells on white, and is shown so."""


@plot
def in_section(
    excerpt: Excerpt,
    shape: BaseGeometry,
    probabilities: tuple[NDArray[Any], float] | None,
    lit: NDArray[Any],
) -> Figure:
    """Show an excerpt twice: under the whole section's map with its stride, and with some cells ringed.

    `lit` has a row of x, y and radius for each of those, in pixels.
    """
    image, box, pixel_size_um, inverted = excerpt
    figure = new_figure(min(4.9 * image.shape[0] / image.shape[1], 5) + 0.35)
    left, right = figure.subplots(1, 2)
    extent = (box.left - 0.5, box.right - 0.5, box.bottom - 0.5, box.top - 0.5)
    greys, line = ("gray_r", INK) if inverted else ("gray", "white")
    for axes, title in ((left, "Probability"), (right, "The cells of the first reason")):
        axes.imshow(image, greys, vmin=0, vmax=300, extent=extent)
        for ring in shapely.get_rings(shapely.get_parts(shape)):
            axes.plot(*ring.xy, color=line, linewidth=1.2)
        axes.set(title=title, xlim=extent[:2], ylim=extent[2:])
        axes.set_axis_off()
    if probabilities:
        chances, stride = probabilities
        tint = np.dstack([np.broadcast_to(to_rgb(ORANGE), (*chances.shape, 3)), 0.45 * chances])
        height, width = np.multiply(chances.shape, stride) - 0.5
        left.imshow(tint.astype(np.float32), extent=(-0.5, width, height, -0.5), interpolation="bilinear")
    scale_bar(left, (box.right - box.left) * pixel_size_um / 4, line, pixel_size_um)
    across = 2.6 * lit[:, 2]
    rings = EllipseCollection(
        across, across, 0, units="xy", offsets=lit[:, :2], offset_transform=right.transData
    )
    rings.set(facecolor="none", edgecolor=LIT_COLOUR, linewidth=0.6, rasterized=True)
    right.add_collection(rings, autolim=False)
    return figure


@plot
def cdfs(explanation: Explanation, reasons: Sequence[Reason]) -> Figure:
    figure = new_figure(2.3)
    figure.set_layout_engine("constrained", wspace=0.06)
    for place, reason in enumerate(reasons, 1):
        axes = figure.add_subplot(1, 4, place)
        if reason.feature in FEATURES:
            _cdf(axes, explanation, reason)
            axes.set_ylabel("Share of cells up to here" if place == 1 else "")
        else:
            axes.bar(["inside", "surround"], [reason.inside, reason.outside], 0.6, color=[ORANGE, BLUE])
            axes.set_xlabel(
                "Cells per square millimetre" if reason.feature == "density" else "Share covered by cells"
            )
    if drawn := [axes for axes in figure.axes if axes.lines]:
        drawn[0].legend()
    return figure


def _cdf(axes: Axes, explanation: Explanation, reason: Reason) -> None:
    feature = FEATURES.index(reason.feature)
    values, (name, _, unit) = explanation.thresholds[feature], PHRASES[reason.feature]
    low, high = np.clip(span_values(values, reason.span), values[0], values[-1])
    for start, stop in [(low, high)] if low <= high else [(values[0], high), (low, values[-1])]:
        axes.axvspan(start, stop, color=PALE, linewidth=0)
    axes.plot(values, explanation.inside.cdf(feature), color=ORANGE, label="inside")
    axes.plot(values, explanation.outside.cdf(feature), color=BLUE, label="surround")
    axes.set(xlabel=name.capitalize() + (f" ({unit})" if unit else ""), ylim=(0, 1))


@plot
def patch_clouds(clouds: Mapping[str, Cloud], pairs: Sequence[tuple[int, int]]) -> Figure:
    """Place patches by two learned coordinates. Up to two brains are overlaid, on the squares of a chessboard."""
    figure = new_figure(5.1)
    for axes, pair in zip(figure.subplots(1, len(pairs), squeeze=False)[0], pairs, strict=True):
        low, high = np.quantile(next(iter(clouds.values()))[1][:, pair], [0.02, 0.98], axis=0)
        canvas = np.ones((CLOUD_PATCHES, CLOUD_PATCHES, EDGE, EDGE, 3), np.float32)
        for turn, (name, (patches, coordinates)) in enumerate(clouds.items()):
            colour = (RED, BLUE)[turn]
            places = np.floor((coordinates[:, pair] - low) / (high - low + 1e-9) * CLOUD_PATCHES).astype(int)
            for (column, row), patch in zip(places[::-1], patches[::-1], strict=True):
                inside = 0 <= row < CLOUD_PATCHES and 0 <= column < CLOUD_PATCHES
                if inside and (turn == 0 or (row + column) % 2 or canvas[-1 - row, column].min() == 1):
                    canvas[-1 - row, column] = 1 - _shown(patch)[..., None] * (1 - np.array(to_rgb(colour)))
            axes.plot([], [], "o", color=colour, label=name)
        picture = canvas.swapaxes(1, 2).reshape(CLOUD_PATCHES * EDGE, -1, 3)
        axes.imshow(
            picture, extent=(low[0], high[0], low[1], high[1]), aspect="auto", interpolation="bilinear"
        )
        axes.set(xlabel=f"Shape coordinate {pair[0] + 1}", ylabel=f"Shape coordinate {pair[1] + 1}")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
    return figure


@plot
def coordinate_strips(cloud: Cloud, members: NDArray[Any], words: Sequence[str]) -> Figure:
    """Show, for each learned coordinate, the mean patch of each twentieth of the somata."""
    patches, coordinates = cloud
    rows = []
    for values in coordinates.T:
        order = np.argsort(values)
        ends = members[order].cumsum()
        edges = np.linspace(0, 1, 21)[:, None]
        shares = (np.minimum(ends, edges[1:]) - np.maximum(ends - members[order], edges[:-1])).clip(0)
        rows.append(np.hstack([_shown(mean) for mean in shares @ patches[order]]))
    figure = new_figure(3.9)
    axes = figure.subplots()
    axes.imshow(
        np.vstack(rows), "gray_r", extent=(0, 100, len(rows) + 0.5, 0.5), aspect=5, interpolation="bilinear"
    )
    axes.set_yticks(range(1, len(rows) + 1), [f"{n}: {text}" for n, text in enumerate(words, 1)])
    axes.set_xlabel("Percentile of the coordinate")
    axes.tick_params(axis="y", length=0, color=GREY)
    axes.spines["left"].set_visible(False)
    return figure


def _shown(patch: NDArray[Any]) -> NDArray[Any]:
    return np.asarray((1.25 * patch / patch.max() - 0.15).clip(0, 1).reshape(EDGE, EDGE))
