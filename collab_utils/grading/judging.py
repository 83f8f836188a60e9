"""Every judge's points for every deliverable. Code adds them up, and only a whole set of verdicts is a score."""

import functools
import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from collab_utils._files import digest
from collab_utils.grading.given import given_judgements
from collab_utils.grading.judge_questions import deliverables, judge_questions, runs_of
from collab_utils.grading.llm import LLM, Answer
from collab_utils.grading.questions import (
    Question,
)
from collab_utils.grading.rubric import Rubric
from collab_utils.grading.rubric_history import previous, remember
from collab_utils.study import Study, names

_TOTALS = ["session_id", "judge", "score", "status", "reason", "warnings", "length", "work", "asked"]
_CRITERIA = ["session_id", "judge", "category", "criterion", "points", "max_points", "reason"]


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

    `other_rubrics` are for a comparison, and do not count as a new version of the ones in use.
    """
    if llm.live and llm.study.config.grading.judges and not other_rubrics:
        remember(llm.study, rubrics)
    return _gather(llm, rubrics, functools.partial(llm.ask, regrade=regrade))


def judged_so_far(llm: LLM, rubrics: Mapping[str, Rubric]) -> Judged:
    """Return the verdicts that are stored under these rubrics, and ask for no others."""
    return _gather(llm, rubrics, llm.stored)


def before_edits(llm: LLM, rubrics: Mapping[str, Rubric]) -> pd.DataFrame:
    """Return session_id, judge and score under the previous version of each rubric that has been edited."""
    if not (old := previous(llm.study, rubrics)):
        return pd.DataFrame(columns=["session_id", "judge", "score"])
    return judged_so_far(llm, old).totals.dropna(subset="score")[["session_id", "judge", "score"]]


def _gather(llm: LLM, rubrics: Mapping[str, Rubric], ask: Callable[[list[Question]], dict[str, Answer]]) -> Judged:
    study = llm.study
    judges, runs = study.config.grading.judges, runs_of(study)
    if not judges and (given := given_judgements(study)) is not None:
        return Judged(given, pd.DataFrame(columns=_CRITERIA))
    questions = judge_questions(study, llm.reader, rubrics)
    answers = ask([question for asked in questions.values() for question in asked])

    totals, criteria = [], []
    handed_in = set(study.with_folders(runs)["session_id"]) if judges else set()
    runs = runs[runs["session_id"].isin(handed_in) | runs["score"].isna()] if judges else runs.iloc[:0]
    for run, judge in itertools.product(runs.to_dict("records"), judges):
        row = {"session_id": run["session_id"], "judge": judge.model}
        if not (asked := questions.get((run["session_id"], judge.model))):
            totals.append(row | _outcome(_why_unasked(study, run["session_id"], run["task_id"], rubrics)))
            continue
        task, files, rubric = asked[0].inputs["task"], asked[0].inputs["files"], rubrics[run["task_id"]]
        parts = [answers[question.key] for question in asked]
        worst = min(parts, key=lambda part: (part.status == "ok", part.status != "failed"))
        total = row | _outcome(worst, _telling_names(files, run)) | {"work": work_id(task, files)}
        if worst.status == "ok":
            verdicts = [verdict for part in parts for verdict in part.fields.values()]
            total["score"] = min(max(100 * sum(verdict.points for verdict in verdicts) / rubric.available, 0), 100)
            criteria += [
                (*row.values(), c["category"], c["description"], verdict.points, c["points"], verdict.reason)
                for c, verdict in zip(rubric.criteria(), verdicts, strict=True)
            ]
        totals.append(total)
    return Judged(
        pd.DataFrame(totals, columns=_TOTALS).astype({"score": float, "length": float}),
        pd.DataFrame(criteria, columns=_CRITERIA),
    )


def _outcome(answer: Answer, more_warnings: Sequence[str] = ()) -> dict[str, Any]:
    return {
        "status": answer.status,
        "reason": answer.reason,
        "warnings": "; ".join([*answer.warnings, *more_warnings]),
        "length": answer.length,
        "work": None,
        "asked": answer.time,
    }


def _telling_names(files: Sequence[tuple[str, str]], run: Mapping[Any, Any]) -> list[str]:
    """Judges see the names of files, so flag one that holds the person's or the agent's id."""
    makers = {key for role in ("human_id", "agent_id") if pd.notna(run[role]) for key in names.keys(run[role], role)}
    telling = (name for name, _ in files if names.mentions(name, makers.__contains__))
    return [f"the name {name} tells the judge who made it" for name in telling]


def _why_unasked(study: Study, session_id: str, task_id: str, rubrics: Mapping[str, Rubric]) -> Answer:
    if not deliverables(study, session_id).hashes:
        return Answer("missing", "no file was handed in")
    if pd.isna(task_id):
        return Answer("no rubric", "the session has no task_id")
    return Answer("no rubric", f"task {task_id} has no {'prompt.md' if task_id in rubrics else 'rubric'}")
