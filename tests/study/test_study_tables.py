import datetime
import json

import openpyxl
import pandas as pd
import pytest
from studies import write

from collab_utils import InputError, load_study
from collab_utils.study.tables import read_table, write_csv
from collab_utils.study.tables.cells import Table
from collab_utils.study.tables.dates import possible_orders, read_dates

CLEAN = "human_id,agent_id,score\n007,Zoë,85.5\nNA,b,70\n"
EUROPEAN = "human_id;agent_id;score\r\n007;Zoë;85,5\r\nNA;b;70\r\n"
RECORDS = [{"human_id": "007", "agent_id": "Zoë", "score": 85.5}, {"score": 70, "agent_id": "b", "human_id": "NA"}]
SAME = {
    "windows.csv": EUROPEAN.encode("cp1252"),
    "unmarked.txt": CLEAN.replace(",", "\t").encode("utf-16-le"),
    "declared.CSV": "sep=;\n" + EUROPEAN,
    "titled.csv": "Pilot, March\nUser,ann\n\n" + CLEAN + ",,\nAverage,,77.75\n",
    "typed.csv": 'Participant ID , Tool, Grade (0-100),\n007, "Zoë", 85.5%,\n\n NA ,b,７０ %,\n',
    "joined.csv": "human_id,agent_id,score\n,,(%)\n007,Zoë,85.5\nhuman_id,agent_id,score\nNA,b,70\n",
    "pasted.txt": "```\n| Person | Agent | Score |\n|---|---|--:|\n| 007 | Zoë | 85.5 |\n| NA | b | 70 |\n```\n",
    "wide.csv": "Person,Zoë,b,Age,Notes\n007,85.5,,31,x\nNA,,70,45,\nMean,85.5,70,38,\n",
    "wrapped.json": {"version": 1, "rows": RECORDS},
    "columns.json": pd.DataFrame(RECORDS).to_json(),
}


def triples(study):
    return study.sessions[["human_id", "agent_id", "score"]].to_numpy().tolist()


def column(tmp_path, cells, **settings):
    return Table(
        tmp_path / "t.csv", pd.DataFrame({"x": cells}, index=range(2, len(cells) + 2), dtype="str"), **settings
    )


def workbook(path, sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return book


@pytest.mark.parametrize("name", SAME)
def test_an_untidy_table_gives_what_a_clean_one_does(lone, name):
    assert triples(lone(SAME[name], name)) == [["007", "Zoë", 85.5], ["NA", "b", 70]]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "", "is empty"),
        ("t.csv", "human_id,agent_id,score\n", "no rows below its header"),
        ("t.csv", 'human_id,agent_id,score\nh,a,1\nh,"a,2\nh,a,3\n', "unclosed quote in row 3"),
        ("t.csv", "human_id,agent_id,score\nh,a,85,5\n", "row 2: more cells than headers"),
        ("t.csv", "human_id,agent_id,score,score\nh,a,1,2\n", 'two columns named "score"'),
        ("t.csv", 'Title\n\nhuman_id,agent_id,score\n"h\n1",a,1\nh,a,bad\n', 'row 5: score is "bad"'),
        ("t.jsonl", '{"a": 1}\n{"a": }\n', "line 2, column 7"),
        ("t.json", "[1]", "other than a record in row 1"),
        ("t.xls", b"\xd0\xcf\x11\xe0", "Save it as .xlsx or .csv"),
        ("t.xlsx", b"PK\x03\x04cut off", "not a readable workbook"),
    ],
)
def test_a_bad_table_is_refused_with_the_place_and_the_cause(lone, name, content, message):
    with pytest.raises(InputError, match=message):
        lone(content, name)


@pytest.mark.parametrize(
    ("cells", "settings", "ends", "expected"),
    [
        (["1,234", "2.5", "−3", "1e2"], {}, None, [1234, 2.5, -3, 100]),
        (["1.234", "2,5", "1 234,5", "1.234.567"], {}, None, [1234, 2.5, 1234.5, 1234567]),
        (["1,234"], {"decimal": ","}, None, [1.234]),
        (["1,234"], {"decimal": "."}, None, [1234]),
        (["1,234"], {}, (0, 100), [1.234]),
        (["1.234"], {"separator": None, "decimal": ","}, None, [1.234]),
        (["85%", "0.5"], {}, (0, 1), [0.85, 0.5]),
    ],
)
def test_a_number_is_settled_by_its_column_range_or_setting(tmp_path, cells, settings, ends, expected):
    assert column(tmp_path, cells, **settings).numbers("x", ends).tolist() == expected


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1,234"], 'may be 1234 or 1.234.\n.*--decimal ","'),
        (["85%", "0.9"], "row 3.*may mean 90%"),
        (["1e999"], "not a number"),
        (["1,23,4"], "not a number"),
    ],
)
def test_a_doubtful_number_is_not_guessed(tmp_path, cells, message):
    with pytest.raises(InputError, match=message):
        column(tmp_path, cells).numbers("x")


def test_one_moment_is_read_from_all_its_spellings():
    spellings = [
        "2026-03-14T13:30:00",
        "14.03.2026 13:30",
        "14/3/26 1:30 p.m.",
        "14-Mar-2026 13:30",
        "Saturday, March 14th, 2026 at 1:30 PM",
        "46095.5625",
    ]
    assert read_dates(pd.Series(spellings), "dmy").tolist() == [pd.Timestamp("2026-03-14 13:30")] * len(spellings)
    assert read_dates(pd.Series(["2026-02-30", "31/04/2026", "soon", "12"]), "dmy").isna().all()


def test_the_order_of_day_and_month_comes_from_the_column_or_the_user(lone):
    assert possible_orders(pd.Series(["01/02/2026", "01/13/2026 9:00"])) == ["mdy"]
    table = "human_id,agent_id,score,Date,Minutes\nh,a,50,01/02/2026,1:30:00\nh,b,60,NA,32 min\n"
    assert lone(table).sessions["started_at"].isna().all()
    assert any("Give --date-order dmy or --date-order mdy" in note for note in lone(table).notes)
    sessions = lone(table, date_order="mdy").sessions
    assert sessions["started_at"].tolist() == [pd.Timestamp("2026-01-02"), pd.NaT]
    assert sessions["duration_min"].tolist() == [90, 32]


def test_a_workbook_is_read_as_it_shows(tmp_path):
    day = datetime.datetime(2026, 1, 2, 9)
    rows = [["Pilot"], [], [None, "Person", "Tool", "Score", "Date"], [None, 7, "a", 0.57, day]]
    book = workbook(tmp_path / "t.xlsx", {"Notes": [["Ask Ann"]], "Data": rows})
    book["Data"]["B4"].number_format, book["Data"]["D4"].number_format = "000", "0%"
    book.save(tmp_path / "t.xlsx")
    study = load_study(tmp_path / "t.xlsx")
    assert triples(study) == [["007", "a", 57]]
    assert study.sessions["started_at"].tolist() == [day]
    assert 't.xlsx: read the sheet "Data", and no other. It also has "Notes".' in study.notes


def test_two_likely_sheets_need_a_choice_and_an_uncalculated_formula_is_no_blank(tmp_path):
    header = ["Person", "Tool", "Score"]
    workbook(tmp_path / "t.xlsx", {"May": [header, ["h", "a", "=40+2"]], "June": [header, ["h", "a", 50]]})
    with pytest.raises(InputError, match="--sheet"):
        load_study(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match=r'row 2: score is "=40\+2", which is a formula'):
        load_study(tmp_path / "t.xlsx", sheet="may")
    assert triples(load_study(tmp_path / "t.xlsx", sheet="June")) == [["h", "a", 50]]


def test_typed_formats_keep_long_ids(tmp_path):
    pd.DataFrame({"id": [118000000900.0, None], "x": [1, 2]}).to_parquet(tmp_path / "t.parquet")
    write(tmp_path, {"t.json": json.dumps([{"id": 12345678901234567890123}])})
    assert read_table(tmp_path / "t.parquet").cells.at[1, "id"] == "118000000900"
    assert read_table(tmp_path / "t.json").cells.at[1, "id"] == "12345678901234567890123"


def test_a_row_of_data_is_not_taken_for_the_header(folder):
    study = load_study(folder({"humans.csv": "ID,Role\nP01,Student\nP02,Employee\n"}))
    assert study.humans.to_numpy().tolist() == [["P01", "Student"], ["P02", "Employee"]]


def test_read_table_renames_only_what_it_is_told_to(tmp_path):
    table = read_table(write(tmp_path, {"t.csv": "worker_id,TRUST\n w ,\n"}) / "t.csv", ["trust"])
    assert table.cells.fillna("blank").to_dict("index") == {2: {"worker_id": " w ", "trust": "blank"}}
    with pytest.raises(InputError, match="row 2: trust is empty"):
        table.require("trust")


def test_a_formula_is_written_as_text_and_read_back(tmp_path):
    texts = ["=1+1", "'=x", "@a", "it's"]
    write_csv(pd.DataFrame({"=h": texts}), tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_bytes().startswith(b"'=h\n'=1+1\n''=x\n")
    assert read_table(tmp_path / "t.csv").cells["=h"].tolist() == texts


def test_a_bad_cell_in_an_agents_column_is_named_with_the_questions_and_after_them(lone):
    table = "Person,a,b\nh,1,2\ni,good,3\n"
    for given in ({}, {"agent_columns": ["a", "b"]}):
        with pytest.raises(InputError, match='row 3: a is "good"'):
            lone(table, **given).for_rating()
