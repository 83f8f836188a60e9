"""Correct the judges' scores by people's grades of a random sample (prediction-powered inference).

In the sample, the grade is regressed on the agent and the score. Every run then gets its predicted grade, plus, if it
was graded, its error over its chance of being drawn. Over the draws of the sample, that averages to the grade that
people would have given it. So whatever is estimated from these values is on people's scale, whatever the judges' bias.
"""

import numpy as np
import pandas as pd

from collab_utils._errors import InputError
from collab_utils.rating._mixed.columns import numbers
from collab_utils.rating._mixed.model import NoFit
from collab_utils.rating.design import codes

FEWEST_CHECKED = 3  # runs of each agent
FEWEST_FOR_SLOPE = 10  # grades beyond one for each agent. With fewer, a point of score is taken for a point of grade


def graded_sample(runs: pd.DataFrame, checked: str, chances: str | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each run's agent, grade and weight (how many runs it stands for). The last two are 0 for the ungraded."""
    (agent, agent_ids), grade = codes(runs, "agent_id"), numbers(runs, checked)
    graded, weight = ~np.isnan(grade), np.zeros(len(runs))
    chance = np.ones(graded.sum()) if chances is None else numbers(runs[graded], chances)
    if (bad := ~((chance > 0) & (chance <= 1))).any():
        row, value = runs.index[graded][bad][0], chance[bad][0]
        raise InputError(
            f"Row {row} of the sessions has {checked}, but its {chances} is {'blank' if np.isnan(value) else value}. "
            "Give its chance of being drawn: above 0, and at most 1."
        )
    count = np.bincount(agent, graded)
    if count.min() < FEWEST_CHECKED:
        raise NoFit(
            f"People graded {int(count.min()) or 'none'} of the sessions of {agent_ids[count.argmin()]}, too few to "
            f"correct for the judges. Have them grade at least {FEWEST_CHECKED} of each agent's, drawn at random."
        )
    weight[graded] = 1 / chance
    return agent, np.nan_to_num(grade), weight * (np.bincount(agent) / np.bincount(agent, weight))[agent]


def corrected_scores(runs: pd.DataFrame, checked: str, chances: str | None) -> np.ndarray:
    """Return each run's predicted grade, plus its weighted error if it was graded. Every run must have a score."""
    agent, grade, weight = graded_sample(runs, checked, chances)
    score, totals = numbers(runs, "score"), np.bincount(agent)

    def agents_mean(values: np.ndarray) -> np.ndarray:
        return (np.bincount(agent, weight * values) / totals)[agent]

    excess, x = grade - score, score - agents_mean(score)
    sampled = x[weight > 0]
    has_slope = len(sampled) - len(totals) >= FEWEST_FOR_SLOPE and np.abs(sampled).max() > 1e-9 * np.ptp(score)
    spread = weight @ x**2 if has_slope else np.inf
    predicted = score + agents_mean(excess) + x * (weight * x @ excess) / spread

    # A regression fits its own sample too well. So each error is taken as it would be had that run been left out.
    leverage = weight / totals[agent] + weight * x**2 / spread
    error = (grade - predicted) / np.maximum(1 - leverage, 0.1)
    return predicted + weight * (error - agents_mean(error))
