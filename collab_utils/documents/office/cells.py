"""The cells of a workbook, each with both its value and its formula."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from openpyxl.formula.tokenizer import TokenizerError
from openpyxl.formula.translate import Translator, TranslatorError
from openpyxl.styles.numbers import BUILTIN_FORMATS
from openpyxl.utils import coordinate_to_tuple, get_column_letter
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH

from collab_utils.documents import limits
from collab_utils.documents.limits import Budget, Unreadable
from collab_utils.documents.office.number_formats import shown
from collab_utils.documents.office.package import Part
from collab_utils.documents.office.xml import Element, attribute, find, find_all, tag
from collab_utils.documents.reading import Reading

_LONGEST_FORMAT = 255  # Excel's own limit


class Cell(NamedTuple):
    row: int
    column: int
    value: str | None  # None where the file stores no result for a formula
    formula: str
    is_zero: bool

    @property
    def address(self) -> str:
        return f"{get_column_letter(self.column)}{self.row}"


class CellReader:
    """Holds what a workbook's sheets share: strings, number formats and the day from which dates count."""

    def __init__(self, book: Part, reading: Reading) -> None:
        self._reading = reading
        self._seen = 0
        self._held = Budget()
        self._strings = []
        for node in (node for part in book.related("sharedStrings") for node in part.stream("si")):
            self._strings.append(rich_text(node))
            _check_count(len(self._strings))
        styles = book.related_root("styles")
        own = {int(node.get("numFmtId")): node.get("formatCode") for node in find_all(styles, "numFmts/numFmt")}
        codes = BUILTIN_FORMATS | own
        self._formats = {
            str(index): codes.get(int(node.get("numFmtId", 0)), "General")[:_LONGEST_FORMAT]
            for index, node in enumerate(find_all(styles, "cellXfs/xf"))
        }
        from_1904 = attribute(find(book.root, "workbookPr"), "date1904") in ("1", "true")
        self.epoch = MAC_EPOCH if from_1904 else WINDOWS_EPOCH

    def cells(self, sheet: Part) -> Iterator[Cell]:
        shared: dict[str, Translator] = {}
        row = 0
        for row_node in sheet.stream("row"):
            row, column = int(row_node.get("r", row + 1)), 0
            self._seen += len(row_node) or 1
            _check_count(self._seen)
            for node in row_node.iterchildren("{*}c"):
                column = coordinate_to_tuple(node.get("r"))[1] if node.get("r") else column + 1
                children = {tag(child): child for child in node}
                stored = children["v"].text if "v" in children else None
                value = rich_text(children["is"]) if "is" in children else self._value(node, stored)
                cell = Cell(row, column, value, "", stored == "0")
                if "f" in children:
                    cell = cell._replace(formula=_formula(children["f"], cell.address, shared))
                if cell.value or cell.formula:
                    # One stored string can fill any number of cells, so count before they are joined.
                    self._held.spend(characters=len(cell.value or "") + len(cell.formula))
                    yield cell

    def _value(self, node: Element, stored: str | None) -> str | None:
        kind = node.get("t", "n")
        if stored is None:
            return "" if kind == "str" and find(node, "v") is not None else None
        if node.get("vm"):
            self._reading.leave_out("pictures or linked data inside cells left out")
        match kind:
            case "s":
                return self._strings[int(stored)]
            case "b":
                return "TRUE" if stored in ("1", "true") else "FALSE"
            case "n":
                return shown(stored, self._formats.get(node.get("s", "0"), "General"), self.epoch)
        return stored


def rich_text(node: Element) -> str:
    text = "".join(piece.text or "" for piece in node.iter("{*}t") if tag(piece.getparent()) != "rPh")  # phonetic hints
    return re.sub(r"_x([0-9A-Fa-f]{4})_", lambda escape: chr(int(escape[1], 16)), text)


def _formula(node: Element, address: str, shared: dict[str, Translator]) -> str:
    """Return a cell's formula. One that was filled down is stored only in its first cell."""
    formula = f"={node.text}" if node.text else ""
    if node.get("t") == "shared":
        with suppress(KeyError, IndexError, TokenizerError, TranslatorError):
            if not formula:
                return shared[node.get("si")].translate_formula(address)
            shared[node.get("si")] = Translator(formula, address)
        return formula or "filled from an earlier cell"
    return formula


def _check_count(count: int) -> None:
    if count > limits.CELLS:
        raise Unreadable(f"it is over the limit of {limits.CELLS:,} cells")
