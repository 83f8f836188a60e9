"""Signs, formulas and number formats keep the meaning that they have on the screen."""

import pptx
import pytest
from documents.specimens import edited, run, saved, word_of, workbook_of
from openpyxl.styles import Font

HALF = "<m:f><m:num><m:t>a</m:t></m:num><m:den><m:t>b</m:t></m:den></m:f>"


def power(base):
    return f"<m:sSup><m:e>{base}</m:e><m:sup><m:t>3</m:t></m:sup></m:sSup>"


@pytest.mark.parametrize(
    ("char", "font", "mark"), [("☒", "", "☒"), ("\uf0a8", "Wingdings", "☐"), ("\uf0b7", "Symbol", "-"), ("o", "", "-")]
)
def test_a_bullet_that_is_a_box_stays_one(read, char, font, mark):
    level = f'<w:numFmt w:val="bullet"/><w:lvlText w:val="{char}"/><w:rPr><w:rFonts w:ascii="{font}"/></w:rPr>'
    lists = f'<w:abstractNum w:abstractNumId="90"><w:lvl w:ilvl="0">{level}</w:lvl></w:abstractNum>'
    lists += '<w:num w:numId="90"><w:abstractNumId w:val="90"/></w:num></w:numbering>'
    item = word_of(f'<w:p><w:pPr><w:numPr><w:numId w:val="90"/></w:numPr></w:pPr>{run("Sweep")}</w:p>')
    assert read("a.docx", edited(item, "word/numbering.xml", "</w:numbering>", lists)).text == f"{mark} Sweep"


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        (run("5 ") + run("m", '<w:rFonts w:ascii="Symbol"/>') + run("g"), "5 μg"),
        ('<w:r><w:sym w:font="Symbol" w:char="F0B3"/></w:r>' + run("2"), "≥2"),
        (run("P", '<w:rFonts w:ascii="Wingdings 2"/>') + run("Z", '<w:rFonts w:ascii="Wingdings"/>'), "✓[symbol]"),
        (f"<m:oMath>{power(HALF)}</m:oMath>", "$((a)/(b))^(3)$"),
        (f"<m:oMath>{power(power('<m:t>x</m:t>'))}</m:oMath>", "$(x^(3))^(3)$"),
        (f"<m:oMath>{power('<m:d><m:e><m:t>x+1</m:t></m:e></m:d>')}</m:oMath>", "$(x+1)^(3)$"),
        ("<m:oMath><m:rad><m:deg><m:t>3</m:t></m:deg><m:e><m:t>x</m:t></m:e></m:rad></m:oMath>", "$(x)^(1/(3))$"),
    ],
)
def test_a_sign_or_a_formula_in_a_document(read, markup, text):
    assert read("a.docx", word_of(f"<w:p>{markup}</w:p>")).text == text


def test_signs_in_a_slide(read):
    deck = pptx.Presentation()
    deck.slides.add_slide(deck.slide_layouts[5]).shapes.title.text = "x"
    paragraph = '<a:p><a:pPr><a:buFont typeface="Wingdings"/><a:buChar char="þ"/></a:pPr>'
    paragraph += '<a:r><a:rPr><a:sym typeface="Wingdings"/></a:rPr><a:t>Cost \uf0ea</a:t></a:r></a:p>'
    data = edited(saved(deck), "ppt/slides/slide1.xml", "<a:p>.*?</a:p>", paragraph)
    assert read("a.pptx", data).text == "## Slide 1\n\n☒ Cost ↓"


def test_signs_and_padding_zeros_in_a_sheet(read):
    book = workbook_of(["ü", 7, 7, 1.5, 1234567])
    tick, *numbers = book.active[1]
    tick.font = Font(name="Wingdings")
    for cell, code in zip(numbers, [r"\4\.0#", "0,000", "0.#0", "#,##0"], strict=True):
        cell.number_format = code
    assert read("a.xlsx", saved(book)).text.endswith("A1: ✓ | 4.07 | 0,007 | 1.50 | 1,234,567")
