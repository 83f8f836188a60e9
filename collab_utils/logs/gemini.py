"""Gemini CLI's three logs: its session file, a saved chat, and a project's prompts."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from collab_utils.logs.fields import (
    Record,
    blocks,
    has_media,
    identifier,
    mapping,
    mappings,
    parsed,
    seconds,
    string,
    text_of,
    texts,
    total,
)
from collab_utils.logs.transcript import SUBAGENT_ONLY, Format, Transcript

# The format has no mark of origin, so these are the openings of all that the tool's source adds as the user.
_INJECTED = (
    *("<session_context>", "<state_snapshot>", "- **Workspace Directories:**", "System: Potential loop detected"),
    *("Here is the user's editor context", "Here is a summary of changes in the user's editor context"),
    *("I ran the following shell command:\n```", "User has manually exited Plan Mode."),
)
_STEERING = re.compile(r"User steering update:\n<user_input>(.*)</user_input>", re.DOTALL)  # typed while it worked
_PLAN_FEEDBACK = re.compile(r"Plan rejected\. User feedback: (.*?)(?:\n\nThe plan is stored at.*)?", re.DOTALL)
_PASTED_FILES = "--- Content from referenced files ---"
_SET_UP = ("<session_context>", "This is the Gemini CLI")


@dataclass
class _Session:
    header: Record = field(default_factory=dict)
    messages: dict[object, Record] = field(default_factory=dict)


def _is_session(record: Record) -> bool:
    is_message = record.get("type") in ("user", "gemini") and {"id", "timestamp", "content"} <= record.keys()
    return {"sessionId", "projectHash"} <= record.keys() or (is_message and "role" not in record)


def _read_session(records: Iterable[Record]) -> Iterator[Transcript]:
    """A session file is one JSON object, or a header followed by a line for each new or changed message."""
    session = _Session()
    sessions = {"": session}  # the nameless one takes the messages of a file that has lost its header
    for record in records:
        if "projectHash" in record:
            session = sessions.setdefault(identifier(record, "sessionId"), _Session(record))
        # `$set.messages` and `$rewindTo` drop messages, but what was once sent still counts, so nothing is removed.
        if "$set" in record:
            _merge_history(session, mapping(record["$set"]))
        else:
            for message in [record] if "type" in record else mappings(record, "messages"):
                session.messages[identifier(message, "id") or len(session.messages)] = message
    return (_transcribe(session) for session in sessions.values() if session.messages)


def _merge_history(session: _Session, update: Record) -> None:
    """Take what is new in a list of the whole history. After a compression it holds a summary, and copies."""
    listed = {identifier(message, "id"): message for message in mappings(update, "messages")}
    gone = {_type_and_text(message) for id, message in session.messages.items() if id not in listed}
    compressed = any(_type_and_text(message)[1].startswith("<state_snapshot>") for message in listed.values())
    now = seconds(update, "lastUpdated")
    for id, message in listed.items():
        is_copy, time = _type_and_text(message) in gone, seconds(message, "timestamp")
        if id not in session.messages:
            is_typed = message.get("type") == "user" and text_of(message, "content")
            if not is_copy and (is_typed or not (gone and compressed)):
                session.messages[id] = message
        elif is_copy and now and time and now - time < 1:  # a copy may be written on a line of its own just before
            del session.messages[id]


def _type_and_text(message: Record) -> tuple[str, str]:
    return string(message, "type"), text_of(message, "content")


def _add_prompt(transcript: Transcript, content: object, time: float | None = None) -> None:
    """Add a message of the user's, if it is the user's and not a tool's result or the program's own context."""
    text = "\n".join(map(_without_hook_context, texts(content))).strip()
    has_results = _add_results(transcript, content, time)
    if steering := _STEERING.match(text):
        transcript.prompt(steering[1], time)
    elif not has_results and not text.startswith(_INJECTED):
        transcript.prompt(text.partition(_PASTED_FILES)[0], time, media=has_media(content))


def typed_text(text: str) -> str:
    """Return the person's part of a text that Gemini CLI sent as the user."""
    transcript = Transcript()
    _add_prompt(transcript, text)
    return "".join(transcript.texts("prompt"))


def _add_results(transcript: Transcript, content: object, time: float | None) -> bool:
    results = [mapping(part["functionResponse"]) for part in blocks(content) if "functionResponse" in part]
    for result in results:
        output = string(result, "response", "output")
        feedback = _PLAN_FEEDBACK.fullmatch(output)
        answers = feedback[1] if feedback else output.startswith('{"answers"') and parsed(output)
        transcript.result(result.get("id"), time, answers)
    return bool(results)


def _without_hook_context(text: str) -> str:
    """A hook's context is a part of its own or, when the prompt came from the command line, glued to its front."""
    return text.partition("</hook_context>")[2] if text.startswith("<hook_context>") else text


def _transcribe(session: _Session) -> Transcript:
    transcript = Transcript(id=identifier(session.header, "sessionId"))
    if session.header.get("kind") == "subagent":
        transcript.unusable = SUBAGENT_ONLY
    for message in session.messages.values():
        kind, time = message.get("type"), seconds(message, "timestamp")
        if kind == "user":
            _add_prompt(transcript, message.get("displayContent") or message.get("content"), time)
        elif kind == "gemini":
            transcript.answer(text_of(message, "content"), time)
            for call in mappings(message, "toolCalls"):
                transcript.call(call.get("name"), call.get("args"), seconds(call, "timestamp"), id=call.get("id"))
                _add_results(transcript, call.get("result"), seconds(call, "timestamp"))
            tokens = mapping(message, "tokens")
            transcript.tokens(total(tokens, "input", "tool"), total(tokens, "output", "thoughts"))
        elif kind not in ("info", "error", "warning"):
            transcript.skip(kind)
    return transcript


def _is_checkpoint(record: Record) -> bool:
    return any(entry.get("role") in ("user", "model") and "parts" in entry for entry in _entries(record))


def _read_checkpoint(records: Iterable[Record]) -> Iterator[Transcript]:
    """`/chat save` writes the history as the model sees it, without times."""
    transcript = Transcript()
    entries = [entry for record in records for entry in _entries(record)]
    if entries and text_of(entries[0], "parts").startswith(_SET_UP):
        # Older versions also add an acknowledgement of the set-up, as the model's.
        del entries[: 2 if entries[1:] and entries[1].get("role") == "model" else 1]
    for entry in entries:
        role, parts = entry.get("role"), entry.get("parts")
        if role == "user":
            _add_prompt(transcript, parts)
        elif role == "model":
            transcript.answer(text_of(parts))
            for part in mappings(parts):
                if call := mapping(part, "functionCall"):
                    transcript.call(call.get("name"), call.get("args"), id=call.get("id"))
        else:
            transcript.skip(role)
    yield transcript


def _entries(record: Record) -> list[Record]:
    return mappings(record["history"]) if "history" in record else [record]


def _is_prompts(record: Record) -> bool:
    return {"sessionId", "messageId"} <= record.keys() and isinstance(record.get("message"), str)


def _read_prompts(records: Iterable[Record]) -> Iterator[Transcript]:
    """`logs.json` has what was typed in every session of a project, and nothing else."""
    sessions: dict[str, Transcript] = {}
    for record in records:
        id = identifier(record, "sessionId")
        if id not in sessions:
            # Sessions have no titles, and people know them by when they began.
            sessions[id] = Transcript(id=id, title=string(record, "timestamp"), shows_calls=False)
        if record.get("type") == "user":
            sessions[id].prompt(string(record, "message"), seconds(record, "timestamp"))
        else:
            sessions[id].skip(record.get("type"))
    # A visit that only ran `/auth` and `/quit` is no conversation.
    return (session for session in sessions.values() if session.events)


SESSION = Format("gemini_cli", _is_session, _read_session)
CHECKPOINT = Format("gemini_checkpoint", _is_checkpoint, _read_checkpoint)
PROMPTS = Format("gemini_logs", _is_prompts, _read_prompts)
