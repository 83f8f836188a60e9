"""A factorial design, whose arms are the combinations of some columns of the sessions."""

import pandas as pd

from collab_utils.study._sheets.intake import Intake, stated_column
from collab_utils.study.findings import quoted
from collab_utils.study.ids import label_keys, one_spelling
from collab_utils.study.tables.cells import Table
from collab_utils.words import joined


def with_combinations(intake: Intake, table: Table, arm: str | None) -> tuple[Table, str]:
    """Return the table with one spelling of each level, and the column that holds the arms.

    That is the table's own `arm` column if it names each combination, and else a new one. A row with no factor filled
    in is outside the design, as a control may be, and keeps its own arm.
    """
    columns = [stated_column(table, name, "as a factor") for name in intake.config.factors]
    levels = table.cells[columns].apply(one_spelling)
    is_outside = (levels.isna() | levels.apply(table.is_mark)).all(axis=1) & bool(arm)
    levels = levels.mask(is_outside, axis=0).rename(columns={"agent_id": "agent"})
    first, *others = (f"{name}=" + column for name, column in levels.items())
    arms = first.str.cat(others, sep=", ")
    arms = arms.mask(is_outside, table.cells[arm]) if arm else arms
    intake.findings.plain["factors"] = list(levels)

    cells = table.cells.assign(**levels)
    if arm and arm not in columns and names_the_same_groups(cells[arm], arms):
        return table.holding(cells), arm
    return table.holding(cells.assign(**{joined(levels): arms})), joined(levels)


def refuse_blank_levels(table: Table, factors: list[str]) -> None:
    is_blank = table.cells[factors].isna()
    table.refuse(
        is_blank.any(axis=1) & (~is_blank.all(axis=1) | table.cells["agent_id"].isna()),
        lambda row: f"the factor {quoted(is_blank.loc[row].idxmax())} is empty",
        "Give every factor a level, or leave the row out. Only an arm that a column of arms names may have none.",
    )


def is_combination(arm: str, intake: Intake) -> bool:
    """Say whether an arm got its name here. Such a name is never a typo, nor a word for the control."""
    return any(arm.startswith(f"{factor}=") for factor in intake.findings.plain.get("factors", []))


def names_the_same_groups(a: pd.Series, b: pd.Series) -> bool:
    """Say whether two columns match one to one, in the rows that have both."""
    pairs = pd.DataFrame({"a": a, "b": b}).dropna().drop_duplicates().apply(label_keys).drop_duplicates()
    return pairs["a"].is_unique and pairs["b"].is_unique
