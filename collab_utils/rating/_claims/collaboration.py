"""Sessions set against the agent working alone: what a person adds, and each person's skill on other tasks.

For one agent, a session's gain is its score less the agent's mean solo score on the same task, and

    gain = lift + person + task + noise

The task's difficulty cancels in the gain. The noise of its solo runs does not, and every session on the task shares
it: that is what the task term holds.

Where people graded a random sample, the sessions and the solo runs are each corrected by their own grades. A judge may
like an agent's own prose, so the two errors need not cancel.
"""

import contextlib
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from collab_utils._long_steps import progress
from collab_utils.rating._claims.causes import Causes, Thresholds
from collab_utils.rating._claims.checking import claims
from collab_utils.rating._mixed.calibration import calibrate
from collab_utils.rating._mixed.columns import numbers, ways_to_cluster
from collab_utils.rating._mixed.correction import FEWEST_CHECKED, corrected_scores
from collab_utils.rating._mixed.jackknife import Jackknife
from collab_utils.rating._mixed.model import Model, NoFit, groupings
from collab_utils.rating._mixed.reml import Layout, Solution
from collab_utils.rating.algebra import indicators
from collab_utils.rating.design import Design, read_numbers, require, task_codes
from collab_utils.rating.fit import check_chance, check_not_negative

_LIFT = ["n", "together", "alone", "mean", "low", "high", "p", "reason"]
_NO_SOLO_RUN = "The agent has no scored solo run on the tasks of its sessions."


def lift(
    sessions: pd.DataFrame,
    solo: pd.DataFrame,
    level: float = 0.95,
    *,
    few: int = 30,
    clusters: Sequence[str] = (),
    checked: str | None = None,
    chances: str | None = None,
    causes: Causes | None = None,
    **thresholds: Any,
) -> pd.DataFrame:
    """Estimate what a person adds to each agent: a session's score less that of the agent's solo run on the same task.

    Parameters
    ----------
    sessions
        A row for each session, with agent_id, human_id, score and, if there is one, task_id.
    solo
        The solo runs, with agent_id, task_id and score.
    level
        The confidence of the intervals.
    few
        Fewer sessions than this say little about three variances. Such an agent's lift comes from a fit of all the
        agents together, in which they share them.
    clusters, checked, chances
        As in `calibrate`. To correct a lift, people must have graded some of the agent's solo runs too. If they have
        not, it is withheld: the row has only `n` and the `reason`.
    causes, **thresholds
        With `causes`, the lifts go through `claims`, which adds `p_holm`, `claimed`, `clear` and `objection`. Give the
        sessions and solo runs that lack a score too.

    Returns
    -------
    DataFrame
        agent_id, n, together, alone, mean, low, high, p and reason. `together` and `alone` are plain means over the
        `n` sessions that have a solo run. `mean` is the model's lift, in which a much repeated person or task counts
        for less. Where there is no interval, `mean` is the plain gap and `reason` says why.

    Examples
    --------
    >>> rating.lift(sessions, simulated.solo)["n"].sum().item()
    240
    """
    check_chance("level", level)
    agents = Design.of(sessions).agent_ids
    gains = _gains(sessions, solo, clusters, checked, chances)
    of_gains = causes and _of_gains(causes, gains, solo)

    def lifts_in(own: pd.DataFrame) -> dict[Any, dict[Any, Any]]:
        """Return each agent's lift. Fits are too large to keep until all are tested, so it is checked at once."""
        fit = calibrate(own, clusters=clusters, checked=checked, chances=chances, assigned=True)
        arms = fit.covariance.index
        table = pd.DataFrame(fit.contrasts(np.eye(len(arms))).columns(level), arms).rename(columns={"estimate": "mean"})
        if fit.correction is not None:
            table = table.join(fit.design.sessions.groupby("agent_id")[["together", "alone"]].mean())
            table["together"] += fit.correction["correction"].to_numpy()
        if of_gains and table["p"].min() < Thresholds(**thresholds).bound:
            each_alone = table.assign(weights=[{agent: 1} for agent in arms], family=arms)
            table["objection"] = claims(each_alone, fit, of_gains, **thresholds).table["objection"]
        return table.to_dict("index")

    rows: dict[str, dict[str, Any]] = {agent: {"n": 0, "reason": _NO_SOLO_RUN} for agent in agents}
    by_agent = gains.groupby("agent_id")
    for agent, own in progress(by_agent, "Lift", len(by_agent)):
        scored = own.dropna(subset="score")
        if scored.empty:
            continue
        means = scored[["together", "alone", "score"]].mean().rename({"score": "mean"})
        rows[agent] = {"n": len(scored), "reason": ""} | ({} if checked else means.to_dict())
        try:
            _check_enough(scored, checked)
            rows[agent] |= lifts_in(own)[agent]
        except NoFit as error:
            rows[agent]["reason"] = str(error)

    sound = [agent for agent in agents if not rows[agent]["reason"]]
    if len(sound) > 1 and (thin := [agent for agent in sound if rows[agent]["n"] < few]):
        with contextlib.suppress(NoFit):  # then each keeps its own fit
            shared = lifts_in(gains[gains["agent_id"].isin(sound)])
            rows |= {agent: rows[agent] | shared[agent] for agent in thin}
    table = pd.DataFrame(rows.values(), agents, columns=[*_LIFT, "objection"]).reset_index()
    if causes is None:
        return table.drop(columns="objection")
    tested = claims(table, {}, by="agent_id", **thresholds).table
    objection = table["objection"].astype("str").where(tested["claimed"]).fillna("")
    return tested.assign(clear=tested["claimed"] & objection.eq(""), objection=objection).drop(
        columns=["reverses_with", "failed_check"]
    )


def solo_paired_test(
    sessions: pd.DataFrame,
    solo: pd.DataFrame,
    zero_method: Literal["wilcox", "pratt"] = "wilcox",
    *,
    clusters: Sequence[str] = (),
) -> dict[str, Any]:
    """Set each person's mean score against the mean of their solo baselines.

    Parameters
    ----------
    sessions, solo, clusters
        As in `lift`.
    zero_method
        As in `stats.wilcoxon`.

    Returns
    -------
    dict
        `n`, `up`, `down`, `w` and `estimate` are the signed-rank test's. But people who share a task share the noise of
        its solo runs, which that test ignores. So `se`, `low`, `high` and `p` are the jackknife's, by person and by
        task.

    Examples
    --------
    >>> rating.solo_paired_test(sessions, simulated.solo)["n"]
    40
    """
    from collab_utils.stats import wilcoxon  # with it comes scipy.stats, which is slow to import

    design = Design.of(_gains(sessions, solo, clusters).assign(agent_id="any"))
    gains = design.score
    gain = pd.Series(gains).groupby(design.human).mean()
    row = wilcoxon(0 * gain, gain, zero_method) | dict.fromkeys(["se", "low", "high", "p"], math.nan)
    row["estimate"] = gain.mean()
    if len(gain) < 2:
        return row
    if design.sessions["task"].nunique() < 2:
        return row | {"reason": "fewer than 2 tasks with a solo run"}
    if np.ptp(gains) <= 1e-12 * design.sessions["together"].abs().max():
        return row | {"reason": "no variation: every gain is the same"}
    design = replace(design, sessions=design.sessions.assign(task_id=design.sessions["task"]))
    each_person_once = Layout(indicators(design.agent), {}, 1 / np.bincount(design.human)[design.human])
    mean = Solution(each_person_once, gains, np.empty(0))
    ways, _ = ways_to_cluster(design, clusters)
    found = Jackknife(mean, ways, design.agent).contrasts(np.ones((1, 1)))
    row |= {name: values.item() for name, values in found.columns(0.95).items()}
    return row | {"se": found.se.item(), "reason": ""}


def held_out_skill(sessions: pd.DataFrame, prior_sessions: float = 1) -> pd.Series:
    """Find, for each session, its person's skill as shown on other tasks.

    A session shows its score less what the agent, and other people's scores on the task, lead one to expect. Those
    average zero whoever the agent, so neither the number of sessions nor the mix of agents tilts a skill. Leaving out
    the whole task keeps out a second try, which would share the session's solo run.

    Parameters
    ----------
    sessions
        A row for each session, with agent_id, human_id, score and, if there is one, task_id.
    prior_sessions
        The mean is shrunk as if there were this many more sessions at zero. The fitted variance would not do, since at
        zero it makes everyone tie.

    Returns
    -------
    Series
        A skill for each session. It is NaN if the person has no other task, or the session no score.

    Examples
    --------
    >>> len(rating.held_out_skill(sessions))
    240
    """
    check_not_negative(prior_sessions=prior_sessions)
    design = Design.of(sessions)
    groups = groupings(design)
    mixed = Model(indicators(design.agent), groups).fit(design.score)
    task = groups.get("task", np.arange(len(design.score)))
    pair = pd.factorize(design.human * len(task) + task)[0]

    def elsewhere(values: np.ndarray, group: np.ndarray) -> np.ndarray:
        """Sum over each session's group, but for the sessions of its own person on its own task."""
        return np.bincount(group, values)[group] - np.bincount(pair, values)[pair]

    excess, ones = design.score - mixed.solution.coefficients[design.agent], np.ones(len(task))
    ratio = mixed.variances.get("task", 0) / (mixed.variances.get("human", 0) + mixed.variances["noise"])
    shown = excess - ratio * elsewhere(excess, task) / (1 + ratio * elsewhere(ones, task))
    count = elsewhere(ones, design.human)
    skill = np.full(len(sessions), np.nan)
    skill[sessions["score"].notna()] = elsewhere(shown, design.human) / np.where(count, count + prior_sessions, np.nan)
    return pd.Series(skill, index=sessions.index, name="skill")


def _gains(
    sessions: pd.DataFrame,
    solo: pd.DataFrame,
    clusters: Sequence[str],
    checked: str | None = None,
    chances: str | None = None,
) -> pd.DataFrame:
    """Return the sessions whose agent has a solo run on their `task`, with `together`, `alone`, and the gain as score.

    Each agent's solo runs have noise of their own, so `task_id` is the agent and the task.
    """
    Design.of(sessions)  # which refuses a bad score
    sample = require(sessions, [column for column in (checked, chances) if column is not None])
    columns = ["session_id", "agent_id", "human_id", "task_id", "score", *require(sessions, clusters), *sample]
    table, runs = sessions.reindex(columns=list(dict.fromkeys(columns))), _solo_runs(solo, sample)
    runs["is_corrected"] = False
    if checked is not None:
        for _, own in runs.dropna(subset="score").groupby("agent_id"):
            with contextlib.suppress(NoFit):
                runs.loc[own.index, "score"] = corrected_scores(own, checked, chances)
                runs.loc[own.index, "is_corrected"] = True
    by_task = runs.groupby(["agent_id", "task_id"]).agg(alone=("score", "mean"), is_corrected=("is_corrected", "any"))
    pair = by_task.index.get_indexer(pd.MultiIndex.from_frame(table[["agent_id", "task_id"]]))
    table, pair = table[pair >= 0], pair[pair >= 0]
    table = table.assign(task=table["task_id"], task_id=pair, together=numbers(table, "score"))
    table = table.join(by_task.reset_index(drop=True), on="task_id")
    return table.assign(**{name: numbers(table, name) - table["alone"] for name in ["score", *sample[:1]]})


def _solo_runs(solo: pd.DataFrame, sample: list[str]) -> pd.DataFrame:
    columns = ["agent_id", "task_id", "score"]
    require(solo, columns, "solo runs")
    runs = solo[task_codes(solo) >= 0].reindex(columns=[*columns, *sample])
    return runs.assign(score=read_numbers(runs["score"], "the score", "solo runs")).reset_index(drop=True)


def _check_enough(scored: pd.DataFrame, checked: str | None) -> None:
    """Refuse one agent's gains if they cannot give its lift an interval."""
    if scored[["human_id", "task_id"]].nunique().min() < 2:
        raise NoFit("An interval needs at least two people and two tasks with a solo run.")
    if checked and (scored[checked].count() < FEWEST_CHECKED or not scored["is_corrected"].all()):
        raise NoFit(
            f"People's grades correct the judges, and for a lift that takes {FEWEST_CHECKED} of the agent's sessions "
            f"and {FEWEST_CHECKED} of its solo runs."
        )
    if np.ptp(scored["score"]) <= 1e-12 * scored["together"].abs().max():
        raise NoFit("Every session differs from its solo run by the same amount.")


def _of_gains(causes: Causes, gains: pd.DataFrame, solo: pd.DataFrame) -> Causes:
    """Return what is known of the scores, as it bears on the gains. A flagged solo run taints its sessions."""
    sessions = gains.set_index("session_id")
    runs = solo.reindex(columns=["session_id", "agent_id", "task_id"]).set_index("session_id")
    pairs = pd.MultiIndex.from_frame(sessions[["agent_id", "task"]])
    alone = causes.by_judge.reindex(runs.index).groupby([runs["agent_id"], runs["task_id"]]).mean()
    alone = alone.reindex(pairs).set_axis(sessions.index).apply(lambda own: own.fillna(sessions["alone"]))
    is_tainted = pairs.isin(pd.MultiIndex.from_frame(runs[runs.index.isin(causes.flagged)]))
    return replace(
        causes.of_scores(),
        unscored=pd.DataFrame(),
        worst=None,
        flagged=[*causes.flagged, *sessions.index[is_tainted]],
        by_judge=causes.by_judge.reindex(sessions.index) - alone,
        graded_scores=sessions["together"],
    )
