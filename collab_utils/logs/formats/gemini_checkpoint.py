"""What Gemini CLI's `/chat save` writes: the history as the model sees it, without times."""

from collections.abc import Iterable, Iterator

from collab_utils.logs.fields import Record, mapping, mappings, text_of
from collab_utils.logs.formats.gemini_cli import add_prompt
from collab_utils.logs.transcript import Transcript

NAME = "gemini_checkpoint"

_SET_UP = ("<session_context>", "This is the Gemini CLI")


def recognises(record: Record) -> bool:
    return any(entry.get("role") in ("user", "model") and "parts" in entry for entry in _entries(record))


def read(records: Iterable[Record]) -> Iterator[Transcript]:
    transcript = Transcript()
    entries = [entry for record in records for entry in _entries(record)]
    if entries and text_of(entries[0].get("parts")).startswith(_SET_UP):
        # Older versions also put an acknowledgement of the set-up in the model's mouth.
        del entries[: 2 if entries[1:] and entries[1].get("role") == "model" else 1]
    for entry in entries:
        role, parts = entry.get("role"), entry.get("parts")
        if role == "user":
            add_prompt(transcript, parts)
        elif role == "model":
            transcript.answer(text_of(parts))
            for part in mappings(parts):
                if call := mapping(part.get("functionCall")):
                    transcript.call(call.get("name"), call.get("args"), id=call.get("id"))
        else:
            transcript.skip(role)
    yield transcript


def _entries(record: Record) -> list[Record]:
    return mappings(record["history"]) if "history" in record else [record]
