"""Cursor's agent transcript."""

import re
from collections.abc import Iterable, Iterator

from collab_utils.logs.fields import Record, blocks, dig, has_media, is_element, mapping, string, text_of
from collab_utils.logs.transcript import Format, Transcript

_QUERY = re.compile(r"^<user_query>(.*)</user_query>", re.DOTALL | re.MULTILINE)


def _is_transcript(record: Record) -> bool:
    return record.get("role") in ("user", "assistant") and "content" in mapping(record, "message")


def _read_transcript(records: Iterable[Record]) -> Iterator[Transcript]:
    """It has no times or tokens, and older versions leave the tool calls out."""
    transcript = Transcript()
    for record in records:
        role, content = record.get("role"), dig(record, "message", "content")
        if role == "user":
            text = text_of(content)
            if query := _QUERY.search(text):  # around it are open files, rules and the time
                transcript.prompt(query[1], media=has_media(content), commands=True)
            elif not is_element(text, r"\w+_\w+"):
                transcript.prompt(text, media=has_media(content))
        elif role == "assistant":
            for block in blocks(content):
                if string(block, "type").endswith(("use", "call")):
                    transcript.call(block.get("name"), block.get("input"))
                else:
                    transcript.answer(text_of(block))
        elif "message" in record:
            transcript.skip(role)
    transcript.shows_calls = bool(transcript.texts("call"))
    yield transcript


TRANSCRIPT = Format("cursor", _is_transcript, _read_transcript)
