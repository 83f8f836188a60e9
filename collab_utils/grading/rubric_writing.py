"""A model writes each task's rubric from its prompt and reference files, and says how it matches the official one.

No deliverable is ever opened here.
"""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd
from pydantic import FiniteFloat

from collab_utils._files import digest
from collab_utils._former_keys import variants
from collab_utils._reading import Reader
from collab_utils.grading.answers import InvalidReply
from collab_utils.grading.llm import LLM, Answer
from collab_utils.grading.questions import (
    CannotAsk,
    Material,
    Question,
    Strict,
    YesNo,
    fence,
    in_calls,
    instructions,
    references,
    shorten,
    task_prompt,
    yes_no_request,
)
from collab_utils.grading.rubrics import Rubric, read_rubrics, rubric_path
from collab_utils.study import Study
from collab_utils.study.config import ModelSpec

CATEGORIES = {
    "correctness": "Correctness & Accuracy",
    "completeness": "Deliverable Completeness",
    "requirements": "Task Requirements",
    "quality": "Technical Quality",
}
_MATCHES = ["task_id", "measure", "criterion", "matched", "reason"]


class _DraftCriterion(Strict):
    description: str
    expected_value: str
    evaluation_method: str
    weight: FiniteFloat


class _DraftCategory(Strict):
    criteria: list[_DraftCriterion]


class _Guidance(Strict):
    specific_values: list[str]
    critical_requirements: list[str]
    evaluation_notes: str


def write_rubrics(llm: LLM, points: Mapping[str, float], *, prefer: str = "generated") -> pd.DataFrame:
    """Have a model write a rubric for each task that has a prompt and none yet. None is ever overwritten.

    Parameters
    ----------
    llm
        The way to the study's models, from `nb.llm`.
    points
        The points of correctness, completeness, requirements and quality, which add up to 100.
    prefer
        With "official", a task that has an official rubric gets no other.

    Returns
    -------
    DataFrame
        task_id, status, source and note.

    Examples
    --------
    >>> points = {"correctness": 40, "completeness": 30, "requirements": 20, "quality": 10}
    >>> set(grading.write_rubrics(llm, points)["status"])
    {'ok'}
    """
    study = llm.study
    model = llm.study.config.grading.rubric_model
    own = read_rubrics(study, only="generated")
    official = read_rubrics(study, only="official")
    existing = own if model else official | own
    if prefer == "official":
        existing = own | official
    prompted = [task for task in study.with_folders(study.tasks, "task_id")["task_id"] if task_prompt(study, task)]

    by_a_model = [task for task in prompted if task not in existing or (task in own and own[task].generated_by)]
    asked = {task: [_question(study, llm.reader, model, task)] for task in by_a_model if model}
    answers = llm.ask({task: asked[task] for task in asked if task not in existing})
    llm.stored(asked)  # to count the cost of the earlier ones too

    rows: list[tuple[str, str, str | None, str]] = []
    for task in sorted({*prompted, *existing}):
        if (rubric := existing.get(task)) is None:
            answer = answers.get(task, Answer("not asked", "study.toml names no rubric_model under [grading]"))
            if answer.status != "ok":
                rows.append((task, answer.status, None, answer.reason))
                continue
            rubric = _assemble(task, answer, points, asked[task][0])
            rubric.write(rubric_path(study, task))
        notes = list(getattr(rubric, "not_seen", []))
        stale = rubric.task_digest and task in prompted and rubric.task_digest not in _task_digests(study, task)
        if stale:
            notes.append("the task's files have changed since: check it and remove its task_digest, or delete it")
        source = "official" if rubric is official.get(task) else "you"
        if rubric.generated_by:
            source = rubric.generated_by + (", corrected" if rubric.corrections else "")
        rows.append((task, "task changed" if stale else "ok", source, "; ".join(notes)))
    return pd.DataFrame(rows, columns=["task_id", "status", "source", "note"])


def _task_digests(study: Study, task_id: str) -> set[str]:
    files = references(study, task_id)
    inputs = {"task": task_prompt(study, task_id), "files": files.hashes}
    return {digest(former) for _, former in variants("", inputs, {"files": files.forms()})}


def _question(study: Study, reader: Reader, model: ModelSpec, task_id: str) -> Question:
    prompt = task_prompt(study, task_id)
    files = dataclasses.replace(references(study, task_id), pictures=model.images)

    def material() -> Material:
        source = reader.document(files)
        if source.status == "unreadable":
            raise CannotAsk("unreadable", "; ".join(source.warnings))
        text, cuts = shorten(source.text, model.max_chars)
        shown = fence("references", text) if files.hashes else "There are none."
        warnings = [*source.warnings, *cuts] if files.hashes else []
        return Material(f"# Task\n\n{prompt}\n\n# Reference files\n\n{shown}", source.pictures, warnings)

    return Question(
        "rubrics",
        model,
        instructions(study, "rubric"),
        inputs={"task": prompt, "files": files.hashes},
        material=material,
        request="Write the rubric.",
        fields=dict.fromkeys(CATEGORIES, _DraftCategory) | {"guidance": _Guidance},
        files=files,
        check=_check,
        forms={"files": files.forms()},
    )


def _check(answer: dict[str, Any]) -> None:
    for name in CATEGORIES:
        if not answer[name].criteria:
            raise InvalidReply(f"{name} has no criterion")
        if any(criterion.weight <= 0 or not criterion.description.strip() for criterion in answer[name].criteria):
            raise InvalidReply(f"a criterion of {name} lacks a description or a weight above 0")


def share_out(total: float, weights: list[float]) -> list[float]:
    """Split points in proportion, to the half point where that leaves none with nothing, so that they add up."""
    bounds = np.cumsum([0, *weights]) / sum(weights) * total
    rounded = np.diff([*np.round(2 * bounds[:-1]) / 2, total])
    return (rounded if rounded.min() > 0 else np.diff(bounds)).tolist()


def _assemble(task_id: str, answer: Answer, points: Mapping[str, float], question: Question) -> Rubric:
    """Models add up badly, so they give weights and code makes points of them."""
    *drafts, guidance = answer.values
    categories = []
    for (key, name), draft in zip(CATEGORIES.items(), drafts, strict=True):
        shares = share_out(points[key], [criterion.weight for criterion in draft.criteria])
        listed = [c.model_dump(exclude={"weight"}) | {"points": p} for c, p in zip(draft.criteria, shares, strict=True)]
        categories.append({"name": name, "max_points": points[key], "criteria": listed})
    return Rubric.model_validate(
        {
            "task_id": task_id,
            "scoring_categories": categories,
            "expected_answers": {"specific_values": guidance.specific_values},
            "critical_requirements": guidance.critical_requirements,
            "evaluation_notes": guidance.evaluation_notes,
            "reference_files_analyzed": [name for name, _ in question.inputs["files"]],
            "generated_by": question.model.model,
            "task_digest": digest(question.inputs),
            **({"not_seen": answer.warnings} if answer.warnings else {}),
        }
    )


def compare_rubrics(llm: LLM, generated: Mapping[str, Rubric], official: Mapping[str, Rubric]) -> pd.DataFrame:
    """Have a model match the criteria of generated and official rubrics.

    Recall asks of each official criterion whether the generated rubric checks it. Precision asks the reverse.

    Parameters
    ----------
    llm
        The way to the study's models, from `nb.llm`.
    generated, official
        The rubrics from each source, by task_id.

    Returns
    -------
    DataFrame
        task_id, measure, criterion, matched (1, 0, or NaN with no valid reply) and reason.

    Examples
    --------
    >>> official = grading.read_rubrics(study, only="official")
    >>> sorted(set(grading.compare_rubrics(llm, rubrics, official)["measure"]))
    ['precision', 'recall']
    """
    grading = llm.study.config.grading
    model = grading.rubric_model or next(iter(grading.judges), None)
    if model is None:
        return pd.DataFrame(columns=_MATCHES)
    asked = {}
    for task_id in sorted(generated.keys() & official.keys()):
        ours = _lines(generated[task_id])
        theirs = _lines(official[task_id])
        for measure, items, whole in (("recall", theirs, ours), ("precision", ours, theirs)):
            for part, question in enumerate(_matching(model, instructions(llm.study, "coverage"), items, whole)):
                asked[task_id, measure, part] = [question]

    rows = []
    for (task_id, measure, part), answer in llm.ask(asked).items():
        for line, label in zip_longest(asked[task_id, measure, part][0].inputs["criteria"], answer.values):
            verdict = (label.result == "yes", label.reason) if label else (None, answer.reason)
            rows.append((task_id, measure, line, *verdict))
    return pd.DataFrame(rows, columns=_MATCHES).astype({"matched": float})


def _matching(model: ModelSpec, system: str, items: list[str], whole: list[str]) -> list[Question]:
    material = functools.partial(Material, "# The whole rubric\n\n" + "\n".join(f"- {line}" for line in whole))

    def ask(some: Sequence[str]) -> Question:
        named = {f"criterion_{number}": line for number, line in enumerate(some, start=1)}
        return Question(
            "coverage",
            model,
            system,
            inputs={"rubric": whole, "criteria": some},
            material=material,
            request=yes_no_request("Criteria from the other rubric", named),
            fields=dict.fromkeys(named, YesNo),
        )

    return in_calls(model, items, ask)


def _lines(rubric: Rubric) -> list[str]:
    return [
        c["description"] + (f" Expected: {c['expected_value']}" if "expected_value" in c else "")
        for c in rubric.criteria()
    ]
