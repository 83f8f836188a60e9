"""What reading a study turned up, and how to tell this user to change a setting."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
import tomli_w

from collab_utils._errors import InputError, did_you_mean
from collab_utils._files import shown
from collab_utils.study.flags import as_flag
from collab_utils.study.questions import OpenQuestion, Option
from collab_utils.words import abridged

EXAMPLES = 5  # of one type of fault: enough to show the pattern


@dataclass
class Findings:
    """With no `study`, as when one table is read for its own sake, the first problem is raised at once."""

    study: Path | None = None
    in_notebook: bool = False  # whether the user is at a notebook, and not at a terminal
    problems: list[str] = field(default_factory=list)
    questions: list[OpenQuestion] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    readings: list[str] = field(default_factory=list)  # the notes that the report repeats, in words that name no person
    suggestions: list[str] = field(default_factory=list)
    plain: dict[str, Any] = field(default_factory=dict)  # the settings as the files show or spell them
    first_rows: pd.DataFrame = field(default_factory=pd.DataFrame)  # of the sessions, as typed

    def problem(self, message: str) -> None:
        if self.study is None:
            raise InputError(message)
        if message not in self.problems:
            self.problems.append(message)

    def ask(self, fact: str, text: str, evidence: str, *answers: Option) -> None:
        """Leave a fact open, and propose the first answer. The study gives no result until the user has answered."""
        self.questions.append(OpenQuestion(fact, text, evidence, answers))

    def is_open(self, *facts: str) -> bool:
        return any(question.fact in facts for question in self.questions)

    @contextmanager
    def collecting(self) -> Iterator[None]:
        """Turn an error that ends one file's reading into a problem, so that the other files are still read."""
        try:
            yield
        except InputError as error:
            self.problem(str(error))

    def note(self, file: Path, text: str) -> None:
        self.notes.append(f"{self.label(file)}: {text}")

    def tell(self, file: Path | None, text: str, details: str = "") -> None:
        """Note something that the report must say too. `details` may quote cells, and stay out of the report."""
        self.notes.append(f"{self.report(file, text)} {details}".strip())

    def report(self, file: Path | None, text: str) -> str:
        """Record for the report how something was read, without adding a note."""
        text = f"{self.label(file)}: {text}" if file else text
        if text not in self.readings:
            self.readings.append(text)
        return text

    def label(self, file: Path) -> str:
        """Return a file's name within the study, which stays the same when the study moves."""
        return file.name if file == self.study else shown(file, self.study)

    @property
    def lone(self) -> bool:
        return self.study is not None and self.study.is_file()

    def setting(self, name: str, value: Any) -> str:
        """Return the words that complete "give ...". Either way, the run saves the setting with the study."""
        return (
            f"{name!r}: {value!r} in SETTINGS, at the top of notebook 01" if self.in_notebook else as_flag(name, value)
        )


def quoted(text: str) -> str:
    """Return a cell as a message shows it: short, on one line, and with nothing that a terminal would obey."""
    text = text if len(text) <= 80 else f"{text[:77]}..."
    return '"' + "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text) + '"'


def in_rows(rows: Sequence[Any], write: Callable[[Any], str] = str) -> str:
    return f"row{'s' * (len(rows) > 1)} {abridged(rows, write=write)}"


def listed(texts: Iterable[str], most: int = EXAMPLES) -> str:
    """Return the first few of some texts, quoted, and a count of the rest."""
    return abridged(list(texts), most, quoted)


def section(*path: str) -> str:
    """Name a section of study.toml, for the settings that have no flag."""
    return f"[{'.'.join(tomli_w.dumps({name: 0}).rpartition(' =')[0] for name in path)}] in study.toml"


def no_such_column(where: str, name: str, use: str, known: Collection[str]) -> str:
    """Say that a setting names a column which is not there. `use` is as in "as a factor"."""
    hint = did_you_mean(name, known) or f" The columns are {listed(known, 30)}."
    return f"There is no column {quoted(name)} in {where}, yet it is given {use}.{hint}"
