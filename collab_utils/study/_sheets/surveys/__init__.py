"""Survey exports, as a row for each person and a numeric column for each item."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import pandas as pd
import tomli_w

from collab_utils import _text
from collab_utils._errors import InputError, did_you_mean
from collab_utils._files import shown
from collab_utils.study._sheets.attributes import answers, share_of_numbers
from collab_utils.study._sheets.intake import Intake, recognise_columns
from collab_utils.study._sheets.selection import Lookup
from collab_utils.study._sheets.surveys.platforms import EVENT, SIGNS, Platform, recognise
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


@dataclass(frozen=True)
class Responses:
    """The responses to one survey that count, still as text."""

    name: str
    table: Table  # the ids and items, under our names
    export: Table  # every column, under its own header
    wording: Mapping[str, str]  # the question of each of those
    named: set[str]  # the items that the settings name
    has_events: bool

    def lookup(self) -> Lookup:
        """Offer every column to `keep` and `drop`, such as an attention check that is no item."""
        ours = self.table.cells
        cells = self.export.cells.loc[ours.index].assign(**ours)
        texts = {text: header for header, text in self.wording.items()} | {header: header for header in cells}
        ids = [name for name in IDS if name in ours and ours[name].notna().all()]
        return Lookup(
            self.name, self.export.holding(cells), texts, ["session_id"] if "session_id" in ids else ids, is_survey=True
        )


def open_surveys(intake: Intake, items: dict[str, Item], sessions: pd.DataFrame) -> list[Responses]:
    """Read the surveys that study.toml names, and any other table in surveys/ under its file's name."""
    named, found, surveys = intake.config.surveys, {}, []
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
            surveys.append(_open_survey(intake, name, file, survey, items, sessions))
    return surveys


def _open_survey(
    intake: Intake, name: str, file: Path, survey: Survey, items: dict[str, Item], sessions: pd.DataFrame
) -> Responses:
    known = headers.vocabulary([*IDS, *items], survey.columns)
    sheet_hint = f'sheet = "its name" under {section("surveys", name)}'
    grid = open_grid(file, known | SIGNS, intake.findings, survey.sheet, sheet_hint)
    platform, header_rows, header = recognise(grid, known)
    export = cut(file, grid, header_rows[0], intake.findings, header.names)
    export = intake.adopt(export.holding(export.cells[export.cells.index > header_rows[-1]]), {})
    export = replace(export, more_marks=platform.missing, survey=name)

    wording = {
        column: text for column, text in zip(header.names, header.questions, strict=True) if column in export.cells
    }
    if (person := intake.config.columns.get("human_id")) and headers.matching(person, export.cells):
        intake.headers_met.add(person)
        survey = survey.model_copy(update={"columns": {"human_id": person} | survey.columns})
    placed = _place(export, survey, wording, platform, items, sessions)
    table = export.holding(pd.DataFrame({ours: export.cells[theirs] for ours, theirs in placed.items()}))
    table = _with_people(intake.identify(table), sessions)
    intake.record(table, table.cells, platform.name)

    ids = [placed[role] for role in IDS if role in placed]
    own = [column for column in export.cells if platform.owns(column)]
    asked = export.cells.drop(columns=[*ids, *set(own).difference(placed.values())])
    unusable = platform.flags(export.cells[own])
    unusable["unfinished"] = unusable.get("unfinished", False) | asked.isna().all(axis="columns")
    unusable["no_id"] = table.cells["human_id"].isna()
    for reason, rows in unusable.items():
        table = intake.drop(table, rows[table.cells.index], reason, "human_id")
    events = export.cells[[column for column in own if re.fullmatch(EVENT, headers.key(column))]]
    table = intake.drop(table, _superseded(table, export, platform, events), "duplicate", "human_id")
    of_scales = (item for scale in intake.config.scales.values() for item in scale.items)
    named = {*survey.columns, *intake.config.items, *of_scales}
    return Responses(name, table, export, wording, named, has_events=len(events.columns) > 0)


def read_survey(
    intake: Intake, responses: Responses, items: dict[str, Item], sessions: pd.DataFrame, left_out: pd.DataFrame
) -> pd.DataFrame:
    """Return a row for each human_id and a numeric column for each item. `left_out` are sessions not analysed."""
    table = responses.table
    occasions = [name for name in IDS if name in table.cells]
    occasions = ["session_id"] if "session_id" in occasions else occasions
    if len(left_out):
        was, still = (rows_among(table.cells[occasions], runs[occasions]) for runs in (left_out, sessions))
        table = intake.drop(table, was & ~still, "its sessions are left out", "human_id")
    if sessions["human_id"].notna().any():  # or else the sessions could not be read, and the answers are still checked
        strangers = ~among(table.cells["human_id"], sessions["human_id"])
        table = intake.drop(table, strangers, "no session", "human_id")
    if table.cells.empty and len(responses.export.cells):
        dropped = intake.dropped()
        reasons = dropped.loc[dropped["file"] == intake.findings.label(table.path), "reason"]
        why = ", ".join(f"{reason}: {count:,}" for reason, count in reasons.value_counts().items())
        table.tell(
            f"every row was left out ({why}).",
            "A response counts if it is marked complete, and its person has a session.",
        )
    numbers = _numbers(table.of_answers(), items, responses.named)
    return _by_person(table, numbers, responses.name if responses.has_events else None)


def _with_people(table: Table, sessions: pd.DataFrame) -> Table:
    """Fill in the person where a row gives only the session."""
    if "session_id" not in table.cells:
        return table
    owners = look_up(table.cells["session_id"], sessions["session_id"], sessions["human_id"])
    people = table.cells["human_id"].fillna(owners) if "human_id" in table.cells else owners
    return table.holding(table.cells.assign(human_id=people))


def _superseded(table: Table, export: Table, platform: Platform, events: pd.DataFrame) -> pd.Series:
    """Mark all but the latest of a person's responses, or of their responses about one session."""
    ids = table.cells.filter(IDS)
    keys = ids.join(events)
    rivals = keys.duplicated(keep=False)
    if len(ids.columns) > 1:  # responses that do not say what they are about may be about different things
        rivals &= ids.drop(columns="human_id").notna().any(axis="columns")
    if not rivals.any():
        return rivals

    stamps = [column for column in export.cells if re.fullmatch(platform.finished_at, headers.key(column))]
    text = export.cells[stamps[0]] if stamps else pd.Series(index=export.cells.index, dtype="str")
    orders = [table.date_order] if table.date_order else possible_orders(text)
    if len(orders) > 1 and platform.date_order:
        orders = [platform.date_order]
    # A response that answers none of our items replaces no other.
    answered = table.cells.drop(columns=ids.columns).notna().any(axis="columns")[rivals]
    times = [_comparable_times(table, text[answered.index], keys[rivals], order) for order in orders]

    def all_but_last(time: pd.Series) -> pd.Series:
        turns = pd.DataFrame({"answered": answered, "time": time}).sort_values(
            ["answered", "time"], na_position="first"
        )
        return keys.loc[turns.index].duplicated(keep="last").reindex(keys.index, fill_value=False)

    verdicts = list(map(all_but_last, times))
    table.refuse_date_order(text, verdicts[0] != verdicts[-1])  # the order matters only if it changes who is kept
    if times[0].isna().any():
        people = keys.loc[times[0].index[times[0].isna()], "human_id"].unique()
        table.tell("of two responses that no time tells apart, the lower row is kept.", f"See {listed(people)}.")
    return verdicts[0]


def _comparable_times(table: Table, text: pd.Series, keys: pd.DataFrame, order: str) -> pd.Series:
    """Return the responses' times. If one is unreadable, the others with the same `keys` are blanked too."""
    times = read_dates(text, order)
    is_unplaced = times.isna() & text.notna() & ~table.is_mark(text)
    return times.mask(is_unplaced.groupby([keys[name] for name in keys], dropna=False).transform("any"))


def _numbers(table: Table, items: dict[str, Item], asked_for: set[str]) -> pd.DataFrame:
    """Return the answers. An item that only its header suggested never blocks the study."""
    cells, numbers = table.cells, {}
    unlisted = [name for name in cells if name not in items and name not in IDS]
    # Among the numbers of an item that was asked for, a stray word is refused.
    if free_text := [name for name in unlisted if share_of_numbers(table, name) < (0.5 if name in asked_for else 1)]:
        table.note(f"left out as free text: {listed(free_text, 10)}. To code one, give its labels under [items].")
    numeric = [name for name in [*items, *unlisted] if name in cells and name not in free_text]
    # On a scale that runs between two numbers, such as years of experience, 2,5 is two and a half.
    ranged = [name for name, item in items.items() if item.range]
    if choices := [name for name in numeric if table.may_list_choices(cells[name], may_be_halves=name in ranged)]:
        remedy = f"If those are decimal commas, give {table.findings.setting('decimal', ',')}."
        table.tell(f"left out, as answers such as 1,3 may list several choices: {listed(choices, 10)}.", remedy)
    for name in (name for name in numeric if name not in choices):
        read = partial(answers, name=name, item=items.get(name, Item()))
        numbers[name] = read(table) if name in asked_for else table.optional(name, read)
        if (
            cells[name].mask(table.is_mark).count() - numbers[name].count() > max(1, len(cells) / 20)
            and name not in asked_for
        ):
            table.tell(f"{name} is left out altogether, since its answers seem to be on another scale.")
            del numbers[name]
    return pd.DataFrame(numbers, index=cells.index).drop(
        columns=[n for n in unlisted if cells[n].isna().all()], errors="ignore"
    )


def _by_person(table: Table, numbers: pd.DataFrame, with_events: str | None) -> pd.DataFrame:
    """`with_events` is the survey's name, if its export has a row for each event."""
    people = numbers.groupby(table.cells["human_id"])
    if with_events and len(table.cells.columns.intersection(IDS)) == 1:
        which = "first" if fold(with_events) == "pre" else "last"
        if people.count().gt(1).any(axis=None):
            table.tell(
                f"has an item at several events, and each person's {which} answer counts.",
                "To have another, export that event alone.",
            )
        return people.agg(which)
    if table.cells["human_id"].duplicated().any():
        table.tell("has several responses from a person, about different sessions, so each item is their mean.")
    return people.mean()


def _place(
    table: Table,
    survey: Survey,
    wording: Mapping[str, str],
    platform: Platform,
    items: Mapping[str, Item],
    sessions: pd.DataFrame,
) -> dict[str, str]:
    """Return the column of each id and item. A column goes by its name, and by its question's `wording`."""
    uses = Counter(wording.values())
    texts = {text: header for header, text in wording.items() if text and uses[text] == 1}
    texts |= {header: header for header in wording}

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

    for item in [item for item in items if item not in survey.columns]:
        if named := headers.candidates(item, free()) or headers.matching(items[item].title or item, free()):
            placed[item] = texts[named[0]]
    placed |= recognise_columns(table, ["human_id"] if "human_id" not in survey.columns else [], free())
    # "Tool" or "Task" may well be a question, so an occasion is known only by a header that ends in "id".
    ids = {text: header for text, header in free().items() if headers.key(text).endswith("id")}
    placed |= recognise_columns(table, [role for role in OCCASIONS if role not in survey.columns], ids)

    if unread := {header: wording[header] for text, header in free().items() if text == header}:
        table.note(f"not read, as study.toml names no item for them: {listed(unread, 10)}.")
        if suggested := _suggestions(table, unread, placed, items, sessions["human_id"]):
            columns = {"columns": survey.columns | suggested}
            table.findings.suggestions.append(tomli_w.dumps({"surveys": {table.survey: columns}}))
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
        own = [name for name in ["_".join(words[-4:])] if name and name not in IDS]
        for item in ["human_id", *hinted, *own, f"item_{len(suggested) + 1}"]:
            if item not in {*placed, *suggested} and fits(header, item):
                suggested[item] = header
                break
    return suggested
