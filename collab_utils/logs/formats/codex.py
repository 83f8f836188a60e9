"""Codex's rollout file, in its bare, wrapped and paginated forms.

Wrapped files tell everything twice, as model items and as events for the screen. Only the items are in every form,
so the conversation comes from them, and the events give nothing but tokens.
"""

import re
from collections.abc import Iterable, Iterator

from collab_utils.logs.fields import Record, blocks, has_media, mapping, seconds, string, text_of, texts, total
from collab_utils.logs.transcript import Transcript

NAME = "codex"

_WRAPPERS = ("session_meta", "turn_context", "response_item", "event_msg", "compacted")
_SILENT_ITEMS = ("reasoning", "ghost_snapshot", "compaction", "compaction_summary")
_INJECTED = (
    *("# AGENTS.md instructions", "<environment_context>", "<user_instructions>", "<skill>", "<recommended_plugins>"),
    *("<user_shell_command>", "<turn_aborted>", "<subagent_notification>"),
)
_MEDIA_TAG = re.compile(r"</?(?:image|audio)(?: name=.*)?>")  # blocks of their own, around each attachment
_EDITOR_REQUEST = re.compile(r"^## My request for Codex:", re.MULTILINE)


def recognises(record: Record) -> bool:
    if record.get("type") == "message":
        return any(block.get("type") == "input_text" for block in blocks(record.get("content")))
    is_old_header = {"id", "timestamp", "instructions"} <= record.keys()
    return is_old_header or (record.get("type") in _WRAPPERS and "payload" in record)


def read(records: Iterable[Record]) -> Iterator[Transcript]:
    transcript = Transcript()
    usage: Record = {}
    for record in records:
        kind, payload, time = record.get("type"), mapping(record.get("payload")), seconds(record.get("timestamp"))
        if kind == "response_item":
            _add(transcript, payload, time)
        elif payload.get("type") == "token_count":
            usage = mapping(mapping(payload.get("info")).get("total_token_usage")) or usage  # a running total
        elif kind and kind not in _WRAPPERS:
            _add(transcript, record, time)
    transcript.tokens(total(usage, "input_tokens"), total(usage, "output_tokens"))
    yield transcript


def _add(transcript: Transcript, item: Record, time: float | None) -> None:
    kind, content = string(item.get("type")), item.get("content")
    if kind == "message":
        if item.get("role") == "user":
            transcript.prompt(_typed(content), time, media=has_media(content))
        elif item.get("role") == "assistant":
            transcript.answer(text_of(content), time)
    elif kind.endswith("_call"):
        arguments = item.get("arguments") or item.get("input") or item.get("action")
        transcript.call(item.get("name") or kind.removesuffix("_call"), arguments, time, id=item.get("call_id"))
    elif kind.endswith("_output"):
        transcript.activity(time)
    elif kind not in _SILENT_ITEMS:
        transcript.skip(kind)


def _typed(content: object) -> str:
    kept = [text for text in texts(content) if not (text.lstrip().startswith(_INJECTED) or _MEDIA_TAG.fullmatch(text))]
    return _EDITOR_REQUEST.split("\n".join(kept), maxsplit=1)[-1]
