"""PDFs and images."""

from concurrent.futures import ThreadPoolExecutor
from io import BytesIO

import pytest
from documents.specimens import AUTHOR, SCAN, WRITING, form, image, pdf, zipped
from PIL import Image

from collab_utils.documents import extract, limits


def opened(picture):
    return Image.open(BytesIO(picture.data))


def test_a_scanned_page_is_named_in_a_warning(read):
    document = read("a.pdf", pdf(WRITING.format("Hello"), SCAN))
    assert (document.status, document.text) == ("ok", "## Page 1\n\nHello\n\n## Page 2")
    assert document.warnings == ["a.pdf: page 2 left out: scanned or drawn, with no text that can be read."]


def test_a_scan_with_a_stamped_page_number_is_still_named(read):
    assert "pictures on page 1 left out" in read("a.pdf", pdf(f"{SCAN} {WRITING.format(1)}")).warnings[0]


def test_a_wholly_scanned_pdf_is_unreadable_unless_the_judge_sees(read):
    assert read("a.pdf", pdf(SCAN, SCAN)).status == "unreadable"
    seen = read("a.pdf", pdf(SCAN, SCAN), pictures=True)
    assert (seen.status, seen.warnings) == ("ok", [])
    assert [picture.label for picture in seen.pictures] == ["a.pdf, page 1", "a.pdf, page 2"]
    assert opened(seen.pictures[0]).size == (1568, 1568)


@pytest.mark.parametrize("pictures", [False, True])
def test_a_blank_pdf_is_empty(read, pictures):
    assert read("a.pdf", pdf("", "1 g 0 0 200 200 re f"), pictures=pictures).status == "empty"


def test_over_the_cap_scans_and_images_are_kept_before_pages_of_text(read, monkeypatch):
    monkeypatch.setattr(limits, "PICTURES", 3)
    work = zipped({"a.pdf": pdf(*[WRITING.format("x")] * 4, SCAN), "z.png": image()})
    document = read("w.zip", work, pictures=True)
    assert [p.label for p in document.pictures] == ["w.zip/a.pdf, page 1", "w.zip/a.pdf, page 5", "w.zip/z.png"]
    assert document.warnings == ["w.zip/a.pdf: pages 2-4 not shown, since at most 3 pictures are sent."]


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "GIF", "BMP", "TIFF", "WEBP"])
def test_an_image_is_sent_small_and_in_a_format_that_providers_take(read, kind):
    (picture,) = read(f"a.{kind}", image(size=(3136, 40), kind=kind), pictures=True).pictures
    assert (picture.media_type, opened(picture).format, opened(picture).size) == ("image/png", "PNG", (1568, 20))


def test_a_photograph_is_turned_upright_and_loses_its_metadata(read):
    exif = Image.Exif()
    exif.update({0x0112: 6, 0x013B: AUTHOR})  # orientation and artist
    (picture,) = read("a.jpg", image(kind="JPEG", exif=exif), pictures=True).pictures
    assert opened(picture).size == (20, 30)
    assert AUTHOR.encode() not in picture.data


@pytest.mark.parametrize(("mode", "colour", "grey"), [("RGBA", (0, 0, 0, 0), 255), ("I;16", 0x8000, 128)])
def test_transparency_and_deep_grey_look_as_in_a_viewer(read, mode, colour, grey):
    (picture,) = read("a.png", image(colour, mode=mode), pictures=True).pictures
    assert opened(picture).getpixel((0, 0)) == (grey,) * 3


def test_every_page_of_a_tiff_is_sent(read):
    data = image(kind="TIFF", save_all=True, append_images=[Image.new("RGB", (5, 5), "blue")])
    colours = [opened(picture).getpixel((0, 0)) for picture in read("a.tif", data, pictures=True).pictures]
    assert colours == [(255, 0, 0), (0, 0, 255)]


def test_threads_get_the_same_document_as_one_call(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "PICTURE_SIDE", 100)
    (tmp_path / "a.pdf").write_bytes(form())
    (tmp_path / "b.pdf").write_bytes(pdf(SCAN, WRITING.format("x")))
    with ThreadPoolExecutor(8) as pool:
        documents = list(pool.map(lambda _: extract(tmp_path, pictures=True), range(32)))
    assert len(documents[0].pictures) == 3
    assert documents == [extract(tmp_path, pictures=True)] * 32
