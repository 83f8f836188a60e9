"""Settings to offer for the columns that no header named. Each is offered only if the values bear it out."""

import re

import pandas as pd

from collab_utils.study.config import Config
from collab_utils.study.findings import listed, toml_lines
from collab_utils.study.meaning.measures import as_numbers, is_unbounded
from collab_utils.study.tables import headers
from collab_utils.study.tables.cells import Table
from collab_utils.study.tables.dates import read_dates

_ATTRIBUTES = (
    "# age best count department diff difference duration email experience gender group id index max "
    "min n name no order rank role round row session sex team time week winner year years"
)
ATTRIBUTES = frozenset(_ATTRIBUTES.split())
_MAY_YET_BE = {("human_id", "id"), ("agent_id", "group"), ("score", "time"), ("score", "duration")}
_REMARKS = re.compile(r"(?<![a-z])(notes?|comments?|remarks?|feedback)(?![a-z])")


def is_remarks(header: str) -> bool:
    return bool(_REMARKS.search(header.lower()))


def counts_rows(numbers: pd.Series) -> bool:
    return len(numbers) > 5 and numbers.iloc[0] in (0, 1) and numbers.diff().iloc[1:].eq(1).all()


def suggest_columns(table: Table, config: Config) -> None:
    """Offer a column for each of ours that is missing, such that all the offers can be taken together."""
    cells, chosen, lines = table.cells.head(5000), dict[str, str](), []
    for role in (role for role in ("human_id", "agent_id", "score", "task_id") if role not in table.cells):
        spare = [name for name in cells if name not in (*headers.ROLES, *chosen.values()) and cells[name].notna().any()]
        options = [name for name in spare if _could_be(role, name, cells, table, config)]
        if role != "score":  # there are more people than agents
            options.sort(key=lambda name: cells[name].nunique(), reverse=role == "human_id")
        if options:
            chosen[role] = options.pop(0)
            cells = cells.assign(**{role: cells[chosen[role]]})
            choice = {role: chosen[role]}
            line = table.findings.setting("columns", choice) if table.findings.lone else toml_lines(choice)
            lines.append(f"{line}  # or {listed(options)}" if options else line)
    if lines:
        table.findings.suggestions.append("\n".join(lines if table.findings.lone else ["[columns]", *lines]))


def _could_be(role: str, name: str, cells: pd.DataFrame, table: Table, config: Config) -> bool:
    text = cells[name]
    numbers, is_id = as_numbers(text), bool(re.search(r"(^|[^a-z])(id|Id|ID)$|[a-z]I[dD]$", name))
    if is_remarks(name) or (headers.key(name) in ATTRIBUTES and (role, headers.key(name)) not in _MAY_YET_BE):
        return False
    people = cells["human_id"] if "human_id" in cells else pd.Series(cells.index, cells.index)
    varies = text.groupby(people).nunique().gt(1).any()  # within a person
    if role == "score":
        low, high = config.score_range
        fits = (numbers.between(low, high) | (is_unbounded(config) & numbers.notna()) | table.is_mark(text))[
            text.notna()
        ]
        return (
            "agent_id" in cells
            and fits.all()
            and not is_id
            and not counts_rows(numbers)
            and (varies or people.is_unique)
        )
    if text.isna().any() or (not is_id and (numbers.notna().any() or read_dates(text, "dmy").notna().all())):
        return False
    if role == "human_id":
        return True
    if role == "agent_id":
        return 1 < text.nunique() < len(text) and text.nunique() <= 20
    return varies and "agent_id" in cells and text.nunique() < len(text) and _crosses(text, cells["agent_id"])


def _crosses(tasks: pd.Series, agents: pd.Series) -> bool:
    return agents.groupby(tasks).nunique().gt(1).any()
