"""Paragraphs, tables, pictures, charts and equations, which Word, Excel and PowerPoint store in much the same way."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from collab_utils.documents import libreoffice
from collab_utils.documents.contents import Reading, with_address
from collab_utils.documents.office import (
    Element,
    Part,
    attribute,
    find,
    find_all,
    relation,
    tag,
    texts,
    value,
    words,
)
from collab_utils.documents.symbols import as_signs, meaningful_bullet

_DATA = {"cat": "categories", "val": "values", "xVal": "x", "yVal": "y", "bubbleSize": "sizes"}
_EQUATIONS = {
    "f": "({num})/({den})",
    "sSup": "{e}^({sup})",
    "sSub": "{e}_({sub})",
    "sSubSup": "{e}_({sub})^({sup})",
    "sPre": "_({sub})^({sup}){e}",
    "func": "{fName}({e})",
    "limLow": "{e}_({lim})",
    "limUpp": "{e}^({lim})",
    "bar": "bar({e})",
}
_SLOTS = ("e", "num", "den", "sub", "sup", "deg", "fName", "lim")
_PDF = 'pdf:impress_pdf_Export:{"ExportHiddenSlides":{"type":"boolean","value":"true"}}'  # keeps the slides' numbers


@dataclass
class Walker:
    """Turns a part's elements into text. It descends into any that it does not know, so a new wrapper hides nothing."""

    part: Part
    reading: Reading

    def text(self, node: Element) -> str:
        match tag(node):
            case "t":
                return node.text or ""
            case "br" | "cr":
                return "\n"
            case "pPr" | "lstStyle" | "extLst":  # tab stops and picture bullets
                return ""
            case "p":
                return self.paragraph(node)
            case "r":
                return self.run(node)
            case "tr":
                return self._row(node)
            case "tbl":
                return f"\n{self.inside(node)}\n"
            case "oMath":
                return f"${_equation(node)}$"
            case "blip" | "imagedata":
                return self._picture(node)
            case "chart" if relation(node):
                return _chart(self.part.follow(relation(node)), self.reading)
            case "relIds":
                points = find_all(self.part.follow(relation(node, "dm")).root, "ptLst/pt")
                return "\n[Diagram]\n" + "".join(f"- {box}\n" for box in map(words, points) if box)
            case "OLEObject" | "oleObj" | "videoFile" | "audioFile" | "contentPart":
                self.reading.leave_out("an embedded object (a file, a recording or ink) left out")
                return "[Embedded object]\n" + self.inside(node)
        return self.inside(node)

    def inside(self, children: Iterable[Element]) -> str:
        """Return the text of an element's children, or of a list of elements."""
        return "".join([self.text(child) for child in children])

    def paragraph(self, node: Element) -> str:
        text = self.inside(node)
        level = min(int(value(node, "pPr", "lvl", default="0")), 8)
        sign = meaningful_bullet(value(node, "pPr/buChar", "char"), value(node, "pPr/buFont", "typeface"))
        bullet = f"{sign} " if sign else ""
        return f"{'  ' * level}{bullet}{text}\n" if text.strip() else ""

    def run(self, node: Element) -> str:
        text = as_signs(self.inside(node), value(node, "rPr/latin", "typeface"))
        text = as_signs(text, value(node, "rPr/sym", "typeface"), only_private=True)
        if value(node, "rPr", "strike") in ("sngStrike", "dblStrike"):
            text = f"~~{text}~~"
        return self.linked(text, find(node, "rPr/hlinkClick"))

    def linked(self, text: str, link: Element) -> str:
        address = self.part.address(link)
        self.reading.allowance.spend(characters=len(address))  # one stored address can be used any number of times
        return with_address(text, address)

    def _row(self, node: Element) -> str:
        cells = []
        for cell in node.iter("{*}tc"):
            if next(cell.iterancestors("{*}tr")) is node:  # not a cell of a nested table
                span = int(value(cell, "tcPr/gridSpan", default="1"))
                cells.append(" / ".join(filter(None, map(str.strip, self.inside(cell).splitlines()))))
                cells += [""] * min(span - 1, 63)  # Word's tables end at 63 columns
        return f"| {' | '.join(cells)} |\n"

    def _picture(self, node: Element) -> str:
        link_id = relation(node, "embed") or relation(node)
        link = self.part.links.get(link_id)
        if link is None or link.external or link.target not in self.part.package:
            self.reading.leave_out("a picture left out, since it is not stored in the file")
            return ""
        holders = node.iterancestors("{*}pic", "{*}inline", "{*}anchor")
        names = [name for holder in holders for name in find_all(holder, "docPr") + find_all(holder, "nvPicPr/cNvPr")]
        description = next(filter(None, (name.get("descr") for name in names)), "")
        data = self.part.package.read_picture(self.part.follow(link_id).member)
        return self.reading.figure(data, description) + "\n"


def _chart(part: Part, reading: Reading) -> str:
    """Describe a chart. In a workbook its data are in the text already, so it only names their cells."""
    chart = part.root
    in_workbook = tag(part.package.main.root) == "workbook"

    def data(node: Element) -> str:
        cells = "".join(texts(node, ".//f"))
        if in_workbook and cells and not cells.startswith(("[", "_xlchart")):  # another workbook; a hidden name
            return cells
        points = _points(node) or "".join(texts(node, ".//v"))
        if cells and not points:
            reading.leave_out("a chart's data left out, since the file does not store them")
        return points

    def title(node: Element) -> str:
        return words(node) or data(node)

    plots = [
        tag(plot).removesuffix("Chart") for plot in find_all(chart, ".//plotArea/*") if tag(plot).endswith("Chart")
    ]
    kinds = plots or [attribute(series, "layoutId") for series in find_all(chart, ".//series")]
    lines = [f"[Chart: {', '.join(dict.fromkeys(kinds))}] {title(find(chart, 'chart/title'))}".rstrip()]
    lines += [f"Axis: {text}" for axis in find_all(chart, ".//plotArea/*/title") if (text := title(axis))]
    categories = None
    for series in find_all(chart, ".//ser") + find_all(chart, ".//series"):
        columns = {name: data(find(series, key)) for key, name in _DATA.items()}
        if (own := columns.pop("categories")) and own != categories:  # series usually share them
            lines.append(f"Categories: {own}")
            categories = own
        numbers = "; ".join(f"{name} {points}" for name, points in columns.items() if points)
        lines.append(f"Series {title(find(series, 'tx')) or value(series, 'idx')}: {numbers}")
        lines += [f"Label: {text}" for label in find_all(series, ".//dLbl/tx") if (text := words(label))]
    # Waterfalls, treemaps and the other kinds since Office 2016 keep their data apart from their series.
    lines += [f"Data: {text}" for column in find_all(chart, "chartData/data/*") if (text := data(column))]
    lines += [words(shapes.root) for shapes in part.related("chartUserShapes")]
    return "\n" + "\n".join(lines) + "\n"


def _points(node: Element) -> str:
    """List stored points. A gap is marked, or the values after it would seem to belong to other categories."""
    levels = []
    for level in find_all(node, ".//lvl") or [node]:
        points = []
        expected = 0
        for point in find_all(level, ".//pt"):
            index = int(point.get("idx", expected))
            if index > expected:
                points.append(f"({index - expected} blank)")
            points.append("".join(point.itertext()).strip())
            expected = index + 1
        levels.append(", ".join(points))
    return " / ".join(levels)


def _equation(node: Element) -> str:
    """Write an equation on one line. Its bare text would turn a half into 12."""

    def slot(name: str) -> str:
        return _equation(find(node, name))

    match tag(node):
        case "t":
            return node.text or ""
        case "f" if value(node, "fPr/type") == "noBar":
            return f"{slot('num')} choose {slot('den')}"
        case "rad":
            degree = slot("deg")
            return f"({slot('e')})^(1/({degree}))" if degree else f"√({slot('e')})"
        case name if name in _EQUATIONS:
            slots = {each: slot(each) for each in _SLOTS}
            if name.startswith("s") and not _is_one_term(find(node, "e"), slots["e"]):
                slots["e"] = f"({slots['e']})"
            return _EQUATIONS[name].format_map(slots)
        case "nary":
            return f"{value(node, 'naryPr/chr', default='∫')}_({slot('sub')})^({slot('sup')}) {slot('e')}"
        case "d":
            inside = value(node, "dPr/sepChr", default="|").join(map(_equation, find_all(node, "e")))
            return value(node, "dPr/begChr", default="(") + inside + value(node, "dPr/endChr", default=")")
        case "acc":
            return slot("e") + value(node, "accPr/chr", default="\u0302")
        case "m" | "eqArr":
            return "; ".join(filter(None, map(_equation, node)))
        case "mr":
            return ", ".join(map(_equation, node))
    return "".join(map(_equation, node))


def _is_one_term(base: Element, text: str) -> bool:
    """Say whether an exponent after this text would be read as belonging to all of it."""
    parts = [tag(child) for child in base if not tag(child).endswith("Pr")]
    return parts in (["d"], ["sSub"], ["acc"]) or len(text) < 2 or bool(re.fullmatch(r"[\w.]+", text))


def offer_pictures(copy: Callable[[], bytes], suffix: str, reading: Reading) -> None:
    """Offer a Word or PowerPoint file's whole pages in place of its figures, if LibreOffice can draw them."""
    # Blank pages must not pass for work, so an empty file is not drawn.
    if reading.wants_pictures and (reading.shows_something or reading.hides_something or reading.figures):
        from collab_utils.documents import pdf

        target, kind = (_PDF, "slide") if suffix == "pptx" else ("pdf", "page")
        try:
            pages = libreoffice.convert(copy, suffix, target, f"add a picture of each {kind}")
        except libreoffice.NotConverted as reason:
            reading.warn(f"the layout is left out; {reason}")
        else:
            drawn = Reading("", wants_pictures=True)  # its text is not needed a second time
            pdf.read(pages, drawn)
            reading.offers += [offer._replace(kind=kind) for offer in drawn.offers]
            reading.figures.clear()
