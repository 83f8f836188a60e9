"""What a format's reader writes down (`Transcript`), and what users get from it (`Log`)."""

import json
import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from collab_utils._text import without_colour
from collab_utils.logs.credentials import mask
from collab_utils.logs.fields import Record, identifier, leaves, parsed, string, text_of
from collab_utils.logs.lookalikes import names_a_message_or_call
from collab_utils.words import abridged

NO_TEXT = "[no text]"  # stands for a prompt that was only an image or a file
CALL_WIDTH = 160
SUBAGENT_ONLY = "This is the log of a sub-agent, which no person spoke to. Use the log of the main session."
_ASKING = ("AskUserQuestion", "ask_user", "request_user_input", "exit_plan_mode")  # a person answers these tools
_SLASH_COMMAND = re.compile(r"/[^\s/]+(?:\s|$)")
_LABELS = {"prompt": "User:", "choice": "User: [chose]", "answer": "Agent:", "call": "Agent: [tool call]"}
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
    time: float | None = None  # matters only for a prompt, since the first one starts the session


class Usage:
    """The tokens of each request to the model."""

    def __init__(self) -> None:
        self.input = Counter[object]()
        self.output = Counter[object]()

    def add(self, input: int | None, output: int | None, id: object = None) -> None:
        """Add one request's usage. Reports under one id describe one request as it grows, so the largest counts."""
        if input or output:  # no request is free, so zeros stand for usage that was not recorded
            request = identifier(id) or object()
            for counts, count in (self.input, input), (self.output, output):
                if count is not None:
                    counts[request] = max(counts[request], count)


@dataclass
class Transcript:
    """One conversation as it is being read. The rules that hold for every format live here.

    A reader sets `now` to a record's time, and then adds what the record holds.
    """

    id: str = ""
    title: str = ""
    shows_prompts: bool = True
    shows_calls: bool = True
    shows_output_tokens: bool = True
    unusable: str = ""  # why nothing can be counted, if that is so
    events: list[Event] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    now: float | None = None
    start: float | None = None  # only for a format that times the session but not its prompts
    end: float | None = None
    _call_ids: set[str] = field(default_factory=set)
    _offered: dict[str, list[str]] = field(default_factory=dict)  # the texts of each question that is still open
    _skipped: Counter[str] = field(default_factory=Counter)

    def prompt(self, content: object, *, media: bool = False, commands: bool = False) -> None:
        """Add what the person sent. An empty text counts only with `media`, a slash command only with `commands`."""
        text = text_of(content)
        if (text or media) and (commands or not is_slash_command(text)):
            self.events.append(Event("prompt", text or NO_TEXT, self.now))
            self.activity()

    def answer(self, content: object) -> None:
        self.activity()
        if text := text_of(content):
            self.events.append(Event("answer", text))

    def call(self, name: object, arguments: object, id: object = None) -> None:
        """Add a tool call, unless one with this id is there already."""
        self.activity()
        if key := identifier(id):
            if key in self._call_ids:
                return
            self._call_ids.add(key)
            if name in _ASKING:
                self._offered[key] = leaves(parsed(arguments))
        if arguments and not isinstance(arguments, str):
            arguments = json.dumps(arguments, ensure_ascii=False)  # its names let `mask` find a password
        self.events.append(Event("call", one_line(f"{string(name) or 'tool'} {string(arguments)}", CALL_WIDTH)))

    def call_from(self, record: Record, *keys: str) -> None:
        """Add the tool call in a record, given the keys of its name, its arguments and, if it has one, its id."""
        self.call(*map(record.get, keys))

    def result(self, id: object, answers: object) -> None:
        """Note a call's result. If the call was a question, typed `answers` are a prompt, and picked ones are not."""
        self.activity()
        if (key := identifier(id)) in self._offered and (given := leaves(answers)):
            offered = set(self._offered.pop(key))
            self.reply(given, is_picked=all(a in offered or offered.issuperset(a.split(", ")) for a in given))

    def reply(self, answers: list[str], *, is_picked: bool) -> None:
        """Add the person's answers to one set of the agent's questions."""
        if answers:
            self.events.append(Event("choice" if is_picked else "prompt", "\n".join(answers), self.now))

    def activity(self) -> None:
        """Note that the session is still going, as a tool's result shows."""
        if self.now is not None and (self.end is None or self.now > self.end):
            self.end = self.now

    def texts(self, kind: str) -> list[str]:
        return [event.text for event in self.events if event.kind == kind]

    def reject_lookalike(self, sign: str) -> None:
        """Give up the counts if there is a `sign` that the log only resembles the format that it is being read as."""
        if sign and not self.unusable:
            self.unusable = f"The log only resembles a known format ({one_line(sign, 120)}), so its counts are unknown."

    def skip(self, kind: object) -> None:
        """Note a record of a type that the reader does not know, since it may have held a prompt."""
        self._skipped[identifier(kind) or "(none)"] += 1

    def to_log(self, format: str, *file_warnings: str) -> Log:
        warnings = [*file_warnings, *self.warnings]
        prompts = [event for event in self.events if event.kind == "prompt"]
        calls = self.texts("call")
        if self._skipped:
            kinds = [f"{one_line(kind, 40)} ({n})" for kind, n in self._skipped.items()]
            warnings.append(f"Skipped records of unknown type: {abridged(kinds, 10)}.")
            has_both_sides = prompts and (calls or self.texts("answer"))
            if not has_both_sides or any(map(names_a_message_or_call, self._skipped)):
                self.reject_lookalike("part of the conversation is in records that are not read")
        if self.unusable:
            return Log(format, warnings=[clean(warning) for warning in (*warnings, self.unusable)])

        if not prompts:
            warnings.append("The log holds no prompt by a person.")
        start = self.start or (prompts[0].time if prompts else None)
        human_prompts, lines = [], []
        for kind, text, _ in self.events:
            shown = text if kind == "call" else clean(text)
            if kind == "prompt":
                human_prompts.append(shown)
            # A pasted transcript is indented, or its lines would pass for turns of this one.
            lines.append(_LABELS[kind] + " " + _SPEAKER_LABEL.sub("\n  ", shown))
        return Log(
            format,
            human_prompts,
            turns=len(prompts) if self.shows_prompts and lines else None,
            tool_calls=len(calls) if self.shows_calls and lines else None,
            duration_s=None if start is None or self.end is None or self.end < start else round(self.end - start, 3),
            input_tokens=self.usage.input.total() if self.usage.input else None,
            output_tokens=self.usage.output.total() if self.usage.output and self.shows_output_tokens else None,
            warnings=[clean(warning) for warning in warnings],
            conversation="\n\n".join(lines),
        )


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
