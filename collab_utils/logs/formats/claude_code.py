"""Claude Code's session file: JSON Lines in which most lines of type `user` were not written by the user."""

import re
from collections.abc import Iterable, Iterator

from collab_utils.logs.fields import Record, blocks, has_media, identifier, mapping, seconds, text_of, texts, total
from collab_utils.logs.transcript import SUBAGENT_ONLY, Transcript, is_slash_command

NAME = "claude_code"

_BOOKKEEPING = (
    *("summary", "system", "progress", "attachment", "queue-operation", "file-history-snapshot", "last-prompt"),
    *("ai-title", "custom-title", "agent-name", "permission-mode", "pr-link"),
    *("result", "rate_limit_event", "tool_use_summary", "stream_event"),
)
_NOT_TYPED_FLAGS = ("isMeta", "isCompactSummary", "isSynthetic")
_LOCAL = ("<local-command-", "<bash-input>", "<bash-stdout>", "<bash-stderr>", "<user-memory-input>")
_NOTICES = ("<task-notification>", "[Request interrupted", "This session is being continued", "Stop hook feedback:")
_LEADING_CONTEXT = re.compile(
    r"(?:<(system-reminder|ide_opened_file|ide_selection|uploaded_files)>.*?</\1>\s*)+", re.DOTALL
)
_INPUT_TOKENS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


def recognises(record: Record) -> bool:
    return record.get("type") in ("user", "assistant") and "content" in mapping(record.get("message"))


def read(records: Iterable[Record]) -> Iterator[Transcript]:
    session = _Session()
    seen: set[str] = set()
    has_subagent = False
    for record in records:
        uuid = identifier(record.get("uuid"))
        if record.get("isSidechain") or record.get("parent_tool_use_id"):
            has_subagent = True
        elif not record.get("isReplay") and not (uuid and uuid in seen):  # resuming a session repeats its lines
            seen.add(uuid)
            session.add(record)
    if has_subagent and not session.transcript.events:
        session.transcript.unusable = SUBAGENT_ONLY
    yield session.transcript


class _Session:
    def __init__(self) -> None:
        self.transcript = Transcript()
        # No field tells `/model`, which stays in the terminal, from `/proofread`, which goes to the agent.
        # So a command waits here, and becomes a prompt if the agent is next to speak.
        self.command: tuple[str, float | None] | None = None

    def add(self, record: Record) -> None:
        kind, message = record.get("type"), mapping(record.get("message"))
        attachment = mapping(record.get("attachment"))
        time = seconds(record.get("timestamp"))
        if kind == "assistant":
            self._assistant(message, time)
        elif kind == "user":
            if not any(record.get(flag) for flag in _NOT_TYPED_FLAGS):
                self._user(message.get("content"), time)
        elif attachment.get("type") == "queued_command":  # typed while the agent was busy
            self._user(attachment.get("prompt"), time)
        elif record.get("subtype") == "local_command":
            self.command = None
        elif kind not in _BOOKKEEPING:
            self.transcript.skip(kind)

    def _user(self, content: object, time: float | None) -> None:
        if any(block.get("type") == "tool_result" for block in blocks(content)):
            self.transcript.activity(time)
            return
        text = "\n".join(filter(None, map(_without_context, texts(content))))
        if text.startswith(_NOTICES) or not (text or has_media(content)):
            return
        self.command = None
        if text.startswith(("<command-name>", "<command-message>", "<command-args>")):
            name, arguments = _element(text, "command-name"), _element(text, "command-args")
            self.command = (f"/{name.removeprefix('/')} {arguments}", time)
        elif is_slash_command(text):
            self.command = (text, time)
        elif not text.startswith(_LOCAL):
            self.transcript.prompt(text, time, media=True)

    def _assistant(self, message: Record, time: float | None) -> None:
        if message.get("model") == "<synthetic>":  # a notice from the program, such as "No response requested."
            return
        if self.command:
            self.transcript.prompt(*self.command, commands=True)
            self.command = None
        for block in blocks(message.get("content")):
            if block.get("type") in ("tool_use", "server_tool_use"):
                self.transcript.call(block.get("name"), block.get("input"), time, id=block.get("id"))
            else:
                self.transcript.answer(text_of(block), time)
        usage = mapping(message.get("usage"))
        self.transcript.tokens(total(usage, *_INPUT_TOKENS), total(usage, "output_tokens"), id=message.get("id"))


def _without_context(text: str) -> str:
    text = text.strip()
    context = _LEADING_CONTEXT.match(text)
    return text[context.end() :] if context else text


def _element(text: str, tag: str) -> str:
    return text.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0].strip()
