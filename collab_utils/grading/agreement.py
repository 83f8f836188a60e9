"""How far judges agree with each other, and with people."""

import math
from typing import Any

import numpy as np
import pandas as pd


def icc(scores: pd.DataFrame) -> dict[str, Any]:
    """Return ICC(2,1) of a table with a column for each judge, with McGraw and Wong's 95% interval.

    It measures absolute agreement: a judge who is always ten points kinder lowers it, though no rank changes.
    """
    from scipy.stats import f

    x = scores.dropna().to_numpy(dtype=float)
    n, k = x.shape
    row = {"n": n, "estimate": math.nan, "low": math.nan, "high": math.nan, "reason": ""}
    if n < 3 or k < 2 or not np.ptp(x, axis=0).any():
        return row | {"reason": "needs two judges, and three pieces of work that they do not all score alike"}
    works, judges = k * x.mean(axis=1).var(ddof=1), n * x.mean(axis=0).var(ddof=1)
    error = ((x - x.mean(axis=0) - x.mean(axis=1, keepdims=True) + x.mean()) ** 2).sum() / ((n - 1) * (k - 1))
    r = (works - error) / (works + (k - 1) * error + k * (judges - error) / n)
    if r > 1 - 1e-12:
        return row | {"estimate": 1.0, "reason": "the judges agree exactly, which leaves no interval"}
    a = k * r / (n * (1 - r))
    b = 1 + a * (n - 1)
    df = (a * judges + b * error) ** 2 / ((a * judges) ** 2 / (k - 1) + (b * error) ** 2 / ((n - 1) * (k - 1)))
    up, down, rest = f.ppf(0.975, n - 1, df), f.ppf(0.975, df, n - 1), k * judges + (k * n - k - n) * error
    low, high = (
        n * (works - up * error) / (up * rest + n * works),
        n * (down * works - error) / (rest + n * down * works),
    )
    return row | {"estimate": r, "low": low, "high": high}


def against_people(judge: pd.Series, people: pd.Series, *, good: float, poor: float) -> dict[str, Any]:
    """Compare a judge's scores with people's on the same scale.

    The `verdict` is "poor" below the Pearson correlation `poor`, "good" from `good` up, and "fair" between.
    `rmse_of_mean` is the error of always guessing the people's mean, which a useful judge must beat.
    """
    from collab_utils import stats

    both = pd.concat([judge, people], axis=1, keys=["judge", "people"]).dropna()
    linear, error = stats.pearson(judge, people), both["judge"] - both["people"]
    row = {"n": len(both), "pearson": linear["estimate"], "low": linear["low"], "high": linear["high"]}
    row |= {"spearman": stats.spearman(judge, people)["estimate"], "bias": error.mean()}
    row |= {"rmse": math.sqrt((error**2).mean()), "rmse_of_mean": both["people"].std(ddof=0)}
    r = linear["estimate"]
    if len(both) < 10 or not row["rmse_of_mean"]:
        return row | {"verdict": "unknown"}
    return row | {"verdict": "good" if r >= good else "fair" if r >= poor else "poor"}  # a constant judge has no r


def verdict_in_words(name: str, row: Any) -> str:
    """Put a row of `against_people` in plain words."""
    if row["verdict"] == "unknown":
        return f"{name} cannot be checked: that needs ten or more reference grades that differ, and it has {row['n']}."
    follows = "it gives every piece the same score"
    if not math.isnan(row["pearson"]):
        follows = (
            f"its correlation with them is {row['pearson']:.2f} (95% interval {row['low']:.2f} to {row['high']:.2f})"
        )
    lean = f"{abs(row['bias']):.1f} points {'more' if row['bias'] >= 0 else 'less'}"
    beats = "better" if row["rmse"] < row["rmse_of_mean"] else "no better"
    return (
        f"{name} is {row['verdict']} against the reference grades of {row['n']} pieces of work: {follows}, and it "
        f"gives {lean} on average. Its typical error, {row['rmse']:.1f} points, is {beats} than always guessing their "
        f"mean ({row['rmse_of_mean']:.1f})."
    )


def disagreements(criteria: pd.DataFrame) -> pd.DataFrame:
    """Return each session's criteria, the most disputed first, with every judge's points and reason side by side."""
    numbered = criteria.assign(
        number=criteria.groupby(["session_id", "judge"]).cumcount(),
        verdict=criteria["points"].map("{:g}: ".format).astype("str") + criteria["reason"].astype("str"),
    )
    keys = ["session_id", "number", "criterion"]
    points = numbered.groupby(keys)["points"]
    table = numbered.pivot(index=keys, columns="judge", values="verdict")
    table.insert(0, "gap", points.max() - points.min())
    return table[table["gap"] > 0].sort_values("gap", ascending=False, kind="stable").droplevel("number")
