"""What a reader should know of a claim that stands: where it reverses, and what the analyst's choices did to it."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from collab_utils.rating._claims import spare
from collab_utils.rating._claims.causes import Case, Refit, check, weight_table

MOST_LEVELS = 8  # of a column within which an effect may reverse
FEWEST_PEOPLE = 5  # in each arm of such a level


@check(
    "reversal",
    rule="not reversed",
    method="a search for subgroups in which the effect reverses",
    objection="that is an average, and it reverses with {subject}",
)
def reversal(case: Case) -> Iterator[Refit]:
    """Look for subgroups in which a gap reverses. The average still holds, so this adds a caveat and fails nothing."""
    claims = case.gaps[case.gaps["claimed"]]
    if claims.empty:
        return
    few = {column: values for column, values in spare.factors(case.spare) if values.nunique() <= MOST_LEVELS}
    subgroups = [(column, *each) for column, values in few.items() for each in _subgroups(case, claims, values)]
    for column, label, members, suspects in subgroups:
        if len(suspects):
            yield Refit(
                f"Only where {column} is {label}",
                case.sessions[members & case.of_arms(suspects)],
                suspects.assign(tasks="these"),  # a level may have few tasks, and a reversal on those is enough
                column,
                family=f"column {column}",
                tried=len(subgroups),
                qualifies=True,
            )


def _subgroups(case: Case, claims: pd.DataFrame, values: pd.Series) -> Iterator[tuple[str, np.ndarray, pd.DataFrame]]:
    """Yield each level that has enough people for some claim, its sessions, and the claims to fit again within it.

    In a large study those are only the claims whose plain means point the other way there.
    """
    design, weights = case.fit.design, weight_table(claims)
    level, labels = pd.factorize(values, sort=True)
    for position, label in enumerate(labels):
        members = level == position
        table = pd.DataFrame({"human": design.human[members], "score": design.score[members]})
        arms = table.groupby(design.agent[members]).agg(people=("human", "nunique"), mean=("score", "mean"))
        arms = arms.reindex(design.agent_ids.get_indexer(weights.columns), fill_value=0).set_axis(weights.columns)
        enough = (weights.eq(0) | (arms["people"] >= FEWEST_PEOPLE)).all(axis=1)
        if enough.any():
            points_away = weights @ arms["mean"] * claims["estimate"] < 0
            suspects = claims[enough & points_away] if case.is_large else claims[enough]
            yield f"{label:g}" if isinstance(label, float) else str(label), members, suspects


@check("covariates", rule="decides nothing", method="a refit without the covariates")
def covariates(case: Case) -> Iterator[Refit]:
    """The analyst's own choices may well be right, so they are only shown."""
    if case.fit.arguments["covariates"]:
        yield Refit("Without covariates", case.sessions, case.gaps, changes={"covariates": ()})


@check("selection", rule="decides nothing", method="a refit with the rows that were left out")
def selection(case: Case) -> Iterator[Refit]:
    if case.causes.unselected is not None:
        yield Refit("With the rows that were left out", case.causes.unselected, case.gaps)
