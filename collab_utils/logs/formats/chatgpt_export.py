"""`conversations.json` of a ChatGPT data export: every chat of an account, each a tree that branches at edits."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from heapq import heappop, heappush

from collab_utils.logs.fields import Record, identifier, mapping, mappings, seconds, string, text_of
from collab_utils.logs.transcript import Transcript

NAME = "chatgpt_export"


def recognises(record: Record) -> bool:
    return any("message" in mapping(node) for node in mapping(record.get("mapping")).values())


def read(records: Iterable[Record]) -> Iterator[Transcript]:
    return map(_transcribe, filter(recognises, records))


def _transcribe(chat: Record) -> Transcript:
    transcript = Transcript(
        id=identifier(chat.get("conversation_id") or chat.get("id")), title=string(chat.get("title"))
    )
    for message in _in_order(chat["mapping"]):
        if mapping(message.get("metadata")).get("is_visually_hidden_from_conversation"):
            continue
        role, time = mapping(message.get("author")).get("role"), seconds(message.get("create_time"))
        content = mapping(message.get("content"))
        text = text_of(content.get("parts") or content.get("text"))
        if role == "user":
            transcript.prompt(text, time, media=bool(mappings(content.get("parts"))))  # an upload is an object
        elif role == "assistant" and message.get("recipient") not in ("all", None):
            transcript.call(message["recipient"], text, time)
        elif role == "assistant":
            transcript.answer(text, time)
        elif role == "tool":
            transcript.activity(time)
        elif role != "system":
            transcript.skip(role)
    return transcript


def _in_order(nodes: Record) -> Iterator[Record]:
    """Yield the messages of every branch by time, but never one before its parent, as times can be missing or off."""
    children: dict[str | None, list[str]] = defaultdict(list)
    for id, node in nodes.items():
        parent = string(mapping(node).get("parent"))
        children[parent if parent in nodes else None].append(id)

    ready: list[tuple[float, str]] = []
    current = None
    while True:
        for id in children[current]:
            heappush(ready, (seconds(_message(nodes[id]).get("create_time")) or 0, id))
        if not ready:
            return
        _, current = heappop(ready)
        if message := _message(nodes[current]):
            yield message


def _message(node: object) -> Record:
    return mapping(mapping(node).get("message"))
