"""Bytes to text, for every reader of users' files, and the two ways in which texts are compared."""

import codecs
import re
import unicodedata
from collections.abc import Sequence

import chardet

# With more to choose from, chardet takes a short Western text for Greek, or for a DOS code page.
USUAL = ("ascii", "utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be", "cp1252")
_NO_WIDTH = dict.fromkeys([0x200B, 0x2060, 0xFEFF])  # spaces that nobody can see
_TERMINAL_CODE = re.compile(r"\x1b\[[0-9;?]{0,40}[A-Za-z]")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
WORD = re.compile(r"(?:[^\W_]++|[\u0300-\u036f])++")  # macOS stores an accent apart from its letter
STRAY_BYTE = re.compile("\ufffd([89A-F][0-9A-F])")


def _spell_out(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return "".join(f"\ufffd{byte:02X}" for byte in error.object[error.start : error.end]), error.end


codecs.register_error("spell_out", _spell_out)


def encoding_of(data: bytes, among: Sequence[str] = USUAL) -> str:
    """Name the encoding that fits all of the bytes. What is no text, or fits none, is read as far as it is UTF-8."""
    found = chardet.detect(
        data.removeprefix(codecs.BOM_UTF8),
        max_bytes=len(data) or 1,
        include_encodings=among,
        no_match_encoding="utf-8",
        prefer_superset=True,
        compat_names=False,
    )
    return found["encoding"] or "utf-8"


def decode(data: bytes, encoding: str | None = None, errors: str = "spell_out") -> str:
    """Return the text, with every line ended by `\\n`.

    A byte that is no character becomes U+FFFD and its two hex digits, so that two ids never read as one.
    """
    text = data.removeprefix(codecs.BOM_UTF8).decode(encoding or encoding_of(data), errors)
    return text.replace("\r\n", "\n").replace("\r", "\n")


def fold(id: str) -> str:
    """Return what is the same for every spelling of one id, whatever its case and its kinds and runs of spaces."""
    return " ".join(unicodedata.normalize("NFC", id.translate(_NO_WIDTH)).casefold().split())


def words(text: str) -> list[str]:
    """Return a text's words, without case, accents or punctuation."""
    if not text.isascii():
        text = "".join(char for char in unicodedata.normalize("NFKD", text) if not unicodedata.combining(char))
    return WORD.findall(text.casefold())


def key(text: str) -> str:
    """Return those words run together, which is looser than `fold`. Numbers stay apart, or P1_2 would be P12.

    Withdrawals are stored under it, so it must never change.
    """
    if text.isascii() and text.isalnum():  # most words of a long text
        return text.lower()
    return re.sub(r"(?<!\d) | (?!\d)", "", " ".join(words(text)))


def words_of(header: str) -> list[str]:
    """Return a header's words, whether it is written total_time, totalTime or "Total time"."""
    return words(_CAMEL_HUMP.sub(" ", header[:200]))


def phrase(header: str) -> str:
    """Return a header's words with a space between each, for a pattern to search."""
    return " ".join(words_of(header))


def without_colour(text: str) -> str:
    """Remove a terminal's escape codes."""
    return _TERMINAL_CODE.sub("", text)


def as_redrawn(text: str) -> str:
    """Return text as a terminal leaves it: a progress bar redraws its line after each carriage return."""
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))
