"""The further columns that a fit may be given by name: clusters, covariates, and the groups to compare within."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from collab_utils._errors import InputError, did_you_mean
from collab_utils.rating._mixed.model import NoFit, groupings
from collab_utils.rating.algebra import indicators, scale_rows
from collab_utils.rating.clustering import Clustering, Way, clusterings
from collab_utils.rating.design import Design, blank, codes, read_numbers

MAX_FIXED_LEVELS = 500  # of a covariate that is not a number


def named(sessions: pd.DataFrame, columns: Sequence[str]) -> list[str]:
    """Return the names, each once, having checked that the sessions have them."""
    columns = [columns] if isinstance(columns, str) else list(dict.fromkeys(columns))
    for column in columns:
        if column not in sessions:
            raise InputError(f"The sessions have no column {column}.{did_you_mean(str(column), map(str, sessions))}")
    return columns


def numbers(sessions: pd.DataFrame, column: str) -> np.ndarray:
    """Return a column as numbers, with NaN where it is blank."""
    return read_numbers(sessions[column], column, is_empty=blank)


def ways_to_cluster(
    design: Design, clusters: Sequence[str] = (), task: np.ndarray | None = None
) -> tuple[dict[Way, Clustering], list[str]]:
    """Cluster by person, by task and by the named columns. `task` saves coding the tasks again. Returns notes too."""
    levels = {"human": design.human} | (groupings(design, ["task_id"])[0] if task is None else {"task": task})
    notes = []
    for column in named(design.sessions, clusters):
        missing = blank(design.sessions[column])
        level = np.empty(len(missing), int)
        level[~missing], labels = codes(design.sessions.loc[~missing, [column]], column)
        level[missing] = len(labels) + pd.factorize(design.human[missing])[0]
        if missing.any():
            count = f"{missing.sum():,} of {len(missing):,} sessions"
            notes.append(f"{column} is blank in {count}. There each person counts as a group of their own.")
        if not level.any():
            notes.append(f"There is only one {column}, so the results may not hold for others.")
            continue
        way = Clustering(level)
        own = np.bincount(design.agent, way.sizes[level]) == np.bincount(design.agent) ** 2
        if (tied := own & way.confines(design.agent)).any():
            raise NoFit(
                f"{design.agent_ids[tied][0]} has one {column} to itself and no other, so what comes from the agent "
                f"cannot be told from what comes from the {column}. Try each agent in several."
            )
        levels[f"column {column}"] = level
    return clusterings(levels), notes


def fixed_effects(
    design: Design, covariates: Sequence[str], within: Sequence[str], weights: np.ndarray | None
) -> tuple[sparse.csr_array, np.ndarray, list[str]]:
    """Return columns for the agents and then for all that is allowed for, the means of the latter, and notes."""
    agents, constant = indicators(design.agent), indicators(np.zeros_like(design.agent))
    x, notes = agents, []
    added = [(column, _coded(design.sessions, column)) for column in covariates]
    added += [(column, shares(design, column, weights)) for column in within]
    for column, new in added:
        if not new.shape[1]:
            notes.append(f"{column} is the same in every session, so there is nothing to adjust for.")
            continue
        if _independent(agents, new) != _independent(constant, new):
            raise NoFit(
                f"{column} goes with the agent, so the two cannot be told apart. Leave it out of the covariates."
            )
        if not (kept := _independent(x, new)):
            notes.append(f"{column} follows from the agent and the other covariates, so it adds nothing.")
        x = sparse.hstack([x, new[:, kept]], format="csr")
    return x, x.sum(axis=0)[len(design.agent_ids) :] / x.shape[0], notes


def shares(design: Design, column: str, weights: np.ndarray | None = None) -> sparse.csr_array:
    """Return, for each session, the share of its person's (or task's) sessions that each agent had.

    As covariates they take up whatever sets one agent's users apart, and leave the gaps to those who used several
    (Mundlak, 1978).
    """
    level = groupings(design, [column])[0].get(column.removesuffix("_id"), np.zeros_like(design.agent))
    counts = sparse.csr_array((np.ones(len(level)) if weights is None else weights, (level, design.agent)))
    return scale_rows(counts, 1 / counts.sum(axis=1))[level]


def _coded(sessions: pd.DataFrame, column: str) -> sparse.csr_array:
    """Return a number in SDs from its mean, or an indicator of each level but the first."""
    values = sessions[column]
    if not isinstance(values.dtype, pd.CategoricalDtype):
        readable = pd.to_numeric(values, errors="coerce").notna()
        if readable.mean() > 0.5:  # so one slip among numbers is refused, and does not make each of them a level
            x = numbers(sessions, column)
            return sparse.csr_array(((x - x.mean()) / x.std())[:, None] if np.ptp(x) else (len(x), 0))
    level, labels = codes(sessions, column)
    if len(labels) > MAX_FIXED_LEVELS:
        raise NoFit(f"{column} has {len(labels):,} kinds, too many to adjust for. Group them, or make it a cluster.")
    return indicators(level)[:, 1:]


def _independent(x: sparse.csr_array, new: sparse.csr_array) -> list[int]:
    """Return those of the `new` columns that neither `x` nor the new ones before them can make."""
    cross, gram, kept = (x.T @ new).toarray(), (new.T @ new).toarray(), []
    left = gram - cross.T @ np.linalg.solve((x.T @ x).toarray(), cross)
    for j in range(len(left)):
        if left[j, j] > 1e-9 * gram[j, j]:
            kept.append(j)
            left -= np.outer(left[j], left[j]) / left[j, j]
    return kept
