"""Text, markdown, csv and source code, which a judge reads as they are."""

import codecs
import re
from base64 import b64decode

from collab_utils._text import decode
from collab_utils.documents.limits import Unreadable
from collab_utils.documents.pictures import Figures
from collab_utils.documents.reading import Reading

_BINARY = re.compile("[\x00-\x06\x0e-\x19\x1c-\x1f]")  # terminal logs hold the other control characters
_INLINE_PICTURE = re.compile(r"data:image/[\w.+-]{1,20};base64,([A-Za-z0-9+/]{20,})={0,2}")
_COLOUR = re.compile(r"\x1b\[[0-9;]{0,40}[A-Za-z]")


def read(data: bytes, reading: Reading) -> None:
    figures = Figures(reading)
    reading.write(tidy(text_of(data, reading), figures))
    figures.hand_over()


def text_of(data: bytes, reading: Reading) -> str:
    if not is_text(data):
        raise Unreadable("it is corrupt (it holds binary data where text is expected)")
    text = decode(_marked(data))
    if "\ufffd" in text:
        reading.warn("some characters are damaged or in an unknown encoding, and are shown as \ufffd")
    return text


def is_text(data: bytes) -> bool:
    sample = decode(_marked(data[:8192]))
    return len(_BINARY.findall(sample)) <= max(1, len(sample) / 50)


def tidy(text: str, figures: Figures) -> str:
    """Take out what only a program can read: terminal colours, and pictures spelt in base64."""
    return _INLINE_PICTURE.sub(lambda match: figures.add(from_base64(match[1])), _COLOUR.sub("", text))


def from_base64(text: str) -> bytes:
    try:
        return b64decode(text + "==")
    except ValueError:
        return b""  # reported later, as a picture that cannot be drawn


def _marked(data: bytes) -> bytes:
    """Supply the byte-order mark that some UTF-16 lacks. In Latin scripts its every second byte is zero."""
    head = data[:1024]
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if max(even, odd) > len(head) / 4 and min(even, odd) < len(head) / 20:
        return (codecs.BOM_UTF16_LE if odd > even else codecs.BOM_UTF16_BE) + data
    return data
