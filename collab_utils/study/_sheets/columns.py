"""Which columns of the sessions hold the person, the arm and the score: stated, plain from a header, or asked.

A proposal goes by a list of headers and by a column's type. It can be simple, since a person confirms it.
"""

import re
from collections.abc import Iterable
from itertools import filterfalse

import pandas as pd

from collab_utils._errors import InputError
from collab_utils._text import phrase
from collab_utils.study._sheets import headings, wide
from collab_utils.study._sheets.arms import possible_controls
from collab_utils.study._sheets.factors import names_the_same_groups, with_combinations
from collab_utils.study._sheets.intake import CORNER, Intake, recognise_columns, renamed, tell_renamed
from collab_utils.study._sheets.measures import holds_numbers
from collab_utils.study.config import Config
from collab_utils.study.findings import listed, quoted
from collab_utils.study.model import SESSIONS
from collab_utils.study.questions import Option, options_of
from collab_utils.study.tables import headers
from collab_utils.study.tables.cells import Table
from collab_utils.study.tables.headers import is_in
from collab_utils.words import joined

QUESTIONS = {
    "human_id": "Which column names the person?",
    "agent_id": "Which column names the agent or arm?",
    "score": "Which column holds the main outcome?",
    "task_id": "Which column names the task?",
}
WIDE = "Each agent has a column of scores"
_OPTIONAL = ("session_id", "started_at", "duration_min")
_PERSON = re.compile(
    r"(subj|pupil|developer|dev|engineer|annotator|rater|reader|writer|translator|player|doctor|physician|learner"
    r"|candidate|prolific|mturk|turker)(id|pid|name|code|number|no|nr)?|(worker|user|participant)hash|uid"
)
_ARM = re.compile(
    r"\b(condition|cond|arm|treatment|treat|treated|group|branch|variant|intervention|interface|method|mode"
    r"|agent|tool|ai|assistant|model|llm|system)( (id|name|type|used|assigned))?$"
)
_MOST_ARMS = 12
_FIRST_ROWS = 200


def place_columns(intake: Intake, table: Table, stated: dict[str, str]) -> tuple[Table, list[str]]:
    """Return the sessions' table with our names for its columns, and those that each hold one agent's scores.

    A column that is not known is left out, and asked for.
    """
    config = intake.config
    placed = dict(stated)
    intake.findings.first_rows = table.cells.head(_FIRST_ROWS)
    agents = wide.stated_agents(table, config, stated)

    def free() -> list[str]:
        return [
            name for name in table.cells if name not in [*placed.values(), *agents] and not is_in(name, config.ignore)
        ]

    if config.factors:
        own = [stated["agent_id"]] if "agent_id" in stated else _arms(table, free(), config)
        table, placed["agent_id"] = with_combinations(intake, table, own[0] if len(own) == 1 else None)
    rules = {} if config.row_per_person else {"human_id": _people}
    rules |= {} if agents else {"agent_id": _arms, "score": _scores}
    rivals = {}  # for each role that must be asked, the columns that known headers offer
    for role, rule in rules.items():
        if role not in placed:
            rivals[role] = rule(table, free(), config)
            if len(rivals[role]) == 1:
                placed[role] = rivals.pop(role)[0]
    if rivals.get("score") == [] and _has_judges(intake):
        del rivals["score"]
    if "human_id" not in rivals and "task_id" not in {*placed, *config.columns} and (task := _task(table, free())):
        placed["task_id"] = task
    if placed.get("score", "") in (placed.get("human_id"), placed.get("agent_id")):
        raise InputError(
            f"{quoted(placed['score'])} cannot hold both the score and an id.\nName another column for one."
        )
    if not agents and not stated and "score" not in placed:
        wide.refuse_if_transposed(table, _results(table, free()))
    if rivals:
        _ask(intake, table, rivals, free())

    tell_renamed(table, placed)
    if agents:
        table.tell(f"read {listed(agents, 30)} as agents, each with a column of scores.")
    placed |= _optional_columns(intake, table, placed, free())
    table = renamed(table, placed, reserved={*SESSIONS, *_OPTIONAL, "measured"}.difference(agents))
    if config.row_per_person and "human_id" not in stated:
        table.cells["human_id"] = "row " + table.cells.index.astype(str)
    return table, agents


def has_a_use(header: str, config: Config) -> bool:
    """Say whether a setting has said what a column is."""
    clusters = [part for name in config.clusters for part in (name, *name.split(":", 1))]
    return is_in(header, [*clusters, *config.covariates, *config.outcomes, *config.factors, *config.before])


def _has_judges(intake: Intake) -> bool:
    """Say whether scores may come from elsewhere than the table."""
    has_work = (intake.path / "sessions").is_dir() or (intake.path / "tasks").is_dir()
    return bool(intake.config.grading.judges) or has_work or "judgements" in intake.files


# Each of these rules returns the columns that known headers offer for one role. The role is plain if there is just one.


def _people(table: Table, free: list[str], config: Config) -> list[str]:
    best = headers.candidates("human_id", free)
    return best and _with_rivals(table, "human_id", best, filter(_may_name_people, free))


def _arms(table: Table, free: list[str], config: Config) -> list[str]:
    if not _scores(table, free, config) and "score" not in config.columns:  # then AI or Treatment may hold scores
        free = [name for name in free if is_in(name, ["agent_id"]) or not holds_numbers(table, name)]
    unused = [name for name in free if not has_a_use(name, config)]
    conditions = list(filter(headings.is_arm, unused))
    best = headers.candidates("agent_id", unused) or conditions or headers.candidates("agent_id", free)
    others = [name for name in unused if headers.candidates("agent_id", [name])]
    return best and _with_rivals(table, "agent_id", best, [*others, *conditions])


def _with_rivals(table: Table, role: str, best: list[str], others: Iterable[str]) -> list[str]:
    """Return the best column and its rivals. One that groups the rows in the same way, as Name may, is no rival."""
    first = best[0]
    cells = table.cells
    if headers.key(first) == headers.key(role):
        return best
    rivals = [
        name
        for name in dict.fromkeys([*best, *others])
        if name != first and cells[name].nunique() > 1 and not names_the_same_groups(cells[first], cells[name])
    ]
    return [first, *rivals] if cells[first].nunique() > 1 else [*rivals, first]


def _scores(table: Table, free: list[str], config: Config) -> list[str]:
    if exact := headers.matching("score", free) or [name for name in free if is_in(headers.bare(name), ["score"])]:
        return exact
    unused = [name for name in free if not has_a_use(name, config)]
    known = headers.candidates("score", unused) or headers.candidates("score", free)
    if not known and not config.grading.judges:
        known = list(filter(headings.is_score, unused))
    named = [name for name in unused if headings.names_a_result(name) and table.cells[name].notna().any()]
    return known and list(dict.fromkeys([*known, *named, *_results(table, unused)]))


def _task(table: Table, free: list[str]) -> str | None:
    """Return the plain task column. One that never repeats, such as AssignmentId, may name something else."""
    found = headers.candidates("task_id", free)
    is_plain = len(found) == 1 and (is_in(found[0], ["task", "task_id"]) or not table.cells[found[0]].is_unique)
    return found[0] if is_plain else None


def _results(table: Table, columns: list[str]) -> list[str]:
    """Return the columns of numbers that may have been measured, with those first whose header says so."""
    numbers = [
        name
        for name in columns
        if name != CORNER
        and not (headings.is_background(name) or wide.statistics_in(name) or headers.candidates("task_id", [name]))
        and holds_numbers(table, name)
    ]
    return sorted(numbers, key=headings.names_a_result, reverse=True)


def _may_name_people(header: str) -> bool:
    return bool(headers.candidates("human_id", [header]) or _PERSON.fullmatch(headers.key(header)))


def may_name_arms(header: str) -> bool:
    return bool(_ARM.search(phrase(header)))


def _ask(intake: Intake, table: Table, rivals: dict[str, list[str]], free: list[str]) -> None:
    """Ask for each role that `rivals` has. Every free column is on offer, and none is proposed for two roles."""
    config = intake.config
    first_rows = intake.findings.first_rows
    sizes = table.cells[free].nunique()
    spare = [
        name for name in free if sizes[name] and not has_a_use(name, config) and not headings.is_date_or_order(name)
    ]

    def worded() -> list[str]:
        return [name for name in spare if not holds_numbers(table, name) and not headings.is_background(name)]

    def ask(fact: str, role: str, evidence: str, likely: list[str], *special: Option) -> None:
        """Offer the likely columns, then the `special` answers, and then the other columns."""
        likely = rivals[role] or likely
        others = [name for name in free if name not in likely and name in first_rows]
        answers = [*column_options(role, first_rows, likely), *special, *column_options(role, first_rows, others)]
        if not answers:
            return table.require(role)
        if likely and likely[0] in spare:
            spare.remove(likely[0])
        return intake.findings.ask(fact, QUESTIONS[role], evidence, *answers)

    if "human_id" in rivals:
        ids = sorted(filter(headings.is_id, spare), key=lambda name: is_in(name, ["id"]))
        names = [name for name in worded() if sizes[name] > min(4, len(table.cells) / 2)]
        likely = [*filter(_may_name_people, spare), *filterfalse(may_name_arms, [*ids, *names])]
        evidence = "Ten rows of one person say less than a row each of ten people."
        ask("person", "human_id", evidence, likely, *options_of("row_per_person"))
    if "agent_id" in rivals:
        few_valued = [name for name in spare if 1 < sizes[name] <= _MOST_ARMS]
        hinted = list(filter(may_name_arms, few_valued))
        labelled = [name for name in worded() if name in few_valued]
        agents = sorted(_results(table, spare), key=spare.index) if "score" in rivals else []
        labels = [set(first_rows[name].dropna()) for name in labelled]
        if not agents and labels and (config.score_labels or set.intersection(*labels)):
            agents = labelled
        by_columns = [Option(f"{WIDE} ({listed(agents, 30)})", {"agent_columns": agents})] if len(agents) > 1 else []
        # A header such as AI may stand over one agent's scores, if another such header or a control's is beside it.
        may_be_agents = set(hinted) <= set(agents) and (len(hinted) != 1 or possible_controls(agents))
        is_wide = by_columns and may_be_agents and not rivals["agent_id"] and not rivals.get("score")
        likely = [] if is_wide else [*hinted, *labelled]
        ask("arm", "agent_id", "The arms are what the study compares.", likely, *by_columns)
        if is_wide:
            return
    if "score" in rivals:
        likely = _results(table, spare) or list(filter(headings.names_a_result, worded()))
        main, *others = rivals["score"] or likely or [""]
        further = list(filter(headings.names_a_result, others))
        settings = {"columns": {"score": main}, "outcomes": {name: {} for name in further}}
        with_further = [Option(f"{main}, and {joined(further)} as a further outcome", settings)] if further else []
        if main or intake.findings.lone:  # a folder's scores may be yet to come
            ask("score", "score", "That is what the agents are compared by.", likely, *with_further)


def column_options(role: str, first_rows: pd.DataFrame, names: Iterable[str]) -> list[Option]:
    """Offer columns for a role, each with its first few values."""
    options = []
    for name in dict.fromkeys(names):
        values = first_rows[name].dropna().unique()
        sample = ", ".join(cell[:20] for cell in values[:3]) + (", …" if len(values) > 3 else "")
        options.append(Option(f"{name} ({quoted(sample)[1:-1]})", {"columns": {role: name}}))
    return options


def _optional_columns(intake: Intake, table: Table, placed: dict[str, str], free: list[str]) -> dict[str, str]:
    def may_number_sessions(header: str) -> bool:
        """A column such as Session often counts each person's own, or names a sitting of many rows."""
        if headers.key(header) in ("session", "run"):
            return table.cells[header].is_unique
        if not intake.findings.lone or table.cells[header].is_unique:
            return True
        ids = table.cells.drop_duplicates()[header]
        return 2 * ids.nunique() > ids.count()

    offered = {name: name for name in free if not headers.candidates("session_id", [name]) or may_number_sessions(name)}
    roles = [role for role in _OPTIONAL if role not in placed and intake.config.columns.get(role) is not False]
    return recognise_columns(table, roles, offered)
