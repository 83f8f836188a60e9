"""Pictures of a Word or PowerPoint file: whole pages where LibreOffice can draw them, else the figures inside."""

from collections.abc import Callable

from collab_utils.documents import libreoffice
from collab_utils.documents.pictures import Figures
from collab_utils.documents.reading import Reading

_PDF = 'pdf:impress_pdf_Export:{"ExportHiddenSlides":{"type":"boolean","value":"true"}}'  # keeps the slides' numbers


def offer_pictures(copy: Callable[[], bytes], suffix: str, figures: Figures, reading: Reading) -> None:
    # Blank pages must not pass for work, so an empty file is not drawn.
    if reading.wants_pictures and (reading.shows_something or reading.hides_something or figures):
        from collab_utils.documents.formats import pdf

        target, kind = (_PDF, "slide") if suffix == "pptx" else ("pdf", "page")
        try:
            pdf.offer_pages(libreoffice.convert(copy, suffix, target), kind, reading)
        except libreoffice.NotConverted as reason:
            reading.warn(f"the layout is left out; {reason.explain(f'add a picture of each {kind}')}")
        else:
            return  # the pages show the figures in place
    figures.hand_over()
