"""The tables of an export. Each is built from columns named here, so that nothing gets out by being overlooked."""

import re
import secrets
from collections.abc import Callable

import pandas as pd

from collab_utils.study import Study
from collab_utils.study.names import keys, known_as, mentions
from collab_utils.study.sectors import sector_code

Load = Callable[[str], pd.DataFrame]  # a table that a notebook handed over; empty if its step was skipped

_ADDRESS = re.compile(r"\w@[\w-]+\.\w|\b\d{1,3}(\.\d{1,3}){3}\b|[0-9a-f]{1,4}::|([0-9a-f]{1,4}:){7}", re.IGNORECASE)
_PSEUDONYMS = {"session_id": "s", "human_id": "p", "task_id": "t", "grader_id": "g", "work": "w"}
_TOO_EXACT = 100_000  # an answer this large, on no stated scale, may be a phone number or a time


class Mask:
    """Pseudonyms, drawn at random and kept nowhere, so that nobody can compute or look up whose they are."""

    def __init__(self, study: Study) -> None:
        self._people = {key for names in known_as(study).values() for name in names for key in keys(name, "human_id")}
        self._drawn: dict[tuple[str, str], str] = {}
        self._taken: set[str] = set()

    def pseudonym(self, kind: str, id: str) -> str:
        while (kind, id) not in self._drawn:
            if (name := f"{kind}-{secrets.token_hex(4)}") not in self._taken:
                self._taken.add(name)
                self._drawn[kind, id] = name
        return self._drawn[kind, id]

    def reveals(self, text: str) -> bool:
        """Say whether the researcher's own wording names a participant, or holds an email or IP address."""
        return bool(_ADDRESS.search(text) or mentions(text, self._people.__contains__))

    def apply(self, table: pd.DataFrame) -> pd.DataFrame:
        """Replace every id, and sort by the new ones: the order of rows could tell who signed up first."""
        ids = [column for column in table if column in _PSEUDONYMS]
        masked = table.assign(**{column: self._masked(table[column], _PSEUDONYMS[column]) for column in ids})
        if "judge" in table:  # a fine-tuned or local model's name may hold its owner's
            risky = {name: self.pseudonym("judge", name) for name in table["judge"].unique() if self.reveals(name)}
            masked["judge"] = table["judge"].replace(risky)
        return masked.sort_values(ids[:1] or table.columns[0], kind="stable", ignore_index=True)

    def _masked(self, ids: pd.Series, kind: str) -> pd.Series:
        return ids.map(lambda id: self.pseudonym(kind, id), na_action="ignore")


def public_tables(study: Study, load: Load, mask: Mask, panel: list[str]) -> dict[str, pd.DataFrame]:
    """Return each table that has something to say, by its file's name. The `panel` of judges made the scores."""
    scores = load("scores").set_index("session_id")["score"]
    sessions, solo = (runs.assign(score=runs["session_id"].map(scores)) for runs in (study.sessions, study.solo))
    people = study.humans[study.humans["human_id"].isin(sessions["human_id"])]
    judgements = load("judgements").filter(["session_id", "judge", "score", "length", "work"])
    tables = {
        "sessions.csv": _sessions(sessions, load("logs")),
        "solo.csv": solo[["session_id", "agent_id", "task_id", "score"]],
        "tasks.csv": _tasks(study.tasks),
        "humans.csv": people.filter(["human_id", "experience_years"]),
        "grades.csv": study.grades[["session_id", "grader_id", "score"]],
        "benchmarks.csv": study.benchmarks,
        "judgements.csv": judgements.assign(in_panel=judgements["judge"].isin(panel).astype(int)),
        "behaviours.csv": load("behaviour_codes").rename_axis("session_id").reset_index(),
        "details/points.csv": _points(load("judgement_criteria")),
        **{file: _answers(study, name) for name, file in survey_files(study).items()},
    }
    masked = {file: mask.apply(table) for file, table in tables.items() if len(table) and len(table.columns) > 1}
    skills = {
        "truth.csv": study.truth[["kind", "id", "skill"]],
        "released_ratings.csv": study.released_ratings[["kind", "id", "mu", "sigma", "conservative"]],
    }
    return masked | {file: _skills(table, sessions, mask) for file, table in skills.items() if len(table)}


def survey_files(study: Study) -> dict[str, str]:
    """A survey is called after its file, which could be called anything. Only pre and post have a meaning."""
    numbered = enumerate(study.surveys, start=1)
    return {name: f"surveys/{name if name in ('pre', 'post') else f'survey-{n}'}.csv" for n, name in numbered}


def too_exact(study: Study, answers: pd.DataFrame) -> list[str]:
    return [item for item in answers if not study.items[item].ends and answers[item].abs().max() >= _TOO_EXACT]


def _answers(study: Study, name: str) -> pd.DataFrame:
    answers = study.survey(name)
    return answers.drop(columns=too_exact(study, answers)).dropna(how="all").reset_index()


def _sessions(sessions: pd.DataFrame, logs: pd.DataFrame) -> pd.DataFrame:
    """Put in place of times and logs what the analysis takes from them."""
    table = sessions[["session_id", "human_id", "agent_id", "task_id", "score"]]
    if "started_at" in sessions and sessions["started_at"].notna().any():
        table["order"] = sessions["started_at"].groupby(sessions["human_id"]).rank()
    elif "order" in sessions:
        table["order"] = pd.to_numeric(sessions["order"], errors="coerce").groupby(sessions["human_id"]).rank()
    if "user_turns" in sessions:
        table["user_turns"] = pd.to_numeric(sessions["user_turns"], errors="coerce")
    elif len(logs):
        table["user_turns"] = sessions["session_id"].map(logs["turns"])
    return table.dropna(axis="columns", how="all")


def _tasks(tasks: pd.DataFrame) -> pd.DataFrame:
    table = tasks.filter(["task_id", "onet_code"])
    if "sector" in tasks:
        table["sector"] = tasks["sector"].map(sector_code, na_action="ignore")
    return table.dropna(axis="columns", how="all")


def _points(criteria: pd.DataFrame) -> pd.DataFrame:
    """Number the categories and criteria: their wording quotes the task, and the reasons quote the work."""
    if criteria.empty:
        return criteria
    verdicts = criteria.groupby(["session_id", "judge"])
    category = verdicts["category"].transform(lambda names: pd.factorize(names)[0] + 1)
    numbered = criteria.assign(category=category, criterion=verdicts.cumcount() + 1)
    return numbered[["session_id", "judge", "category", "criterion", "points", "max_points"]]


def _skills(table: pd.DataFrame, sessions: pd.DataFrame, mask: Mask) -> pd.DataFrame:
    agents = table[table["kind"].eq("agent") & table["id"].isin(sessions["agent_id"])]
    people = table[table["kind"].eq("human")]
    people = people.assign(id=[mask.pseudonym(_PSEUDONYMS["human_id"], id) for id in people["id"]])
    return pd.concat([agents, people.sort_values("id")], ignore_index=True)
