"""How firm is the order of the agents? The bootstrap, and leaving one person or task out.

Both refit the paper's rating many times at once. An agent that has no session left in a refit has no rank in it:
the prior alone would be a made-up rating.
"""

import dataclasses
import functools
from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np
import pandas as pd

from collab_utils._long_steps import progress
from collab_utils.rating._paper.posterior import Priors
from collab_utils.rating._paper.refits import Sorted, without_each
from collab_utils.rating.algebra import BLOCK, batches
from collab_utils.rating.design import Design, codes
from collab_utils.rating.fit import check_counts

SHARE = 1_000  # draws that a worker takes at a time, at most


@dataclass(frozen=True)
class Resampled:
    """Each agent's rank in every refit, and a summary in the order of the full-data ranking.

    `agents` has agent_id, rank (on the full data), mean_rank, p_first and absent (refits without the agent).
    Agents that tie for first place share that refit's win. `mean_tau` is Kendall's tau-b against the full-data
    ranking, over the refits where it is defined.
    """

    agents: pd.DataFrame
    ranks: pd.DataFrame

    @functools.cached_property
    def mean_tau(self) -> float:
        full = self.agents.set_index("agent_id")["rank"][self.ranks.columns].to_numpy(dtype=float)
        rows = self.ranks.to_numpy()
        taus = np.concatenate([_kendall_tau(rows[batch], full) for batch in batches(len(rows), len(full) ** 2)])
        return float(np.nanmean(taus)) if not np.isnan(taus).all() else np.nan


def bootstrap(
    sessions: pd.DataFrame,
    draws: int = 10_000,
    seed: int = 0,
    mu0: float = 0,
    sigma0: float = 1,
    beta: float = 1,
    k: float = 3,
    executor: Executor | None = None,
) -> Resampled:
    """Draw as many sessions as there are, with replacement, and rank the agents again each time.

    Parameters
    ----------
    sessions
        A row for each session, with agent_id, human_id and score.
    draws
        The number of rounds.
    seed
        The seed of the draws. The result is the same on any number of workers.
    mu0, sigma0, beta, k
        The priors, as in `rate`.
    executor
        Where to run the work, such as a Dask client's executor. By default, in this process.

    Returns
    -------
    Resampled
        Its `agents` has agent_id, rank, mean_rank, p_first and absent. `mean_tau` is the mean of Kendall's tau with
        the full order.

    Examples
    --------
    >>> rating.bootstrap(sessions, draws=200).agents["rank"].tolist()
    [1, 2]
    """
    check_counts(draws=draws)
    data = Sorted(_nameless(Design.of(sessions)), Priors(mu0, sigma0, beta, k))
    share = max(1, min(SHARE, 10 * BLOCK // len(data.excess)))
    sizes = np.diff([*range(0, draws, share), draws])
    streams = np.random.SeedSequence(seed).spawn(len(sizes))
    parts = (executor.map if executor else map)(functools.partial(_draw, data), sizes, streams)
    return _summarise(data, list(progress(parts, "Bootstrap", len(sizes))), pd.RangeIndex(draws, name="draw"))


def leave_one_out(
    sessions: pd.DataFrame, column: str, mu0: float = 0, sigma0: float = 1, beta: float = 1, k: float = 3
) -> Resampled:
    """Rank the agents again without each person, or each task, in turn.

    Parameters
    ----------
    sessions
        A row for each session, with agent_id, human_id and score.
    column
        The column whose values are left out one at a time, such as human_id or task_id.
    mu0, sigma0, beta, k
        The priors, as in `rate`.

    Returns
    -------
    Resampled
        As `bootstrap` gives.

    Examples
    --------
    >>> rating.leave_one_out(sessions, "human_id").agents["mean_rank"].tolist()
    [1.0, 2.0]
    """
    design = Design.of(sessions)
    data = Sorted(design, Priors(mu0, sigma0, beta, k))
    group, ids = codes(design.sessions, column)
    return _summarise(data, [without_each(data, group[data.order], f"Without each {column}")], ids)


def _nameless(design: Design) -> Design:
    """Number people by their sessions instead of their ids, so that pseudonyms leave a seed's draws as they were."""
    marks = pd.util.hash_array(design.score.round(6) + 0.0) ^ pd.util.hash_array(design.agent.astype(np.int64) + 1)
    signature = np.zeros(len(design.human_ids), np.uint64)
    np.add.at(signature, design.human, pd.util.hash_array(marks))
    order = signature.argsort(kind="stable")
    return dataclasses.replace(design, human_ids=design.human_ids[order], human=order.argsort()[design.human])


def _summarise(data: Sorted, parts: list[np.ndarray], index: pd.Index) -> Resampled:
    full, rows = data.ranks(*data.whole)[0], np.concatenate(parts)
    present, first = ~np.isnan(rows), rows == 1
    wins = first[first.any(axis=1)]
    with np.errstate(invalid="ignore"):  # an agent may be in no refit at all
        summary = {
            "agent_id": data.agent_ids,
            "rank": full.astype(int),
            "mean_rank": np.nansum(rows, axis=0) / present.sum(axis=0),
            "p_first": (wins / wins.sum(axis=1, keepdims=True)).sum(axis=0) / len(wins),
            "absent": len(rows) - present.sum(axis=0),
        }
    order = np.argsort(full, kind="stable")
    agents = pd.DataFrame({name: column[order] for name, column in summary.items()}, copy=False)
    return Resampled(agents, pd.DataFrame(rows, index, data.agent_ids, copy=False))


def _draw(data: Sorted, draws: int, stream: np.random.SeedSequence) -> np.ndarray:
    """Return the agents' ranks in so many resamples."""
    n = len(data.excess)
    picks = np.random.default_rng(stream).integers(n, size=(draws, n), dtype=np.min_scalar_type(n))
    step, found = data.refits_at_once, []
    for solved_together in batches(draws, data.shape[0] ** 2):
        rows = picks[solved_together]
        found.append(data.refits(_times_drawn(rows[first : first + step]) for first in range(0, len(rows), step)))
    return np.concatenate(found)


def _times_drawn(picks: np.ndarray) -> np.ndarray:
    """Count how often each session (rows) is in each resample (columns), given a row of picks for each resample."""
    counts = np.zeros(picks.size, np.uint8)  # bytes stay in the cache, and no session is drawn 256 times
    np.add.at(counts, (picks + np.arange(0, picks.size, picks.shape[1])[:, None]).ravel(), np.uint8(1))
    return counts.reshape(picks.shape).T.astype(float, order="C")


def _kendall_tau(rows: np.ndarray, baseline: np.ndarray) -> np.ndarray:
    """Return tau-b of each row against the baseline, over the agents in that row. scipy takes one row at a time."""
    present, pairs = ~np.isnan(rows), (1, 2)
    ours, theirs = rows[:, :, None] > rows[:, None], baseline[:, None] > baseline
    scale = np.sqrt(ours.sum(pairs, float) * ((present @ theirs.astype(float)) * present).sum(axis=1))
    return ((ours & theirs).sum(pairs) - (ours & theirs.T).sum(pairs)) / np.where(scale > 0, scale, np.nan)
