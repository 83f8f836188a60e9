"""What to do about each agent of a trial, from its effects on all the outcomes."""

import pandas as pd

from collab_utils.words import joined

# In the order in which they head a report.
ADVICE = [
    "use",
    "trade-off",
    "settle first",
    "depends",
    "avoid",
    "fails a check",
    "likely helps",
    "likely harms",
    "unknown",
]


def advice(effects: pd.DataFrame) -> pd.DataFrame:
    """Weigh each agent's effects. One is favoured only if nothing points to a harm.

    Parameters
    ----------
    effects
        The table from `claims`, with one row for each agent and outcome, and that outcome's `title`.

    Returns
    -------
    DataFrame
        A row for each agent, the most useful first. `advice` is "use", "trade-off", "settle first", "depends", "avoid",
        "fails a check", "likely helps", "likely harms" or "unknown". `gains`, `harms` and `unsettled` name outcomes,
        and `objection` and `reverses_with` are the first of its effects'.

    Examples
    --------
    >>> fit = rating.calibrate(sessions)
    >>> effects = rating.effects(fit, "a").reset_index().assign(versus="a", title="quality")
    >>> rating.advice(rating.claims(effects, fit).table)[["agent_id", "advice", "gains"]].values.tolist()
    [['b', 'use', 'quality']]
    """
    table = pd.DataFrame([_weighed(own) for _, own in effects.groupby("agent_id", sort=False)])
    return table.sort_values("advice", key=lambda column: column.map(ADVICE.index), kind="stable", ignore_index=True)


def _weighed(own: pd.DataFrame) -> dict[str, str]:
    is_clear, is_better, is_worse = own["clear"], own["low"] > 0, own["high"] < 0
    gains, harms = own["title"][is_clear & is_better], own["title"][is_clear & is_worse]
    unsettled = own["title"][~is_clear & (own["claimed"] | is_worse)]
    applies = {
        "trade-off": len(gains) and len(harms),
        "settle first": len(gains) and len(unsettled),
        "depends": own["reverses_with"].ne("").any(),
        "use": len(gains),
        "avoid": len(harms),
        "fails a check": own["claimed"].any(),
        "likely helps": is_better.iloc[0] and not is_worse.any(),
        "likely harms": is_worse.iloc[0] and not is_better.any(),
        "unknown": True,
    }
    return {
        "agent_id": own["agent_id"].iloc[0],
        "advice": next(name for name, holds in applies.items() if holds),
        "gains": joined(gains),
        "harms": joined(harms),
        "unsettled": joined(unsettled),
        "objection": next(filter(None, own["objection"]), ""),
        "reverses_with": next(filter(None, own["reverses_with"]), ""),
    }
