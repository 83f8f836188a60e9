"""The logs of the CollabSkill data release."""

from collections.abc import Iterable, Iterator

from collab_utils.logs.fields import Record, seconds, string, text_of
from collab_utils.logs.transcript import Format, Transcript, one_line

_NO_LOG = "no_extracted_log_reason"


def _is_release(record: Record) -> bool:
    return _NO_LOG in record or "is_conversational" in record or {"session_id", "turn_id", "role"} <= record.keys()


def _read_release(records: Iterable[Record]) -> Iterator[Transcript]:
    """Read an `extracted_log.jsonl` of the CollabSkill data release."""
    transcript = Transcript()
    reason = ""
    has_events = False
    for record in records:
        role, kind, time = record.get("role"), record.get("type"), seconds(record, "timestamp")
        if not role and not kind:
            reason = string(record, _NO_LOG) or reason
            continue
        has_events = True
        conversational = record.get("is_conversational", kind in ("message", None))
        if role == "user" and conversational:
            # The authors have already decided what a prompt is, and our counts should be theirs.
            transcript.prompt(text_of(record, "content"), time, media=True, commands=True)
        elif kind == "tool_call":
            transcript.call(record.get("tool_name"), record.get("tool_input"), time)
        elif role == "assistant" and conversational:
            transcript.answer(text_of(record, "content"), time)
        elif kind == "tool_result":
            transcript.activity(time)
    if not has_events:
        transcript.unusable = f"The release has no log of this session: {one_line(reason, 200) or 'no reason given'}."
    yield transcript


EXTRACTED = Format("collabskill", _is_release, _read_release)
