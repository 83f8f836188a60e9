"""The optional tables, which say more about the tasks, people, sessions and agents that the runs name."""

from pathlib import Path

import pandas as pd

from collab_utils.study import columns, headers
from collab_utils.study.config import Item
from collab_utils.study.findings import listed
from collab_utils.study.ids import among
from collab_utils.study.numbers import read_numbers
from collab_utils.study.reader import Intake, because
from collab_utils.study.runs import without_placeholders
from collab_utils.study.scores import read_scores
from collab_utils.study.sectors import onet_codes
from collab_utils.study.surveys.answers import answers
from collab_utils.study.tables import Table, read_table


def read_tasks(intake: Intake, file: Path) -> pd.DataFrame:
    table = _keyed(intake, file, "task_id", "occupation", "sector", "source", "onet_code")
    return table.cells.assign(onet_code=onet_codes(table)) if "onet_code" in table.cells else table.cells


def read_humans(intake: Intake, file: Path, experience: Item) -> pd.DataFrame:
    table = _keyed(intake, file, "human_id", "occupation", "experience_years")
    if "experience_years" in table.cells:
        return table.cells.assign(experience_years=answers(table, "experience_years", experience))
    return table.cells


def read_grades(intake: Intake, file: Path, runs: pd.DataFrame) -> pd.DataFrame:
    table = _complete(
        intake.identify(intake.open(file, ("session_id", "grader_id", "score"))), "session_id", "grader_id"
    )
    if "score" not in table.cells:
        table.require("score")
    table = table.holding(table.cells.assign(score=read_scores(table, intake.config)))
    strangers = ~among(table.cells["session_id"], runs["session_id"])
    return intake.drop(table, because(strangers, "no such session"), "session_id").cells


def read_benchmarks(intake: Intake, file: Path, sessions: pd.DataFrame) -> pd.DataFrame:
    table = _keyed(intake, file, "agent_id")
    table = intake.drop(
        table, because(~among(table.cells["agent_id"], sessions["agent_id"]), "no such agent"), "agent_id"
    )
    results = table.holding(table.cells.drop(columns="agent_id").apply(without_placeholders).astype("str"))
    words = [name for name, text in results.cells.items() if text.count() and not read_numbers(text).either.count()]
    if words:
        table.note(f"not read, as they hold no numbers: {listed(words)}.")
    numbers = {name: results.numbers(name) for name in results.cells if name not in words}
    return pd.DataFrame({"agent_id": table.cells["agent_id"], **numbers})


def read_skills(intake: Intake, file: Path, *numbers: str) -> pd.DataFrame:
    """Read a simulation's true skills, or the ratings that came with a release."""
    table = _complete(intake.identify(intake.open(file, ("kind", "id", *numbers))), "kind", "id", *numbers)
    people = table.cells["id"].where(table.cells["kind"] == "human").rename("human_id")
    table = intake.without_withdrawn(table, people)
    people = intake.unify(table, people[table.cells.index])
    intake.record(table, people.to_frame())
    return table.cells.assign(id=people.fillna(table.cells["id"]), **{name: table.numbers(name) for name in numbers})


def read_excluded(intake: Intake, file: Path) -> pd.DataFrame:
    """Read an importer's account of the sessions that it left out."""
    table = read_table(file)
    table.require("file", "row", "reason")
    if "human_id" in table.cells:
        table = intake.without_withdrawn(table, table.cells["human_id"])
    intake.record(table, table.cells.rename(columns={"id": "session_id"}))
    cells = table.cells.reindex(columns=["file", "row", "id", "reason"]).astype("str")
    return cells.assign(row=table.numbers("row").astype("int64"))


def joined(tables: list[pd.DataFrame], runs: pd.DataFrame, column: str) -> pd.DataFrame:
    """Return a row for every task or person that is listed or has a run. The first table to fill a cell stands."""
    rows = pd.concat([*tables, runs[[column]].drop_duplicates()])
    return rows.groupby(column, as_index=False).first().astype(rows.dtypes.to_dict())


def _keyed(intake: Intake, file: Path, key: str, *others: str) -> Table:
    """Read a table that has one row for each `key`, which it may well call just "ID"."""
    table = intake.open(file, (key, *others))
    if key not in table.cells and (plain := headers.matching("id", table.cells)):
        table = columns.renamed(table, {key: plain[0]})
    table = _complete(intake.identify(table), key)
    table.unique(key)
    return table


def _complete(table: Table, *required: str) -> Table:
    """Refuse a table that lacks these columns, and stand blanks in for them so that the rest is still checked."""
    table.require(*required)
    blank = pd.Series(index=table.cells.index, dtype="str")
    return table.holding(table.cells.assign(**{name: blank for name in required if name not in table.cells}))
