"""The columns that have no role yet. One may name the task, mark pretests, be a confound, or hold classes."""

import re

import pandas as pd

from collab_utils._text import phrase
from collab_utils.study._sheets import headings
from collab_utils.study._sheets.columns import QUESTIONS, column_options, has_a_use, may_name_arms
from collab_utils.study._sheets.intake import CORNER, Intake
from collab_utils.study._sheets.measures import holds_numbers
from collab_utils.study._sheets.named import Place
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
_GROUPS = {
    "class",
    "classroom",
    "klasse",
    "classe",
    "team",
    "group",
    "section",
    "squad",
    "crew",
    "cohort",
    "pair",
    "room",
}


def ask_about_unused(intake: Intake, sessions: pd.DataFrame, places: list[Place]) -> list[str]:
    """Ask what these tables' columns are, where that could decide the result. Returns the clusters, stated or plain."""
    config, findings, sheet = intake.config, intake.findings, places[0].table
    if findings.is_open(*LAYOUT):
        return config.clusters
    ids = sessions[["agent_id", "human_id"]].apply(lambda own: pd.factorize(own)[0]).reset_index(drop=True)
    labels = _unused_columns(intake, sessions, places)
    groups = {name: ids.assign(group=own.cat.codes.to_numpy()).query("group >= 0") for name, own in labels.items()}
    arms = ids["agent_id"].nunique()

    orders = [name for name in groups if _is_an_order(name, labels[name]) and _varies_within_people(groups[name])]
    confounds = [name for name, own in groups.items() if name not in orders and _matches_arms(own, arms)]
    others = {name: own for name, own in groups.items() if name not in confounds}
    clusters = config.clusters
    if arms > 1 and not config.states("clusters"):
        numbers = _amounts(places, others)
        clusters = _find_clusters(intake, ids, {name: own for name, own in others.items() if name not in numbers})
    for name in confounds:
        _ask_about_confound(intake, name, labels[name], clusters)

    own_columns = [name for name in others if name in sheet.cells and name not in orders]
    if not config.states("before"):
        for name in sheet.cells.columns.intersection([*own_columns, "task_id"]):
            _ask_about_pretests(intake, sheet.header(name), sheet.cells[name].dropna().unique().tolist())
    if "task_id" not in {*sheet.cells, *config.columns} and not findings.is_open("before"):
        _ask_about_task(intake, sheet, [name for name in own_columns if _may_name_tasks(sheet, name, others[name])])
    return clusters


def _unused_columns(intake: Intake, sessions: pd.DataFrame, places: list[Place]) -> dict[str, pd.Series]:
    """Return each session's label in every such column, as a category."""
    found: dict[str, pd.Series] = {}
    for place in places:
        for name in place.read.columns.intersection(place.table.cells.columns):
            is_ours = name == CORNER or (name in headers.ROLES and name != "occupation") or name in found
            is_known = has_a_use(name, intake.config) or is_in(name, intake.config.ignore) or headings.is_remarks(name)
            if not is_ours and not is_known:
                text = place.spread(place.table.cells[name], sessions)
                distinct = text.dropna().drop_duplicates().mask(place.table.is_mark).dropna()
                found[name] = text.map(one_spelling(distinct).set_axis(distinct)).astype("category")
    return found


def _amounts(places: list[Place], groups: dict[str, pd.DataFrame]) -> set[str]:
    """Return the columns of amounts. Numbers are levels only if whole, no result, and constant within a person."""
    found = set()
    for table, name in ((place.table, name) for place in places for name in groups if name in place.table.cells):
        numbers = read_numbers(table.cells[name].dropna().drop_duplicates()).either
        if numbers.notna().all():
            varies = groups[name].drop_duplicates().duplicated(["agent_id", "human_id"]).any()
            found |= {name} if varies or (numbers % 1).any() or headings.names_a_result(name) else set()
    return found


def _is_an_order(name: str, labels: pd.Series) -> bool:
    """Say whether a column holds dates or an order: its header says so, and every label has a digit."""
    return headings.is_date_or_order(name) and labels.cat.categories.str.contains(r"\d").all()


def _varies_within_people(rows: pd.DataFrame) -> bool:
    return not rows[["human_id", "group"]].drop_duplicates()["human_id"].is_unique


def _matches_arms(rows: pd.DataFrame, arms: int) -> bool:
    if not 1 < arms == rows["group"].nunique() == rows["agent_id"].nunique() < len(rows):
        return False
    return len(rows[["agent_id", "group"]].drop_duplicates()) == arms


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
    recurs = not rows[["human_id", "group"]].drop_duplicates()["group"].is_unique and rows["group"].nunique() > 1
    return recurs and not is_result and (_hints_at_tasks(name) or _varies_within_people(rows))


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


def _names_groups(header: str) -> bool:
    return headings.mentions(header, _GROUPS) and not headings.mentions(header, {"age", "ethnic", "gender", "income"})


def _find_clusters(intake: Intake, ids: pd.DataFrame, groups: dict[str, pd.DataFrame]) -> list[str]:
    """Return the columns whose groups of people plainly share an agent. Ask about those that may."""
    plain, possible, across_arms, seen = [], [], [], list[pd.DataFrame]()
    for name, rows in groups.items():
        members = rows.drop_duplicates()
        if (rows["group"].map(members["group"].value_counts()) > 1).sum() < _MOST_SESSIONS * len(ids):
            continue
        members = members.assign(group=pd.factorize(members["group"])[0])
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
        elif share < 1 < len(usual) and _names_groups(name) and members["human_id"].is_unique:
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
