"""How well a fit recovers skills that are known."""

import math

import pandas as pd

from collab_utils.rating.fit import Fit


def beside_truth(fit: Fit, truth: pd.DataFrame) -> pd.DataFrame:
    """Set a fit's skills beside those that a simulation put in.

    Parameters
    ----------
    fit
        A fit from `rate` or `calibrate`.
    truth
        kind (agent or human), id and skill, as in `study.truth`.

    Returns
    -------
    DataFrame
        The `true` and the estimated skill, `mu`, `of` the agents and the humans, each centred on zero.

    Examples
    --------
    >>> truth = pd.DataFrame({"kind": "agent", "id": ["a", "b"], "skill": [60, 70]})
    >>> sorted(rating.beside_truth(rating.calibrate(sessions), truth)["true"])
    [-5.0, 5.0]
    """
    found = {}
    for role, ratings in [("agent", fit.agents), ("human", fit.humans)]:
        true = truth[truth["kind"] == role].set_index("id")["skill"]
        both = ratings.set_index(f"{role}_id")[["mu"]].assign(true=true).dropna()
        found[f"{role}s"] = both - both.mean()
    return pd.concat(found, names=["of", "id"]).reset_index()


def recovery(known: pd.DataFrame) -> pd.DataFrame:
    """Say how well known skills were recovered.

    Parameters
    ----------
    known
        What `beside_truth` returned.

    Returns
    -------
    DataFrame
        The correlation and the typical error (rmse), of the agents and of the humans.
    """
    rows = [
        (of, own["mu"].corr(own["true"]) if len(own) > 1 else math.nan, (own["mu"] - own["true"]).std(ddof=0))
        for of, own in known.groupby("of")
    ]
    return pd.DataFrame(rows, columns=["of", "correlation", "rmse"])
