"""Text files: decoded for reading, or opened so that they can be written back byte for byte."""

import codecs
from collections.abc import Callable

from collab_utils._text import decode
from collab_utils.study.limits import Unreadable

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",  # before UTF-16, whose mark is a prefix of this one
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}


def read_text(data: bytes) -> tuple[str, tuple[str, ...]]:
    """Return the text, and a note if its encoding had to be guessed."""
    mark, encoding = _encoding(data)
    if encoding != "utf-8":
        return decode(data if mark else "\ufeff".encode(encoding) + data), ()
    try:
        data.decode("utf-8")
    except UnicodeDecodeError:
        return decode(data), ("is not valid UTF-8, so letters beyond A to Z are a guess. Save it as UTF-8 to be sure.",)
    return decode(data), ()


def edit_text(data: bytes, edit: Callable[[str], str]) -> bytes:
    """Apply an edit that leaves the mark, the line ends and even undecodable bytes as they were."""
    mark, encoding = _encoding(data)
    errors = "surrogateescape" if encoding == "utf-8" else "surrogatepass"
    try:
        return mark + edit(data[len(mark) :].decode(encoding, errors)).encode(encoding, errors)
    except UnicodeError:
        raise Unreadable("is cut off in the middle of a character.\nSave it again as UTF-8.") from None


def _encoding(data: bytes) -> tuple[bytes, str]:
    for mark, encoding in _MARKS.items():
        if data.startswith(mark):
            return mark, encoding
    # UTF-16 without its mark shows in the zero byte beside each Latin letter.
    for encoding, high_bytes in (("utf-16-le", data[1:40:2]), ("utf-16-be", data[:40:2])):
        if high_bytes.count(0) > len(high_bytes) / 2:
            return b"", encoding
    return b"", "utf-8"
