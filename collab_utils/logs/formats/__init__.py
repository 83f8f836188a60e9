"""One module for each log format. To add a format, write a module of one of the two shapes below and list it."""

from collections.abc import Iterable, Iterator
from typing import Protocol

from collab_utils.logs.fields import Record
from collab_utils.logs.formats import (
    atif,
    chatgpt_export,
    claude_ai_export,
    claude_code,
    claude_code_text,
    codex,
    collabskill,
    cowork,
    gemini_checkpoint,
    gemini_cli,
    gemini_logs,
    manus,
    openai_messages,
)
from collab_utils.logs.transcript import Transcript


class JsonFormat(Protocol):
    NAME: str

    def recognises(self, record: Record) -> bool:
        """Return whether this one record marks the file as being of this format."""

    def read(self, records: Iterable[Record]) -> Iterator[Transcript]:
        """Yield each conversation in the file."""


class TextFormat(Protocol):
    NAME: str

    def recognises(self, text: str) -> bool: ...

    def read(self, text: str) -> Transcript: ...


# The first to recognise a record wins, so a format comes before any that it is a special case of.
JSON_FORMATS: tuple[JsonFormat, ...] = (
    collabskill,
    cowork,
    claude_code,
    codex,
    gemini_cli,
    gemini_logs,
    gemini_checkpoint,
    manus,
    atif,
    claude_ai_export,
    chatgpt_export,
    openai_messages,
)
TEXT_FORMATS: tuple[TextFormat, ...] = (claude_code_text,)
