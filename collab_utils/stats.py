"""scipy's tests, made safe for short survey scales. Which test runs on what is for the notebooks to say.

Each returns one row of a table: the n that was used, an effect with its 95% interval, and a two-sided p. Where a test
is undefined, the row has a `reason` and no p. Small samples get exact p-values, by enumeration, ties included.
"""

import math
import warnings
from collections.abc import Callable, Hashable, Mapping
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import stats

Row = dict[str, Any]
_ENUMERATE = 20_000  # arrangements
_NOISE = 6  # decimals; rounding error must neither make a tie nor break one


def _row(
    n: int,
    estimate: float = math.nan,
    interval: Any = (math.nan, math.nan),
    p: float = math.nan,
    reason: str = "",
    **more: float,
) -> Row:
    return {"n": n, **more, "estimate": estimate, "low": interval[0], "high": interval[1], "p": p, "reason": reason}


def _pairs(x: pd.Series, y: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Match on the index, and drop whoever lacks either value."""
    both = pd.concat([x, y], axis=1, join="inner").dropna().to_numpy(dtype=float)
    return both[:, 0], both[:, 1]


def _no_correlation(x: np.ndarray, y: np.ndarray) -> str:
    if len(x) < 4:
        return "fewer than 4 pairs"
    return "no variation: all values are the same" if not np.ptp(x.round(_NOISE)) or not np.ptp(y.round(_NOISE)) else ""


def pearson(x: pd.Series, y: pd.Series) -> Row:
    """Pearson's r, which for a 0/1 column is the point-biserial correlation.

    Parameters
    ----------
    x, y
        Two columns, which are matched on their index. Whoever lacks either value is left out.

    Returns
    -------
    dict
        `n`, `estimate`, `low`, `high` and `p`, and a `reason` where there is no p.

    Examples
    --------
    >>> float(round(stats.pearson(before, after)["estimate"], 2))
    0.79
    """
    a, b = _pairs(x, y)
    if reason := _no_correlation(a, b):
        return _row(len(a), reason=reason)
    result = stats.pearsonr(a, b)
    return _row(len(a), result.statistic, result.confidence_interval(), result.pvalue)


def spearman(x: pd.Series, y: pd.Series) -> Row:
    """Spearman's rho, with Bonett and Wright's interval: Fisher's z, whose error grows with rho.

    Parameters
    ----------
    x, y
        Two columns, which are matched on their index. Whoever lacks either value is left out.

    Returns
    -------
    dict
        `n`, `estimate`, `low`, `high` and `p`, and a `reason` where there is no p.

    Examples
    --------
    >>> stats.spearman(before, after)["n"]
    6
    """
    a, b = (stats.rankdata(values.round(_NOISE)) for values in _pairs(x, y))
    if reason := _no_correlation(a, b):
        return _row(len(a), reason=reason)
    rho, p = stats.pearsonr(a, b, method=stats.PermutationMethod(_ENUMERATE) if len(a) <= 7 else None)
    margin = np.tanh(stats.norm.ppf(0.975) * math.sqrt((1 + rho**2 / 2) / (len(a) - 3)))
    return _row(len(a), rho, [(rho + side) / (1 + rho * side) for side in (-margin, margin)], p)


def wilcoxon(before: pd.Series, after: pd.Series, zero_method: Literal["wilcox", "pratt"] = "wilcox") -> Row:
    """The signed-rank test of a change.

    Parameters
    ----------
    before, after
        Two columns, which are matched on their index.
    zero_method
        "wilcox" drops the pairs that did not change, and "pratt" ranks them.

    Returns
    -------
    dict
        `estimate` is the mean change, with a t interval. `w` is the statistic, and `up` and `down` count the changes.

    Examples
    --------
    >>> float(stats.wilcoxon(before, after)["p"])  # five changes, all up: 2 / 2 ** 5
    0.0625
    """
    a, b = _pairs(before, after)
    change = (b - a).round(_NOISE)
    n = len(change)
    counts: Row = {"up": int((change > 0).sum()), "down": int((change < 0).sum())}
    if n < 2:
        return _row(n, reason="fewer than 2 pairs", **counts, w=math.nan, se=math.nan)
    mean, se = change.mean(), stats.sem(change)
    if not change.any():
        return _row(n, 0.0, reason="no answer changed", **counts, w=math.nan, se=0.0)
    ranked = change[change != 0] if zero_method == "wilcox" else change
    signed = (np.sign(ranked) * stats.rankdata(abs(ranked)))[ranked != 0]
    if len(signed) == 1:
        p = 1.0
    elif 2 ** len(signed) <= _ENUMERATE:  # stats.wilcoxon would rank again for each flip of the signs
        p = stats.permutation_test([signed], np.sum, permutation_type="samples", n_resamples=_ENUMERATE).pvalue
    else:
        p = stats.wilcoxon(ranked, zero_method=zero_method).pvalue
    w = min(signed[signed > 0].sum(), abs(signed[signed < 0].sum()))
    interval = stats.t.interval(0.95, n - 1, mean, se) if se > 1e-12 else (math.nan, math.nan)
    return _row(n, mean, interval, p, **counts, w=w, se=se)


def mann_whitney(lower: pd.Series, upper: pd.Series) -> Row:
    """The rank-sum test of two groups.

    Parameters
    ----------
    lower, upper
        The values of each group.

    Returns
    -------
    dict
        `estimate` is the upper group's mean less the lower's, with Welch's interval.

    Examples
    --------
    >>> float(round(stats.mann_whitney(before, after)["estimate"], 2))
    1.17
    """
    a, b = (group.dropna().to_numpy(dtype=float).round(_NOISE) for group in (lower, upper))
    n, means = len(a) + len(b), {"lower": lower.mean(), "upper": upper.mean()}
    if min(len(a), len(b)) < 2:
        return _row(n, reason="fewer than 2 in a group", **means)
    if not np.ptp([*a, *b]):
        return _row(n, 0.0, reason="no variation: all values are the same", **means)
    small = n < 200 and math.comb(n, len(a)) <= _ENUMERATE
    p = stats.mannwhitneyu(a, b, method=stats.PermutationMethod(_ENUMERATE) if small else "asymptotic").pvalue
    gap = b.mean() - a.mean()
    if not np.ptp(a) and not np.ptp(b):
        return _row(n, gap, p=p, **means)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # one group may all give the same answer
        return _row(n, gap, stats.ttest_ind(b, a, equal_var=False).confidence_interval(), p, **means)


def cronbach(items: pd.DataFrame) -> Row:
    """Cronbach's alpha of a scale, with Feldt's 95% interval.

    Parameters
    ----------
    items
        A column for each item, all pointing the same way. Only those who answered them all count.

    Returns
    -------
    dict
        `n`, `items`, `alpha`, `low` and `high`, and a `reason` where those are missing.

    Examples
    --------
    >>> float(round(stats.cronbach(pd.DataFrame({"one": before, "other": after}))["alpha"], 2))
    0.88
    """
    answers = items.dropna()
    n, k = answers.shape
    totals, alpha, reason = answers.sum(axis=1), math.nan, ""
    if n < 3 or not totals.round(_NOISE).var():
        reason = "fewer than 3 whole responses, or no variation among them"
    else:
        alpha = k / (k - 1) * (1 - answers.var().sum() / totals.var())
    low, high = 1 - (1 - alpha) * stats.f.ppf([0.975, 0.025], n - 1, (n - 1) * (k - 1))
    return {"n": n, "items": k, "alpha": alpha, "low": low, "high": high, "reason": reason}


def holm(p: pd.Series) -> np.ndarray:
    """Adjust p-values for how many there are, by statsmodels' Holm correction.

    Parameters
    ----------
    p
        The p-values of one family of tests.

    Returns
    -------
    ndarray
        The adjusted ones, in the same order.

    Examples
    --------
    >>> stats.holm(pd.Series([0.01, 0.04])).tolist()
    [0.02, 0.04]
    """
    if len(p) == 1:  # statsmodels takes long to import, and collects garbage at each call
        return np.asarray(p)
    from statsmodels.stats.multitest import multipletests

    return multipletests(p, method="holm")[1]


def family(rows: Mapping[Hashable, Row], name: str | list[str], adjust: Callable[..., Any] = holm) -> pd.DataFrame:
    """Tabulate tests that answer one question.

    Parameters
    ----------
    rows
        Each test's row, by its label.
    name
        The name of the labels' column, or the names of its parts.
    adjust
        The correction for the number of tests.

    Returns
    -------
    DataFrame
        The rows, with `p_holm`: what `adjust` makes of the p of the tests that could be made.

    Examples
    --------
    >>> stats.family({"trust": stats.wilcoxon(before, after)}, "item")["p_holm"].to_dict()
    {'trust': 0.0625}
    """
    table = pd.DataFrame(list(rows.values()), columns=None if rows else list(_row(0)))
    made = table["p"].notna()
    table.insert(table.columns.get_loc("p") + 1, "p_holm", math.nan)
    if made.any():
        table.loc[made, "p_holm"] = adjust(table.loc[made, "p"])
    return table.set_axis(pd.Index(list(rows)).set_names(name)) if rows else table


def at_limit(times: pd.Series) -> pd.Series:
    """Say which times seem to have been stopped at a limit: the longest, if they pile up there.

    Times thin out towards the longest, even when they are rounded. So a pile is three or more, and at least twice as
    many as at any of the three times below it.

    Parameters
    ----------
    times
        The times, as they were measured.

    Returns
    -------
    Series
        True for each time that is at the limit.

    Examples
    --------
    >>> stats.at_limit(pd.Series([31, 45, 60, 60, 60])).tolist()
    [False, False, True, True, True]
    """
    counts = times.value_counts().sort_index(ascending=False)
    piled = len(counts) > 1 and counts.iloc[0] >= max(3, 2 * counts.iloc[1:4].max())
    return (times == times.max()) & piled


def shrink(effects: pd.DataFrame) -> pd.DataFrame:
    """Pull effects towards their mean, as far as sampling error explains their spread.

    The true effects are taken as normal with an unknown SD, tau, whose prior is half-Cauchy on the scale of a typical
    error.

    Parameters
    ----------
    effects
        The `raw` effects, and their standard errors `se`.

    Returns
    -------
    DataFrame
        The same table, with each posterior mean as `estimate`, and a 95% interval from `low` to `high`.

    Examples
    --------
    >>> shrunk = stats.shrink(pd.DataFrame({"raw": [-4, 0, 4], "se": 4}))
    >>> bool(shrunk["estimate"].abs().max() < 4)
    True
    """
    raw, se = effects["raw"].to_numpy(), effects["se"].to_numpy()
    tau = np.median(se) * np.tan(np.pi / 2 * np.arange(0.0025, 1, 0.005))[:, None]  # the prior's quantiles, a row each
    weight = 1 / (se**2 + tau**2)
    total = weight.sum(axis=1, keepdims=True)
    mean = (weight * raw).sum(axis=1, keepdims=True) / total
    log_likelihood = ((np.log(weight) - weight * (raw - mean) ** 2).sum(axis=1) - np.log(total[:, 0])) / 2
    posterior = np.exp(log_likelihood - np.logaddexp.reduce(log_likelihood))

    pull = se**2 * weight
    centre = raw + pull * (mean - raw)
    variance = se**2 * (1 - pull) + pull**2 / total
    estimate = posterior @ centre
    margin = 1.96 * np.sqrt(posterior @ (variance + (centre - estimate) ** 2))
    return effects.assign(estimate=estimate, low=estimate - margin, high=estimate + margin)


def indicators(labels: pd.DataFrame, fewest: int = 5, most: int = 5) -> pd.DataFrame:
    """Turn columns of labels into 0/1 columns.

    The commonest level is left out, as the one that the others are set against.

    Parameters
    ----------
    labels
        Columns of labels.
    fewest
        How many rows a level must have.
    most
        How many levels of each column get a column.

    Returns
    -------
    DataFrame
        A column for each of those levels.

    Examples
    --------
    >>> list(stats.indicators(pd.DataFrame({"site": ["north"] * 6 + ["south"] * 5})))
    ['site: south']
    """
    columns = {}
    for name, values in labels.items():
        counts = values.value_counts()
        for level in counts.index[counts >= fewest][1 : most + 1]:
            columns[f"{name}: {level}"] = (values == level).astype(float).where(values.notna())
    return pd.DataFrame(columns, labels.index)
