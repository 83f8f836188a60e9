"""Stage 3: survey exports, as a row for each person and a numeric column for each item."""

import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from collab_utils._errors import InputError, did_you_mean
from collab_utils._files import shown
from collab_utils.study.config import Item, Survey
from collab_utils.study.findings import listed, quoted, toml_key, toml_lines
from collab_utils.study.ids import among, fold, look_up
from collab_utils.study.meaning import Intake, because, guess_columns
from collab_utils.study.meaning.attributes import answers, is_numeric
from collab_utils.study.model import inside
from collab_utils.study.surveys.platforms import SIGNS, Platform, recognise
from collab_utils.study.tables import cut, headers, open_grid, tables_in, the_one
from collab_utils.study.tables.cells import Table, possible_orders, read_dates

OCCASIONS = ("session_id", "task_id", "agent_id")  # a survey with one of these is filled in more than once
IDS = ("human_id", *OCCASIONS)
_CUES = {  # words that make a question worth suggesting for a built-in item
    "human_id": r"\b(id|code|name|e-?mail)\b",
    "llm_familiarity": "(llm|language model).*fam|familiar.*(llm|language model)",
    "llm_work_usage": "how often",
    "experience_years": "years",
    "agent_familiarity": "agent.*fam|familiar.*agent",
    "trust": "trust",
    "delegation_comfort": "delegat",
    "role_concern": "concern|worr",
    "feeling": "feel",
}


def read_surveys(intake: Intake, items: dict[str, Item], sessions: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Read the surveys that study.toml names, and any other table in surveys/ under its file's name."""
    named, found, surveys = intake.config.surveys, {}, {}
    with intake.findings.collecting():
        found = tables_in(inside(intake.path, "surveys"))
    claimed = {fold(name) for name in named} | {fold(s.path.stem) for s in named.values() if s.path}
    for name, survey in ({stem: Survey() for stem in found if stem not in claimed} | named).items():
        with intake.findings.collecting():
            if not survey.file and fold(name) not in found:
                raise InputError(
                    f"{shown(intake.path)} has no file for the survey {name}.\n"
                    f"Add surveys/{name}.csv, or give its file under [surveys.{name}] in study.toml."
                )
            file = inside(intake.path, str(survey.path or the_one(found[fold(name)])))
            surveys[name] = _read_survey(intake, name, file, survey, items, sessions)
    return surveys


def _read_survey(
    intake: Intake, name: str, file: Path, survey: Survey, items: dict[str, Item], sessions: pd.DataFrame
) -> pd.DataFrame:
    """Return a row for each human_id and a numeric column for each item."""
    known = headers.vocabulary([*IDS, *items], survey.columns)
    sheet_hint = f'sheet = "its name" under [surveys.{toml_key(name)}] in study.toml'
    grid = open_grid(file, known | SIGNS, intake.findings, survey.sheet, sheet_hint)
    platform, header_rows, header = recognise(grid, known)
    export = cut(file, grid, header_rows[0], intake.findings, header.names)
    export = intake.adopt(export.holding(export.cells[export.cells.index > header_rows[-1]]))

    wording = {
        column: text for column, text in zip(header.names, header.questions, strict=True) if column in export.cells
    }
    if (person := intake.config.columns.get("human_id")) and headers.matching(person, export.cells):
        intake.headers_met.add(person)
        survey = survey.model_copy(update={"columns": {"human_id": person} | survey.columns})
    placed = _place(export, name, survey, wording, platform, items)
    table = export.holding(pd.DataFrame({ours: export.cells[theirs] for ours, theirs in placed.items()}))
    table = _with_people(intake.identify(table), sessions)
    intake.record(table, table.cells, platform.name)

    ids = [placed[role] for role in IDS if role in placed]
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
    keys = table.cells.filter(IDS)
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
    unlisted = [name for name in cells if name not in items and name not in IDS]
    if free_text := [name for name in unlisted if not is_numeric(cells[name])]:
        table.note(f"left out as free text: {listed(free_text, 10)}. To code one, give its labels under [items].")
    names = [name for name in [*items, *unlisted] if name in cells and name not in free_text]
    numbers = pd.DataFrame({name: answers(table, name, items.get(name, Item())) for name in names}, index=cells.index)
    if cells["human_id"].duplicated().any():
        table.note("has several responses from a person, about different sessions, so each item is their mean.")
    return numbers.groupby(cells["human_id"]).mean()


def _place(
    table: Table,
    name: str,
    survey: Survey,
    wording: Mapping[str, str],
    platform: Platform,
    items: Mapping[str, Item],
) -> dict[str, str]:
    """Return the column of each id and item. A column goes by its name, and by its question's `wording`."""
    uses = Counter(wording.values())
    texts = {text: header for header, text in wording.items() if text and uses[text] == 1}
    texts |= {header: header for header in wording}
    section = f"[surveys.{toml_key(name)}.columns]"

    placed = {}
    for ours, theirs in survey.columns.items():
        if len(found := {texts[text] for text in headers.matching(theirs, texts)}) == 1:
            placed[ours] = found.pop()
        else:
            table.findings.problem(
                f"{shown(table.path)} has {'more than one' if found else 'no'} column {quoted(theirs)}, "
                f"which study.toml gives for {ours}.{did_you_mean(theirs, texts)}"
            )

    def free() -> dict[str, str]:
        return {text: h for text, h in texts.items() if h not in placed.values() and not platform.owns(h)}

    def setting(choice: dict[str, str]) -> str:
        return f"{toml_lines(choice)} under {section} in study.toml"

    for item in [item for item in items if item not in survey.columns]:
        if named := headers.candidates(item, free()) or headers.matching(items[item].title or item, free()):
            placed[item] = texts[named[0]]
    placed |= guess_columns(table, ["human_id"] if "human_id" not in survey.columns else [], free(), setting)
    # "Tool" or "Task" may well be a question, so an occasion is known only by a header that ends in "id".
    ids = {text: header for text, header in free().items() if headers.key(text).endswith("id")}
    placed |= guess_columns(table, [role for role in OCCASIONS if role not in survey.columns], ids, setting)

    if unread := {header: wording[header] for text, header in free().items() if text == header}:
        table.note(f"not read, as study.toml names no item for them: {listed(unread, 10)}.")
        table.findings.suggestions.append("\n".join([section, *_suggestions(unread, placed)]))
    if "human_id" not in placed and "session_id" not in placed:
        raise InputError(
            f"{shown(table.path)} has no column human_id. Its columns are {listed(table.cells, 30)}.\n"
            f"Rename one, or give {setting({'human_id': 'its header'})}."
        )
    return placed


def _suggestions(unread: Mapping[str, str], placed: Mapping[str, str]) -> list[str]:
    """Return a line for each unread column: under a built-in item that its wording hints at, or a name of its own."""
    taken = set(placed)
    lines: list[str] = []
    for header, text in unread.items():
        words = " ".join(re.findall(r"[^\W_]+", text[:300].lower()))
        hinted = [item for item, cue in _CUES.items() if re.search(cue, words)]
        options = [*hinted, "_".join(words.split()[-4:])]
        item = next((name for name in options if name and name not in taken), f"item_{len(lines) + 1}")
        taken.add(item)
        lines.append(toml_lines({item: header}) + (f"  # {quoted(text)}" if text != header else ""))
    return lines
