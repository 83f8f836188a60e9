"""A rubric file: the paper's fields, of which only categories and criteria are required."""

import json
import math
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, ValidationError, model_validator

from collab_utils._errors import InputError, explain
from collab_utils._files import shown
from collab_utils._text import decode


class _Part(BaseModel):
    model_config = ConfigDict(extra="allow")


class Criterion(_Part):
    description: str = Field(min_length=1)
    points: FiniteFloat  # below zero for a penalty
    expected_value: Any = None
    evaluation_method: str | None = None


class Category(_Part):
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


class Rubric(_Part):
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
