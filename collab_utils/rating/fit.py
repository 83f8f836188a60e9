"""A fitted rating: two leaderboards, and comparisons of agents."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from collab_utils._errors import InputError, did_you_mean
from collab_utils.rating.algebra import quadratic_forms
from collab_utils.rating.design import Design

TIE = 1e-10  # ratings closer than this share of the largest one differ only by rounding


class Difference(NamedTuple):
    """One agent's skill less another's, with an interval."""

    mean: float
    low: float
    high: float


class Contrasts(NamedTuple):
    """Estimates with their standard errors and degrees of freedom."""

    mean: np.ndarray
    se: np.ndarray
    df: np.ndarray

    def interval(self, level: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the low and the high ends."""
        margin = t_critical(level, self.df) * self.se
        return self.mean - margin, self.mean + margin

    @property
    def p(self) -> np.ndarray:
        """Two-sided p-values against zero."""
        return 2 * stdtr(self.df, -np.abs(self.mean) / self.se)

    def columns(self, level: float) -> dict[str, np.ndarray]:
        """Return estimate, low, high and p, as the columns of a table."""
        low, high = self.interval(level)
        return {"estimate": self.mean, "low": low, "high": high, "p": self.p}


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
        mean, se, df = self._gap(a, b)
        sd = se if covariance else np.linalg.norm(self.contrasts(self.weights_of([a, b])).se)
        return stdtr(df, mean / sd).item()

    def difference(self, a: str, b: str, level: float = 0.95) -> Difference:
        """Return the skill of agent `a` less that of agent `b`."""
        gap = self._gap(a, b)
        return Difference(*np.ravel([gap.mean, *gap.interval(level)]).tolist())

    def degrees_of_freedom(self, a: str, b: str) -> float:
        """Return the degrees of freedom of a gap's t distribution. With known variances they are infinite."""
        return self._gap(a, b).df.item()

    def contrasts(self, weights: np.ndarray) -> Contrasts:
        """Estimate sums of the agents' skills. Each row has a weight for each agent, in the order of `covariance`."""
        mu = self.agents.set_index("agent_id")["mu"].loc[self.covariance.index]
        variance = quadratic_forms(weights, self.covariance.to_numpy())
        return Contrasts(weights @ mu, np.sqrt(variance), np.full(len(weights), math.inf))

    def weights_of(self, agents: Sequence[str] | pd.Series) -> np.ndarray:
        """Return, for each of these agents, the row of weights that picks out its skill."""
        ids = self.covariance.index
        for agent in agents:
            if agent not in ids:
                raise InputError(f"No agent {agent!r} was rated.{did_you_mean(str(agent), map(str, ids))}")
        return 1.0 * np.equal.outer(ids.get_indexer(pd.Index(agents)), np.arange(len(ids)))

    def _gap(self, a: str, b: str) -> Contrasts:
        if a == b:
            raise InputError(f"Cannot compare {a!r} with itself. Name two different agents.")
        return self.contrasts(self.weights_of([a]) - self.weights_of([b]))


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


def check_counts(least: int = 1, /, **counts: object) -> None:
    """Refuse any that is not a whole number of at least `least`."""
    for name, count in counts.items():
        if not isinstance(count, Integral) or int(count) < least:
            raise InputError(f"{name} is {count}. Give a whole number, {least} or more.")


def t_critical(level: float, df: float | np.ndarray) -> np.ndarray:
    """Return the t quantile: the half-width of a two-sided interval, in standard errors."""
    check_chance("level", level)
    return stdtrit(df, (1 + level) / 2)


def tables(
    design: Design,
    mu: np.ndarray,
    covariance: np.ndarray,
    human_mu: np.ndarray,
    human_sigma: np.ndarray,
    k: float,
    *,
    agents_by_mean: bool = False,
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Return the tables of a `Fit`, given the agents' skills with their covariance, and the people's with their SDs."""
    ids = design.agent_ids
    return (
        _leaderboard(ids, mu, np.sqrt(covariance.diagonal()), design.agent, k, agents_by_mean),
        _leaderboard(design.human_ids, human_mu, human_sigma, design.human, k, by_mean=False),
        pd.DataFrame(covariance, ids, ids),
    )


def _leaderboard(
    ids: pd.Index, mu: np.ndarray, sigma: np.ndarray, level: np.ndarray, k: float, by_mean: bool
) -> pd.DataFrame:
    """Rank by mu - k sigma, or by mu. Equal ratings share a rank, and are listed in the order of `ids`."""
    conservative = mu - k * sigma
    rank = ranks(mu if by_mean else conservative).astype(int)
    columns = {
        ids.name: ids,
        "mu": mu,
        "sigma": sigma,
        "conservative": conservative,
        "n": np.bincount(level),
        "rank": rank,
    }
    order = rank.argsort(kind="stable")
    return pd.DataFrame({name: values[order] for name, values in columns.items()}, copy=False)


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
