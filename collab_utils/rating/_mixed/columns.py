"""The further columns that a fit may be given by name: clusters, covariates, and the groups to compare within."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from collab_utils.rating._mixed.model import NoFit, groupings
from collab_utils.rating.algebra import extended, independent, indicators, scale_rows
from collab_utils.rating.clustering import Clustering, Way, clusterings
from collab_utils.rating.design import Design, blank, codes, read_numbers, require

MAX_FIXED_LEVELS = 500  # of a covariate that is not a number


def numbers(sessions: pd.DataFrame, column: str) -> np.ndarray:
    """Return a column as numbers, with NaN where it is blank."""
    return read_numbers(sessions[column], column, is_empty=blank)


def ways_to_cluster(design: Design, clusters: Sequence[str] = ()) -> tuple[dict[Way, Clustering], list[str]]:
    """Cluster by person, by task and by the named columns, with notes. A lone person's sessions each stand alone."""
    levels, notes = {name: level for name, level in groupings(design).items() if level.any()}, []
    levels = {"human": np.arange(len(design.human))} | levels
    for column in require(design.sessions, clusters):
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
        if list(independent(agents, new)) != list(independent(constant, new)):
            raise NoFit(
                f"{column} goes with the agent, so the two cannot be told apart. Leave it out of the covariates."
            )
        narrower, x = x, extended(x, new)
        if x.shape == narrower.shape:
            notes.append(f"{column} follows from the agent and the other covariates, so it adds nothing.")
    return x, x.sum(axis=0)[len(design.agent_ids) :] / x.shape[0], notes


def shares(design: Design, column: str, weights: np.ndarray | None = None) -> sparse.csr_array:
    """Return, for each session, the share of its person's (or task's) sessions that each agent had.

    As covariates they take up whatever sets one agent's users apart, and leave the gaps to those who used several
    (Mundlak, 1978).
    """
    level = groupings(design, [column]).get(column.removesuffix("_id"), np.zeros_like(design.agent))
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
        raise NoFit(f"{column} has {len(labels):,} levels, too many to adjust for. Group them, or make it a cluster.")
    return indicators(level)[:, 1:]
