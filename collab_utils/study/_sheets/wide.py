"""A wide table: one with a row for each person, and a column for each agent's scores."""

import pandas as pd

from collab_utils._errors import InputError
from collab_utils._files import shown
from collab_utils._privacy.names import PRODUCTS
from collab_utils.study._sheets import headings
from collab_utils.study._sheets.intake import stated_column
from collab_utils.study._sheets.measures import holds_numbers
from collab_utils.study.config import Config
from collab_utils.study.findings import quoted
from collab_utils.study.tables import headers
from collab_utils.study.tables.cells import Table
from collab_utils.study.tables.summaries import AVERAGES_AND_TOTALS, label_of


def stated_agents(table: Table, config: Config, placed: dict[str, str]) -> list[str]:
    """Return the headers of the columns that the settings give as agents'. `placed` have been given other roles."""
    named = {stated_column(table, name, "as an agent's") for name in config.agent_columns}
    for role, header in placed.items():
        if named and (header in named or role in ("agent_id", "score")):
            raise InputError(
                f"In {shown(table.path)}, {quoted(header)} is given as {role}, and agent_columns are given too.\n"
                "Where each agent has a column of scores, name those columns and no other for the arm or the score."
            )
    return [header for header in table.cells if header in named]


def statistics_in(header: str) -> set[str]:
    """Return the words of a header such as Mean or SD, which names a statistic and nothing else."""
    label = label_of(header)
    return set() if label.has_other_words else label.statistics


def numbered_statistics(table: Table) -> list[str]:
    """Return the columns such as SD. They are not agents, but stored studies gave their cells session numbers."""
    return [
        name
        for name in table.cells
        if statistics_in(name) - AVERAGES_AND_TOTALS - {"sum"}
        and not headings.is_about_the_row(name)
        and holds_numbers(table, name)
    ]


def refuse_if_transposed(table: Table, numbers: list[str]) -> None:
    """Refuse a table that has its agents down the side, and its people over the columns of `numbers`."""
    if len(numbers) < 2 or len(others := table.cells.columns.difference(numbers)) != 1:
        return
    side = table.cells[others[0]]
    product = f"(?i:{'|'.join(PRODUCTS)})(?:[^a-z]|$)"  # as in GPT4o or GeminiPro, but not in Coworker
    down, across = (names.str.contains(product).mean() for names in (side, pd.Series(numbers)))
    if not across and (down > 0.5 or (headers.candidates("agent_id", others) and side.is_unique)):
        raise InputError(
            f"{shown(table.path)} seems to have a row for each agent, and a column for each person.\n"
            "Turn it round: copy it, paste it transposed into a new sheet, and write Person in the top left cell."
        )


def stacked(table: Table, columns: list[str]) -> pd.DataFrame:
    """Return a session for each cell of these columns, row by row. The index is still the row."""
    scores = pd.DataFrame({name: text.mask(table.is_mark) for name, text in table.cells.items() if name in columns})
    long = scores.rename_axis(columns="agent_id").stack().reset_index("agent_id", name="score")
    sessions = table.cells.drop(columns=columns).loc[long.index].assign(**long)
    if "session_id" in sessions:
        sessions["session_id"] += "-" + sessions["agent_id"]
    return sessions
