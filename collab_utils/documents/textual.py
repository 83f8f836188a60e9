"""The formats that are text underneath: plain text and source code, notebooks, and web pages.

Nothing is fetched and no script is run.
"""

import json
import re
from base64 import b64decode
from collections.abc import Iterator
from itertools import count, repeat
from typing import Any

from collab_utils._text import USUAL, as_redrawn, decode, encoding_of, without_colour
from collab_utils.documents.contents import Reading, with_address
from collab_utils.documents.limits import Unreadable

_BINARY = re.compile("[\x00-\x06\x0e-\x19\x1c-\x1f]")  # terminal logs hold the other control characters
_SAMPLE = 8192  # bytes that tell text from binary data
_GARBLED = re.compile("[ÂÃ][\\xa0-\\xbf]|â€")  # an accent or a dash in UTF-8, as Windows-1252 shows it
_INLINE_PICTURE = re.compile(r"data:image/[\w.+-]{1,20};base64,([A-Za-z0-9+/]{20,})={0,2}")
_PICTURES = ("image/png", "image/jpeg", "image/gif")
_BLOCKS = {
    *("address", "article", "aside", "blockquote", "br", "caption", "dd", "details", "div", "dl", "dt", "fieldset"),
    *("figcaption", "figure", "footer", "form", "h1", "h2", "h3", "h4", "h5", "h6", "header", "hr", "legend", "li"),
    *("main", "nav", "ol", "option", "p", "pre", "section", "summary", "table", "text", "textarea", "title"),
    *("tr", "ul"),
}
_MARKS = {"del": ("~~", "~~"), "s": ("~~", "~~"), "sup": ("^", ""), "button": (" [", "] "), "label": ("", " ")}
_SILENT = ("script", "style", "template", "xml", "metadata")  # the last two hold Word's and Inkscape's author names
_LONGEST_SCRIPT = 50_000  # anything longer is a bundled library
_CHARSET = re.compile(rb"""<meta[^>]{0,200}charset=["']?([\w-]+)""", re.IGNORECASE)


class NotText(Unreadable):
    """A file holds binary data."""


def read_plain(data: bytes, reading: Reading) -> None:
    reading.write(without_codes(text_of(data, reading), reading))


def text_of(data: bytes, reading: Reading, encoding: str | None = None) -> str:
    start = decode(data[:_SAMPLE], errors="replace")
    if len(_BINARY.findall(start)) > max(1, len(start) / 50):
        raise NotText("it is corrupt (it holds binary data where text is expected)")
    text = start if len(data) <= _SAMPLE and not encoding else decode(data, encoding, "replace")
    if "\ufffd" in text:
        reading.warn("some characters are damaged or in an unknown encoding, and are shown as \ufffd")
    if _GARBLED.search(text):
        reading.warn("letters beyond A to Z seem garbled, as they are when one byte of a UTF-8 file is damaged")
    return text


def without_codes(text: str, reading: Reading) -> str:
    """Take out what only a program can read: terminal colours, and pictures spelt in base64."""
    return _INLINE_PICTURE.sub(lambda match: reading.figure(from_base64(match[1])), without_colour(text))


def from_base64(text: str) -> bytes:
    try:
        return b64decode(text + "==")
    except ValueError:
        return b""  # reported later, as a picture that cannot be drawn


def read_unknown(data: bytes, reading: Reading) -> None:
    """A file of no known format is text if it looks like text, as source code in any language does."""
    try:
        read_plain(data, reading)
    except NotText:
        reading.leave_out("left out, since files of this type are not read")


def read_notebook(data: bytes, reading: Reading) -> None:
    """Read each cell of a Jupyter notebook, then what it printed or drew."""
    notebook = json.loads(text_of(data, reading))
    if "worksheets" in notebook:
        raise Unreadable("it is in a notebook format from before 2015; open and save it in Jupyter")
    for number, cell in enumerate(notebook["cells"], start=1):
        reading.write(without_codes(_joined(cell.get("source")), reading), f"## Cell {number} ({cell['cell_type']})\n")
        for attachment in (cell.get("attachments") or {}).values():
            reading.write(_richest_form(attachment, reading))
        for output in cell.get("outputs") or []:
            reading.write(without_codes(_output(output, reading), reading), "[Output]\n")


def _output(output: dict[str, Any], reading: Reading) -> str:
    match output["output_type"]:
        case "stream":
            return as_redrawn(_joined(output["text"]))
        case "error":
            return "\n".join(output.get("traceback") or [f"{output['ename']}: {output['evalue']}"])
    return _richest_form(output["data"], reading)


def _richest_form(forms: dict[str, Any], reading: Reading) -> str:
    """Return one of the forms in which an output is stored, the richest that can be read, as Jupyter does."""
    if picture := next((kind for kind in _PICTURES if kind in forms), None):
        return reading.figure(from_base64(_joined(forms[picture])))
    if any(not kind.startswith("text/") and kind != "application/json" for kind in forms):
        reading.leave_out("interactive or vector outputs left out, apart from their text")
    if "text/markdown" in forms:
        return _joined(forms["text/markdown"])
    if "text/html" in forms:
        return page_text(_joined(forms["text/html"]), reading)
    if "application/json" in forms:
        return json.dumps(forms["application/json"], ensure_ascii=False)
    return _joined(forms.get("text/latex") or forms.get("text/plain"))


def _joined(text: str | list[str] | None) -> str:
    return "".join(text or "")


def read_page(data: bytes, reading: Reading) -> None:
    """Read a web page's text, with headings, lists and tables kept."""
    reading.write(page_text(text_of(data, reading, _page_encoding(data)), reading))


def page_text(markup: str, reading: Reading) -> str:
    from lxml import etree

    # Events rather than a tree: libxml2 stops building one at a certain depth, which unclosed tags soon reach.
    parser = etree.HTMLParser(target=_Page(reading), encoding="utf-8", huge_tree=True)
    parser.feed(b" " + markup.replace("\0", "").encode("utf-8", errors="replace"))
    return parser.close()


def _page_encoding(data: bytes) -> str | None:
    """A page may declare an encoding that is not one of the usual, such as Shift JIS."""
    declared = [name.decode() for name in _CHARSET.findall(data[:2048])]
    try:
        return encoding_of(data, [*USUAL, *declared])
    except ValueError:  # there is no such encoding
        return None


class _Page:
    """Receives the parser's events and writes lines."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._lines: list[str] = []
        self._line: list[str] = []
        self._prefix = ""
        self._scripts: list[list[str]] = []
        self._silent: list[str] = []
        self._lists: list[Iterator[str]] = []  # the marks of each open list's items
        self._address = ""  # of the open link
        self._link_text: list[str] = []
        self._open_cells = self._open_pre = 0
        self._spans = 1

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if tag in _SILENT:
            self._silent.append(tag)
            if tag == "script":
                self._scripts.append([])
                self._reading.leave_out("scripts are not run, so what they would draw is left out")
        if self._silent:
            return
        if tag in _BLOCKS:
            self._break()
        match tag:
            case "h1" | "h2" | "h3" | "h4" | "h5" | "h6":
                self._prefix = "#" * int(tag[1]) + " "
            case "ul":
                self._lists.append(repeat("- "))
            case "ol":
                start = attributes.get("start", "")
                first = int(start) if re.fullmatch("[0-9]{1,9}", start) else 1
                self._lists.append(f"{number}. " for number in count(first))
            case "li":
                mark = next(self._lists[-1]) if self._lists else "- "
                self._prefix = "  " * min(len(self._lists) - 1, 8) + mark
            case "td" | "th":
                span = attributes.get("colspan", "")
                self._line.append(" | ")
                self._open_cells += 1
                self._spans = int(span) if re.fullmatch("[0-9]{1,2}", span) else 1
            case "pre":
                self._open_pre += 1
            case "a" if attributes.get("href", "").startswith(("http", "mailto:")):
                self._address = attributes["href"]
                self._link_text = []
            case "img" | "image":
                self._line.append(f" {self._picture(attributes)} ")
            case "input" if attributes.get("type") in ("checkbox", "radio"):
                self._line.append("☒ " if "checked" in attributes else "☐ ")
            case "input" if attributes.get("type") not in ("hidden", "password"):
                self._line.append(f" [{attributes.get('value') or attributes.get('placeholder', '')}] ")
            case "iframe" | "object" | "embed" | "video" | "audio" | "svg":
                self._reading.leave_out("frames, media or vector drawings left out, apart from their text")
            case _ if tag in _MARKS:
                self._line.append(_MARKS[tag][0])

    def data(self, text: str) -> None:
        if not self._silent:
            self._line.append(text)
            if self._address:
                self._link_text.append(text)
        elif self._silent[-1] == "script":
            self._scripts[-1].append(text)

    def end(self, tag: str) -> None:
        if self._silent:
            if tag == self._silent[-1]:
                self._silent.pop()
            return
        if tag == "tr" and self._line:
            self._line.append(" |")
        if tag in _BLOCKS:
            self._break()
        match tag:
            case "ul" | "ol":
                del self._lists[-1:]
            case "li" | "h1" | "h2" | "h3" | "h4" | "h5" | "h6":
                self._prefix = ""
            case "td" | "th":
                self._open_cells -= 1
                self._line.append(" | " * (self._spans - 1))
            case "pre":
                self._open_pre -= 1
            case "a" if self._address:
                text = "".join(self._link_text)
                self._line.append(with_address(text, self._address).removeprefix(text))
                self._address = ""
            case _ if tag in _MARKS:
                self._line.append(_MARKS[tag][1])

    def close(self) -> str:
        self._open_cells = 0
        self._break()
        # In a page that scripts build, they are the work, so the judge gets their source.
        for script in filter(None, ("".join(pieces).strip() for pieces in self._scripts)):
            if len(script) <= _LONGEST_SCRIPT:
                self._lines.append(f"[Script]\n{script}")
            else:
                self._reading.leave_out(f"scripts of more than {_LONGEST_SCRIPT:,} characters left out")
        return "\n".join(self._lines)

    def _break(self) -> None:
        if self._open_cells:  # a row stays on one line
            self._line.append(" ")
            self._prefix = ""
            return
        text = "".join(self._line)
        self._line = []
        if text.strip():
            self._lines.append(self._prefix + (text.strip("\n") if self._open_pre else " ".join(text.split())))
            self._prefix = ""

    def _picture(self, attributes: dict[str, str]) -> str:
        source = attributes.get("src") or attributes.get("href", "")
        description = attributes.get("alt", "")
        if source.startswith("data:"):
            return self._reading.figure(from_base64(source.partition(",")[2]), description)
        self._reading.leave_out("pictures that the page only links to left out")
        return f"[Linked picture] {description}"
