"""Headers in words, for the Markdown and LaTeX of a table. Its csv keeps the names that code uses."""

import re
from collections.abc import Collection, Mapping

import pandas as pd

from collab_utils.study.outcomes import Outcome
from collab_utils.words import as_title

_WORDS = {
    "agent_id": "Agent",
    "collabskill": "CollabSkill",
    "conservative": "CollabSkill",
    "df": "df",
    "high": "CI high",
    "human_id": "Person",
    "k": "k",
    "low": "CI low",
    "mu": "Mean skill",
    "mu0": "Prior mean",
    "n": "n",
    "other_agent_id": "Other agent",
    "p": "p",
    "p_best": "P(best)",
    "p_better": "P(better)",
    "p_first": "P(first)",
    "p_holm": "p (Holm)",
    "p_signed_rank": "p (signed rank)",
    "pearson": "Pearson's r",
    "pearson_of_length": "r of length alone",
    "r": "r",
    "raw": "Unshrunk",
    "raw_high": "Unshrunk CI high",
    "raw_low": "Unshrunk CI low",
    "session_id": "Session",
    "sigma": "SD of skill",
    "sigma0": "Prior SD",
    "spearman": "Spearman's rho",
    "standardised": "Cohen's d",
    "task_id": "Task",
    "versus": "Against",
    "w": "W",
}
_AMOUNTS = ("estimate", "mean")  # the columns whose header gets the unit

Unit = str | Mapping[str, str] | None


def heading(column: str) -> str:
    """Return a column's name as words. One that is not in snake case is left as it is."""
    if column in _WORDS or not re.fullmatch(r"[a-z][a-z0-9_]*", column):
        return _WORDS.get(column, column)
    return as_title(re.sub(r"^p_rank_?(\d+)$", r"P(rank \1)", column))


def headings(table: pd.DataFrame, unit: Unit, names: Collection[str]) -> list[str]:
    """Return a table's headers as words. The `names` of agents and judges stay as typed."""
    one_unit = _one_unit(table, unit)
    return [
        name if name in names else heading(name) + (f" ({one_unit})" if one_unit and name in _AMOUNTS else "")
        for name in map(str, table.columns)
    ]


def with_outcomes_named(table: pd.DataFrame, unit: Unit, outcomes: Mapping[str, Outcome]) -> pd.DataFrame:
    """Name each outcome once, by its title, and with its unit if the units differ."""
    if list(table.columns).count("outcome") != 1 or not table["outcome"].isin(list(outcomes)).all():
        return table
    titles = {name: outcome.name for name, outcome in outcomes.items()}
    if isinstance(unit, Mapping) and not _one_unit(table, unit):
        titles = {name: _with_unit(title, unit[name]) for name, title in titles.items()}
    return table.assign(outcome=table["outcome"].map(titles).mask(table["outcome"] == table["outcome"].shift(), ""))


def _with_unit(title: str, unit: str) -> str:
    return title if unit.lower() in title.lower() else f"{title} ({unit})"


def _one_unit(table: pd.DataFrame, unit: Unit) -> str | None:
    if not isinstance(unit, Mapping):
        return unit
    units = {unit[name] for name in table["outcome"]}
    return units.pop() if len(units) == 1 else None
