"""What a setting is declared with: the types of its values, and all that its flag, menu and export need to know."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, FiniteFloat, StringConstraints

from collab_utils.study.ids import fold


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    def states(self, setting: str) -> bool:
        """Say whether a setting was given, even if with its default value."""
        return setting in self.model_fields_set


class Value(NamedTuple):
    """One of the few values that a setting takes. It may have a flag of its own, such as --no-control."""

    value: Any
    meaning: str
    flag: str = ""


@dataclass(frozen=True)
class Setting:
    """Annotates a field of `Config`, which makes it a keyword of `load_study` and a line of the file of answers."""

    help: str
    flag: str = ""  # with a word for each value that follows it, as in "--score-range LOW HIGH"
    values: tuple[Value, ...] = ()
    question: str = ""  # if the form is to have a menu of those values
    about: Literal["score", "agent_id", None] = None  # the role of the column for which alone it holds
    is_choice: bool = (
        False  # a choice of analysis, and not a fact about the data. It stays with the run, and is not saved
    )
    exported: bool = False  # unchanged, by `collab export`. So it must never hold a user's text


def _rising(ends: tuple[float, float]) -> tuple[float, float]:
    if ends[0] >= ends[1]:
        raise ValueError(f"is [{ends[0]:g}, {ends[1]:g}]. Give the low end first, as in [0, 100]")
    return ends


def as_text(value: Any) -> Any:
    return str(value) if isinstance(value, int | float) else value


def as_list(values: Any) -> Any:
    return [values] if isinstance(values, str | int | float) else values


def by_name(outcomes: Any) -> Any:
    """Turn a list of outcomes' columns into a table of outcomes with no settings of their own."""
    return {str(name): {} for name in outcomes} if isinstance(outcomes, list) else outcomes


def two_or_more(what: str) -> AfterValidator:
    """Return the check of a list that is empty or has several different names. `what` ends its message."""

    def check(names: list[str]) -> list[str]:
        if len(names) == 1 or len(set(map(fold, names))) < len(names):
            raise ValueError(f"needs two or more different {what}")
        return names

    return AfterValidator(check)


Range = Annotated[tuple[FiniteFloat, FiniteFloat], AfterValidator(_rising)]
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
CellValue = Annotated[str, BeforeValidator(as_text)]  # a cell's text, which TOML lets one write as 99 or true
CellValues = Annotated[list[CellValue], BeforeValidator(as_list), Field(min_length=1)]
Labels = Annotated[list[CellValue], two_or_more("labels. List each once, from the worst to the best")]
