"""What holds for every format, and the formats that are text underneath."""

import subprocess
import sys
from base64 import b64encode

import pytest
from documents.specimens import SPECIMENS, assert_all_in_order, image, notebook, page


@pytest.mark.parametrize("name", SPECIMENS)
def test_every_planted_word_appears_once_and_in_order(read, name):
    make, last = SPECIMENS[name]
    assert_all_in_order(read(name, make()), last)


@pytest.mark.parametrize("name", sorted(SPECIMENS.keys() - {"work.pdf"}))
def test_a_picture_inside_a_file_is_passed_on_or_named_in_a_warning(read, name):
    data = SPECIMENS[name][0]()
    text_only, with_pictures = read(name, data), read(name, data, pictures=True)
    assert text_only.pictures == []
    assert f"{name}: picture 1 left out, since only text is read." in text_only.warnings
    assert [picture.label for picture in with_pictures.pictures] == [f"{name}, picture 1"]
    assert with_pictures.text == text_only.text


@pytest.mark.parametrize("true_name", ["work.docx", "work.xlsx", "work.pptx", "work.pdf"])
@pytest.mark.parametrize("name", ["work", "work.doc", "WORK.DOCX"])
def test_content_wins_over_a_wrong_name(read, true_name, name):
    make, last = SPECIMENS[true_name]
    assert_all_in_order(read(name, make()), last)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize("name", ["prices.csv", "script.unheard-of"])
def test_text_reads_the_same_in_any_encoding(read, name, encoding):
    document = read(name, "café;€5\r\nnaïve;6\r\n".encode(encoding))
    assert (document.text, document.warnings) == ("café;€5\nnaïve;6", [])


def test_base64_in_markdown_becomes_a_picture(read):
    document = read("a.md", b"![Sales](data:image/png;base64," + b64encode(image()) + b")", pictures=True)
    assert document.text == "![Sales]([Picture 1])"
    assert len(document.pictures) == 1


def test_a_web_page_keeps_its_structure(read):
    text = read("a.html", page()).text
    assert "# w02\nw03\nw04\n3. w05\n  - w06\n4. w07\nw08\n| w09 | |\n| w10 | w11 |\n" in text
    assert "\n  w21\n" in text


def test_unclosed_tags_do_not_cut_a_web_page_short(read):
    assert read("a.html", b"<div><font>" * 3000 + b"end").text == "end"


def test_a_web_page_is_read_in_its_declared_encoding(read):
    assert read("a.html", '<meta charset="shift_jis"><p>報告書'.encode("shift_jis")).text == "報告書"


@pytest.mark.parametrize(("data", "text"), [(b"<table><tr><td>a<td>1</table>", "| a | 1 |"), (b"a\t1", "a\t1")])
def test_an_export_that_only_poses_as_xls_is_read(read, data, text):
    assert read("export.xls", data).text == text


def test_notebook_output_is_labelled_and_follows_its_cell(read):
    assert "## Cell 2 (code)\nw02\n\n[Output]\nw03" in read("a.ipynb", notebook()).text


def test_importing_the_package_loads_no_format_library():
    heavy = "{'lxml', 'openpyxl', 'PIL', 'pypdfium2'}"
    code = f"import sys, collab_utils.documents; print({heavy} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout.strip() == b"set()"


def test_a_stray_control_character_does_not_make_text_binary(read):
    assert read("a.txt", b"Pay\0 45").text == "Pay 45"
