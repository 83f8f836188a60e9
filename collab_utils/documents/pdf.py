"""PDFs, page by page: text, filled-in fields, comments and links."""

import ctypes
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial

import pypdfium2 as pdfium
import pypdfium2.raw as raw
from PIL.Image import Image

from collab_utils.documents import limits
from collab_utils.documents.contents import Need, Reading, numbered
from collab_utils.documents.limits import Unreadable

_UNMAPPED = re.compile("[\x00\x01\x03-\x08\x0e-\x1f\ue000-\uf8ff\ufffd]")  # from fonts that do not name their letters
_LINE_END_HYPHEN = re.compile("[\x02\ufffe]")
_CURVES_IN_A_FIGURE = 20  # rules and table borders have at most five segments each


def read(data: bytes, reading: Reading) -> None:
    pages_by_need = defaultdict(list)
    with _opened(data) as pdf:
        if b"%%EOF" not in data.rstrip(b"\0")[-4096:]:  # pdfium would open whichever pages came before the cut
            raise Unreadable("it is corrupt (its end is cut off)")
        for number, page in _pages(pdf):
            text = _text(page)
            reading.label(f"## Page {number}")
            reading.write(text)
            for label, note in _annotations(pdf, page, text):
                reading.write(note, f"[{label}] ")
            need = _need(page, text)
            if not reading.wants_pictures:
                pages_by_need[need].append(number)
            elif need is not None:
                reading.offer("page", number, need, partial(_draw, data, number))
        if pdf.count_attachments():
            reading.leave_out("attached files left out")
        if pdf.get_formtype() == raw.FORMTYPE_XFA_FULL:
            reading.leave_out("an XFA form left out, which only Adobe's programs show")
    if scans := pages_by_need[Need.ONLY_VIEW]:
        reading.leave_out(f"{numbered('page', scans)} left out: scanned or drawn, with no text that can be read")
    if illustrated := pages_by_need[Need.FIGURE]:
        reading.leave_out(f"pictures on {numbered('page', illustrated)} left out, since only text is read")


def offer_pages(data: bytes, kind: str, reading: Reading) -> None:
    """Offer the pages of a PDF that was made from a file whose text has been read."""
    with _opened(data) as pdf:
        for number, page in _pages(pdf):
            if (need := _need(page, _text(page))) is not None:
                reading.offer(kind, number, need, partial(_draw, data, number))


@contextmanager
def _opened(data: bytes) -> Iterator[pdfium.PdfDocument]:
    try:
        pdf = pdfium.PdfDocument(data)
    except pdfium.PdfiumError:
        locked = raw.FPDF_GetLastError() in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY) and b"/Encrypt" in data
        raise Unreadable("it is locked with a password" if locked else "it is corrupt (not a whole PDF)") from None
    with closing(pdf):
        limits.check_count(len(pdf), limits.PDF_PAGES, "pages")
        if pdf.get_formtype() == raw.FORMTYPE_ACRO_FORM:
            pdf.init_forms()
        yield pdf


def _pages(pdf: pdfium.PdfDocument) -> Iterator[tuple[int, pdfium.PdfPage]]:
    for index in range(len(pdf)):
        page = pdf[index]  # closed here in the usual case, and with its document if the loop is abandoned
        yield index + 1, page
        page.close()


def _text(page: pdfium.PdfPage) -> str:
    with closing(page.get_textpage()) as layer:
        text = _LINE_END_HYPHEN.sub("-", layer.get_text_range())
    return "" if len(_UNMAPPED.findall(text)) > len(text) / 3 else text.strip()


def _need(page: pdfium.PdfPage, text: str) -> Need | None:
    """Say what a picture of the page would add to its text, or None if the page is blank."""
    pictures = curves = 0
    for item in page.get_objects():
        pictures += item.type == raw.FPDF_PAGEOBJ_IMAGE
        if item.type == raw.FPDF_PAGEOBJ_PATH and (segments := raw.FPDFPath_CountSegments(item)) > 5:
            curves += segments
    illustrated = pictures > 0 or curves > _CURVES_IN_A_FIGURE
    if text:
        return Need.FIGURE if illustrated else Need.LAYOUT
    return Need.ONLY_VIEW if illustrated or not _looks_blank(page) else None


def _looks_blank(page: pdfium.PdfPage) -> bool:
    darkest, lightest = _render(page, 200).convert("L").getextrema()
    return darkest == lightest


def _annotations(pdf: pdfium.PdfDocument, page: pdfium.PdfPage, text: str) -> list[tuple[str, str]]:
    found = []
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        note = raw.FPDFPage_GetAnnot(page, index)
        try:
            kind = raw.FPDFAnnot_GetSubtype(note)
            if kind == raw.FPDF_ANNOT_WIDGET and pdf.formenv:
                name = _string(partial(raw.FPDFAnnot_GetFormFieldName, pdf.formenv, note))
                found.append((f"Field {name}", _string(partial(raw.FPDFAnnot_GetFormFieldValue, pdf.formenv, note))))
            elif kind == raw.FPDF_ANNOT_LINK:
                action = raw.FPDFLink_GetAction(raw.FPDFAnnot_GetLink(note))
                address = _string(partial(raw.FPDFAction_GetURIPath, pdf, action), "utf-8")
                found.append(("Link", "" if address.rstrip("/") in text else address))
            elif kind != raw.FPDF_ANNOT_POPUP:  # which repeats its parent
                found.append(("Comment", _string(partial(raw.FPDFAnnot_GetStringValue, note, b"Contents"))))
        finally:
            raw.FPDFPage_CloseAnnot(note)
    return list(dict.fromkeys(found))  # a group of radio buttons, or a link over two lines, is several annotations


def _string(fill: Callable[..., int], encoding: str = "utf-16-le") -> str:
    """Call one of pdfium's functions twice, as they all expect: for the length, then for the text."""
    size = fill(None, 0)
    buffer = (ctypes.c_ushort * (size // 2 + 1))()
    fill(buffer, size)
    return bytes(buffer).decode(encoding, errors="replace").rstrip("\0")


def _draw(data: bytes, number: int) -> Image:
    with _opened(data) as pdf, closing(pdf[number - 1]) as page:
        return _render(page, limits.PICTURE_SIDE)


def _render(page: pdfium.PdfPage, side: int) -> Image:
    with closing(page.render(scale=(side - 0.5) / max(page.get_size()))) as bitmap:  # pdfium rounds sizes up
        return bitmap.to_pil().copy()
