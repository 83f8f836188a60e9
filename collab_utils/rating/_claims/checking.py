"""The one way to a claim: a test, Holm's correction, and then every check whose cause is in the data."""

from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from collab_utils._errors import InputError
from collab_utils.rating._claims import caveats, like_with_like, missing, scoring
from collab_utils.rating._claims.causes import Case, Causes, Check, Refit, Thresholds, weight_table
from collab_utils.rating._mixed.calibration import Calibrated
from collab_utils.rating.design import require
from collab_utils.rating.fit import Contrasts, check_chance

CHECKS = {
    each.cause: each
    for module in (like_with_like, missing, scoring, caveats)
    for each in vars(module).values()
    if isinstance(each, Check)
}
UNCHECKED = "Unchecked"
COLUMNS = {
    "check": "str",
    "n": "int",
    **dict.fromkeys(["estimate", "low", "high"], "float"),
    "holds": "boolean",
    "qualifies": "bool",
    **dict.fromkeys(["cause", "subject"], "str"),
}


class Claims(NamedTuple):
    """The comparisons with what may be claimed of them, and their checks. Both have the comparisons' index."""

    table: pd.DataFrame
    checks: pd.DataFrame


def claims(
    comparisons: pd.DataFrame,
    fits: Calibrated | Mapping[Any, Calibrated],
    causes: Causes | Mapping[Any, Causes] | None = None,
    *,
    by: str | Sequence[str] = "outcome",
    **thresholds: Any,
) -> Claims:
    """Take comparisons through their test, Holm's correction and their checks, and say which are clear.

    Parameters
    ----------
    comparisons
        A row for each, with its `p`, and either `agent_id` and `versus` or the `weights` of the arms. Holm's correction
        is made within each `family`, or without that column over them all. `tasks` may say "new" or "these".
    fits
        The fit from `calibrate` that they came from, or one for each value of `by`.
    causes
        What else is known, such as who judged the work: one `Causes`, or one for each fit. In a notebook,
        `nb.causes()` gathers it.
    by
        The columns that say which fit a comparison came from. One that has no fit gets no checks.
    **thresholds
        Any of `Thresholds`, such as `alpha` and `interim`.

    Returns
    -------
    Claims
        `table` is the comparisons with `p_holm`, `claimed` (it passes the test) and `clear` (and its checks). The
        first check that fails gives its cause as `failed_check`, and its words as `objection`. `reverses_with` names a
        column by which a clear claim reverses. A gap to what is no arm, such as the average agent, is never claimed.
        `checks` is as from `check`.

    Examples
    --------
    >>> fit = rating.calibrate(sessions)
    >>> found = rating.claims(rating.gaps(fit), fit)
    >>> found.table["clear"].tolist(), found.checks["check"].tolist()
    ([True], ['Unchecked', 'Within people'])
    """
    from collab_utils.stats import holm  # with it comes scipy.stats, which is slow to import

    limits = Thresholds(**thresholds)
    check_chance("alpha", limits.alpha)
    table = comparisons.reset_index(drop=True)
    tested = table["p"].dropna()
    table["p_holm"] = tested.groupby(table.get("family", lambda _: 0)).transform(holm)
    table["claimed"] = table["p_holm"] < limits.bound

    found = [pd.DataFrame(columns=list(COLUMNS), index=table.index[:0]).astype(COLUMNS)]
    for key, own in table.groupby(by, sort=False) if isinstance(fits, Mapping) else [(None, table)]:
        if (fit := _of(fits, key)) is None:
            continue
        if "weights" in own:  # an unclaimed pair is still checked for the reader's sake, but these are many
            own = own[own["claimed"]]
        else:
            is_arm = own["versus"].isin(fit.design.agent_ids)
            table.loc[own.index[~is_arm], "claimed"] = False
            own = own[is_arm]
        found += [_checked(fit, own, _of(causes, key) or Causes(), limits)] if len(own) else []
    checks = pd.concat(found)

    failed = failures(checks).groupby(level=0).head(1)
    failed = failed[table["claimed"][failed.index].to_numpy()]
    table["clear"] = table["claimed"] & ~table.index.isin(failed.index)
    reversals = checks["subject"][checks["qualifies"] & (checks["cause"] == "reversal")].groupby(level=0).first()
    said = {
        "reverses_with": reversals.where(table["clear"]),
        "failed_check": failed["cause"],
        "objection": pd.Series(map(objection_of, failed.to_dict("records")), failed.index, dtype="str"),
    }
    table = table.assign(**said).fillna(dict.fromkeys(said, ""))
    labels = table.filter(["outcome", "agent_id", "versus", "tasks"]).loc[checks.index]
    return Claims(
        table.drop(columns=["family", "weights"], errors="ignore").set_axis(comparisons.index),
        pd.concat([labels, checks], axis=1).set_axis(comparisons.index[checks.index]),
    )


def objection_of(row: Mapping[Any, Any]) -> str:
    """Say what a row of the checks holds against its claim."""
    return CHECKS[row["cause"]].objection.format(**row)


def failures(checks: pd.DataFrame) -> pd.DataFrame:
    """Return the checks that fail. The unchecked result is no check."""
    return checks[checks["holds"].eq(False).fillna(False) & (checks["cause"] != "none")]


def check(
    fit: Calibrated,
    pairs: pd.DataFrame,
    causes: Causes | None = None,
    alpha: float = 0.05,
    *,
    outcome: str = "score",
) -> pd.DataFrame:
    """Make the checks alone, of gaps that you have tested yourself. `claims` makes the tests too.

    Parameters
    ----------
    fit
        A fit from `calibrate`.
    pairs
        agent_id, versus and `claimed`, which says whether their gap would be claimed if no check failed. A pair that
        is not claimed gets only the checks that need no claim to work against.
    causes
        As in `claims`.
    alpha
        The level at which a gap must stay clear.
    outcome
        The name to put in the column `outcome`.

    Returns
    -------
    DataFrame
        A row for each pair and each check, with the pair's unchecked result first. `n` counts the sessions of the two
        arms, and the gaps are agent_id's less versus's, on the scale of the fit. `holds` is missing in the rows that
        decide nothing, and `qualifies` marks those of them that call for a caveat. `cause` names the check, and
        `subject` the arm, judge or column that it is about.

    Examples
    --------
    >>> fit = rating.calibrate(sessions, assigned=True)
    >>> pairs = rating.leads(fit, "b").assign(claimed=True)
    >>> checks = rating.check(fit, pairs)
    >>> checks["check"].tolist(), rating.survives(pairs, checks).tolist()
    (['Unchecked'], [True])
    """
    require(pairs, ["agent_id", "versus", "claimed"], "pairs")
    if len(unknown := set(pairs[["agent_id", "versus"]].to_numpy().flat) - set(fit.design.agent_ids)):
        raise InputError(f"{unknown.pop()} was not rated.")
    own = pairs.assign(outcome=outcome, p=np.where(pairs["claimed"], 0.0, 1.0))[["outcome", "agent_id", "versus", "p"]]
    return claims(own.assign(family=range(len(own))), fit, causes, alpha=alpha).checks.reset_index(drop=True)


def survives(pairs: pd.DataFrame, checks: pd.DataFrame) -> pd.Series:
    """Say of each pair whether it may be claimed. `check` has an example.

    Parameters
    ----------
    pairs
        As they were given to `check`.
    checks
        What `check` returned.

    Returns
    -------
    Series
        True where none of the pair's checks fails, and missing where it has none.
    """
    keys = [key for key in ("outcome", "agent_id", "versus") if key in pairs]
    return pairs[keys].join(checks.groupby(keys)["holds"].all(), on=keys)["holds"].astype("boolean")


def _of(given: Any, key: Hashable) -> Any:
    return given.get(key) if isinstance(given, Mapping) else given


def _checked(fit: Calibrated, comparisons: pd.DataFrame, causes: Causes, thresholds: Thresholds) -> pd.DataFrame:
    """Return the rows of each comparison's checks, together and in the order in which they were made."""
    gaps = comparisons[["claimed"]].assign(tasks=comparisons.get("tasks", fit.tasks or "new"))
    gaps["is_pick"] = comparisons.get("is_pick", False)
    if "weights" in comparisons:
        gaps["weights"] = [[each] if isinstance(each, Mapping) else each for each in comparisons["weights"]]
        gaps["is_effect"] = True
    else:
        gaps["weights"] = [[{agent: 1, versus: -1}] for agent, versus in comparisons[["agent_id", "versus"]].to_numpy()]
        gaps["is_effect"] = comparisons[["agent_id", "versus"]].isin([causes.control]).any(axis=1)
    gaps = gaps.join(_estimates(fit, gaps, 1 - thresholds.alpha))
    case = Case(fit, gaps, causes, thresholds)

    is_claimed = gaps["claimed"].astype("boolean")
    tables = [gaps.assign(check=UNCHECKED, holds=is_claimed, qualifies=False, cause="none", subject="")]
    tables += [_rows(case, each, refit) for each in CHECKS.values() for refit in each.find(case)]
    rows = pd.concat(tables).rename_axis("gap").reset_index()
    if len(tables) > 1:  # of each family, keep the least favourable
        by_weakness = rows.sort_values(["qualifies", "holds", "margin"], ascending=[False, True, True], kind="stable")
        rows = by_weakness.drop_duplicates(["gap", "family"]).sort_index().sort_values("gap", kind="stable")
    return rows.set_index("gap").rename_axis(None)[list(COLUMNS)].astype(COLUMNS)


def _rows(case: Case, check: Check, refit: Refit) -> pd.DataFrame:
    """Fit again, and hold each gap to the check's rule. A gap that can no longer be estimated is not clear."""
    alpha = case.thresholds.alpha
    rows = _no_estimates(refit.sessions, refit.gaps) if check.rule == "fails" else _refitted(case.fit, refit, 1 - alpha)
    towards_claim = np.sign(refit.gaps["estimate"]) * rows["estimate"]
    outcomes = {
        "stays clear": (towards_claim > 0) & (rows["p"] < alpha),
        "same sign": towards_claim > 0,
        "not reversed": (towards_claim > 0) | ~(rows["p"] * refit.tried < alpha),
        "fails": False,
        "decides nothing": pd.NA,
    }
    holds = pd.Series(outcomes[check.rule], rows.index, dtype="boolean")
    qualifies = ~holds.fillna(True) & refit.qualifies
    rows = rows.assign(
        check=refit.name,
        holds=holds.mask(qualifies),
        qualifies=qualifies,
        cause=check.cause,
        subject=refit.subject,
        family=refit.family or refit.name,
        margin=towards_claim / (rows["high"] - rows["low"]),
    )
    return rows.dropna(subset="estimate") if check.rule == "not reversed" else rows


def _refitted(fit: Calibrated, refit: Refit, level: float) -> pd.DataFrame:
    """One arm that cannot be told from a column leaves no fit. The gaps between the others are then fitted alone."""
    sessions, gaps = refit.sessions, refit.gaps
    if isinstance(sessions, Calibrated):
        return _estimates(sessions, gaps, level)
    with suppress(InputError):  # too little is left, or the rows that were left out hold what no model takes
        return _estimates(fit.refit(sessions, **refit.changes), gaps, level, refit.added_variance)
    tables = []
    for label, weights in weight_table(gaps).iterrows():
        own = sessions["agent_id"].isin(weights.index[weights != 0])
        alone = refit._replace(sessions=sessions[own], gaps=gaps.loc[[label]])
        can_try = refit.changes and not own.all()
        tables.append(_refitted(fit, alone, level) if can_try else _no_estimates(sessions, alone.gaps))
    return pd.concat(tables)


def _estimates(fit: Calibrated, gaps: pd.DataFrame, level: float, added_variance: float = 0) -> pd.DataFrame:
    """Return n, estimate, low, high and p for each gap, on its own scope of tasks. They are NaN if it lacks an arm."""
    weights, arms, table = weight_table(gaps), fit.design.agent_ids, _no_estimates(fit.design.sessions, gaps)
    is_rated = weights.drop(columns=arms, errors="ignore").eq(0).all(axis=1)
    for tasks, own in weights[is_rated].groupby(gaps["tasks"]):
        mean, se, df = fit.about(tasks).contrasts(own.reindex(columns=arms, fill_value=0).to_numpy())
        found = Contrasts(mean, np.sqrt(se**2 + added_variance), df)
        table.update(pd.DataFrame(found.columns(level), own.index))
    return table


def _no_estimates(sessions: pd.DataFrame, gaps: pd.DataFrame) -> pd.DataFrame:
    has_weight = weight_table(gaps).ne(0)
    n = has_weight @ sessions["agent_id"].value_counts().reindex(has_weight.columns, fill_value=0)
    return n.to_frame("n").reindex(columns=["n", "estimate", "low", "high", "p"])
