"""All that lies behind one session's score, as plain text."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from collab_utils._reading import LogFile
from collab_utils.grading import exchange
from collab_utils.grading.judging import judge_questions, runs_of, score_of
from collab_utils.grading.llm import LLM, Answer
from collab_utils.grading.questions import CannotAsk, Question, task_prompt
from collab_utils.grading.rubrics import Rubric
from collab_utils.grading.wording import LABELS


def explain_score(llm: LLM, rubrics: Mapping[str, Rubric], session_id: str) -> dict[str, Any]:
    """Gather all that lies behind one session's score. Nothing is sent, and no code is run.

    Parameters
    ----------
    llm
        The way to the study's models, from `nb.llm`.
    rubrics
        Each task's rubric, by task_id, from `read_rubrics`.
    session_id
        The session or solo run.

    Returns
    -------
    dict
        Texts under their headings, some of which group further ones.

    Examples
    --------
    >>> list(grading.explain_score(llm, rubrics, "sim-s001"))[-1]
    'Points and reasons'
    """
    study = llm.study
    task_id = runs_of(study).set_index("session_id")["task_id"].fillna("")[session_id]
    asked = {judge: qs for (_, judge), qs in judge_questions(study, llm.reader, rubrics, session_id).items()}
    answers = llm.stored(asked)

    seen: dict[str, list[str]] = {}
    for judge, questions in asked.items():
        try:
            shown = _shown(questions[0], answers[judge])
        except CannotAsk as obstacle:
            status, reason = obstacle.args
            shown = f"Nothing can be shown. {reason}"
            if not answers[judge].values:
                answers[judge] = Answer(status, reason, records=answers[judge].records)
        seen.setdefault(shown, []).append(judge)
    return {
        "The task": (task_id and task_prompt(study, task_id)) or "The study has no prompt for it.",
        **{f"The work, as put before {' and '.join(judges)}": text for text, judges in seen.items()},
        "The conversation, which no judge sees": _conversation(llm, session_id),
        **{f"What {judge} ran": steps for judge in asked if (steps := "\n\n".join(_steps(answers[judge])))},
        "Points and reasons": dict(_verdicts(rubrics[task_id], answers))
        if asked
        else {"Not graded": "That takes a judge, a rubric, the task's prompt and a file that was handed in."},
    }


def _shown(question: Question, answer: Answer) -> str:
    material = question.material()
    notes = [f"[A picture: {picture.label}]" for picture in material.pictures]
    if any(record.material != material.digest for record in answer.records):
        notes.insert(0, "[This is how the files are read today. The judge saw what other readers made of them.]")
    task = f"# Task\n\n{question.inputs['task']}"  # which has a heading of its own
    return "\n".join([*notes, material.text.replace(task, "").strip()])


def _conversation(llm: LLM, session_id: str) -> str:
    if not (path := llm.study.log_path(session_id)):
        return "There is no log."
    chosen = llm.study.sessions.set_index("session_id").get("conversation", {})
    log = llm.reader.log(LogFile.of(path, chosen.get(session_id)))
    return "\n".join([*(f"[{warning}]" for warning in log.warnings), log.conversation])


def _steps(answer: Answer) -> Iterator[str]:
    for record in answer.records:
        if record.tools:
            yield f"It had {', '.join(record.tools)}."
        for name, arguments, result in exchange.uses(record.exchange):
            yield f"▶ {name}\n{_readable(arguments)}\n◀ It returned\n{result}"


def _readable(arguments: str) -> str:
    """Give code its line breaks back."""
    try:
        return "\n".join(str(v) if name == "code" else f"{name}: {v}" for name, v in json.loads(arguments).items())
    except (ValueError, AttributeError):
        return arguments


def _verdicts(rubric: Rubric, answers: Mapping[str, Answer]) -> Iterator[tuple[str, str]]:
    totals = []
    for judge, answer in answers.items():
        score = score_of(rubric, answer)
        outcome = f"no score ({answer.status}: {answer.reason})" if score is None else f"{score:.4g} of 100"
        totals.append("; ".join([f"{judge}: {outcome}", *answer.warnings]))
    yield "In all", "\n".join(totals)
    for number, criterion in enumerate(rubric.criteria()):
        lines = [f"{label}: {criterion[key]}" for key, label in LABELS.items() if key in criterion]
        for judge, answer in answers.items():
            if answer.values:
                verdict = answer.values[number]
                lines.append(f"\n{judge}: {verdict.points:g} of {criterion['points']:g}\n{verdict.reason}")
        yield f"{number + 1}. {criterion['description']} ({criterion['category']})", "\n".join(lines).strip()
