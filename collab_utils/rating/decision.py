"""Which agent to pick, and whether the study settles it.

The top agent is the winner if a two-sided test at level alpha separates it from every other agent. That allows for
its having been picked as the best of several: a false winner must beat the true best, and two agents tied at the top,
each of which wins by luck alpha / 2 of the time, are the worst case. More agents in the tie make a winner rarer.

Chances of ranks come from draws of the skills: multivariate t, with the degrees of freedom of the top two's gap.
"""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtri

from collab_utils._errors import InputError
from collab_utils.rating.calibration import Calibrated
from collab_utils.rating.fit import Difference, Fit, check_chance, reach
from collab_utils.rating.kenward_roger import Coefficients, Contrasts


@dataclass(frozen=True)
class Verdict:
    """The best pick today, and how far to trust it. With one agent, whatever needs two is None.

    `lead` is over `runner_up`, with an interval at level 1 - alpha. `rival` is the agent hardest to tell from the best:
    the runner-up, unless another is less well measured. `loss_if_wrong` is the expected shortfall from the true best,
    should that be another agent, and None if no draw had it so. `more_sessions` is 0 once decided, and None if the
    gap is too small to say.
    """

    best: str
    runner_up: str | None
    rival: str | None
    lead: Difference | None
    decided: bool
    p_best: float
    loss_if_wrong: float | None
    more_sessions: int | None
    alpha: float

    def sentences(self, leads: str = "leads") -> list[str]:
        """Say it in plain words. `leads` follows the best agent's name, as "is rated highest" could."""
        if self.lead is None:
            return [f"{self.best} is the only agent, so there is nothing to compare it with."]
        margin = self.lead.high - self.lead.mean
        gap, low, high = (_written(value, margin) for value in self.lead)
        interval = f"({100 * (1 - self.alpha):g}% interval {low} to {high})"
        if gap != _written(0, margin):
            standing = f"{self.best} {leads}, {gap} points ahead of {self.runner_up} {interval}."
        else:
            standing = f"{self.best} and {self.runner_up} are level {interval}."
        chance = "over 99%" if self.p_best > 0.99 else f"about {self.p_best:.0%}"
        pick = f"The best pick today is {self.best}: its chance of being the best is {chance}."
        if self.decided:
            return [standing, f"The lead is more than chance would explain, so {self.best} is the winner.", pick]

        said = [standing, f"It is too close to call: {self.rival} could be as good or better.", pick]
        if self.loss_if_wrong is not None:
            loss = _written(self.loss_if_wrong, self.loss_if_wrong)
            said.append(f"If another agent is better, the likely loss is about {loss} points.")
        if self.more_sessions is None:
            return [*said, "The gap is too small to say how many more sessions would settle it."]
        return [*said, f"If the gap is as it looks, roughly {self.more_sessions:,} more sessions would settle it."]


def verdict(
    fit: Calibrated, alpha: float = 0.05, seed: int = 0, *, draws: int = 20_000, power: float = 0.8, horizon: float = 50
) -> Verdict:
    """Name the best agent, and say whether it is the winner.

    `more_sessions` would give a winner with probability `power`, were the gaps as estimated. It is not given beyond
    `horizon` times the study's size.
    """
    check_chance("alpha", alpha)
    check_chance("power", power)
    if not 1 < horizon < math.inf:
        raise InputError(f"horizon is {horizon:g}. Give a number above 1: it multiplies the study's size.")
    if not isinstance(fit, Calibrated):
        raise InputError("A verdict needs measured error bars. Give it the fit from calibrate, not from rate.")
    best, *others = fit.agents["agent_id"].tolist()
    if not others:
        return Verdict(best, None, None, None, False, 1.0, None, None, alpha)

    ids = fit.covariance.index
    top = ids.get_loc(best)
    gaps = leads_of(top, fit.coefficients)
    decided = bool(gaps.p.max() < alpha)
    skills = _draw_skills(fit, draws, seed)
    loss = skills.max(axis=1) - skills[:, top]
    return Verdict(
        best=best,
        runner_up=others[0],
        rival=ids.delete(top).tolist()[gaps.p.argmax()],
        lead=fit.difference(best, others[0], 1 - alpha),
        decided=decided,
        p_best=float(np.mean(loss == 0)),
        loss_if_wrong=float(loss[loss > 0].mean()) if loss.any() else None,
        more_sessions=0 if decided else _more_sessions(gaps, fit.agents["n"].sum(), alpha, power, horizon),
        alpha=alpha,
    )


def rank_chances(fit: Fit, draws: int = 20_000, seed: int = 0) -> pd.DataFrame:
    """Return the chance that each agent (rows, best first) truly holds each rank (columns, from 1)."""
    ids = fit.covariance.index
    holders = np.argsort(-_draw_skills(fit, draws, seed), axis=1)
    chances = {rank: np.bincount(held, minlength=len(ids)) / draws for rank, held in enumerate(holders.T, start=1)}
    return pd.DataFrame(chances, index=ids).rename_axis(columns="rank").loc[fit.agents["agent_id"]]


def leads_of(agent: int, skills: Coefficients) -> Contrasts:
    """Return one agent's lead over each of the others."""
    each = np.eye(len(skills.mean))
    return skills.contrasts(each[agent] - np.delete(each, agent, axis=0))


def _draw_skills(fit: Fit, draws: int, seed: int) -> np.ndarray:
    """Return plausible skills, a row a draw, in the order of the fit's covariance."""
    if draws < 1:
        raise InputError(f"draws is {draws}. Give 1 or more.")
    rng, mu = np.random.default_rng(seed), fit.agents.set_index("agent_id")["mu"]
    errors = rng.standard_normal((draws, len(mu))) @ np.linalg.cholesky(fit.covariance).T
    if len(mu) > 1 and math.isfinite(df := fit.degrees_of_freedom(*mu.index[:2])):
        errors /= np.sqrt(rng.chisquare(df, (draws, 1)) / df)
    return mu.loc[fit.covariance.index].to_numpy() + errors


def _more_sessions(gaps: Contrasts, sessions: int, alpha: float, power: float, horizon: float) -> int | None:
    """Grow the study, with new people as well as sessions, until every gap would be found. Keep two figures."""
    growth = np.geomspace(1, horizon, 400)[1:, None]
    found = gaps.mean / gaps.se * np.sqrt(growth) >= reach(1 - alpha, gaps.df * growth) + ndtri(power)
    enough = growth[found.all(axis=1), 0]
    return int(float(f"{math.ceil(sessions * (enough[0] - 1)):.2g}")) if len(enough) else None


def _written(value: float, scale: float) -> str:
    """Write a number down to the second figure of `scale`, so that ratings of 1 to 5 and of 0 to 100 both read well."""
    return f"{value:z,.{max(0, 1 - math.floor(math.log10(scale)))}f}"
