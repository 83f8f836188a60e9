"""Claude Cowork's `audit.jsonl`: Claude Code's messages, timed by the app that recorded them."""

from collections.abc import Iterable, Iterator

from collab_utils.logs.fields import Record
from collab_utils.logs.formats import claude_code
from collab_utils.logs.transcript import Transcript

NAME = "cowork"


def recognises(record: Record) -> bool:
    return "_audit_timestamp" in record


def read(records: Iterable[Record]) -> Iterator[Transcript]:
    return claude_code.read(r | {"timestamp": r.get("timestamp") or r.get("_audit_timestamp")} for r in records)
