"""A log file as text, or as a stream of JSON objects."""

import json
import re
import stat
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from collab_utils._errors import InputError
from collab_utils._text import decode, encoding_of
from collab_utils.logs.fields import Record, mappings
from collab_utils.words import abridged

MAX_BYTES = 500_000_000
MAX_DEPTH = 200

_BLOCK = 1 << 20
_ARCHIVES = (b"PK\x03\x04", b"\x1f\x8b", b"\x28\xb5\x2f\xfd")  # zip (and so docx), gzip, zstd
_PICTURES = (b"%PDF-", b"\x89PNG", b"\xff\xd8\xff", b"GIF8")
_CONTROL = re.compile(r"[\x00-\x06\x0e-\x19\x1c-\x1f]")  # not bell, backspace or escape, which terminals write
_JSON_START = re.compile(r'\{\s*("|$)|\[\s*([\[{]|$)')  # unlike "[10:02] Ana:"
# People paste JSON inside a Markdown fence, or put a comment above it.
_DECORATION = re.compile(r"```\w*$|//|#")
_SPACE = re.compile(r"(?:[\s\ufeff]+|^(?:```\w*|//.*|#.*)$)*", re.MULTILINE)
# Python refuses to read an integer of thousands of digits, but takes it as a float.
_JSON = json.JSONDecoder(strict=False, parse_int=lambda digits: int(digits) if len(digits) < 100 else float(digits))


class RawLog:
    """One log file. JSON Lines are streamed, and anything else is read whole."""

    def __init__(self, path: Path) -> None:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise InputError(f"{path} is not a file. Name the log file itself.")
        if status.st_size > MAX_BYTES:
            raise InputError(
                f"{path} is {status.st_size / 1e6:,.0f} MB, and a log can be at most {MAX_BYTES / 1e6:,.0f} MB. "
                "Keep only the session that belongs to the study."
            )
        with path.open("rb") as file:
            self._head = file.read(4096)
        self.path = path
        self._broken: list[int] = []
        self.why_unrecognised = "is in no known format"

    def why_unreadable(self) -> str:
        """Return what to tell the user if the file is not text, or else nothing."""
        if self._head.startswith(_ARCHIVES):
            return "The log is an archive or an Office file. Unpack it, or save it as plain text."
        # A crash can leave zeros in place of a log's last lines.
        head = decode(self._head, errors="replace").strip("\0")
        garbled = not head.startswith('{"') and len(_CONTROL.findall(head)) > len(head) / 50
        if garbled or self._head.startswith(_PICTURES):
            return "The log is not text. Ask for the agent's own log file, or for the conversation as plain text."
        return ""

    def text(self) -> str:
        return decode(self.path.read_bytes(), errors="replace")

    def records(self) -> Iterator[Record]:
        """Yield the file's JSON objects. A list yields its items, so a list and JSON Lines look alike to a format."""
        for value in self._values():
            yield from mappings(value if isinstance(value, list) else [value])

    def skipped_lines(self) -> list[str]:
        """Return a warning about the lines that `records` has passed over, if there were any."""
        if not self._broken:
            return []
        return [f"Skipped broken JSON on line{'s' if len(self._broken) > 1 else ''} {abridged(self._broken, 10)}."]

    def _values(self) -> Iterable[object]:
        ends = [(line[:200], line[-2:]) for _, line in islice(self._lines(), 20)]
        # Most lines must be whole objects, or prose that quotes one line of JSON would pass for a log.
        whole = sum(start.startswith("{") and end.rstrip(",").endswith("}") for start, end in ends)
        line_by_line = len(ends) > 1 and 2 * whole >= len(ends)
        if ends and _JSON_START.match(ends[0][0]):
            spans_lines = not ends[0][1].endswith("}")
            if spans_lines or not line_by_line:
                try:
                    return self._parse(self.text())
                except json.JSONDecodeError as error:
                    self.why_unrecognised = (
                        f"looks like JSON but is broken or cut off at line {error.lineno}, column {error.colno}"
                    )
        return self._line_values() if line_by_line else []

    def _line_values(self) -> Iterator[object]:
        for number, line in self._lines():
            try:
                yield from self._parse(line.rstrip(","))
            except json.JSONDecodeError:
                self._broken.append(number)

    def _parse(self, text: str) -> list[object]:
        """Return the JSON values that follow one another in `text`, as `cat` and `jq` leave them."""
        values: list[object] = []
        position = 0
        try:
            while (position := _skip_space(text, position)) < len(text):
                value, position = _JSON.raw_decode(text, position)
                values.append(value)
            # Counting brackets is far quicker than walking, and clears nearly every line.
            too_deep = text.count("[") + text.count("{") > MAX_DEPTH and _depth(values) > MAX_DEPTH
        except RecursionError:
            too_deep = True
        if too_deep:
            raise InputError(
                f"{self.path} nests JSON more than {MAX_DEPTH} levels deep, which no agent does. "
                "Check that it is the right file."
            )
        return values

    def _lines(self) -> Iterator[tuple[int, str]]:
        """Yield the lines that are neither blank nor decoration, numbered as in an editor."""
        number = 0
        with self.path.open("rb") as file:
            wide = encoding_of(self._head).startswith(("utf-16", "utf-32"))  # these cannot be cut at a newline byte
            while block := decode(file.read(-1 if wide else _BLOCK) + file.readline(), errors="replace"):
                for line in block.removesuffix("\n").split("\n"):  # `splitlines` would cut strings at U+2028
                    number += 1
                    if (line := line.strip(" \t\ufeff")) and not _DECORATION.match(line):
                        yield number, line


def _skip_space(text: str, position: int) -> int:
    match = _SPACE.match(text, position)
    return match.end() if match else position


def _depth(values: list[object]) -> int:
    depth = 0
    while containers := [value for value in values if isinstance(value, dict | list)]:
        values = [child for c in containers for child in (c.values() if isinstance(c, dict) else c)]
        depth += 1
    return depth
