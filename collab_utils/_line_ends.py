"""A file's hash whatever its line ends, which git and editors change without changing a word."""

import codecs
import hashlib
from pathlib import Path
from typing import NamedTuple

from collab_utils._files import digest_file

_SNIFFED = 8000  # bytes in which git, too, looks for a zero to tell a binary file from text
_BLOCK = 1 << 20
_WIDE = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


class Digests(NamedTuple):
    """A file's SHA-256 with each style of line end. For a binary file the three are the same.

    Replies' keys hold `lf`. Those of earlier releases hold the bytes as they were then, which may be any of the three.
    """

    lf: str
    as_is: str
    crlf: str


def digests(path: Path) -> Digests:
    as_is = digest_file(path)
    with path.open("rb") as file:
        start = file.read(_SNIFFED)
    if b"\0" in start and start[:2] not in _WIDE:
        return Digests(as_is, as_is, as_is)

    encoding = _WIDE.get(start[:2], "latin-1")  # which gives back every byte, whatever the true encoding
    lf = hashlib.sha256()
    crlf = hashlib.sha256()
    # A lone CR ends a line only where there is no LF. Elsewhere it is data, as in a PDF.
    newline = "\n" if b"\n" in start else None
    try:
        with path.open(encoding=encoding, newline=newline) as text:
            while lines := text.readlines(_BLOCK):
                block = "".join(lines).replace("\r\n", "\n")
                lf.update(block.encode(encoding))
                crlf.update(block.replace("\n", "\r\n").encode(encoding))
    except UnicodeError:  # it only starts as UTF-16 does
        return Digests(as_is, as_is, as_is)
    return Digests(lf.hexdigest(), as_is, crlf.hexdigest())
