"""The formats that any agent's session can be written in: ATIF, the CollabSkill release's, and a list of messages."""

from collections.abc import Iterable, Iterator

from collab_utils.logs.fields import (
    Record,
    blocks,
    has_media,
    identifier,
    mapping,
    mappings,
    seconds,
    string,
    text_of,
    total,
)
from collab_utils.logs.transcript import Format, Transcript, one_line

_NO_LOG = "no_extracted_log_reason"
_ROLES = ("system", "developer", "user", "assistant", "tool", "function")


def _is_atif(record: Record) -> bool:
    return string(record.get("schema_version")).startswith("ATIF")


def _read_atif(records: Iterable[Record]) -> Iterator[Transcript]:
    """Harbor writes the Agent Trajectory Interchange Format for any agent."""
    return map(_trajectory, filter(_is_atif, records))


def _trajectory(trajectory: Record) -> Transcript:
    transcript = Transcript(id=identifier(trajectory.get("session_id")))
    steps = mappings(trajectory.get("steps"))
    for step in steps:
        if step.get("is_copied_context") or mapping(step.get("extra")).get("is_sidechain"):
            continue
        source, message, time = step.get("source"), step.get("message"), seconds(step.get("timestamp"))
        if source == "user":
            transcript.prompt(text_of(message), time, media=has_media(message))
        elif source == "agent":
            transcript.answer(text_of(message), time)
            # No ids: they need only be unique within a step.
            for call in mappings(step.get("tool_calls")):
                transcript.call(call.get("function_name"), call.get("arguments"), time)
            metrics = mapping(step.get("metrics"))
            transcript.tokens(total(metrics, "prompt_tokens"), total(metrics, "completion_tokens"))
        elif source != "system":
            transcript.skip(source)
    if not any(step.get("metrics") for step in steps):  # second best, since the totals may include sub-agents
        final = mapping(trajectory.get("final_metrics"))
        transcript.tokens(total(final, "total_prompt_tokens"), total(final, "total_completion_tokens"))
    return transcript


def _is_release(record: Record) -> bool:
    return _NO_LOG in record or "is_conversational" in record or {"session_id", "turn_id", "role"} <= record.keys()


def _read_release(records: Iterable[Record]) -> Iterator[Transcript]:
    """Read an `extracted_log.jsonl` of the CollabSkill data release."""
    transcript = Transcript()
    reason = ""
    has_events = False
    for record in records:
        role, kind, time = record.get("role"), record.get("type"), seconds(record.get("timestamp"))
        if not role and not kind:
            reason = string(record.get(_NO_LOG)) or reason
            continue
        has_events = True
        conversational = record.get("is_conversational", kind in ("message", None))
        if role == "user" and conversational:
            # The authors have already decided what a prompt is, and our counts should be theirs.
            transcript.prompt(text_of(record.get("content")), time, media=True, commands=True)
        elif kind == "tool_call":
            transcript.call(record.get("tool_name"), record.get("tool_input"), time)
        elif role == "assistant" and conversational:
            transcript.answer(text_of(record.get("content")), time)
        elif kind == "tool_result":
            transcript.activity(time)
    if not has_events:
        transcript.unusable = f"The release has no log of this session: {one_line(reason, 200) or 'no reason given'}."
    yield transcript


def _is_messages(record: Record) -> bool:
    messages = mappings(record.get("messages")) or [record]
    return any(message.get("role") in _ROLES and "content" in message for message in messages)


def _read_messages(records: Iterable[Record]) -> Iterator[Transcript]:
    """Read `{role, content}` messages, as the Chat Completions API and its many imitators take them."""
    loose = Transcript()
    for record in records:
        if "messages" in record and "role" not in record:  # a whole conversation, as in a fine-tuning file
            transcript = Transcript(id=identifier(record.get("id")), title=string(record.get("title")))
            for message in mappings(record["messages"]):
                _add_message(transcript, message)
            yield transcript
        else:
            _add_message(loose, record)
    if loose.events:
        yield loose


def _add_message(transcript: Transcript, message: Record) -> None:
    role, content, time = message.get("role"), message.get("content"), seconds(message.get("timestamp"))
    # Anthropic's API keeps calls and results among the content blocks, and sends results as the user.
    if role in ("tool", "function") or any(block.get("type") == "tool_result" for block in blocks(content)):
        transcript.activity(time)
    elif role == "user":
        transcript.prompt(text_of(content), time, media=has_media(content))
    elif role == "assistant":
        transcript.answer(text_of(content), time)
        # No ids: a list never repeats a message, while some servers call every call `call_0`.
        functions = [mapping(call.get("function")) for call in mappings(message.get("tool_calls"))]
        functions += mappings([message.get("function_call")])
        functions += [block for block in blocks(content) if block.get("type") == "tool_use"]
        for function in functions:
            transcript.call(function.get("name"), function.get("arguments") or function.get("input"), time)
    elif role not in _ROLES:
        transcript.skip(role or message.get("type"))


ATIF = Format("atif", _is_atif, _read_atif)
RELEASE = Format("collabskill", _is_release, _read_release)
MESSAGES = Format("openai_messages", _is_messages, _read_messages)
