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

from collab_utils._errors import InputError, did_you_mean
from collab_utils.rating.design import Design
from collab_utils.rating.fit import check_chance
from collab_utils.rating.mixed import TERMS, Model, NoFit, groupings, indicators


class Slope(NamedTuple):
    """Score points for one unit of a column, from `n` sessions. Where it is undefined, NaN and a `reason`."""

    estimate: float
    low: float
    high: float
    p: float
    n: int
    reason: str = ""


def slope(
    sessions: pd.DataFrame, column: str, level: float = 0.95, *, within: bool = False, terms: Sequence[str] = TERMS
) -> Slope:
    """Estimate the slope of score on `column`, where both are given. `within` compares people only with themselves."""
    check_chance("level", level)
    if column not in sessions:
        raise InputError(f"The sessions have no column {column}.{did_you_mean(column, map(str, sessions))}")
    design = Design.of(sessions[sessions[column].notna()])
    x = pd.to_numeric(design.sessions[column], errors="coerce").to_numpy(dtype=float)
    if (bad := ~np.isfinite(x)).any():
        row, value = design.sessions.index[bad][0], design.sessions[column][bad].iloc[0]
        raise InputError(f"Row {row} of the sessions has {column} {value!r}. Give a finite number, or none.")
    groups, _ = groupings(design, terms)
    try:
        fixed = _fixed_effects(design, x, column, within)
        mixed = Model(fixed, groups).fit(design.score)
    except NoFit as error:
        return Slope(math.nan, math.nan, math.nan, math.nan, len(x), str(error))
    found = mixed.coefficients.contrasts(np.eye(fixed.shape[1])[-1:] / x.std())
    (low,), (high,) = found.interval(level)
    return Slope(float(found.mean[0]), float(low), float(high), float(found.p[0]), len(x))


def _fixed_effects(design: Design, x: np.ndarray, column: str, within: bool) -> sparse.csr_array:
    """Return columns for the agents, for the person's mean x if it is wanted and varies, and last for x in SDs."""
    if not len(x):
        raise NoFit(f"No session has both a score and {column}.")
    if np.ptp(x) == 0:
        raise NoFit(f"{column} is {x[0]:g} in every session, so there is nothing to compare.")
    x = (x - x.mean()) / x.std()
    fixed = indicators(design.agent)
    if _spans(fixed, x):
        raise NoFit(f"{column} changes only with the agent, so the two cannot be told apart.")
    if within:
        usual = (np.bincount(design.human, x) / np.bincount(design.human))[design.human]
        if not _spans(fixed, usual):
            fixed = sparse.hstack([fixed, sparse.csr_array(usual[:, None])], format="csr")
        if _spans(fixed, x):
            raise NoFit(f"{column} never changes between one person's sessions, or does so only with the agent.")
    return sparse.hstack([fixed, sparse.csr_array(x[:, None])], format="csr")


def _spans(columns: sparse.csr_array, x: np.ndarray) -> bool:
    """Say whether `x`, of about unit size, is a combination of the columns."""
    fitted = columns @ np.linalg.solve((columns.T @ columns).toarray(), columns.T @ x)
    return bool(np.abs(x - fitted).max() < 1e-6)
