"""Results as tables: a verdict, and how well a fit recovers skills that are known."""

import math

import pandas as pd

from collab_utils.rating._claims.decision import Verdict
from collab_utils.rating._mixed.model import NoFit
from collab_utils.rating.fit import Fit


def verdict_table(verdict: Verdict | NoFit, checks: pd.DataFrame | None = None) -> pd.DataFrame:
    """Put a verdict into one row of a table.

    Parameters
    ----------
    verdict
        A verdict, or the `NoFit` that was raised in its place.
    checks
        Further checks, from `check`. A lead that fails one is not decided, and has no chance of being best to quote.

    Returns
    -------
    DataFrame
        `best`, `decided` and `why_not`, and then the details. `why_not` is "too close", "early look", "not linked",
        "only agent" or "failed check", or else the reason that there is no fit.

    Examples
    --------
    >>> rating.verdict_table(rating.verdict(rating.calibrate(sessions))).at[0, "best"]
    'b'
    """
    if isinstance(verdict, NoFit):
        return pd.DataFrame([{"best": "", "decided": False, "why_not": str(verdict)}])
    row = verdict.row()
    if row["decided"] and checks is not None and not checks["holds"].all():
        row |= {"decided": False, "why_not": "failed check", "p_best": math.nan, "more_sessions": math.nan}
    return pd.DataFrame([row])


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
    for kind, ratings in [("agent", fit.agents), ("human", fit.humans)]:
        true = truth[truth["kind"] == kind].set_index("id")["skill"]
        both = ratings.set_index(f"{kind}_id")[["mu"]].assign(true=true).dropna()
        found[f"{kind}s"] = both - both.mean()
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
