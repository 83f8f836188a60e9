"""Take a study through the stages, to the end whatever is wrong with it, and say what was read, dropped and doubted."""

import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import pandas as pd

from collab_utils._errors import InputError
from collab_utils._files import as_typed, shown
from collab_utils.study.checks import look_over
from collab_utils.study.config import Config, Item, Overrides, read_config, with_overrides
from collab_utils.study.findings import EXAMPLES, Findings, quoted
from collab_utils.study.meaning import DROPPED, Intake, attributes, named
from collab_utils.study.meaning.arms import settle_control
from collab_utils.study.meaning.measures import described
from collab_utils.study.meaning.sessions import (
    SESSIONS,
    SOLO,
    mirror,
    read_sessions,
    read_solo,
    score_measure,
    with_range,
)
from collab_utils.study.model import Study, inside
from collab_utils.study.outcomes import Outcome
from collab_utils.study.surveys import read_surveys
from collab_utils.study.withdrawn import read_withdrawn

IMPORTED_TASKS = "tasks.imported-"  # and a number: an import adds a file of its own, and leaves the user's alone
_NUMBERS = ("score", "skill", "mu", "sigma", "conservative", "drawn_with")


@dataclass(frozen=True)
class Report:
    findings: Findings
    draft: Study | None  # as much as could be read

    @property
    def problems(self) -> list[str]:
        """A message for each kind of fault in each file, with its first rows and a count of the rest."""
        return self.findings.problems

    @property
    def study(self) -> Study | None:
        """The study, if it can run."""
        return None if self.problems else self.draft

    def sound_study(self) -> Study:
        """Return the study, or raise one error that gives every problem."""
        if self.study is None:
            raise InputError("\n\n".join(self.problems))
        return self.study

    def text(self) -> str:
        where = "flags" if self.findings.lone else "lines for study.toml"
        sections = {
            "Read": _read(self.draft) if self.draft else [],
            "Dropped": _dropped(self.draft) if self.draft else [],
            "Assumed or doubted": self.findings.notes,
            f"Suggested {where}, to keep where they are right": self.findings.suggestions,
            "Problems": self.problems,
        }
        parts = [f"{title}\n" + textwrap.indent("\n".join(lines), "  ") for title, lines in sections.items() if lines]
        verdict = (
            _summary(self.study) if self.study else f"The study cannot run: {_count(len(self.problems), 'problem')}."
        )
        return "\n\n".join([*parts, verdict])


def load_study(path: str | Path, **overrides: Unpack[Overrides]) -> Study:
    """Read a study folder, or one table of people, agents and scores.

    The keywords override study.toml, and are the keys that have a flag.
    Bad input raises one `InputError` that gives every problem.
    """
    return check_study(as_typed(path), **overrides).sound_study()


def check_study(path: str | Path, *, in_notebook: bool = False, **overrides: Unpack[Overrides]) -> Report:
    """Bad input raises nothing: it is in the report's `problems`."""
    if unknown := overrides.keys() - Overrides.__annotations__.keys():
        raise TypeError(f"{min(unknown)} cannot be overridden. These can: {', '.join(Overrides.__annotations__)}.")
    path = Path(path).expanduser().resolve()
    findings, draft = Findings(path, in_notebook), None
    # Faulty settings end the check, since the tables would be judged by rules that the user did not mean.
    with findings.collecting():
        if not path.exists():
            raise InputError(f"There is no study at {shown(path)}. Name a study folder or a table of sessions.")
        config = read_config(inside(path, "study.toml"), overrides)
        draft = assemble(Intake(path, config, findings, read_withdrawn(path)))
    return Report(findings, draft)


def assemble(intake: Intake) -> Study:
    """Return as much of the study as can be read. It is sound only if the intake's findings hold no problem."""
    findings, items = intake.findings, with_overrides(intake.config.items)

    def optional(stem: str, columns: tuple[str, ...], read: Callable[..., pd.DataFrame], *more: Any) -> pd.DataFrame:
        with findings.collecting():
            if file := intake.find(stem):
                return read(intake, file, *more).reset_index(drop=True)
        return _empty(columns)

    sessions = _empty(SESSIONS)
    with findings.collecting():
        sessions = read_sessions(intake)  # indexed by row, until the named columns are on it
    solo = optional("solo", SOLO, read_solo, sessions)
    every_run = pd.concat([sessions[list(SOLO)], solo[list(SOLO)]], ignore_index=True)

    imported = [stem for stem in intake.files if stem.startswith(IMPORTED_TASKS)]
    task_lists = [optional(stem, ("task_id",), attributes.read_tasks) for stem in ["tasks", *imported]]
    tasks = attributes.joined(task_lists, every_run, "task_id")
    people = optional("humans", ("human_id",), attributes.read_humans, items["experience_years"])
    humans = attributes.joined([people], sessions, "human_id")
    sessions = _with_named_columns(intake, sessions, solo, humans, tasks, ["tasks", *imported]).reset_index(drop=True)
    grades = optional("grades", ("session_id", "grader_id", "score", "drawn_with"), attributes.read_grades, every_run)
    chances = optional(attributes.CHANCES, ("session_id", "drawn_with"), attributes.read_chances, every_run)
    benchmarks = optional("benchmarks", ("agent_id",), attributes.read_benchmarks, sessions)
    truth = optional("truth", ("kind", "id", "skill"), attributes.read_skills, "skill")
    rated = ("mu", "sigma", "conservative")
    released = optional("released_ratings", ("kind", "id", *rated), attributes.read_skills, *rated)
    excluded = optional("excluded", tuple(DROPPED), attributes.read_excluded).astype(DROPPED)
    surveys = read_surveys(intake, items, sessions)
    unlisted = {name: Item() for survey in surveys.values() for name in survey if name not in items}

    likely_control = settle_control(intake, sessions)
    config = with_range(intake.config, pd.concat([every_run["score"], grades["score"]]), findings)
    outcomes = _outcomes(intake, config, sessions)
    if config.lower_is_better:
        mirror([sessions, solo, grades], config, findings, ranged=outcomes["score"].score_range is not None)

    twins = look_over(intake, sessions, every_run, tasks)
    return Study(
        path=intake.path,
        config=config,
        sessions=sessions,
        solo=solo,
        tasks=tasks,
        humans=humans,
        grades=grades,
        benchmarks=benchmarks,
        truth=truth,
        released_ratings=released,
        items=with_overrides(config.items | unlisted),
        surveys=surveys,
        read=intake.read(),
        dropped=pd.concat([excluded, intake.dropped()], ignore_index=True),
        notes=findings.notes,
        sources=intake.sources,
        twins=twins,
        chances=chances,
        outcomes=outcomes,
        likely_control=likely_control,
        traits=named.traits(intake.table("humans"), humans),
    )


def _with_named_columns(
    intake: Intake,
    sessions: pd.DataFrame,
    solo: pd.DataFrame,
    humans: pd.DataFrame,
    tasks: pd.DataFrame,
    task_lists: list[str],
) -> pd.DataFrame:
    """Return the sessions with the columns that the settings name, and leave their exact names in the settings."""
    if sessions.empty:
        return sessions
    sources = [("sessions", sessions, None), ("humans", humans, "human_id")]
    sources += [(stem, tasks, "task_id") for stem in task_lists]
    places = [named.Place(table, read, key) for stem, read, key in sources if (table := intake.table(stem))]
    sessions = sessions.copy()
    clusters, outcomes = (
        named.add_clusters(intake, sessions, places),
        named.add_outcomes(intake, sessions, solo, places[0]),
    )
    intake.config = intake.config.model_copy(update={"clusters": clusters, "outcomes": outcomes})
    intake.config = intake.config.model_copy(update={"covariates": named.add_covariates(intake, sessions, places)})
    return sessions


def _outcomes(intake: Intake, config: Config, sessions: pd.DataFrame) -> dict[str, Outcome]:
    """`config` has the range in force, and the intake's settings have what the user said of it."""
    score, table, further = score_measure(intake.config), intake.table("sessions"), dict(config.outcomes)
    title = further.pop("score", score).title
    score = score.model_copy(update={"title": title, "score_range": score.score_range and config.score_range})
    return {"score": described(score, table.typed.get("score", "score") if table else "score", sessions["score"])} | {
        column: described(measure, column, sessions[column])
        for column, measure in further.items()
        if column in sessions
    }


def _empty(columns: tuple[str, ...]) -> pd.DataFrame:
    return pd.DataFrame({name: pd.Series(dtype=float if name in _NUMBERS else "str") for name in columns})


def _read(study: Study) -> list[str]:
    lines = []
    for file, rows, kept in study.read.itertuples(index=False):
        platform = source.platform if (source := study.sources.get(file)) else None
        facts = [_count(rows, "row"), f"{kept:,} kept" if kept != rows else None, platform and f"{platform} export"]
        lines.append(f"{file}: {', '.join(filter(None, facts))}")
    return lines


def _dropped(study: Study) -> list[str]:
    lines = []
    for (file, reason), rows in study.dropped.groupby(["file", "reason"], sort=False):
        first = rows.head(EXAMPLES).fillna({"id": ""})
        named = [f"{row} ({quoted(id)})" if id else str(row) for row, id in zip(first["row"], first["id"], strict=True)]
        more = f" and {len(rows) - EXAMPLES:,} more" if len(rows) > EXAMPLES else ""
        lines.append(f"{file}, {reason}: {'rows' if len(rows) > 1 else 'row'} {', '.join(named)}{more}")
    return lines


def _summary(study: Study) -> str:
    sessions, score = study.sessions, study.outcomes["score"]
    scale = "from {:g} to {:g}".format(*score.score_range) if score.score_range else f"in {score.unit or 'any amount'}"
    people, agents = sessions["human_id"].nunique(), sessions["agent_id"].nunique()
    summary = (
        f"The study can run: {_count(len(sessions), 'session')} of {_count(people, 'person', 'people')} "
        f"with {_count(agents, 'agent')}, {sessions['score'].count():,} of them scored, {scale}."
    )
    if folders := len(study.with_folders(sessions)):
        judges = ", ".join(judge.model for judge in study.config.grading.judges) or "none named in study.toml"
        summary += f"\nSessions with a folder of work or logs: {folders:,}. Judges: {judges}."
    return summary


def _count(n: int, one: str, several: str = "") -> str:
    return f"{n:,} {one if n == 1 else several or one + 's'}"
