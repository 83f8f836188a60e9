"""Read a study's tables, join them on their ids and check them against each other."""

from pathlib import Path

import pandas as pd

from collab_utils.errors import InputError
from collab_utils.files import shown
from collab_utils.study.config import Survey, read_config
from collab_utils.study.ids import Spellings
from collab_utils.study.items import with_overrides
from collab_utils.study.model import Study, inside
from collab_utils.study.surveys import answers
from collab_utils.study.tables import Table, read_table, require_header

_IDS = ("session_id", "human_id", "agent_id", "task_id", "grader_id")


def load_study(path: str | Path) -> Study:
    """Read a study folder, or one table of people, agents and scores. Bad input raises `InputError`."""
    path = Path(path).expanduser().resolve()
    if not path.exists():
        raise InputError(f"There is no study at {shown(path)}. Name a study folder or a table of sessions.")
    return _Loader(path).study()


class _Loader:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.config = read_config(inside(path, "study.toml"))
        self.items = with_overrides(self.config.items)
        self.notes: list[str] = []
        self.spellings = Spellings(self.notes)
        self.rows: dict[str, int] = {}
        self.dropped: list[tuple[str, int, str, str]] = []

    def study(self) -> Study:
        sessions = self.sessions()
        solo = self.solo(sessions)
        runs = pd.concat([sessions, solo])
        tables = {
            "sessions": sessions,
            "solo": solo,
            "tasks": self.attributes("tasks", "task_id", runs),
            "humans": self.attributes("humans", "human_id", sessions),
            "grades": self.grades(runs),
            "benchmarks": self.benchmarks(sessions),
            "truth": self.known_skills("truth", "skill"),
            "released_ratings": self.known_skills("released_ratings", "mu", "sigma", "conservative"),
        }
        surveys = {name: self.survey(name, survey, sessions) for name, survey in self.survey_files().items()}

        dropped = pd.DataFrame(self.dropped, columns=["file", "row", "id", "reason"])
        read = pd.Series(self.rows, name="rows").rename_axis("file").reset_index()
        read["kept"] = read["rows"] - read["file"].map(dropped["file"].value_counts()).fillna(0).astype(int)
        if (excluded := inside(self.path, "excluded.csv")).is_file():  # what an importer left out
            dropped = pd.concat([read_table(excluded).cells.reindex(columns=dropped.columns), dropped])
        tables = {name: table.reset_index(drop=True) for name, table in tables.items()}
        return Study(
            self.path,
            self.config,
            **tables,
            items=self.items,
            surveys=surveys,
            read=read,
            dropped=dropped,
            notes=self.notes,
        )

    def open(self, file: Path, columns: dict[str, str]) -> Table:
        table = read_table(file, columns)
        for column in table.cells.columns.intersection(_IDS):
            table.cells[column] = self.spellings.unify(table.cells[column], self.label(table))
        self.rows[self.label(table)] = len(table.cells)
        return table

    def optional(self, stem: str, *required: str) -> Table:
        file = inside(self.path, f"{stem}.csv")
        if not file.is_file():
            return Table(file, pd.DataFrame(columns=required, dtype="str"))
        table = self.open(file, self.config.columns)
        table.require(*required)
        return table

    def label(self, table: Table) -> str:
        return table.path.name if table.path == self.path else shown(table.path, self.path)

    def drop(self, table: Table, unwanted: pd.Series, column: str, reason: str) -> Table:
        ids = table.cells.loc[unwanted, column]
        self.dropped += [(self.label(table), row, id, reason) for row, id in ids.items()]
        return Table(table.path, table.cells[~unwanted])

    def scores(self, table: Table) -> pd.Series:
        return table.numbers("score", self.config.score_range, ", or set score_range in study.toml")

    def sessions(self) -> pd.DataFrame:
        file = self.path if self.path.is_file() else inside(self.path, "sessions.csv")
        if not file.is_file():
            raise InputError(f"{shown(self.path)} has no sessions.csv. Add one with human_id, agent_id and score.")
        table = self.open(file, self.config.columns)
        table.require("human_id", "agent_id", *(["session_id"] if "session_id" in table.cells else []))
        if table.cells.empty:
            raise InputError(f"{shown(file)} has no rows below its header. Add a row for each session.")
        if self.path.is_file() and "score" not in table.cells:
            table.require("score")
        sessions = self.runs(table, ["session_id", "human_id", "agent_id", "task_id", "score"], prefix="")
        if "duration_min" in sessions:
            sessions["duration_min"] = table.numbers("duration_min")
        return sessions

    def solo(self, sessions: pd.DataFrame) -> pd.DataFrame:
        table = self.optional("solo", "agent_id", "task_id")
        solo = self.runs(table, ["session_id", "agent_id", "task_id", "score"], prefix="solo-")
        if (taken := solo["session_id"].isin(sessions["session_id"])).any():
            problem = f'session_id "{solo.at[taken.idxmax(), "session_id"]}" is also a session with a person'
            raise table.fault(taken.idxmax(), problem, "Give each solo run an id of its own.")
        return solo

    def runs(self, table: Table, first: list[str], prefix: str) -> pd.DataFrame:
        """Return sessions or solo runs with the `first` columns in front, numbered if the file gives no ids."""
        runs = table.cells.assign(score=self.scores(table))
        if "session_id" in runs:
            table.require("session_id")
            table.unique("session_id")
        else:
            runs["session_id"] = pd.array([f"{prefix}{i + 1}" for i in range(len(runs))], dtype="str")
        runs = runs.reindex(columns=[*first, *runs.columns.drop(first, errors="ignore")])
        return runs.astype({"task_id": "str"})

    def attributes(self, stem: str, column: str, runs: pd.DataFrame) -> pd.DataFrame:
        """Return a row for every task or person that is listed or has a session."""
        table = self.optional(stem, column)
        table.unique(column)
        listed = table.cells
        if "experience_years" in listed:
            listed = listed.assign(experience_years=answers(table, "experience_years", self.items["experience_years"]))
        return listed.merge(runs[[column]].dropna().drop_duplicates(), on=column, how="outer")

    def grades(self, runs: pd.DataFrame) -> pd.DataFrame:
        table = self.optional("grades", "session_id", "grader_id")
        table = self.drop(table, ~table.cells["session_id"].isin(runs["session_id"]), "session_id", "no such session")
        return table.cells.assign(score=self.scores(table))

    def benchmarks(self, sessions: pd.DataFrame) -> pd.DataFrame:
        table = self.optional("benchmarks", "agent_id")
        table.unique("agent_id")
        table = self.drop(table, ~table.cells["agent_id"].isin(sessions["agent_id"]), "agent_id", "no such agent")
        return table.cells.assign(**{name: table.numbers(name) for name in table.cells.columns.drop("agent_id")})

    def known_skills(self, stem: str, *numbers: str) -> pd.DataFrame:
        table = self.optional(stem, "kind", "id", *numbers)
        return table.cells.assign(**{column: table.numbers(column) for column in numbers})

    def survey_files(self) -> dict[str, Survey]:
        found = {path.stem: Survey() for path in sorted(inside(self.path, "surveys").glob("*.csv"))}
        named = {Path(survey.file).stem for survey in self.config.surveys.values() if survey.file}
        return {name: survey for name, survey in found.items() if name not in named} | self.config.surveys

    def survey(self, name: str, survey: Survey, sessions: pd.DataFrame) -> pd.DataFrame:
        table = self.open(inside(self.path, survey.file or f"surveys/{name}.csv"), survey.columns)
        for ours, theirs in survey.columns.items():
            require_header(table, ours, theirs)
        table.require("human_id")
        table = self.drop(table, ~table.cells["human_id"].isin(sessions["human_id"]), "human_id", "no session")
        table = self.drop(table, table.cells["human_id"].duplicated(keep="last"), "human_id", "duplicate")
        if unused := [c for c in table.cells.columns.drop("human_id") if c not in self.items]:
            self.notes.append(f"{self.label(table)}: not read, as study.toml has no such items: {', '.join(unused)}.")
        numbers = {key: answers(table, key, item) for key, item in self.items.items() if key in table.cells}
        return table.cells[["human_id"]].assign(**numbers).set_index("human_id").sort_index()
