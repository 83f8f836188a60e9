"""Gemini CLI's `logs.json`: what was typed in every session of a project, and nothing else."""

from collections.abc import Iterable, Iterator

from collab_utils.logs.fields import Record, identifier, seconds, string
from collab_utils.logs.transcript import Transcript

NAME = "gemini_logs"


def recognises(record: Record) -> bool:
    return {"sessionId", "messageId"} <= record.keys() and isinstance(record.get("message"), str)


def read(records: Iterable[Record]) -> Iterator[Transcript]:
    sessions: dict[str, Transcript] = {}
    for record in records:
        id = identifier(record.get("sessionId"))
        if id not in sessions:
            # Sessions have no titles, and people know them by when they began.
            sessions[id] = Transcript(id=id, title=string(record.get("timestamp")), shows_calls=False)
        if record.get("type") == "user":
            sessions[id].prompt(string(record.get("message")), seconds(record.get("timestamp")))
        else:
            sessions[id].skip(record.get("type"))
    # A visit that only ran `/auth` and `/quit` is no conversation.
    return (session for session in sessions.values() if session.events)
