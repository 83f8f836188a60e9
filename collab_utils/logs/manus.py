"""A Manus task as its API returns it: pages of events in version 2, one object in version 1."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from collab_utils.logs.fields import Record, has_media, identifier, mapping, mappings, seconds, string
from collab_utils.logs.transcript import Transcript

_VERBOSE_ONLY = ("tool_used", "plan_update", "new_plan_step", "explanation")
_BOOKKEEPING = (*_VERBOSE_ONLY, "status_update", "error_message", "user_stop")


def is_task(record: Record) -> bool:
    is_page = {"task_id", "messages"} <= record.keys() and not any("role" in m for m in mappings(record, "messages"))
    return is_page or _is_v1(record)


def read_task(records: Iterable[Record]) -> Iterator[Transcript]:
    tasks: dict[str, list[Record]] = defaultdict(list)
    for record in records:
        if _is_v1(record):
            yield _read_v1(record)
        elif "messages" in record:
            tasks[identifier(record, "task_id")].append(record)
    for id, pages in tasks.items():
        yield _read_v2(id, pages)


def _is_v1(record: Record) -> bool:
    return {"status", "created_at", "updated_at"} <= record.keys() and isinstance(record.get("output"), list)


def _read_v1(task: Record) -> Transcript:
    transcript = Transcript(
        id=identifier(task, "id"),
        title=string(task, "metadata", "task_title"),
        shows_calls=False,
        start=seconds(task, "created_at"),
        end=seconds(task, "updated_at"),
    )
    for message in mappings(task, "output"):
        content = message.get("content")
        match message.get("role"):
            case "user":
                transcript.prompt(content, media=has_media(content))
            case "assistant":
                transcript.answer(content)
            case role:
                transcript.skip(role)
    return transcript


def _read_v2(id: str, pages: list[Record]) -> Transcript:
    events = _in_order(pages)
    transcript = Transcript(id=id, shows_calls=any(event.get("type") in _VERBOSE_ONLY for event in events))
    if all(page.get("has_more") for page in pages):
        transcript.warnings.append("Manus has more pages of this task than the log holds, so its counts are too low.")
    for event in events:
        transcript.now = seconds(event, "timestamp")
        kind = string(event, "type")
        payload = mapping(event, kind)
        if kind == "user_message":
            transcript.prompt(payload.get("content"), media=bool(payload.get("attachments")))
        elif kind == "assistant_message":
            transcript.answer(payload.get("content"))
        elif kind == "tool_used":
            transcript.call_from(payload, "tool", "brief", "action_id")
        elif kind not in _BOOKKEEPING:
            transcript.skip(kind)
    return transcript


def _in_order(pages: list[Record]) -> list[Record]:
    listed = [event for page in pages for event in mappings(page, "messages")]
    events = list({identifier(event, "id") or n: event for n, event in enumerate(listed)}.values())
    # Pages run newest first unless asked otherwise. Turn them round first, or events of one second stay reversed.
    if events and _time(events[0]) >= _time(events[-1]):
        events.reverse()
    return sorted(events, key=_time)


def _time(event: Record) -> float:
    return seconds(event, "timestamp") or 0
