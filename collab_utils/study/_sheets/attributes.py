"""The optional tables, which say more about the tasks, people, sessions and agents that the runs name."""

import re
from operator import methodcaller
from pathlib import Path

import pandas as pd

from collab_utils._errors import InputError
from collab_utils.study._sheets.intake import Intake, renamed
from collab_utils.study._sheets.measures import JOINT, split_label, without_labels
from collab_utils.study._sheets.sessions import read_scores
from collab_utils.study.config import Item
from collab_utils.study.findings import listed, quoted, section
from collab_utils.study.ids import among, fold, look_up, with_ids
from collab_utils.study.outcomes import Outcome
from collab_utils.study.sectors import MAJOR_GROUPS
from collab_utils.study.tables import headers
from collab_utils.study.tables.cells import Table, read_numbers

CHANCES = "sample_chances"  # the table in which `collab sample` records its draws
_YEARS = "%|years?|yrs?"
_EXPLANATION = re.compile(rf"(?<=^[a-z]\d){JOINT}.+")  # what follows the label in "H3: equal partners"


def read_tasks(intake: Intake, file: Path) -> pd.DataFrame:
    table = _keyed(intake, file, "task_id", "occupation", "sector", "source", "onet_code")
    if "onet_code" in table.cells:
        return table.cells.assign(onet_code=table.optional("onet_code", _onet_codes))
    return table.cells


def read_humans(intake: Intake, file: Path, experience: Item) -> pd.DataFrame:
    table = _keyed(intake, file, "human_id", "occupation", "experience_years")
    if "experience_years" in table.cells:
        years = table.optional("experience_years", lambda own: answers(own, "experience_years", experience))
        return table.cells.assign(experience_years=years)
    return table.cells


def read_grades(intake: Intake, file: Path, runs: pd.DataFrame, measure: Outcome) -> pd.DataFrame:
    table = _complete(intake, file, ("session_id", "grader_id"), "score", "drawn_with")
    if "score" not in table.cells:
        table.require("score")
    elif read_numbers(table.cells["score"].dropna()).either.notna().all():  # as `collab sample` asks for them
        measure = measure.model_copy(update={"score_labels": []})
    numbers = {"score": read_scores(intake, table, measure), "drawn_with": _chances(table, "drawn_with")}
    table = table.holding(table.cells.assign(**numbers))
    strangers = ~among(table.cells["session_id"], runs["session_id"])
    return intake.drop(table, strangers, "no such session", "session_id").cells


def read_chances(intake: Intake, file: Path, runs: pd.DataFrame) -> pd.DataFrame:
    """Read the samples' record, as a row for each run that could have been drawn."""
    table = _complete(intake, file, ("session_id", "chance"))
    chances = overall_chances(table).rename("drawn_with").reset_index()
    return chances[among(chances["session_id"], runs["session_id"])]


def overall_chances(record: Table) -> pd.Series:
    """Return each run's chance of being in any sample. A sample that is partly graded counts as a smaller one."""
    missed = 1 - _chances(record, "chance") * _chances(record, "share_graded").fillna(1)
    return 1 - missed.groupby(record.cells["session_id"]).prod()


def _chances(table: Table, column: str) -> pd.Series:
    chances = table.numbers(column, (0, 1))
    table.refuse(
        chances == 0,
        lambda _: f"{column} is 0, yet what was drawn had a chance",
        "Write a number above 0 and at most 1, or leave the cell empty if it is not known.",
    )
    return chances


def read_benchmarks(intake: Intake, file: Path, sessions: pd.DataFrame) -> pd.DataFrame:
    table = _keyed(intake, file, "agent_id")
    table = intake.drop(table, ~among(table.cells["agent_id"], sessions["agent_id"]), "no such agent", "agent_id")
    results = table.cells.drop(columns="agent_id")
    words = [name for name, text in results.items() if text.count() and not read_numbers(text).either.count()]
    if words:
        table.note(f"not read, as they hold no numbers: {listed(words)}.")
    numbers = {name: table.optional(name, methodcaller("numbers", name)) for name in results if name not in words}
    return pd.DataFrame({"agent_id": table.cells["agent_id"], **numbers})


def read_skills(intake: Intake, file: Path, *numbers: str) -> pd.DataFrame:
    """Read a simulation's true skills, or the ratings that came with a release."""
    table = _complete(intake, file, ("kind", "id", *numbers))
    people = table.cells["id"].where(table.cells["kind"] == "human").rename("human_id")
    table = intake.without_withdrawn(table, people)
    people = intake.unify(table, people[table.cells.index])
    intake.record(table, people.to_frame())
    return table.cells.assign(id=people.fillna(table.cells["id"]), **{name: table.numbers(name) for name in numbers})


def joined(tables: list[pd.DataFrame], runs: pd.DataFrame, column: str) -> pd.DataFrame:
    """Return a row for every task or person that is listed or has a run. The first table to fill a cell wins."""
    rows = pd.concat([*tables, runs[[column]].drop_duplicates()])
    return rows.groupby(column, as_index=False).first().astype(rows.dtypes.to_dict())


def _keyed(intake: Intake, file: Path, key: str, *others: str) -> Table:
    """Read a table that has one row for each `key`, which it may well call just "ID"."""
    table = intake.open(file, (key, *others))
    if key not in table.cells:
        if not (plain := headers.matching("id", table.cells)):
            raise InputError(table.lacks(key))
        table = renamed(table, {key: plain[0]})
    table = intake.identify(table)
    table.require(key)
    table.unique(key)
    return table


def _complete(intake: Intake, file: Path, required: tuple[str, ...], *others: str) -> Table:
    """Read a table. A `required` column that it lacks is refused, and added as blanks so that the rest is checked."""
    table = intake.identify(intake.open(file, required + others))
    table.require(*required)
    return table.holding(with_ids(table.cells, *required))


def _onet_codes(table: Table) -> pd.Series:
    """Return the onet_code column in full form. The form and the major group are checked, not the list of codes."""
    typed = table.cells["onet_code"].mask(table.is_mark)
    codes = typed.str.replace("[‐-―−]", "-", regex=True).str.replace(r"^(\d\d-\d{4})$", r"\1.00", regex=True)
    valid = codes.str.fullmatch(r"\d\d-\d{4}\.\d\d") & codes.str[:2].isin(list(MAJOR_GROUPS))
    remedy = "Write one such as 13-2011.00, or leave the cell empty. A spreadsheet keeps it only in a column of text."
    table.refuse_cells(typed, typed.notna() & ~valid, "is not an O*NET-SOC code", remedy)
    return codes


def answers(table: Table, name: str, item: Item) -> pd.Series:
    """Return one item's answers as numbers, whether they were typed as numbers, as labels or as both."""
    table, typed = table.of_answers(), table.cells[name]
    coded = _coded(table, typed, item)
    unknown = coded.notna() & read_numbers(coded, _YEARS).either.isna() & ~table.is_mark(coded)
    its_section = section("items", name)
    scale = f"one of its labels ({listed(item.labels, 11)})" if item.labels else "a number"
    table.refuse_cells(
        typed,
        unknown,
        f"is not {scale}",
        f"Correct the cell, or list your labels from lowest to highest under {its_section}, as labels = [...]. "
        f"Not understood: {listed(typed[unknown].unique(), 11)}.",
    )
    numbers = table.holding(coded.mask(unknown).to_frame(name))
    return numbers.numbers(
        name, item.ends, f", or give your own range under {its_section}", _YEARS, may_hold_codes=True
    )


def share_of_numbers(table: Table, name: str) -> float:
    """Return the share of a column's answers that are numbers: NaN, if it has none."""
    coded = without_labels(table, table.cells[name]).mask(table.is_mark).dropna()
    return read_numbers(coded, _YEARS).either.notna().mean()


def _coded(table: Table, typed: pd.Series, item: Item) -> pd.Series:
    """Return each answer's number as text, and the answer itself where it has no number. A label wins over a number."""
    codes = {_plain(label): str(code) for code, label in enumerate(item.labels or [], start=1)}
    renumbered = set()  # the answers such as "1 - Agree", to whose label the item gives another number

    def code(answer: str) -> str:
        if _plain(answer) in codes:  # the whole label: "Disagree" holds "agree"
            return codes[_plain(answer)]
        number, label = split_label(answer) or ("", "")
        if _plain(label) in codes:
            if codes[_plain(label)] != number:
                renumbered.add(answer)
            return codes[_plain(label)]
        return codes.get(_EXPLANATION.sub("", _plain(answer)), answer)

    distinct = typed.dropna().drop_duplicates()
    coded = look_up(typed, distinct, distinct.map(code))
    numbers = without_labels(table, coded)
    if renumbered:
        is_bare = (coded == typed) & ~typed.map(_plain, na_action="ignore").isin(codes) & ~table.is_mark(numbers)
        table.refuse_cells(
            typed,
            is_bare,
            f"may be numbered as {quoted(min(renumbered))} is",
            "The item's labels are numbered in another way. List them in the order of the file's numbers.",
        )
    return numbers


def _plain(label: str) -> str:
    return fold(label).replace("’", "'").removesuffix(".")
