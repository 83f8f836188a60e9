"""Priors for the paper's rating that fit a study's own scores."""

import pandas as pd

from collab_utils.rating._mixed.calibration import calibrate
from collab_utils.rating._mixed.model import NoFit


def suggest_priors(sessions: pd.DataFrame) -> dict[str, float] | None:
    """Fit the paper's sum of agent, person and noise, and let the data choose the spreads.

    Parameters
    ----------
    sessions
        A row for each session, with agent_id, human_id and score.

    Returns
    -------
    dict or None
        `mu0` is half of the mean score, since two skills make one. `sigma0` is the larger SD of agents or people,
        though never zero, and `beta` is the SD of the noise. None, if the sessions are too few or too alike.

    Examples
    --------
    >>> list(rating.suggest_priors(sessions))
    ['mu0', 'sigma0', 'beta']
    """
    try:
        sd = calibrate(sessions, terms=["human_id"]).variation.set_index("source")["variance"] ** 0.5
    except NoFit:
        return None
    sigma0 = max(sd.get("agent", 0), sd.get("person", 0), sd["noise"] / 10)
    return {"mu0": sessions["score"].mean() / 2, "sigma0": sigma0, "beta": sd["noise"]}
