"""One plot style, and figures saved with the same bytes every time."""

import io
import warnings
from collections.abc import Iterable
from typing import Any

import matplotlib as mpl
from cycler import cycler
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from collab_utils.workbook.narrowing import SMALLEST_TEXT
from collab_utils.workbook.results import DPI

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999"]
_CJK_FONTS = (
    "Noto Sans CJK SC",
    "Noto Sans CJK JP",
    "PingFang SC",
    "Microsoft YaHei",
    "WenQuanYi Micro Hei",
    "Arial Unicode MS",
)
_LOOK: dict[Any, Any] = {
    "axes.axisbelow": True,
    "axes.edgecolor": "0.4",
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 11,
    "figure.figsize": (7, 3.6),
    "legend.frameon": False,
}
SUFFIXES = ("png", "pdf")
_NO_METADATA = {"png": {"Software": None}, "pdf": dict.fromkeys(["CreationDate", "Creator", "Producer"])}
_ALWAYS: dict[Any, Any] = {
    "figure.constrained_layout.use": True,
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "text.parse_math": False,  # an agent may be called $x$
}


def use_style() -> None:
    """Give figures our look, unless this kernel has set one. A personal matplotlibrc cannot change them."""
    at_start = mpl.rcParamsOrig
    if all(mpl.rcParams[name] == at_start[name] for name in at_start if name not in ("backend", "interactive")):
        mpl.rcdefaults()
        installed = {font.name for font in font_manager.fontManager.ttflist}
        fonts = ["DejaVu Sans", *(name for name in _CJK_FONTS if name in installed)]
        mpl.rcParams.update(_LOOK | {"font.family": fonts})
    mpl.rcParams.update(_ALWAYS)
    warnings.filterwarnings("ignore", "The figure layout has changed to tight")  # as seaborn's grids do


def render(figure: Figure, label: str, suffixes: Iterable[str] = SUFFIXES) -> tuple[dict[str, bytes], bool]:
    """Return a figure as png and pdf with `label` at its foot, and whether the fonts had all of its characters."""
    engine, size = figure.get_layout_engine(), 8 if figure.get_figwidth() > 4 else SMALLEST_TEXT
    laid_out = [axes for axes in figure.axes if axes.get_in_layout()]
    crop, foot, files = None, None, {}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        if isinstance(engine, ConstrainedLayoutEngine):
            if label:
                figure.supxlabel(label, x=0.99, ha="right", fontsize=size, color="0.35", wrap=True)
            figure.set_dpi(DPI)
            engine.execute(figure)  # once, where each saving would draw the figure in vain to lay it out
            _freeze_layout(figure)
        else:  # it is laid out already, so the page grows to hold the label
            foot, crop = figure.text(0.99, 0, label, ha="right", va="top", fontsize=size, color="0.35"), "tight"
        for suffix in suffixes:
            buffer = io.BytesIO()
            figure.savefig(buffer, format=suffix, dpi=DPI, metadata=_NO_METADATA[suffix], bbox_inches=crop)
            files[suffix] = buffer.getvalue()

    # A cell may change the figure and save it again.
    if foot:
        foot.remove()
    else:
        figure.set_layout_engine(engine)
        for axes in laid_out:
            axes.set_in_layout(True)
    return files, not any("missing from font" in str(warning.message) for warning in caught)


def _freeze_layout(figure: Figure) -> None:
    """Keep the layout that was found, less the solver's noise, which would show in a PDF's numbers."""
    with mpl.rc_context({"figure.constrained_layout.use": False, "figure.autolayout": False}):
        figure.set_layout_engine(None)  # "none" leaves a placeholder, for which the figure is still drawn twice
    for axes in figure.axes:
        axes.set_position(tuple(round(edge, 5) for edge in axes.get_position(original=True).bounds))
