"""OpenAI's logs: Codex's rollout file, and a ChatGPT export."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from heapq import heappop, heappush

from collab_utils.logs.fields import (
    Record,
    blocks,
    dig,
    has_media,
    identifier,
    is_element,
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

_WRAPPERS = ("session_meta", "turn_context", "response_item", "event_msg", "compacted")
_SILENT_ITEMS = (
    "reasoning",
    "ghost_snapshot",
    "compaction",
    "compaction_summary",
    "context_compaction",
    "agent_message",
)
_INJECTED = ("# AGENTS.md instructions", "<environment_context>", "<user_instructions>", "<skill>", "<turn_aborted>")
_ENTITY = re.compile('\ue200\\w*entity\ue202\\["[^"]*", ?"([^"]*)"[^\ue201]*\ue201')  # shown as its name
_CITATION = re.compile(" ?(?:\ue200[^\ue200\ue201]*\ue201|【[\\d:]+†[^】]*】)|[\ue200-\ue206]")
_MEDIA_TAG = re.compile(r"</?(?:image|audio)(?: name=.*)?>")  # blocks of their own, around each attachment
_EDITOR_REQUEST = re.compile(r"^## My request for Codex:", re.MULTILINE)


def is_codex(record: Record) -> bool:
    if record.get("type") == "message":
        return any(block.get("type") == "input_text" for block in blocks(record, "content"))
    is_old_header = {"id", "timestamp", "instructions"} <= record.keys()
    return is_old_header or (record.get("type") in _WRAPPERS and "payload" in record)


def read_codex(records: Iterable[Record]) -> Iterator[Transcript]:
    """Read a rollout file in its bare, wrapped or paginated form.

    Wrapped files tell everything twice: as items for the model, and as events for the screen. Only the items are in
    every form, so the conversation comes from them. But the program writes user items too, and only those that a person
    sent have an event. So the events are the prompts, unless the log has lost most of them.
    """
    transcript = Transcript()
    usage: Record = {}
    from_items: set[int] = set()  # the positions of the prompts that each gave
    from_events: set[int] = set()
    for number, record in enumerate(records):
        transcript.now = seconds(record, "timestamp")
        kind = record.get("type")
        payload = mapping(record, "payload")
        item = mapping(payload, "item")
        before = len(transcript.events)
        if kind == "response_item":
            _add_item(transcript, payload)
            if payload.get("role") == "user" and len(transcript.events) > before:
                from_items.add(before)
        elif kind == "session_meta" and not number and "subagent" in mapping(payload, "source"):
            transcript.unusable = SUBAGENT_ONLY
        elif payload.get("type") == "user_message" or item.get("type") == "UserMessage":
            content = item.get("content") or payload.get("message")
            media = has_media(content) or bool(payload.get("images") or payload.get("local_images"))
            transcript.prompt(_request(text_of(content)), media=media)
            from_events.update(range(before, len(transcript.events)))
        elif payload.get("type") == "token_count":
            usage = mapping(payload, "info", "total_token_usage") or usage  # a running total
        elif kind and "payload" not in record:
            _add_item(transcript, record)
    duplicates = from_items if 2 * len(from_events) >= len(from_items) else from_events
    transcript.events = [event for n, event in enumerate(transcript.events) if n not in duplicates]
    transcript.usage.add(total(usage, "input_tokens"), total(usage, "output_tokens"))
    yield transcript


def _add_item(transcript: Transcript, item: Record) -> None:
    kind = string(item, "type")
    content = item.get("content")
    if kind == "message":
        match item.get("role"):
            case "user":
                transcript.prompt(typed_text(content), media=has_media(content))
            case "assistant":
                transcript.answer(content)
    elif kind.endswith("_call"):
        arguments = item.get("arguments") or item.get("input") or item.get("action")
        transcript.call(item.get("name") or kind.removesuffix("_call"), arguments, item.get("call_id"))
    elif kind.endswith("_output"):
        output = string(item, "output")
        transcript.result(item.get("call_id"), output.startswith('{"answers"') and parsed(output))
    elif kind not in _SILENT_ITEMS:
        transcript.skip(kind)


def typed_text(content: object) -> str:
    """Return the person's part of what Codex sent as the user."""
    typed = (
        text
        for text in texts(content)
        if not (text.lstrip().startswith(_INJECTED) or is_element(text, r"[a-z]+_\w+") or _MEDIA_TAG.fullmatch(text))
    )
    return _request("\n".join(typed))


def _request(text: str) -> str:
    return _EDITOR_REQUEST.split(text, maxsplit=1)[-1]


def is_export(record: Record) -> bool:
    return any("message" in mapping(node) for node in mapping(record, "mapping").values())


def read_export(records: Iterable[Record]) -> Iterator[Transcript]:
    """`conversations.json` of a ChatGPT export has every chat of an account, each a tree that branches at edits."""
    for chat in filter(is_export, records):
        transcript = Transcript(identifier(chat.get("conversation_id") or chat.get("id")), string(chat, "title"))
        for message in _in_order(chat["mapping"]):
            if dig(message, "metadata", "is_visually_hidden_from_conversation"):
                continue
            transcript.now = seconds(message, "create_time")
            content = mapping(message, "content")
            text = text_of(content.get("parts") or content.get("text"))
            match dig(message, "author", "role"):
                case "user":
                    transcript.prompt(text, media=bool(mappings(content, "parts")))  # an upload is an object
                case "assistant" if message.get("recipient") not in ("all", None):
                    transcript.call(message["recipient"], text)
                case "assistant":
                    transcript.answer(_CITATION.sub("", _ENTITY.sub(r"\1", text)))
                case "tool":
                    transcript.activity()
                case role if role != "system":
                    transcript.skip(role)
        yield transcript


def _in_order(nodes: Record) -> Iterator[Record]:
    """Yield the messages of every branch by time, but never one before its parent, as times can be missing or off."""
    children: dict[str | None, list[str]] = defaultdict(list)
    for id, node in nodes.items():
        parent = string(node, "parent")
        children[parent if parent in nodes else None].append(id)

    ready: list[tuple[float, str]] = []
    current = None
    while True:
        for id in children[current]:
            heappush(ready, (seconds(nodes, id, "message", "create_time") or 0, id))
        if not ready:
            return
        _, current = heappop(ready)
        if message := mapping(nodes[current], "message"):
            yield message
