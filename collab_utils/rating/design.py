"""Who worked with whom: a sessions table as integer codes, and the groups that it falls into."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from collab_utils._errors import InputError, did_you_mean

HEAVY = 5  # a heavy user has this many times the sessions of an agent's typical user
HEAVY_SHARE = 0.1  # of an agent's sessions, from which its heavy users matter
REPEAT_CORRELATION = 0.1  # assumed between one person's sessions with one agent, given the model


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
        require(sessions, ["agent_id", "human_id", "score"])
        score = read_numbers(sessions["score"], "the score")
        given = ~np.isnan(score)
        scored = sessions if given.all() else sessions[given]
        agent, agent_ids = codes(scored, "agent_id")
        human, human_ids = codes(scored, "human_id")
        return cls(scored, agent_ids, human_ids, agent, human, score[given])

    @cached_property
    def task(self) -> np.ndarray:
        """Each session's position among the sorted tasks, or -1 where it has none."""
        return task_codes(self.sessions)

    def pairings(self) -> sparse.csr_array:
        """Return the number of sessions of each person (rows) with each agent (columns)."""
        shape = len(self.human_ids), len(self.agent_ids)
        return sparse.csr_array((np.ones(len(self.score)), (self.human, self.agent)), shape=shape)

    def weights(self) -> np.ndarray | None:
        """Return the sessions' weights, if a few heavy users would otherwise dominate an agent's rating.

        A person's n sessions with an agent have the correlation r, so they are worth n / (1 + r (n - 1)) independent
        ones. The weights follow from the design alone, and never from the scores.
        """
        cell, cells = pd.factorize(self.human * len(self.agent_ids) + self.agent)
        sizes, agent = pd.Series(np.bincount(cell)), cells % len(self.agent_ids)
        is_heavy = sizes > (HEAVY * sizes.groupby(agent).transform("median")).clip(lower=1 / REPEAT_CORRELATION)
        if (np.bincount(agent, sizes * is_heavy) < HEAVY_SHARE * np.bincount(self.agent)).all():
            return None
        return 1 / (1 + REPEAT_CORRELATION * (sizes.to_numpy()[cell] - 1))

    def linked_groups(self) -> list[list[str]]:
        """Return the agents in groups that shared people link."""
        pairings = self.pairings()
        count, group = connected_components(pairings.T @ pairings, directed=False)
        return [self.agent_ids[group == g].tolist() for g in range(count)]


def require(table: pd.DataFrame, columns: Sequence[str], title: str = "sessions") -> list[str]:
    """Return the names, each once. A table that lacks any of those columns is refused."""
    names = [columns] if isinstance(columns, str) else list(dict.fromkeys(columns))
    if missing := [str(name) for name in names if name not in table]:
        hint = did_you_mean(missing[0], map(str, table.columns.drop(names, errors="ignore")))
        raise InputError(f"The {title} have no column {', '.join(missing)}. Rename or add it.{hint}")
    return names


def blank(values: pd.Series | pd.Index) -> np.ndarray:
    """Say which cells are missing, or hold only spaces."""
    position, distinct = pd.factorize(values)
    return np.array([*(isinstance(value, str) and not value.strip() for value in distinct), True])[position]


def read_numbers(
    cells: pd.Series, name: str, title: str = "sessions", is_empty: Callable[[pd.Series], Any] = pd.isna
) -> np.ndarray:
    """Return finite numbers, with NaN for an empty cell. Any other cell is refused."""
    values = pd.to_numeric(cells, errors="coerce").to_numpy(float, na_value=np.nan)
    if not np.isfinite(values).all():
        odd = cells[~np.isfinite(values)]
        if len(bad := odd[~is_empty(odd)]):
            row, value = next(bad.items())
            raise InputError(f"Row {row} of the {title} has {name} {value!r}. Give a finite number, or none.")
    return values


def codes(sessions: pd.DataFrame, column: str) -> tuple[np.ndarray, pd.Index]:
    """Return each row's position among the sorted values of `column`, and those values."""
    require(sessions, [column])
    positions, ids = sessions[column].array.factorize()
    if (positions < 0).any():
        raise InputError(f"Row {sessions.index[positions < 0][0]} of the sessions has no {column}. Fill it in.")
    ids = pd.Index(np.asarray(ids) if isinstance(ids, pd.Categorical) else ids, name=column)
    order = (ids.astype(str) if ids.dtype == object else ids).argsort()  # a spreadsheet can mix 7 with "P7"
    return order.argsort()[positions], ids.take(order)


def task_codes(sessions: pd.DataFrame) -> np.ndarray:
    """Return each row's position among the sorted tasks, or -1 where the task is missing or blank."""
    if "task_id" not in sessions:
        return np.full(len(sessions), -1)
    position, ids = pd.factorize(sessions["task_id"], sort=True)
    named = np.append(~blank(ids), False)
    return np.where(named, np.cumsum(named) - 1, -1)[position]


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
