"""Agents against each other, a control or the average agent: overall, and within each level of a factor."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from collab_utils.rating._mixed.calibration import Calibrated, calibrate
from collab_utils.rating._mixed.correction import FEWEST_CHECKED, graded_sample
from collab_utils.rating._mixed.model import NoFit

MOST_ARMS, MOST_LEVELS = 10, 50  # a larger study is judged by its most used arms and its commonest levels
MOST_CODES, FEWEST_WITH_CODE = 8, 5
TOO_FEW_GRADES = f"People's grades correct the judges, and that takes {FEWEST_CHECKED} of them for each arm in a level."


def gaps(fit: Calibrated, level: float = 0.95, *, most: int = 30) -> pd.DataFrame:
    """Estimate the gap between every two agents.

    Parameters
    ----------
    fit
        A fit from `calibrate`.
    level
        The confidence of the intervals.
    most
        With more agents than this, only the best so many are paired.

    Returns
    -------
    DataFrame
        agent_id, versus, estimate, low, high and p. Each pair comes once, with the better agent first.

    Examples
    --------
    >>> rating.gaps(rating.calibrate(sessions))[["agent_id", "versus"]].to_numpy().tolist()
    [['b', 'a']]
    """
    if len(fit.agents) < 2:
        raise NoFit("It takes scores of two agents.")
    return _between(fit, list(combinations(fit.agents["agent_id"].head(most), 2)), level)


def leads(fit: Calibrated, agent: str, level: float = 0.95) -> pd.DataFrame:
    """Estimate an agent's gap to each of its rivals.

    Parameters
    ----------
    fit
        A fit from `calibrate`.
    agent
        The agent whose leads are wanted.
    level
        The confidence of the intervals.

    Returns
    -------
    DataFrame
        agent_id, versus, estimate, low, high and p, with the best rival first.

    Examples
    --------
    >>> rating.leads(rating.calibrate(sessions), "b")["versus"].tolist()
    ['a']
    """
    rivals = [rival for rival in fit.agents["agent_id"] if rival != agent]
    if not rivals or len(rivals) == len(fit.agents):
        raise NoFit(f"It takes scores of {agent} and of another agent.")
    return _between(fit, [(agent, rival) for rival in rivals], level)


def _between(fit: Calibrated, pairs: list[tuple[str, str]], level: float) -> pd.DataFrame:
    table = pd.DataFrame(pairs, columns=["agent_id", "versus"])
    weights = fit.weights_of(table["agent_id"]) - fit.weights_of(table["versus"])
    return table.assign(**fit.contrasts(weights).columns(level))


def effects(fit: Calibrated, control: str | None = None, level: float = 0.95) -> pd.DataFrame:
    """Estimate each agent's gap to the control, or to the average agent.

    Parameters
    ----------
    fit
        A fit from `calibrate`.
    control
        The arm that the others are set against. Without one, it is the average agent.
    level
        The confidence of the intervals.

    Returns
    -------
    DataFrame
        By agent_id, best first: estimate, low, high, p, n (the sessions compared), se, df and standardised. The last
        is Cohen's d: the gap over the pooled SD of the scores within the arms.

    Examples
    --------
    >>> rating.effects(rating.calibrate(sessions), control="a")["n"].to_dict()
    {'b': 240}
    """
    arms = fit.covariance.index
    if len(arms) < 2 or (control is not None and control not in arms):
        raise NoFit(f"It takes scores of an agent and of {control or 'another'}.")
    each = pd.DataFrame(np.eye(len(arms)), arms)
    reference = each.mean() if control is None else each.loc[control]
    weights = (each - reference)[arms != control]
    found = fit.contrasts(weights.to_numpy())
    table = pd.DataFrame(found.columns(level), weights.index)
    n = (weights != 0) @ np.bincount(fit.design.agent)
    table = table.assign(n=n, se=found.se, df=found.df, standardised=found.mean / _pooled_sd(fit))
    return table.sort_values("estimate", ascending=False, kind="stable")


def _pooled_sd(fit: Calibrated) -> float:
    """Return the SD within the arms, on the scale of the gaps: that of people's grades, if those correct the scores."""
    agent, values, weight = fit.design.agent, fit.design.score, np.ones(len(fit.design.score))
    if fit.correction is not None:
        agent, values, weight = graded_sample(fit.design.sessions, fit.arguments["checked"], fit.arguments["chances"])
    means = np.bincount(agent, weight * values) / np.bincount(agent, weight)
    return np.sqrt(
        np.average((values - means[agent]) ** 2, weights=weight) / (1 - len(means) / np.count_nonzero(weight))
    )


def kinds_of(values: pd.Series) -> pd.Series:
    """Turn a column into the levels of a factor, for `effects_by_kind`.

    Parameters
    ----------
    values
        Labels or numbers. Up to eight whole numbers that each occur five times or more are labels too, as are sites 1
        to 4.

    Returns
    -------
    Series
        The labels, or else the half of the numbers that each value is in.

    Examples
    --------
    >>> rating.kinds_of(pd.Series([1, 4, 9, 20])).tolist()
    ['up to 6.5', 'up to 6.5', 'over 6.5', 'over 6.5']
    """
    numbers = pd.to_numeric(values, errors="coerce")
    if numbers.count() < values.count() or numbers.nunique() < 3:
        return values.astype("str")
    counts = numbers.value_counts()
    if len(counts) <= MOST_CODES and counts.min() >= FEWEST_WITH_CODE and not (counts.index % 1).any():
        return numbers.map("{:.0f}".format, na_action="ignore").astype("str")
    middle = min(numbers.median(), numbers[numbers < numbers.max()].max())
    halves = {False: f"up to {middle:g}", True: f"over {middle:g}"}
    return (numbers > middle).map(halves).where(numbers.notna())


class ByKind(NamedTuple):
    """`cells` has each agent's `raw` effect in each level, with its `se` and an interval, `raw_low` to `raw_high`.

    `p` tests whether any effect differs by level. With no cells it is NaN, and `reason` says why. For `claims`,
    `fit` has each cell as an arm, and `weights` gives the effect that departs most clearly from its agent's mean.
    """

    cells: pd.DataFrame
    p: float
    reason: str = ""
    fit: Calibrated | None = None
    weights: list[dict[str, float]] | None = None


def effects_by_kind(
    sessions: pd.DataFrame,
    kinds: pd.Series,
    control: str | None = None,
    *,
    fewest: int = 5,
    level: float = 0.95,
    tasks: str = "new",
    clusters: Sequence[str] = (),
    covariates: Sequence[str] = (),
    checked: str | None = None,
    chances: str | None = None,
) -> ByKind:
    """Estimate the effects within each level of a factor, such as a task's sector or a person's experience.

    A cell is one arm within one level. The calibrated model is fitted with each cell as an agent of its own. Each
    effect is tested against its agent's mean over the levels, and the smallest p is multiplied by the number of such
    tests.

    Parameters
    ----------
    sessions
        A row for each session, with agent_id, human_id, score and, if there is one, task_id. Give those that lack a
        score too, if the result is to be checked.
    kinds
        Each session's level of the factor.
    control
        As in `effects`.
    fewest
        The people that a cell needs.
    level
        The confidence of the intervals.
    tasks, clusters, covariates, checked, chances
        As in `calibrate`. A judge's bias may differ by level, so with `checked` each cell is corrected by its own
        grades, and needs three.

    Returns
    -------
    ByKind
        `cells` has each effect with its interval, and `p` is that of no effect differing by level.

    Examples
    --------
    >>> kinds = pd.Series(["early", "late"] * 120)
    >>> rating.effects_by_kind(sessions, kinds, control="a").cells.index.tolist()
    [('early', 'b'), ('late', 'b')]
    """
    every = sessions.assign(kind=kinds.array).dropna(subset=["kind", *covariates])
    try:
        data = _comparable(every.dropna(subset="score"), control, fewest)
        if checked is not None:
            data = _correctable(data, control, fewest, checked)
        fit = _fit_cells(pd.concat([data, every[every["score"].isna()]]), clusters, covariates, checked, chances)
    except NoFit as reason:
        return ByKind(pd.DataFrame(), np.nan, str(reason))
    cells, fit = data.groupby(["kind", "agent_id"]).size().index, fit.about(tasks)
    names = _cell_names(cells.to_frame())
    each = pd.get_dummies(names, dtype=float)[fit.covariance.index]
    reference = each.groupby("kind").mean() if control is None else each.xs(control, level="agent_id")
    weights = each.sub(reference, level="kind")[cells.get_level_values("agent_id") != control]
    raw = fit.contrasts(weights.to_numpy())
    low, high = raw.interval(level)
    modelled_se = (weights @ fit.covariance.to_numpy() * weights).sum(axis=1) ** 0.5
    table = pd.DataFrame({"raw": raw.mean, "se": np.maximum(raw.se, modelled_se), "raw_low": low, "raw_high": high})

    departures = weights - weights.groupby("agent_id").transform("mean")
    p = fit.contrasts(departures.to_numpy()).p.round(10)
    largest = departures.iloc[p.argmin()].round(12)
    parts = [largest[own].loc[lambda weight: weight != 0].to_dict() for _, own in names.groupby("kind")]
    tests = len(np.unique(p))  # mirror images count once
    return ByKind(table, min(1.0, p.min() * tests), "", fit, [part for part in parts if part])


def _comparable(data: pd.DataFrame, control: str | None, fewest: int) -> pd.DataFrame:
    """Return the sessions of the cells that have enough people, and something in their level to be set against."""
    people = data.groupby(["kind", "agent_id"])["human_id"].nunique().unstack()
    people = people.loc[people.sum(axis=1).nlargest(MOST_LEVELS).index, people.sum().nlargest(MOST_ARMS).index]
    enough = people >= fewest
    enough = enough.loc[:, enough.sum() > 1]
    needed = enough if control is None else enough.reindex(columns=[control], fill_value=False)
    enough = enough[needed.all(axis=1)]
    enough = enough.loc[:, enough.sum() > 1]
    if enough.shape[1] < 2:
        raise NoFit("Too few people tried each arm in each level.")
    kept = enough.stack().loc[lambda cell: cell].index
    return data[pd.MultiIndex.from_frame(data[["kind", "agent_id"]]).isin(kept)]


def _correctable(data: pd.DataFrame, control: str | None, fewest: int, checked: str) -> pd.DataFrame:
    """Return the sessions of the cells that have enough of people's grades, and can still be compared."""
    grades = data.groupby(["kind", "agent_id"])[checked].transform("count")
    if (enough := grades >= FEWEST_CHECKED).any():
        with suppress(NoFit):
            return _comparable(data[enough], control, fewest)
    raise NoFit(TOO_FEW_GRADES)


def _fit_cells(
    data: pd.DataFrame, clusters: Sequence[str], covariates: Sequence[str], checked: str | None, chances: str | None
) -> Calibrated:
    """A task, cluster or covariate that never changes within a level is part of its cells already."""
    named = data.columns.intersection(["task_id", *clusters, *covariates])
    varies = data.dropna(subset="score").groupby("kind")[named].nunique().max() > 1
    as_agents = data.assign(agent_id=_cell_names(data))
    return calibrate(
        as_agents if varies.get("task_id") else as_agents.drop(columns="task_id", errors="ignore"),
        clusters=[name for name in clusters if varies[name]],
        covariates=[name for name in covariates if varies[name]],
        checked=checked,
        chances=chances,
        assigned=True,  # people differ between levels by design
    )


def _cell_names(table: pd.DataFrame) -> pd.Series:
    return table["agent_id"].astype("str") + " (" + table["kind"].astype("str") + ")"
