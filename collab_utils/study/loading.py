"""Load a study, or check one: say what was read and dropped, and give every problem and question at once."""

import builtins
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path
from typing import Any

from collab_utils._errors import InputError
from collab_utils._files import as_typed, shown
from collab_utils._privacy.git import keep_out_of_git_here
from collab_utils._privacy.withdrawn import Withdrawn, read_withdrawn
from collab_utils.study._sheets import read_sheets
from collab_utils.study.answers import Answers, Headers, for_columns, read_answers, read_stated, updated
from collab_utils.study.config import SETTINGS, Config, overridden, validated
from collab_utils.study.findings import Findings, in_rows, quoted
from collab_utils.study.flags import combined, shell_word
from collab_utils.study.model import Study
from collab_utils.study.questions import LAYOUT, OpenQuestion, Option, put_to_user
from collab_utils.words import count


@dataclass(frozen=True)
class Report:
    """How a study reads if its open questions are answered as proposed."""

    findings: Findings
    draft: Study | None  # as much as could be read
    study: Study | None  # if it loads. It may have open questions
    questions: list[OpenQuestion]
    proposed: dict[str, Any]
    asking: str  # the questions, as they are put to the user
    obstacles: str  # every problem and question that stands in the way of a result

    @property
    def problems(self) -> list[str]:
        """A message for each type of fault in each file, with its first rows and a count of the rest."""
        return self.findings.problems

    def text(self) -> str:
        sections = {
            "Read": _read(self.draft) if self.draft else [],
            "Dropped": _dropped(self.draft) if self.draft else [],
            "Notes": self.findings.notes,
            "Suggested lines for study.toml, to keep where they are right": self.findings.suggestions,
            "Problems": self.problems,
        }
        parts = [f"{title}\n" + textwrap.indent("\n".join(lines), "  ") for title, lines in sections.items() if lines]
        if self.questions:
            return "\n\n".join(["This is how the study reads with the proposals below.", *parts, self.asking])
        verdict = (
            _summary(self.study) if self.study else f"The study cannot run: {count(len(self.problems), 'problem')}."
        )
        return "\n\n".join([*parts, verdict])


def load_study(path: str | Path, *, answers: Answers | None = None, **overrides: Any) -> Study:
    """Read a study, with the answers that are saved beside it. No file is written.

    Bad input raises one `InputError` that gives every problem. What the files leave open is in `study.questions`.

    Parameters
    ----------
    path
        A study folder, or one table of people, agents and scores.
    answers
        Answers to take in place of the saved ones. `{}` does without them, as `--fresh` does.
    **overrides
        Settings that take the place of those in study.toml and the answers. They are the keys that have a flag.

    Returns
    -------
    Study
        With the scores that its tables hold, and not the judges'. While questions are open, it has the columns that
        are proposed, and `for_rating` refuses.

    Examples
    --------
    >>> quiz = load_study("data/halie-quiz")
    >>> len(quiz.sessions), quiz.config.control
    (3310, 'No AI')
    """
    in_notebook = hasattr(builtins, "__IPYTHON__")
    path = as_typed(path)
    if in_notebook:  # which may never call `workbook.start`
        keep_out_of_git_here(path)
    given = {name: value for name, value in overrides.items() if value is not None}
    report = check_study(path, in_notebook=in_notebook, answers=answers, **given)
    if report.study is None:
        raise InputError(report.obstacles)
    return report.study


def check_study(
    path: str | Path,
    *,
    in_notebook: bool = False,
    command: str = "",
    picks: Mapping[str, Option] = {},
    answers: Answers | None = None,
    **overrides: Any,
) -> Report:
    """Read a study, and again with each round of proposals, so that all its questions come at once.

    Bad input raises nothing: it is in the report's `problems`. `command` runs the study from a terminal. `picks` are
    the answers to propose, by their question's text.
    """
    if unknown := overrides.keys() - SETTINGS:
        raise TypeError(f"{min(unknown)} cannot be overridden. These can: {', '.join(SETTINGS)}.")
    path = Path(path).expanduser().resolve()
    asked: dict[str, OpenQuestion] = {}
    proposed: dict[str, Any] = {}
    study, has_columns = None, False
    while True:
        findings, draft = Findings(path, in_notebook), None
        answered = overridden(overrides, proposed)
        # Faulty settings end the check, since the tables would be judged by rules that the user did not mean.
        with findings.collecting():
            draft = _read_with(findings, path, answers=answers, **answered)
        if not findings.problems and not has_columns:  # so that as few proposals as can be have shaped it
            study, has_columns = draft, not findings.is_open(*LAYOUT)
        if not (new := {each.text: each for each in findings.questions if each.text not in asked}):
            break
        asked |= new
        chosen = (picks.get(text, question.answers[0]).settings for text, question in new.items())
        proposed = reduce(combined, chosen, proposed)

    questions = list(asked.values())
    command = command or f"collab run {shell_word(shown(path))}"
    asking = put_to_user(questions, answered, None if in_notebook else command) if questions else ""
    caveat = "If the questions below are answered as proposed:" if findings.problems and questions else ""
    obstacles = "\n\n".join(filter(None, [caveat, *findings.problems, asking]))
    study = study and replace(study, questions=questions, asking=obstacles)
    return Report(findings, draft, study, questions, proposed, asking, obstacles)


def _read_with(
    findings: Findings, path: Path, whole_without: Withdrawn | None = None, answers: Answers | None = None, **given: Any
) -> Study:
    """Read a study once. Given those who have withdrawn, it is read without selecting."""
    if not path.exists():
        raise InputError(f"There is no study at {shown(path)}. Name a study folder or a table of sessions.")
    stated = read_stated(path)
    if answers is None:
        answers = read_answers(path)

    def config_for(headers: Headers) -> Config:
        settings = for_columns(updated(answers, given, headers), headers)
        return validated(overridden(stated, settings), "The settings given")

    return read_sheets(path, config_for, findings, whole_without or read_withdrawn(path), selecting=not whole_without)


def load_whole(path: Path, overrides: Mapping[str, Any]) -> Study:
    """Return a study with the rows that `keep` and `drop` leave out, for telling whose rows and files are whose.

    Only an open question about the sheet, the person or the arm is refused.
    """
    report = check_study(path, **overrides)
    if report.study is None or any(each.fact in ("sheet", "person", "arm") for each in report.questions):
        raise InputError(report.obstacles)
    return whole_study(report.study.path, overrides)


def whole_study(path: Path, overrides: Mapping[str, Any], withdrawn: Withdrawn | None = None) -> Study:
    """Read a study without selecting. The rows that would be left out may hold anything, so nothing is refused."""
    return _read_with(Findings(path), path, withdrawn or read_withdrawn(path), **overrides)


def _read(study: Study) -> list[str]:
    lines = []
    for file, rows, kept in study.read.itertuples(index=False):
        platform = source.platform if (source := study.sources.get(file)) else None
        facts = [count(rows, "row"), f"{kept:,} kept" if kept != rows else None, platform and f"{platform} export"]
        lines.append(f"{file}: {', '.join(filter(None, facts))}")
    return lines


def _dropped(study: Study) -> list[str]:
    def with_id(label: int) -> str:
        row, id = study.dropped.loc[label, ["row", "id"]]
        return f"{row} ({quoted(id)})" if isinstance(id, str) else str(row)

    groups = study.dropped.groupby(["file", "reason"], sort=False)
    return [f"{file}, {reason}: {in_rows(rows.index.tolist(), with_id)}" for (file, reason), rows in groups]


def _summary(study: Study) -> str:
    sessions, score = study.sessions, study.outcomes["score"]
    scale = "from {:g} to {:g}".format(*score.score_range) if score.score_range else f"in {score.unit or 'any amount'}"
    people, agents = sessions["human_id"].nunique(), sessions["agent_id"].nunique()
    summary = (
        f"The study can run: {count(len(sessions), 'session')} of {count(people, 'person', 'people')} "
        f"with {count(agents, 'agent')}, {sessions['score'].count():,} of them scored, {scale}."
    )
    summary += f" {'Lower' if score.lower_is_better else 'Higher'} is better."
    if folders := len(study.with_folders(sessions)):
        judges = ", ".join(judge.model for judge in study.config.grading.judges) or "none named in study.toml"
        summary += f"\nSessions with a folder of work or logs: {folders:,}. Judges: {judges}."
    elif study.config.grading.judges and sessions["score"].isna().any():
        summary += (
            "\nBut the judges have nothing to grade yet. Put each task's prompt in tasks/TASK/prompt.md, "
            "and each session's work in sessions/SESSION/deliverables/."
        )
    return summary
