"""The logs of the CollabSkill data release."""

from collections.abc import Iterable, Iterator

from collab_utils.logs.fields import Record, seconds, string
from collab_utils.logs.transcript import Transcript, one_line

_NO_LOG = "no_extracted_log_reason"


def is_release(record: Record) -> bool:
    return _NO_LOG in record or "is_conversational" in record or {"session_id", "turn_id", "role"} <= record.keys()


def read_release(records: Iterable[Record]) -> Iterator[Transcript]:
    """Read an `extracted_log.jsonl` of the CollabSkill data release."""
    transcript = Transcript()
    reason = ""
    has_events = False
    for record in records:
        role = record.get("role")
        kind = record.get("type")
        if not role and not kind:
            reason = string(record, _NO_LOG) or reason
            continue
        has_events = True
        transcript.now = seconds(record, "timestamp")
        conversational = record.get("is_conversational", kind in ("message", None))
        if role == "user" and conversational:
            # The authors have already decided what a prompt is, and our counts should be theirs.
            transcript.prompt(record.get("content"), media=True, commands=True)
        elif kind == "tool_call":
            transcript.call_from(record, "tool_name", "tool_input")
        elif role == "assistant" and conversational:
            transcript.answer(record.get("content"))
        elif kind == "tool_result":
            transcript.activity()
    if not has_events:
        transcript.unusable = f"The release has no log of this session: {one_line(reason, 200) or 'no reason given'}."
    yield transcript
