"""The plots of a brain's report."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from ngcellboost.audit.intervals import Numbers
from ngcellboost.reports.pictures import Bytes
from ngcellboost.reports.style import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    PALE,
    RED,
    SKY,
    new_figure,
    plot,
    scale_bar,
)

CLASS_COLOURS = {"positive": SKY, "unsure": "#f0e442", "negative": "#9aa5b1"}
LABEL_COLOURS = {"left unmarked": "#b8c1cb", "marked as a cell": GREEN, "confirmed": BLUE, "disputed": ORANGE}
MOST_DOTS = 4_000


def _some(table: pl.DataFrame, most: int = MOST_DOTS) -> pl.DataFrame:
    return table.sample(most, seed=0) if len(table) > most else table


@plot
def scores(labelled: pl.DataFrame, edges: Numbers, counts: Numbers, below: float, above: float) -> Figure:
    """`labelled` has score, spread and one of the labels; `counts` are all the candidates between `edges`."""
    figure = new_figure(5.2)
    top, bottom = figure.subplots(2, sharex=True, height_ratios=[3, 2])
    bottom.stairs(counts, edges, color=INK, linewidth=1.6, label="all candidates")
    for name, colour in LABEL_COLOURS.items():
        if len(own := labelled.filter(pl.col("label") == name)):
            dots = _some(own)
            style: dict[str, Any] = {"color": colour, "label": f"{name} ({len(own):,})"}
            top.scatter(
                dots["score"], dots["spread"], s=9, alpha=0.75, linewidths=0, rasterized=True, **style
            )
            bottom.stairs(np.histogram(own["score"], edges)[0], edges, **style)
    used = np.flatnonzero(counts) if counts.any() else np.array([0, len(counts) - 1])
    left, right = min(edges[used[0]], below - 1), max(edges[used[-1] + 1], above + 1)
    for axes in (top, bottom):
        axes.axvspan(below, above, color=PALE, alpha=0.7, linewidth=0, zorder=0)
    for name, at, side in (
        ("negative", left, "left"),
        ("unsure", (below + above) / 2, "center"),
        ("positive", right, "right"),
    ):
        top.text(at, 1.02, name, transform=top.get_xaxis_transform(), horizontalalignment=side, color=GREY)
    top.set(ylabel="Spread among the members", xlim=(left, right), ylim=(0, None))
    bottom.set(xlabel="Mean score", ylabel="Candidates", yscale="log", ylim=(0.7, 2 * max(counts.max(), 5)))
    bottom.yaxis.set_major_formatter("{x:,.0f}")
    bottom.minorticks_off()
    figure.legend(*bottom.get_legend_handles_labels(), loc="outside lower center", ncols=5)
    return figure


@plot
def importance(shares: Mapping[str, Numbers]) -> Figure:
    """Each feature's share of the gain in every member, the most important first."""
    figure = new_figure(0.7 + 0.24 * len(shares))
    axes = figure.subplots()
    axes.boxplot(
        [100 * values for values in shares.values()],
        orientation="horizontal",
        tick_labels=list(shares),
        widths=0.6,
        patch_artist=True,
        boxprops={"facecolor": SKY, "linewidth": 0},
        medianprops={"color": INK},
        whiskerprops={"color": GREY},
        showcaps=False,
        flierprops={"marker": ".", "markersize": 3, "markeredgecolor": GREY},
    )
    axes.invert_yaxis()
    axes.grid(axis="x")
    axes.set(xlabel="Share of the total gain (%)", xlim=(0, None), axisbelow=True)
    return figure


@plot
def along_sections(sections: NDArray[np.integer], cells: NDArray[np.integer], related: bool) -> Figure:
    figure = new_figure(1.9)
    axes = figure.subplots()
    places = sections if related else np.arange(len(sections))
    # One outline for all the bars: a patch for each of a brain's sections takes seconds.
    half = 0.425 * np.diff(places).min(initial=np.ptp(places) + 1)
    edges, heights = np.c_[places - half, places + half].ravel(), np.c_[cells, 0 * cells].ravel()
    axes.stairs(heights[:-1], edges, fill=True, color=BLUE, linewidth=0)
    axes.xaxis.set_major_locator(MaxNLocator(20, integer=True))
    if not related:
        axes.set_xticks(places[:: len(places) // 30 + 1], map(str, sections[:: len(places) // 30 + 1]))
    axes.yaxis.set_major_formatter("{x:,.0f}")
    axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    axes.set(xlabel="Section", ylabel="Cells")
    return figure


@plot
def section_map(
    image: Bytes, size_um: tuple[float, float], sites: pl.DataFrame, borders: Mapping[str, Sequence[Numbers]]
) -> Figure:
    """The tissue beside its candidates. `sites` has x, y and class, and `borders` each region's lines, all in um."""
    width, height = size_um
    figure = new_figure(min(4.9 * height / width, 4.9) + 0.1)
    plain, marked = figure.subplots(1, 2)
    for axes, picture in ((plain, image), (marked, image // 3)):
        axes.imshow(picture, cmap="gray", vmin=0, vmax=255, extent=(0, width, height, 0))
        axes.set(xlim=(0, width), ylim=(height, 0))
        axes.set_axis_off()
    dot = float(np.clip(2500 / max(int((sites["class"] != "negative").sum()), 1), 1.5, 16))
    for name, colour in [*reversed(CLASS_COLOURS.items()), ("missed", RED)]:
        own = _some(sites.filter(pl.col("class") == name), 5 * MOST_DOTS)
        size = 1.2 if name == "negative" else dot
        marked.scatter(own["x"], own["y"], s=size, color=colour, linewidths=0, rasterized=True)
    for name, lines in borders.items():
        if lines:
            path = np.vstack([np.vstack([line, [np.nan, np.nan]]) for line in lines])
            marked.plot(*path.T, color="white", linewidth=0.6 if name else 0.3, alpha=0.8, rasterized=True)
        if lines and name:
            longest = max(lines, key=len)
            x, y = np.clip([longest[:, 0].mean(), longest[:, 1].min()], [0, 0.05 * height], size_um)
            marked.annotate(
                name[:24], (x, y), (0, 2), textcoords="offset points", color="white", ha="center", size=8
            ).set_in_layout(False)
    scale_bar(plain, width / 5, "white")
    return figure
