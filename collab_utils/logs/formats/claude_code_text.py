"""What Claude Code's `/export` writes: the screen as text, with a marker in the first column of each item."""

import re
from collections.abc import Iterator
from itertools import takewhile

from collab_utils.logs.transcript import Transcript

NAME = "claude_code_text"

_BANNER = re.compile(r"Claude Code v\d")
_ITEM = re.compile(r"^(?:(?P<prompt>[>❯])|[⏺●]\ufe0f?)[ \xa0](?P<body>.*(?:\n(?:[ \t\xa0].*|$))*)", re.MULTILINE)
_ANSWER = re.compile(r"^[⏺●]\ufe0f?[ \xa0]", re.MULTILINE)
# "Read(a.txt)", "Web Search(...)" or "notes - find (MCP)(...)", but not "Done (26 shifts)" or "I fixed main()".
_CALL = re.compile(r"(?P<name>[A-Z]\w*(?: [A-Z]\w*)?|mcp__[\w-]+|[\w:. -]{1,80} \(MCP\))\((?P<arguments>.*)\)")


def recognises(text: str) -> bool:
    # The banner is easily lost in copying. Without it, `>` and `●` could be any quotation and list, but `⎿` is rare.
    return bool(_ANSWER.search(text) and (_BANNER.search(text[:2000]) or "  ⎿" in text))


def read(text: str) -> Transcript:
    transcript = Transcript(warnings=["Exported text can fold tool calls away, so their count is a lower bound."])
    for is_prompt, lines in _items(text):
        unwrapped = " ".join(filter(None, lines))
        if is_prompt:
            transcript.prompt(unwrapped)
        elif call := _CALL.fullmatch(unwrapped):
            transcript.call(call["name"], call["arguments"])
        else:
            transcript.answer("\n".join(lines))
    return transcript


def _items(text: str) -> Iterator[tuple[bool, list[str]]]:
    """Yield whether each item is a prompt, and its lines up to any output."""
    for item in _ITEM.finditer(text):
        lines = (line.strip() for line in item["body"].split("\n"))
        yield bool(item["prompt"]), list(takewhile(lambda line: not line.startswith("⎿"), lines))
