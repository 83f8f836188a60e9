"""A rubric file and its earlier versions. Of the paper's fields, only categories and criteria are required."""

import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import pandas as pd
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, ValidationError, model_validator

from collab_utils._errors import InputError, explain
from collab_utils._files import as_json, shown, write_atomic
from collab_utils._former_keys import readings
from collab_utils._text import decode
from collab_utils.study import Study
from collab_utils.study.ids import folder_name
from collab_utils.study.model import find_folder

_VERSIONS = "replies/rubric-versions"


class _Lenient(BaseModel):
    model_config = ConfigDict(extra="allow")


class Criterion(_Lenient):
    description: str = Field(min_length=1)
    points: FiniteFloat  # below zero for a penalty
    expected_value: Any = None
    evaluation_method: str | None = None


class Category(_Lenient):
    name: str
    max_points: FiniteFloat | None = None
    criteria: list[Criterion] = Field(min_length=1)

    @property
    def available(self) -> float:
        return sum(max(criterion.points, 0) for criterion in self.criteria)

    @model_validator(mode="after")
    def _adds_up(self) -> Self:
        if self.max_points is not None and not math.isclose(self.available, self.max_points, abs_tol=0.02):
            problem = f"({self.name}) has criteria worth {self.available:g}, but max_points is {self.max_points:g}"
            raise ValueError(f"{problem}. Make them agree")
        return self


class Rubric(_Lenient):
    task_id: str | int | None = None
    total_points: FiniteFloat = Field(default=100, gt=0)
    scoring_categories: list[Category] = Field(min_length=1)
    expected_answers: Any = None
    critical_requirements: Any = None
    evaluation_notes: Any = None
    generated_by: str | None = None
    task_digest: str | None = None  # of the prompt and reference files that it was written for
    corrections: str | None = None  # what was changed since, in the editor's words

    @property
    def available(self) -> float:
        return sum(category.available for category in self.scoring_categories)

    @model_validator(mode="after")
    def _adds_up(self) -> Self:
        if not math.isclose(self.available, self.total_points, abs_tol=0.05) or not self.available:
            problem = f"the criteria add up to {self.available:g}, not {self.total_points:g}"
            raise ValueError(f'{problem}. Correct the points, or state "total_points": {self.available:g}')
        return self

    def criteria(self) -> list[dict[str, Any]]:
        """Return all that a judge is told of each criterion. This enters a reply's key, so it must not change."""
        names = ("description", "points", "expected_value", "evaluation_method")
        return [
            {"category": category.name} | _given(criterion, names)
            for category in self.scoring_categories
            for criterion in category.criteria
        ]

    def advice(self) -> dict[str, Any]:
        """Return what a judge of the whole rubric is told besides. This enters the key too."""
        return _given(self, ("expected_answers", "critical_requirements", "evaluation_notes"))

    def write(self, path: Path) -> None:
        write_atomic(path, as_json(self.model_dump(exclude_none=True)))


def _given(part: BaseModel, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(part, name)) not in (None, "", [], {})}


def read_rubric(path: Path) -> Rubric:
    try:
        return Rubric.model_validate(json.loads(decode(path.read_bytes())))
    except ValidationError as error:
        raise InputError(f"{shown(path)}: {explain(error)}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{shown(path)} is not valid JSON: {error}.\nMend it, or delete it to get a new one."
        ) from None


def rubric_path(study: Study, task_id: str, source: str = "generated") -> Path:
    folder = "rubrics/official" if source == "official" else "rubrics"
    paths = [study.file(folder, f"{folder_name(id)}.json") for id in readings(task_id)]
    return next(filter(Path.is_file, paths), paths[0])


def read_rubrics(study: Study, *, prefer: str = "generated", only: str | None = None) -> dict[str, Rubric]:
    """Read the rubric of each task that has one.

    Parameters
    ----------
    study
        The study.
    prefer
        Which to take where a task has both: the study's own, "generated", or its task set's, "official".
    only
        One of those two, to read no other.

    Returns
    -------
    dict
        Each rubric, by task_id.

    Examples
    --------
    >>> len(grading.read_rubrics(study))
    8
    """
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


def criteria_table(rubrics: Mapping[str, Rubric]) -> pd.DataFrame:
    """List every criterion, for reading.

    Parameters
    ----------
    rubrics
        Each task's rubric, by task_id, from `read_rubrics`.

    Returns
    -------
    DataFrame
        task_id, category, points, description and expected_value.

    Examples
    --------
    >>> grading.criteria_table(rubrics).groupby("task_id")["points"].sum().unique().tolist()
    [100.0]
    """
    rows = [{"task_id": task_id} | criterion for task_id, rubric in rubrics.items() for criterion in rubric.criteria()]
    return pd.DataFrame(rows, columns=["task_id", "category", "points", "description", "expected_value"])


def _versions(study: Study, task_id: str) -> tuple[Path, list[Path]]:
    """Return the folder of a task's versions, and their files, oldest first."""
    folder = study.file(_VERSIONS, find_folder(study.path / _VERSIONS, task_id))
    return folder, sorted(folder.glob("[0-9]*.json"))


def _differs(a: Rubric, b: Rubric) -> bool:
    return (a.criteria(), a.advice()) != (b.criteria(), b.advice())


def save_versions(study: Study, rubrics: Mapping[str, Rubric]) -> None:
    """Keep a copy of each rubric that is new or has been edited."""
    for task_id, rubric in rubrics.items():
        folder, paths = _versions(study, task_id)
        if not paths or _differs(read_rubric(paths[-1]), rubric):
            rubric.write(folder / f"{int(paths[-1].stem) + 1 if paths else 1:04}.json")


def previous(study: Study, rubrics: Mapping[str, Rubric]) -> dict[str, Rubric]:
    """Return, for each task that has one, the latest version that differs from today's."""
    return {
        task_id: old
        for task_id, rubric in rubrics.items()
        for old in map(read_rubric, _versions(study, task_id)[1])  # the newest overwrites
        if _differs(old, rubric)
    }
