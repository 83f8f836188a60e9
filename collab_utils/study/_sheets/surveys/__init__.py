"""Survey exports, as a row for each person and a numeric column for each item."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import tomli_w

from collab_utils import _text
from collab_utils._errors import InputError, did_you_mean
from collab_utils._files import shown
from collab_utils.study._sheets.attributes import answers, share_of_numbers
from collab_utils.study._sheets.intake import Intake, recognise_columns
from collab_utils.study._sheets.selection import Lookup
from collab_utils.study._sheets.surveys.platforms import (
    EVENT,
    SIGNS,
    Platform,
    columns_like,
    is_marked,
    numbered,
    recognise,
)
from collab_utils.study.config import Item, Survey
from collab_utils.study.findings import Findings, listed, quoted, section
from collab_utils.study.ids import among, fold, fold_all, look_up, rows_among
from collab_utils.study.model import inside
from collab_utils.study.tables import cut, headers, open_grid, tables_in, the_one
from collab_utils.study.tables.cells import Table
from collab_utils.study.tables.dates import possible_orders, read_dates

OCCASIONS = ("session_id", "task_id", "agent_id")  # a survey with one of these is filled in more than once
IDS = ("human_id", *OCCASIONS)
_CUES = {  # words that make a question worth suggesting for a built-in item
    "llm_familiarity": "(llm|language model).*fam|familiar.*(llm|language model)",
    "llm_work_usage": "how often",
    "experience_years": "years",
    "agent_familiarity": "agent.*fam|familiar.*agent",
    "trust": "trust",
    "delegation_comfort": "delegat",
    "role_concern": "concern|worr",
    "feeling": "feel",
}


class Responses(NamedTuple):
    """The responses to one survey that count, still as text."""

    name: str
    table: Table  # the ids and items, under our names
    export: pd.DataFrame  # every column, under its own header
    wording: Mapping[str, str]  # the question of each of those
    named: set[str]  # the items that the settings name
    has_events: bool  # whether a person has a row for each event

    def lookup(self) -> Lookup:
        """Offer every column to `keep` and `drop`, such as an attention check that is no item."""
        ours = self.table.cells
        cells = self.export.loc[ours.index].assign(**ours)
        texts = _by_text(self.wording) | {header: header for header in ours}
        return Lookup(self.name, self.table.holding(cells), texts, _keys(ours.dropna(axis="columns")), is_survey=True)


def _by_text(wording: Mapping[str, str]) -> dict[str, str]:
    """Return each column by its header, and by its question if no other column asks the same."""
    uses = Counter(wording.values())
    by_question = {text: header for header, text in wording.items() if text and uses[text] == 1}
    return by_question | {header: header for header in wording}


def _keys(cells: pd.DataFrame) -> list[str]:
    """Return the ids that join a survey's rows to the sessions."""
    return ["session_id"] if "session_id" in cells else list(cells.filter(IDS))


def open_surveys(intake: Intake, items: dict[str, Item], sessions: pd.DataFrame) -> list[Responses]:
    """Read the surveys that study.toml names, and any other table in surveys/ under its file's name."""
    named, found, surveys = intake.config.surveys, {}, []
    with intake.findings.collecting():
        found = tables_in(inside(intake.path, "surveys"))
    claimed = set(map(fold, named)) | {fold(survey.path.stem) for survey in named.values() if survey.path}
    for name, survey in ({stem: Survey() for stem in found if stem not in claimed} | named).items():
        with intake.findings.collecting():
            if not survey.file and fold(name) not in found:
                raise InputError(
                    f"{shown(intake.path)} has no file for the survey {name}.\n"
                    f"Add surveys/{name}.csv, or give its file under [surveys.{name}] in study.toml."
                )
            file = inside(intake.path, str(survey.path or the_one(found[fold(name)])))
            surveys.append(_open_survey(intake, name, file, survey, items, sessions))
    return surveys


def _open_survey(
    intake: Intake, name: str, file: Path, survey: Survey, items: dict[str, Item], sessions: pd.DataFrame
) -> Responses:
    config, stated = intake.config, survey.columns
    known = headers.vocabulary([*IDS, *items], stated) | SIGNS
    grid = open_grid(file, known, intake.findings, survey.sheet, f'sheet = "its name" under {section("surveys", name)}')
    platform, header_rows, header = recognise(grid, known)
    names = numbered(header.names)
    export = cut(file, grid, header_rows[0], intake.findings, names)
    export = intake.adopt(export.holding(export.cells.drop(header_rows, errors="ignore")), {})
    export = replace(export, more_marks=platform.missing, survey=name)
    cells = export.cells

    wording = {column: text for column, text in zip(names, header.questions, strict=True) if column in cells}
    if (person := config.columns.get("human_id")) and headers.matching(person, cells):
        intake.headers_met.add(person)
        stated = {"human_id": person} | stated
    own = columns_like(platform.own, cells)
    placed = _place(export, stated, wording, own, items, sessions["human_id"])
    table = export.holding(pd.DataFrame({ours: cells[theirs] for ours, theirs in placed.items()}))
    table = _with_people(intake.identify(table), sessions)
    intake.record(table, table.cells, platform.name)

    ids = [placed[role] for role in IDS if role in placed]
    asked = cells.drop(columns=[*ids, *set(own).difference(placed.values())])
    unusable = [(reason, is_marked(cells, columns, mark)) for reason, columns, mark in platform.marks]
    unusable += [("unfinished", asked.isna().all(axis="columns")), ("no_id", table.cells["human_id"].isna())]
    for reason, rows in unusable:
        table = intake.drop(table, rows[table.cells.index], reason, "human_id")
    events = columns_like(EVENT, own)
    table = intake.drop(table, _superseded(table, cells, platform, events), "duplicate", "human_id")
    of_scales = (item for scale in config.scales.values() for item in scale.items)
    return Responses(name, table, cells, wording, {*stated, *config.items, *of_scales}, has_events=bool(events))


def read_survey(
    intake: Intake, responses: Responses, items: dict[str, Item], sessions: pd.DataFrame, left_out: pd.DataFrame
) -> pd.DataFrame:
    """Return a row for each human_id and a numeric column for each item. `left_out` are sessions not analysed."""
    table = responses.table
    if len(left_out):
        keys = _keys(table.cells)
        was, still = (rows_among(table.cells[keys], runs[keys]) for runs in (left_out, sessions))
        table = intake.drop(table, was & ~still, "its sessions are left out", "human_id")
    if sessions["human_id"].notna().any():  # or else the sessions could not be read, and the answers are still checked
        strangers = ~among(table.cells["human_id"], sessions["human_id"])
        table = intake.drop(table, strangers, "no session", "human_id")
    if table.cells.empty and len(responses.export):
        dropped = intake.dropped()
        reasons = dropped.loc[dropped["file"] == intake.findings.label(table.path), "reason"]
        why = ", ".join(f"{reason}: {count:,}" for reason, count in reasons.value_counts().items())
        table.tell(
            f"every row was left out ({why}).",
            "A response counts if it is marked complete, and its person has a session.",
        )

    people = _numbers(table.of_answers(), items, responses.named).groupby(table.cells["human_id"])
    if responses.has_events and _keys(table.cells) == ["human_id"]:
        which = "first" if fold(responses.name) == "pre" else "last"
        if people.count().gt(1).any(axis=None):
            table.tell(
                f"has an item at several events, and each person's {which} answer counts.",
                "To have another, export that event alone.",
            )
        return people.agg(which)
    if not table.cells["human_id"].is_unique:
        table.tell("has several responses from a person, about different sessions, so each item is their mean.")
    return people.mean()


def _with_people(table: Table, sessions: pd.DataFrame) -> Table:
    """Fill in the person where a row gives only the session."""
    if "session_id" not in table.cells:
        return table
    owners = look_up(table.cells["session_id"], sessions["session_id"], sessions["human_id"])
    return table.holding(table.cells.assign(human_id=table.cells.get("human_id", owners).fillna(owners)))


def _superseded(table: Table, export: pd.DataFrame, platform: Platform, events: list[str]) -> pd.Series:
    """Mark all but the latest of a person's responses, or of their responses about one session."""
    keys, occasions = table.cells.filter(IDS).join(export[events]), table.cells.filter(OCCASIONS)
    rivals = keys.duplicated(keep=False)
    if not occasions.empty:  # responses that do not say what they are about may be about different things
        rivals &= occasions.notna().any(axis="columns")
    if not rivals.any():
        return rivals

    stamps = columns_like(platform.finished_at, export)
    text = export[stamps[0]] if stamps else pd.Series(index=export.index, dtype="str")
    orders = [table.date_order] if table.date_order else possible_orders(text)
    if len(orders) > 1 and platform.date_order:
        orders = [platform.date_order]
    groups = keys[rivals].groupby(list(keys), dropna=False).ngroup()
    text = text[groups.index]
    # A response that answers none of our items replaces no other.
    answered = table.cells.drop(columns=list(IDS), errors="ignore").notna().any(axis="columns")

    verdicts = []
    for order in orders:
        times = read_dates(text, order)
        is_unreadable = times.isna() & text.mask(table.is_mark).notna()
        times = times.mask(groups.isin(groups[is_unreadable]))  # the times of its rivals then say nothing either
        turns = groups.to_frame("group").assign(answered=answered, time=times)
        turns = turns.sort_values(["answered", "time"], na_position="first")
        verdicts.append(turns.duplicated("group", keep="last").reindex(keys.index, fill_value=False))
    table.refuse_date_order(text, verdicts[0] != verdicts[-1])  # the order matters only if it changes who is kept
    if times.hasnans:
        people = keys.loc[rivals, "human_id"][times.isna()].unique()
        table.tell("of two responses that no time tells apart, the lower row is kept.", f"See {listed(people)}.")
    return verdicts[0]


def _numbers(table: Table, items: dict[str, Item], asked_for: set[str]) -> pd.DataFrame:
    """Return the answers as numbers. An item that only its header suggested never blocks the study."""
    cells, numbers = table.cells, {}
    unlisted = [name for name in cells.dropna(axis="columns", how="all") if name not in [*items, *IDS]]
    # Among numbers, a stray word is refused.
    if free_text := [name for name in unlisted if share_of_numbers(table, name) < 0.5]:
        table.note(f"left out as free text: {listed(free_text, 10)}. To code one, give its labels under [items].")
    choices = []
    for name, item in (items | dict.fromkeys(unlisted, Item())).items():
        if name not in cells or name in free_text:
            continue
        # On a scale that runs between two numbers, such as years of experience, 2,5 is two and a half.
        if table.may_list_choices(cells[name], may_be_halves=bool(item.range)):
            choices.append(name)
        elif name in asked_for:
            numbers[name] = answers(table, name, item)
        else:
            numbers[name] = table.optional(name, partial(answers, name=name, item=item))
            if cells[name].mask(table.is_mark).count() - numbers[name].count() > max(1, len(cells) / 20):
                table.tell(f"{name} is left out altogether, since its answers seem to be on another scale.")
                del numbers[name]
    if choices:
        remedy = f"If those are decimal commas, give {table.findings.setting('decimal', ',')}."
        table.tell(f"left out, as answers such as 1,3 may list several choices: {listed(choices, 10)}.", remedy)
    return pd.DataFrame(numbers, index=cells.index)


def _place(
    table: Table,
    stated: dict[str, str],
    wording: Mapping[str, str],
    own: list[str],
    items: Mapping[str, Item],
    people: pd.Series,
) -> dict[str, str]:
    """Return the column of each id and item. A column goes by its name, and by its question's `wording`.

    The platform's `own` columns are read only where that is `stated`.
    """
    texts, placed = _by_text(wording), {}
    for ours, theirs in stated.items():
        if len(found := {texts[text] for text in headers.matching(theirs, texts)}) == 1:
            placed[ours] = found.pop()
        else:
            table.findings.problem(
                f"{shown(table.path)} has {'more than one' if found else 'no'} column {quoted(theirs)}, "
                f"which study.toml gives for {ours}.{did_you_mean(theirs, texts)}"
            )

    def free() -> dict[str, str]:
        return {text: header for text, header in texts.items() if header not in placed.values() and header not in own}

    for name, item in items.items():
        if name in stated:
            continue
        if named := headers.candidates(name, free()) or headers.matching(item.title or name, free()):
            placed[name] = texts[named[0]]
    if "human_id" not in stated:
        placed |= recognise_columns(table, ["human_id"], free())
    # "Tool" or "Task" may well be a question, so an occasion is known only by a header that ends in "id".
    ids = {text: header for text, header in free().items() if headers.key(text).endswith("id")}
    placed |= recognise_columns(table, [role for role in OCCASIONS if role not in stated], ids)

    if unread := {header: wording[header] for header in free() if header in wording}:
        table.note(f"not read, as study.toml names no item for them: {listed(unread, 10)}.")
        if suggested := _suggestions(table, unread, placed, items, people):
            table.findings.suggestions.append(
                tomli_w.dumps({"surveys": {table.survey: {"columns": stated | suggested}}})
            )
    if "human_id" not in placed and "session_id" not in placed:
        raise InputError(table.lacks("human_id"))
    return placed


def _suggestions(
    table: Table, unread: Mapping[str, str], placed: Mapping[str, str], items: Mapping[str, Item], people: pd.Series
) -> dict[str, str]:
    """Name each unread column that would read: as the person, as the item that it hints at, or as numbers."""

    def fits(header: str, item: str) -> bool:
        if item == "human_id":
            return among(fold_all(table.cells[header].dropna()), fold_all(people)).mean() >= 0.5
        if table.may_list_choices(table.cells[header]):
            return False
        trial = replace(table, findings=Findings(table.path))
        return answers(trial, header, items.get(item, Item())).notna().any() and not trial.findings.problems

    suggested: dict[str, str] = {}
    for header, text in unread.items():
        words = _text.words(text[:300])
        hinted = [item for item, cue in _CUES.items() if re.search(cue, " ".join(words))]
        for item in ["human_id", *hinted, "_".join(words[-4:]), f"item_{len(suggested) + 1}"]:
            if item not in {"", *OCCASIONS, *placed, *suggested} and fits(header, item):
                suggested[item] = header
                break
    return suggested
