"""Cursor's agent transcript."""

import re
from collections.abc import Iterable, Iterator

from collab_utils.logs.fields import Record, blocks, dig, has_media, is_element, mapping, string, text_of
from collab_utils.logs.transcript import Transcript

_QUERY = re.compile(r"^<user_query>(.*)</user_query>", re.DOTALL | re.MULTILINE)


def is_transcript(record: Record) -> bool:
    return record.get("role") in ("user", "assistant") and "content" in mapping(record, "message")


def read_transcript(records: Iterable[Record]) -> Iterator[Transcript]:
    """It has no times or tokens, and older versions leave the tool calls out."""
    transcript = Transcript()
    for record in records:
        content = dig(record, "message", "content")
        match record.get("role"):
            case "user" if query := _QUERY.search(text_of(content)):  # around it are open files, rules and the time
                transcript.prompt(query[1], media=has_media(content), commands=True)
            case "user":
                if not is_element(text_of(content), r"\w+_\w+"):
                    transcript.prompt(content, media=has_media(content))
            case "assistant":
                for block in blocks(content):
                    if string(block, "type").endswith(("use", "call")):
                        transcript.call_from(block, "name", "input")
                    else:
                        transcript.answer(block)
            case role if "message" in record:
                transcript.skip(role)
    transcript.shows_calls = bool(transcript.texts("call"))
    yield transcript
