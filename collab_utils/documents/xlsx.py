"""Excel workbooks: every sheet's values and formulas, then its notes, charts and drawings."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from decimal import ROUND_HALF_UP, Decimal
from itertools import groupby

from openpyxl.formula.tokenizer import TokenizerError
from openpyxl.formula.translate import Translator, TranslatorError
from openpyxl.styles.numbers import BUILTIN_FORMATS, is_date_format, is_timedelta_format
from openpyxl.utils import coordinate_to_tuple, get_column_letter
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel, to_excel

from collab_utils.documents import libreoffice, limits
from collab_utils.documents.contents import Reading
from collab_utils.documents.limits import Allowance
from collab_utils.documents.office import Element, Package, Part, attribute, find, find_all, relation, tag, texts, value
from collab_utils.documents.symbols import as_signs
from collab_utils.documents.walker import Walker
from collab_utils.words import as_clock

_PRINT_CODE = re.compile(r'&(?:"[^"]*"|K[0-9A-Fa-f+-]{6}|\d+|[A-Z&])')  # fonts, colours, sizes, and the rest
_PRINT_CODES = {"&&": "&", "&L": " ", "&C": " ", "&R": " ", "&P": "#", "&N": "#"}
_LONGEST_FORMAT = 255  # Excel's own limit
_TOKEN = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].|[0#?.,]+|.')
_DIGITS = re.compile(r"(?P<whole>[0#?,]*[0#?])?(?:\.(?P<decimals>[0#?]*))?(?P<thousands>,*)")
_UNREPEATABLE = re.compile(r"\b(RAND|RANDBETWEEN|RANDARRAY|INFO|CELL|WEBSERVICE|DDE)\s*\(", re.IGNORECASE)
_CLOCK = re.compile(r"\b(?:TODAY|NOW)\s*\(\s*\)", re.IGNORECASE)
_UNKNOWN_FUNCTION = "#NAME?"


@dataclass(slots=True)
class _Cell:
    row: int
    column: int
    value: str | None  # None where the file stores no result for a formula
    is_zero: bool
    formula: str = ""

    @property
    def address(self) -> str:
        return f"{get_column_letter(self.column)}{self.row}"


def read(data: bytes, reading: Reading) -> None:
    book = _Workbook(data, reading)
    contents = [list(book.cells(sheet)) for _, sheet in book.sheets]
    _fill_in_results(contents, book, reading)

    for (entry, sheet), cells in zip(book.sheets, contents, strict=True):
        reading.label(
            f"## Sheet {entry.get('name')}" + ("" if entry.get("state", "visible") == "visible" else " (hidden)")
        )
        reading.write("\n".join(_row(row) for _, row in groupby(cells, lambda cell: cell.row)))
        _write_comments(sheet, reading)
        _write_links_rules_and_margins(sheet, reading)
        for drawing in sheet.related("drawing"):
            reading.write(Walker(drawing, reading).inside(drawing.root))
        if any(link.kind in ("oleObject", "package", "ctrlProp", "control") for link in sheet.links.values()):
            reading.leave_out(f"embedded objects or form controls on sheet {entry.get('name')} left out")
    for name in find_all(book.main.root, "definedNames/definedName"):
        if not name.get("name", "").startswith("_xl"):  # print areas and the like
            reading.write(f"{name.get('name')} = {name.text}", "[Name] ")


def _row(cells: Iterable[_Cell]) -> str:
    """Write a row as `A3: Rent | 900 | D3: 1800 [=B3*2]`. Addresses cost tokens, so plain neighbours go without."""
    shown = []
    expected = None
    for cell in cells:
        text = " / ".join((cell.value or "").splitlines())
        if cell.formula:
            text = f"{'(no stored value)' if cell.value is None else text} [{cell.formula}]".lstrip()
        shown.append(text if cell.column == expected and not cell.formula else f"{cell.address}: {text}")
        expected = cell.column + 1
    return " | ".join(shown)


def _write_comments(sheet: Part, reading: Reading) -> None:
    threads = find_all(sheet.related_root("threadedComment"), "threadedComment")
    threaded = {comment.get("ref") for comment in threads}  # each also has a note, as a copy for old versions
    notes = sheet.related_root("comments")
    authors = {author.text for author in find_all(notes, "authors/author")}
    for note in find_all(notes, "commentList/comment"):
        if note.get("ref") not in threaded:
            reading.write(_without_author(note, authors), f"[Comment on {note.get('ref')}] ")
    for comment in threads:
        reading.write(comment.findtext("{*}text", ""), f"[Comment on {comment.get('ref')}] ")


def _without_author(note: Element, authors: set[str]) -> str:
    """Take off the name with which Excel opens a note. Other programs keep that line but forget whose it is."""
    text = _rich_text(note)
    opening, colon, rest = text.partition(":")
    like_a_name = find_all(note, "text/r/rPr/b") or (opening.istitle() and 2 <= len(opening.split()) <= 4)
    return rest.strip() if colon and (opening in authors or (like_a_name and rest.startswith("\n"))) else text


def _write_links_rules_and_margins(sheet: Part, reading: Reading) -> None:
    for link in find_all(sheet.root, "hyperlinks/hyperlink"):
        reading.write(sheet.address(link), f"[Link in {link.get('ref')}] ")
    for rule in find_all(sheet.root, ".//dataValidation"):
        place = rule.get("sqref") or rule.findtext("{*}sqref", "")
        if rule.get("type") == "list":
            reading.write("".join(find(rule, "formula1").itertext()), f"[Choices in {place}] ")
        reading.write(f"{attribute(rule, 'promptTitle')} {attribute(rule, 'prompt')}".strip(), f"[Hint in {place}] ")
    for margin in find_all(sheet.root, "headerFooter/*"):
        text = _PRINT_CODE.sub(lambda code: _PRINT_CODES.get(code[0], ""), margin.text or "")
        reading.write(text.strip(), "[Header] " if tag(margin).endswith("Header") else "[Footer] ")


class _Workbook(Package):
    """Holds what a workbook's sheets share: strings, number formats and the day from which dates count."""

    def __init__(self, data: bytes, reading: Reading) -> None:
        super().__init__(data, reading, "workbook")
        book = self.main
        self.sheets = [(entry, book.follow(relation(entry))) for entry in find_all(book.root, "sheets/sheet")]
        self._reading = reading
        self._seen = 0
        self._held = Allowance()
        self._strings = []
        for part in book.related("sharedStrings"):
            for node in part.stream("si"):
                self._strings.append(_rich_text(node))
                limits.check_count(len(self._strings), limits.CELLS, "cells")
        styles = book.related_root("styles")
        own = {int(node.get("numFmtId")): node.get("formatCode") for node in find_all(styles, "numFmts/numFmt")}
        codes = BUILTIN_FORMATS | own
        fonts = {str(index): value(font, "name") for index, font in enumerate(find_all(styles, "fonts/font"))}
        self._formats = {}
        self._fonts = {}
        for index, node in enumerate(find_all(styles, "cellXfs/xf")):
            self._formats[str(index)] = codes.get(int(node.get("numFmtId", 0)), "General")[:_LONGEST_FORMAT]
            self._fonts[str(index)] = fonts.get(node.get("fontId"), "")
        from_1904 = value(book.root, "workbookPr", "date1904") in ("1", "true")
        self.epoch = MAC_EPOCH if from_1904 else WINDOWS_EPOCH

    def cells(self, sheet: Part) -> Iterator[_Cell]:
        shared: dict[str, Translator] = {}
        row = 0
        for row_node in sheet.stream("row"):
            row = int(row_node.get("r", row + 1))
            column = 0
            self._seen += len(row_node) or 1
            limits.check_count(self._seen, limits.CELLS, "cells")
            for node in row_node.iterchildren("{*}c"):
                column = coordinate_to_tuple(node.get("r"))[1] if node.get("r") else column + 1
                children = {tag(child): child for child in node}
                stored = children["v"].text if "v" in children else None
                text = _rich_text(children["is"]) if "is" in children else self._value(node, stored)
                if text and node.get("t", "n") != "n":
                    text = as_signs(text, self._fonts.get(node.get("s"), ""))
                cell = _Cell(row, column, text, is_zero=stored == "0")
                if "f" in children:
                    cell.formula = _formula(children["f"], cell.address, shared)
                if cell.value or cell.formula:
                    # One stored string can fill any number of cells, so count before they are joined.
                    self._held.spend(characters=len(cell.value or "") + len(cell.formula))
                    yield cell

    def _value(self, node: Element, stored: str | None) -> str | None:
        kind = node.get("t", "n")
        if stored is None:
            return "" if kind == "str" and find_all(node, "v") else None
        if node.get("vm"):
            self._reading.leave_out("pictures or linked data inside cells left out")
        match kind:
            case "s":
                return self._strings[int(stored)]
            case "b":
                return "TRUE" if stored in ("1", "true") else "FALSE"
            case "n":
                return _as_shown(stored, self._formats.get(node.get("s", "0"), "General"), self.epoch)
        return stored


def _rich_text(node: Element) -> str:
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


def _as_shown(stored: str, code: str, epoch: datetime) -> str:
    """Format a stored number. Dates are in ISO form, and a format that is not understood gives the plain number."""
    try:
        number = Decimal(plain := f"{float(stored):.15g}")  # Excel keeps 15 digits, which hides 0.30000000000000004
        if code == "General":
            return plain
        if is_date_format(code):
            return _moment(from_excel(float(stored), epoch, timedelta=is_timedelta_format(code)))
        return _formatted(number, code) or plain
    except (ValueError, ArithmeticError):
        return stored


def _moment(moment: datetime | time | timedelta) -> str:
    if isinstance(moment, timedelta):
        return as_clock(moment)
    return moment.isoformat(timespec="seconds").removesuffix("T00:00:00").replace("T", " ")


def _formatted(number: Decimal, code: str) -> str:
    """Return a number as its format shows it, or nothing if the format is not understood."""
    sections: list[list[str]] = [[]]  # for positive numbers, negative ones and zero
    for token in _TOKEN.findall(code):
        if token == ";":
            sections.append([])
        elif token in ("/", "E", "e", "@") or token.startswith(("[<", "[>", "[=")):
            if len(sections) <= 3:  # fractions, exponents and conditions; the fourth section is for text
                return ""
        else:
            sections[-1].append(token)
    own_sign = number < 0 and len(sections) > 1
    tokens = sections[1 if own_sign else 0]
    slots = [token for token in tokens if token[0] in "0#?.,"]
    if len(slots) != 1 or not (digits := _DIGITS.fullmatch(slots[0])):
        return ""

    whole, decimals, thousands = digits.groups(default="")
    size = abs(number).scaleb(2 * tokens.count("%") - 3 * len(thousands))
    size = size.quantize(Decimal(1).scaleb(-len(decimals)), ROUND_HALF_UP)
    front, _, back = format(size, "f").partition(".")
    # A 0 in the format fills its own place, and every place between it and the point.
    front = front.zfill(len(whole.replace(",", "").lstrip("#?")))
    back = back.rstrip("0").ljust(len(decimals.rstrip("#?")), "0")
    figure = (re.sub(r"\B(?=(\d{3})+$)", ",", front) if "," in whole else front) + (f".{back}" if back else "")
    text = "".join(figure if token == slots[0] else _literal(token) for token in tokens).strip()
    # A negative section may rely on colour alone, which text cannot show.
    return f"-{text}" if number < 0 and not (own_sign and re.search("[-−(]", text)) else text


def _literal(token: str) -> str:
    if token.startswith("[$"):  # a currency and a locale, as in [$€-407]
        return token[2:-1].partition("-")[0]
    return "" if token[0] in "[_*" else token.removeprefix("\\").strip('"')


def _fill_in_results(sheets: list[list[_Cell]], book: _Workbook, reading: Reading) -> None:
    """Compute, where possible, the formulas that a program wrote and no spreadsheet has opened. Warn either way."""
    formulas = [cell for cells in sheets for cell in cells if cell.formula]
    # XlsxWriter stores 0 for every formula and asks to be recalculated. Those zeros are not results.
    wants_recalculation = value(book.main.root, "calcPr", "fullCalcOnLoad") in ("1", "true")
    if wants_recalculation and all(cell.is_zero for cell in formulas):
        for cell in formulas:
            cell.value = None
    missing = sum(cell.value is None for cell in formulas)
    if not missing:
        return

    problem = f"{missing} formula{' has' if missing == 1 else 's have'} no stored value"
    sources = [cell.formula for cell in formulas] + texts(book.main.root, ".//definedName")
    saved = _saved_at(book)
    if any(_UNREPEATABLE.search(source) or (not saved and _CLOCK.search(source)) for source in sources):
        reading.warn(f"{problem}; none is computed, since results would depend on chance, the day or the computer")
        return
    # Results must not change from day to day, so the clock is set to the day when the work was saved.
    today = f"({to_excel(saved, book.epoch) if saved else 0:.0f})"

    def stop_clock(name: str, data: bytes) -> bytes:
        return _CLOCK.sub(today, data.decode("latin-1")).encode("latin-1") if name.endswith(".xml") else data

    try:
        converted = libreoffice.convert(lambda: book.copy(stop_clock), "xlsx", "xlsx", "compute the values")
    except libreoffice.NotConverted as reason:
        reading.warn(f"{problem}; {reason}")
        return
    computed = _Workbook(converted, Reading(""))
    reading.warn(f"{problem}; values were computed with LibreOffice")
    for cells, (_, sheet) in zip(sheets, computed.sheets, strict=True):
        # LibreOffice lacks some of Excel's functions, and its error must not pass for the author's.
        results = {cell.address: cell.value or "" for cell in computed.cells(sheet) if cell.value != _UNKNOWN_FUNCTION}
        for cell in cells:
            if cell.value is None:
                cell.value = results.get(cell.address)


def _saved_at(package: Package) -> datetime | None:
    properties = Part(package, "").related_root("core-properties")
    try:
        return datetime.fromisoformat(properties.findtext("{*}modified", "")[:10])
    except ValueError:
        return None
