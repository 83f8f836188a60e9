"""A fact that can decide the result, and is neither stated nor plain, is a question for the user."""

import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from collab_utils.study.config import SETTINGS
from collab_utils.study.flags import as_flags
from collab_utils.words import abridged, count

LAYOUT = ("sheet", "person", "arm", "score")  # until these facts are known, little else can be asked
_WIDTH = 100
_MOST_LINES, _MOST_NAMES = 8, 60  # of one question's answers: those given in full, and those only named


class Option(NamedTuple):
    """One possible answer: what it means, and the keywords of `load_study` that give it."""

    meaning: str
    settings: dict[str, Any]


def options_of(name: str) -> list[Option]:
    """Return the answers that a setting declares."""
    return [Option(each.meaning, {name: each.value}) for each in SETTINGS[name].values]


@dataclass(frozen=True)
class OpenQuestion:
    """`fact` is what is asked, such as person, arm, score, direction or control. The first answer is the proposal."""

    fact: str
    text: str
    evidence: str
    answers: tuple[Option, ...]

    def __str__(self) -> str:
        lines = textwrap.wrap(self.evidence, _WIDTH, break_long_words=False, break_on_hyphens=False)
        for place, (meaning, settings) in enumerate(self.answers[:_MOST_LINES]):
            lines.append(f"{'Or:      ' if place else 'Proposed:'} {meaning}:  {as_flags(settings)}")
        if others := [meaning.partition(" (")[0] for meaning, _ in self.answers[_MOST_LINES:]]:
            lines += textwrap.wrap(f"Or, in the same way: {abridged(others, _MOST_NAMES)}", _WIDTH)
        return "\n   ".join([self.text, *lines])


def put_to_user(questions: Sequence[OpenQuestion], settings: dict[str, Any], command: str | None) -> str:
    """Return the questions, and one whole answer that has these `settings`: a `command`, or else a notebook's line."""
    parts = [f"There is no result until you answer {count(len(questions), 'question')} about the data."]
    parts += [f"{number}. {each if command else each.text}" for number, each in enumerate(questions, start=1)]
    if not command:
        advice = "Answer on the form of notebook 01. Or check these proposals, and type them at its top:"
        return "\n".join([*parts, advice, f"    SETTINGS = {settings!r}"])
    advice = "This command has the proposals. Check each, and edit those that are wrong. A run saves your answers."
    message = "\n\n".join([*parts, advice, f"    {command} {as_flags(settings)}"])
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "?", message)  # nothing that a terminal would obey
