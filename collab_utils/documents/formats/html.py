"""Web pages: the text, with headings, lists and tables kept. Nothing is fetched and no script is run."""

import codecs
import re
from contextlib import suppress

from lxml import etree

from collab_utils.documents.formats import plain
from collab_utils.documents.pictures import Figures
from collab_utils.documents.reading import Reading, with_address

_BLOCKS = {
    *("address", "article", "aside", "blockquote", "br", "caption", "dd", "details", "div", "dl", "dt", "fieldset"),
    *("figcaption", "figure", "footer", "form", "h1", "h2", "h3", "h4", "h5", "h6", "header", "hr", "legend", "li"),
    *(
        "main",
        "nav",
        "ol",
        "option",
        "p",
        "pre",
        "section",
        "summary",
        "table",
        "text",
        "textarea",
        "title",
        "tr",
        "ul",
    ),
}
_MARKS = {"del": ("~~", "~~"), "s": ("~~", "~~"), "sup": ("^", ""), "button": (" [", "] "), "label": ("", " ")}
_SILENT = ("script", "style", "template", "xml", "metadata")  # the last two hold Word's and Inkscape's author names
_LONGEST_SCRIPT = 50_000  # anything longer is a bundled library
_CHARSET = re.compile(rb"""<meta[^>]{0,200}charset=["']?([\w-]+)""", re.IGNORECASE)


def read(data: bytes, reading: Reading) -> None:
    figures = Figures(reading)
    reading.write(to_text(plain.text_of(_as_declared(data), reading), figures, reading))
    figures.hand_over()


def to_text(markup: str, figures: Figures, reading: Reading) -> str:
    # Events rather than a tree: libxml2 stops building one at a certain depth, which unclosed tags soon reach.
    parser = etree.HTMLParser(target=_Page(figures, reading), encoding="utf-8", huge_tree=True)
    parser.feed(b" " + markup.replace("\0", "").encode("utf-8", errors="replace"))
    return parser.close()


def _as_declared(data: bytes) -> bytes:
    """Honour a declared encoding such as Shift JIS, unless the bytes are plainly UTF-8."""
    declared = _CHARSET.search(data[:2048])
    if declared and "\ufffd" in data.decode("utf-8", errors="replace"):
        with suppress(LookupError, UnicodeError):
            if (name := codecs.lookup(declared[1].decode("ascii")).name) != "iso8859-1":  # to browsers, Windows-1252
                return data.decode(name).encode("utf-8")
    return data


class _Page:
    """Receives the parser's events and writes lines."""

    def __init__(self, figures: Figures, reading: Reading) -> None:
        self._figures = figures
        self._reading = reading
        self._lines: list[str] = []
        self._line: list[str] = []
        self._prefix = ""
        self._scripts: list[list[str]] = []
        self._silent: list[str] = []
        self._lists: list[int | None] = []  # the next number of each open list, or None for bullets
        self._link: tuple[str, list[str]] | None = None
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
                self._lists.append(None)
            case "ol":
                start = attributes.get("start", "")
                self._lists.append(int(start) if re.fullmatch("[0-9]{1,9}", start) else 1)
            case "li":
                self._prefix = "  " * min(len(self._lists) - 1, 8) + self._next_mark()
            case "td" | "th":
                span = attributes.get("colspan", "")
                self._line.append(" | ")
                self._open_cells += 1
                self._spans = int(span) if re.fullmatch("[0-9]{1,2}", span) else 1
            case "pre":
                self._open_pre += 1
            case "a" if attributes.get("href", "").startswith(("http", "mailto:")):
                self._link = attributes["href"], []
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
            if self._link:
                self._link[1].append(text)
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
            case "a" if self._link:
                address, text = self._link[0], "".join(self._link[1])
                self._line.append(with_address(text, address).removeprefix(text))
                self._link = None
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

    def _next_mark(self) -> str:
        if not self._lists or (number := self._lists[-1]) is None:
            return "- "
        self._lists[-1] = number + 1
        return f"{number}. "

    def _picture(self, attributes: dict[str, str]) -> str:
        source, description = attributes.get("src") or attributes.get("href", ""), attributes.get("alt", "")
        if source.startswith("data:"):
            return self._figures.add(plain.from_base64(source.partition(",")[2]), description)
        self._reading.leave_out("pictures that the page only links to left out")
        return f"[Linked picture] {description}"
