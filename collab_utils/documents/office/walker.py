"""Paragraphs, tables, pictures, charts and diagrams, which all three programs store in much the same way."""

from collab_utils.documents.office import charts, equations
from collab_utils.documents.office.package import Part
from collab_utils.documents.office.xml import Element, attribute, find, find_all, relation, tag, words
from collab_utils.documents.pictures import Figures
from collab_utils.documents.reading import Reading, table_row, with_address


class Walker:
    """Turns elements into text. It descends into any that it does not know, so a new wrapper hides nothing."""

    def __init__(self, reading: Reading, *, in_workbook: bool = False) -> None:
        self.reading = reading
        self.figures = Figures(reading)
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
                return f"${equations.linear(node)}$"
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
        return f"{'  ' * level}{text}\n" if text.strip() else ""

    def run(self, node: Element, part: Part) -> str:
        text = self.inside(node, part)
        if attribute(find(node, "rPr"), "strike") in ("sngStrike", "dblStrike"):
            text = f"~~{text}~~"
        return self.linked(text, part.address(relation(find(node, "rPr/hlinkClick"))))

    def linked(self, text: str, address: str) -> str:
        self.reading.budget.spend(characters=len(address))  # one stored address can be used any number of times
        return with_address(text, address)

    def chart(self, part: Part) -> str:
        text = charts.describe(part.root, self.reading, beside_its_cells=self._in_workbook)
        notes = "".join(words(shapes.root) + "\n" for shapes in part.related("chartUserShapes"))
        return f"\n{text}\n{notes}"

    def _row(self, node: Element, part: Part) -> str:
        cells = []
        for cell in node.iter("{*}tc"):
            if next(cell.iterancestors("{*}tr")) is node:  # not a cell of a nested table
                span = int(attribute(find(cell, "tcPr/gridSpan"), "val", "1"))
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
        return self.figures.add(self._media[link.target], description) + "\n"
