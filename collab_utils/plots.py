"""Plotting chores: sizes, labels, and the plots that several notebooks make. Each returns its Axes or Figure."""

import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.container import BarContainer
from matplotlib.figure import Figure

from collab_utils.words import as_title

_CHECK_STYLES = {
    "Passes its check": ("C0", "o"),
    "Fails its check": ("#d55e00", "X"),
    "For information": ("0.55", "s"),
    "Needs a caveat": ("#e69f00", "D"),
}


def panels(rows: float, columns: int = 1, **options: Any) -> tuple[Figure, Any]:
    """Return a figure with panels side by side, tall enough for so many labelled rows."""
    return plt.subplots(1, columns, figsize=(5.5 if columns == 1 else 9, 1.5 + 0.28 * max(rows, 3)), **options)


def short(labels: Iterable[object], width: int = 30) -> list[str]:
    """Wrap labels to two lines, so that a long name cannot squeeze the plot away. Versions differ at the end."""

    def fitted(text: str) -> str:
        lines = textwrap.wrap(text, width)
        return "\n".join(lines if len(lines) <= 2 else [f"{text[: width - 1]}…", text[width - 1 :][-width:]])

    return [fitted(str(label)) for label in labels]


def spoken(name: str) -> str:
    """Return a column's name as words, such as "Questions AI reasoning"."""
    return as_title(name)


def label_rows(ax: Axes, names: Iterable[object], remarks: Iterable[str] = ()) -> None:
    """Name the rows of a plot from the top down. Among dots, a row that has none gets its remark, or "undefined"."""
    names = short(names)
    remarks = list(remarks) or ["undefined"] * len(names)
    ax.set_yticks(range(len(names)), names)
    ax.set(ylim=(max(len(names), 1) - 0.4, -0.7), ylabel="")
    ax.locator_params("x", nbins=6)  # a large study's small effects have long labels
    ax.grid(axis="x", color="0.92")
    dots = [np.ma.filled(each.get_offsets(), np.nan) for each in ax.collections if isinstance(each, PathCollection)]
    placed = {round(y) for each in dots for x, y in each if np.isfinite(x)}
    for row in sorted(set(range(len(names))) - placed) if not ax.patches and (dots or not ax.containers) else []:
        ax.text(0.02, row, remarks[row], transform=ax.get_yaxis_transform(), va="center", color="0.4", size=8)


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


def shares(
    counts: pd.DataFrame, ax: Axes, colors: Sequence[Any] = ("C0", "0.85", "C4"), *, legend: bool = True
) -> None:
    """Draw each row of counts as a bar of percentages."""
    percentages = 100 * counts.div(counts.sum(axis=1), axis=0)
    percentages.plot.barh(ax=ax, stacked=True, width=0.7, color=colors)
    label_shares(ax, legend=legend)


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


def intervals(
    table: pd.DataFrame,
    centre: str = "estimate",
    *,
    reference: float | None = 0,
    alpha: float | None = None,
    ax: Axes | None = None,
    **labels: str,
) -> Axes:
    """Draw each row as a dot at `centre` and a bar from `low` to `high`, named by its index, and return the Axes.

    A line marks the `reference`. With `alpha`, a dot is hollow unless its `p` is below that, and has the usual stars.
    `labels` are such as `title` and `xlabel`.
    """
    ax = ax or panels(len(table))[1]
    rows, dots = np.arange(len(table)), table[centre].astype(float)
    fill = "C0" if alpha is None else np.where(table["p"] < alpha, "C0", "white")
    ax.hlines(rows, table["low"].astype(float), table["high"].astype(float))
    ax.scatter(dots, rows, facecolor=fill, edgecolor="C0", zorder=3)
    if alpha is not None:
        label_stars(ax, dots, table["p"])
    if reference is not None:
        ax.axvline(reference, color="0.5", linewidth=0.8)
    label_rows(ax, table.index)
    _set_labels(ax, **labels)
    return ax


def _set_labels(ax: Axes, **labels: str) -> None:
    ax.set(**{name: short([text], 44)[0] for name, text in labels.items()})


def checks(table: pd.DataFrame, outcomes: Mapping[str, Any], most: int = 4) -> Figure:
    """Draw a panel for each comparison in a table of checks, with a row for each check.

    `outcomes` are the study's. Comparisons that fail a check come first. One that needed no check is left out.
    """
    comparisons = [rows for _, rows in table.groupby(["outcome", "agent_id", "versus"], sort=False) if len(rows) > 1]
    comparisons.sort(key=lambda rows: not rows["holds"].iloc[0] or rows["holds"].all())
    sizes = [len(rows) + 0.5 for rows in comparisons[:most]]
    height = 0.4 + 0.9 * len(sizes) + 0.36 * sum(sizes)
    figure, axes = plt.subplots(len(sizes), figsize=(6.5, height), height_ratios=sizes, squeeze=False)
    legend = {}
    for ax, rows in zip(axes.flat, comparisons, strict=False):
        results = rows["holds"].astype(object).map({True: "Passes its check", False: "Fails its check"})
        results = results.fillna("For information").mask(rows["qualifies"], "Needs a caveat")
        for place, (row, result) in enumerate(zip(rows.itertuples(), results, strict=True)):
            colour, marker = _CHECK_STYLES[result]
            ax.hlines(place, row.low, row.high, colour)
            legend[result] = ax.scatter(row.estimate, place, color=colour, marker=marker, zorder=3)
        outcome = outcomes[row.outcome]
        ax.axvline(1 if outcome.log_scale else 0, color="0.5", linewidth=0.8)
        label_rows(ax, rows["check"], results)
        _set_labels(ax, title=f"{row.agent_id} against {row.versus}", xlabel=outcome.effect_heading)
    figure.legend(legend.values(), legend, loc="outside upper right", ncols=2)
    return figure


def cell_means(table: pd.DataFrame, factors: list[str]) -> Axes:
    """Draw `mu` from `low` to `high` along the first factor, with a line for each level of the others.

    The factors are columns of categories, as `rating.factor_cells` makes them.
    """
    _, ax = plt.subplots(figsize=(5.5, 3.6))
    across, *others = factors
    places = table[across].cat.categories
    lines = table.assign(place=table[across].cat.codes).sort_values("place").groupby(others)
    for number, (levels, line) in enumerate(lines):
        x = line["place"] + 0.06 * (number - (len(lines) - 1) / 2)
        error_bars = [line["mu"] - line["low"], line["high"] - line["mu"]]
        ax.errorbar(x, line["mu"], error_bars, marker="os^Dv"[number % 5], label=", ".join(levels))
    ax.set_xticks(range(len(places)), short(places, 16))
    ax.set(xlabel=spoken(across), xlim=(-0.4, len(places) - 0.6))
    ax.legend(title=spoken(", ".join(others)))
    return ax


def shaded(table: pd.DataFrame, labels: pd.DataFrame | Callable[[float], str] | None = None, **style: Any) -> Axes:
    """Draw a table as a seaborn heatmap in this `style`, and return the Axes.

    Each cell shows its number, or what a function makes of that, or its number in another table of `labels`.
    """
    numbers = labels.reindex_like(table) if isinstance(labels, pd.DataFrame) else table
    decimals = 0 if (numbers.fillna(0) % 1 == 0).all(axis=None) else 2 if numbers.abs().max(axis=None) < 5 else 1
    text = numbers.map(labels if callable(labels) else f"{{:z.{decimals}f}}".format, na_action="ignore")
    _, ax = plt.subplots(figsize=(7 if table.shape[1] > 8 else 5.5, 1.7 + 0.3 * max(len(table), 2)))
    sns.heatmap(
        table, ax=ax, annot=text, fmt="", cbar=False, linewidths=1, xticklabels=False, yticklabels=False, **style
    )
    names = [str(name) if len(str(name)) <= 16 else short([name], 16)[0] for name in table.columns]
    ax.set_xticks(np.arange(len(names)) + 0.5, names)
    label_cells(ax, table.index)
    is_crowded = len(names) * max(len(line) for name in names for line in name.splitlines()) > 55
    ax.tick_params("x", labelrotation=25 if is_crowded else 0, labelsize=9)
    ax.set(xlabel="")
    return ax


def ranks(scores: pd.DataFrame, lower_is_better: Iterable[str] = (), **labels: str) -> Axes:
    """Draw a line for each of the first ten rows, through its rank among them in every column, and return the Axes.

    The highest score ranks first, except in the columns where `lower_is_better`.
    """
    signs = np.where(scores.columns.isin(list(lower_is_better)), 1, -1)
    order = (signs * scores.head(10).round(9)).rank(method="min")
    _, ax = panels(1.5 * len(order))
    sns.lineplot(order.T, ax=ax, markers=True, dashes=False, markersize=9, legend=False)
    label_ranks(ax, order, scores)
    ax.set(xlabel=f"The first 10 of {len(scores):,}, ranked among themselves" if len(scores) > 10 else "", **labels)
    return ax
