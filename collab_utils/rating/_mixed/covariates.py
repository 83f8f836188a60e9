"""What goes with a higher score: score = agent + slope * x + person + task + noise.

The plain slope mixes two comparisons: of one person's sessions with each other, and of people with people. The second
misleads when x goes with skill, as a session's order does if weaker people leave early. Adding each person's mean x
as a second covariate (Mundlak's device) leaves the slope to the first comparison alone.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from collab_utils.rating._mixed.columns import numbers, ways_to_cluster
from collab_utils.rating._mixed.jackknife import Jackknife
from collab_utils.rating._mixed.model import TERMS, Model, NoFit, groupings
from collab_utils.rating.algebra import extended, independent, indicators
from collab_utils.rating.design import Design, blank, require
from collab_utils.rating.fit import check_chance, check_tasks


class Slope(NamedTuple):
    """Score points for one unit of a column, from `n` sessions. Where it is undefined, NaN and a `reason`."""

    estimate: float
    low: float
    high: float
    p: float
    n: int
    reason: str = ""


def slope(
    sessions: pd.DataFrame,
    column: str,
    level: float = 0.95,
    *,
    within: bool = False,
    terms: Sequence[str] = TERMS,
    tasks: str = "new",
    clusters: Sequence[str] = (),
) -> Slope:
    """Estimate how the score goes with a column, allowing for agent, person and task.

    Parameters
    ----------
    sessions
        A row for each session, with agent_id, human_id, score and, if there is one, task_id.
    column
        A column of numbers. Sessions that lack it are left out.
    level
        The confidence of the intervals.
    within
        Whether to compare people only with themselves.
    terms, tasks, clusters
        As in `calibrate`.

    Returns
    -------
    Slope
        `estimate` is in score points for one unit of the column, with `low`, `high`, `p` and `n`. Where it is
        undefined, there is a `reason`.

    Examples
    --------
    >>> numbered = sessions.assign(number=sessions.groupby("human_id").cumcount())
    >>> rating.slope(numbered, "number", within=True).n
    240
    """
    check_tasks(tasks)
    check_chance("level", level)
    require(sessions, [column, *require(sessions, clusters)])
    design = Design.of(sessions[~blank(sessions[column])])
    x = numbers(design.sessions, column)
    groups = groupings(design, terms)
    try:
        fixed = _fixed_effects(design, x, column, within)
        solution = Model(fixed, groups).fit(design.score).solution
        ways, _ = ways_to_cluster(design, clusters)
    except NoFit as error:
        return Slope(math.nan, math.nan, math.nan, math.nan, len(x), str(error))
    found = Jackknife(solution, ways, design.agent).contrasts(np.eye(fixed.shape[1])[-1:] / x.std(), tasks)
    return Slope(n=len(x), **{name: values.item() for name, values in found.columns(level).items()})


def _fixed_effects(design: Design, x: np.ndarray, column: str, within: bool) -> sparse.csr_array:
    """Return columns for the agents, for the person's mean x if it is wanted and varies, and last for x in SDs."""
    if not len(x):
        raise NoFit(f"No session has both a score and {column}.")
    if np.ptp(x) == 0:
        raise NoFit(f"{column} is {x[0]:g} in every session, so there is nothing to compare.")
    x = (x - x.mean()) / x.std()
    fixed, last = indicators(design.agent), sparse.csr_array(x[:, None])
    if not any(independent(fixed, last)):
        raise NoFit(f"{column} changes only with the agent, so the two cannot be told apart.")
    if within:
        # Each person's mean, moved off 0, where rounding would pass for variation.
        usual = 1 + np.bincount(design.human, x) / np.bincount(design.human)
        fixed = extended(fixed, sparse.csr_array(usual[design.human, None]))
        if not any(independent(fixed, last)):
            raise NoFit(f"{column} never changes between one person's sessions, or does so only with the agent.")
    return extended(fixed, last)
