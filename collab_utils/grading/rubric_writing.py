"""A rubric for each task, written from its prompt and reference files. No deliverable is ever opened here."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import FiniteFloat

from collab_utils._errors import InputError
from collab_utils._files import as_json, digest, write_atomic
from collab_utils._reading import Files, Reader
from collab_utils.grading.llm import LLM
from collab_utils.grading.questions import (
    CannotAsk,
    InvalidReply,
    Material,
    Question,
    Strict,
    fence,
    instructions,
    shorten,
    task_prompt,
)
from collab_utils.grading.rubric import Rubric, read_rubric
from collab_utils.study import Study
from collab_utils.study.config import Model
from collab_utils.study.ids import folder_name

CATEGORIES = {
    "correctness": "Correctness & Accuracy",
    "completeness": "Deliverable Completeness",
    "requirements": "Task Requirements",
    "quality": "Technical Quality",
}


class _Criterion(Strict):
    description: str
    expected_value: str
    evaluation_method: str
    weight: FiniteFloat


class _Category(Strict):
    criteria: list[_Criterion]


class _Guidance(Strict):
    specific_values: list[str]
    critical_requirements: list[str]
    evaluation_notes: str


def rubric_path(study: Study, task_id: str, kind: str = "generated") -> Path:
    return study.file("rubrics", *(["official"] if kind == "official" else []), f"{folder_name(task_id)}.json")


def read_rubrics(study: Study, *, prefer: str = "generated", only: str | None = None) -> dict[str, Rubric]:
    """Return the rubric of each task that has one: the study's own ("generated") or its task set's ("official")."""
    if only is None:
        other = "generated" if prefer == "official" else "official"
        return dict(sorted((read_rubrics(study, only=other) | read_rubrics(study, only=prefer)).items()))
    if not study.file("rubrics").is_dir():
        return {}
    paths = {task_id: rubric_path(study, task_id, only) for task_id in study.tasks["task_id"]}
    return {task_id: read_rubric(path) for task_id, path in paths.items() if path.is_file()}


def rubric_problems(study: Study) -> list[str]:
    """Return what is wrong with each rubric file, where reading them would stop at the first."""
    problems = []
    for path in sorted(study.file("rubrics").glob("**/[!.]*.json")):
        try:
            read_rubric(path)
        except InputError as error:
            problems.append(str(error))
    return problems


def write_rubrics(llm: LLM, points: Mapping[str, float], *, prefer: str = "generated") -> pd.DataFrame:
    """Write a rubric for each task that has a prompt and none yet, with these `points` for the four categories.

    Returns task_id, status, source and note. A rubric that exists is never overwritten.
    """
    study, model = llm.study, llm.study.config.grading.rubric_model
    own, official = read_rubrics(study, only="generated"), read_rubrics(study, only="official")
    existing = own | official if prefer == "official" else own if model else official | own
    with_prompts = ((task, task_prompt(study, task)) for task in study.with_folders(study.tasks, "task_id")["task_id"])
    prompts = {task: prompt for task, prompt in with_prompts if prompt}
    questions = rubric_questions(study, llm.reader, [task for task in prompts if task not in existing])
    answers = llm.ask(list(questions.values()))
    earlier = [task for task in prompts if task in own and own[task].generated_by]
    llm.stored(list(rubric_questions(study, llm.reader, earlier).values()))  # so that their cost is in the usage

    rows: list[tuple[str, str, str | None, str]] = []
    for task in sorted({*prompts, *existing}):
        rubric, notes = existing.get(task), []
        if rubric is None and model is None:
            rows.append((task, "not asked", None, "study.toml names no rubric_model under [grading]"))
            continue
        if rubric is None:
            answer = answers[questions[task].key]
            if answer.status != "ok":
                rows.append((task, answer.status, None, answer.reason))
                continue
            rubric = _assemble(task, answer.fields, points, questions[task], list(answer.warnings))
            write_atomic(rubric_path(study, task), as_json(rubric.model_dump(exclude_none=True)))
        notes += (rubric.model_extra or {}).get("not_seen", [])
        stale = rubric.task_digest and task in prompts and rubric.task_digest != digest(_task_inputs(study, task)[0])
        if stale:
            notes.append("the task's files have changed since: check it and remove its task_digest, or delete it")
        source = (
            f"{rubric.generated_by}{', corrected' if rubric.corrections else ''}"
            if rubric.generated_by
            else "official"
            if rubric is official.get(task)
            else "you"
        )
        rows.append((task, "task changed" if stale else "ok", source, "; ".join(notes)))
    return pd.DataFrame(rows, columns=["task_id", "status", "source", "note"])


def rubric_questions(study: Study, reader: Reader, task_ids: list[str]) -> dict[str, Question]:
    model = study.config.grading.rubric_model
    return {task_id: _question(study, reader, model, task_id) for task_id in task_ids} if model else {}


def _task_inputs(study: Study, task_id: str) -> tuple[dict[str, Any], Files]:
    files = Files.of(study.file("tasks", study.task_folder(task_id).name, "references"))
    return {"task": task_prompt(study, task_id), "files": files.hashes}, files


def _question(study: Study, reader: Reader, model: Model, task_id: str) -> Question:
    inputs, files = _task_inputs(study, task_id)
    files = dataclasses.replace(files, pictures=model.images)

    def material() -> Material:
        references = reader.document(files)
        if references.status == "unreadable":
            raise CannotAsk("unreadable", "; ".join(references.warnings))
        text, cuts = shorten(references.text, model.max_chars)
        shown = fence("references", text) if files.hashes else "There are none."
        warnings = [*references.warnings, *cuts] if files.hashes else []
        return Material(f"# Task\n\n{inputs['task']}\n\n# Reference files\n\n{shown}", references.pictures, warnings)

    fields = dict.fromkeys(CATEGORIES, _Category) | {"guidance": _Guidance}
    request = "Write the rubric."
    return Question("rubrics", model, instructions(study, "rubric"), inputs, material, request, fields, files, _check)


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


def _assemble(
    task_id: str, reply: dict[str, Any], points: Mapping[str, float], question: Question, warnings: list[str]
) -> Rubric:
    """Models add up badly, so they give weights and code makes points of them."""
    categories = []
    for key, name in CATEGORIES.items():
        criteria = reply[key].criteria
        shares = share_out(points[key], [criterion.weight for criterion in criteria])
        listed = [c.model_dump(exclude={"weight"}) | {"points": p} for c, p in zip(criteria, shares, strict=True)]
        categories.append({"name": name, "max_points": points[key], "criteria": listed})
    return Rubric.model_validate(
        {
            "task_id": task_id,
            "scoring_categories": categories,
            "expected_answers": {"specific_values": reply["guidance"].specific_values},
            "critical_requirements": reply["guidance"].critical_requirements,
            "evaluation_notes": reply["guidance"].evaluation_notes,
            "reference_files_analyzed": [name for name, _ in question.inputs["files"]],
            "generated_by": question.model.model,
            "task_digest": digest(question.inputs),
            **({"not_seen": warnings} if warnings else {}),
        }
    )


def criteria_table(rubrics: Mapping[str, Rubric]) -> pd.DataFrame:
    """Return every criterion as a row, for reading."""
    rows = [{"task_id": task_id} | criterion for task_id, rubric in rubrics.items() for criterion in rubric.criteria()]
    return pd.DataFrame(rows, columns=["task_id", "category", "points", "description", "expected_value"])
