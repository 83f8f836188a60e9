"""A list of `{role, content}` messages, as the Chat Completions API and its many imitators take them."""

import re
from collections.abc import Iterable, Iterator

from collab_utils.logs import lookalikes
from collab_utils.logs.fields import Record, blocks, has_media, identifier, mapping, mappings, seconds, string, text_of
from collab_utils.logs.transcript import Format, Transcript

_ROLES = ("system", "developer", "user", "assistant", "tool", "function")
_CALL_BLOCKS = ("tool_use", "server_tool_use", "mcp_tool_use")
_CALL_FIELDS = ("tool_calls", "function_call")
_MARK_OF_ORIGIN = re.compile(r"(?:is_?)?(?:meta|synthetic\w*|injected|hidden|hide|summary)|tool_?call_?id", re.I)


def _is_messages(record: Record) -> bool:
    messages = mappings(record, "messages") or [record]
    return any(message.get("role") in _ROLES and "content" in message for message in messages)


def _read_messages(records: Iterable[Record]) -> Iterator[Transcript]:
    loose = []
    for record in records:
        if "messages" in record and "role" not in record:  # a whole conversation, as in a fine-tuning file
            transcript = _conversation(mappings(record["messages"]))
            transcript.id, transcript.title = identifier(record, "id"), string(record, "title")
            yield transcript
        else:
            loose.append(record)
    transcript = _conversation(loose)
    if transcript.events:
        yield transcript


def _conversation(messages: list[Record]) -> Transcript:
    transcript = Transcript()
    for message in messages:
        _add_message(transcript, message)
    if any(map(_is_result, messages)) and not transcript.texts("call"):
        transcript.shows_calls = False

    sent = [text_of(message, "content") for message in messages if message.get("role") == "user"]
    transcript.reject_lookalike(lookalikes.sign_in_prompts([text for text in sent if text]))
    transcript.reject_lookalike(lookalikes.sign_in_answers(transcript.texts("answer")))
    return transcript


def _is_result(message: Record) -> bool:
    """Anthropic's API keeps calls and results among the content blocks, and sends results as the user."""
    has_result = any(block.get("type") == "tool_result" for block in blocks(message, "content"))
    return has_result or message.get("role") in ("tool", "function")


def _add_message(transcript: Transcript, message: Record) -> None:
    role, content, time = message.get("role"), message.get("content"), seconds(message, "timestamp")
    if _is_result(message):
        transcript.activity(time)
    elif role == "user":
        transcript.reject_lookalike(_foreign_part(message))
        transcript.prompt(text_of(content), time, media=has_media(content))
    elif role == "assistant":
        transcript.reject_lookalike(_foreign_part(message))
        transcript.answer(text_of(content), time)
        # No ids: a list never repeats a message, while some servers call every call `call_0`.
        functions = [mapping(call, "function") for call in mappings(message, "tool_calls")]
        functions += mappings([message.get("function_call")])
        functions += [block for block in blocks(content) if block.get("type") in _CALL_BLOCKS]
        for function in functions:
            transcript.call(function.get("name"), function.get("arguments") or function.get("input"), time)
    elif role not in _ROLES:
        transcript.skip(role or message.get("type"))


def _foreign_part(message: Record) -> str:
    """Look for a field or block that neither API has, and that holds a call or says that no person wrote this."""
    names = [name for name, value in message.items() if value and name not in _CALL_FIELDS]
    names += [string(message, name) for name in ("type", "message_type")]
    for block in blocks(message, "content"):
        kind = string(block, "type")
        if kind not in _CALL_BLOCKS and not kind.endswith("_tool_result"):  # the result of a server's own tool
            names += [kind] if kind else list(block)
    for name in names:
        is_mark = message["role"] == "user" and (name == "observation" or _MARK_OF_ORIGIN.fullmatch(name))
        if is_mark or lookalikes.names_a_call(name):
            return f"its messages have `{name}`"
    return ""


MESSAGES = Format("openai_messages", _is_messages, _read_messages)
