"""Who worked with whom: a sessions table as integer codes, and the groups that it falls into."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from collab_utils._errors import InputError

HEAVY = 5  # a heavy user has this many times the sessions of an agent's typical user
HEAVY_SHARE = 0.1  # of an agent's sessions, from which its heavy users matter
SHARED_LUCK = 0.1  # the correlation that is assumed between one person's sessions with one agent, given the model


@dataclass(frozen=True)
class Design:
    """The scored sessions of a table. `agent[i]` and `human[i]` index the sorted ids."""

    sessions: pd.DataFrame
    agent_ids: pd.Index
    human_ids: pd.Index
    agent: np.ndarray
    human: np.ndarray
    score: np.ndarray

    @classmethod
    def of(cls, sessions: pd.DataFrame) -> "Design":
        """Code a table of agent_id, human_id and score. A session with no score is no evidence, and is left out."""
        if missing := [name for name in ("agent_id", "human_id", "score") if name not in sessions]:
            raise InputError(f"The sessions have no column {', '.join(missing)}. Rename or add it.")
        typed = sessions["score"]
        given = pd.notna(typed.array)
        scored = sessions if given.all() else sessions[given]
        score = (typed if typed.dtype == float else pd.to_numeric(typed, errors="coerce")).to_numpy(dtype=float)[given]
        if (bad := ~np.isfinite(score)).any():
            row, value = scored.index[bad][0], scored["score"][bad].iloc[0]
            raise InputError(f"Row {row} of the sessions has the score {value!r}. Give a finite number, or none.")
        agent, agent_ids = codes(scored, "agent_id")
        human, human_ids = codes(scored, "human_id")
        return cls(scored, agent_ids, human_ids, agent, human, score)

    def take(self, rows: np.ndarray) -> "Design":
        """Return the design of the sessions at these positions, without reading their ids again."""
        (agent, agents), (human, humans) = (pd.factorize(level[rows], sort=True) for level in (self.agent, self.human))
        return Design(
            self.sessions.take(rows), self.agent_ids[agents], self.human_ids[humans], agent, human, self.score[rows]
        )

    def pairings(self) -> sparse.csr_array:
        """Return the number of sessions of each person (rows) with each agent (columns)."""
        shape = len(self.human_ids), len(self.agent_ids)
        return sparse.csr_array((np.ones(len(self.score)), (self.human, self.agent)), shape=shape)

    def weights(self) -> np.ndarray | None:
        """Return the sessions' weights if there are heavy users, whose own luck with an agent would rule its rating.

        A person's n sessions with an agent share that luck, so they are worth n / (1 + SHARED_LUCK (n - 1)) separate
        ones. The weights follow from the design alone, and never from the scores.
        """
        cell, cells = pd.factorize(self.human * len(self.agent_ids) + self.agent)
        sizes, agent = pd.Series(np.bincount(cell)), cells % len(self.agent_ids)
        is_heavy = sizes > (HEAVY * sizes.groupby(agent).transform("median")).clip(lower=1 / SHARED_LUCK)
        if (np.bincount(agent, sizes * is_heavy) < HEAVY_SHARE * np.bincount(self.agent)).all():
            return None
        return 1 / (1 + SHARED_LUCK * (sizes.to_numpy()[cell] - 1))

    def linked_groups(self) -> list[list[str]]:
        """Return the agents in groups that shared people link."""
        pairings = self.pairings()
        if np.diff(pairings.indptr).max(initial=-1) == len(self.agent_ids):  # someone used them all
            return [self.agent_ids.tolist()]
        count, group = connected_components(pairings.T @ pairings, directed=False)
        return [self.agent_ids[group == g].tolist() for g in range(count)]


def codes(sessions: pd.DataFrame, column: str) -> tuple[np.ndarray, pd.Index]:
    """Return each row's position among the sorted values of `column`, and those values."""
    if column not in sessions:
        raise InputError(f"The sessions have no column {column}. Rename or add it.")
    positions, ids = sessions[column].array.factorize()
    if (positions < 0).any():
        raise InputError(f"Row {sessions.index[positions < 0][0]} of the sessions has no {column}. Fill it in.")
    ids = pd.Index(np.asarray(ids) if isinstance(ids, pd.Categorical) else ids, name=column)
    order = (ids.astype(str) if ids.dtype == object else ids).argsort()  # a spreadsheet can mix 7 with "P7"
    return order.argsort()[positions], ids.take(order)


def linked_groups(sessions: pd.DataFrame) -> list[list[str]]:
    """Find the groups of agents that shared people link. Only the prior compares one group with another.

    Parameters
    ----------
    sessions
        A row for each session, with agent_id, human_id and score.

    Returns
    -------
    list[list[str]]
        The agents of each group.

    Examples
    --------
    >>> rating.linked_groups(sessions)
    [['a', 'b']]
    """
    return Design.of(sessions).linked_groups()
