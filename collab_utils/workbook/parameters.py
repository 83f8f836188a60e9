"""Notebook parameters: read from the `parameters` cells, and checked before anything runs.

Their values live in the notebooks. This module knows only what kind of value each can take.
"""

import ast
import contextlib
import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, FiniteFloat, TypeAdapter, ValidationError

from collab_utils._errors import InputError, did_you_mean
from collab_utils._files import shown
from collab_utils.workbook.places import NOTEBOOKS

# Each notebook that can send has its own. A run sets them all, so a notebook saved with LIVE = True spends nothing.
CONSENT = {"LIVE": False, "BUDGET": None, "REGRADE": False}

_Positive = Annotated[FiniteFloat, Field(gt=0)]
_NotNegative = Annotated[FiniteFloat, Field(ge=0)]
_Share = Annotated[FiniteFloat, Field(gt=0, lt=1)]
_Count = Annotated[int, Field(ge=1)]


def _a_whole_rubric(points: dict[str, float]) -> dict[str, float]:
    if len(points) != 4 or not math.isclose(sum(points.values()), 100):
        raise ValueError("give all four categories, adding up to 100")
    return points


_Categories = dict[Literal["correctness", "completeness", "requirements", "quality"], _Positive]
_KINDS: dict[str, Any] = {
    "BUDGET": _NotNegative | None,
    "CATEGORY_POINTS": Annotated[_Categories, AfterValidator(_a_whole_rubric)],
    "RUBRICS": Literal["generated", "official"],
    "SCORES": Literal["given", "judges"],
    "PANEL": Literal["all", "shared", "active"],
    "MU0": FiniteFloat,
    "SIGMA0": _Positive,
    "BETA": _Positive,
    "K": _NotNegative,
    "ALPHA": _Share,
    "DRAWS": _Count,
    "MAX_WORK": _Positive,
    "SEED": Annotated[int, Field(ge=0)],
    "MIN_FAMILIARITY": FiniteFloat,
    "SKILL": Literal["conservative", "mu"],
    "TIE_MARGIN": _NotNegative,
    "ZERO_METHOD": Literal["wilcox", "pratt"],
    "GOOD_R": _Share,
    "POOR_R": _Share,
    **dict.fromkeys(["LIVE", "REGRADE", "COVARIANCE", "COMPARE_RUBRICS"], bool),
}


def checked(name: str, value: Any, like: Any = None) -> Any:
    """Return a value as its parameter's type: ours from the table above, a user's own `like` its value in the cell."""
    kind = _KINDS.get(name) or (FiniteFloat if isinstance(like, float) else Any if like is None else type(like))
    typed = value
    if isinstance(value, str) and kind is not str and (value == "None" or value.startswith(("[", "{", "("))):
        with contextlib.suppress(ValueError, SyntaxError):
            typed = ast.literal_eval(value)
    try:
        return TypeAdapter(kind).validate_python(typed)
    except ValidationError as error:
        remedy = error.errors()[0]["msg"].removeprefix("Value error, ").partition(", unable")[0]
        raise InputError(f"{name} is {value!r}: {remedy.replace('Input should', 'it should')}.") from None


def in_cell(notebook: Path) -> dict[str, Any]:
    """Return the literals of a notebook's `parameters` cell."""
    try:
        cells = json.loads(notebook.read_bytes())["cells"]
    except (OSError, ValueError, KeyError) as error:
        raise InputError(f"{shown(notebook)} cannot be read as a notebook: {error}.") from None
    tagged = ["".join(cell["source"]) for cell in cells if "parameters" in cell["metadata"].get("tags", [])]
    if len(tagged) != 1:
        raise InputError(f"{shown(notebook)} has {len(tagged)} cells tagged `parameters`. It needs exactly one.")
    values, line = {}, 1
    try:
        for statement in ast.parse(tagged[0]).body:
            line = statement.lineno
            match statement:
                case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                    values[name] = ast.literal_eval(value)
                case _:
                    raise ValueError
    except (ValueError, SyntaxError) as error:
        where = f"{shown(notebook)}, line {getattr(error, 'lineno', line)} of the parameters cell"
        raise InputError(f"{where}: write NAME = a plain value, and move other code to the next cell.") from None
    return values


def for_run(folder: Path, steps: list[str], settings: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Return the values to inject into each notebook that will run. papermill itself only warns of a wrong name."""
    cells = {step: in_cell(folder / name) for step, name in NOTEBOOKS.items()}
    for name in settings:
        homes = [step for step, cell in cells.items() if name in cell]
        if not homes:
            known = [name for cell in cells.values() for name in cell]
            raise InputError(
                f"No notebook has a parameter {name}.{did_you_mean(name, [*known, 'FROM', 'UNTIL', 'OUT'])}"
            )
        if name not in CONSENT and not set(homes) & set(steps):
            raise InputError(f"{name} belongs to notebook {homes[0]}, which this run leaves out. Run that one too.")
        checked(name, settings[name], cells[homes[0]][name])
    wanted = CONSENT | dict(settings)
    for step in steps:
        for name in cells[step].keys() - wanted.keys():
            try:
                checked(name, cells[step][name])
            except InputError as error:
                raise InputError(f"{shown(folder / NOTEBOOKS[step])}: {error}") from None
    return {
        step: {name: checked(name, wanted[name], like) for name, like in cells[step].items() if name in wanted}
        for step in steps
    }
