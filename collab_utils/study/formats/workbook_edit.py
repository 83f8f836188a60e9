"""Empty some rows of a workbook by editing its XML. Saving through openpyxl would lose charts and formulas' results."""

import io
import posixpath
import zipfile
from collections.abc import Set

from lxml import etree
from openpyxl.formula.translate import Translator
from openpyxl.utils.cell import range_boundaries

_PARSER = etree.XMLParser(resolve_entities=False)
_LINK_ID = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}id"


class _Package:
    """A workbook's parts. Those that were never opened are copied byte for byte."""

    def __init__(self, data: bytes) -> None:
        self.archive = zipfile.ZipFile(io.BytesIO(data))
        self.parts = self.archive.namelist()
        self.opened: dict[str, etree._Element] = {}

    def open(self, part: str) -> etree._Element:
        if part not in self.opened:
            self.opened[part] = self.peek(part)
        return self.opened[part]

    def peek(self, part: str) -> etree._Element:
        return self.opened[part] if part in self.opened else etree.fromstring(self.archive.read(part), _PARSER)

    def linked(self, part: str, kind: str) -> dict[str, str]:
        """Return, by id, the parts of one kind that a part refers to."""
        if _links_part(part) not in self.parts:
            return {}
        return {
            link.get("Id"): posixpath.normpath(posixpath.join(posixpath.dirname(part), link.get("Target"))).lstrip("/")
            for link in self.peek(_links_part(part))
            if link.get("Type", "").endswith(f"/{kind}")
        }

    def pack(self) -> bytes:
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:
            for member in map(self.archive.getinfo, self.parts):
                if (root := self.opened.get(member.filename)) is None:
                    archive.writestr(member, self.archive.read(member))
                else:
                    archive.writestr(member, etree.tostring(root, encoding="UTF-8", standalone=True))
        return packed.getvalue()


def clear_rows(data: bytes, rows: Set[int], sheet_name: str | None) -> bytes:
    """The rows stay, empty, so that every formula still points where it did."""
    package = _Package(data)
    (book,) = package.linked("", "officeDocument").values()
    sheets = package.linked(book, "worksheet")
    part = next(sheets[s.get(_LINK_ID)] for s in package.peek(book).iter("{*}sheet") if s.get("name") == sheet_name)
    sheet = package.open(part)
    _unshare_formulas(sheet)
    number = 0
    for row in list(sheet.iterfind("{*}sheetData/{*}row")):
        if (number := int(row.get("r", number + 1))) in rows:
            del row[:]
    _drop_attachments(package, part, rows)
    _drop_calculation_order(package, book)

    # Cells hold only the number of a text, so the text outlives them unless it is emptied too.
    used = {
        int(value.text)
        for each in sheets.values()
        for value in package.peek(each).iterfind(".//{*}c[@t='s']/{*}v")
        if value.text
    }
    for strings in package.linked(book, "sharedStrings").values():
        for index, entry in enumerate(package.open(strings).findall("{*}si")):
            if index not in used:
                entry[:] = [entry.makeelement(entry.tag.removesuffix("si") + "t")]
    return package.pack()


def _unshare_formulas(sheet: etree._Element) -> None:
    """Give each cell its own formula: one that was filled down is stored in its first cell alone."""
    first: dict[str, Translator] = {}
    for formula in sheet.iterfind(".//{*}f[@t='shared']"):
        cell = formula.getparent().get("r")
        if formula.text:
            first[formula.get("si")] = Translator(f"={formula.text}", cell)
        else:
            formula.text = first[formula.get("si")].translate_formula(cell).removeprefix("=")
        formula.attrib.clear()


def _drop_attachments(package: _Package, part: str, rows: Set[int]) -> None:
    """Remove the rows' links, since Excel makes one of every email address, and empty their notes."""
    for link in list(package.open(part).iter("{*}hyperlink")):
        if range_boundaries(link.get("ref"))[1] in rows:
            links = link.getparent()
            links.remove(link)
            if (target := link.get(_LINK_ID)) and all(other.get(_LINK_ID) != target for other in links):
                targets = package.open(_links_part(part))
                targets[:] = [other for other in targets if other.get("Id") != target]
            if not len(links):
                links.getparent().remove(links)
    for comments in package.linked(part, "comments").values():
        for comment in package.open(comments).iter("{*}comment"):
            if range_boundaries(comment.get("ref"))[1] in rows:
                for text in comment.iter("{*}t"):
                    text.text = ""


def _drop_calculation_order(package: _Package, book: str) -> None:
    """Excel builds this list anew, and calls a workbook damaged if it names a formula that is gone."""
    for link_id, part in package.linked(book, "calcChain").items():
        links, types = package.open(_links_part(book)), package.open("[Content_Types].xml")
        links[:] = [link for link in links if link.get("Id") != link_id]
        types[:] = [entry for entry in types if entry.get("PartName") != f"/{part}"]
        package.parts.remove(part)


def _links_part(part: str) -> str:
    folder, name = posixpath.split(part)
    return posixpath.join(folder, "_rels", f"{name}.rels")
