"""The one error that users are meant to see."""

import difflib
import reprlib
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class InputError(ValueError):
    """Something the user supplied cannot be used. The message says where, what, and how to mend it."""

    def _render_traceback_(self) -> list[str]:
        """Have Jupyter show the message alone."""
        return [str(self)]


class FileInUse(InputError, PermissionError):
    """A file cannot be replaced or deleted. Windows refuses both while Excel has it open."""

    def __init__(self, name: str) -> None:
        remedy = "Close it there, and do this again. The file is as it was."
        super().__init__(f"{name} is open in another program, such as Excel, or is read-only.\n{remedy}")


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """Return a sentence that suggests the known name nearest to `name`, with a leading space, or nothing."""
    spelling = {option.casefold(): option for option in known}
    close = difflib.get_close_matches(name.casefold(), spelling, n=1)
    return f" Did you mean {spelling[close[0]]}?" if close else ""


def explain(error: "ValidationError", hint: Callable[[Sequence[int | str]], str] = lambda _: "") -> str:
    """Say in a line each where pydantic found a fault, and what it was. `hint` is given an unknown name's place."""
    lines = []
    for fault in error.errors():
        where = ".".join(str(part) for part in fault["loc"])
        if fault["type"] == "extra_forbidden":
            what = f"is not a known name.{hint(fault['loc'])} Check its spelling, or remove it"
        elif fault["type"] == "missing":
            what = "is missing"
        elif fault["type"] == "value_error":
            what = fault["msg"].removeprefix("Value error, ")
        else:
            what = f"is {reprlib.repr(fault['input'])}. {fault['msg']}"
        lines.append(f"{where} {what.rstrip('.')}.".strip())
    return "\n".join(lines)
