"""Sessions set against the agent working alone: what a person adds, and a skill that is fair to group wins by.

For one agent, a session's gain is its score less the agent's mean solo score on the same task, and

    gain = lift + person + task + noise

The task's difficulty cancels in the gain. The luck of its solo runs does not, and every session on the task shares
it: that is what the task term holds.
"""

import contextlib
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from collab_utils._errors import InputError
from collab_utils._long_steps import progress
from collab_utils.rating.columns import named, ways_to_cluster
from collab_utils.rating.design import Design
from collab_utils.rating.fit import check_chance
from collab_utils.rating.jackknife import Influence, Jackknife, weighted_means
from collab_utils.rating.mixed import TERMS, Model, NoFit, groupings, indicators, task_codes


def lift(
    sessions: pd.DataFrame, solo: pd.DataFrame, level: float = 0.95, *, few: int = 30, clusters: Sequence[str] = ()
) -> pd.DataFrame:
    """Return agent_id, n, together, alone, mean, low, high, p and reason, from the sessions that have a solo run.

    `together` and `alone` are plain means over those `n` sessions. `mean` is the model's lift, in which a much repeated
    person or task counts for less. Where there is no interval, `mean` is the plain gap and `reason` says why.

    Fewer than `few` sessions say little about three variances, so such an agent's lift comes from a fit of all the
    agents together, in which they share them. `clusters` is as in `calibrate`.
    """
    check_chance("level", level)
    design, alone = _beside_solo(sessions, solo, clusters)
    task = design.sessions["task_id"].to_numpy()
    runs = design.sessions.assign(task_id=design.agent * len(task) + task)  # each agent's have luck of their own
    gains, matched = replace(design, sessions=runs, score=design.score - alone), np.flatnonzero(~np.isnan(alone))
    counts = np.bincount(design.agent[matched], minlength=len(design.agent_ids))
    by_agent = np.split(matched[design.agent[matched].argsort(kind="stable")], counts.cumsum()[:-1])
    rows = [
        {"agent_id": agent, **_lift_of_one(gains.take(own), design.score[own], alone[own], level, clusters)}
        for agent, own in progress(zip(design.agent_ids, by_agent, strict=False), "Lift", len(counts))
    ]
    table = pd.DataFrame(rows, columns=["agent_id", "n", "together", "alone", "mean", "low", "high", "p", "reason"])
    sound = table["reason"] == ""
    if sound.sum() > 1 and (thin := sound & (table["n"] < few)).any():
        with contextlib.suppress(NoFit):  # then each keeps its own fit
            together = _lifts(gains.take(matched[sound.to_numpy()[design.agent[matched]]]), level, clusters)
            table.loc[thin, list(together)] = pd.DataFrame(together, table.index[sound])[thin[sound]]
    return table


def solo_paired_test(
    sessions: pd.DataFrame,
    solo: pd.DataFrame,
    zero_method: Literal["wilcox", "pratt"] = "wilcox",
    *,
    clusters: Sequence[str] = (),
) -> dict[str, Any]:
    """Set each person's mean score against their solo baselines, as a row like that of `stats.wilcoxon`.

    `n`, `up`, `down`, `w` and `estimate` are the signed-rank test's. But people who share a task share the luck of its
    solo runs, which that test ignores. So `se`, `low`, `high` and `p` are the jackknife's, by person and by task.
    """
    design, alone = _beside_solo(sessions, solo, clusters)
    matched = np.flatnonzero(~np.isnan(alone))
    design, gains = design.take(matched), (design.score - alone)[matched]
    gain = pd.Series(gains).groupby(design.human).mean().round(6)  # or rounding breaks ties
    ranks = (gain[gain != 0] if zero_method == "wilcox" else gain).abs().rank().reindex(gain.index)
    row: dict[str, Any] = {"n": len(gain), "up": int((gain > 0).sum()), "down": int((gain < 0).sum())}
    row |= {"w": min(ranks[gain > 0].sum(), ranks[gain < 0].sum()), "se": math.nan, "estimate": gain.mean()}
    row |= {"low": math.nan, "high": math.nan, "p": math.nan, "reason": ""}
    if len(gain) < 2:
        return row | {"reason": "fewer than 2 pairs"}
    if design.sessions["task_id"].nunique() < 2:
        return row | {"reason": "fewer than 2 tasks with a solo run"}
    if np.ptp(gains) <= 1e-12 * np.abs(design.score).max():
        return row | {"reason": "no variation: every gain is the same"}
    design = replace(design, agent_ids=pd.Index(["any"]), agent=np.zeros_like(design.agent))
    weights, (ways, _) = 1 / np.bincount(design.human)[design.human], ways_to_cluster(design, clusters)
    found = Jackknife(*weighted_means(gains, weights, design.agent, ways)).contrasts(np.ones((1, 1)))
    (low,), (high,) = found.interval(0.95)
    return row | {"se": float(found.se[0]), "low": float(low), "high": float(high), "p": float(found.p[0])}


def held_out_skill(sessions: pd.DataFrame, prior_sessions: float = 1) -> pd.Series:
    """Return, for each session, its person's skill as shown on other tasks. NaN if there are none, or no score.

    A session shows its score less what the agent, and other people's scores on the task, lead one to expect. Those
    average zero whoever the agent, so neither the number of sessions nor the mix of agents tilts a skill. Leaving out
    the whole task keeps out a second try, which would share the session's solo run. The mean is shrunk as if there
    were `prior_sessions` more at zero; the fitted variance would not do, since at zero it makes everyone tie.
    """
    if not 0 <= prior_sessions < math.inf:
        raise InputError(f"prior_sessions is {prior_sessions:g}. Give a finite number, 0 or more.")
    design = Design.of(sessions)
    groups, _ = groupings(design, TERMS)
    mixed = Model(indicators(design.agent), groups).fit(design.score)
    task = groups.get("task", np.arange(len(design.score)))
    pair = pd.factorize(design.human * len(task) + task)[0]

    def elsewhere(values: np.ndarray, group: np.ndarray) -> np.ndarray:
        """Sum over each session's group, but for the sessions of its own person on its own task."""
        return np.bincount(group, values)[group] - np.bincount(pair, values)[pair]

    excess, ones = design.score - mixed.mean[design.agent], np.ones(len(task))
    ratio = mixed.variances.get("task", 0) / (mixed.variances.get("human", 0) + mixed.variances["noise"])
    shown = excess - ratio * elsewhere(excess, task) / (1 + ratio * elsewhere(ones, task))
    count = elsewhere(ones, design.human)
    skill = np.full(len(sessions), np.nan)
    skill[sessions["score"].notna()] = elsewhere(shown, design.human) / np.where(count, count + prior_sessions, np.nan)
    return pd.Series(skill, index=sessions.index, name="skill")


def _beside_solo(sessions: pd.DataFrame, solo: pd.DataFrame, clusters: Sequence[str]) -> tuple[Design, np.ndarray]:
    """Return the scored sessions, with their tasks numbered, and each one's agent's mean solo score on its task."""
    design = Design.of(sessions)
    kept = design.sessions.reindex(columns=list(dict.fromkeys(["task_id", *named(sessions, clusters)])))
    task, task_ids = pd.factorize(kept["task_id"], sort=True)
    pairs = pd.MultiIndex([design.agent_ids, task_ids], [design.agent, task])
    return replace(design, sessions=kept.assign(task_id=task)), _solo_means(solo).reindex(pairs).to_numpy()


def _solo_means(solo: pd.DataFrame) -> pd.Series:
    """Return the mean solo score by agent and task."""
    if missing := [name for name in ("agent_id", "task_id", "score") if name not in solo]:
        raise InputError(f"The solo runs have no column {', '.join(missing)}. Rename or add it.")
    runs = solo[solo["score"].notna() & (task_codes(solo) >= 0)]
    score = pd.to_numeric(runs["score"], errors="coerce").to_numpy(dtype=float)
    if (bad := ~np.isfinite(score)).any():
        row, value = runs.index[bad][0], runs["score"][bad].iloc[0]
        raise InputError(f"Row {row} of the solo runs has the score {value!r}. Give a finite number, or none.")
    return runs.assign(score=score).groupby(["agent_id", "task_id"])["score"].mean()


def _lift_of_one(
    gains: Design, together: np.ndarray, alone: np.ndarray, level: float, clusters: Sequence[str]
) -> dict[str, float | str]:
    if not len(alone):
        return {"n": 0, "reason": "The agent has no scored solo run on the tasks of its sessions."}
    row = {"n": len(alone), "together": together.mean(), "alone": alone.mean(), "mean": together.mean() - alone.mean()}
    if len(gains.human_ids) < 2 or gains.sessions["task_id"].nunique() < 2:
        return row | {"reason": "An interval needs at least two people and two tasks with a solo run."}
    if np.ptp(gains.score) <= 1e-12 * np.abs(together).max():
        return row | {"reason": "Every session differs from its solo run by the same amount."}
    try:
        return row | {name: values[0] for name, values in _lifts(gains, level, clusters).items()} | {"reason": ""}
    except NoFit as error:
        return row | {"reason": str(error)}


def _lifts(gains: Design, level: float, clusters: Sequence[str]) -> dict[str, np.ndarray]:
    """Return mean, low, high and p for each agent, in sorted order."""
    groups, _ = groupings(gains, TERMS)
    mixed = Model(indicators(gains.agent), groups).fit(gains.score)
    influence = Influence(mixed.solution, ways_to_cluster(gains, clusters, groups["task"])[0], gains.agent)
    found = Jackknife(mixed.coefficients, influence).contrasts(np.eye(len(gains.agent_ids)))
    low, high = found.interval(level)
    return {"mean": found.mean, "low": low, "high": high, "p": found.p}
