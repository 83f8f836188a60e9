"""A list of `{role, content}` messages, as the Chat Completions API and its many imitators take them."""

from collections.abc import Iterable, Iterator

from collab_utils.logs.fields import Record, blocks, has_media, identifier, mapping, mappings, seconds, string, text_of
from collab_utils.logs.transcript import Transcript

NAME = "openai_messages"

_ROLES = ("system", "developer", "user", "assistant", "tool", "function")


def recognises(record: Record) -> bool:
    messages = mappings(record.get("messages")) or [record]
    return any(message.get("role") in _ROLES and "content" in message for message in messages)


def read(records: Iterable[Record]) -> Iterator[Transcript]:
    loose = Transcript()
    for record in records:
        if "messages" in record and "role" not in record:  # a whole conversation, as in a fine-tuning file
            transcript = Transcript(id=identifier(record.get("id")), title=string(record.get("title")))
            for message in mappings(record["messages"]):
                _add(transcript, message)
            yield transcript
        else:
            _add(loose, record)
    if loose.events:
        yield loose


def _add(transcript: Transcript, message: Record) -> None:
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
