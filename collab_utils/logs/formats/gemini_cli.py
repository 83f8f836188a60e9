"""Gemini CLI's session file: one JSON object, or a header followed by a line for each new or changed message."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from collab_utils.logs.fields import (
    Record,
    blocks,
    has_media,
    identifier,
    mapping,
    mappings,
    seconds,
    text_of,
    texts,
    total,
)
from collab_utils.logs.transcript import SUBAGENT_ONLY, Transcript

NAME = "gemini_cli"

_INJECTED = ("<session_context>", "<state_snapshot>")
_PASTED_FILES = "--- Content from referenced files ---"


@dataclass
class _Session:
    header: Record = field(default_factory=dict)
    messages: dict[object, Record] = field(default_factory=dict)


def recognises(record: Record) -> bool:
    is_message = record.get("type") in ("user", "gemini") and {"id", "timestamp", "content"} <= record.keys()
    return {"sessionId", "projectHash"} <= record.keys() or (is_message and "role" not in record)


def read(records: Iterable[Record]) -> Iterator[Transcript]:
    session = _Session()
    sessions = {"": session}  # the nameless one takes the messages of a file that has lost its header
    for record in records:
        if "projectHash" in record:
            session = sessions.setdefault(identifier(record.get("sessionId")), _Session(record))
        # `$set.messages` and `$rewindTo` drop messages, but what was once sent still counts, so nothing is removed.
        listed = mappings(mapping(record.get("$set", record)).get("messages"))
        for message in [record] if "type" in record else listed:
            session.messages[identifier(message.get("id")) or len(session.messages)] = message
    return (_transcribe(session) for session in sessions.values() if session.messages)


def add_prompt(transcript: Transcript, content: object, time: float | None = None) -> None:
    """Add a message of the user's, if it is the user's and not a tool's result or the program's own context."""
    if any("functionResponse" in part for part in blocks(content)):
        transcript.activity(time)
        return
    text = "\n".join(map(_without_hook_context, texts(content))).strip()
    if not text.startswith(_INJECTED):
        transcript.prompt(text.partition(_PASTED_FILES)[0], time, media=has_media(content))


def _without_hook_context(text: str) -> str:
    """A hook's context is a part of its own or, when the prompt came from the command line, glued to its front."""
    return text.partition("</hook_context>")[2] if text.startswith("<hook_context>") else text


def _transcribe(session: _Session) -> Transcript:
    transcript = Transcript(id=identifier(session.header.get("sessionId")))
    if session.header.get("kind") == "subagent":
        transcript.unusable = SUBAGENT_ONLY
    for message in session.messages.values():
        kind, time = message.get("type"), seconds(message.get("timestamp"))
        if kind == "user":
            add_prompt(transcript, message.get("displayContent") or message.get("content"), time)
        elif kind == "gemini":
            transcript.answer(text_of(message.get("content")), time)
            for call in mappings(message.get("toolCalls")):
                transcript.call(call.get("name"), call.get("args"), seconds(call.get("timestamp")), id=call.get("id"))
            tokens = mapping(message.get("tokens"))
            transcript.tokens(total(tokens, "input", "tool"), total(tokens, "output", "thoughts"))
        elif kind not in ("info", "error", "warning"):
            transcript.skip(kind)
    return transcript
