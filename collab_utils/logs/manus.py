"""A Manus task as its API returns it: pages of events in version 2, one object in version 1."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from collab_utils.logs.fields import Record, has_media, identifier, mapping, mappings, seconds, string, text_of
from collab_utils.logs.transcript import Format, Transcript

_VERBOSE_ONLY = ("tool_used", "plan_update", "new_plan_step", "explanation")
_BOOKKEEPING = (*_VERBOSE_ONLY, "status_update", "error_message", "user_stop")


def _is_task(record: Record) -> bool:
    is_page = {"task_id", "messages"} <= record.keys() and not any("role" in m for m in mappings(record["messages"]))
    return is_page or _is_v1(record)


def _read_task(records: Iterable[Record]) -> Iterator[Transcript]:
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
    title = string(task, "metadata", "task_title")
    transcript = Transcript(id=identifier(task, "id"), title=title, shows_calls=False)
    transcript.start, transcript.end = seconds(task["created_at"]), seconds(task["updated_at"])
    for message in mappings(task["output"]):
        role, content = message.get("role"), message.get("content")
        if role == "user":
            transcript.prompt(text_of(content), media=has_media(content))
        elif role == "assistant":
            transcript.answer(text_of(content))
        else:
            transcript.skip(role)
    return transcript


def _read_v2(id: str, pages: list[Record]) -> Transcript:
    events = _in_order(pages)
    transcript = Transcript(id=id, shows_calls=any(event.get("type") in _VERBOSE_ONLY for event in events))
    if all(page.get("has_more") for page in pages):
        transcript.warnings.append("Manus has more pages of this task than the log holds, so its counts are too low.")
    for event in events:
        kind, time = string(event, "type"), seconds(event, "timestamp")
        payload = mapping(event, kind)
        if kind == "user_message":
            transcript.prompt(text_of(payload, "content"), time, media=bool(payload.get("attachments")))
        elif kind == "assistant_message":
            transcript.answer(text_of(payload, "content"), time)
        elif kind == "tool_used":
            transcript.call(payload.get("tool"), payload.get("brief"), time, id=payload.get("action_id"))
        elif kind not in _BOOKKEEPING:
            transcript.skip(kind)
    return transcript


def _in_order(pages: list[Record]) -> list[Record]:
    listed = [event for page in pages for event in mappings(page["messages"])]
    events = list({identifier(event, "id") or n: event for n, event in enumerate(listed)}.values())
    # Pages run newest first unless asked otherwise. Turn them round first, or events of one second stay reversed.
    if events and _time(events[0]) >= _time(events[-1]):
        events.reverse()
    return sorted(events, key=_time)


def _time(event: Record) -> float:
    return seconds(event, "timestamp") or 0


TASK = Format("manus", _is_task, _read_task)
