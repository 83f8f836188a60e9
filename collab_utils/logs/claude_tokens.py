"""Tokens in Claude's Agent SDK stream, which Cowork's audit file records.

A message is written there while it is still being generated, so its output tokens are a placeholder. The true count
comes in the `result` record that ends each turn. That record's `usage` is the main agent's for that turn alone, whereas
its `modelUsage` is a running total that includes sub-agents.
"""

from collections import defaultdict

from collab_utils.logs.fields import Record, identifier, mapping, total
from collab_utils.logs.transcript import Transcript, Usage

_INPUT = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


def usage_of(holder: Record) -> tuple[int | None, int | None]:
    """Return the input and output tokens of a message or of a result."""
    usage = mapping(holder, "usage")
    return total(usage, *_INPUT), total(usage, "output_tokens")


class StreamedTurn(Usage):
    """The usage that a turn's messages report, held back until it is known whether a result gives their true count."""

    def __init__(self) -> None:
        super().__init__()
        self._is_final: dict[object, bool] = defaultdict(bool)  # by request
        self._restarted = False

    def message(self, message: Record) -> None:
        id = identifier(message, "id")
        self.add(*usage_of(message), id)
        self._is_final[id or object()] |= bool(message.get("stop_reason"))

    def start(self) -> None:
        """Note the start of a turn. If the last has no result, the app may have been closed in the middle of it."""
        self._restarted = bool(self._is_final)

    def end(self, result: Record, transcript: Transcript) -> None:
        """Count the turn. Its result is empty if the log stops short of it, and holds zeros after a crash."""
        seen_input = self.input.total()
        seen_output = self.output.total()
        input, output = (count or 0 for count in usage_of(result))
        misses_a_turn = self._restarted and input < seen_input
        is_reported = output >= max(seen_output, 1) and not misses_a_turn
        if not is_reported and not all(self._is_final.values()):
            transcript.shows_output_tokens = False
        transcript.usage.add(input if is_reported and input else seen_input, max(output, seen_output))
