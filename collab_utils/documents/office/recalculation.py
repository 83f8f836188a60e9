"""Results for formulas that a program wrote and no spreadsheet has opened."""

import re
from datetime import datetime

from openpyxl.utils.datetime import to_excel

from collab_utils.documents import libreoffice
from collab_utils.documents.office.cells import Cell, CellReader
from collab_utils.documents.office.package import Package, Part
from collab_utils.documents.office.xml import find, find_all, relation
from collab_utils.documents.reading import Reading

_UNREPEATABLE = re.compile(r"\b(RAND|RANDBETWEEN|RANDARRAY|INFO|CELL|WEBSERVICE|DDE)\s*\(", re.IGNORECASE)
_CLOCK = re.compile(r"\b(?:TODAY|NOW)\s*\(\s*\)", re.IGNORECASE)
_UNKNOWN_FUNCTION = "#NAME?"


def fill_in(sheets: list[list[Cell]], package: Package, epoch: datetime, reading: Reading) -> list[list[Cell]]:
    """Return the sheets with missing results computed where that is possible, and warn either way."""
    formulas = [cell for cells in sheets for cell in cells if cell.formula]
    # XlsxWriter stores 0 for every formula and asks to be recalculated. Those zeros are not results.
    settings = find(package.main.root, "calcPr")
    if settings is not None and settings.get("fullCalcOnLoad") in ("1", "true") and all(c.is_zero for c in formulas):
        sheets = [[cell._replace(value=None) if cell.formula else cell for cell in cells] for cells in sheets]
    missing = sum(cell.value is None for cells in sheets for cell in cells)
    if not missing:
        return sheets

    problem = f"{missing} formula{' has' if missing == 1 else 's have'} no stored value"
    sources = [cell.formula for cell in formulas] + [
        n.text or "" for n in find_all(package.main.root, ".//definedName")
    ]
    saved = _saved_at(package)
    if any(_UNREPEATABLE.search(source) or (not saved and _CLOCK.search(source)) for source in sources):
        reading.warn(f"{problem}; none is computed, since results would depend on chance, the day or the computer")
        return sheets
    # Results must not change from day to day, so the clock stands at the day when the work was saved.
    today = f"({to_excel(saved, epoch) if saved else 0:.0f})"

    def stop_clock(name: str, data: bytes) -> bytes:
        return _CLOCK.sub(today, data.decode("latin-1")).encode("latin-1") if name.endswith(".xml") else data

    try:
        computed = _results(libreoffice.convert(lambda: package.copy(stop_clock), "xlsx", "xlsx"), reading)
    except libreoffice.NotConverted as reason:
        reading.warn(f"{problem}; {reason.explain('compute the values')}")
        return sheets
    reading.warn(f"{problem}; values were computed with LibreOffice")
    return [
        [cell._replace(value=results.get(cell.address)) if cell.value is None else cell for cell in cells]
        for cells, results in zip(sheets, computed, strict=True)
    ]


def _results(data: bytes, reading: Reading) -> list[dict[str, str]]:
    scratch = Reading(reading.name)
    book = Package(data, scratch, "workbook").main
    reader = CellReader(book, scratch)
    sheets = (reader.cells(book.follow(relation(node))) for node in find_all(book.root, "sheets/sheet"))
    # LibreOffice lacks some of Excel's functions, and its error must not pass for the author's.
    return [{cell.address: cell.value or "" for cell in cells if cell.value != _UNKNOWN_FUNCTION} for cells in sheets]


def _saved_at(package: Package) -> datetime | None:
    modified = find(Part(package, "").related_root("core-properties"), "modified")
    try:
        return None if modified is None else datetime.fromisoformat((modified.text or "")[:10])
    except ValueError:
        return None
