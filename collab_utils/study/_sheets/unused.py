"""The columns that have no role yet. One may name the task, mark pretests, be a confound, or hold classes."""

import re

import numpy as np
import pandas as pd

from collab_utils._text import phrase
from collab_utils.study._sheets import headings
from collab_utils.study._sheets.columns import QUESTIONS, column_options, has_a_use, may_name_arms
from collab_utils.study._sheets.intake import CORNER, Intake
from collab_utils.study._sheets.measures import holds_numbers
from collab_utils.study._sheets.named import Place
from collab_utils.study.config import Config
from collab_utils.study.findings import listed, quoted
from collab_utils.study.ids import one_spelling
from collab_utils.study.questions import LAYOUT, Option, options_of
from collab_utils.study.tables import headers
from collab_utils.study.tables.cells import Table, read_numbers
from collab_utils.study.tables.headers import is_in

_PLAIN, _POSSIBLE = 3, 2  # groups for every agent
_MOST_SESSIONS = 0.8  # the share that must be in a group of several people
_NEARLY_ALL = 0.9  # the share of members who must have their group's agent, since a pupil may change classes
_MOST_PHASES = 12
_BEFORE = re.compile(r"(\d+ )?(pre ?(test|quiz)?|before|baseline|prior|initial|vor|vorher|avant|antes)( .*)?")
_TASK = re.compile(
    r"\b(task|item|question|problem|article|text|doc|document|case|hit|stimulus|ticket|topic|prompt|image|scenario"
    r"|exercise|quiz|test|puzzle|passage) ?(id|name|number|no|nr)?$"
)


def ask_about_unused(intake: Intake, sessions: pd.DataFrame, places: list[Place]) -> list[str]:
    """Ask what these tables' columns are, where that could decide the result. Returns the clusters, stated or plain."""
    config, findings, sheet = intake.config, intake.findings, places[0].table
    clusters = config.clusters
    if findings.is_open(*LAYOUT):
        return clusters
    ids = sessions[["agent_id", "human_id"]].apply(lambda own: pd.factorize(own)[0])
    unused = _unused_columns(config, places)
    groups = {name: ids.assign(group=_labels(place, name).array).dropna() for name, place in unused.items()}
    arms = ids["agent_id"].nunique()

    orders = [name for name in groups if _is_an_order(name, groups[name])]
    confounds = [name for name in groups if name not in orders and _matches_arms(groups[name], arms)]
    others = [name for name in groups if name not in confounds]
    if arms > 1 and not config.states("clusters"):
        levels = {name: groups[name] for name in others if not _holds_amounts(unused[name].table, name, groups[name])}
        clusters = _find_clusters(intake, ids, levels)
    for name in confounds:
        _ask_about_confound(intake, name, groups[name]["group"], clusters)

    own_columns = [name for name in others if name in sheet.cells and name not in orders]
    if not config.states("before"):
        for name in sheet.cells.columns.intersection([*own_columns, "task_id"]):
            _ask_about_pretests(intake, sheet.header(name), sheet.cells[name].dropna().unique().tolist())
    if "task_id" not in {*sheet.cells, *config.columns} and not findings.is_open("before"):
        _ask_about_task(intake, sheet, [name for name in own_columns if _may_name_tasks(sheet, name, groups[name])])
    return clusters


def _unused_columns(config: Config, places: list[Place]) -> dict[str, Place]:
    """Return each such column, with the first table that has it."""
    found: dict[str, Place] = {}
    for place in places:
        for name in place.read.columns.intersection(place.table.cells.columns):
            is_ours = name == CORNER or (name in headers.ROLES and name != "occupation")
            if not (is_ours or has_a_use(name, config) or is_in(name, config.ignore) or headings.is_remarks(name)):
                found.setdefault(name, place)
    return found


def _labels(place: Place, name: str) -> pd.Series:
    """Return each session's label in a column, as a category."""
    text = place.spread(place.table.cells[name])
    distinct = text.drop_duplicates().mask(place.table.is_mark).dropna()
    return text.map(one_spelling(distinct).set_axis(distinct)).astype("category")


def _is_an_order(name: str, rows: pd.DataFrame) -> bool:
    """Say whether a column holds dates or an order: its header says so, and its labels have digits and vary."""
    labels = rows["group"].cat.categories.astype("str")
    return headings.is_date_or_order(name) and labels.str.contains(r"\d").all() and _varies(rows, "group", "human_id")


def _holds_amounts(table: Table, name: str, rows: pd.DataFrame) -> bool:
    """Numbers are levels only if they are whole, no result, and constant within a person."""
    numbers = read_numbers(table.cells[name].drop_duplicates().mask(table.is_mark).dropna()).either
    if numbers.hasnans:
        return False
    return (numbers % 1).any() or headings.names_a_result(name) or _varies(rows, "group", "agent_id", "human_id")


def _varies(rows: pd.DataFrame, column: str, *within: str) -> bool:
    """Say whether a column has several values among rows that agree in these others."""
    return rows.drop_duplicates([column, *within]).duplicated(within).any()


def _matches_arms(rows: pd.DataFrame, arms: int) -> bool:
    is_one_each = 1 < arms == rows["group"].nunique() == rows["agent_id"].nunique() < len(rows)
    return is_one_each and not _varies(rows, "group", "agent_id")


def _ask_about_confound(intake: Intake, name: str, labels: pd.Series, clusters: list[str]) -> None:
    answers = [
        Option("Something else that differed, such as the teacher", {"clusters": [*clusters, name]}),
        Option("Another name for the arm, or a part of it", {"ignore": [*intake.config.ignore, name]}),
    ]
    intake.findings.ask(
        "confound",
        f"What is {quoted(name)}, which has one value for each arm?",
        f"It holds {listed(labels.cat.categories)}. If something else differed, the agents cannot be told from it.",
        *(answers[::-1] if may_name_arms(name) else answers),
    )


def _ask_about_pretests(intake: Intake, name: str, phases: list[str]) -> None:
    early = [each for each in phases[:_MOST_PHASES] if _BEFORE.fullmatch(phrase(each))]
    if 0 < len(early) < len(phases) <= _MOST_PHASES:
        intake.findings.ask(
            "before",
            f"Were the rows with {listed(early)} under {quoted(name)} measured before the AI was used?",
            "Such rows are no sessions. Each person's mean of them is allowed for, as a covariate.",
            Option("Yes", {"before": {name: early}}),
            *options_of("before"),
        )


def _hints_at_tasks(header: str) -> bool:
    return bool(_TASK.search(phrase(header)))


def _may_name_tasks(sheet: Table, name: str, rows: pd.DataFrame) -> bool:
    """A task recurs across people. Unless its header says what it is, it varies within them too, and is no result."""
    if headers.candidates("task_id", [name]):
        return True
    is_result = headings.names_a_result(name) and holds_numbers(sheet, name)
    recurs = _varies(rows, "human_id", "group") and rows["group"].nunique() > 1
    return recurs and not is_result and (_hints_at_tasks(name) or _varies(rows, "group", "human_id"))


def _ask_about_task(intake: Intake, sheet: Table, possible: list[str]) -> None:
    if not possible:
        return
    first_rows, recurring = intake.findings.first_rows, [name for name in possible if not sheet.cells[name].is_unique]
    named = [name for name in recurring if headers.candidates("task_id", [name]) or _hints_at_tasks(name)]
    likely = named or [name for name in recurring if not holds_numbers(sheet, name)]
    taken = [*likely, *map(sheet.header, ("human_id", "agent_id", "score"))]
    others = [name for name in dict.fromkeys([*possible, *first_rows]) if name not in taken and name in first_rows]
    intake.findings.ask(
        "task",
        QUESTIONS["task_id"],
        f"It may be {listed(possible)}. An agent that had the easier tasks must not be credited with them.",
        *column_options("task_id", first_rows, likely),
        *options_of("columns"),
        *column_options("task_id", first_rows, others),
    )


def _find_clusters(intake: Intake, ids: pd.DataFrame, groups: dict[str, pd.DataFrame]) -> list[str]:
    """Return the columns whose groups of people plainly share an agent. Ask about those that may."""
    plain, possible, across_arms, seen = [], [], [], list[pd.DataFrame]()
    for name, rows in groups.items():
        numbers = pd.factorize(rows["group"])[0]
        members = rows.assign(group=numbers).drop_duplicates()
        if (np.bincount(members["group"])[numbers] > 1).sum() < _MOST_SESSIONS * len(ids):
            continue
        if any(map(members.equals, seen)):  # of two columns that agree, the first counts
            continue
        seen.append(members)
        usual = members.groupby(["group", "agent_id"]).size().sort_values().groupby("group").tail(1)
        share = usual.sum() / len(members)  # of the members who have their group's agent
        fewest = usual.groupby("agent_id").size().reindex(ids["agent_id"].unique(), fill_value=0).min()
        if share == 1 and fewest >= _PLAIN:
            plain.append(name)
        elif share >= _NEARLY_ALL and fewest >= _POSSIBLE:
            possible.append(name)
        elif share < 1 < len(usual) and headings.names_groups(name) and members["human_id"].is_unique:
            across_arms.append(name)

    findings, no = intake.findings, Option("These are no groups that worked together", {"clusters": plain})
    evidence = "People who work together tend to score alike, so they are less evidence than as many strangers."
    if plain:
        findings.tell(None, f"{listed(plain)} holds groups of people who share an agent, which are taken as clusters.")
    for name in possible:
        text = f"Does {quoted(name)} hold groups that worked together, such as classes or teams?"
        findings.ask("cluster", text, evidence, Option("Yes", {"clusters": [*plain, name]}), no)
    for name in across_arms:
        findings.ask(
            "cluster",
            f"Under {quoted(name)}, does a label mean the same group in one arm as in another?",
            evidence,
            Option("No: each arm has groups of its own", {"clusters": [*plain, f"agent_id:{name}"]}),
            Option("Yes: each group has people of several arms", {"clusters": [*plain, name]}),
            no,
        )
    return plain
