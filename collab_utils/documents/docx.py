"""Word documents, with tracked changes accepted and each note or comment where it is anchored."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace

from lxml import etree

from collab_utils.documents.contents import Reading
from collab_utils.documents.office import (
    NOTHING,
    Element,
    Package,
    Part,
    attribute,
    find_all,
    parse_xml,
    relation,
    tag,
    value,
)
from collab_utils.documents.symbols import as_signs, meaningful_bullet
from collab_utils.documents.textual import page_text, text_of
from collab_utils.documents.walker import Walker, offer_pictures

_STORY = re.compile(r"word/(document|header|footer|footnotes|endnotes)\d*\.xml")
_LIVE_FIELD = re.compile(r"\s*(DATE|TIME|REF|FILENAME|AUTHOR|LASTSAVEDBY|INCLUDE(TEXT|PICTURE)|DDE(AUTO)?)\b", re.I)
_LEVELS = 9
_ROMAN = {
    1000: "m",
    900: "cm",
    500: "d",
    400: "cd",
    100: "c",
    90: "xc",
    50: "l",
    40: "xl",
    10: "x",
    9: "ix",
    5: "v",
    4: "iv",
    1: "i",
}


def read(data: bytes, reading: Reading) -> None:
    package = Package(data, reading, "document")
    document = package.main
    styles = _Styles(document)
    notes = {
        (kind, attribute(note, "id")): (note, part)
        for kind in ("footnote", "endnote", "comment")
        for part in document.related(f"{kind}s")
        for note in _accepted(part, reading)
    }
    walker = _WordWalker(document, reading, styles, notes)
    body = walker.story(document)
    walker.write_margins("header")
    reading.write(body)
    walker.write_margins("footer")
    for kind, note_id in list(notes):
        if kind == "comment":  # one that is anchored nowhere
            reading.write(walker.note(kind, note_id).strip())
    offer_pictures(lambda: package.copy(_matching_the_text), "docx", reading)


@dataclass
class _WordWalker(Walker):
    styles: "_Styles"
    notes: dict[tuple[str, str], tuple[Element, Part]]  # those not yet written, by their type and id

    def story(self, part: Part) -> str:
        return re.sub(r"\n{3,}", "\n\n", replace(self, part=part).inside(_accepted(part, self.reading)))

    def write_margins(self, kind: str) -> None:
        """Write the different headers or footers. Sections often repeat theirs."""
        links = dict.fromkeys(map(relation, find_all(self.part.root, f".//{kind}Reference")))
        for text in dict.fromkeys(self.story(self.part.follow(link)) for link in links):
            self.reading.write(text, f"[{kind.title()}] ")

    def text(self, node: Element) -> str:
        match tag(node):
            case "tab" | "ptab":
                return "\t"
            case "noBreakHyphen":
                return "-"
            case "sym":
                return _symbol(node)
            case "checkBox":
                return "☒" if _is_on(find_all(node, "checked") + find_all(node, "default")) else "☐"
            case "ddList":
                entries = [attribute(entry, "val") for entry in find_all(node, "listEntry")]
                return "".join(entries[int(value(node, "result", default="0")) :][:1])
            case "textpath":  # watermarks and WordArt
                return node.get("string", "")
            case "txbxContent":
                return f"\n{self.inside(node)}"
            case "rt":  # a reading aid above the text
                return f"({self.inside(node)})"
            case "hyperlink":
                return self.linked(self.inside(node), node)
            case "instrText" if link := re.match(r'\s*HYPERLINK\s+"([^"]+)"', node.text or ""):
                return f"<{link[1]}> "
            case "footnoteReference" | "endnoteReference" | "commentReference" as reference:
                return self.note(reference.removesuffix("Reference"), attribute(node, "id"))
            case "altChunk":
                return self._inserted(self.part.follow(relation(node)))
        return super().text(node)

    def paragraph(self, node: Element) -> str:
        prefix = self.styles.prefix(node)
        text = self.inside(node)
        return f"{prefix}{text.rstrip()}\n" if text.strip() else ""

    def run(self, node: Element) -> str:
        if not find_all(node, "t"):
            return self.inside(node)
        if self.styles.has(node, "vanish"):
            self.reading.leave_out("hidden text left out")
            return ""
        font = value(node, "rPr/rFonts", "ascii")
        text = "".join(as_signs(self.text(child), font if tag(child) == "t" else "") for child in node)
        if value(node, "rPr/vertAlign") == "superscript" and text.strip("-−").isdecimal():
            text = f"^{text}"  # or ten to the sixth would read 106
        return f"~~{text}~~" if self.styles.has(node, "strike") or self.styles.has(node, "dstrike") else text

    def note(self, kind: str, note_id: str) -> str:
        # It is taken out, so that one that cites itself cannot loop.
        note, part = self.notes.pop((kind, note_id), (NOTHING, self.part))
        text = " ".join(replace(self, part=part).inside(note).split())
        return f" [{kind.title()}: {text}]" if text else ""

    def _inserted(self, part: Part) -> str:
        """Read a file that Word merges in on opening, as converters from HTML leave them."""
        if part.name.endswith((".html", ".htm", ".xhtml")):
            return page_text(text_of(part.read(), self.reading), self.reading) + "\n"
        if part.name.endswith(".txt"):
            return text_of(part.read(), self.reading) + "\n"
        self.reading.leave_out("an inserted document left out; open and save the file in Word to merge it")
        return "[Embedded object]\n"


def _symbol(node: Element) -> str:
    code = attribute(node, "char").upper()
    sign = as_signs(chr(int(code, 16)), attribute(node, "font")) if re.fullmatch("[0-9A-F]{2,4}", code) else ""
    return sign if sign and not "\ud800" <= sign <= "\uf8ff" else "[symbol]"


def _accepted(part: Part, reading: Reading) -> Element:
    if _accept_changes(part.root):
        reading.warn("tracked changes are shown as accepted, so deleted text is left out")
    return part.root


def _accept_changes(root: Element) -> bool:
    """Do what Word's Accept All does, and say whether there was anything to accept."""
    changes = list(root.iter("{*}ins", "{*}del", "{*}moveFrom", "{*}moveTo", "{*}cellDel"))
    removed = list(root.iter("{*}rPrChange", "{*}pPrChange", "{*}sectPrChange"))  # earlier formats
    joined = []
    for change in changes:
        holder = change.getparent()
        if tag(change) in ("ins", "moveTo"):
            continue
        if tag(holder) in ("trPr", "tcPr"):
            removed.append(holder.getparent())
        elif tag(holder) == "rPr" and tag(holder.getparent()) == "pPr":  # the paragraph's end was deleted
            joined.append(holder.getparent().getparent())
        removed.append(change)
    for node in removed:
        if node.getparent() is not None:
            node.getparent().remove(node)
    for paragraph in joined:
        following = paragraph.getnext()
        if following is not None and tag(following) == "p":
            start = len(find_all(following, "pPr"))
            following[start:start] = [child for child in paragraph if tag(child) != "pPr"]
            paragraph.getparent().remove(paragraph)
    etree.strip_tags(root, "{*}ins", "{*}moveTo")
    return bool(changes)


def _matching_the_text(name: str, data: bytes) -> bytes:
    """Make the pages agree with the text: changes accepted, and fields at their stored values rather than today's."""
    if not _STORY.fullmatch(name):
        return data
    root = parse_xml(data)
    _accept_changes(root)
    for code in find_all(root, ".//instrText"):
        if _LIVE_FIELD.match(code.text or ""):
            code.text = ""
    for field in find_all(root, ".//fldSimple"):
        if _LIVE_FIELD.match(attribute(field, "instr")):
            field.tag = "stored"
    etree.strip_tags(root, "stored")
    return etree.tostring(root, encoding="UTF-8", xml_declaration=True)


class _Styles:
    """Word's headings and list numbers, which a reader sees but the text does not hold."""

    def __init__(self, document: Part) -> None:
        numbering = document.related_root("numbering")
        self._styles = _by_attribute("styleId", document.related_root("styles"), "style")
        self._lists = _by_attribute("numId", numbering, "num")
        self._schemes = _by_attribute("abstractNumId", numbering, "abstractNum")
        self._counts: dict[str, dict[int, int]] = defaultdict(dict)
        self._begun: set[tuple[str, int]] = set()

    def prefix(self, paragraph: Element) -> str:
        """Return "## " for a heading, "2.1 " for a list item. Lists count on, so ask once for each paragraph."""
        styles = self._with_bases(value(paragraph, "pPr/pStyle"))
        names = (re.fullmatch(r"heading (\d)|title", value(style, "name").lower()) for style in styles)
        heading = next(("#" * int(name[1] or 1) + " " for name in names if name), "")
        list_id, level = (_first_value([paragraph, *styles], f"pPr/numPr/{setting}") for setting in ("numId", "ilvl"))
        depth = min(int(level or 0), _LEVELS - 1)
        mark = self._next_mark(list_id, depth) if list_id in self._lists else ""
        return (heading or "  " * depth) + f"{mark} " if mark else heading

    def has(self, run: Element, effect: str) -> bool:
        """Say whether a run has an effect such as `strike`, directly or through its style."""
        run_styles = self._with_bases(value(run, "rPr/rStyle"))
        paragraph_styles = self._with_bases(value(run.getparent(), "pPr/pStyle"))
        holders = [run, *run_styles, *paragraph_styles]
        return _is_on([setting for holder in holders for setting in find_all(holder, f"rPr/{effect}")])

    def _with_bases(self, style_id: str) -> list[Element]:
        styles: list[Element] = []
        while style_id in self._styles and len(styles) < 20:  # a damaged style can be based on itself
            styles.append(self._styles[style_id])
            style_id = value(styles[-1], "basedOn")
        return styles

    def _next_mark(self, list_id: str, depth: int) -> str:
        own = self._lists[list_id]
        scheme_id = value(own, "abstractNumId")
        scheme = self._schemes.get(scheme_id, NOTHING)
        levels = _by_attribute("ilvl", scheme, "lvl") | _by_attribute("ilvl", own, "lvlOverride/lvl")
        level = levels.get(str(depth), NOTHING)

        counts = self._counts[scheme_id]  # lists of one scheme count on from each other unless told to restart
        restart = value(_by_attribute("ilvl", own, "lvlOverride").get(str(depth), NOTHING), "startOverride")
        if restart and (list_id, depth) not in self._begun:
            counts[depth] = int(restart)
        else:
            counts[depth] = counts[depth] + 1 if depth in counts else int(value(level, "start", default="1"))
        self._begun.add((list_id, depth))
        for deeper in range(depth + 1, _LEVELS):
            counts.pop(deeper, None)

        def spelt(placeholder: re.Match[str]) -> str:
            index = int(placeholder[1]) - 1
            named = levels.get(str(index), NOTHING)
            return _spell(counts.get(index, int(value(named, "start", default="1"))), value(named, "numFmt"))

        if value(level, "numFmt") == "bullet":
            return meaningful_bullet(value(level, "lvlText"), value(level, "rPr/rFonts", "ascii")) or "-"
        return re.sub(r"%(\d)", spelt, value(level, "lvlText")[:100])


def _spell(number: int, style: str) -> str:
    text = str(number)
    if style.endswith("Letter") and 0 < number < 4000:
        repeats, letter = divmod(number - 1, 26)
        text = chr(ord("a") + letter) * (repeats + 1)
    elif style.endswith("Roman") and 0 < number < 4000:
        text = ""
        for worth, numeral in _ROMAN.items():
            repeats, number = divmod(number, worth)
            text += numeral * repeats
    return text.upper() if style.startswith("upper") else text


def _by_attribute(key: str, holder: Element, path: str) -> dict[str, Element]:
    return {attribute(node, key): node for node in find_all(holder, path)}


def _is_on(settings: list[Element]) -> bool:
    """The first of the settings decides, and it is on unless it says otherwise."""
    return bool(settings) and attribute(settings[0], "val") not in ("0", "false", "off")


def _first_value(holders: list[Element], path: str) -> str:
    return next(filter(None, (value(holder, path) for holder in holders)), "")
