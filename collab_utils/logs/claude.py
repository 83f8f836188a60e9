"""Anthropic's logs: Claude Code's session file and exported screen, Cowork's audit file, and a claude.ai export."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from collab_utils.logs.claude_tokens import StreamedTurn, usage_of
from collab_utils.logs.fields import (
    Record,
    blocks,
    dig,
    has_media,
    identifier,
    is_element,
    mapping,
    mappings,
    seconds,
    string,
    text_of,
    texts,
)
from collab_utils.logs.lookalikes import names_a_call, names_a_message_or_call
from collab_utils.logs.transcript import SUBAGENT_ONLY, Transcript, is_slash_command

_SESSION_NOTES = ("summary", "queue-operation", "file-history-snapshot")
_BOOKKEEPING = (
    *_SESSION_NOTES,
    "system",
    "progress",
    "attachment",
    "last-prompt",
    "ai-title",
    "custom-title",
    "rate_limit_event",
    "tool_use_summary",
    "stream_event",
    "keep_alive",
)
_STREAM_MARKS = {"session_id", "_audit_timestamp"}  # the session file spells the first `sessionId`
_NOT_TYPED_FLAGS = ("isMeta", "isCompactSummary", "isSynthetic", "client_composed")
CALL_BLOCKS = ("tool_use", "server_tool_use", "mcp_tool_use")
_LOCAL = ("<local-command-", "<bash-input>", "<bash-stdout>", "<bash-stderr>", "<user-memory-input>")
_NOTICES = (
    "<task-notification>",
    "<teammate-message",
    "Another Claude session sent a message",
    "[Request interrupted",
    "This session is being continued",
    "Stop hook feedback:",
    "<scheduled-task",
    "Base directory for this skill:",
    "Caveat: The messages below were generated",
)
_REFUSAL = re.compile(
    r"(?:The user doesn't want to|Permission for this tool use was denied).*?(?:the user said|for the rejection):"
    r"(?P<words>.*?)(?:\n\nNote: The user's next message.*|<system-reminder>.*)?",
    re.DOTALL,
)
_LEADING_CONTEXT = re.compile(
    r"(?:<(system-reminder|ide_opened_file|ide_selection|uploaded_files)>.*?</\1>\s*)+", re.DOTALL
)

_BANNER = re.compile(r"Claude Code v\d")
_ITEM = re.compile(r"^(?:(?P<prompt>[>❯])|[⏺●]\ufe0f?)[ \xa0](?P<body>.*(?:\n(?:[ \t\xa0].*|$))*)", re.MULTILINE)
_ANSWER = re.compile(r"^[⏺●]\ufe0f?[ \xa0]", re.MULTILINE)
# "Read(a.txt)", "Web Search(...)" or "notes - find (MCP)(...)", but not "Done (26 shifts)" or "I fixed main()".
_CALL = re.compile(
    r"(?P<name>[A-Z]\w*(?: [A-Z]\w*)?|mcp__[\w-]+|[\w:. -]{1,80} \(MCP\))\((?P<arguments>.*)\)(?: timeout: [\dhms ]+)?"
)
_OUTPUT = re.compile(r"^[ \t\xa0]*⎿", re.MULTILINE)
_QUESTION = re.compile(r"^[ \t\xa0]*·[ \xa0]", re.MULTILINE)
_DECLINED = "Tool use rejected with user message:"
_MAY_BE_PICKED = "Exported text shows picked options like typed answers, so they count as turns too."


def is_code(record: Record) -> bool:
    if record.get("type") in _SESSION_NOTES:
        return bool({"sessionId", "leafUuid", "snapshot"} & record.keys())
    return record.get("type") in ("user", "assistant") and "content" in mapping(record, "message")


def read_code(records: Iterable[Record]) -> Iterator[Transcript]:
    """Claude Code's session file is JSON Lines, in which most lines of type `user` were not written by the user."""
    session = _CodeSession()
    has_subagent = False
    for record in _once_each(records):
        if record.get("isSidechain") or record.get("parent_tool_use_id"):
            has_subagent = True
        else:
            session.add(record)
    session.turn.end({}, session)
    if session.is_stream and not session.texts("prompt"):
        session.shows_prompts = False  # a stream is the agent's output, to which only Cowork adds prompts
    if has_subagent and not session.events:
        session.unusable = SUBAGENT_ONLY
    yield session


def _once_each(records: Iterable[Record]) -> Iterator[Record]:
    """Drop the lines that resuming a session repeats, and the second of a prompt and its replay.

    A replay may have another id than its prompt, and either may be logged without the other.
    """
    seen = set[str]()
    unpaired = Counter[tuple[str, bool]]()
    for record in records:
        uuid = identifier(record, "uuid")
        is_replay = bool(record.get("isReplay"))
        content = dig(record, "message", "content") if record.get("type") == "user" else None
        sent = text_of(content)
        text = _without_context(sent)
        is_message = bool(sent) or has_media(content)
        if is_message and unpaired[text, not is_replay]:
            unpaired[text, not is_replay] -= 1
        elif not uuid or uuid not in seen:
            seen.add(uuid)
            unpaired[text, is_replay] += is_message
            yield record


@dataclass
class _CodeSession(Transcript):
    is_stream: bool = False  # the Agent SDK's stream, as against the session file
    turn: StreamedTurn = field(default_factory=StreamedTurn)
    # No field tells `/model`, which stays in the terminal, from `/proofread`, which goes to the agent.
    # So a command waits here with its time, and becomes a prompt if the agent is next to speak.
    command: tuple[str, float | None] | None = None

    def add(self, record: Record) -> None:
        self.now = seconds(record, "timestamp")
        match record:
            case {"type": "assistant"}:
                self.is_stream = "sessionId" not in record and not _STREAM_MARKS.isdisjoint(record)
                self._assistant(mapping(record, "message"))
            case {"type": "user"}:
                self._user(dig(record, "message", "content"), record)
            case {"attachment": {"type": "queued_command"} as queued}:  # typed while the agent was busy
                self._user(queued.get("prompt"), queued)
            case {"subtype": "local_command"}:
                self.command = None
            case {"subtype": "init"}:
                self.turn.start()
            case {"type": "result"}:
                if self.is_stream:
                    self.turn.end(record, self)
                    self.turn = StreamedTurn()
            case _ if not _is_bookkeeping(record):
                self.skip(record.get("type"))

    def _result(self, block: Record, record: Record) -> None:
        """What a person says to a question or to a request for permission is kept as the tool's result."""
        details = mapping(record.get("toolUseResult") or record.get("tool_use_result"))
        notes = [dig(note, "notes") for note in mapping(details, "annotations").values()]
        self.result(block.get("tool_use_id"), [details.get("answers"), notes])
        if block.get("is_error") and (refusal := _REFUSAL.fullmatch(text_of(block, "content"))):
            self.prompt(refusal["words"], commands=True)

    def _user(self, content: object, record: Record) -> None:
        if results := [block for block in blocks(content) if block.get("type") == "tool_result"]:
            for block in results:
                self._result(block, record)
            return
        text = "\n".join(filter(None, map(_without_context, texts(content))))
        has_files = has_media(content) or "<uploaded_files>" in text_of(content)
        if not (text or has_files) or not _is_typed(record, text):
            return
        self.command = None
        if text.startswith(("<command-name>", "<command-message>", "<command-args>")):
            name = _element(text, "command-name").removeprefix("/")
            self.command = (f"/{name} {_element(text, 'command-args')}", self.now)
        elif is_slash_command(text):
            self.command = (text, self.now)
        elif not text.startswith(_LOCAL):
            self.prompt(text, media=True)

    def _assistant(self, message: Record) -> None:
        if message.get("model") == "<synthetic>":  # a notice from the program, such as "No response requested."
            return
        if self.command:
            answered_at = self.now
            text, self.now = self.command
            self.prompt(text, commands=True)
            self.now = answered_at
            self.command = None
        for block in blocks(message, "content"):
            kind = string(block, "type")
            if kind in CALL_BLOCKS:
                self.call_from(block, "name", "input", "id")
            elif names_a_call(kind) and not kind.endswith("tool_result"):
                self.skip(kind)
            else:
                self.answer(block)
        if self.is_stream:
            self.turn.message(message)
        else:
            self.usage.add(*usage_of(message), message.get("id"))


def _is_bookkeeping(record: Record) -> bool:
    """Each version brings new notes on the session. They name the session, and hold no message or call."""
    kind = string(record, "type")
    if kind in _BOOKKEEPING:
        return True
    names_the_session = "sessionId" in record or not _STREAM_MARKS.isdisjoint(record)
    return names_the_session and not mapping(record, "message") and not names_a_message_or_call(kind)


def typed_text(text: str) -> str:
    """Return the person's part of a text that Claude Code sent as the user, where its marks of origin are lost."""
    text = _without_context(text)
    return text if _is_typed({}, text) and not text.startswith(("<command-", *_LOCAL)) else ""


def _is_typed(record: Record, text: str) -> bool:
    """Go by the record's marks of origin. Only one from before there were any is judged by how its text looks."""
    origin = dig(record, "origin", "kind")
    source = record.get("promptSource")
    if any(record.get(flag) for flag in _NOT_TYPED_FLAGS) or origin not in (None, "human") or source == "system":
        return False
    if origin or source == "typed" or text.startswith(("<command-", *_LOCAL)):
        return True
    return not text.startswith(_NOTICES) and not is_element(text, r"[a-z]+(?:-[a-z]+)*-(?:message|notification)")


def _without_context(text: str) -> str:
    text = text.strip()
    context = _LEADING_CONTEXT.match(text)
    return text[context.end() :] if context else text


def _element(text: str, tag: str) -> str:
    return text.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0].strip()


def is_cowork(record: Record) -> bool:
    return {"_audit_timestamp", "type"} <= record.keys() and not {"session_id", "message"}.isdisjoint(record)


def read_cowork(records: Iterable[Record]) -> Iterator[Transcript]:
    """Cowork's `audit.jsonl` has Claude Code's messages, timed by the app that recorded them."""
    return read_code(r | {"timestamp": r.get("timestamp") or r.get("_audit_timestamp")} for r in records)


def is_screen(text: str) -> bool:
    # The banner is easily lost in copying. Without it, `>` and `●` could be any quotation and list, but `⎿` is rare.
    return bool(_ANSWER.search(text) and (_BANNER.search(text[:2000]) or "  ⎿" in text))


def read_screen(text: str) -> Transcript:
    """Claude Code's `/export` writes the screen as text, with a marker in the first column of each item."""
    transcript = Transcript(warnings=["Exported text can fold tool calls away, so their count is a lower bound."])
    for item in _ITEM.finditer(text):
        body, *outputs = _OUTPUT.split(item["body"])
        if item["prompt"]:
            transcript.prompt(_unwrapped(body))
        elif body.startswith("User answered Claude's questions") and outputs:
            _add_answers(transcript, outputs[0])
        elif call := _CALL.fullmatch(_unwrapped(body)):
            transcript.call(call["name"], call["arguments"])
        else:
            transcript.answer("\n".join(map(str.strip, body.split("\n"))))
        for output in map(_unwrapped, outputs):
            if output.startswith(_DECLINED):
                transcript.prompt(output.removeprefix(_DECLINED), commands=True)
    return transcript


def _add_answers(transcript: Transcript, output: str) -> None:
    """Each is shown as `· question → answer`, and only a recommended option can be told from typed words."""
    pairs = [_unwrapped(pair).split("→", 1) for pair in _QUESTION.split(output) if "→" in pair]
    answers = [answer.strip() for _, answer in pairs]
    transcript.answer("\n".join(question for question, _ in pairs))
    is_picked = all(answer.endswith("Recommended)") for answer in answers)
    transcript.reply(answers, is_picked=is_picked)
    if not is_picked and _MAY_BE_PICKED not in transcript.warnings:
        transcript.warnings.append(_MAY_BE_PICKED)


def _unwrapped(text: str) -> str:
    return " ".join(filter(None, map(str.strip, text.split("\n"))))


def is_export(record: Record) -> bool:
    return "chat_messages" in record


def read_export(records: Iterable[Record]) -> Iterator[Transcript]:
    """`conversations.json` of a claude.ai data export lists every chat of an account."""
    for chat in filter(is_export, records):
        transcript = Transcript(identifier(chat, "uuid"), string(chat, "name"))
        for message in mappings(chat, "chat_messages"):
            transcript.now = seconds(message, "created_at")
            content = mappings(message, "content") or [{"text": message.get("text")}]  # `text` repeats the blocks
            match message.get("sender"):
                case "human":
                    transcript.prompt(content, media=bool(message.get("attachments") or message.get("files")))
                case "assistant":
                    for block in content:
                        if block.get("type") == "tool_use":
                            transcript.call_from(block, "name", "input", "id")
                        else:
                            transcript.answer(block)
                case sender:
                    transcript.skip(sender)
        yield transcript
