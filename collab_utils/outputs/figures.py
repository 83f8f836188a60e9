"""One plot style, and figures saved with the same bytes every time."""

import io
import warnings
from typing import Literal

import matplotlib as mpl
from cycler import cycler
from matplotlib import font_manager
from matplotlib.figure import Figure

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


def use_style() -> None:
    """Start from matplotlib's defaults, so that a personal matplotlibrc cannot change the figures."""
    mpl.rcdefaults()
    installed = {font.name for font in font_manager.fontManager.ttflist}
    mpl.rcParams.update(
        {
            "axes.axisbelow": True,
            "axes.edgecolor": "0.4",
            "axes.prop_cycle": cycler(color=COLOURS),
            "axes.spines.right": False,
            "axes.spines.top": False,
            "axes.titlelocation": "left",
            "axes.titlesize": 11,
            "figure.constrained_layout.use": True,
            "figure.figsize": (7, 3.6),
            "font.family": ["DejaVu Sans", *(name for name in _CJK_FONTS if name in installed)],
            "legend.frameon": False,
            "pdf.fonttype": 42,  # journals refuse Type 3 fonts
            "text.parse_math": False,  # an agent may be called $x$
        }
    )


def render(figure: Figure, label: str) -> tuple[dict[str, bytes], bool]:
    """Return a figure as png and pdf with `label` at its foot, and whether the fonts had all of its characters."""
    if label:
        figure.supxlabel(label, x=0.99, ha="right", fontsize=8, color="0.35")
    metadata: dict[Literal["png", "pdf"], dict[str, None]] = {
        "png": {"Software": None},
        "pdf": dict.fromkeys(["CreationDate", "Creator", "Producer"]),
    }
    files: dict[str, bytes] = {}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for suffix, fields in metadata.items():
            figure.savefig(buffer := io.BytesIO(), format=suffix, dpi=150, metadata=fields)
            files[suffix] = buffer.getvalue()
            _freeze_layout(figure)
    return files, not any("missing from font" in str(warning.message) for warning in caught)


def _freeze_layout(figure: Figure) -> None:
    """Keep the layout that the first drawing found, less the solver's noise, which would show in a PDF's numbers."""
    figure.set_layout_engine("none")
    for axes in figure.axes:
        axes.set_position(tuple(round(edge, 5) for edge in axes.get_position(original=True).bounds))
