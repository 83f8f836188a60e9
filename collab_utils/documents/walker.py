"""Paragraphs, tables, pictures, charts and equations, which Word, Excel and PowerPoint store in much the same way."""

import re
from collections.abc import Callable

from collab_utils.documents import libreoffice
from collab_utils.documents.contents import Reading, table_row, with_address
from collab_utils.documents.office import Element, Part, attribute, find, find_all, relation, tag, value, words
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


class Walker:
    """Turns elements into text. It descends into any that it does not know, so a new wrapper hides nothing."""

    def __init__(self, reading: Reading, *, in_workbook: bool = False) -> None:
        self.reading = reading
        self._in_workbook = in_workbook
        self._media: dict[str, bytes] = {}  # a logo on every slide is unpacked once

    def text(self, node: Element, part: Part) -> str:
        match tag(node):
            case "t":
                return node.text or ""
            case "br" | "cr":
                return "\n"
            case "pPr" | "lstStyle" | "extLst":  # tab stops and picture bullets
                return ""
            case "p":
                return self.paragraph(node, part)
            case "r":
                return self.run(node, part)
            case "tr":
                return self._row(node, part)
            case "tbl":
                return f"\n{self.inside(node, part)}\n"
            case "oMath":
                return f"${_equation(node)}$"
            case "blip" | "imagedata":
                return self._picture(node, part)
            case "chart" if relation(node):
                return self.chart(part.follow(relation(node)))
            case "relIds":
                return self._diagram(part.follow(relation(node, "dm")))
            case "OLEObject" | "oleObj" | "videoFile" | "audioFile" | "contentPart":
                self.reading.leave_out("an embedded object (a file, a recording or ink) left out")
                return "[Embedded object]\n" + self.inside(node, part)
        return self.inside(node, part)

    def inside(self, node: Element, part: Part) -> str:
        return "".join([self.text(child, part) for child in node])

    def paragraph(self, node: Element, part: Part) -> str:
        text = self.inside(node, part)
        level = min(int(attribute(find(node, "pPr"), "lvl", "0")), 8)
        char, font = attribute(find(node, "pPr/buChar"), "char"), attribute(find(node, "pPr/buFont"), "typeface")
        bullet = f"{sign} " if (sign := meaningful_bullet(char, font)) else ""
        return f"{'  ' * level}{bullet}{text}\n" if text.strip() else ""

    def run(self, node: Element, part: Part) -> str:
        text = as_signs(self.inside(node, part), attribute(find(node, "rPr/latin"), "typeface"))
        text = as_signs(text, attribute(find(node, "rPr/sym"), "typeface"), only_private=True)
        if attribute(find(node, "rPr"), "strike") in ("sngStrike", "dblStrike"):
            text = f"~~{text}~~"
        return self.linked(text, part.address(relation(find(node, "rPr/hlinkClick"))))

    def linked(self, text: str, address: str) -> str:
        self.reading.allowance.spend(characters=len(address))  # one stored address can be used any number of times
        return with_address(text, address)

    def chart(self, part: Part) -> str:
        text = _chart_text(part.root, self.reading, beside_its_cells=self._in_workbook)
        notes = "".join(words(shapes.root) + "\n" for shapes in part.related("chartUserShapes"))
        return f"\n{text}\n{notes}"

    def _row(self, node: Element, part: Part) -> str:
        cells = []
        for cell in node.iter("{*}tc"):
            if next(cell.iterancestors("{*}tr")) is node:  # not a cell of a nested table
                span = int(value(cell, "tcPr/gridSpan", "1"))
                cells += [self.inside(cell, part), *[""] * min(span - 1, 63)]  # Word's tables end at 63 columns
        return table_row(cells) + "\n"

    def _diagram(self, part: Part) -> str:
        boxes = filter(None, map(words, find_all(part.root, "ptLst/pt")))
        return "\n[Diagram]\n" + "".join(f"- {box}\n" for box in boxes)

    def _picture(self, node: Element, part: Part) -> str:
        link_id = relation(node, "embed") or relation(node)
        link = part.links.get(link_id)
        if link is None or link.external or link.target not in part.package:
            self.reading.leave_out("a picture left out, since it is not stored in the file")
            return ""
        holders = node.iterancestors("{*}pic", "{*}inline", "{*}anchor")
        names = [name for holder in holders for name in find_all(holder, "docPr") + find_all(holder, "nvPicPr/cNvPr")]
        description = next(filter(None, (name.get("descr") for name in names)), "")
        if link.target not in self._media:
            self._media[link.target] = part.follow(link_id).read()
        return self.reading.figure(self._media[link.target], description) + "\n"


def _chart_text(chart: Element, reading: Reading, *, beside_its_cells: bool) -> str:
    """Describe a chart. In a workbook its data are in the text already, so it only names their cells."""

    def data(node: Element | None) -> str:
        cells = "".join(formula.text or "" for formula in find_all(node, ".//f"))
        if beside_its_cells and cells and not cells.startswith(("[", "_xlchart")):  # another workbook; a hidden name
            return cells
        points = _points(node) or "".join(text.text or "" for text in find_all(node, ".//v"))
        if cells and not points:
            reading.leave_out("a chart's data left out, since the file does not store them")
        return points

    def title(node: Element | None) -> str:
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
    return "\n".join(lines)


def _points(node: Element | None) -> str:
    """List stored points. A gap is marked, or the values after it would seem to belong to other categories."""
    levels = []
    for level in find_all(node, ".//lvl") or [node]:
        texts, expected = [], 0
        for point in find_all(level, ".//pt"):
            index = int(point.get("idx", expected))
            if index > expected:
                texts.append(f"({index - expected} blank)")
            texts.append("".join(point.itertext()).strip())
            expected = index + 1
        levels.append(", ".join(texts))
    return " / ".join(levels)


def _equation(node: Element | None) -> str:
    """Write an equation on one line. Its bare text would turn a half into 12."""
    if node is None:
        return ""
    match tag(node):
        case "t":
            return node.text or ""
        case "f" if value(node, "fPr/type") == "noBar":
            return f"{_equation(find(node, 'num'))} choose {_equation(find(node, 'den'))}"
        case "rad":
            body, degree = (_equation(find(node, slot)) for slot in ("e", "deg"))
            return f"({body})^(1/({degree}))" if degree else f"√({body})"
        case name if name in _EQUATIONS:
            slots = {slot: _equation(find(node, slot)) for slot in _SLOTS}
            if name.startswith("s") and not _is_one_term(find(node, "e"), slots["e"]):
                slots["e"] = f"({slots['e']})"
            return _EQUATIONS[name].format_map(slots)
        case "nary":
            low, high, body = (_equation(find(node, slot)) for slot in ("sub", "sup", "e"))
            return f"{value(node, 'naryPr/chr', '∫')}_({low})^({high}) {body}"
        case "d":
            inside = value(node, "dPr/sepChr", "|").join(map(_equation, find_all(node, "e")))
            return value(node, "dPr/begChr", "(") + inside + value(node, "dPr/endChr", ")")
        case "acc":
            return _equation(find(node, "e")) + value(node, "accPr/chr", "\u0302")
        case "m" | "eqArr":
            return "; ".join(filter(None, map(_equation, node)))
        case "mr":
            return ", ".join(map(_equation, node))
    return "".join(map(_equation, node))


def _is_one_term(base: Element | None, text: str) -> bool:
    """Say whether an exponent after this text would be read as belonging to all of it."""
    parts = [tag(child) for child in ([] if base is None else base) if not tag(child).endswith("Pr")]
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
            pdf.offer_pages(pages, kind, reading)
            reading.figures.clear()
