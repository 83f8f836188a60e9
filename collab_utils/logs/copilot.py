"""GitHub Copilot CLI's `events.jsonl`."""

import re
from collections.abc import Iterable, Iterator

from collab_utils.logs.fields import Record, is_element, mapping, mappings, seconds, string, total
from collab_utils.logs.transcript import Transcript

_ANSWER = re.compile(r"User (?:responded|selected): (.*)", re.DOTALL)


def is_events(record: Record) -> bool:
    types = ("session.start", "user.message", "assistant.message")
    return record.get("type") in types and isinstance(record.get("data"), dict)


def read_events(records: Iterable[Record]) -> Iterator[Transcript]:
    """The format names each event's author, so the hundred other types of event are passed over without a word."""
    transcript = Transcript()
    for record in records:
        transcript.now = seconds(record, "timestamp")
        data = mapping(record, "data")
        text = string(data, "content")
        match record.get("type"):
            case "permission.completed":
                transcript.prompt(string(data, "result", "feedback"), commands=True)
            case _ if record.get("agentId") or data.get("parentToolCallId") or data.get("isUserRequested"):
                continue
            case "user.message":
                injected = data.get("source") not in (None, "", "user") or data.get("isAutopilotContinuation")
                if not injected and not is_element(text, "skill-context|system_\\w+"):
                    transcript.prompt(text, media=bool(data.get("attachments")))
            case "assistant.message":
                transcript.answer(text)
                for call in mappings(data, "toolRequests"):
                    transcript.call_from(call, "name", "arguments", "toolCallId")
            case "tool.execution_start":
                transcript.call_from(data, "toolName", "arguments", "toolCallId")
            case "tool.execution_complete":
                answer = _ANSWER.match(string(data, "result", "content"))
                transcript.result(data.get("toolCallId"), answer and answer[1])
            case "session.shutdown":
                for model in mapping(data, "modelMetrics").values():
                    usage = mapping(model, "usage")
                    transcript.usage.add(total(usage, "inputTokens"), total(usage, "outputTokens"))
    yield transcript
