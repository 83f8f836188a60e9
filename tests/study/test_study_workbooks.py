"""A sheet reads the same whether it is saved as .xlsx, .xls or .ods."""

import datetime
import zipfile

import openpyxl
import pytest
import xlwt

from collab_utils import InputError, load_study
from collab_utils.study.tables import read_table

NAMESPACES = " ".join(
    f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ("office", "style", "table", "text")
)
HIDDEN = '<style:style style:name="hidden"><style:table-properties table:display="false"/></style:style>'
COVERED = "<table:covered-table-cell/>"


def cell(shown, attributes='office:value-type="string"'):
    return f"<table:table-cell {attributes}><text:p>{shown}</text:p></table:table-cell>"


def number(value, shown=None, kind="float", more=""):
    return cell(shown or value, f'office:value-type="{kind}" office:value="{value}" {more}')


def blanks(count):
    return f'<table:table-cell table:number-columns-repeated="{count}"/>'


def row(*cells, repeats=1):
    return f'<table:table-row table:number-rows-repeated="{repeats}">{"".join(cells)}</table:table-row>'


def sheet(*rows, name="Data", style="shown"):
    return f'<table:table table:name="{name}" table:style-name="{style}">{"".join(rows)}</table:table>'


def save_ods(path, *sheets):
    styles = f"<office:automatic-styles>{HIDDEN}</office:automatic-styles>"
    body = f"<office:body><office:spreadsheet>{''.join(sheets)}</office:spreadsheet></office:body>"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr(
            "content.xml", f"<office:document-content {NAMESPACES}>{styles}{body}</office:document-content>"
        )
    return path


def texts(path):
    return read_table(path).cells.fillna("").to_numpy().tolist()


HEADER = row(cell("Person"), cell("Agent"), cell("Score"))


@pytest.mark.parametrize(
    ("value", "number_format", "in_ods", "expected"),
    [
        (0.83, "0%", number(0.83, "83%", "percentage"), "83%"),
        (0.835, "0%", number(0.835, "84 %", "percentage"), "83.5%"),
        (0.83, "0.0%", number(0.83, "83,0%"), "83%"),
        (83, '0"%"', number(83, "83%"), "83"),
        (7, "000", number(7, "007"), "007"),
        (7.25, "0.0", number(7.25, "7,3"), "7.25"),
        (1234, '"$"#,##0', number(1234, "$1,234", "currency"), "1234"),
        (1.0625, "[h]:mm:ss", cell("25:30", 'office:value-type="time" office:time-value="PT25H30M00S"'), "25:30:00"),
        (
            datetime.datetime(2026, 3, 2, 9, 30),
            "dd/mm/yy hh:mm",
            cell("02/03/26 09:30", 'office:value-type="date" office:date-value="2026-03-02T09:30:00"'),
            "2026-03-02 09:30:00",
        ),
        (True, "General", cell("WAHR", 'office:value-type="boolean" office:boolean-value="true"'), "True"),
        (False, "General", number(0, "FALSE"), "False"),
        ("a  b\nc", "General", cell("a <text:s/><text:span>b</text:span></text:p><text:p>c"), "a  b\nc"),
    ],
)
def test_a_cell_reads_the_same_in_every_workbook(tmp_path, value, number_format, in_ods, expected):
    new = openpyxl.Workbook()
    new.active["A1"] = "x"
    new.active["A2"] = value
    new.active["A2"].number_format = number_format
    new.save(tmp_path / "t.xlsx")

    old = xlwt.Workbook()
    old.add_sheet("Data").write(0, 0, "x")
    old.get_sheet(0).write(1, 0, value, xlwt.easyxf(num_format_str=number_format))
    old.save(tmp_path / "t.xls")

    save_ods(tmp_path / "t.ods", sheet(row(cell("x")), row(in_ods)))

    assert [texts(tmp_path / name) for name in ("t.xlsx", "t.xls", "t.ods")] == [[[expected]]] * 3


def test_percentages_in_a_workbook_and_in_text_are_on_one_scale(tmp_path):
    header = row(*map(cell, ["human_id", "agent_id", "task_id", "score"]))
    session = row(cell("Ann"), cell("a"), cell("memo"), number(0.83, "83%", "percentage"))
    save_ods(tmp_path / "sessions.ods", sheet(header, session))
    (tmp_path / "solo.csv").write_text("agent_id,task_id,score\na,memo,60%\n", encoding="utf-8")
    study = load_study(tmp_path)
    assert (study.sessions["score"].tolist(), study.solo["score"].tolist()) == ([83], [60])


def test_a_merged_cell_holds_for_all_its_cells_in_ods(tmp_path):
    title = row(cell("Pilot", 'table:number-columns-spanned="3"'), COVERED, COVERED)
    stale = "<table:covered-table-cell><text:p>typed before the merge</text:p></table:covered-table-cell>"
    rows = [
        row(cell("Ann", 'table:number-rows-spanned="3"'), cell("a"), number(80)),
        row(stale, cell("b"), number(70), repeats=2),
        row(cell("Bob", 'table:number-columns-spanned="2"'), COVERED, number(60)),
    ]
    path = save_ods(tmp_path / "t.ods", sheet(title, HEADER, *rows))
    assert texts(path) == [["Ann", "a", "80"], ["Ann", "b", "70"], ["Ann", "b", "70"], ["Bob", "Bob", "60"]]


def test_a_merged_cell_holds_for_all_its_cells_in_xls_and_a_hidden_sheet_is_passed_over(tmp_path):
    book = xlwt.Workbook()
    for name in ("Old", "Data"):
        page = book.add_sheet(name)
        page.write_merge(1, 2, 0, 0, "Ann")
        page.write(0, 0, "Person")
        for index, (agent, score) in enumerate([("Agent", "Score"), ("a", 80), ("b", 70)]):
            page.write(index, 1, agent)
            page.write(index, 2, score)
    book.get_sheet(0).visibility = 1
    book.save(tmp_path / "t.xls")
    assert texts(tmp_path / "t.xls") == [["Ann", "a", "80"], ["Ann", "b", "70"]]


def test_hidden_sheets_comments_and_runs_of_blanks_are_no_part_of_an_ods_table(tmp_path):
    comment = "<office:annotation><text:p>late</text:p></office:annotation>"
    ann = f"<table:table-cell>{comment}<text:p>Ann</text:p></table:table-cell>"
    gap = row(blanks(16_384), repeats=3)
    rest = row(blanks(16_384), repeats=10**9)
    data = sheet(HEADER, gap, row(ann, cell("a"), number(80), blanks(10**9)), rest)
    hidden = sheet(HEADER, row(cell("Bob"), cell("a"), number(1)), name="Old", style="hidden")
    cells = read_table(save_ods(tmp_path / "t.ods", hidden, sheet(name="Empty"), data)).cells
    assert cells.to_dict("index") == {5: {"Person": "Ann", "Agent": "a", "Score": "80"}}


def test_an_uncalculated_formula_in_ods_is_no_blank(tmp_path):
    formula = '<table:table-cell table:formula="of:=40+2"/>'
    path = save_ods(tmp_path / "t.ods", sheet(HEADER, row(cell("Ann"), cell("a"), formula)))
    assert texts(path) == [["Ann", "a", "=40+2"]]


@pytest.mark.parametrize(
    ("too_much", "limit"),
    [
        (row(number(1), repeats=10**9), "5,000,000 rows"),
        (row(number(1, more='table:number-columns-repeated="1000000000"')), "5,000 columns"),
        (row(blanks(10**9), number(1)), "5,000 columns"),
        (row(number(1), number(1, more='table:number-columns-spanned="1000000000"')), "5,000 columns"),
        pytest.param(row(*["<table:table-cell/>"] * 20_000), "5,000 columns", id="no end of cells"),
        (row(number(1, more='table:number-columns-repeated="4000"'), repeats=10**6), "50,000,000 cells"),
    ],
)
def test_repeats_in_ods_count_towards_the_limits(tmp_path, too_much, limit):
    with pytest.raises(InputError, match=limit):
        read_table(save_ods(tmp_path / "t.ods", sheet(HEADER, too_much)))


def test_an_ods_file_that_is_cut_short_is_refused_and_not_read_in_part(tmp_path):
    whole = sheet(HEADER, row(cell("Ann"), cell("a"), number(80)), row(cell("Bob"), cell("a"), number(70)))
    with pytest.raises(InputError):
        read_table(save_ods(tmp_path / "t.ods", whole[:-60]))
