"""Several judges: how far they agree with each other and with people, and which of them make a score."""

import math
from typing import Any

import numpy as np
import pandas as pd

from collab_utils._errors import InputError
from collab_utils.grading.judging import given_table
from collab_utils.study import Study

WAITING = ["not asked", "retired"]  # the statuses that say nothing about the work itself


def icc(scores: pd.DataFrame) -> dict[str, Any]:
    """Measure the judges' absolute agreement, as ICC(2,1) with McGraw and Wong's 95% interval.

    A judge who is always ten points kinder lowers it, though no rank changes.

    Parameters
    ----------
    scores
        A row for each piece of work, and a column for each judge.

    Returns
    -------
    dict
        `n`, `estimate`, `low` and `high`, and a `reason` where those are missing.

    Examples
    --------
    >>> scores = pd.DataFrame({"one": [20, 50, 90], "other": [30, 60, 100]})
    >>> float(round(grading.icc(scores)["estimate"], 2))
    0.96
    """
    from scipy.stats import f

    x = scores.dropna().to_numpy(dtype=float)
    n, k = x.shape
    row = {"n": n, "estimate": math.nan, "low": math.nan, "high": math.nan, "reason": ""}
    if n < 3 or k < 2 or not np.ptp(x, axis=0).any():
        return row | {"reason": "needs two judges, and three pieces of work that they do not all score alike"}
    works = k * x.mean(axis=1).var(ddof=1)
    judges = n * x.mean(axis=0).var(ddof=1)
    error_df = (n - 1) * (k - 1)
    error = ((x - x.mean(axis=0) - x.mean(axis=1, keepdims=True) + x.mean()) ** 2).sum() / error_df
    r = (works - error) / (works + (k - 1) * error + k * (judges - error) / n)
    if r > 1 - 1e-12:
        return row | {"estimate": 1.0, "reason": "the judges agree exactly, which leaves no interval"}
    a = k * r / (n * (1 - r))
    b = 1 + a * (n - 1)
    df = (a * judges + b * error) ** 2 / ((a * judges) ** 2 / (k - 1) + (b * error) ** 2 / error_df)
    up = f.ppf(0.975, n - 1, df)
    down = f.ppf(0.975, df, n - 1)
    rest = k * judges + (error_df - 1) * error
    low = n * (works - up * error) / (up * rest + n * works)
    high = n * (down * works - error) / (rest + n * down * works)
    return row | {"estimate": r, "low": low, "high": high}


def against_people(judge: pd.Series, people: pd.Series, *, good: float, poor: float) -> dict[str, Any]:
    """Compare a judge's scores with people's grades of the same work.

    Parameters
    ----------
    judge, people
        The scores, on one scale and with one index.
    good, poor
        The `verdict` is "good" from the Pearson correlation `good` up, "poor" below `poor`, and "fair" between.

    Returns
    -------
    dict
        `n`, `pearson` with `low` and `high`, `spearman`, `bias`, `rmse`, `rmse_of_mean` and `verdict`. `rmse_of_mean`
        is the error of always guessing the people's mean, which a useful judge must beat.

    Examples
    --------
    >>> people = pd.Series(range(0, 100, 10))
    >>> row = grading.against_people(people + 5, people, good=0.7, poor=0.4)
    >>> row["verdict"], float(row["bias"])
    ('good', 5.0)
    """
    from collab_utils import stats

    both = pd.concat([judge, people], axis=1, keys=["judge", "people"]).dropna()
    error = both["judge"] - both["people"]
    spread = both["people"].std(ddof=0)
    linear = stats.pearson(judge, people)
    r = linear["estimate"]
    if len(both) < 10 or not spread:
        verdict = "unknown"
    elif r >= good:
        verdict = "good"
    else:
        verdict = "fair" if r >= poor else "poor"  # a constant judge has no r
    return {
        "n": len(both),
        "pearson": r,
        "low": linear["low"],
        "high": linear["high"],
        "spearman": stats.spearman(judge, people)["estimate"],
        "bias": error.mean(),
        "rmse": math.sqrt((error**2).mean()),
        "rmse_of_mean": spread,
        "verdict": verdict,
    }


def disagreements(criteria: pd.DataFrame) -> pd.DataFrame:
    """Find the criteria on which the judges differ.

    Parameters
    ----------
    criteria
        The `criteria` of `judge`.

    Returns
    -------
    DataFrame
        Each session's criteria, the most disputed first, with every judge's points and reason side by side.

    Examples
    --------
    >>> grading.disagreements(grading.judge(llm, rubrics).criteria)["gap"].is_monotonic_decreasing
    True
    """
    numbered = criteria.assign(
        number=criteria.groupby(["session_id", "judge"]).cumcount(),
        verdict=criteria["points"].map("{:g}: ".format).astype("str") + criteria["reason"].astype("str"),
    )
    keys = ["session_id", "number", "criterion"]
    points = numbered.groupby(keys)["points"]
    table = numbered.pivot(index=keys, columns="judge", values="verdict")
    table.insert(0, "gap", points.max() - points.min())
    return table[table["gap"] > 0].sort_values("gap", ascending=False, kind="stable").droplevel("number")


def panel(study: Study, totals: pd.DataFrame, choice: str) -> list[str]:
    """Name the judges whose mean is a session's score.

    Parameters
    ----------
    study
        The study.
    totals
        The `totals` of `judge`.
    choice
        "all" the judges, the "active" ones (not retired), or those "shared" by every session that was graded.

    Returns
    -------
    list[str]
        The judges' models.

    Examples
    --------
    >>> len(grading.panel(study, grading.judge(llm, rubrics).totals, "all"))
    2
    """
    judges = study.config.grading.judges
    if not judges:
        table = given_table(study, "judgements.csv", "session_id", "judge")
        return table.cells.loc[table.numbers("in_panel", (0, 1)) != 0, "judge"].unique().tolist()
    if choice == "active":
        judges = [judge for judge in judges if not judge.retired]
    elif choice != "all":
        graded = totals["session_id"].isin(totals.loc[totals["status"] == "ok", "session_id"])
        with_gaps = set(totals.loc[graded & totals["status"].isin(WAITING), "judge"])
        judges = [judge for judge in judges if judge.model not in with_gaps]
    if not judges:
        raise InputError(f'No judge is {choice}. Add one to study.toml, set PANEL to "active", and turn LIVE on.')
    return [judge.model for judge in judges]


def panel_options(study: Study, totals: pd.DataFrame) -> pd.DataFrame:
    """Compare the panels that are possible once a judge is retired.

    Parameters
    ----------
    study
        The study.
    totals
        The `totals` of `judge`.

    Returns
    -------
    DataFrame
        Each panel's judges, how much it has scored, and its `shift`. That is the mean change in score from the earlier
        panel (the retired judges and those who graded beside them from the start), on the sessions that both have
        scored. It is empty if no judge is retired.
    """
    retired = [judge.model for judge in study.config.grading.judges if judge.retired]
    if totals.empty or not retired:
        return pd.DataFrame()
    by_judge = totals.pivot(index="session_id", columns="judge", values="score")
    # A judge who came later may have regraded the retired judges' sessions. Its first call came after their last.
    asked = pd.to_datetime(totals["asked"], utc=True).groupby(totals["judge"])
    is_earlier = asked.min() <= asked.max()[retired].max()
    original = by_judge.dropna(subset=retired, how="all").loc[:, is_earlier].mean(axis=1, skipna=False)
    rows = []
    for choice in ("all", "shared", "active"):
        try:
            names = panel(study, totals, choice)
        except InputError:
            continue
        score = by_judge[names].mean(axis=1, skipna=False)
        shift = (score - original).dropna()
        to_grade = totals.loc[totals["judge"].isin(names) & totals["status"].eq("not asked"), "session_id"].nunique()
        rows.append((choice, ", ".join(names), score.count(), to_grade, len(shift), shift.mean()))
    return pd.DataFrame(rows, columns=["PANEL", "judges", "scored", "still to grade", "compared", "shift"])
