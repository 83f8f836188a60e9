"""A table with a column for each agent: which columns those are, and when the numbers are something else."""

import re
from itertools import permutations

import pandas as pd

from collab_utils._errors import InputError, did_you_mean
from collab_utils._files import shown
from collab_utils.study import names
from collab_utils.study.config import Config
from collab_utils.study.findings import listed, quoted
from collab_utils.study.meaning.arms import arm_headers
from collab_utils.study.meaning.measures import as_numbers, is_unbounded, is_worded
from collab_utils.study.meaning.suggestions import ATTRIBUTES, counts_rows, is_remarks
from collab_utils.study.tables import headers
from collab_utils.study.tables.cells import Table
from collab_utils.study.tables.summaries import label_of

_MEASURE = re.compile(
    r"accuracy|speed|time|min(ute)?s|hours|seconds|cost|errors?|bugs|satisfaction|ease|confidence|trust|id|number"
    r"|delta|gap|change|diff(erence)?|rank|average|avg|mean|total|sd|stdev|unnamed|age|years|experience"
)
_OCCASION = re.compile(r"(task|q|question|item|week|day|round|trial|session|rater|judge|grader)\d+")
_PRODUCT = re.compile("claude|copilot|gemini|gpt|codex|cursor|manus|llama|mistral|deepseek|grok|perplexity")


def agent_columns(table: Table, config: Config) -> tuple[list[str], list[str]]:
    """Return the columns that each hold one agent's scores, and those such as SD that hold a statistic of them.

    A table with a row for each session has neither.
    """
    cells = table.cells
    if named := config.agent_columns:
        for name in named:
            if not headers.matching(name, cells):
                problem = f"has no column {quoted(name)}, which is given as an agent's.{did_you_mean(name, cells)}"
                raise InputError(f"{shown(table.path)} {problem}")
        return list(dict.fromkeys(headers.matching(name, cells)[0] for name in named)), []
    if ("agent_id" in cells) == ("human_id" in cells):
        return [], []

    known = {*ATTRIBUTES, *headers.vocabulary(headers.ROLES, {})}
    known |= {headers.key(name) for name in [*config.clusters, *config.covariates, *config.outcomes]}
    unknown = [name for name in cells if headers.key(name) not in known and not is_remarks(name)]
    answers = {name: cells[name].mask(table.is_mark).dropna() for name in unknown}
    if all(map(is_worded, answers.values())):
        answers = {name: pd.Series("1", text.index, "str") for name, text in answers.items()}
    numbers = {name: as_numbers(text).dropna() for name, text in answers.items()}
    # Mostly numbers will do, so that a slip in one cell is reported and does not hide an agent.
    numeric = [name for name in answers if 0 < len(answers[name]) <= 2 * len(numbers[name])]
    statistics = {name: label.kinds for name in answers if (label := label_of(name)) and not label.rest}
    agents = [name for name in numeric if name not in statistics]
    words = [n for n in answers if len(answers[n]) and n not in (*numeric, *statistics)]
    if len(agents) < 2:
        return [], []

    doubt = _why_not_agents(table, {name: numbers[name] for name in agents}, config)
    if "agent_id" in cells or _holds_products(cells["human_id"], agents):
        if doubt or words or "score" in cells:
            return [], []
        if all(_PRODUCT.search(name.lower()) for name in agents):
            raise InputError(f"{shown(table.path)} has a column for each agent.\nWrite Person over the people's names.")
        raise InputError(
            f"{shown(table.path)} seems to have a row for each agent, and a column for each person.\n"
            "Turn it round: copy it, paste it transposed into a new sheet, and write Person in the top left cell."
        )
    # Other text may be the agents' names under a header that we do not know, and the numbers anything at all.
    repeats = cells.drop_duplicates().filter(["human_id", "task_id", "started_at"]).duplicated().any()
    if doubt or words or repeats or "score" in cells:
        raise _question(table, arm_headers(table, config) or (words if repeats else []), words, agents, doubt)
    spare = [name for name in cells if name not in (*agents, *headers.ROLES) and as_numbers(cells[name]).notna().any()]
    others = f", and not {listed(spare)}" if spare else ""
    table.guess(
        f"read {listed(agents, 30)} as agents, each with a column of scores{others}.",
        f"If that is wrong, list the agents, as in {table.findings.setting('agent_columns', agents[:2])}.",
    )
    return agents, [n for n in numeric if n in statistics and not statistics[n] & {"mean", "median", "sum"}]


def _question(table: Table, arms: list[str], words: list[str], numeric: list[str], doubt: str) -> InputError:
    setting, choice = table.findings.setting, {"agent_id": arms[0] if len(arms) == 1 else "its header"}
    if "score" not in table.cells:
        choice["score"] = next(name for name in numeric if name not in arms[:1]) if len(arms) == 1 else "its header"
    return InputError(
        f"{shown(table.path)} has no column agent_id. Its other columns are {listed([*words, *numeric], 30)}{doubt}.\n"
        f"If one is the agent or arm and another the score, name them, as in {setting('columns', choice)}. "
        f"If each agent has a column of scores, list those, as in {setting('agent_columns', numeric)}."
    )


def _why_not_agents(table: Table, numbers: dict[str, pd.Series], config: Config) -> str:
    """Return a clause if the columns do not look like one measure under several agents, or else nothing."""
    measures = {frozenset(filter(_MEASURE.fullmatch, names.words(name))) for name in numbers}
    if len(measures) > 1 or all(_OCCASION.fullmatch(headers.key(name)) for name in numbers):
        return ", which are not named as agents are"
    stated = "score_range" in config.model_fields_set or is_unbounded(config)
    arms = arm_headers(table, config)
    for (name, low), (other, high) in permutations(list(numbers.items())[:50], 2):
        is_code = low.nunique() == 2 < high.nunique() and set(low) <= ({0, 1, 2} if name in arms else {0, 1})
        on_less = any(low.max() <= top < high.min() for top in (1, 10, 100)) and 4 * low.median() <= high.median()
        is_rating = high.max() <= 10 and not (low % 1).any()
        if is_code or counts_rows(low) or (on_less and not is_rating and not stated):
            return f", and {quoted(name)} is on another scale than {quoted(other)}"
    if derived := _derived(pd.DataFrame(numbers).head(100).dropna().iloc[:, :12]):
        return f", and {quoted(derived)} is worked out from the others"
    return ""


def _derived(numbers: pd.DataFrame) -> str | None:
    """Return a column that is the others' mean or sum, or the difference of two. A few ratings may be so by chance."""
    if numbers.shape[1] < 3 or len(numbers) < (3 if numbers.max(axis=None) > 10 else 6):
        return None
    for name in reversed(numbers.columns):
        rest = numbers.drop(columns=name)
        formulas = [rest.mean(axis="columns"), rest.sum(axis="columns")]
        formulas += [rest[a] - rest[b] for a, b in permutations(rest, 2)]
        if numbers[name].nunique() > 2 and any((numbers[name] - each).abs().lt(0.051).all() for each in formulas):
            # With three agents at steady gaps, as in an invented sheet, the middle one is the mean of the others.
            return name if numbers.diff(axis="columns").nunique().max() > 1 else None
    return None


def _holds_products(people: pd.Series, agents: list[str]) -> bool:
    is_product = people.head(100).str.contains(_PRODUCT.pattern, case=False)
    return is_product.mean() > 0.5 and not any(_PRODUCT.search(name.lower()) for name in agents)


def stacked(shared: pd.DataFrame, scores: pd.DataFrame) -> pd.DataFrame:
    """Return a session for each score, row by row, with the row's `shared` cells. The index is still the row."""
    long = scores.rename_axis(columns="agent_id").stack().dropna().rename("score").reset_index("agent_id")
    sessions = shared.loc[long.index].assign(agent_id=long["agent_id"].astype("str").array, score=long["score"].array)
    if "session_id" in sessions:
        sessions["session_id"] = sessions["session_id"].array + "-" + sessions["agent_id"].array
    return sessions
