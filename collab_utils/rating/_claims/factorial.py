"""Main effects and interactions of a factorial design, as contrasts of the calibrated fit.

Each combination of levels is an arm. A term's weights are a product over the factors: of a level less the first level
for each factor in the term, and of an even average over the levels for each other factor. So a main effect is a gap
between marginal means, and an interaction is a gap between gaps.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pandas as pd

from collab_utils.rating._claims.causes import Causes
from collab_utils.rating._claims.checking import claims
from collab_utils.rating._mixed.calibration import Calibrated
from collab_utils.rating._mixed.model import NoFit

_BASELINE = r"(no|none|non|without|off|false|absent|control|baseline|low|lower)\b"
_HIGHEST = r"(high|higher)\b"


def factor_effects(fit: Calibrated, cells: pd.DataFrame, level: float = 0.95, *, weights: bool = False) -> pd.DataFrame:
    """Estimate the main effects and interactions of a factorial design.

    Parameters
    ----------
    fit
        A calibrated fit in which each combination of levels is an agent.
    cells
        A row for each of those agents, indexed by agent_id, with a column of levels for each factor.
    level
        The confidence of the intervals.
    weights
        Whether to add a column of each term's weights on the arms, which `claims` needs.

    Returns
    -------
    DataFrame
        `term` (such as a, b and a:b), `contrast` (which levels are compared), `estimate`, `low`, `high`, `p`, `se` and
        `df`. Each level is set against its factor's first, in the order that `factor_cells` gives.

    Examples
    --------
    >>> skills = {"plain": 50, "hints": 56, "fast": 50, "both": 66}
    >>> trial = rating.simulate(200, 4, skills, 20, human_sd=5, task_sd=5, noise_sd=1).sessions
    >>> cells = pd.DataFrame({"hints": ["no", "yes", "no", "yes"], "fast": ["no", "no", "yes", "yes"]}, list(skills))
    >>> rating.factor_effects(rating.calibrate(trial), cells).set_index("term")["estimate"].round().to_dict()
    {'hints': 11.0, 'fast': 5.0, 'hints:fast': 10.0}
    """
    terms = pd.DataFrame(_terms(fit, cells), columns=["term", "contrast", "weights"])
    found = fit.contrasts(pd.DataFrame(list(terms["weights"]), columns=fit.covariance.index).fillna(0).to_numpy())
    table = terms.assign(**found.columns(level), se=found.se, df=found.df)
    return table if weights else table.drop(columns="weights")


def failed_check(fit: Calibrated, cells: pd.DataFrame, contrast: str, causes: Causes, alpha: float = 0.05) -> str:
    """Put one contrast of `factor_effects` through the checks. `claims` does that for them all, with their tests.

    Parameters
    ----------
    fit, cells
        As in `factor_effects`.
    contrast
        A value of its column `contrast`.
    causes, alpha
        As in `check`.

    Returns
    -------
    str
        The cause of the first check that fails, or "" if the contrast survives them all.
    """
    term = factor_effects(fit, cells, weights=True).query("contrast == @contrast").assign(p=0.0)
    fit = replace(fit, arguments=fit.arguments | {"ignore": [*fit.arguments["ignore"], *cells]})
    return claims(term, fit, causes, alpha=alpha).table["failed_check"].item()


def _terms(fit: Calibrated, cells: pd.DataFrame) -> Iterator[tuple[str, str, dict[str, float]]]:
    """Yield each term, what it compares, and the weights of its arms."""
    cells = cells.loc[fit.covariance.index.intersection(cells.index)]
    levels = {factor: _in_order(cells[factor]) for factor in cells}
    if min(map(len, levels.values())) < 2 or len(cells) != np.prod([len(each) for each in levels.values()]):
        raise NoFit("It takes two levels or more of each factor, and scores for every combination of them.")
    for size in range(1, len(levels) + 1):
        for factors in combinations(levels, size):
            for chosen in product(*(levels[factor][1:] for factor in factors)):
                weights, compared = pd.Series(1.0, cells.index), dict(zip(factors, chosen, strict=True))
                for factor, own in levels.items():
                    if factor in compared:
                        weights *= 1.0 * (cells[factor] == compared[factor]) - (cells[factor] == own[0])
                    else:
                        weights /= len(own)
                names = (f"{factor} {level} against {levels[factor][0]}" for factor, level in compared.items())
                yield ":".join(factors), ", by ".join(names), weights[weights != 0].to_dict()


def factor_cells(sessions: pd.DataFrame, factors: Sequence[str]) -> pd.DataFrame:
    """Find each arm's level of every factor. An arm outside the design has none, and is left out.

    Parameters
    ----------
    sessions
        A row for each session, with agent_id and the factors.
    factors
        The names of the factors' columns.

    Returns
    -------
    DataFrame
        By agent_id, a column of ordered categories for each factor. A baseline such as no, none or low comes first,
        high comes last, and the rest go by the numbers in them, and then by name.

    Examples
    --------
    >>> arms = pd.DataFrame({"agent_id": ["x", "y"], "accuracy": ["high", "low"]})
    >>> rating.factor_cells(arms, ["accuracy"])["accuracy"].cat.categories.tolist()
    ['low', 'high']
    """
    cells = sessions.groupby("agent_id")[list(factors)].first().dropna()
    return cells.apply(lambda levels: pd.Categorical(levels, _in_order(levels), ordered=True))


def _in_order(levels: pd.Series) -> list[str]:
    distinct = pd.Series(levels.unique().tolist())
    names = distinct.astype("str").str.casefold()
    keys = {
        "not a baseline": ~names.str.match(_BASELINE),
        "is highest": names.str.match(_HIGHEST),
        "number": pd.to_numeric(names.str.extract(r"(-?\d*\.?\d+)", expand=False)),
    }
    return distinct[pd.DataFrame(keys | {"name": names}).sort_values([*keys, "name"]).index].tolist()
