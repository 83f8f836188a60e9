"""Excel workbooks: every sheet's values and formulas, then its notes, charts and drawings."""

import re
from collections.abc import Iterator
from itertools import groupby

from collab_utils.documents.office import recalculation
from collab_utils.documents.office.cells import Cell, CellReader, rich_text
from collab_utils.documents.office.package import Package, Part
from collab_utils.documents.office.walker import Walker
from collab_utils.documents.office.xml import Element, attribute, find, find_all, relation, tag
from collab_utils.documents.reading import Reading

_PRINT_CODE = re.compile(r'&(?:"[^"]*"|K[0-9A-Fa-f+-]{6}|\d+|[A-Z&])')  # fonts, colours, sizes, and the rest
_PRINT_CODES = {"&&": "&", "&L": " ", "&C": " ", "&R": " ", "&P": "#", "&N": "#"}


def read(data: bytes, reading: Reading) -> None:
    package = Package(data, reading, "workbook")
    book = package.main
    entries = find_all(book.root, "sheets/sheet")
    sheets = [book.follow(relation(entry)) for entry in entries]
    reader = CellReader(book, reading)
    contents = recalculation.fill_in([list(reader.cells(sheet)) for sheet in sheets], package, reader.epoch, reading)

    walker = Walker(reading, in_workbook=True)
    for entry, sheet, cells in zip(entries, sheets, contents, strict=True):
        reading.label(
            f"## Sheet {entry.get('name')}" + ("" if entry.get("state", "visible") == "visible" else " (hidden)")
        )
        reading.write("\n".join(_row(list(row)) for _, row in groupby(cells, lambda cell: cell.row)))
        for label, text in (*_comments(sheet), *_extras(sheet)):
            reading.write(text, f"[{label}] ")
        for drawing in sheet.related("drawing"):
            reading.write(walker.inside(drawing.root, drawing))
        if any(link.kind in ("oleObject", "package", "ctrlProp", "control") for link in sheet.links.values()):
            reading.leave_out(f"embedded objects or form controls on sheet {entry.get('name')} left out")
    for name in find_all(book.root, "definedNames/definedName"):
        if not name.get("name", "").startswith("_xl"):  # print areas and the like
            reading.write(f"{name.get('name')} = {name.text}", "[Name] ")
    walker.figures.hand_over()


def _row(cells: list[Cell]) -> str:
    """Write a row as `A3: Rent | 900 | D3: 1800 [=B3*2]`. Addresses cost tokens, so plain neighbours go without."""
    texts, expected = [], None
    for cell in cells:
        text = " / ".join((cell.value or "").splitlines())
        if cell.formula:
            text = f"{'(no stored value)' if cell.value is None else text} [{cell.formula}]".lstrip()
        texts.append(text if cell.column == expected and not cell.formula else f"{cell.address}: {text}")
        expected = cell.column + 1
    return " | ".join(texts)


def _comments(sheet: Part) -> Iterator[tuple[str, str]]:
    threads = find_all(sheet.related_root("threadedComment"), "threadedComment")
    threaded = {comment.get("ref") for comment in threads}  # each also has a note, as a copy for old versions
    notes = sheet.related_root("comments")
    authors = {author.text for author in find_all(notes, "authors/author")}
    for note in find_all(notes, "commentList/comment"):
        if note.get("ref") not in threaded:
            yield f"Comment on {note.get('ref')}", _unsigned(note, authors)
    for comment in threads:
        yield f"Comment on {comment.get('ref')}", comment.findtext("{*}text", "")


def _unsigned(note: Element, authors: set[str]) -> str:
    """Take off the name with which Excel opens a note. Other programs keep that line but forget whose it is."""
    text = rich_text(note)
    opening, colon, rest = text.partition(":")
    like_a_name = find(note, "text/r/rPr/b") is not None or (opening.istitle() and 2 <= len(opening.split()) <= 4)
    return rest.strip() if colon and (opening in authors or (like_a_name and rest.startswith("\n"))) else text


def _extras(sheet: Part) -> Iterator[tuple[str, str]]:
    for link in find_all(sheet.root, "hyperlinks/hyperlink"):
        yield f"Link in {link.get('ref')}", sheet.address(relation(link))
    for rule in find_all(sheet.root, ".//dataValidation"):
        place = rule.get("sqref") or rule.findtext("{*}sqref", "")
        if rule.get("type") == "list":
            yield f"Choices in {place}", "".join(text for f in find_all(rule, "formula1") for text in f.itertext())
        yield f"Hint in {place}", f"{attribute(rule, 'promptTitle')} {attribute(rule, 'prompt')}".strip()
    for margin in find_all(sheet.root, "headerFooter/*"):
        text = _PRINT_CODE.sub(lambda code: _PRINT_CODES.get(code[0], ""), margin.text or "")
        yield "Header" if tag(margin).endswith("Header") else "Footer", text.strip()
