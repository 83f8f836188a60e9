"""An agent must not be credited with its users' skill, its easy tasks or its later weeks.

So a gap must stay clear when each thing that goes with the agent is allowed for, and when all of them are at once.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from collab_utils.rating._claims import spare
from collab_utils.rating._claims.causes import Case, Refit, check
from collab_utils.rating._mixed.columns import shares
from collab_utils.words import joined

_CONFOUNDED = "{subject} cannot be told from the agent."


@check(
    "time",
    method="a refit that allows for time or order, where that goes with the agent",
    objection="it hangs on {subject}, since the agents were used at different times",
    without_fit=_CONFOUNDED,
    remedy="have the agents used over the same period, and in either order",
)
def time(case: Case) -> Iterator[Refit]:
    """People improve and work changes, whether or not agents were assigned."""
    for column, values in _uneven_times(case).items():
        yield _allowing_for(case, column, {column: values})


@check(
    "column",
    method="a refit that allows for each unused column that goes with the agent",
    objection="it hangs on {subject}, which was not the same for each agent",
    without_fit=_CONFOUNDED,
    remedy="use each agent with every level of {subject}, unless that is known only after the work and can be ignored",
)
def column(case: Case) -> Iterator[Refit]:
    """People choose an agent by the work in hand. Where agents were assigned, such a column is their result."""
    for name, values in _uneven_factors(case).items():
        yield _allowing_for(case, name, {name: values})


@check(
    "tasks",
    method="a refit within tasks, where those go with the agent",
    objection="it hangs on the tasks, since the agents were used for different ones",
    without_fit="Too few tasks were done with both.",
    remedy="use the agents on the same tasks",
)
def tasks(case: Case) -> Iterator[Refit]:
    """A random effect for the task takes out only part of its ease."""
    if _has_uneven_tasks(case):
        yield _allowing_for(case, "the tasks", {}, ["task_id"])._replace(name="Within tasks")


@check(
    "people",
    method="a refit within people",
    source=("Mundlak", 1978, "On the pooling of time series and cross section data. Econometrica, 46, 69-85."),
    objection="it is an association: the gap may be the people's, and not the agents'",
    without_fit="Too few people worked both ways to compare them with themselves.",
    remedy="have more people work both ways, or assign the agents at random and say so",
)
def people(case: Case) -> Iterator[Refit]:
    """A random effect for the person takes out only part of their skill. A gap to the control that fails
    here is still claimed, but as an association.
    """
    if _has_uneven_people(case):
        refit = _allowing_for(case, "the people", {}, ["human_id"])
        yield refit._replace(name="Within people", qualifies=refit.gaps["is_effect"])


@check(
    "together",
    method="a refit that allows for all those at once",
    objection="it hangs on {subject} together",
    remedy="assign the agents at random",
)
def together(case: Case) -> Iterator[Refit]:
    """Each of two causes could keep a gap clear while the other is allowed for."""
    columns, within = _uneven_times(case) | _uneven_factors(case), {}
    if _has_uneven_tasks(case):
        within["the tasks"] = "task_id"
    if (columns or within) and _has_uneven_people(case) and not case.gaps["is_effect"].all():
        within["the people"] = "human_id"
    if len(columns) + len(within) > 1:
        yield _allowing_for(case, joined([*columns, *within]), columns, list(within.values()))


def _suspects(case: Case) -> pd.DataFrame:
    """Return the gaps whose intervals leave out zero. A reader would take those for real, claimed or not.

    A reader will act on the lead of the best pick too, if it is likelier than not by three to one.
    """
    return case.gaps[case.gaps["p"] < np.where(case.gaps["is_pick"], 0.5, case.thresholds.alpha)]


def _was_chosen(case: Case) -> bool:
    return not case.fit.arguments["assigned"] and not _suspects(case).empty


def _allowing_for(case: Case, subject: str, columns: dict[str, pd.Series], within: Sequence[str] = ()) -> Refit:
    sessions = case.sessions.assign(**{name: values.array for name, values in columns.items()})
    given = case.fit.arguments
    changes = {"covariates": [*given["covariates"], *columns], "within": [*given["within"], *within]}
    return Refit(f"Allowing for {subject}", sessions, _suspects(case), subject, changes)


def _unmodelled(case: Case) -> pd.DataFrame:
    arguments = case.fit.arguments
    return case.spare.drop(columns=[*arguments["covariates"], *arguments["clusters"]], errors="ignore")


def _uneven_times(case: Case) -> dict[str, pd.Series]:
    """People start on different days, so a date counts both as it is and as the order of each person's sessions."""
    if _suspects(case).empty:
        return {}
    uneven = {}
    for name, values in spare.times(_unmodelled(case)):
        if _goes_with_agent(case, values):
            uneven[name] = values
        if values.dtype == float:
            order = values.groupby(case.fit.design.human).rank()
            adds_to_date = _goes_with_agent(case, order) and order.corr(values) < 0.99
            uneven |= {f"each person's order by {name}": order} if adds_to_date else {}
    return uneven


def _uneven_factors(case: Case) -> dict[str, pd.Series]:
    """A blank is a level of its own, so that no session is lost."""
    columns = spare.factors(_unmodelled(case)) if _was_chosen(case) else ()
    coded = {name: values.cat.codes.astype("category") for name, values in columns}
    return {name: values for name, values in coded.items() if _goes_with_agent(case, values)}


def _has_uneven_tasks(case: Case) -> bool:
    return _was_chosen(case) and _goes_with_agent(case, pd.Series(case.fit.design.task, dtype="category"))


def _has_uneven_people(case: Case) -> bool:
    """Where everyone used the agents in the same shares, the gaps are within people already."""
    if not _was_chosen(case):
        return False
    used = shares(case.fit.design, "human_id")
    return bool((used.max(axis=0) - used.min(axis=0)).max() > 1e-9)


def _goes_with_agent(case: Case, values: pd.Series) -> bool:
    """Make Pearson's chi-squared test of a factor, or Kruskal and Wallis's of numbers. A trait counts once a person."""
    design = case.fit.design
    table = pd.DataFrame({"human": design.human, "agent": design.agent, "value": values.array}).dropna()
    if table.groupby("human")["value"].nunique().max() == 1:
        table = table.drop_duplicates()
    agents, levels = table["agent"].nunique(), table["value"].nunique()
    if min(agents, levels) < 2:
        return False
    if values.dtype == float:
        ranks = table["value"].rank()
        explained = ranks.groupby(table["agent"]).transform("mean").var() / ranks.var()
        p = chdtrc(agents - 1, (len(table) - 1) * explained)
    else:
        cell, row, col = (table.groupby(by).transform("size") for by in (["agent", "value"], "agent", "value"))
        p = chdtrc((agents - 1) * (levels - 1), len(table) * (np.sum(cell / row / col) - 1))
    return bool(p < case.thresholds.goes_with)
