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
from collab_utils.documents.contents import Need, Offer, Reading, numbered
from collab_utils.documents.limits import Unreadable

_UNMAPPED = re.compile("[\x00\x01\x03-\x08\x0e-\x1f\ue000-\uf8ff\ufffd]")  # from fonts that do not name their letters
_LINE_END_HYPHEN = re.compile("[\x02\ufffe]")
_CURVES_IN_A_FIGURE = 20  # rules and table borders have at most five segments each


def read(data: bytes, reading: Reading) -> None:
    pages_by_need = defaultdict(list)
    with _opened(data) as pdf:
        if b"%%EOF" not in data.rstrip(b"\0")[-4096:]:  # pdfium would open whichever pages came before the cut
            raise Unreadable("it is corrupt (its end is cut off)")
        for number, page in enumerate(pdf, start=1):
            text = _text(page)
            reading.label(f"## Page {number}")
            reading.write(text)
            # A group of radio buttons, or a link over two lines, is several annotations that say the same.
            for label, note in dict.fromkeys(_annotations(pdf, page, text)):
                reading.write(note, f"[{label}] ")
            need = _need(page, text)
            if not reading.wants_pictures:
                pages_by_need[need].append(number)
            elif need is not None:
                reading.offers.append(Offer("page", number, need, partial(_draw, data, number)))
            page.close()  # after an error, it is closed with its document
        if pdf.count_attachments():
            reading.leave_out("attached files left out")
        if pdf.get_formtype() == raw.FORMTYPE_XFA_FULL:
            reading.leave_out("an XFA form left out, which only Adobe's programs show")
    if scans := pages_by_need[Need.ONLY_VIEW]:
        reading.leave_out(f"{numbered('page', scans)} left out: scanned or drawn, with no text that can be read")
    if illustrated := pages_by_need[Need.FIGURE]:
        reading.leave_out(f"pictures on {numbered('page', illustrated)} left out, since only text is read")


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
    if pictures or curves > _CURVES_IN_A_FIGURE:
        return Need.FIGURE if text else Need.ONLY_VIEW
    if text:
        return Need.LAYOUT
    darkest, lightest = _render(page, 200).convert("L").getextrema()
    return None if darkest == lightest else Need.ONLY_VIEW


def _annotations(pdf: pdfium.PdfDocument, page: pdfium.PdfPage, text: str) -> Iterator[tuple[str, str]]:
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        note = raw.FPDFPage_GetAnnot(page, index)
        try:
            kind = raw.FPDFAnnot_GetSubtype(note)
            if kind == raw.FPDF_ANNOT_WIDGET and pdf.formenv:
                name = _string(raw.FPDFAnnot_GetFormFieldName, pdf.formenv, note)
                yield f"Field {name}", _string(raw.FPDFAnnot_GetFormFieldValue, pdf.formenv, note)
            elif kind == raw.FPDF_ANNOT_LINK:
                action = raw.FPDFLink_GetAction(raw.FPDFAnnot_GetLink(note))
                address = _string(raw.FPDFAction_GetURIPath, pdf, action, encoding="utf-8")
                yield "Link", "" if address.rstrip("/") in text else address
            elif kind != raw.FPDF_ANNOT_POPUP:  # which repeats its parent
                yield "Comment", _string(raw.FPDFAnnot_GetStringValue, note, b"Contents")
        finally:
            raw.FPDFPage_CloseAnnot(note)


def _string(fill: Callable[..., int], *arguments: object, encoding: str = "utf-16-le") -> str:
    """Call one of pdfium's functions twice, as they all expect: for the length, then for the text."""
    size = fill(*arguments, None, 0)
    buffer = (ctypes.c_ushort * (size // 2 + 1))()
    fill(*arguments, buffer, size)
    return bytes(buffer).decode(encoding, errors="replace").rstrip("\0")


def _draw(data: bytes, number: int) -> Image:
    with _opened(data) as pdf, closing(pdf[number - 1]) as page:
        return _render(page, limits.PICTURE_SIDE)


def _render(page: pdfium.PdfPage, side: int) -> Image:
    with closing(page.render(scale=(side - 0.5) / max(page.get_size()))) as bitmap:  # pdfium rounds sizes up
        return bitmap.to_pil().copy()
