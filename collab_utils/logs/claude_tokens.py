"""Tokens in Claude's Agent SDK stream, which Cowork's audit file records.

A message is written there while it is still being generated, so its output tokens are a placeholder. The true count
comes in the `result` record that ends each turn. That record's `usage` is the main agent's for that turn alone, whereas
its `modelUsage` is a running total that includes sub-agents.
"""

from dataclasses import dataclass

from collab_utils.logs.fields import Record, identifier, mapping, total
from collab_utils.logs.transcript import Transcript

_INPUT = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


def usage_of(holder: Record) -> tuple[int | None, int | None]:
    """Return the input and output tokens of a message or of a result."""
    usage = mapping(holder, "usage")
    return total(usage, *_INPUT), total(usage, "output_tokens")


@dataclass
class _Request:
    input: int
    output: int
    is_final: bool


class StreamTokens:
    """Holds back each turn's messages until it is known whether a result gives their true count."""

    def __init__(self, transcript: Transcript) -> None:
        self._transcript = transcript
        self._requests: dict[object, _Request] = {}
        self._restarted = False

    def message(self, message: Record) -> None:
        input, output = usage_of(message)
        key = identifier(message, "id") or len(self._requests)
        request = self._requests.setdefault(key, _Request(0, 0, is_final=False))
        request.input = max(request.input, input or 0)
        request.output = max(request.output, output or 0)
        request.is_final |= bool(message.get("stop_reason"))

    def start(self) -> None:
        """Note the start of a turn. If the last has no result, the app may have been closed in the middle of it."""
        self._restarted = bool(self._requests)

    def end(self, result: Record) -> None:
        """Count a turn. Its result is empty if the log stops short of it, and holds zeros after a crash."""
        requests = self._requests.values()
        seen_input = sum(request.input for request in requests)
        seen_output = sum(request.output for request in requests)
        input, output = (count or 0 for count in usage_of(result))
        misses_a_turn = self._restarted and input < seen_input
        is_reported = output >= max(seen_output, 1) and not misses_a_turn
        if not is_reported and not all(request.is_final for request in requests):
            self._transcript.shows_output_tokens = False
        self._transcript.tokens(input if is_reported and input else seen_input, max(output, seen_output))
        self._requests, self._restarted = {}, False
