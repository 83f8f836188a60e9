"""What is taken as plain is said, and what is optional blocks nothing."""

import re
import zipfile

import openpyxl
import pytest
from studies import asked

from collab_utils import InputError, load_study
from collab_utils._commands.forget import forget

NAMESPACES = " ".join(
    f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ("office", "table", "text")
)


def book(path, sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save(path)
    return path


@pytest.mark.parametrize("mark", ["n/a", "NA", "-", "#N/A", "NaN", "-99"])
def test_no_answer_means_the_same_in_every_table_and_is_asked_about_in_an_id(folder, mark):
    files = {
        "sessions.csv": f"session_id,human_id,agent_id,score,Minutes,Date\ns,{mark},a,{mark},{mark},{mark}\n",
        "solo.csv": f"agent_id,task_id,score\na,t,{mark}\n",
        "grades.csv": f"session_id,grader_id,score\ns,g,{mark}\n",
        "humans.csv": f"human_id,experience_years\n{mark},{mark}\n",
        "surveys/pre.csv": f"human_id,trust,feeling\n{mark},{mark},Curious\n",
        "study.toml": "missing = [-99]",
    }
    study = load_study(folder(files))
    assert asked(study) == ([] if mark == "-99" else ["code"])
    blanks = [study.sessions[["score", "duration_min", "started_at"]], study.solo["score"], study.grades["score"]]
    blanks += [study.humans["experience_years"], study.survey("pre")["trust"]]
    assert all(each.isna().all(axis=None) and len(each) == 1 for each in blanks)
    assert study.survey("pre").index.tolist() == [mark]
    assert f'sessions.csv: "{mark}" is read as no answer.' in study.guesses


def test_a_label_beside_a_score_and_a_blank_corner_are_read(lone):
    study = lone(",a,b\nAnn,3 - OK,Good (4)\nBob,n/a,5 = Great\n")
    assert study.sessions[["human_id", "score"]].dropna().to_numpy().tolist() == [["Ann", 3], ["Ann", 4], ["Bob", 5]]
    assert lone(",Person,Agent,Score\n0,Ann,a,50\n").sessions["human_id"].tolist() == ["Ann"]


def test_an_optional_column_loses_its_bad_cells_and_blocks_nothing(folder):
    files = {
        "sessions.csv": "Person,Agent,Date,Minutes,Notes,Notes\nAnn,a,14-Mar,ages,x,y\nBob,a,2026-03-15,30,,z\n",
        "tasks.csv": "task_id,onet_code\nt,Nov-11\n",
        "humans.csv": "human_id,experience_years\nAnn,lots\nBob,3\n",
        "benchmarks.csv": "agent_id,elo\na,tbd\nb,3\n",
        "surveys/pre.csv": "human_id,trust,role_concern\nAnn,9,2\nBob,10,70\n",
    }
    study = load_study(folder(files))
    for column in (study.sessions["started_at"], study.sessions["duration_min"], study.humans["experience_years"]):
        assert column.notna().tolist() == [False, True]
    assert study.survey("pre").dropna().to_dict() == {"role_concern": {"Ann": 2}}
    assert 'sessions.csv: "Date" is not read in row 2.' in study.guesses
    assert any("trust is left out altogether" in guess for guess in study.guesses)


def test_the_guesses_name_no_person(lone):
    study = lone("Who,Tool,Mark,Date\nTom B.,a,3,Quixwick\nTom Becker,b,4,\ntom becker,a,4,\nTom Becker,a,5,\n")
    assert len(study.guesses) >= 5 and not re.search("Tom|Quixwick", " ".join(study.guesses), re.IGNORECASE)


@pytest.mark.parametrize(
    "table",
    [
        "Person,treatment,health,coverage\np,0,8.9,0.69\nq,1,7.5,0.72\nr,0,8.4,0.75\n",
        "Person,Arm,x,y\np,1,4,3\nq,2,5,4\nr,1,3,2\n",
        "Person,x,y\np,85,0.6\nq,70,0.7\n",
        "Person,Speed,Accuracy\np,4,3\nq,5,4\n",
        "Person,Task 1,Task 2\np,4,3\nq,5,4\n",
        "Person,a,b,Gain\np,80,70,10\nq,75,60,15\nr,90,50,40\n",
        "Person,a,b,Ø\np,80,70,75\nq,75,61,68\nr,90,50,70\n",
    ],
)
def test_columns_that_are_not_one_measure_are_not_taken_for_agents(lone, table):
    assert {"arm", "score"} & set(asked(lone(table)))


@pytest.mark.parametrize(
    "rows", ["p,90,8\nq,85,15\n", "p,5,1\nq,5,1\n", "p,1,0\nq,0,1\n", "p,pass,fail\nq,Pass,pass\n"]
)
def test_an_agent_may_be_far_behind(lone, rows):
    assert len(lone("Person,a,b\n" + rows).sessions) == 4


@pytest.mark.parametrize("corner", ["Agent", "Name", ""])
def test_a_table_on_its_side_is_named_and_the_way_out_works(lone, corner):
    with pytest.raises(InputError, match=r"a row for each agent.*\n.*transposed.*write Person"):
        lone(f"{corner},Ann,Bob\nClaude,80,72\nCopilot,70,78\n")
    assert len(lone("Person,Claude,Copilot\nAnn,80,70\nBob,72,78\n").sessions) == 4


def test_coworkers_are_no_products(as_proposed):
    assert len(as_proposed("Person,Tool A,Tool B\nCoworker 1,80,70\nCoworker 2,72,78\n").sessions) == 4


def test_a_setting_names_a_header_whatever_its_punctuation(lone):
    study = lone("Person,GPT-4.1,Model 3.5\nAnn,80,70\n", agent_columns=["gpt41", "model35"], lower_is_better=False)
    assert study.sessions["agent_id"].tolist() == ["GPT-4.1", "Model 3.5"]


def test_the_sheet_with_the_people_is_read_and_a_sheet_for_each_agent_is_named(tmp_path):
    wide = [["Person", "a", "b"], ["Ann", 80, 70]]
    for summary in [[["Agent", "Score"], ["a", 80]], [["Person", "Score"], ["Ann", 75]]]:
        assert len(load_study(book(tmp_path / "t.xlsx", {"Summary": summary, "Raw": wide})).sessions) == 2
    with pytest.raises(InputError, match=r"a sheet for each agent.*\n.*one sheet, and add a column Agent"):
        load_study(book(tmp_path / "t.xlsx", {name: [["Person", "Score"], ["Ann", 80]] for name in "ab"}))


def test_an_opendocument_sheet_is_read_and_forget_says_that_it_cannot_write_one(tmp_path):
    def cell(value):
        number = f'office:value-type="float" office:value="{value}"'
        kind = 'office:value-type="string"' if isinstance(value, str) else number
        return f"<table:table-cell {kind}><text:p>{value}</text:p></table:table-cell>"

    rows = [["Person", "Agent", "Score"], [7, "a", 80.5], [8, "a", 60]]
    body = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in rows)
    with zipfile.ZipFile(path := tmp_path / "t.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        sheet = f'<table:table table:name="S">{body}</table:table>'
        archive.writestr("content.xml", f"<office:body {NAMESPACES}>{sheet}</office:body>")
    assert load_study(path).sessions[["human_id", "score"]].to_numpy().tolist() == [["7", 80.5], ["8", 60]]
    with pytest.raises(InputError, match="Nothing was erased"):
        forget(path, "7", confirm=bool, results=[])
    assert list(tmp_path.iterdir()) == [path]


def test_a_persons_number_that_can_be_read_in_two_ways_is_left_out_with_a_note(folder):
    study = load_study(folder({"humans.csv": 'human_id,income\nP01,"35,399"\nP02,"41,000"\n'}))
    assert "income" not in study.traits and any("income" in note for note in study.notes)
