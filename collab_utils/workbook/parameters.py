"""Notebook parameters: what a run gives each notebook, checked before anything runs.

Their values live in the notebooks. This module knows only what type of value each can take.
"""

import ast
import contextlib
import functools
import json
import math
from collections.abc import Mapping
from types import NoneType
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, FiniteFloat, NonNegativeInt, PositiveInt, TypeAdapter, ValidationError

from collab_utils._errors import InputError, did_you_mean
from collab_utils._files import shown
from collab_utils.rating._paper.posterior import Priors
from collab_utils.workbook.sources import Saved

# Each notebook that can send has its own. A run sets them all, so a notebook saved with LIVE = True spends nothing.
CONSENT = {"BUDGET": None} | dict.fromkeys(["LIVE", "REGRADE", "ALLOW_CODE", "PROBE", "TRUST_JUDGES"], False)
CHOICE = ("STUDY", "SETTINGS", "OUT")  # these say which run it is, and are recorded as that
_PRIORS = ("MU0", "SIGMA0", "BETA", "K")

_Positive = Annotated[FiniteFloat, Field(gt=0)]
_NotNegative = Annotated[FiniteFloat, Field(ge=0)]
_Share = Annotated[FiniteFloat, Field(gt=0, lt=1)]


def _a_whole_rubric(points: dict[str, float]) -> dict[str, float]:
    if len(points) != 4 or not math.isclose(sum(points.values()), 100):
        raise ValueError("give all four categories, adding up to 100")
    return points


_Categories = dict[Literal["correctness", "completeness", "requirements", "quality"], _Positive]
_TYPES: dict[str, Any] = {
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
    "DRAWS": PositiveInt,
    "MAX_WORK": _Positive,
    "SEED": NonNegativeInt,
    "MIN_FAMILIARITY": FiniteFloat,
    "SKILL": Literal["conservative", "mu"],
    "TIE_MARGIN": _NotNegative,
    "ZERO_METHOD": Literal["wilcox", "pratt"],
    **dict.fromkeys(["FEW_TASKS", "FEW_GRADES", "FEWEST"], PositiveInt),
    "FIGURE_WIDTH": Annotated[FiniteFloat, Field(ge=2.5, le=20)] | None,
    "GOOD_R": _Share,
    "POOR_R": _Share,
    **dict.fromkeys(["LIVE", "REGRADE", "ALLOW_CODE", "PROBE", "TRUST_JUDGES", "COVARIANCE", "COMPARE_RUBRICS"], bool),
    "PUBLISHED": bool | None,
    "BLANK_LIMIT": Annotated[FiniteFloat, Field(ge=0, le=100)],
}


_TYPES_LIKE: dict[type, Any] = {float: FiniteFloat, NoneType: Any}  # any other takes the type of its value in the cell
_validator = functools.cache(TypeAdapter[Any])


def checked(name: str, value: Any, like: Any = None) -> Any:
    """Return a value as its parameter's type: ours from the table above, a user's own `like` its value in the cell."""
    expected = _TYPES.get(name) or _TYPES_LIKE.get(type(like), type(like))
    typed = value
    if isinstance(value, str) and expected is not str and (value == "None" or value.startswith(("[", "{", "("))):
        with contextlib.suppress(ValueError, SyntaxError):
            typed = ast.literal_eval(value)
    try:
        return _validator(expected).validate_python(typed)
    except ValidationError as error:
        remedy = error.errors()[0]["msg"].removeprefix("Value error, ").partition(", unable")[0]
        raise InputError(f"{name} is {value!r}: {remedy.replace('Input should', 'it should')}.") from None


def recorded(source: Saved, values: Mapping[str, Any]) -> dict[str, Any]:
    """Return a notebook's parameters among `values`, checked, as the manifest holds them."""
    own = {name: checked(name, values[name]) for name in source.parameters if name in values and name not in CHOICE}
    return json.loads(json.dumps(own, default=repr))


def binding(values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the parameters that shape a result. What was allowed to be sent shows in the stored replies."""
    return {name: value for name, value in values.items() if name not in CONSENT}


def check(sources: list[Saved], in_reach: list[Saved], settings: Mapping[str, Any]) -> None:
    """Refuse a setting that no notebook of this run takes. papermill itself only warns of a wrong name."""
    homes = {name: source for source in reversed(sources) for name in source.parameters}  # the first that takes each
    for name, value in settings.items():
        if not (home := homes.get(name)):
            hint = did_you_mean(name, [*homes, "FROM", "UNTIL", "OUT"])
            raise InputError(f"No notebook has a parameter {name}.{hint}")
        if name not in CONSENT and home not in in_reach:
            raise InputError(f"{name} belongs to {home.name}, which this run leaves out. Run that one too.")
        checked(name, value, home.parameters[name])
    for values in (source.parameters | injected(source, settings) for source in in_reach):
        if values.keys() >= set(_PRIORS):  # each may be sound, and the set of them not
            Priors(*(float(values[name]) for name in _PRIORS))


def injected(source: Saved, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return those of the settings that a notebook takes, and check the values that its cell gives the rest."""
    wanted = CONSENT | dict(settings)
    try:
        recorded(source, {name: value for name, value in source.parameters.items() if name not in wanted})
    except InputError as error:
        raise InputError(f"{shown(source.path)}: {error}") from None
    return {name: checked(name, wanted[name], like) for name, like in source.parameters.items() if name in wanted}
