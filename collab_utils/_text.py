"""Bytes to text, for every reader of users' files."""

import codecs

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),  # before UTF-16, whose mark is a prefix of this one
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def decode(data: bytes) -> str:
    """Decode by the byte-order mark, else as UTF-8, else as Windows-1252, and end every line with `\\n`."""
    marked = next((encoding for mark, encoding in _MARKS if data.startswith(mark)), None)
    if marked:
        text = data.decode(marked, errors="replace")
    else:
        text = data.decode("utf-8", errors="replace")
        # A few broken bytes among good UTF-8 are damage. Nothing but broken bytes is another encoding.
        broken = text.count("\ufffd") - data.count("\ufffd".encode())
        if broken and broken == len(text) - len(text.encode("ascii", errors="ignore")):
            text = data.decode("cp1252", errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")
