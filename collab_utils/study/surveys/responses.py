"""Read one survey file: keep the responses that count, and turn them into numbers."""

import re
from pathlib import Path

import pandas as pd

from collab_utils.study import headers
from collab_utils.study.config import Item, Survey
from collab_utils.study.dates import possible_orders, read_dates
from collab_utils.study.findings import listed, toml_key
from collab_utils.study.ids import among, look_up
from collab_utils.study.reader import Intake, because
from collab_utils.study.surveys import platforms, questions
from collab_utils.study.surveys.answers import answers, is_numeric
from collab_utils.study.surveys.platforms import Platform
from collab_utils.study.tables import Table, cut, open_grid


def read_survey(
    intake: Intake, name: str, file: Path, survey: Survey, items: dict[str, Item], sessions: pd.DataFrame
) -> pd.DataFrame:
    """Return a row for each human_id and a numeric column for each item."""
    known = headers.vocabulary([*questions.IDS, *items], survey.columns)
    sheet_hint = f'sheet = "its name" under [surveys.{toml_key(name)}] in study.toml'
    grid = open_grid(file, known | platforms.SIGNS, intake.findings, survey.sheet, sheet_hint)
    platform, header_rows, header = platforms.recognise(grid, known)
    export = cut(file, grid, header_rows[0], intake.findings, header.names)
    export = intake.adopt(export.holding(export.cells[export.cells.index > header_rows[-1]]))

    wording = {
        column: text for column, text in zip(header.names, header.questions, strict=True) if column in export.cells
    }
    if (person := intake.config.columns.get("human_id")) and headers.matching(person, export.cells):
        intake.headers_met.add(person)
        survey = survey.model_copy(update={"columns": {"human_id": person} | survey.columns})
    placed = questions.place(export, name, survey, wording, platform, items)
    table = export.holding(pd.DataFrame({ours: export.cells[theirs] for ours, theirs in placed.items()}))
    table = _with_people(intake.identify(table), sessions)
    intake.record(table, table.cells, platform.name)

    ids = [placed[role] for role in questions.IDS if role in placed]
    own = [column for column in export.cells if platform.owns(column)]
    asked = export.cells.drop(columns=[c for c in {*own, *ids} if c in ids or c not in placed.values()])
    unusable = platform.flags(export.cells[own])
    unusable["unfinished"] = unusable.get("unfinished", False) | asked.isna().all(axis="columns")
    unusable["no_id"] = table.cells["human_id"].isna()
    for reason, rows in unusable.items():
        table = intake.drop(table, because(rows[table.cells.index], reason), "human_id")
    table = intake.drop(table, because(_superseded(table, export, platform), "duplicate"), "human_id")
    if sessions["human_id"].notna().any():  # or else the sessions could not be read, and the answers are still checked
        strangers = ~among(table.cells["human_id"], sessions["human_id"])
        table = intake.drop(table, because(strangers, "no session"), "human_id")
    return _by_person(table, items)


def _with_people(table: Table, sessions: pd.DataFrame) -> Table:
    """Fill in the person where a row gives only the session."""
    if "session_id" not in table.cells:
        return table
    owners = look_up(table.cells["session_id"], sessions["session_id"], sessions["human_id"])
    people = table.cells["human_id"].fillna(owners) if "human_id" in table.cells else owners
    return table.holding(table.cells.assign(human_id=people))


def _superseded(table: Table, export: Table, platform: Platform) -> pd.Series:
    """Mark all but the latest of a person's responses, or of their responses about one session."""
    keys = table.cells.filter(questions.IDS)
    rivals = keys.duplicated(keep=False)
    if len(keys.columns) > 1:  # responses that do not say what they are about may be about different things
        rivals &= keys.drop(columns="human_id").notna().any(axis="columns")
    if not rivals.any():
        return rivals

    stamps = [column for column in export.cells if re.fullmatch(platform.finished_at, headers.key(column))]
    text = export.cells[stamps[0]] if stamps else pd.Series(index=export.cells.index, dtype="str")
    orders = [table.date_order] if table.date_order else possible_orders(text)
    if len(orders) > 1 and platform.date_order:
        orders = [platform.date_order]
    times = [read_dates(text[keys.index[rivals]], order) for order in orders]
    in_turn = [each.sort_values(kind="stable", na_position="first").index for each in times]
    verdicts = [keys.loc[rows].duplicated(keep="last").reindex(keys.index, fill_value=False) for rows in in_turn]
    table.refuse_date_order(text, verdicts[0] != verdicts[-1])  # the order matters only if it changes who is kept
    if times[0].isna().any():
        people = keys.loc[times[0].index[times[0].isna()], "human_id"].unique()
        table.note(f"{listed(people)} answered twice, not always with a time. Where none tells, the lower row is kept.")
    return verdicts[0]


def _by_person(table: Table, items: dict[str, Item]) -> pd.DataFrame:
    cells = table.cells
    unlisted = [name for name in cells if name not in items and name not in questions.IDS]
    if free_text := [name for name in unlisted if not is_numeric(cells[name])]:
        table.note(f"left out as free text: {listed(free_text, 10)}. To code one, give its labels under [items].")
    names = [name for name in [*items, *unlisted] if name in cells and name not in free_text]
    numbers = pd.DataFrame({name: answers(table, name, items.get(name, Item())) for name in names}, index=cells.index)
    if cells["human_id"].duplicated().any():
        table.note("has several responses from a person, about different sessions, so each item is their mean.")
    return numbers.groupby(cells["human_id"]).mean()
