"""excluded.csv: an account of sessions that were left out. What it lists is never counted."""

from pathlib import Path

import pandas as pd

from collab_utils.study._sheets.intake import DROPPED, Intake
from collab_utils.study._sheets.sessions import RunTable
from collab_utils.study.findings import in_rows
from collab_utils.study.ids import fold, fold_all, with_ids
from collab_utils.study.questions import Option
from collab_utils.study.tables import read_table


def read_excluded(intake: Intake, file: Path) -> pd.DataFrame:
    table = read_table(file)
    table.require("file", "row", "reason")
    if "id" not in table.cells:
        table = table.holding(table.cells.rename(columns={"session_id": "id"}))
    if "human_id" in table.cells:
        table = intake.without_withdrawn(table, table.cells["human_id"])
    intake.record(table, table.cells.rename(columns={"id": "session_id"}))
    return table.cells.reindex(columns=list(DROPPED)).assign(row=table.numbers("row"))


def without_excluded(intake: Intake, found: RunTable, excluded: pd.DataFrame) -> tuple[RunTable, pd.DataFrame]:
    """Leave out the runs that are listed, and return the rest of the list: rows that the table does not hold."""
    file = found.table.path
    lines = excluded[excluded["file"].map(lambda name: fold(Path(name).stem)) == fold(file.stem)]
    if lines.empty:
        return found, excluded
    ids = fold_all(found.runs["session_id"])
    listed_ids = fold_all(lines["id"])
    by_id = listed_ids.isin(ids.dropna())
    reasons = ids.map(dict(zip(listed_ids[by_id], lines.loc[by_id, "reason"], strict=True)))
    found = found.without(intake, reasons.notna(), reasons.dropna().to_numpy())

    # Without an id of a session, a row may be meant as it stands now, or as it stood before it was deleted.
    runs = with_ids(found.runs[found.runs.index.isin(excluded["row"])], "human_id")
    is_unnamed = listed_ids.isna() | listed_ids.isin(fold_all(runs["human_id"]))
    by_row = ~by_id & is_unnamed & lines["row"].isin(runs.index)
    dropped = intake.config.drop.get("session_id", [])
    unsure = runs.loc[runs.index.isin(lines.loc[by_row, "row"]), "session_id"]
    if len(unsure := unsure[~fold_all(unsure).isin(map(fold, dropped))]):
        intake.findings.ask(
            "excluded",
            f"Are the rows of {file.name} that excluded.csv lists still to be left out?",
            f"It gives no session's id, and there are sessions in {in_rows(unsure.index.unique())}. "
            "If the rows that it means were deleted already, write their old ids in a column id of excluded.csv.",
            Option("Leave them out", {"drop": {"session_id": [*dropped, *unsure]}}),
        )
    return found, excluded.drop(lines.index[by_id | by_row])


def refuse_other_exclusions(intake: Intake, excluded: pd.DataFrame) -> None:
    """Refuse to exclude a row of the people or of a survey, which would be listed as left out and still count."""
    for name, rows in excluded.groupby("file"):
        source = intake.sources.get(name) or intake.sources.get(f"surveys/{name}")
        if source is None or fold(source.path.stem) in ("sessions", "solo"):
            continue
        owners = rows["row"].map(source.rows["human_id"])
        is_there = owners.notna() & (rows["id"].isna() | (fold_all(rows["id"]) == fold_all(owners)))
        if is_there.any():
            setting = intake.findings.setting("drop", {"human_id": owners[is_there].unique().tolist()})
            intake.findings.problem(
                f"excluded.csv lists {in_rows(rows.loc[is_there, 'row'].tolist())} of {name}, "
                "but it leaves out only sessions and solo runs.\n"
                f"Take those lines out of it. To leave the people out, give {setting}."
            )
