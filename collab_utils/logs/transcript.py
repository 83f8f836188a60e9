"""What a format's reader writes down (`Transcript`), and what users get from it (`Log`)."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from collab_utils._text import without_colour
from collab_utils.logs.credentials import mask
from collab_utils.logs.fields import Record, identifier, leaves, parsed, string
from collab_utils.logs.lookalikes import names_a_message_or_call
from collab_utils.words import abridged

NO_TEXT = "[no text]"  # stands for a prompt that was only an image or a file
CALL_WIDTH = 160
SUBAGENT_ONLY = "This is the log of a sub-agent, which no person spoke to. Use the log of the main session."
_ASKING = ("AskUserQuestion", "ask_user", "request_user_input", "exit_plan_mode")  # a person answers these tools
_SLASH_COMMAND = re.compile(r"/[^\s/]+(?:\s|$)")
_SPEAKER_LABEL = re.compile(r"\n(?=User:|Agent:)")


@dataclass(frozen=True)
class Log:
    """One session between a person and an agent, with credentials masked. A count that is unknown is None, never 0.

    `input_tokens` includes cached tokens and `output_tokens` includes reasoning, whichever way the format counts.
    """

    format: str
    human_prompts: list[str] = field(default_factory=list, repr=False)
    turns: int | None = None
    tool_calls: int | None = None
    duration_s: float | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    warnings: list[str] = field(default_factory=list)
    conversation: str = field(default="", repr=False)


class Event(NamedTuple):
    kind: Literal["prompt", "choice", "answer", "call"]
    text: str
    time: float | None


@dataclass
class Transcript:
    """One conversation as it is being read. The rules that hold for every format live here."""

    id: str = ""
    title: str = ""
    shows_prompts: bool = True
    shows_calls: bool = True
    shows_output_tokens: bool = True
    unusable: str = ""  # why nothing can be counted, if that is so
    events: list[Event] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    start: float | None = None  # only for a format that times the session but not its prompts
    end: float | None = None
    _call_ids: set[str] = field(default_factory=set)
    _offered: dict[str, list[str]] = field(default_factory=dict)  # the texts of each question that is still open
    _usage: dict[object, tuple[int | None, int | None]] = field(default_factory=dict)
    _skipped: Counter[str] = field(default_factory=Counter)

    def prompt(self, text: str, time: float | None = None, *, media: bool = False, commands: bool = False) -> None:
        """Add what the person sent. An empty text counts only with `media`, a slash command only with `commands`."""
        text = text.strip()
        if (text or media) and (commands or not is_slash_command(text)):
            self.events.append(Event("prompt", text or NO_TEXT, time))
            self.activity(time)

    def answer(self, text: str, time: float | None = None) -> None:
        if text := text.strip():
            self.events.append(Event("answer", text, time))
        self.activity(time)

    def call(self, name: object, arguments: object, time: float | None = None, *, id: object = None) -> None:
        """Add a tool call, unless one with this id is there already."""
        self.activity(time)
        if key := identifier(id):
            if key in self._call_ids:
                return
            self._call_ids.add(key)
            if name in _ASKING:
                self._offered[key] = leaves(parsed(arguments))
        text = f"{string(name) or 'tool'} {_arguments_as_text(arguments)}"
        self.events.append(Event("call", one_line(text, CALL_WIDTH), time))

    def result(self, id: object, time: float | None, answers: object = None) -> None:
        """Note a call's result. If the call was a question, typed `answers` are a prompt, and picked ones are not."""
        self.activity(time)
        if (offered := self._offered.get(key := identifier(id))) is not None and (given := leaves(answers)):
            del self._offered[key]
            picked = all(a in offered or set(a.split(", ")) <= set(offered) for a in given)
            self.reply(given, time, is_picked=picked)

    def reply(self, answers: list[str], time: float | None, *, is_picked: bool) -> None:
        """Add the person's answers to one set of the agent's questions."""
        if answers:
            self.events.append(Event("choice" if is_picked else "prompt", "\n".join(answers), time))

    def activity(self, time: float | None) -> None:
        """Note that the session was still going at `time`, as a tool's result shows."""
        if time is not None and (self.end is None or time > self.end):
            self.end = time

    def tokens(self, input: int | None, output: int | None, *, id: object = None) -> None:
        """Add one request's usage. Reports under one id describe one request as it grows, so the largest counts."""
        if not (input or output):  # no request is free, so zeros stand for usage that was not recorded
            return
        key = identifier(id) or len(self._usage)
        earlier_input, earlier_output = self._usage.get(key, (None, None))
        self._usage[key] = (_larger(earlier_input, input), _larger(earlier_output, output))

    @property
    def has_tokens(self) -> bool:
        return bool(self._usage)

    def texts(self, kind: str) -> list[str]:
        return [event.text for event in self.events if event.kind == kind]

    def reject_lookalike(self, sign: str) -> None:
        """Give up the counts if there is a `sign` that the log only resembles the format that it is being read as."""
        if sign and not self.unusable:
            self.unusable = f"The log only resembles a known format ({one_line(sign, 120)}), so its counts are unknown."

    def skip(self, kind: object) -> None:
        """Note a record of a type that the reader does not know, since it may have held a prompt."""
        self._skipped[identifier(kind) or "(none)"] += 1

    def _skipped_the_conversation(self) -> bool:
        """Go by the names of the skipped records, and by whether one side of the conversation is missing."""
        has_both_sides = self.texts("prompt") and (self.texts("answer") or self.texts("call"))
        return not has_both_sides or any(map(names_a_message_or_call, self._skipped))

    def to_log(self, format: str, file_warnings: Iterable[str] = ()) -> Log:
        warnings = [*file_warnings, *self.warnings]
        if self._skipped:
            kinds = [f"{one_line(kind, 40)} ({n})" for kind, n in self._skipped.items()]
            warnings.append(f"Skipped records of unknown type: {abridged(kinds, 10)}.")
            if self._skipped_the_conversation():
                self.reject_lookalike("part of the conversation is in records that are not read")
        if self.unusable:
            return Log(format, warnings=[clean(warning) for warning in (*warnings, self.unusable)])

        events = [event if event.kind == "call" else event._replace(text=clean(event.text)) for event in self.events]
        prompts = [event for event in events if event.kind == "prompt"]
        if not prompts:
            warnings.append("The log holds no prompt by a person.")
        start = self.start or (prompts[0].time if prompts else None)
        return Log(
            format,
            human_prompts=[prompt.text for prompt in prompts],
            turns=len(prompts) if self.shows_prompts and events else None,
            tool_calls=sum(event.kind == "call" for event in events) if self.shows_calls and events else None,
            duration_s=None if start is None or self.end is None or self.end < start else round(self.end - start, 3),
            input_tokens=_sum(input for input, _ in self._usage.values()),
            output_tokens=_sum(output for _, output in self._usage.values()) if self.shows_output_tokens else None,
            warnings=[clean(warning) for warning in warnings],
            conversation="\n\n".join(map(_render, events)),
        )


class Format(NamedTuple):
    """A kind of log in JSON."""

    name: str
    recognises: Callable[[Record], bool]  # whether this one record marks the file as being of this format
    read: Callable[[Iterable[Record]], Iterator[Transcript]]  # yields each conversation in the file


def is_slash_command(text: str) -> bool:
    return _SLASH_COMMAND.match(text) is not None


def clean(text: str) -> str:
    """Mask credentials, and replace the halves of emoji that JavaScript programs leave, which UTF-8 cannot write."""
    return mask(without_colour(text)).encode("utf-8", errors="replace").decode("utf-8")


def one_line(text: str, width: int) -> str:
    """Return the start of `text`, masked, on one line of at most `width` characters."""
    # A call's arguments can hold a whole file, so only their start is masked. Its last word may be half a key.
    head = text[: 4 * width]
    words = clean(head).split()
    cut = len(head) < len(text)
    line = " ".join(words[:-1] if cut else words)
    return line[: width - 1] + "…" if cut or len(line) > width else line


def _arguments_as_text(arguments: object) -> str:
    """Write a call's arguments as JSON, whose names let `mask` find a password among them."""
    if isinstance(arguments, str):
        return arguments
    return json.dumps(arguments, ensure_ascii=False) if arguments else ""


def _render(event: Event) -> str:
    label = {"prompt": "User:", "choice": "User: [chose]", "answer": "Agent:", "call": "Agent: [tool call]"}[event.kind]
    # A pasted transcript is indented, or its lines would pass for turns of this one.
    return label + " " + _SPEAKER_LABEL.sub("\n  ", event.text)


def _larger(a: int | None, b: int | None) -> int | None:
    return b if a is None else a if b is None else max(a, b)


def _sum(counts: Iterable[int | None]) -> int | None:
    known = [count for count in counts if count is not None]
    return sum(known) if known else None
