"""Plotting chores. What a figure shows is decided in its notebook."""

import textwrap
from collections.abc import Iterable
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from collab_utils.outputs.figures import COLOURS

_IN_CELL: dict[str, Any] = {"ha": "center", "va": "center", "size": 8, "in_layout": False}


def panels(rows: int, columns: int = 1, **options: Any) -> tuple[Figure, Any]:
    """Return a figure with panels side by side, tall enough for so many labelled rows."""
    return plt.subplots(1, columns, figsize=(7 if columns == 1 else 9, 1.5 + 0.28 * max(rows, 3)), **options)


def short(labels: Iterable[object], width: int = 34) -> list[str]:
    """Wrap labels to two lines, so that a long name cannot squeeze the plot away."""
    return [textwrap.fill(str(label), width, max_lines=2, placeholder="…") for label in labels]


def intervals(
    ax: Axes,
    table: pd.DataFrame,
    centre: str = "estimate",
    *,
    zero: bool = False,
    alpha: float | None = None,
    **labels: str,
) -> None:
    """Draw each row, from the top, as a dot at `centre` and a bar from `low` to `high`.

    With `alpha`, a dot is hollow unless its p is below that, and * and ** mark p below 0.05 and 0.01.
    """
    y, mid = np.arange(len(table)), table[centre].astype(float)
    ax.hlines(y, table["low"].astype(float), table["high"].astype(float), color=COLOURS[0], linewidth=1.6)
    solid = table["p"] < alpha if alpha else np.ones(len(y), bool)
    ax.scatter(mid, y, facecolor=np.where(solid, COLOURS[0], "#FFFFFF"), edgecolor=COLOURS[0], zorder=3)
    for row, (value, p) in enumerate(zip(mid, table["p"] if alpha else np.ones(len(y)), strict=True)):
        if np.isnan(value):
            ax.text(0.02, row, "undefined", transform=ax.get_yaxis_transform(), va="center", color="0.4", size=8)
        elif p < 0.05:
            ax.annotate("**" if p < 0.01 else "*", (value, row), (0, 1), textcoords="offset points", ha="center")
    if zero:
        ax.axvline(0, color="0.5", linewidth=0.8)
    ax.set_yticks(y, short(table.index))
    ax.set(ylim=(max(len(y), 1) - 0.4, -0.7), **labels)
    ax.locator_params("x", nbins=6)  # a large study's small effects have long labels
    ax.grid(axis="x", color="0.92")


def shares(
    ax: Axes, table: pd.DataFrame, colours: list[Any] | None = None, *, legend: bool = True, **labels: str
) -> None:
    """Draw each row of counts as one bar that is split into its shares."""
    parts = 100 * table.div(table.sum(axis=1), axis=0).fillna(0)
    colours = colours or list(plt.colormaps["Blues"](np.linspace(0.15, 0.95, parts.shape[1])))
    y, left = np.arange(len(parts)), parts.cumsum(axis=1) - parts
    for name, colour in zip(parts, colours, strict=True):
        bars = ax.barh(y, parts[name], left=left[name], color=colour, label=str(name), edgecolor="white", height=0.7)
        ink = "white" if sum(bars[0].get_facecolor()[:3]) < 1.5 else "black"
        ax.bar_label(bars, [f"{v:.0f}%" if v >= 9 else "" for v in parts[name]], label_type="center", color=ink, size=8)
    ax.set_yticks(y, short(parts.index))
    ax.set(xlim=(0, 100), ylim=(len(y) - 0.5, -0.5), **labels)
    if legend:
        ax.legend(loc="upper left", bbox_to_anchor=(1, 1), handlelength=1)


def grid(ax: Axes, table: pd.DataFrame, form: str | None = "{:.0f}", *, reverse: bool = False, **labels: str) -> None:
    """Draw a table as shaded cells, darker for more (or for less, with `reverse`), each with its number."""
    values = table.to_numpy(dtype=float)
    low, high = np.nanmin(values), np.nanmax(values)
    shade = ((high - values) if reverse else (values - low)) / (high - low or 1)
    ax.pcolormesh(shade, cmap="Blues", vmin=0, vmax=1.1, edgecolor="white", linewidth=1)
    for (row, column), value in np.ndenumerate(values):
        if form and value > 0:
            ink = "white" if shade[row, column] > 0.6 else "black"
            ax.text(column + 0.5, row + 0.5, form.format(value), color=ink, **_IN_CELL)
    ax.set_xticks(np.arange(table.shape[1]) + 0.5, [str(name) for name in table.columns], size=8)
    ax.set_yticks(np.arange(table.shape[0]) + 0.5, short(table.index))
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    ax.set(ylim=(len(table), 0), **labels)


def rank_lines(ax: Axes, scores: pd.DataFrame, **labels: str) -> None:
    """Draw each row's rank in every column as a line, with its score at each point. Ten rows fit."""
    if len(scores) > 10:
        ax.set(xlabel=f"The first 10 of {len(scores):,}, ranked among themselves")
        scores = scores.head(10)
    ranks = scores.round(9).rank(ascending=False, method="min")
    x = np.arange(scores.shape[1])
    for number, (name, row) in enumerate(ranks.iterrows()):
        colour = COLOURS[number % len(COLOURS)]
        ax.plot(x, row, marker="osD^v"[number % 5], color=colour, linewidth=2, markersize=8)
        level = ranks.index[ranks.iloc[:, 0] == row.iloc[0]].tolist()  # tied names go one under another
        place = (-26, -11 * level.index(name) if name in level else 0)
        ax.annotate(short([name])[0], (0, row.iloc[0]), place, textcoords="offset points", ha="right", va="center")
        for at, rank, score in zip(x, row, scores.loc[name], strict=True):
            if not np.isnan(rank):
                box = {"facecolor": "white", "edgecolor": "none", "pad": 0.5, "alpha": 0.85}
                ax.annotate(
                    f"{score:.1f}", (at, rank), (0, 8), textcoords="offset points", ha="center", size=8, bbox=box
                )
    ax.set_xticks(x, short(scores.columns, max(12, 70 // len(x))))
    ax.set_yticks(range(1, len(ranks) + 1))
    ax.yaxis.tick_right()
    ax.yaxis.set_label_position("right")
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    ax.set(xlim=(-0.25, len(x) - 0.75), ylim=(len(ranks) + 0.4, 0.4), ylabel="Rank", **labels)


def against(ax: Axes, x: pd.Series, y: pd.Series, **labels: str) -> None:
    """Draw one measure against another on the same scale, with the line on which they would agree."""
    counts = pd.concat([x, y], axis=1, keys=["x", "y"]).dropna().round(6).value_counts().sort_index().reset_index()
    area = 22 * counts["count"] / max(1, counts["count"].max() / 14)
    ax.scatter(counts["x"], counts["y"], s=area.clip(lower=6), alpha=0.5, linewidth=0, rasterized=len(counts) > 2_000)
    middle = float(counts["x"].mean())
    ax.axline((middle, middle), slope=1, color="0.5", linewidth=0.8)
    ax.set(**labels)
