"""A fitted rating: two leaderboards, and comparisons of agents."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from collab_utils._errors import InputError, did_you_mean

TIE = 1e-10  # ratings closer than this share of the largest one differ only by rounding


class Difference(NamedTuple):
    """One agent's skill less another's, with an interval."""

    mean: float
    low: float
    high: float


@dataclass(frozen=True)
class Fit:
    """Leaderboards, best first, and the covariance of the agents' skills."""

    agents: pd.DataFrame
    humans: pd.DataFrame
    covariance: pd.DataFrame

    def prob_better(self, a: str, b: str, *, covariance: bool = True) -> float:
        """Return the probability that agent `a` is more skilled than agent `b`.

        Agents that share partners err together, so their two SDs alone (`covariance=False`) overstate the
        uncertainty of their gap.
        """
        mean, sd = self._gap(a, b, covariance)
        return float(stdtr(self.degrees_of_freedom(a, b), mean / sd))

    def difference(self, a: str, b: str, level: float = 0.95) -> Difference:
        """Return the skill of agent `a` less that of agent `b`."""
        mean, sd = self._gap(a, b)
        margin = float(t_critical(level, self.degrees_of_freedom(a, b))) * sd
        return Difference(mean, mean - margin, mean + margin)

    def degrees_of_freedom(self, a: str, b: str) -> float:
        """Return the degrees of freedom of a gap's t distribution. With known variances they are infinite."""
        return math.inf

    def _gap(self, a: str, b: str, covariance: bool = True) -> tuple[float, float]:
        self._check_pair(a, b)
        mu, cov = self.agents.set_index("agent_id")["mu"], self.covariance
        variance = cov.at[a, a] + cov.at[b, b] - (2 * cov.at[a, b] if covariance else 0)
        return float(mu[a] - mu[b]), float(np.sqrt(variance))

    def _check_pair(self, a: str, b: str) -> None:
        ids = self.covariance.index
        for agent in (a, b):
            if agent not in ids:
                raise InputError(f"No agent {agent!r} was rated.{did_you_mean(str(agent), map(str, ids))}")
        if a == b:
            raise InputError(f"Cannot compare {a!r} with itself. Name two different agents.")


def check_tasks(tasks: str) -> None:
    """Refuse any scope for an interval but "new" tasks or "these"."""
    if tasks not in ("new", "these"):
        raise InputError(f'tasks is {tasks!r}. Give "new" for new tasks like the study\'s, or "these" for its own.')


def check_chance(name: str, value: float) -> None:
    """Refuse a level, alpha or power that is not strictly between 0 and 1."""
    if not 0 < value < 1:
        raise InputError(f"{name} is {value:g}. Give a number between 0 and 1, such as 0.05 for 5% or 0.95 for 95%.")


def check_not_negative(**values: float) -> None:
    """Refuse any value that is negative or not finite."""
    for name, value in values.items():
        if not 0 <= value < math.inf:
            raise InputError(f"{name} is {value:g}. Give a finite number, 0 or more.")


def check_draws(draws: int) -> None:
    """Refuse a number of random draws below one."""
    if draws < 1:
        raise InputError(f"draws is {draws}. Give 1 or more.")


def t_critical(level: float, df: float | np.ndarray) -> np.ndarray:
    """Return the t quantile: the half-width of a two-sided interval, in standard errors."""
    check_chance("level", level)
    return stdtrit(df, (1 + level) / 2)


def leaderboard(
    ids: pd.Index, mu: np.ndarray, sigma: np.ndarray, n: np.ndarray, k: float, *, by_mean: bool = False
) -> pd.DataFrame:
    """Rank by mu - k sigma, or by mu. Equal ratings share a rank, and are listed in the order of `ids`."""
    conservative = mu - k * sigma
    rank = ranks(mu if by_mean else conservative).astype(int)
    columns = {ids.name: ids, "mu": mu, "sigma": sigma, "conservative": conservative, "n": n.astype(int)}
    order = rank.argsort(kind="stable")
    return pd.DataFrame({name: values[order] for name, values in (columns | {"rank": rank}).items()}, copy=False)


def ranks(ratings: np.ndarray) -> np.ndarray:
    """Rank along the last axis, highest first, with ties as in sport (1, 1, 3). NaN stays NaN."""
    order = np.argsort(-ratings, axis=-1, kind="stable")
    ordered = np.take_along_axis(ratings, order, axis=-1)
    tolerance = TIE * np.max(np.abs(np.nan_to_num(ratings)), axis=-1, keepdims=True, initial=1.0)
    new_rank = -np.diff(ordered, axis=-1, prepend=np.inf) > tolerance
    in_order = np.maximum.accumulate(new_rank * np.arange(1.0, ratings.shape[-1] + 1), axis=-1)
    result = np.empty(ratings.shape)
    np.put_along_axis(result, order, in_order, axis=-1)
    return np.where(np.isnan(ratings), np.nan, result)
