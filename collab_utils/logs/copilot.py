"""GitHub Copilot CLI's `events.jsonl`."""

import re
from collections.abc import Iterable, Iterator

from collab_utils.logs.fields import Record, is_element, mapping, mappings, seconds, string, total
from collab_utils.logs.transcript import Format, Transcript

_ANSWER = re.compile(r"User (?:responded|selected): (.*)", re.DOTALL)


def _is_events(record: Record) -> bool:
    kinds = ("session.start", "user.message", "assistant.message")
    return record.get("type") in kinds and isinstance(record.get("data"), dict)


def _read_events(records: Iterable[Record]) -> Iterator[Transcript]:
    """The format names each event's author, so the hundred other kinds of event are passed over without a word."""
    transcript = Transcript()
    for record in records:
        kind, data, time = record.get("type"), mapping(record, "data"), seconds(record, "timestamp")
        text, result = string(data, "content"), mapping(data, "result")
        if kind == "permission.completed":
            transcript.prompt(string(result, "feedback"), time, commands=True)
        elif record.get("agentId") or data.get("parentToolCallId") or data.get("isUserRequested"):
            continue
        elif kind == "user.message":
            injected = data.get("source") not in (None, "", "user") or data.get("isAutopilotContinuation")
            if not injected and not is_element(text, "skill-context|system_\\w+"):
                transcript.prompt(text, time, media=bool(data.get("attachments")))
        elif kind == "assistant.message":
            transcript.answer(text, time)
            for call in mappings(data, "toolRequests"):
                transcript.call(call.get("name"), call.get("arguments"), time, id=call.get("toolCallId"))
        elif kind == "tool.execution_start":
            transcript.call(data.get("toolName"), data.get("arguments"), time, id=data.get("toolCallId"))
        elif kind == "tool.execution_complete":
            answer = _ANSWER.match(string(result, "content"))
            transcript.result(data.get("toolCallId"), time, answer and answer[1])
        elif kind == "session.shutdown":
            for model in mapping(data, "modelMetrics").values():
                usage = mapping(model, "usage")
                transcript.tokens(total(usage, "inputTokens"), total(usage, "outputTokens"))
    yield transcript


EVENTS = Format("copilot_cli", _is_events, _read_events)
