"""Word, Excel and PowerPoint, beyond the planted words."""

from datetime import date, datetime, timedelta
from io import BytesIO

import docx
import pptx
import pytest
from documents.specimens import (
    AUTHOR,
    NAMESPACES,
    deck,
    edited,
    image,
    run,
    saved,
    with_part,
    word_of,
    workbook,
    workbook_of,
)

SHEET, SLIDE = "xl/worksheets/sheet1.xml", "ppt/slides/slide1.xml"


def test_tracked_changes_are_accepted(read):
    deleted_row = f"<w:tr><w:trPr><w:del/></w:trPr><w:tc><w:p>{run('Old')}</w:p></w:tc></w:tr>"
    document = read(
        "a.docx",
        word_of(
            f"<w:p><w:pPr><w:rPr><w:del/></w:rPr></w:pPr>{run('Pay ')}</w:p>"
            f"<w:p><w:del><w:r><w:delText>30</w:delText></w:r></w:del><w:ins>{run('45')}</w:ins></w:p>"
            f"<w:tbl>{deleted_row}</w:tbl>"
        ),
    )
    assert document.text == "Pay 45"
    assert document.warnings == ["a.docx: tracked changes are shown as accepted, so deleted text is left out."]


def test_a_table_stands_between_its_paragraphs(read):
    document = docx.Document()
    document.add_heading("Before")
    cells = document.add_table(1, 3).rows[0].cells
    cells[0].text, cells[2].text = "a\nb", "c"
    document.add_paragraph("After", style="List Bullet")
    assert read("a.docx", saved(document)).text == "# Before\n\n| a / b |  | c |\n\n- After"


def test_list_numbers_count_as_word_shows_them(read):
    levels = "".join(
        f'<w:lvl w:ilvl="{depth}"><w:numFmt w:val="{style}"/><w:lvlText w:val="{text}"/></w:lvl>'
        for depth, (style, text) in enumerate([("upperRoman", "%1."), ("lowerLetter", "%1(%2)")])
    )
    scheme = '<w:abstractNumId w:val="90"/>'
    lists = (
        f'<w:abstractNum w:abstractNumId="90">{levels}</w:abstractNum><w:num w:numId="90">{scheme}</w:num>'
        f'<w:num w:numId="91">{scheme}<w:lvlOverride w:ilvl="0"><w:startOverride w:val="9"/></w:lvlOverride></w:num>'
    )
    items = "".join(
        f'<w:p><w:pPr><w:numPr><w:ilvl w:val="{depth}"/><w:numId w:val="{list_id}"/></w:numPr></w:pPr>{run("x")}</w:p>'
        for list_id, depth in [(90, 0), (90, 1), (90, 1), (90, 0), (90, 1), (91, 0), (91, 0)]
    )
    data = edited(word_of(items), "word/numbering.xml", "</w:numbering>", f"{lists}</w:numbering>")
    assert read("a.docx", data).text.split()[::2] == ["I.", "I(a)", "I(b)", "II.", "II(a)", "IX.", "X."]


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("<m:oMath><m:f><m:num><m:t>1</m:t></m:num><m:den><m:t>2</m:t></m:den></m:f></m:oMath>", "$(1)/(2)$"),
        (run("10") + run("6", '<w:vertAlign w:val="superscript"/>'), "10^6"),
        (run("void", "<w:strike/>") + run("kept", '<w:strike w:val="0"/>'), "~~void~~kept"),
        ('<w:r><w:sym w:font="Wingdings" w:char="F0FC"/><w:tab/><w:t>done</w:t></w:r>', "✓\tdone"),
        ("<w:r><w:fldChar><w:ffData><w:checkBox><w:checked/></w:checkBox></w:ffData></w:fldChar></w:r>", "☒"),
        ('<w:r><w:pict><v:shape><v:textpath string="DRAFT"/></v:shape></w:pict></w:r>', "DRAFT"),
    ],
)
def test_meaning_that_is_not_in_the_letters_survives(read, markup, text):
    assert read("a.docx", word_of(f"<w:p>{markup}</w:p>")).text == text


def test_smartart_is_read(read):
    data = word_of('<w:p><w:r><w:drawing><a:relIds r:dm="diagramData"/></w:drawing></w:r></w:p>')
    boxes = "".join(f"<pt><t><a:p><a:r><a:t>{text}</a:t></a:r></a:p></t></pt>" for text in ("Plan", "Do"))
    data = with_part(data, "word/document.xml", "diagramData", f"<model {NAMESPACES}><ptLst>{boxes}</ptLst></model>")
    assert read("a.docx", data).text == "[Diagram]\n- Plan\n- Do"


def test_a_document_that_is_only_a_picture_needs_a_judge_that_sees(read):
    document = docx.Document()
    document.add_picture(BytesIO(image()))
    assert read("a.docx", saved(document)).status == "unreadable"
    seen = read("a.docx", saved(document), pictures=True)
    assert seen.status == "ok"
    assert seen.warnings == ["a.docx: the layout is left out; installing LibreOffice would add a picture of each page."]


def test_a_formula_without_a_stored_value_is_shown_with_a_warning(read):
    document = read("a.xlsx", saved(workbook_of([2], [3], ["=SUM(A1:A2)"])))
    assert document.text == "## Sheet Sheet\n\nA1: 2\nA2: 3\nA3: (no stored value) [=SUM(A1:A2)]"
    assert document.warnings == [
        "a.xlsx: 1 formula has no stored value; installing LibreOffice would compute the values."
    ]


def test_a_formula_that_was_filled_down_is_shown_in_each_cell(read):
    rows = (
        '<row><c><f t="shared" si="0" ref="A1:A2">B1*$C$1</f><v>4</v></c></row>'
        '<row><c><f t="shared" si="0"/><v>6</v></c></row>'
    )
    document = read("a.xlsx", edited(saved(workbook_of([1])), SHEET, "<row.*</row>", rows))
    assert document.text.endswith("A1: 4 [=B1*$C$1]\nA2: 6 [=B2*$C$1]")
    assert document.warnings == []


def test_placeholder_zeros_do_not_pass_for_results(read):
    data = edited(saved(workbook_of([2, "=A1*2"])), SHEET, "<v ?/>|<v></v>", "<v>0</v>")
    assert "(no stored value) [=A1*2]" in read("a.xlsx", data).text
    calculated = edited(data, "xl/workbook.xml", 'fullCalcOnLoad="1"', "")
    assert "B1: 0 [=A1*2]" in read("a.xlsx", calculated).text


@pytest.mark.parametrize(
    ("stored", "code", "shown"),
    [
        (0.1 + 0.2, "General", "0.3"),
        (0.125, "0.0%", "12.5%"),
        (2.5, "0", "3"),
        (1234.5, '"$"#,##0.00', "$1,234.50"),
        (-1234.5, '_("$"* #,##0_);_("$"* \\(#,##0\\);_("$"* "-"??_);_(@_)', "$(1,235)"),
        (-5, "0;[Red]0", "-5"),
        (9.9, "#,##0.00\\ [$€-407]", "9.90 €"),
        (2_500_000, '0.0,,"M"', "2.5M"),
        (7, "000", "007"),
        (0.75, "# ?/?", "0.75"),
        (1500, "0.0E+00", "1500"),
        (True, "General", "TRUE"),
        (date(2024, 1, 31), "d-mmm-yy", "2024-01-31"),
        (datetime(2024, 1, 31, 9, 30), "m/d/yy h:mm", "2024-01-31 09:30:00"),
        (timedelta(hours=30), "[h]:mm", "30:00:00"),
    ],
)
def test_a_number_is_shown_in_its_format(read, stored, code, shown):
    book = workbook_of([stored])
    book.active["A1"].number_format = code
    assert read("a.xlsx", saved(book)).text.endswith(f"A1: {shown}")


def test_a_gap_in_a_row_is_followed_by_an_address(read):
    assert read("a.xlsx", saved(workbook_of(["a", "b", None, "d"]))).text.endswith("A1: a | b | D1: d")


def test_a_chart_in_a_workbook_names_its_cells(read):
    assert "[Chart: bar] w12\nAxis: w13\nSeries 'Plan'!B1: values 'Plan'!$B$2" in read("a.xlsx", workbook()).text


def test_a_threaded_comment_replaces_its_copy_for_old_versions(read):
    thread = '<all><threadedComment ref="A1"><text>Why?</text></threadedComment></all>'
    text = read("a.xlsx", with_part(workbook(), SHEET, "threadedComment", thread)).text
    assert "[Comment on A1] Why?" in text
    assert "w06" not in text


def test_speaker_notes_are_labelled_under_their_own_slide(read):
    text = read("a.pptx", deck()).text
    assert text.count("[Speaker notes]") == 1
    assert text.index("## Slide 2") < text.index("[Speaker notes] w14") < text.index("## Slide 3 (hidden)")


def test_a_chart_on_a_slide_gives_its_data_with_gaps_marked(read):
    assert "Series w11: values (1 blank), 2.5\nSeries w12: values 3, 4" in read("a.pptx", deck()).text


def test_slide_comments_come_without_their_author(read):
    def body(text):
        return f"<txBody><a:p><a:r><a:t>{text}</a:t></a:r></a:p></txBody>"

    comments = (
        f'<cmLst {NAMESPACES}><cm authorId="{AUTHOR}"><text>Old</text></cm>'
        f"<cm><replyLst><reply>{body('Answer')}</reply></replyLst>{body('Question')}</cm></cmLst>"
    )
    text = read("a.pptx", with_part(deck(), SLIDE, "comments", comments)).text
    assert "[Comment] Old\n\n[Comment] Question\n\n[Comment] Answer\n\n## Slide 2" in text


def test_fixed_text_of_the_template_appears_once(read):
    box = "<p:sp><p:txBody><a:p><a:r><a:t>Confidential</a:t></a:r></a:p></p:txBody></p:sp></p:spTree>"
    text = read("a.pptx", edited(deck(), "ppt/slideMasters/slideMaster1.xml", "</p:spTree>", box)).text
    assert text.count("Confidential") == 1
    assert "Click to" not in text


def test_blank_office_files_are_empty(read):
    presentation = pptx.Presentation()
    presentation.slides.add_slide(presentation.slide_layouts[0])
    blanks = {"a.docx": docx.Document(), "a.xlsx": workbook_of(), "a.pptx": presentation}
    assert [read(name, saved(blank)).status for name, blank in blanks.items()] == ["empty"] * 3


def test_a_signed_note_loses_the_name_even_if_the_file_lists_no_author(read):
    text = read("a.xlsx", edited(workbook(), "xl/comments/comment1.xml", f"<author>{AUTHOR}", "<author>")).text
    assert "[Comment on A1] w06" in text
