"""A table file less some of its rows, with all else in it left as it was."""

import codecs
import io
from collections.abc import Callable, Iterator, Set
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from lxml import etree
from openpyxl.formula.translate import Translator
from openpyxl.utils.cell import get_column_letter, range_boundaries

from collab_utils._text import decode, encoding_of
from collab_utils.documents.contents import Reading
from collab_utils.documents.office import Element, Package, Part, find_all, relation
from collab_utils.study.tables import opened, text_files
from collab_utils.study.tables.binary_files import parsing
from collab_utils.study.tables.grid import BadTable
from collab_utils.study.tables.text_files import JSON

_GAP = " \t\r\n,:"  # what may stand between JSON's keys and values
_PARSER = etree.XMLParser(resolve_entities=False)


def require_erasable(path: Path) -> None:
    with opened(path) as (kind, _):
        if kind == "other workbook":
            raise BadTable(
                "can be read but not written. Nothing was erased.\nSave it as .xlsx, and delete the old file."
            )


def erase(path: Path, rows: Set[int], sheet: str | None) -> bytes:
    """Return a table's bytes without these rows, which are numbered as a spreadsheet shows them."""
    with opened(path) as (kind, data):
        if kind == "workbook":
            return _from_workbook(data, rows, sheet)
        if kind == "parquet":
            return _from_parquet(data, rows)
        return _from_text(data, rows, kind)


def _from_text(data: bytes, rows: Set[int], kind: str) -> bytes:
    """Keep the byte order mark, the line ends and even undecodable bytes."""
    if (encoding := encoding_of(data)) in ("utf-16", "utf-32"):  # these would write in this machine's byte order
        encoding += "-le" if data.startswith(codecs.BOM_UTF16_LE) else "-be"
    mark = next(filter(data.startswith, [codecs.BOM_UTF8, "\ufeff".encode(encoding, "ignore"), b""]))
    without_rows = _from_json if kind == "json" else _from_delimited
    try:
        text = data.removeprefix(mark).decode(encoding, "surrogateescape")
        return mark + without_rows(text, decode(data), rows).encode(encoding, "surrogateescape")
    except UnicodeError:
        raise BadTable("is cut off in the middle of a character.\nSave it again as UTF-8.") from None


def _from_delimited(text: str, as_read: str, rows: Set[int]) -> str:
    """`text` is exactly what the file holds, and `as_read` is what a study reads from it."""
    separator = text_files.separator_of(as_read)
    lines, kept, start = io.StringIO(text, newline=""), [], 0
    for number, _ in text_files.delimited_rows(lines, separator, as_read):
        if number not in rows:
            kept.append(text[start : lines.tell()])  # a quoted cell may span several lines
        start = lines.tell()
    return "".join(kept)


def _from_json(text: str, as_read: str, rows: Set[int]) -> str:
    document = text_files.json_document(as_read)
    if document is text_files.LINES:
        return "".join(line for n, line in enumerate(io.StringIO(text, newline=""), start=1) if n not in rows)
    start = len(text) - len(text.lstrip())
    if isinstance(document, list):
        return _cut(text, start, rows)
    wrapper = text_files.wrapper_of(document)
    spans = dict(zip(document, _value_spans(text, start), strict=True))
    for name, (opening, _) in reversed(spans.items()):  # a cut moves all that follows it
        if wrapper in (None, name):
            text = _cut(text, opening, rows)
    return text


def _value_spans(text: str, opening: int) -> Iterator[tuple[int, int]]:
    """Yield where each value of the list or object at `opening` starts and ends."""
    end = opening + 1
    while text[start := _after_gap(text, end)] not in "]}":
        if text[opening] == "{":
            _, key_end = JSON.raw_decode(text, start)
            start = _after_gap(text, key_end)
        _, end = JSON.raw_decode(text, start)
        yield start, end


def _after_gap(text: str, at: int) -> int:
    while text[at] in _GAP:
        at += 1
    return at


def _cut(text: str, opening: int, rows: Set[int]) -> str:
    """Take items out of the list or object at `opening`. Each that stays keeps the comma and indent before it."""
    first = start = _after_gap(text, opening + 1)
    kept = []
    for number, (_, end) in enumerate(_value_spans(text, opening), start=1):
        if number not in rows:
            kept.append(text[start:end])
        start = end
    return text[:first] + "".join(kept).lstrip(_GAP) + text[start:]


def _from_parquet(data: bytes, rows: Set[int]) -> bytes:
    with parsing("Parquet file"):
        file = pq.ParquetFile(pa.BufferReader(data))
        table = file.read()
        table = table.filter(~np.isin(np.arange(1, table.num_rows + 1), list(rows)))
        for position, column in enumerate(table.columns):
            if pa.types.is_dictionary(column.type):  # its list of categories would still name the person
                fresh = column.cast(column.type.value_type).dictionary_encode().cast(column.type)
                table = table.set_column(position, table.field(position), fresh)
        codec = file.metadata.row_group(0).column(0).compression if file.num_row_groups else "SNAPPY"
        sink = io.BytesIO()
        pq.write_table(table, sink, compression="NONE" if codec == "UNCOMPRESSED" else codec)
        return sink.getvalue()


def _from_workbook(data: bytes, rows: Set[int], sheet_name: str | None) -> bytes:
    """Edit the XML, since saving through openpyxl would lose charts and formulas' results.

    The rows stay, empty, so that every formula still points where it did.
    """
    edited: dict[str, Element] = {}

    def edit(part: Part) -> Element:
        if (name := part.name.lower()) not in edited:
            edited[name] = etree.fromstring(part.read(), _PARSER)  # `root` leaves out what a judge need not see
        return edited[name]

    def rewritten(name: str, content: bytes) -> bytes | None:
        if name in dropped:
            return None
        root = edited.get(name.lower())
        return content if root is None else etree.tostring(root, encoding="UTF-8", standalone=True)

    with parsing("workbook"):
        book = Package(data, Reading(""), "workbook").main
        entry = next(entry for entry in find_all(book.root, "sheets/sheet") if entry.get("name") == sheet_name)
        sheet = book.follow(relation(entry))
        _unshare_formulas(edit(sheet))
        _keep_merged_values(edit(sheet), rows)
        number = 0
        for row in find_all(edit(sheet), "sheetData/row"):
            if (number := int(row.get("r", number + 1))) in rows:
                del row[:]
        _drop_attachments(sheet, rows, edit)
        _empty_unused_strings(book, edit)
        dropped = _drop_calculation_order(book, edit)
        return book.package.copy(rewritten)


def _unshare_formulas(sheet: Element) -> None:
    """Give each cell its own formula: one that was filled down is stored in its first cell alone."""
    first: dict[str, Translator] = {}
    for formula in sheet.iterfind(".//{*}f[@t='shared']"):
        cell = formula.getparent().get("r")
        if formula.text:
            first[formula.get("si")] = Translator(f"={formula.text}", cell)
        else:
            formula.text = first[formula.get("si")].translate_formula(cell).removeprefix("=")
        formula.attrib.clear()


def _keep_merged_values(sheet: Element, rows: Set[int]) -> None:
    """A merged cell's value is stored in its first row, so it moves down if that row is erased."""
    lines = {int(row.get("r", 0)): row for row in find_all(sheet, "sheetData/row")}
    for merge in find_all(sheet, "mergeCells/mergeCell"):
        left, top, _, bottom = range_boundaries(merge.get("ref"))
        new_top = next((number for number in range(top, bottom + 1) if number in lines and number not in rows), top)
        if new_top == top:
            continue
        letter, line = get_column_letter(left), lines[new_top]
        old, new = f"{letter}{top}", f"{letter}{new_top}"
        for cell in sheet.findall(f".//{{*}}c[@r='{old}']"):
            _remove(line, "r", new)
            cell.set("r", new)
            line[:] = sorted([cell, *line], key=lambda each: range_boundaries(each.get("r")))
            merge.set("ref", merge.get("ref").replace(old, new, 1))


def _drop_attachments(sheet: Part, rows: Set[int], edit: Callable[[Part], Element]) -> None:
    """Remove the rows' links, since Excel makes one of every email address, and empty their notes."""
    for link in list(edit(sheet).iter("{*}hyperlink")):
        if range_boundaries(link.get("ref"))[1] in rows:
            links = link.getparent()
            links.remove(link)
            if (target := relation(link)) and target not in map(relation, links):
                _remove(edit(sheet.listing), "Id", target)
            if not len(links):
                links.getparent().remove(links)
    for comments in sheet.related("comments"):
        for comment in edit(comments).iter("{*}comment"):
            if range_boundaries(comment.get("ref"))[1] in rows:
                for text in comment.iter("{*}t"):
                    text.text = ""


def _empty_unused_strings(book: Part, edit: Callable[[Part], Element]) -> None:
    """Cells hold only the number of a text, so the text outlives them unless it is emptied too."""
    values = (
        value.text for sheet in book.related("worksheet") for value in edit(sheet).iterfind(".//{*}c[@t='s']/{*}v")
    )
    used = set(map(int, filter(None, values)))
    for strings in book.related("sharedStrings"):
        for index, entry in enumerate(find_all(edit(strings), "si")):
            if index not in used:
                entry[:] = [entry.makeelement(entry.tag.removesuffix("si") + "t")]


def _drop_calculation_order(book: Part, edit: Callable[[Part], Element]) -> list[str]:
    """Excel builds this list anew, and calls a workbook damaged if it names a formula that is gone."""
    chains = {id: link.target for id, link in book.links.items() if link.kind == "calcChain"}
    for id, name in chains.items():
        _remove(edit(book.listing), "Id", id)
        _remove(edit(Part(book.package, "[Content_Types].xml")), "PartName", f"/{name}")
    return list(chains.values())


def _remove(parent: Element, attribute: str, value: str) -> None:
    parent[:] = [child for child in parent if child.get(attribute) != value]
