"""A study that has been read and checked, and where its files are, whatever case or Unicode form their names have."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import pandas as pd

from collab_utils._errors import InputError, did_you_mean
from collab_utils._files import is_hidden, shown
from collab_utils.study.config import Config, Item
from collab_utils.study.ids import fold, folder_keys, folder_name
from collab_utils.study.outcomes import Outcome
from collab_utils.study.questions import OpenQuestion

SESSIONS = ("session_id", "human_id", "agent_id", "task_id", "score")


@dataclass(frozen=True)
class Source:
    """A file that was read.

    `rows` has the human_id and session_id of every row, kept or dropped, as the study spells them, and NaN where the
    row has none. It is indexed by row number. A row that holds several agents' scores appears once for each session.
    """

    path: Path
    rows: pd.DataFrame
    sheet: str | None
    platform: str | None  # the survey tool that exported it
    withdrawn: frozenset[int]  # the rows of people who have withdrawn, which `rows` leaves out


@dataclass(frozen=True, repr=False)
class Study:
    """A study that has been read. A table that it lacks is empty, and has its usual columns.

    Attributes
    ----------
    sessions, solo, tasks, humans, grades, benchmarks, truth, released_ratings, chances
        Its tables, with the columns that the study format gives. In `score`, higher is always better. The sessions have
        the values as they were `measured` beside it.
    surveys, items, traits
        Each survey's answers by human_id, each item's scale, and the columns of `humans` that are numbers.
    config
        Its settings, with whatever was plain from the files.
    outcomes
        How "score" and each further outcome is measured.
    read, dropped, notes, guesses
        The rows in each file, the rows that were left out, remarks on the reading, and what was taken as plain.
    questions
        What is still to be answered.
    """

    path: Path  # the folder, or the lone table
    config: Config
    sessions: pd.DataFrame  # session_id, human_id, agent_id, task_id, score, measured, and the file's other columns
    solo: pd.DataFrame  # session_id, agent_id, task_id, score
    tasks: pd.DataFrame  # task_id and attributes
    humans: pd.DataFrame  # human_id and attributes
    grades: pd.DataFrame  # session_id, grader_id, score, drawn_with
    benchmarks: pd.DataFrame  # agent_id and a column for each benchmark
    truth: pd.DataFrame  # kind (agent or human), id, skill: what a simulation put in
    released_ratings: pd.DataFrame  # kind, id, mu, sigma, conservative: what the study's authors computed
    items: dict[str, Item]
    surveys: dict[str, pd.DataFrame]
    read: pd.DataFrame  # file, rows, kept
    dropped: pd.DataFrame  # file, row, id, reason
    notes: list[str]  # assumptions and warnings
    sources: dict[str, Source]  # each file that was read, named as in `read`
    guesses: list[str]  # what was taken as plain from the files, naming no person
    # session_id, drawn_with: every run that `collab sample` could have drawn. Any other had no chance
    chances: pd.DataFrame
    outcomes: dict[str, Outcome]  # "score", then the others by their column in `sessions`
    traits: pd.DataFrame  # by human_id, the columns of `humans` that are numbers
    headers: dict[str, str]  # the sessions' own header for human_id, score and the like
    questions: list[OpenQuestion] = field(default_factory=list)  # until they are answered, there is no result
    asking: str = ""  # those questions, as they are put to the user
    aliases_used: frozenset[str] = frozenset()  # the other names of agents that some row has

    def __repr__(self) -> str:
        return f"<Study {self.name}: {len(self.sessions):,} sessions>"

    @property
    def name(self) -> str:
        return self.config.name or study_name(self.path)

    def survey(self, name: str) -> pd.DataFrame:
        """Return a row for each human_id and a numeric column for each item: no rows, if there is no such survey.

        A scale stands in place of its items, which `surveys` still has.
        """
        answers = self.surveys.get(name, pd.DataFrame(index=pd.Index([], dtype="str", name="human_id")))
        of_scales = [item for scale in self.config.scales.values() for item in scale.items]
        return answers.drop(columns=of_scales, errors="ignore")

    def outcome(self, name: str, runs: pd.DataFrame | None = None) -> pd.Series:
        """Return an outcome as it was measured, never mirrored, for each of `runs`: by default, the sessions."""
        if name not in self.outcomes:
            raise InputError(f"The study has no outcome {name!r}.{did_you_mean(name, self.outcomes)}")
        values = (self.sessions if runs is None else runs).reindex(columns=[name])[name].astype(float)
        if name != "score" or not self.config.lower_is_better:
            return values
        low, high = self.config.score_range
        return (low + high - values).round(13 - math.floor(math.log10(max(-low, high))))  # without rounding noise

    def with_scores(self, scores: pd.Series) -> "Study":
        """Return the study with other scores, by session_id, in which higher is better."""
        ids, count = pd.Index(pd.concat([self.sessions["session_id"], self.solo["session_id"]])), len(self.sessions)
        values = scores.reindex(ids).to_numpy()  # which takes no time where the ids are in the same order
        sessions, solo = self.sessions.assign(score=values[:count]), self.solo.assign(score=values[count:])
        return replace(self, sessions=sessions.assign(measured=self.outcome("score", sessions)), solo=solo)

    def for_rating(self, name: str = "score", runs: pd.DataFrame | None = None) -> pd.DataFrame:
        """Return the sessions (or other `runs`) that have an outcome: as `measured`, and as the model's `score`.

        Sessions are labelled by their row in the file. Where people graded a sample that was drawn with known chances,
        `human_score` and `drawn_with` have each one's mean grade and its chance.
        A study with open questions raises `InputError`.
        """
        if self.questions:
            raise InputError(self.asking)
        table = self.sessions if runs is None else runs
        measured = self.outcome(name, table)
        table = table.assign(score=self.outcomes[name].for_model(measured), measured=measured)
        if runs is None:
            rows = next(iter(self.sources.values())).rows["session_id"]
            if not rows.array.equals(table["session_id"].array):  # some were dropped
                rows = rows.dropna().drop_duplicates()
                rows = rows.iloc[pd.Index(rows).get_indexer(table["session_id"])]
            table.index = rows.index.rename(None)
            table = self.with_grades(table, name)
        return table[measured.notna().to_numpy()]

    def with_grades(self, runs: pd.DataFrame, name: str = "score") -> pd.DataFrame:
        """Return sessions or solo runs with `human_score` and `drawn_with`, as `for_rating` has them."""
        drawn = self.grades[self.grades["drawn_with"].notna() & (name == "score")]
        drawn = self.for_rating(runs=drawn).groupby("session_id")[["score", "drawn_with"]].mean()
        drawn = drawn.reindex(runs["session_id"])
        return runs.assign(human_score=drawn["score"].to_numpy(), drawn_with=drawn["drawn_with"].to_numpy())

    def design(self, outcome: str = "score", *, corrected: bool = True) -> dict[str, Any]:
        """Return the keywords with which `rating.calibrate` fits `for_rating(outcome)` as this study was designed.

        Where people graded a random sample with three sessions or more of each arm, it corrects the judges' scores.
        """
        design = self.config.model_dump(include={"clusters", "covariates", "assigned"})
        results = [column for name in self.outcomes for column in (name, f"{name}_at_limit")]
        design["ignore"] = [*self.config.ignore, *self.config.factors, *results]
        if corrected and outcome == "score" and self.grades["drawn_with"].notna().any():
            graded = self.for_rating().groupby("agent_id")["human_score"].count()
            design |= {"checked": "human_score", "chances": "drawn_with"} if graded.min() >= 3 else {}
        return design

    def file(self, *parts: str) -> Path:
        """Return a path within the study."""
        return inside(self.path, *parts)

    def task_folder(self, task_id: str) -> Path:
        return self.file("tasks", find_folder(self.path / "tasks", task_id))

    def session_folder(self, session_id: str) -> Path:
        return self.file("sessions", find_folder(self.path / "sessions", session_id))

    def with_folders(self, table: pd.DataFrame, column: str = "session_id") -> pd.DataFrame:
        """Return the rows of `table` whose session (or task) has a folder, without a look-up for each row."""
        parent = self.file("tasks" if column == "task_id" else "sessions")
        if not (present := folders_in(parent)):
            return table.iloc[:0]
        found = table[column].map(lambda id: any(key in present for key in folder_keys(id)), na_action="ignore")
        return table[found.eq(True)]

    def log_path(self, session_id: str) -> Path | None:
        """Return the session's log.* file, or the first by name if it has several."""
        folder = self.session_folder(session_id)
        names = sorted(path.name for path in folder.glob("log.*") if path.is_file() and not is_hidden(path.name))
        return self.file("sessions", folder.name, names[0]) if names else None


def study_name(path: Path) -> str:
    """Return what a study is called on disk: its folder's name, or its lone table's without the suffix."""
    return path.stem if path.is_file() else path.name


def inside(root: Path, *parts: str) -> Path:
    """Join a path onto a study's folder. A study may come from a stranger, so it may name nothing outside."""
    path = root.joinpath(*parts)
    if not path.resolve().is_relative_to(root):
        raise InputError(f"{shown(path)} leads outside the study's folder. Put the file itself in the study.")
    return path


def find_folder(parent: Path, id: str) -> str:
    """Return the name of an id's folder: the one that is there, or else the one to create."""
    if (parent / (name := folder_name(id))).is_dir():
        return name
    return next(filter(None, map(folders_in(parent).get, folder_keys(id))), name)


def folders_in(parent: Path) -> Mapping[str, str]:
    """Return the names of the folders in a folder, by their folded form."""
    if not parent.is_dir():
        return {}
    state = parent.stat()
    return _listing(parent, (state.st_mtime_ns, state.st_nlink))


@lru_cache(maxsize=8)
def _listing(parent: Path, _version: tuple[int, int]) -> Mapping[str, str]:
    """Cached until the folder changes, or each session without a folder would cost a listing of all the others."""
    return {fold(entry.name): entry.name for entry in visible(parent) if entry.is_dir()}


def visible(folder: Path) -> list[Path]:
    try:
        return sorted(entry for entry in folder.iterdir() if not is_hidden(entry.name))
    except OSError as error:
        raise InputError(f"{shown(folder)} cannot be listed: {error.strerror}.\nCheck its permissions.") from None
