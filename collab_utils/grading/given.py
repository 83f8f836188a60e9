"""Judgements and behaviour codes that a study brings as plain tables, as an exported study does."""

import pandas as pd

from collab_utils.study import Study
from collab_utils.study.tables import Table, read_table


def _table(study: Study, name: str, *columns: str) -> Table | None:
    if not (path := study.file(name)).is_file():
        return None
    table = read_table(path)
    table.require(*columns)
    known = table.cells["session_id"].isin(pd.concat([study.sessions["session_id"], study.solo["session_id"]]))
    if not known.all():
        problem = f'there is no session "{table.cells.at[known.idxmin(), "session_id"]}"'
        raise table.fault(known.idxmin(), problem, "Spell it as the sessions table does, or delete the row.")
    if (again := table.cells.duplicated(list(columns))).any():
        raise table.fault(again.idxmax(), f"an earlier row has the same {' and '.join(columns)}", "Delete one.")
    return table


def given_judgements(study: Study) -> pd.DataFrame | None:
    """Return judgements.csv with the columns of `Judged.totals`."""
    if not (table := _table(study, "judgements.csv", "session_id", "judge")):
        return None
    rows, score = table.cells.reindex(columns=["session_id", "judge", "work"]), table.numbers("score", (0, 100))
    work = rows.pop("work").astype("str").fillna(rows["session_id"])
    status = score.notna().map({True: "ok", False: "failed"})
    rest = {"reason": "", "warnings": "", "length": table.numbers("length"), "work": work, "asked": None}
    return rows.assign(score=score, status=status, **rest).reset_index(drop=True)


def given_panel(study: Study) -> list[str]:
    """Return the judges of judgements.csv, but for those whose in_panel is 0."""
    if not (table := _table(study, "judgements.csv", "session_id", "judge")):
        return []
    return table.cells.loc[table.numbers("in_panel", (0, 1)) != 0, "judge"].unique().tolist()


def given_behaviours(study: Study) -> pd.DataFrame | None:
    """Return behaviours.csv: a 0/1 column for each behaviour, by session_id."""
    if not (table := _table(study, "behaviours.csv", "session_id")):
        return None
    codes = {name: table.numbers(name, (0, 1)) for name in table.cells.columns.drop("session_id")}
    table.require(*codes)
    return table.cells[["session_id"]].assign(**codes).set_index("session_id")
