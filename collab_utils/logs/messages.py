"""A list of `{role, content}` messages, as the Chat Completions API and its many imitators take them."""

import re
from collections.abc import Iterable, Iterator

from collab_utils.logs import lookalikes
from collab_utils.logs.claude import CALL_BLOCKS
from collab_utils.logs.fields import Record, blocks, has_media, identifier, mapping, mappings, seconds, string, text_of
from collab_utils.logs.transcript import Transcript

_ROLES = ("system", "developer", "user", "assistant", "tool", "function")
_CALL_FIELDS = ("tool_calls", "function_call")
_MARK_OF_ORIGIN = re.compile(r"(?:is_?)?(?:meta|synthetic\w*|injected|hidden|hide|summary)|tool_?call_?id", re.I)


def is_messages(record: Record) -> bool:
    messages = mappings(record, "messages") or [record]
    return any(message.get("role") in _ROLES and "content" in message for message in messages)


def read_messages(records: Iterable[Record]) -> Iterator[Transcript]:
    loose = []
    for record in records:
        if "messages" in record and "role" not in record:  # a whole conversation, as in a fine-tuning file
            yield _conversation(mappings(record, "messages"), identifier(record, "id"), string(record, "title"))
        else:
            loose.append(record)
    transcript = _conversation(loose)
    if transcript.events:
        yield transcript


def _conversation(messages: list[Record], id: str = "", title: str = "") -> Transcript:
    transcript = Transcript(id, title)
    for message in messages:
        transcript.now = seconds(message, "timestamp")
        content = message.get("content")
        match message.get("role"):
            case _ if _is_result(message):
                transcript.activity()
            case "user":
                transcript.reject_lookalike(_foreign_part(message))
                transcript.prompt(content, media=has_media(content))
            case "assistant":
                transcript.reject_lookalike(_foreign_part(message))
                transcript.answer(content)
                # No ids: a list never repeats a message, while some servers call every call `call_0`.
                functions = [mapping(call, "function") for call in mappings(message, "tool_calls")]
                functions += mappings([message.get("function_call")])
                functions += [block for block in blocks(content) if block.get("type") in CALL_BLOCKS]
                for function in functions:
                    transcript.call(function.get("name"), function.get("arguments") or function.get("input"))
            case role if role not in _ROLES:
                transcript.skip(role or message.get("type"))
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


def _foreign_part(message: Record) -> str:
    """Look for a field or block that neither API has, and that holds a call or says that no person wrote this."""
    names = [name for name, value in message.items() if value and name not in _CALL_FIELDS]
    names += [string(message, name) for name in ("type", "message_type")]
    for block in blocks(message, "content"):
        kind = string(block, "type")
        if kind not in CALL_BLOCKS and not kind.endswith("_tool_result"):  # the result of a server's own tool
            names += [kind] if kind else list(block)
    for name in names:
        is_mark = message["role"] == "user" and (name == "observation" or _MARK_OF_ORIGIN.fullmatch(name))
        if is_mark or lookalikes.names_a_call(name):
            return f"its messages have `{name}`"
    return ""
