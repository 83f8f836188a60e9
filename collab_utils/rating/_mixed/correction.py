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


def graded_sample(runs: pd.DataFrame, checked: str, chances: str | None) -> pd.DataFrame:
    """Return the runs that people graded, by position. A run's weight is how many of its agent's it stands for."""
    agent, agent_ids = codes(runs, "agent_id")
    sample = pd.DataFrame({"agent": agent, "score": numbers(runs, "score"), "grade": numbers(runs, checked)}).dropna()
    chance = np.ones(len(sample)) if chances is None else numbers(runs.iloc[sample.index], chances)
    if (bad := ~((chance > 0) & (chance <= 1))).any():
        row, value = runs.index[sample.index[bad][0]], chance[bad][0]
        raise InputError(
            f"Row {row} of the sessions has {checked}, but its {chances} is {'blank' if np.isnan(value) else value}. "
            "Give its chance of being drawn: above 0, and at most 1."
        )
    count = np.bincount(sample["agent"], minlength=len(agent_ids))
    if count.min() < FEWEST_CHECKED:
        raise NoFit(
            f"People graded {count.min() or 'none'} of the sessions of {agent_ids[count.argmin()]}, too few to "
            f"correct for the judges. Have them grade at least {FEWEST_CHECKED} of each agent's, drawn at random."
        )
    scale = np.bincount(agent) / np.bincount(sample["agent"], 1 / chance)
    return sample.assign(weight=scale[sample["agent"]] / chance)


def corrected_scores(runs: pd.DataFrame, checked: str, chances: str | None) -> np.ndarray:
    """Return each run's predicted grade, plus its weighted error if it was graded."""
    sample = graded_sample(runs, checked, chances)
    agent, score = codes(runs, "agent_id")[0], numbers(runs, "score")
    own, weight, totals = sample["agent"].to_numpy(), sample["weight"].to_numpy(), np.bincount(agent)

    def agents_mean(values: pd.Series) -> np.ndarray:
        return np.bincount(own, weight * values) / totals

    excess = sample["grade"] - sample["score"]
    centred = score - agents_mean(sample["score"])[agent]
    x = centred[sample.index]
    has_slope = len(sample) - len(totals) >= FEWEST_FOR_SLOPE and np.abs(x).max() > 1e-9 * np.ptp(score)
    spread = weight @ x**2 if has_slope else np.inf
    predicted = score + agents_mean(excess)[agent] + centred * (weight * x @ excess) / spread

    # A regression fits its own sample too well. So each error is taken as it would be had that run been left out.
    leverage = weight / totals[own] + weight * x**2 / spread
    error = (sample["grade"] - predicted[sample.index]) / np.maximum(1 - leverage, 0.1)
    predicted[sample.index] += weight * (error - agents_mean(error)[own])
    return predicted
