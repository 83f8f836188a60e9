"""Which agent to pick, and whether the study settles it.

The top agent is the winner if a two-sided test at level alpha separates it from every other agent. That allows for
its having been picked as the best of several: a false winner must beat the true best, and two agents tied at the top,
each of which wins by chance alpha / 2 of the time, are the worst case. More agents in the tie make a winner rarer.
Before the planned end the level is 0.001 (Haybittle and Peto), which leaves nearly all of alpha for the last look.

Chances of ranks come from draws of the gaps to the top agent. They are multivariate t, with the model's correlations
and the degrees of freedom of the top two's gap, and each is as wide as its 95% interval.
"""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from collab_utils._errors import InputError
from collab_utils.rating._claims.causes import Causes, Thresholds
from collab_utils.rating._claims.checking import Claims, claims
from collab_utils.rating._claims.effect_sizes import leads
from collab_utils.rating._claims.strays import Call, Stray, deciding_stray
from collab_utils.rating._claims.wording import verdict_sentences
from collab_utils.rating._mixed.calibration import Calibrated
from collab_utils.rating._mixed.model import NoFit
from collab_utils.rating.algebra import batches
from collab_utils.rating.fit import Contrasts, Difference, Fit, check_chance, check_counts, t_critical

FEWEST_REPEATS = 10  # sessions beyond a person's first with an agent, to tell noise from how the agent suits them
_COLUMNS = (
    *("best", "decided", "why_not", "tasks", "task_count", "runner_up", "lead", "low", "high", "rival", "unlinked"),
    *("p_best", "loss_if_wrong", "more_sessions", "more_tasks", "power"),
    *("stray", "stray_rows", "best_without_stray", "decided_without_stray"),
    *("also_needs", "carries", "alpha", "interim", "more_by_same_people"),
)


@dataclass(frozen=True)
class Verdict:
    """The best pick today, and how far to trust it. With one agent, whatever needs two is None.

    `why_not` is empty if it is `decided`: every gap is more than chance would explain, and survives its `checks`.
    `lead` is over `runner_up`, with an interval at level 1 - alpha. `rival` is the agent hardest to tell from the best.
    `loss_if_wrong` is the expected shortfall from the true best, should that be another agent.

    `more_sessions` would decide it with chance `power`. It is 0 once decided, and None if the gap is too small to say.
    They are by new people, and on `more_tasks` new tasks, which is 0 if the study's own would do about as well.
    `more_by_same_people` is what the study's own people would need instead. It is infinite if no number would do, as
    when the gap differs much between them, and None if too few of them repeated an agent to tell.

    `tasks` is "new", "these" or None, as in the fit, and `carries` says whether it is decided on the other of the two.
    `unlinked` is the top agent among those that no person links to the best, if agents were not assigned. With one, or
    after a failed check, `p_best` is NaN. `stray` is None, or the outliers without which the verdict changes.
    """

    best: str
    why_not: str
    alpha: float
    power: float
    tasks: str | None
    task_count: int
    interim: bool
    runner_up: str | None = None
    rival: str | None = None
    lead: Difference | None = None
    checks: pd.DataFrame = field(default_factory=pd.DataFrame, repr=False, compare=False)
    p_best: float = 1.0
    loss_if_wrong: float | None = None
    more_sessions: int | None = None
    more_tasks: int = 0
    more_by_same_people: float | None = None
    also_needs: tuple[str, ...] = ()
    carries: bool = False
    unlinked: str | None = None
    stray: Stray | None = None

    @property
    def decided(self) -> bool:
        return not self.why_not

    @property
    def winner(self) -> bool:
        """Whether the best agent may be called the winner, with no "on these tasks"."""
        return self.decided and self.tasks != "these"

    def sentences(self, leads: str = "leads", words: Callable[..., str] | None = None) -> list[str]:
        """Say it in plain words, as the report does: two items of finding, what to do, then any advice.

        `leads` follows the best agent's name. For scores that are not points, `words` puts a gap into words, given
        it alone or with the ends of its interval.
        """
        return verdict_sentences(self.row(), self.checks, leads, words)

    def row(self) -> dict[str, Any]:
        """Return it as the row of `verdict_table`."""
        lead, low, high = self.lead or (math.nan,) * 3
        rows, best, decided = self.stray or ((), "", self.decided)
        derived = {
            "decided": self.decided,
            "lead": lead,
            "low": low,
            "high": high,
            "stray": ["person", "score", "scores"][min(len(rows), 2)] if self.stray else "",
            "stray_rows": ", ".join(map(str, rows)),
            "best_without_stray": best,
            "decided_without_stray": decided,
            "also_needs": "; ".join(self.also_needs),
        }
        values = vars(self) | derived
        for name in ("tasks", "runner_up", "rival", "unlinked"):
            values[name] = "" if values[name] is None else str(values[name])
        return {name: math.nan if values[name] is None else values[name] for name in _COLUMNS}


def verdict(
    fit: Calibrated,
    alpha: float = 0.05,
    seed: int = 0,
    *,
    draws: int = 20_000,
    power: float = 0.8,
    horizon: float = 50,
    interim: bool = False,
    causes: Causes | None = None,
    **thresholds: Any,
) -> Verdict:
    """Name the best agent, and say whether it is the winner: whether all its leads pass their tests and their checks.

    Parameters
    ----------
    fit
        A fit from `calibrate`. The verdict speaks of the tasks that it does.
    alpha
        The accepted risk of a false winner.
    seed
        The seed of the random draws.
    draws
        How many sets of skills are drawn, for the chance of being best.
    power
        The chance with which `more_sessions` would give a winner, were the gaps as estimated.
    horizon
        `more_sessions` is not given beyond this many times the study's size.
    interim
        Whether this is a look before the planned end, which needs p below 0.001.
    causes, **thresholds
        As in `claims`. Without `causes`, it makes the checks that the fit's own sessions allow.

    Returns
    -------
    Verdict
        With `best`, `decided`, `lead`, `checks`, `p_best` and `more_sessions`. Its `sentences()` put it into words.

    Examples
    --------
    >>> verdict = rating.verdict(rating.calibrate(sessions))
    >>> verdict.best, verdict.decided
    ('b', True)
    """
    check_chance("alpha", alpha)
    check_chance("power", power)
    if not 1 < horizon < math.inf:
        raise InputError(f"horizon is {horizon:g}. Give a number above 1: it multiplies the study's size.")
    if not isinstance(fit, Calibrated):
        raise InputError("A verdict needs measured error bars. Give it the fit from calibrate, not from rate.")
    best, *others = fit.agents["agent_id"].tolist()
    made = partial(Verdict, alpha=alpha, power=power, tasks=fit.tasks, task_count=fit.task_count, interim=interim)
    if not others:
        return made(best, "only agent")

    limits, gaps = Thresholds(alpha, interim, **thresholds), _leads(fit)
    table, checks = _checked_leads(fit, causes, limits)
    is_own = table["tasks"] == (fit.tasks or "new")
    linked = set(next(group for group in fit.groups if best in group))
    unlinked = next((agent for agent in others if agent not in linked), None)
    unclear = table.loc[is_own & ~table["clear"], "versus"]
    if not table.loc[is_own, "claimed"].all():
        why_not = "early look" if gaps.p.max() < alpha else "too close"
    else:
        why_not = "not linked" if unlinked is not None else "failed check" if len(unclear) else ""

    is_fair = unlinked is None and why_not != "failed check"
    loss = _draw_skills(fit, draws, seed).max(axis=1)
    typical = np.mean if gaps.df[0] > 2.5 else np.median  # heavier tails leave the mean to a few wild draws
    enough = partial(_growth_needed, gaps, alpha, power, horizon)
    growth, new_tasks = _growth(fit, gaps, enough) if why_not else (1.0, False)
    needs = [f"new groups by {column}" for column in fit.arguments["clusters"]]
    return made(
        best=best,
        why_not=why_not,
        runner_up=others[0],
        rival=next(iter(unclear), others[gaps.p.round(12).argmax()]),
        lead=fit.difference(best, others[0], 1 - alpha),
        checks=checks[is_own[checks.index].to_numpy()].drop(columns="tasks").reset_index(drop=True),
        p_best=float(np.mean(loss == 0)) if is_fair else math.nan,
        loss_if_wrong=float(typical(loss[loss > 0])) if loss.any() and is_fair else None,
        more_sessions=_more(len(fit.design.score), growth) if growth and is_fair else None,
        more_tasks=_more(fit.task_count, growth) if growth and new_tasks else 0,
        more_by_same_people=_more_by_same_people(fit, gaps, enough) if why_not and growth and is_fair else None,
        also_needs=(*needs, *["a sample of their work graded by people"] * (fit.correction is not None)),
        carries=bool((~is_own).any() and table.loc[~is_own, "clear"].all()),
        unlinked=unlinked,
        stray=deciding_stray(fit, partial(_call, bound=limits.bound)),
    )


def verdict_table(verdict: Verdict | NoFit, checks: pd.DataFrame | None = None) -> pd.DataFrame:
    """Put a verdict into one row of a table.

    Parameters
    ----------
    verdict
        A verdict, or the `NoFit` that was raised in its place.
    checks
        Further checks, from `check`. A lead that fails one is not decided, and has no chance of being best to quote.

    Returns
    -------
    DataFrame
        `best`, `decided` and `why_not`, and then the details. `why_not` is "too close", "early look", "not linked",
        "only agent" or "failed check", or else the reason that there is no fit.

    Examples
    --------
    >>> rating.verdict_table(rating.verdict(rating.calibrate(sessions))).at[0, "best"]
    'b'
    """
    if isinstance(verdict, NoFit):
        return pd.DataFrame([{"best": "", "decided": False, "why_not": str(verdict)}])
    row = verdict.row()
    if row["decided"] and checks is not None and not checks["holds"].all():
        row |= {"decided": False, "why_not": "failed check", "p_best": math.nan, "more_sessions": math.nan}
    return pd.DataFrame([row])


def rank_chances(fit: Fit, draws: int = 20_000, seed: int = 0) -> pd.DataFrame:
    """Find the chance that each agent truly holds each rank.

    Across groups that no person links, these are the agents' own chances only if agents were assigned.

    Parameters
    ----------
    fit
        A fit from `rate` or `calibrate`.
    draws
        How many sets of skills are drawn.
    seed
        The seed of the random draws.

    Returns
    -------
    DataFrame
        A row for each agent, best first, and a column for each rank, from 1.

    Examples
    --------
    >>> rating.rank_chances(rating.calibrate(sessions))[1].idxmax()
    'b'
    """
    ids = pd.Index(fit.agents["agent_id"])
    skills = _draw_skills(fit, draws, seed)
    places = np.arange(len(ids))
    counts = np.zeros((len(ids), len(ids)))
    for batch in batches(draws, len(ids)):
        np.add.at(counts, (np.argsort(-skills[batch], axis=1), places), 1)
    return pd.DataFrame(counts / draws, ids, pd.Index(places + 1, name="rank"))


def _leads(fit: Calibrated) -> Contrasts:
    """Return the top agent's lead over each of the others, in the order of the leaderboard."""
    each = fit.weights_of(fit.agents["agent_id"])
    return fit.contrasts(each[0] - each[1:])


def _checked_leads(fit: Calibrated, causes: Causes | None, limits: Thresholds) -> Claims:
    """Check the best agent's leads on new tasks and on these. All must be clear, so each takes the largest p of them.

    That needs no further correction. Where it is too large, only the closest rival is checked, for the reader's sake.
    """
    own, tables = fit.tasks or "new", []
    for tasks in ["new", "these"] if fit.task_count > 1 else [own]:
        table = leads(fit.about(tasks), fit.agents["agent_id"].iloc[0]).assign(outcome="score", tasks=tasks)
        if table["p"].max() < limits.bound:
            tables.append(table.assign(p=table["p"].max()))
        elif tasks == own:
            tables.append(table.loc[[table["p"].round(12).idxmax()]])
    comparisons = pd.concat(tables, ignore_index=True)
    return claims(comparisons.assign(family=comparisons.index, is_pick=True), fit, causes, **vars(limits))


def _call(fit: Calibrated, bound: float) -> Call:
    return fit.agents["agent_id"].tolist()[0], bool(_leads(fit).p.max() < bound)


def _draw_skills(fit: Fit, draws: int, seed: int) -> np.ndarray:
    """Return plausible skills less the top agent's, a row a draw, in the order of the leaderboard."""
    check_counts(draws=draws)
    rng, mu = np.random.default_rng(seed), fit.agents["mu"].to_numpy()
    factor = fit.weights_of(fit.agents["agent_id"]) @ np.linalg.cholesky(fit.covariance)
    factor = factor - factor[0]
    arms = len(fit.covariance)  # a control is among them, though not on the leaderboard
    errors = np.empty((draws, len(mu)))
    for batch in batches(draws, arms):
        errors[batch] = rng.standard_normal((len(errors[batch]), arms)) @ factor.T
    if isinstance(fit, Calibrated) and len(mu) > 1:
        _, se, df = _leads(fit)
        errors[:, 1:] *= se * t_critical(0.95, df) / t_critical(0.95, df[0]) / np.linalg.norm(factor[1:], axis=1)
        errors /= np.sqrt(rng.chisquare(round(df[0], 6), (draws, 1)) / df[0])
    errors += mu - mu[0]
    return errors


def _growth_needed(
    gaps: Contrasts, alpha: float, power: float, horizon: float, fixed: Any, shrinking: Any, most_df: Any
) -> float:
    """Return the growth at which every gap would be found, if part of its variance is `fixed` and part `shrinking`."""
    growths = [*np.geomspace(1, horizon, 400)[1:].tolist(), math.inf]

    def found(growth: float) -> bool:
        errors = t_critical(1 - alpha, np.minimum(gaps.df * growth, most_df)) + ndtri(power)
        return bool((gaps.mean >= np.sqrt(fixed + shrinking / growth) * errors).all())

    return growths[bisect_left(growths, True, hi=len(growths) - 1, key=found)]


def _more_by_same_people(fit: Calibrated, gaps: Contrasts, enough: Callable[..., float]) -> float | None:
    """Return the further sessions needed from the same people. Those shrink only the noise between repeats."""
    design = fit.design
    repeats = pd.Series(fit.residuals["residual"].to_numpy()).groupby([design.human, design.agent])
    noise_df = len(design.score) - repeats.ngroups
    if noise_df < FEWEST_REPEATS or fit.correction is not None:
        return None
    noise = ((repeats.obj - repeats.transform("mean")) ** 2).sum() / noise_df
    best, *others = fit.agents["n"]
    shrinking = np.minimum(noise * (1 / best + 1 / np.array(others)), gaps.se**2)
    growth = enough(gaps.se**2 - shrinking, shrinking, gaps.df)
    return _more(len(design.score), growth) if growth < math.inf else math.inf


def _growth(fit: Calibrated, gaps: Contrasts, enough: Callable[..., float]) -> tuple[float | None, bool]:
    """Return how many times its size the study must be for every gap to be found, and whether tasks must grow too.

    New people on the same tasks shrink only the variance on "these" tasks, and add no degrees of freedom by task.
    """
    shrinks = _leads(fit.about("these")).se ** 2
    variance = np.maximum(gaps.se**2, shrinks)  # few tasks can give the wider interval from the smaller error
    needed, new_tasks = enough(0, variance, math.inf), False
    if fit.tasks == "new" and needed < math.inf:
        same = enough(variance - shrinks, shrinks, fit.task_count - 1)
        new_tasks = same - 1 > 1.5 * (needed - 1)
        needed = needed if new_tasks else same
    return needed if needed < math.inf else None, new_tasks


def _more(size: int, growth: float) -> int:
    """Return what a size must gain, to two figures."""
    return int(float(f"{math.ceil(size * (growth - 1)):.2g}"))
