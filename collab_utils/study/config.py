"""A study's settings, each declared once, and the paper's survey items."""

import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import pandas as pd
from pydantic import BeforeValidator, Field, FiniteFloat, ValidationError, field_validator, model_validator

from collab_utils._errors import InputError, did_you_mean, explain
from collab_utils._files import shown
from collab_utils._text import decode
from collab_utils.study.fields import (
    CellValue,
    CellValues,
    Name,
    Range,
    Section,
    Setting,
    Value,
    as_text,
    by_name,
    two_or_more,
)
from collab_utils.study.ids import fold
from collab_utils.study.outcomes import Measurement, Outcome
from collab_utils.words import as_title

FORMAT = 1
SETTINGS_MB = 1
# An allow-list, because litellm takes addresses, keys and headers under many names.
SAMPLING_OPTIONS = (
    "frequency_penalty",
    "max_tokens",
    "presence_penalty",
    "reasoning_effort",
    "seed",
    "temperature",
    "tool_choice",
    "top_k",
    "top_p",
)
_AGENCY = ["H1", "H2", "H3", "H4", "H5"]  # the Human Agency Scale: at H1 the agent works alone


class Price(Section):
    """US dollars for a million tokens."""

    input: FiniteFloat = Field(ge=0)
    output: FiniteFloat = Field(ge=0)


class ModelSpec(Section):
    """An LLM and how to ask it. In the file, its litellm name alone will do."""

    model: str = Field(min_length=1)
    api_base: str | None = None
    settings: dict[str, int | FiniteFloat | str] = {}
    per_criterion: bool = False
    images: bool = False
    tools: bool = False
    references: bool = False
    max_chars: int | None = Field(default=None, ge=200)
    price: Price | None = None
    flex: bool = False
    retired: bool = False

    @property
    def provider(self) -> str:
        """The name up to its first slash. It is empty where that is left to litellm."""
        return self.model.partition("/")[0] if "/" in self.model else ""

    @property
    def is_claude(self) -> bool:
        return self.provider == "anthropic" or "claude" in self.model.lower()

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
    """No model has a default: replies are stored by model, so a changed default would have them paid for again."""

    rubric_model: ModelSpec | None = None
    judges: list[ModelSpec] = []
    behaviour_model: ModelSpec | None = None
    concurrency: int = Field(default=16, ge=1, le=256)
    timeout_s: FiniteFloat = Field(default=300, gt=0)

    @field_validator("judges")
    @classmethod
    def _distinct(cls, judges: list[ModelSpec]) -> list[ModelSpec]:
        names = [judge.model for judge in judges]
        if twice := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"names {twice[0]} twice. List each model once")
        return judges

    @field_validator("rubric_model", "behaviour_model")
    @classmethod
    def _no_judge(cls, model: ModelSpec | None) -> ModelSpec | None:
        if model and (model.tools or model.references):
            raise ValueError("has tools or references, which only a judge takes. Remove them")
        return model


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


class Scale(Section):
    """The mean of several survey items. Those that are `reversed` are first mirrored within the `range`."""

    items: list[Name] = Field(min_length=2)
    reversed: list[Name] = []
    title: str | None = None
    range: Range | None = None

    @model_validator(mode="before")
    @classmethod
    def _reversed_are_items(cls, value: Any) -> Any:
        """A reversed item may be listed under `items` too, or only under `reversed`."""
        if isinstance(value, dict) and all(isinstance(value.get(key), list) for key in ("items", "reversed")):
            return value | {"items": list(dict.fromkeys(map(str, [*value["items"], *value["reversed"]])))}
        return value

    def scored(self, answers: pd.DataFrame) -> pd.DataFrame:
        """Return a survey's answers to the items, all pointing the same way."""
        mirrored = {item: sum(self.range) - answers[item] for item in self.reversed} if self.range else {}
        return answers[self.items].assign(**mirrored)


class Survey(Section):
    file: str | None = None
    sheet: str | None = None
    columns: dict[str, str] = {}

    @property
    def path(self) -> Path | None:
        """`file`, in a form that reads on every system, wherever the study was set up."""
        return Path(self.file.replace("\\", "/").replace("\0", "")) if self.file else None


_ASSIGNMENT = (
    Value(True, "They were assigned, such as at random", "--assigned"),
    Value(False, "People chose for themselves", "--not-assigned"),
)
_SCORERS = (
    Value(True, "Somebody else, a test or a clock", "--independent-scores"),
    Value(False, "People scored their own work", "--own-scores"),
)
_NO_TASK = (Value({"task_id": False}, "No column names a task", "--no-task"),)
_ROW_PER_PERSON = (Value(True, "Each row is another person", "--row-per-person"),)
_NO_CONTROL = (Value(False, "Every arm is an agent", "--no-control"),)
_NO_CLUSTER = (Value([], "No column holds such groups", "--no-cluster"),)
_NO_BEFORE = (Value({}, "Every row is a session", "--no-before"),)
_DECIMALS = (Value(".", "A point, as in 1.5"), Value(",", "A comma, as in 1,5"))
_DATE_ORDERS = (Value("dmy", "The day"), Value("mdy", "The month"))


class Config(Measurement):
    """The settings as they were given. A study's own `config` has what was plain from its files too."""

    format: Literal[1] = 1
    name: str | None = None
    credit: str | None = None
    simulated: bool = False
    planned_sessions: int | None = Field(default=None, ge=1)
    grading: Grading = Grading()
    items: dict[str, Item] = {}
    scales: dict[str, Scale] = {}
    surveys: dict[str, Survey] = {}

    # The columns
    sheet: Annotated[str | None, Setting("the sheet of a workbook that holds the sessions", "--sheet NAME")] = None
    columns: Annotated[
        dict[str, str | Literal[False]],
        Setting('which column is which, as in human_id="Participant ID"', "--column NAME=HEADER", _NO_TASK),
    ] = {}
    row_per_person: Annotated[bool, Setting("no column names the people", "", _ROW_PER_PERSON)] = False
    agent_columns: Annotated[list[str], Setting("a column of one agent's scores", "--agent-column HEADER")] = []
    ignore: Annotated[list[str], Setting("a column that is a result, or of no concern", "--ignore COLUMN")] = []
    score_range: Range = (0, 100)
    outcomes: Annotated[
        dict[str, Outcome],
        BeforeValidator(by_name),
        Setting('a further outcome, such as quality or "cost; lower_is_better; unit=USD"', "--outcome COLUMN"),
    ] = {}

    # The design
    assigned: Annotated[
        bool, Setting("who chose the agents", "", _ASSIGNMENT, "Who chose the agents?", exported=True)
    ] = False
    independent_scores: Annotated[
        bool, Setting("who scored the work", "", _SCORERS, "Who scored the work?", exported=True)
    ] = False
    control: Annotated[
        Name | Literal[False] | None,
        Setting("the arm in which people worked unaided", "--control ARM", _NO_CONTROL, about="agent_id"),
    ] = None
    factors: Annotated[
        list[Name],
        two_or_more("columns. Give one alone as the column agent_id"),
        Setting("a column whose combinations are the arms", "--factor COLUMN"),
    ] = []
    aliases: Annotated[dict[str, str], Setting("two names of one agent", "--alias OTHER=AGENT", about="agent_id")] = {}
    distinct_agents: Annotated[
        list[CellValue],
        Setting("an agent of its own, though its name is like another's", "--distinct-agent AGENT", about="agent_id"),
    ] = []
    clusters: Annotated[
        list[str],
        Setting(
            "groups whose members work together, such as classes", "--cluster COLUMN", _NO_CLUSTER, about="agent_id"
        ),
    ] = []
    before: Annotated[
        dict[str, CellValues], Setting("rows that were measured beforehand", "--before COLUMN=VALUE", _NO_BEFORE)
    ] = {}

    # The analysis
    covariates: Annotated[
        list[str], Setting("adjust for this, which was fixed beforehand", "--covariate COLUMN", is_choice=True)
    ] = []
    numeric: Annotated[list[str], Setting("a covariate whose numbers are amounts", "--numeric COLUMN")] = []
    categorical: Annotated[list[str], Setting("a covariate whose numbers are levels", "--categorical COLUMN")] = []
    keep: Annotated[
        dict[str, CellValues],
        Setting("analyse only these sessions; !=, <, <=, > and >= compare too", "--keep COLUMN=VALUE", is_choice=True),
    ] = {}
    drop: Annotated[
        dict[str, CellValues], Setting("leave these sessions out", "--drop COLUMN=VALUE", is_choice=True)
    ] = {}

    # The cells
    missing: Annotated[list[CellValue], Setting("a mark for no answer, such as -99", "--missing [COLUMN=]MARK")] = []
    not_missing: Annotated[
        list[CellValue], Setting("a real value, though it looks like such a mark", "--not-missing [COLUMN=]MARK")
    ] = []
    summaries: Annotated[list[CellValue], Setting("the label of a row that sums up others", "--summary LABEL")] = []
    not_summaries: Annotated[
        list[CellValue], Setting("the label of a row of data that looks like a summary", "--not-summary LABEL")
    ] = []
    decimal: Annotated[
        Literal[".", ","] | None,
        Setting("the decimal mark, . or ,", "--decimal MARK", _DECIMALS, "What is the decimal mark?"),
    ] = None
    date_order: Annotated[
        Literal["dmy", "mdy"] | None,
        Setting("dmy or mdy", "--date-order ORDER", _DATE_ORDERS, "In a date such as 01/02/2026, what comes first?"),
    ] = None

    def agent_named(self, name: str) -> str:
        """Return the agent that an alias stands for. Any other name is returned as it is."""
        return {fold(other): agent for other, agent in self.aliases.items()}.get(fold(name), name)

    @field_validator("columns")
    @classmethod
    def _needed(cls, columns: dict[str, Any]) -> dict[str, Any]:
        if needed := [role for role in ("human_id", "agent_id", "score") if columns.get(role) is False]:
            raise ValueError(f"has {needed[0]} = false, but a study cannot do without that. Give its header")
        return columns

    @field_validator("control", mode="before")
    @classmethod
    def _from_code(cls, control: Any) -> Any:
        return control if control is False else as_text(control)  # or an arm coded 0 would be taken for False

    @field_validator("scales")
    @classmethod
    def _of_items(cls, scales: dict[str, Scale]) -> dict[str, Scale]:
        if both := scales.keys() & {item for scale in scales.values() for item in scale.items}:
            raise ValueError(f"has {min(both)} as a scale and as an item of one. Give the scale another name")
        return scales

    @field_validator("aliases")
    @classmethod
    def _direct(cls, aliases: dict[str, str]) -> dict[str, str]:
        targets = {fold(other): fold(agent) for other, agent in aliases.items()}
        for agent in aliases.values():
            if not agent.strip():
                raise ValueError("has an empty name. Give the agent's name on the right")
            if targets.get(fold(agent), fold(agent)) != fold(agent):
                raise ValueError(f"has {agent!r} on both sides. Point every other name straight at the one to keep")
        return aliases


SETTINGS: dict[str, Setting] = {
    name: note
    for section in (Config, Measurement)
    for name, field in section.model_fields.items()
    for note in field.metadata
    if isinstance(note, Setting)
}
CHOICES = [name for name, setting in SETTINGS.items() if setting.is_choice]


def overridden(settings: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Return settings with overrides. A table is merged with the one that is there, and None removes a setting."""
    result = dict(settings)
    for name, value in overrides.items():
        old = result.pop(name, None)
        if name == "outcomes":
            old, value = by_name(old), by_name(value)
        if isinstance(value, dict) and (value or name != "before"):
            result[name] = overridden(old if isinstance(old, dict) else {}, value)
        elif value is not None:
            result[name] = value
    return result


def read_toml(path: Path) -> dict[str, Any]:
    if not path.is_file():
        return {}
    if path.stat().st_size > SETTINGS_MB * 1_000_000:
        raise InputError(f"{shown(path)} is over the limit of {SETTINGS_MB} MB. Keep only settings in it.")
    try:
        return tomllib.loads(decode(path.read_bytes()))
    except OSError as error:
        raise InputError(f"{shown(path)} cannot be read: {error.strerror}.\nCheck its permissions.") from None
    except RecursionError:
        raise InputError(f"{shown(path)} is nested too deeply. Keep only settings in it.") from None
    except ValueError as error:  # of syntax, or an integer too long to convert
        raise InputError(f"{shown(path)} is not valid TOML: {error}.\nText needs straight double quotes.") from None


def validated(settings: Mapping[str, Any], origin: str) -> Config:
    try:
        return Config.model_validate(settings)
    except ValidationError as error:
        raise InputError(f"{origin}: {explain(error, _hint)}") from None


def _hint(location: Sequence[int | str]) -> str:
    """Suggest what an unknown key was meant to be."""
    *parents, name = map(str, location)
    if parents and name in Config.model_fields and name != "name":
        return " It belongs above the first [heading]."
    sections: list[type[Section]] = [Outcome, *Section.__subclasses__()] if parents else [Config]
    return did_you_mean(name, {key for each in sections for key in each.model_fields} - {name})


ITEMS = {
    "llm_familiarity": Item(
        title="LLM familiarity", labels=["Never heard of", "Heard of only", "Some experience", "Regular use"]
    ),
    "llm_work_usage": Item(
        title="LLM use at work", labels=["Never heard of", "Not for work", "Occasionally", "Weekly", "Daily"]
    ),
    "experience_years": Item(title="Years of experience", range=(0, 80)),
    "agent_familiarity": Item(title="Agent familiarity", range=(1, 7)),
    "trust": Item(title="Trust", range=(1, 7)),
    "delegation_comfort": Item(title="Delegation comfort", range=(1, 7)),
    "perceived_agency": Item(title="Perceived human agency", labels=_AGENCY),
    "desired_agency": Item(title="Desired human agency", labels=_AGENCY),
    "role_concern": Item(title="Role concern", range=(1, 7)),
    "feeling": Item(title="Feeling", labels=["Anxious", "Skeptical", "Neutral", "Curious", "Excited"]),
}


def with_overrides(overrides: dict[str, Item]) -> dict[str, Item]:
    """Return the built-in items and the study's own, each with a title. An override keeps what it does not give."""
    items = dict(ITEMS)
    for name, item in overrides.items():
        base = ITEMS.get(name, Item(title=as_title(name)))
        scale = item if item.ends else base
        items[name] = scale.model_copy(update={"title": item.title or base.title})
    return items
