"""A table with a row for each person and a column for each agent, as a row for each session."""

import pandas as pd

from collab_utils._errors import InputError, did_you_mean
from collab_utils._files import shown
from collab_utils.study import headers
from collab_utils.study.findings import listed, quoted
from collab_utils.study.layout import is_summary
from collab_utils.study.numbers import read_numbers
from collab_utils.study.tables import Table

_ATTRIBUTES = (
    "# age best comment comments count department diff difference duration email experience gender group id index max "
    "min n name no note notes order rank remark remarks role round row session sex team time week winner year years"
)


def agent_columns(table: Table, named: list[str]) -> list[str]:
    """Return the columns that each hold one agent's scores: none, if the table has a row for each session."""
    cells = table.cells
    if named:
        for name in named:
            if not headers.matching(name, cells):
                problem = f"has no column {quoted(name)}, which is given as an agent's.{did_you_mean(name, cells)}"
                raise InputError(f"{shown(table.path)} {problem}")
        return list(dict.fromkeys(headers.matching(name, cells)[0] for name in named))
    if "agent_id" in cells or "human_id" not in cells:
        return []

    known = {*_ATTRIBUTES.split(), *headers.vocabulary(headers.ROLES, {})}
    others = [name for name in cells if headers.key(name) not in known and cells[name].notna().any()]
    others = [name for name in others if not is_summary(name)]
    # Mostly numbers will do, so that a slip in one cell is reported and does not hide an agent.
    numeric = [name for name in others if 2 * read_numbers(cells[name]).either.count() >= cells[name].count()]
    if len(numeric) < 2:
        return []
    # Other text may be the agents' names under a header that we do not know, and the numbers anything at all.
    if numeric != others or "score" in cells or cells.filter(["human_id", "task_id", "started_at"]).duplicated().any():
        setting = table.findings.setting
        raise InputError(
            f"{shown(table.path)} has no column agent_id. Its other columns are {listed(others, 30)}.\n"
            f"If one names the agent, give {setting('columns', {'agent_id': 'its header'})}. "
            f"If each agent has a column of scores, give {setting('agent_columns', numeric[:10])}."
        )
    table.note(
        f"read {listed(numeric, 30)} as agents, each with a column of scores. "
        f"If one is not, list those that are, as in {table.findings.setting('agent_columns', numeric[:2])}."
    )
    return numeric


def doubt_last_row(table: Table, scores: pd.DataFrame) -> None:
    """A row of means can go by any label, and would count as one more person who agrees with all the others."""
    if (
        len(scores) > 3
        and ((scores.iloc[:-1].mean() - (last := scores.iloc[-1])).abs() < 0.051).all()
        and any(last % 1)
    ):
        table.note(f"row {last.name} holds the means of the rows above it. If it is not a person's, delete it.")


def stacked(shared: pd.DataFrame, scores: pd.DataFrame) -> pd.DataFrame:
    """Return a session for each score, row by row, with the row's `shared` cells. The index is still the row."""
    long = scores.rename_axis(columns="agent_id").stack().dropna().rename("score").reset_index("agent_id")
    sessions = shared.loc[long.index].assign(agent_id=long["agent_id"].astype("str").array, score=long["score"].array)
    if "session_id" in sessions:
        sessions["session_id"] = sessions["session_id"].array + "-" + sessions["agent_id"].array
    return sessions
