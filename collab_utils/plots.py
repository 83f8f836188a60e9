"""Plotting chores: sizes and labels. The notebooks draw with seaborn and matplotlib, and then call these."""

import textwrap
from collections.abc import Iterable
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.container import BarContainer
from matplotlib.figure import Figure


def panels(rows: float, columns: int = 1, **options: Any) -> tuple[Figure, Any]:
    """Return a figure with panels side by side, tall enough for so many labelled rows."""
    return plt.subplots(1, columns, figsize=(5.5 if columns == 1 else 9, 1.5 + 0.28 * max(rows, 3)), **options)


def short(labels: Iterable[object], width: int = 30) -> list[str]:
    """Wrap labels to two lines, so that a long name cannot squeeze the plot away. Versions differ at the end."""

    def fitted(text: str) -> str:
        lines = textwrap.wrap(text, width)
        return "\n".join(lines if len(lines) <= 2 else [f"{text[: width - 1]}…", text[width - 1 :][-width:]])

    return [fitted(str(label)) for label in labels]


def label_rows(ax: Axes, names: Iterable[object]) -> None:
    """Name the rows of a plot from the top down. Among dots, a row that has none is marked as undefined."""
    names = short(names)
    ax.set_yticks(range(len(names)), names)
    ax.set(ylim=(max(len(names), 1) - 0.4, -0.7), ylabel="")
    ax.locator_params("x", nbins=6)  # a large study's small effects have long labels
    ax.grid(axis="x", color="0.92")
    dots = [np.ma.filled(each.get_offsets(), np.nan) for each in ax.collections if isinstance(each, PathCollection)]
    placed = {round(y) for each in dots for x, y in each if np.isfinite(x)}
    for row in sorted(set(range(len(names))) - placed) if not ax.patches and (dots or not ax.containers) else []:
        ax.text(0.02, row, "undefined", transform=ax.get_yaxis_transform(), va="center", color="0.4", size=8)


def label_cells(ax: Axes, names: Iterable[object]) -> None:
    """Name the rows of a heatmap. seaborn would first set them upright, where a long one leaves no room for the map."""
    names = short(names)
    ax.set_yticks(np.arange(len(names)) + 0.5, names)
    ax.tick_params(length=0, labelrotation=0)
    ax.set(ylabel="")


def label_stars(ax: Axes, x: pd.Series, p: pd.Series) -> None:
    """Put * over the dot of each row whose p is below 0.05, and ** below 0.01."""
    for row, (value, chance) in enumerate(zip(x, p, strict=True)):
        if chance < 0.05:
            ax.annotate("**" if chance < 0.01 else "*", (value, row), (0, 1), textcoords="offset points", ha="center")


def label_shares(ax: Axes, *, legend: bool = True) -> None:
    """Write each part's percentage into stacked bars, from the top down, with their legend beside them."""
    for bars in (bars for bars in ax.containers if isinstance(bars, BarContainer)):
        ink = "white" if sum(bars[0].get_facecolor()[:3]) < 1.5 else "black"
        shares = [f"{bar.get_width():.0f}%" if bar.get_width() >= 9 else "" for bar in bars]
        ax.bar_label(bars, shares, label_type="center", color=ink, size=8)
    ax.set(xlim=(0, 100), ylim=(len(ax.get_yticks()) - 0.5, -0.5))
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), handlelength=1).set_visible(legend)


def label_ranks(ax: Axes, ranks: pd.DataFrame, scores: pd.DataFrame) -> None:
    """On lines of ranks, name each row at its left end, and write its score at each point."""
    box = {"facecolor": "white", "edgecolor": "none", "pad": 0.5, "alpha": 0.85}
    for name, row in ranks.iterrows():
        level = ranks.index[ranks.iloc[:, 0] == row.iloc[0]].tolist()  # tied names go one under another
        place = (-26, -11 * level.index(name) if name in level else 0)
        ax.annotate(short([name])[0], (0, row.iloc[0]), place, textcoords="offset points", ha="right", va="center")
        for at, (rank, score) in enumerate(zip(row, scores.loc[name], strict=True)):
            if not np.isnan(rank):
                text = f"{score:.1f}"
                ax.annotate(text, (at, rank), (0, 8), textcoords="offset points", ha="center", size=8, bbox=box)
    columns = ranks.shape[1]
    ax.set_xticks(range(columns), short(ranks.columns, max(10, 55 // columns)))
    ax.set_yticks(range(1, len(ranks) + 1))
    ax.yaxis.tick_right()
    ax.yaxis.set_label_position("right")
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    ax.set(xlim=(-0.25, columns - 0.75), ylim=(len(ranks) + 0.4, 0.4), ylabel="Rank")


def diagonal(ax: Axes) -> None:
    """Draw the line on which the two axes agree, without changing what is in view."""
    data = ax.dataLim.frozen()
    ax.axline((0, 0), slope=1, color="0.5", linewidth=0.8)
    ax.dataLim.set(data)


# Whole plots, as the first release's notebooks call them.


def intervals(
    ax: Axes, table: pd.DataFrame, centre: str = "estimate", *, zero: bool = False, alpha: float = 0, **labels: str
) -> None:
    """Draw each row as a dot at `centre` and a bar from `low` to `high`. With `alpha`, a dot's p shows too."""
    y, mid = np.arange(len(table)), table[centre].astype(float)
    ax.hlines(y, table["low"].astype(float), table["high"].astype(float))
    ax.scatter(mid, y, facecolor=np.where(table["p"] < alpha, "C0", "w") if alpha else "C0", edgecolor="C0", zorder=3)
    if alpha:
        label_stars(ax, mid, table["p"])
    if zero:
        ax.axvline(0, color="0.5", linewidth=0.8)
    label_rows(ax, table.index)
    ax.set(**labels)


def shares(
    ax: Axes, table: pd.DataFrame, colours: list[Any] | None = None, *, legend: bool = True, **labels: str
) -> None:
    """Draw each row of counts as one bar that is split into its shares."""
    parts = 100 * table.div(table.sum(axis=1), axis=0).set_axis(short(table.index))
    parts.plot.barh(ax=ax, stacked=True, width=0.7, color=colours or plt.get_cmap("Blues")(np.linspace(0.15, 0.95, 5)))
    label_shares(ax, legend=legend)
    ax.set(**labels)


def grid(ax: Axes, table: pd.DataFrame, form: str | None = "{:.0f}", *, reverse: bool = False, **labels: str) -> None:
    """Draw a table as shaded cells, darker for more (or for less, with `reverse`), each with its number."""
    import seaborn as sns

    text = table.map(lambda value: form.format(value) if form and value > 0 else "")
    style = {"cmap": "Blues_r" if reverse else "Blues", "cbar": False, "linewidths": 1, "annot_kws": {"size": 8}}
    sns.heatmap(table, ax=ax, annot=text, fmt="", xticklabels=True, yticklabels=False, **style)
    label_cells(ax, table.index)
    ax.set(**{"xlabel": ""} | labels)


def rank_lines(ax: Axes, scores: pd.DataFrame, **labels: str) -> None:
    """Draw each row's rank in every column as a line, with its score at each point. Ten rows fit."""
    ranks = scores.head(10).round(9).rank(ascending=False, method="min")
    ax.plot(ranks.to_numpy().T, marker="o")
    label_ranks(ax, ranks, scores)
    ax.set(xlabel=f"The first 10 of {len(scores):,}, ranked among themselves" * (len(scores) > 10), **labels)


def against(ax: Axes, x: pd.Series, y: pd.Series, **labels: str) -> None:
    """Draw one measure against another on the same scale, with the line on which they would agree."""
    ax.scatter(*x.align(y), alpha=0.4, linewidth=0, rasterized=len(x) > 2_000)
    diagonal(ax)
    ax.set(**labels)
