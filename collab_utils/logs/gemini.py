"""Gemini CLI's three logs: its session file, a saved chat, and a project's prompts."""

import re
from collections.abc import Iterable, Iterator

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
from collab_utils.logs.transcript import SUBAGENT_ONLY, Transcript

# The format has no mark of origin, so these are the openings of all that the tool's source adds as the user.
_INJECTED = (
    "<session_context>",
    "<state_snapshot>",
    "- **Workspace Directories:**",
    "System: Potential loop detected",
    "Here is the user's editor context",
    "Here is a summary of changes in the user's editor context",
    "I ran the following shell command:\n```",
    "User has manually exited Plan Mode.",
)
_STEERING = re.compile(r"User steering update:\n<user_input>(.*)</user_input>", re.DOTALL)  # typed while it worked
_PLAN_FEEDBACK = re.compile(r"Plan rejected\. User feedback: (.*?)(?:\n\nThe plan is stored at.*)?", re.DOTALL)
_PASTED_FILES = "--- Content from referenced files ---"
_SET_UP = ("<session_context>", "This is the Gemini CLI")
_Messages = dict[object, Record]  # a session's, by id


def is_session(record: Record) -> bool:
    is_message = record.get("type") in ("user", "gemini") and {"id", "timestamp", "content"} <= record.keys()
    return {"sessionId", "projectHash"} <= record.keys() or (is_message and "role" not in record)


def read_session(records: Iterable[Record]) -> Iterator[Transcript]:
    """A session file is one JSON object, or a header followed by a line for each new or changed message."""
    header: Record = {}
    messages: _Messages = {}
    sessions = {"": (header, messages)}  # the nameless one takes the messages of a file that has lost its header
    for record in records:
        if "projectHash" in record:
            _, messages = sessions.setdefault(identifier(record, "sessionId"), (record, {}))
        # `$set.messages` and `$rewindTo` drop messages, but what was once sent still counts, so nothing is removed.
        if "$set" in record:
            _merge_history(messages, mapping(record, "$set"))
        else:
            for message in [record] if "type" in record else mappings(record, "messages"):
                messages[identifier(message, "id") or len(messages)] = message
    return (_transcribe(header, messages) for header, messages in sessions.values() if messages)


def _merge_history(messages: _Messages, update: Record) -> None:
    """Take what is new in a list of the whole history. After a compression it holds a summary, and copies."""
    listed = {identifier(message, "id"): message for message in mappings(update, "messages")}
    gone = {_type_and_text(message) for id, message in messages.items() if id not in listed}
    compressed = any(_type_and_text(message)[1].startswith("<state_snapshot>") for message in listed.values())
    now = seconds(update, "lastUpdated")
    for id, message in listed.items():
        is_copy = _type_and_text(message) in gone
        time = seconds(message, "timestamp")
        if id not in messages:
            is_typed = message.get("type") == "user" and text_of(message, "content")
            if not is_copy and (is_typed or not (gone and compressed)):
                messages[id] = message
        elif is_copy and now and time and now - time < 1:  # a copy may be written on a line of its own just before
            del messages[id]


def _type_and_text(message: Record) -> tuple[str, str]:
    return string(message, "type"), text_of(message, "content")


def _add_prompt(transcript: Transcript, content: object) -> None:
    """Add a message of the user's, if it is the user's and not a tool's result or the program's own context."""
    text = "\n".join(map(_without_hook_context, texts(content))).strip()
    has_results = _add_results(transcript, content)
    if steering := _STEERING.match(text):
        transcript.prompt(steering[1])
    elif not has_results and not text.startswith(_INJECTED):
        transcript.prompt(text.partition(_PASTED_FILES)[0], media=has_media(content))


def typed_text(text: str) -> str:
    """Return the person's part of a text that Gemini CLI sent as the user."""
    transcript = Transcript()
    _add_prompt(transcript, text)
    return "".join(transcript.texts("prompt"))


def _add_results(transcript: Transcript, content: object) -> bool:
    results = [mapping(part, "functionResponse") for part in blocks(content) if "functionResponse" in part]
    for result in results:
        output = string(result, "response", "output")
        feedback = _PLAN_FEEDBACK.fullmatch(output)
        answers = feedback[1] if feedback else output.startswith('{"answers"') and parsed(output)
        transcript.result(result.get("id"), answers)
    return bool(results)


def _without_hook_context(text: str) -> str:
    """A hook's context is a part of its own or, when the prompt came from the command line, glued to its front."""
    return text.partition("</hook_context>")[2] if text.startswith("<hook_context>") else text


def _transcribe(header: Record, messages: _Messages) -> Transcript:
    transcript = Transcript(id=identifier(header, "sessionId"))
    if header.get("kind") == "subagent":
        transcript.unusable = SUBAGENT_ONLY
    for message in messages.values():
        transcript.now = seconds(message, "timestamp")
        match message.get("type"):
            case "user":
                _add_prompt(transcript, message.get("displayContent") or message.get("content"))
            case "gemini":
                transcript.answer(message.get("content"))
                for call in mappings(message, "toolCalls"):
                    transcript.now = seconds(call, "timestamp")
                    transcript.call_from(call, "name", "args", "id")
                    _add_results(transcript, call.get("result"))
                tokens = mapping(message, "tokens")
                transcript.usage.add(total(tokens, "input", "tool"), total(tokens, "output", "thoughts"))
            case kind if kind not in ("info", "error", "warning"):
                transcript.skip(kind)
    return transcript


def is_checkpoint(record: Record) -> bool:
    return any(entry.get("role") in ("user", "model") and "parts" in entry for entry in _entries(record))


def read_checkpoint(records: Iterable[Record]) -> Iterator[Transcript]:
    """`/chat save` writes the history as the model sees it, without times."""
    transcript = Transcript()
    entries = [entry for record in records for entry in _entries(record)]
    if entries and text_of(entries[0], "parts").startswith(_SET_UP):
        # Older versions also add an acknowledgement of the set-up, as the model's.
        del entries[: 2 if entries[1:] and entries[1].get("role") == "model" else 1]
    for entry in entries:
        parts = entry.get("parts")
        match entry.get("role"):
            case "user":
                _add_prompt(transcript, parts)
            case "model":
                transcript.answer(parts)
                for part in mappings(parts):
                    if call := mapping(part, "functionCall"):
                        transcript.call_from(call, "name", "args", "id")
            case role:
                transcript.skip(role)
    yield transcript


def _entries(record: Record) -> list[Record]:
    return mappings(record, "history") if "history" in record else [record]


def is_prompts(record: Record) -> bool:
    return {"sessionId", "messageId"} <= record.keys() and isinstance(record.get("message"), str)


def read_prompts(records: Iterable[Record]) -> Iterator[Transcript]:
    """`logs.json` has what was typed in every session of a project, and nothing else."""
    sessions: dict[str, Transcript] = {}
    for record in records:
        id = identifier(record, "sessionId")
        # Sessions have no titles, and people know them by when they began.
        session = sessions.setdefault(id, Transcript(id, title=string(record, "timestamp"), shows_calls=False))
        session.now = seconds(record, "timestamp")
        if record.get("type") == "user":
            session.prompt(string(record, "message"))
        else:
            session.skip(record.get("type"))
    # A visit that only ran `/auth` and `/quit` is no conversation.
    return (session for session in sessions.values() if session.events)
