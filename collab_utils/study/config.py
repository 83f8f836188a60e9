"""`study.toml`: a study's settings, checked."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    FiniteFloat,
    ValidationError,
    field_validator,
    model_validator,
)

from collab_utils.errors import InputError, explain
from collab_utils.files import shown
from collab_utils.text import decode

FORMAT = 1

# An allow-list, because litellm takes addresses, keys and headers under many names.
SAMPLING_OPTIONS = (
    "frequency_penalty",
    "max_tokens",
    "presence_penalty",
    "reasoning_effort",
    "seed",
    "temperature",
    "top_k",
    "top_p",
)


def _rising(ends: tuple[float, float]) -> tuple[float, float]:
    if ends[0] >= ends[1]:
        raise ValueError(f"is [{ends[0]:g}, {ends[1]:g}]. Give the low end first, as in [0, 100]")
    return ends


Range = Annotated[tuple[FiniteFloat, FiniteFloat], AfterValidator(_rising)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Price(Section):
    """US dollars for a million tokens."""

    input: FiniteFloat = Field(ge=0)
    output: FiniteFloat = Field(ge=0)


class Model(Section):
    """An LLM and how to ask it. In the file, its litellm name alone will do."""

    model: str = Field(min_length=1)
    api_base: str | None = None
    settings: dict[str, int | FiniteFloat | str] = {}
    per_criterion: bool = False
    images: bool = False
    max_chars: int | None = Field(default=None, ge=200)
    price: Price | None = None
    retired: bool = False

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        return {"model": value} if isinstance(value, str) else value

    @field_validator("model")
    @classmethod
    def _no_address(cls, name: str) -> str:
        if "://" in name:
            raise ValueError(f"is {name!r}, which holds an address. Put the address in api_base")
        return name

    @field_validator("settings")
    @classmethod
    def _only_sampling(cls, settings: dict[str, Any]) -> dict[str, Any]:
        if unknown := sorted(set(settings) - set(SAMPLING_OPTIONS)):
            raise ValueError(f"has {', '.join(unknown)}. It takes only {', '.join(SAMPLING_OPTIONS)}")
        if not isinstance(limit := settings.get("max_tokens", 1), int) or limit < 1:
            raise ValueError(f"has max_tokens = {limit!r}. Give a whole number above 0")
        return settings


class Grading(Section):
    """No model has a default: a reply belongs to its model, so a default that changed would orphan paid replies."""

    rubric_model: Model | None = None
    judges: list[Model] = []
    behaviour_model: Model | None = None
    concurrency: int = Field(default=16, ge=1, le=256)
    timeout_s: FiniteFloat = Field(default=300, gt=0)

    @field_validator("judges")
    @classmethod
    def _distinct(cls, judges: list[Model]) -> list[Model]:
        names = [judge.model for judge in judges]
        if twice := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"names {twice[0]} twice. List each model once")
        return judges


class Item(Section):
    """A survey question's scale: labels coded 1, 2, ..., or a range of numbers."""

    title: str | None = None
    labels: list[str] | None = Field(default=None, min_length=2)
    range: Range | None = None

    @model_validator(mode="after")
    def _one_scale(self) -> Self:
        if self.labels and self.range:
            raise ValueError("has both labels and range. Keep one")
        return self

    @property
    def ends(self) -> tuple[float, float] | None:
        """The lowest and highest answer, where the scale has them."""
        return (1, len(self.labels)) if self.labels else self.range


class Survey(Section):
    file: str | None = None
    columns: dict[str, str] = {}


class Config(Section):
    format: Literal[1] = 1
    name: str | None = None
    credit: str | None = None
    simulated: bool = False
    assigned: bool = False
    independent_scores: bool = False
    planned_sessions: int | None = Field(default=None, ge=1)
    score_range: Range = (0, 100)
    columns: dict[str, str] = {}
    grading: Grading = Grading()
    items: dict[str, Item] = {}
    surveys: dict[str, Survey] = {}


def read_config(path: Path) -> Config:
    """Read a study.toml. A study without one has the defaults."""
    if not path.is_file():
        return Config()
    try:
        settings = tomllib.loads(decode(path.read_bytes()))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{shown(path)} is not valid TOML: {error}.\nText needs straight double quotes.") from None
    if isinstance(version := settings.get("format"), int) and version > FORMAT:
        raise InputError(f"{shown(path)} has format = {version}, from a newer workbook. Upgrade this one to read it.")
    try:
        return Config.model_validate(settings)
    except ValidationError as error:
        raise InputError(f"{shown(path)}: {explain(error)}") from None
