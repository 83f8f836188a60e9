import io
import zipfile

import openpyxl
import pandas as pd
import pyarrow.parquet as pq
import pytest
from openpyxl.comments import Comment

from collab_utils import load_study
from collab_utils._commands.row_removal import erase

ANN, BOB = ('{"human_id": "ann", "agent_id": "a", "score": 1.50}', '{"human_id": "bob", "agent_id": "a", "score": 2}')
CSV = 'Pilot\r\n\r\nhuman_id;agent_id;score;note\r\n<ANN;a;1,5;"two\r\nlines"\r\n>bob;"a";2;café\n<ann;a;3;>'
LAYOUTS = {  # what lies between < and > is Ann's
    "windows.csv": (CSV, "cp1252"),
    "wide.csv": ("\ufeffPerson\ta\tb\n<ann\t1\t2\n>bob\t3\t4\n<ann2\t\t\n>", "utf-16-be"),
    "lines.jsonl": (f"\n<{ANN}\r\n>{BOB}\n", "utf-8"),
    "wrapped.json": (f'{{"n": [1, 2], "rows": [\n  <{ANN},\n  >{BOB}<,\n  {ANN}>\n]}}\n', "utf-8"),
    "columns.json": ('{"human_id": ["bob"<, "ann">], "agent_id": ["a"<, "a">], "score": [1<, 2>]}', "utf-8"),
}


def without_ann(source):
    rows = source.rows.index[source.rows["human_id"].str.lower().str.startswith("ann")]
    return erase(source.path, set(rows), source.sheet)


@pytest.mark.parametrize("name", LAYOUTS)
def test_every_other_byte_of_a_text_file_stays(lone, name):
    text, encoding = LAYOUTS[name]
    study = lone(text.replace("<", "").replace(">", "").encode(encoding), name)
    rest = "".join(part.partition("<")[0] for part in text.split(">"))
    assert without_ann(study.sources[name]) == rest.encode(encoding)


def test_dropped_rows_have_their_owners(folder):
    files = {
        "surveys/pre.csv": "human_id,trust\np01,1\nP01,2\nP77,3\n",
        "grades.csv": "session_id,grader_id,score\nS2,g,50\n",
        "truth.csv": "kind,id,skill\nagent,a,1\nhuman,p02,2\n",
    }
    sources = load_study(folder(files)).sources
    assert sources["surveys/pre.csv"].rows["human_id"].to_dict() == {2: "P01", 3: "P01", 4: "P77"}
    assert sources["grades.csv"].rows["session_id"].to_dict() == {2: "s2"}
    assert sources["truth.csv"].rows["human_id"].dropna().to_dict() == {3: "P02"}


def test_no_part_of_a_workbook_keeps_an_erased_row(lone):
    book = openpyxl.Workbook()
    sheet = book.active
    for row in [["Person", "Tool", "Score", "Twice"], ["ann-x", "a", 10, "=2*C2"], ["bob", "a", 20, "=2*C3"]]:
        sheet.append(row)
    sheet["A2"].hyperlink, sheet["A2"].comment = "mailto:ann-x@example.org", Comment("ann-x was late", "Lee")
    book.create_sheet("Notes").append(["Keep me"])
    book.save(saved := io.BytesIO())

    erased = without_ann(lone(saved.getvalue(), "t.xlsx").sources["t.xlsx"])

    archive = zipfile.ZipFile(io.BytesIO(erased))
    assert not any(b"ann-x" in archive.read(part) for part in archive.namelist())
    book = openpyxl.load_workbook(io.BytesIO(erased))
    assert list(book.active.values)[1:] == [(None,) * 4, ("bob", "a", 20, "=2*C3")]
    assert book["Notes"]["A1"].value == "Keep me"


def test_a_formula_filled_down_from_an_erased_row_keeps_working_and_keeps_its_result(lone):
    book = openpyxl.Workbook()
    for row in [["Person", "Tool", "Half", "Score"], ["ann", "a", 10, "=2*C2"], ["bob", "a", 20, "=2*C3"]]:
        book.active.append(row)
    book.save(saved := io.BytesIO())
    chain = 'Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/calcChain"'
    as_excel_saves = {
        "<f>2*C2</f><v></v>": '<f t="shared" ref="D2:D3" si="0">2*C2</f><v>20</v>',
        "<f>2*C3</f><v></v>": '<f t="shared" si="0"/><v>40</v>',
        "</Relationships>": f'<Relationship Id="c" {chain} Target="calcChain.xml"/></Relationships>',
    }
    with zipfile.ZipFile(saved) as plain, zipfile.ZipFile(excel := io.BytesIO(), "w") as archive:
        archive.writestr("xl/calcChain.xml", '<calcChain><c r="D2"/><c r="D3"/></calcChain>')
        for part in plain.namelist():
            text = plain.read(part).decode().replace("<v/>", "<v></v>").replace("<v />", "<v></v>")
            for old, new in as_excel_saves.items() if part.startswith("xl/") else []:
                text = text.replace(old, new)
            archive.writestr(part, text)

    erased = without_ann(lone(excel.getvalue(), "t.xlsx").sources["t.xlsx"])

    assert lone(erased, "t.xlsx").sessions[["human_id", "score"]].to_numpy().tolist() == [["bob", 40]]
    assert openpyxl.load_workbook(io.BytesIO(erased)).active["D3"].value == "=2*C3"
    assert b"calcChain" not in erased


def test_parquet_keeps_its_types_and_forgets_the_category(lone):
    table = pd.DataFrame({"human_id": pd.Categorical(["ann-x", "bob"]), "agent_id": "a", "score": [10, 20]})
    before = table.to_parquet(compression=None)
    erased = without_ann(lone(before, "t.parquet").sources["t.parquet"])
    assert b"ann-x" in before and b"ann-x" not in erased
    assert pq.read_table(io.BytesIO(erased)).to_pylist() == [{"human_id": "bob", "agent_id": "a", "score": 20}]
    assert pq.read_schema(io.BytesIO(erased)) == pq.read_schema(io.BytesIO(before))
