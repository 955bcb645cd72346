"""One look for every plot. The colours are Okabe and Ito's, which colour-blind readers can tell apart."""

import io
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, ParamSpec

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar  # type: ignore[import-untyped]

from ngcellboost.reports.page import data_uri

BLUE, ORANGE, GREEN, RED, PURPLE, SKY = "#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9"
INK, GREY, PALE = "#1c2530", "#7b8794", "#e3e8ee"
WIDTH_INCHES = 10.0
"""A plot of this width fills the page's column."""

STYLE: dict[Any, Any] = {
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.prop_cycle": cycler(color=[BLUE, ORANGE, GREEN, RED, PURPLE, SKY]),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "figure.constrained_layout.use": True,
    "font.family": "sans-serif",
    "font.size": 9,
    "grid.color": PALE,
    "legend.frameon": False,
    # Text stays text, in the browser's fonts, and a dollar in a name is not mathematics.
    "svg.fonttype": "none",
    "text.parse_math": False,
    "axes.formatter.use_mathtext": False,
    "svg.hashsalt": "ngcellboost",
    "text.color": INK,
    "xtick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.color": GREY,
    "ytick.labelcolor": INK,
}
# Matplotlib's style is global, and the sidecar draws on several threads.
_drawing = threading.Lock()

Arguments = ParamSpec("Arguments")


@contextmanager
def styled() -> Iterator[None]:
    """Draw and save a figure within this."""
    with _drawing, mpl.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def plot(draw: Callable[Arguments, Figure]) -> Callable[Arguments, str]:
    """Make a function that draws a figure return it as an image's `src`, in the common style.

    Give `rasterized=True` to anything with thousands of points.
    """

    @wraps(draw)
    def drawn(*arguments: Arguments.args, **options: Arguments.kwargs) -> str:
        file = io.BytesIO()
        with styled():
            draw(*arguments, **options).savefig(file, format="svg", dpi=150, metadata={"Date": None})
        return data_uri(file.getvalue(), "image/svg+xml")

    return drawn


def scale_bar(axes: Axes, longest_um: float, colour: str, unit_um: float = 1) -> None:
    """Add a bar of a round length. `unit_um` is the length of one step along the axes."""
    lengths = (step * 10**power for power in range(6) for step in (1, 2, 5))
    bar_um = max(length for length in lengths if length <= max(longest_um, 1))
    text = f"{bar_um / 1000:g} mm" if bar_um >= 1000 else f"{bar_um} \N{MICRO SIGN}m"
    options: dict[str, Any] = {
        "color": colour,
        "frameon": False,
        "label_top": True,
        "size_vertical": bar_um / unit_um / 30,
    }
    axes.add_artist(
        AnchoredSizeBar(axes.transData, bar_um / unit_um, text, "lower left", borderpad=0.8, sep=3, **options)
    )


def new_figure(height_inches: float, width_inches: float = WIDTH_INCHES) -> Figure:
    return Figure(figsize=(width_inches, height_inches))
