"""Every judge's points for every deliverable. Code adds them up, and only a whole set of verdicts is a score."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from collab_utils._files import digest
from collab_utils._former_keys import SharedForms
from collab_utils._privacy import names
from collab_utils._reading import Files, Reader
from collab_utils.grading import wording
from collab_utils.grading.answers import InvalidReply
from collab_utils.grading.llm import LLM, Answer
from collab_utils.grading.questions import (
    Points,
    Question,
    in_calls,
    instructions,
    references,
    task_prompt,
)
from collab_utils.grading.rubrics import Rubric, previous, save_versions
from collab_utils.grading.tools import PAGE, Toolbox
from collab_utils.study import Study
from collab_utils.study.config import ModelSpec
from collab_utils.study.tables import read_table
from collab_utils.study.tables.cells import Table

_TOTALS = ["session_id", "judge", "score", "status", "reason", "warnings", "length", "work", "asked"]
_CRITERIA = ["session_id", "judge", "category", "criterion", "points", "max_points", "reason"]
_NAMES_ITS_MAKER = "tells the judge who made it"


@dataclass(frozen=True)
class Judged:
    """`totals` has a row for each session and judge, with a score from 0 to 100 where its status is "ok".

    `criteria` has the points and reasons behind those scores.
    """

    totals: pd.DataFrame
    criteria: pd.DataFrame


def work_id(prompt: str, hashes: Any) -> str:
    """Return a name that identical work on one task shares, and that tells nothing of who made it."""
    return f"work-{digest([prompt, hashes])[:10]}"


def judge(llm: LLM, rubrics: Mapping[str, Rubric], *, regrade: bool = False, other_rubrics: bool = False) -> Judged:
    """Have each of the study's judges grade each session and solo run against its task's rubric.

    Parameters
    ----------
    llm
        The way to the study's models, from `nb.llm`.
    rubrics
        Each task's rubric, by task_id, from `read_rubrics`.
    regrade
        Whether to ask again after a refusal, or where a judge could now be shown more.
    other_rubrics
        Whether these rubrics are only for a comparison, and so no new version of the ones in use.

    Returns
    -------
    Judged
        `totals` has a row for each session and judge, with a score from 0 to 100 where its status is "ok". `criteria`
        has the points and reasons.

    Examples
    --------
    >>> set(grading.judge(llm, rubrics).totals["status"])
    {'ok'}
    """
    if llm.may_send and llm.study.config.grading.judges and not other_rubrics:
        save_versions(llm.study, rubrics)
    return _judgements(llm, rubrics, functools.partial(llm.ask, regrade=regrade))


def judged_so_far(llm: LLM, rubrics: Mapping[str, Rubric]) -> Judged:
    """Return the verdicts that are stored under these rubrics, and ask for no others."""
    return _judgements(llm, rubrics, llm.stored)


def before_edits(llm: LLM, rubrics: Mapping[str, Rubric]) -> pd.DataFrame:
    """Find the stored scores under the previous version of each rubric that has been edited.

    Parameters
    ----------
    llm
        The way to the study's models, from `nb.llm`.
    rubrics
        Each task's rubric, by task_id, from `read_rubrics`.

    Returns
    -------
    DataFrame
        session_id, judge and score.

    Examples
    --------
    >>> grading.before_edits(llm, rubrics).empty
    True
    """
    if not (old := previous(llm.study, rubrics)):
        return pd.DataFrame(columns=["session_id", "judge", "score"])
    return judged_so_far(llm, old).totals.dropna(subset="score")[["session_id", "judge", "score"]]


def flagged(totals: pd.DataFrame) -> list[str]:
    """Find the work that seems to address a judge, or tells it who made the work.

    Parameters
    ----------
    totals
        The `totals` of `judge`.

    Returns
    -------
    list[str]
        Those sessions' ids.

    Examples
    --------
    >>> grading.flagged(grading.judge(llm, rubrics).totals)
    []
    """
    suspect = totals["warnings"].astype("str").str.contains(f"{wording.PLEADS}|{_NAMES_ITS_MAKER}")
    return totals.loc[suspect, "session_id"].unique().tolist()


def _judgements(llm: LLM, rubrics: Mapping[str, Rubric], ask: Callable[..., dict[Any, Answer]]) -> Judged:
    study = llm.study
    if not (judges := study.config.grading.judges):
        return Judged(given_judgements(study), pd.DataFrame(columns=_CRITERIA))
    questions = judge_questions(study, llm.reader, rubrics)
    answers = ask(questions)

    totals = list[tuple[Any, ...]]()
    criteria = []
    runs = runs_of(study)
    runs = runs[runs.index.isin(study.with_folders(runs).index) | runs["score"].isna()]
    for run, judge in itertools.product(runs.to_dict("records"), judges):
        pair = run["session_id"], judge.model
        if pair not in questions:
            status, reason = _why_unasked(study, run["session_id"], run["task_id"], rubrics)
            totals.append((*pair, None, status, reason, "", None, None, None))
            continue
        answer = answers[pair]
        inputs = questions[pair][0].inputs
        rubric = rubrics[run["task_id"]]
        warnings = "; ".join([*answer.warnings, *_names_that_reveal_the_maker(inputs["files"], run)])
        length, time = (answer.records[0].length, answer.records[0].time) if answer.values else (None, None)
        work = work_id(inputs["task"], inputs["files"])
        totals.append((*pair, score_of(rubric, answer), answer.status, answer.reason, warnings, length, work, time))
        for criterion, verdict in zip(rubric.criteria(), answer.values, strict=False):
            about = criterion["category"], criterion["description"]
            criteria.append((*pair, *about, verdict.points, criterion["points"], verdict.reason))
    return Judged(
        pd.DataFrame(totals, columns=_TOTALS).astype({"score": float, "length": float}),
        pd.DataFrame(criteria, columns=_CRITERIA),
    )


def score_of(rubric: Rubric, answer: Answer) -> float | None:
    """Return the points as a score from 0 to 100, or None without a whole, valid reply."""
    points = sum(verdict.points for verdict in answer.values)
    return min(max(100 * points / rubric.available, 0), 100) if answer.values else None


def _names_that_reveal_the_maker(files: Sequence[tuple[str, str]], run: Mapping[Any, Any]) -> list[str]:
    """Judges see the names of files, so flag one that holds the person's or the agent's id."""
    makers = {key for role in ("human_id", "agent_id") if pd.notna(run[role]) for key in names.keys(run[role], role)}
    return [f"the name {name} {_NAMES_ITS_MAKER}" for name, _ in files if names.mentions(name, makers.__contains__)]


def _why_unasked(study: Study, session_id: str, task_id: str, rubrics: Mapping[str, Rubric]) -> tuple[str, str]:
    if not deliverables(study, session_id).hashes:
        return "missing", "no file was handed in"
    if pd.isna(task_id):
        return "no rubric", "the session has no task_id"
    return "no rubric", f"task {task_id} has no {'prompt.md' if task_id in rubrics else 'rubric'}"


def runs_of(study: Study) -> pd.DataFrame:
    """Return the sessions and the solo runs in one table."""
    runs = pd.concat([study.sessions, study.solo], ignore_index=True)
    return runs[["session_id", "human_id", "agent_id", "task_id", "score"]]


def deliverables(study: Study, session_id: str) -> Files:
    return Files.of(study.file("sessions", study.session_folder(session_id).name, "deliverables"))


def judge_questions(
    study: Study, reader: Reader, rubrics: Mapping[str, Rubric], only: str | None = None
) -> dict[tuple[str, str], list[Question]]:
    """Return the questions for each session, or `only` one, and judge. Identical work gets identical ones."""
    if not (judges := study.config.grading.judges):
        return {}
    runs = study.with_folders(runs_of(study))
    if only is not None:
        runs = runs[runs["session_id"] == only]
    asker = Asker(study, reader, rubrics)
    questions = {}
    for session_id, task_id in zip(runs["session_id"], runs["task_id"], strict=True):
        if asker.prompts.get(task_id) and (files := deliverables(study, session_id)).hashes:
            for model in judges:
                questions[session_id, model.model] = asker.questions(model, task_id, files, session_id)
    return questions


class Asker:
    """Makes the questions about a study's work. `kind` is the folder that their replies are stored in."""

    def __init__(self, study: Study, reader: Reader, rubrics: Mapping[str, Rubric], kind: str = "judgements") -> None:
        self.prompts = {task_id: task_prompt(study, task_id) for task_id in rubrics}
        self._reader = reader
        self._rubrics = rubrics
        self._kind = kind
        self._wording = wording.wording_of(study)
        self._instructions = functools.cache(functools.partial(instructions, study))
        self._references = functools.cache(functools.partial(references, study))
        self._made: dict[tuple[Any, ...], tuple[list[Question], list[str]]] = {}  # each with the ids of its sessions
        self._shared = SharedForms()

    def questions(
        self, model: ModelSpec, task_id: str, files: Files, session_id: str, postscript: str = ""
    ) -> list[Question]:
        """Return what a judge is asked of one piece of work: one question, or one for each criterion.

        Each lists the session that the work is from, so that its reply is erased if that person withdraws.
        """
        # A reply lists the work's hashes, so no mix of line ends need be tried.
        forms = {"files": self._shared.pool(files.forms(mixed=False))}
        questions, sessions = self._made.setdefault((model.model, task_id, files.hashes, postscript), ([], []))
        if session_id:
            sessions.append(session_id)
        if questions:  # identical work came earlier
            return questions

        files = dataclasses.replace(files, pictures=model.images)
        prompt = self.prompts[task_id]
        rubric = self._rubrics[task_id]
        given = None
        if model.references:
            forms["references"] = self._shared.pool((folder := self._references(task_id)).forms())
            given = folder if folder.hashes else None
        system = "\n\n".join(map(self._instructions, ["judge", "tools"] if model.tools else ["judge"]))
        toolbox = Toolbox(files, given, self._reader, min(PAGE, model.max_chars or PAGE)) if model.tools else None
        shown = functools.partial(
            wording.material, self._wording, model, prompt, files, given, toolbox, self._reader, postscript
        )
        advice = {} if model.per_criterion else rubric.advice()
        # What the user did not ask for is not in the key. Nor is Python, so a reply replays where there is no sandbox.
        options = {
            "tools": bool(toolbox),
            "references": given and given.hashes,
            "postscript": postscript,
            "wording": self._wording > wording.TASK_FIRST and self._wording,
        }
        chosen = {name: value for name, value in options.items() if value}

        def ask(criteria: Sequence[dict[str, Any]]) -> Question:
            named = {f"criterion_{number}": criterion for number, criterion in enumerate(criteria, start=1)}
            return Question(
                self._kind,
                model,
                system,
                inputs={"task": prompt, "files": files.hashes, "criteria": criteria, "advice": advice} | chosen,
                material=shown,
                request=wording.request(self._wording, named, advice, model.per_criterion),
                fields=dict.fromkeys(named, Points),
                files=files,
                check=functools.partial(_check, named),
                sessions=sessions,
                toolbox=toolbox,
                forms=forms,
            )

        questions += in_calls(model, rubric.criteria(), ask)
        return questions


def _check(criteria: Mapping[str, Mapping[str, Any]], answer: dict[str, Any]) -> None:
    for name, criterion in criteria.items():
        low, high = sorted((0, criterion["points"]))
        # A judge reads the points to six digits, so it may award 3.33334 where the most is 10 / 3.
        if not low - 1e-4 <= answer[name].points <= high + 1e-4:
            raise InvalidReply(f"{name} has {answer[name].points:g} points, outside {low:g} to {high:g}")


def given_table(study: Study, name: str, *columns: str) -> Table:
    """Read results that a study brings as a plain table, as an exported one does. `columns` tell its rows apart.

    The table is empty if there is no such file.
    """
    if not (path := study.file(name)).is_file():
        return Table(path, pd.DataFrame(columns=columns))
    table = read_table(path)
    table.require(*columns)
    if "session_id" in columns:
        ids = table.cells["session_id"]
        remedy = "Spell it as the sessions table does, or delete the row."
        table.refuse_cells(ids, ~ids.isin(runs_of(study)["session_id"]), "is no session of this study", remedy)
    repeated = table.cells.duplicated(columns)
    table.refuse(repeated, lambda _: f"an earlier row has the same {' and '.join(columns)}", "Delete one.")
    return table


def given_judgements(study: Study) -> pd.DataFrame:
    """Return judgements.csv with the columns of `Judged.totals`."""
    table = given_table(study, "judgements.csv", "session_id", "judge")
    rows = table.cells.reindex(columns=_TOTALS)
    score = table.numbers("score", (0, 100))
    return rows.assign(
        score=score,
        status=score.notna().map({True: "ok", False: "failed"}),
        reason="",
        warnings="",
        length=table.numbers("length"),
        work=rows["work"].astype("str").fillna(rows["session_id"]),
        asked=None,
    ).reset_index(drop=True)
