"""The calibrated rating: score = agent + person + task + noise, with the variances taken from the data.

An agent's skill is a fixed effect, which is the limit of a wide prior: its expected score with an average person on an
average task, in the units of the scores. A person's skill is what they add to that, so people average zero.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from collab_utils._errors import InputError
from collab_utils.rating.design import Design, linked_groups
from collab_utils.rating.fit import Fit, leaderboard
from collab_utils.rating.kenward_roger import Coefficients
from collab_utils.rating.mixed import TERMS, Mixed, Model, NoFit, groupings, indicators


@dataclass(frozen=True)
class Calibrated(Fit):
    """A rating whose doubt is measured. Agents are ranked by mu, and people by mu - k sigma.

    `variances` has human, task and noise. A term that could not be fitted is 0 there and has no row in `variation`
    (source, variance, share), and `notes` says why. `residuals` has fitted and residual for each scored session.
    """

    variances: dict[str, float]
    variation: pd.DataFrame
    residuals: pd.DataFrame = field(repr=False)
    notes: list[str]
    coefficients: Coefficients = field(repr=False)  # in the order of `covariance`
    _session_error: float = field(repr=False)

    def intervals(self, level: float = 0.95) -> pd.DataFrame:
        """Return agent_id, mu, low and high, best first. To compare two agents use `difference`, not the overlap."""
        order = self.covariance.index.get_indexer(self.agents["agent_id"])
        low, high = self.coefficients.contrasts(np.eye(len(order))[order]).interval(level)
        return self.agents[["agent_id", "mu"]].assign(low=low, high=high)

    def reliability(self, n: float | np.ndarray | pd.Series) -> float | np.ndarray | pd.Series:
        """Return the share of the spread in people's ratings that is real when each has `n` sessions, or NaN."""
        if np.any(n <= 0):
            raise InputError("Reliability needs a number of sessions above 0.")
        person = self.variances["human"] if "person" in set(self.variation["source"]) else math.nan
        return person / (person + self._session_error / n)

    def degrees_of_freedom(self, a: str, b: str) -> float:
        ids = self.covariance.index
        return float(self.coefficients.contrasts(np.array([1.0 * (ids == a) - (ids == b)])).df[0])


def calibrate(sessions: pd.DataFrame, k: float = 3, terms: Sequence[str] = TERMS) -> Calibrated:
    """Rate agents and people from agent_id, human_id, score and, if there is one, task_id. May raise `NoFit`."""
    if not 0 <= k < math.inf:
        raise InputError(f"k is {k:g}. Give a finite number, 0 or more.")
    design = Design.of(sessions)
    if not len(design.score):
        raise NoFit("No session has a score yet. Grade the sessions, or fill in their scores.")
    groups, notes = groupings(design, terms)
    mixed = Model(indicators(design.agent), groups).fit(design.score)
    agents, residual = mixed.coefficients, mixed.solution.residuals

    people = np.zeros(len(design.human_ids))
    human_mu, human_sigma = mixed.solution.effects("human") if "human" in mixed.variances else (people, people)
    sigma, ids = np.sqrt(agents.covariance.diagonal()), design.agent_ids
    if len(linked_groups(sessions)) > 1:
        notes.append(
            "No person links some of the agents to the others. The gaps between them are fair only if people were "
            "given their agents at random."
        )
    return Calibrated(
        leaderboard(ids, agents.mean, sigma, np.bincount(design.agent), k, by_mean=True),
        leaderboard(design.human_ids, human_mu, human_sigma, np.bincount(design.human), k),
        pd.DataFrame(agents.covariance, index=ids, columns=ids),
        {"human": 0.0, "task": 0.0} | mixed.variances,
        _variation(mixed),
        pd.DataFrame({"fitted": design.score - residual, "residual": residual}, index=design.sessions.index),
        notes + mixed.notes,
        agents,
        _session_error(mixed, groups),
    )


def _variation(mixed: Mixed) -> pd.DataFrame:
    """Tabulate the variances. The agents' is the spread of their skills, less what sampling error adds to it."""
    mean, cov = mixed.coefficients.mean, mixed.coefficients.covariance
    parts = {}
    if len(mean) > 1:
        parts["agent"] = max(0.0, mean.var(ddof=1) - (cov.trace() - cov.sum() / len(mean)) / (len(mean) - 1))
    for name, source in (("human", "person"), ("task", "task"), ("noise", "noise")):
        if name in mixed.variances:
            parts[source] = mixed.variances[name]
    variance = np.array(list(parts.values()))
    return pd.DataFrame({"source": list(parts), "variance": variance, "share": variance / variance.sum()})


def _session_error(mixed: Mixed, groups: dict[str, np.ndarray]) -> float:
    """Return the variance of a session as a measure of its person: noise, and what others leave unknown of its task."""
    noise, task = mixed.variances["noise"], mixed.variances.get("task", 0)
    if not task:
        return noise
    others = np.bincount(groups["task"])[groups["task"]] - 1
    return noise + float(np.mean(1 / (1 / task + others / noise)))
