"""A judge's turns with its tools. They are kept in one record, from which an interrupted exchange goes on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from collab_utils.grading import cost, tools
from collab_utils.grading.provider import Message, Request
from collab_utils.grading.questions import fence
from collab_utils.grading.store import Record

STEPS = 20  # calls to the model with tools on offer
USES = 40  # of tools, since one step may ask for several
# A prompt that ends with the form of the answer gets an answer at once.
_LOOK_FIRST = "Do not answer yet. First call a tool to check the work, and answer once you have seen the results."


@dataclass
class Exchange:
    """`record` has the turns so far, and their tokens and cost added up."""

    first: Request
    toolbox: tools.Toolbox
    record: Record
    was_cut_short: bool = False  # the provider refused a further step

    @property
    def is_over(self) -> bool:
        """Whether the judge has stopped asking for tools, or has had all that it may."""
        turns = self.record.exchange
        has_answered = bool(turns) and turns[-1]["role"] == "assistant"
        return has_answered or self._count("assistant") >= STEPS or self._count("tool") >= USES

    def _count(self, role: str) -> int:
        return sum(turn["role"] == role for turn in self.record.exchange)

    def next_step(self) -> Request:
        return replace(
            self.first,
            question=f"{self.first.question}\n\n{_LOOK_FIRST}",
            schema=None,
            tools=[tools.definition(name) for name in self.record.tools or ()],
            exchange=self.record.exchange,
            thinking=self.record.output_tokens or 0,
            goes_on=self._count("assistant") < STEPS - 1,
        )

    def use_tools(self) -> None:
        """Answer the calls of the last step, if they are still open."""
        turns = self.record.exchange
        for call in turns[-1].get("tool_calls", []) if turns else []:
            if self._count("tool") < USES:
                name = call["function"].get("name", "")
                result = fence("result", self.toolbox.use(name, call["function"]["arguments"], self.record.tools or []))
            else:
                result = "Not run: the limit on tools has been reached."
            turns.append({"role": "tool", "tool_call_id": call["id"], "content": result})

    def closing(self) -> Request:
        """Ask for the verdict with the schema and no tools, which every provider takes. The turns go in as text."""
        found = "\n\n".join(f"{name} {arguments}\n{result}" for name, arguments, result in uses(self.record.exchange))
        heading = f"# What your tools returned\n\n{found}\n\nThat is data too. " if found else ""
        return replace(self.first, question=f"{heading}You have no more tools.\n\n{self.first.question}", shared=False)

    def after(self, call: Record, said: Message) -> Record:
        """Return the record with one more call in it."""
        sums: dict[str, Any] = {
            name: cost.total([getattr(self.record, name), getattr(call, name)])
            for name in ("input_tokens", "output_tokens", "cached_tokens", "cost_usd", "saved_usd")
        }
        turns = [*self.record.exchange, said]
        warnings = list(call.warnings)
        if not self._count("tool"):
            unseen = f", and saw {self.toolbox.page:,} of {call.length:,} characters"
            warnings.append("the judge used none of its tools" + unseen * (call.length > self.toolbox.page))
        elif self.was_cut_short:
            warnings.append("the provider refused a further step with tools, so the verdict came early")
        elif self.is_over and turns[-2]["role"] == "tool":
            warnings.append("the judge used its tools up to the limit")
        return call.model_copy(update=sums | {"exchange": turns, "tools": self.record.tools, "warnings": warnings})


def uses(turns: Sequence[Message]) -> Iterator[tuple[str, str, str]]:
    """Yield the name, the arguments and the result of each use of a tool."""
    calls = (call["function"] for turn in turns for call in turn.get("tool_calls", []))
    results = (turn["content"] for turn in turns if turn["role"] == "tool")
    for call, result in zip(calls, results, strict=False):
        yield call.get("name", ""), call["arguments"], result
