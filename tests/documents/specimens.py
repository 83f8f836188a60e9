"""Small files with a word planted in every place that can hold one: w01, w02 and so on, in reading order.

Words that must not reach a judge are "unseen" and the author's name.
"""

import json
import re
from base64 import b64encode
from functools import cache
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import docx
import openpyxl
import pptx
from docx.oxml import parse_xml
from openpyxl.chart import BarChart, Reference
from openpyxl.comments import Comment
from openpyxl.workbook.defined_name import DefinedName
from openpyxl.worksheet.datavalidation import DataValidation
from PIL import Image
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE

AUTHOR = "Ada Quill"
OFFICE = "http://schemas.openxmlformats.org"
NAMESPACES = (
    f'xmlns:w="{OFFICE}/wordprocessingml/2006/main" xmlns:r="{OFFICE}/officeDocument/2006/relationships" '
    f'xmlns:m="{OFFICE}/officeDocument/2006/math" xmlns:mc="{OFFICE}/markup-compatibility/2006" '
    f'xmlns:a="{OFFICE}/drawingml/2006/main" xmlns:v="urn:schemas-microsoft-com:vml"'
)


def planted(text):
    return [int(number) for number in re.findall(r"w(\d\d)", text)]


def assert_all_in_order(document, last):
    assert document.status == "ok"
    assert planted(document.text) == list(range(1, last + 1))
    assert "unseen" not in document.text
    assert AUTHOR not in document.text


def saved(thing):
    thing.save(buffer := BytesIO())
    return buffer.getvalue()


def image(colour="red", size=(30, 20), kind="PNG", mode="RGB", **options):
    Image.new(mode, size, colour).save(buffer := BytesIO(), kind, **options)
    return buffer.getvalue()


def zipped(members):
    with ZipFile(buffer := BytesIO(), "w") as archive:
        for name, data in members.items():
            archive.writestr(ZipInfo(name) if isinstance(name, str) else name, data, ZIP_DEFLATED)
    return buffer.getvalue()


def unzipped(data):
    with ZipFile(BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def edited(data, name, old, new):
    parts = unzipped(data)
    parts[name], count = re.subn(old.encode(), new.encode(), parts[name], count=1, flags=re.DOTALL)
    assert count == 1
    return zipped(parts)


def with_part(data, owner, kind, content):
    """Add a part of a kind that the writing libraries cannot make. Its link's id is `kind`."""
    folder, _, name = owner.rpartition("/")
    listing = f"{folder}/_rels/{name}.rels"
    link = f'<Relationship Id="{kind}" Type="{OFFICE}/officeDocument/2006/relationships/{kind}" Target="{kind}.xml"/>'
    data = edited(data, listing, "</Relationships>", f"{link}</Relationships>")
    return zipped(unzipped(data) | {f"{folder}/{kind}.xml": content})


def run(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def add_xml(document, markup):
    for node in parse_xml(f"<w:body {NAMESPACES}>{markup}</w:body>"):
        document.element.body.sectPr.addprevious(node)


def word_of(markup):
    add_xml(document := docx.Document(), markup)
    return saved(document)


@cache
def word():
    document = docx.Document()
    document.core_properties.author = AUTHOR
    document.sections[0].header.paragraphs[0].text = "w01"
    document.add_heading("w02", level=2)
    document.add_comment(document.add_paragraph("w03").runs, text="w04", author=AUTHOR)
    table = document.add_table(2, 2)
    table.cell(0, 0).merge(table.cell(0, 1)).text = "w05"
    table.cell(1, 0).add_table(1, 1).cell(0, 0).text = "w06"
    table.cell(1, 1).text = "w07"
    document.add_paragraph("w08", style="List Number")
    link = document.part.relate_to(
        "https://example.org/w10", f"{OFFICE}/officeDocument/2006/relationships/hyperlink", is_external=True
    )
    box = f"<w:txbxContent><w:p>{run('w13')}</w:p></w:txbxContent>"
    box = f"<w:pict><v:shape><v:textbox>{box}</v:textbox></v:shape></w:pict>"
    add_xml(
        document,
        f"""<w:p><w:hyperlink r:id="{link}">{run("w09")}</w:hyperlink></w:p>
        <w:sdt><w:sdtContent><w:p>{run("w11")}</w:p></w:sdtContent></w:sdt>
        <w:p><w:del w:id="1" w:author="{AUTHOR}"><w:r><w:delText>unseen</w:delText></w:r></w:del>
        <w:moveFrom w:id="2" w:author="{AUTHOR}">{run("unseen")}</w:moveFrom>{run("unseen", "<w:vanish/>")}
        <w:ins w:id="3" w:author="{AUTHOR}">{run("w12")}</w:ins></w:p>
        <w:p><w:r><mc:AlternateContent><mc:Choice Requires="v">{box}</mc:Choice>
        <mc:Fallback>{box}</mc:Fallback></mc:AlternateContent></w:r></w:p>
        <w:p><w:fldSimple w:instr="REF unseen">{run("w14")}</w:fldSimple><w:smartTag>{run("w15")}</w:smartTag>
        <w:r><w:footnoteReference w:id="2"/></w:r><w:r><w:endnoteReference w:id="2"/></w:r></w:p>
        <w:p><m:oMath><m:r><m:t>w18</m:t></m:r></m:oMath></w:p>""",
    )
    document.add_picture(BytesIO(image()))._inline.docPr.set("descr", "w19")
    document.sections[0].footer.paragraphs[0].text = "w20"
    later = document.add_section()
    later.footer.is_linked_to_previous = False
    later.footer.paragraphs[0].text = "w20"
    data = saved(document)
    for kind, text in (("footnote", "w16"), ("endnote", "w17")):
        notes = f'<w:{kind}s {NAMESPACES}><w:{kind} w:id="2"><w:p>{run(text)}</w:p></w:{kind}></w:{kind}s>'
        data = with_part(data, "word/document.xml", f"{kind}s", notes)
    return data


def workbook_of(*rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return book


@cache
def workbook():
    book = workbook_of(["w01", "w02"], ["w03", 3], [None, None, '=LEN("w04")'])
    book.properties.creator = AUTHOR
    sheet = book.active
    sheet.title = "Plan"
    sheet["A5"] = "w05"
    sheet.merge_cells("A5:C6")
    sheet["A1"].comment = Comment(f"{AUTHOR}:\nw06", AUTHOR)
    sheet["A2"].hyperlink = "https://example.org/w07"
    sheet.add_data_validation(DataValidation("list", formula1='"w08,no"', prompt="w09", sqref="D1"))
    sheet.oddHeader.center.text, sheet.oddFooter.left.text = "w10", "w11"
    chart = BarChart()
    chart.title, chart.y_axis.title = "w12", "w13"
    chart.add_data(Reference(sheet, min_col=2, min_row=1, max_row=2), titles_from_data=True)
    sheet.add_chart(chart, "F1")
    sheet.add_image(openpyxl.drawing.image.Image(BytesIO(image())), "F20")
    hidden = book.create_sheet("w14")
    hidden.sheet_state = "hidden"
    hidden["XFD1048576"] = "w15"
    book.defined_names["w16_rate"] = DefinedName("w16_rate", attr_text="Plan!$B$2")
    return saved(book)


@cache
def deck():
    slides = (presentation := pptx.Presentation()).slides
    presentation.core_properties.author = AUTHOR
    place = (0, 0, 3_000_000, 2_000_000)
    first = slides.add_slide(presentation.slide_layouts[1])
    first.shapes.title.text, first.placeholders[1].text = "w01", "w02\vw03"
    first.shapes.add_group_shape().shapes.add_group_shape().shapes.add_textbox(*place).text = "w04"
    table = first.shapes.add_table(1, 2, *place).table
    table.cell(0, 0).text, table.cell(0, 1).text = "w05", "w06"
    second = slides.add_slide(presentation.slide_layouts[6])
    numbers = CategoryChartData()
    numbers.categories = ["w09", "w10"]
    numbers.add_series("w11", [None, 2.5])
    numbers.add_series("w12", [3, 4])
    chart = second.shapes.add_chart(XL_CHART_TYPE.COLUMN_CLUSTERED, *place, numbers).chart
    chart.chart_title.text_frame.text, chart.value_axis.axis_title.text_frame.text = "w07", "w08"
    second.shapes.add_picture(BytesIO(image()), 0, 0)._element.nvPicPr.cNvPr.set("descr", "w13")
    second.notes_slide.notes_text_frame.text = "w14"
    third = slides.add_slide(presentation.slide_layouts[5])
    third.shapes.title.text = "w15"
    third._element.set("show", "0")
    return saved(presentation)


WRITING, SCAN = "BT /F1 12 Tf 20 100 Td ({}) Tj ET", "q 200 0 0 200 0 0 cm BI /W 2 /H 1 /BPC 8 /CS /G ID az EI Q"


def pdf(*pages, annotations="", catalog="", trailer=""):
    """Write a PDF from each page's drawing commands. The annotations go on every page."""
    kids = " ".join(f"{3 + 2 * index} 0 R" for index in range(len(pages)))
    font = "/Font << /F1 << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> >>"
    objects = [f"<< /Type /Catalog /Pages 2 0 R {catalog} >>", f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>"]
    for commands in pages:
        objects.append(
            f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 200 200] /Resources << {font} >> "
            f"/Contents {len(objects) + 2} 0 R /Annots [{annotations}] >>"
        )
        objects.append(f"<< /Length {len(commands)} >>\nstream\n{commands}\nendstream")
    text, table = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, body in enumerate(objects, start=1):
        table += f"{len(text):010} 00000 n \n"
        text += f"{number} 0 obj\n{body}\nendobj\n"
    end = f"trailer\n<< /Size {len(objects) + 1} /Root 1 0 R {trailer} >>\nstartxref\n{len(text)}\n%%EOF\n"
    return (text + table + end).encode()


def form():
    return pdf(
        WRITING.format("w01"),
        annotations=f"<< /Subtype /Text /Rect [0 0 9 9] /T ({AUTHOR}) /Contents (w02) >> "
        "<< /Subtype /Widget /FT /Tx /Rect [0 20 90 40] /T (w03) /V (w04) >> "
        "<< /Subtype /Link /Rect [0 50 9 59] /A << /S /URI /URI (https://example.org/w05) >> >>",
        catalog="/AcroForm << /Fields [] >>",
    )


def page():
    return f"""<!doctype html><title>w01</title><meta name="author" content="{AUTHOR}"><style>.unseen {{}}</style>
    <h1>w02</h1><!-- unseen --><p>w03<br>w<b>04</b><ol start=3><li>w05<ul><li>w06</ul><li><p>w07</ol>
    <table><caption>w08</caption><tr><th colspan=2>w09<tr><td><p>w10</p><td>w11</table>
    <a href="https://example.org/w13">w12</a><img alt=w14 src="data:image/png;base64,{b64encode(image()).decode()}">
    <input value=w15><input type=hidden value=unseen><select><option>w16</select><textarea>w17</textarea>
    <details><summary>w18</summary>w19</details><svg><text>w20</text></svg><pre>  w21</pre>
    <script>draw("w23")</script></body></html>w22""".encode()


def notebook():
    picture = b64encode(image()).decode()
    outputs = [
        {"output_type": "stream", "text": ["unseen\r", "w03\n"]},
        {"output_type": "execute_result", "data": {"text/plain": "w04", "text/html": ["<b>w04</b>"]}},
        {"output_type": "display_data", "data": {"image/png": picture, "text/plain": "<Figure>"}},
        {"output_type": "error", "ename": "w05", "evalue": "", "traceback": ["\x1b[31mw\x1b[0m05"]},
    ]
    cells = [
        {"cell_type": "markdown", "source": ["# w01"], "attachments": {"a": {"image/png": picture}}},
        {"cell_type": "code", "source": "w02", "outputs": outputs},
        {"cell_type": "raw", "source": "w06"},
    ]
    return json.dumps({"cells": cells, "metadata": {"authors": [{"name": AUTHOR}]}, "nbformat": 4}).encode()


SPECIMENS = {  # how to make each, and its last word
    "work.docx": (word, 20),
    "work.xlsx": (workbook, 16),
    "work.pptx": (deck, 15),
    "work.pdf": (form, 5),
    "work.html": (page, 23),
    "work.ipynb": (notebook, 6),
}
