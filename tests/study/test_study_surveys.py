import json
import tomllib

import pandas as pd
import pytest
import tomli_w
from studies import asked

from collab_utils import InputError, load_study
from collab_utils.study._sheets.attributes import answers
from collab_utils.study.config import Item
from collab_utils.study.loading import check_study
from collab_utils.study.tables.cells import Table

AGREEMENT = Item(labels=["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"])
HEADER_ROWS = {
    "qualtrics_labels.csv": 3,
    "qualtrics_numeric_utf16.tsv": 3,
    "google_forms.csv": 1,
    "microsoft_forms.xlsx": 1,
    "surveymonkey.csv": 2,
    "redcap_raw.csv": 1,
}
EXPORTS = {  # in each, P01's answer is 5
    "qualtrics": (
        "V1,V8,V9,V10,Q1,Q2\nResponseID,StartDate,EndDate,Finished,Participant ID,Trust\n"
        "R_1,2026-03-02,2026-03-02,1,P01,5\nR_2,2026-03-03,2026-03-03,0,P01,1\n",
        ["unfinished"],
    ),
    "qualtrics without its extra rows": (
        "EndDate,Status,Finished,pid,trust\n2026-03-02,0,1,P01,5\n2026-03-03,8,0,P01,1\n2026-03-04,17,1,,1\n",
        ["spam", "preview"],
    ),
    "qualtrics with a question called status": (
        "EndDate,Status,Finished,pid,trust,status\n2026-03-02,0,1,P01,5,employed\n2026-03-03,8,1,P01,1,employed\n",
        ["spam"],
    ),
    "redcap with labels": (
        "Record ID,Survey Timestamp,Participant ID,Trust,Complete?,Complete?\n"
        "1,2026-03-02 10:00,P01,5,Complete,Incomplete\n2,[not completed],P01,1,Incomplete,Incomplete\n",
        ["unfinished"],
    ),
    "surveymonkey": (
        "Respondent ID,Collector ID,End Date,Participant,Trust\n,,,Open-Ended Response,Response\n"
        "2,9,02/01/2026,P01,5\n1,9,01/02/2026,P01,1\n",
        ["duplicate"],
    ),
    "google_forms": (
        "Timestamp,Participant ID,Trust\n01/02/2026 10:00,P01,5\n01/02/2026 9:00,P01,1\n01/02/2026 9:30,,2\n",
        ["duplicate", "no_id"],
    ),
}


@pytest.mark.parametrize("name", HEADER_ROWS)
def test_each_sample_export_gives_its_known_answers(shared, folder, name):
    known = json.loads((shared / "samples/surveys/expected.json").read_bytes())
    about, table = known["files"][name], pd.DataFrame(known["table"]).set_index("participant_id")
    columns = {ours.replace("participant_id", "human_id"): theirs for ours, theirs in about["column_map"].items()}
    items = {item: {"labels": labels} for item, labels in known["scales"].items()}
    files = {
        "study.toml": tomli_w.dumps({"items": items, "surveys": {"pre": {"file": name, "columns": columns}}}),
        "sessions.csv": "human_id,agent_id\n" + "".join(f"{person},a\n" for person in table.index),
        name: (shared / "samples/surveys" / name).read_bytes(),
    }
    study = load_study(folder(files))
    expected = table.drop(columns="comment").astype(float)
    pd.testing.assert_frame_equal(study.survey("pre"), expected, check_like=True, check_names=False)
    assert study.dropped[["row", "reason"]].to_numpy().tolist() == [
        [row["row"] + HEADER_ROWS[name], row["reason"]] for row in about["dropped"]
    ]
    assert study.sources[name].platform == about["platform"]
    assert len(study.sources[name].rows) == about["rows_read"]
    assert "years_experience" in study.items
    assert any('free text: "comment"' in note for note in study.notes)


@pytest.mark.parametrize("name", EXPORTS)
def test_a_platforms_marks_and_times_decide_which_response_counts(folder, name):
    export, reasons = EXPORTS[name]
    study = load_study(folder({"surveys/Pre.csv": export}))
    assert study.survey("pre").to_dict() == {"trust": {"P01": 5}}
    assert study.dropped["reason"].tolist() == reasons
    assert study.sources["surveys/Pre.csv"].platform == name.split()[0]


def test_an_order_of_dates_is_asked_for_when_it_changes_who_is_kept(folder):
    path = folder({"surveys/pre.csv": "Timestamp,pid,trust\n01/02/2026,P01,1\n02/01/2026,P01,2\n"})
    with pytest.raises(InputError, match="--date-order dmy"):
        load_study(path)
    assert load_study(path, date_order="dmy").survey("pre").at["P01", "trust"] == 1


def test_answers_are_numbers_or_whole_labels(tmp_path):
    def read(cells, item=AGREEMENT):
        return answers(Table(tmp_path, pd.DataFrame({"q": cells}, dtype="str")), "q", item).fillna(-1).tolist()

    cells = ["5", "DISAGREE", "strongly\u00a0agree", "4 – Agree", "Neutral (3)", "N/A", "Prefer not to say", None]
    assert read(cells) == [5, 2, 5, 4, 3, -1, -1, -1]
    assert read(["None", "1-2 years"], Item(labels=["None", "1-2 years"])) == [1, 2]
    for unknown, item in [("Somewhat agree", AGREEMENT), ("6", AGREEMENT), ("3 - 5 years", Item(range=(0, 80)))]:
        with pytest.raises(InputError, match=unknown):
            read([unknown], item)


def test_a_per_task_survey_is_averaged_and_may_name_only_the_session(folder):
    study = load_study(folder({"surveys/task.csv": "session_id,trust\ns1,7\ns1,2\ns3,5\ns2,1\n"}))
    assert study.survey("task")["trust"].to_dict() == {"P01": 3.5, "P02": 1}
    assert study.dropped[["row", "reason"]].to_numpy().tolist() == [[2, "duplicate"]]
    assert any("their mean" in note for note in study.notes)


def test_the_studys_own_header_for_people_holds_in_a_survey(folder):
    path = folder({"surveys/pre.csv": "Q1,trust\nP01,4\n", "study.toml": 'columns = { human_id = "Q1" }'})
    assert load_study(path).survey("pre").to_dict() == {"trust": {"P01": 4}}


def test_a_platforms_row_id_is_never_the_person_and_the_suggested_lines_work(folder):
    export = "ID,Start time,Completion time,Name,Your code,How far do you trust it?\n1,,,P02,P01,6\n"
    report = check_study(folder({"surveys/pre.csv": export}))
    assert "no column human_id" in report.problems[0]
    (lines,) = report.findings.suggestions
    assert list(tomllib.loads(lines)["surveys"]["pre"]["columns"]) == ["human_id", "trust"]
    assert load_study(folder({"study.toml": lines})).survey("pre").to_dict() == {"trust": {"P01": 6}}


@pytest.mark.parametrize(
    "export",
    [
        "record_id,redcap_event_name,pid,trust,a_complete,hours,b_complete\n1,intake,P01,5,2,,\n1,exit,P01,,,3,2\n",
        "Record ID,Event Name,pid,Trust,Complete?\n1,Intake,P01,5,Complete\n1,Exit,P01,2,Complete\n",
        "id,submitdate,lastpage,pid,trust\n1,2026-05-04 09:05:00,3,P01,5\n2,,1,P02,2\n3,,1,P01,1\n",
        "Response ID,Date Submitted,Status,pid,trust\n1,2026-05-04,Complete,P01,5\n2,2026-05-05,Partial,P01,1\n",
        "Submit Date (UTC),pid,trust\n2026-05-05 09:00,P01,5\n2026-05-04 09:00,P01,1\n",
        "Timestamp,pid,trust,Comments\n2026-05-04,P01,5,\n2026-05-05,P01,,I forgot to say\n",
        "Respondent ID,End Date,Trust,pid\n,,Response,Open-Ended Response\n101,2026-05-04,5,P01\n",
        "Respondent ID,End Date,Trust\n,2026-05-04,1\nP01,2026-05-04,5\n",
        "EndDate,Finished,pid,trust\n2026-05-04,1,P01,5\n2026-05-04,1,P02,-99\n",
    ],
)
def test_no_later_form_retry_or_code_takes_an_answers_place(folder, export):
    assert load_study(folder({"surveys/pre.csv": export})).survey("pre")["trust"].dropna().to_dict() == {"P01": 5}


def test_a_survey_that_loses_every_row_says_why(folder):
    files = {"surveys/pre.csv": "record_id,mood,a_complete\nP01,6,0\n"}
    study = load_study(folder(files | {"study.toml": 'surveys.pre.columns = {human_id = "record_id", mood = "mood"}'}))
    assert study.guesses == ["surveys/pre.csv: every row was left out (unfinished: 1)."]
    assert not any("free text" in note for note in study.notes)


def test_a_code_for_no_answer_on_an_open_scale_is_asked_about(folder):
    path = folder(
        {"surveys/pre.csv": "pid,hours\nP01,6\nP02,999\n", "study.toml": 'surveys.pre.columns.hours = "hours"'}
    )
    assert asked(load_study(path)) == ["code"]
    assert load_study(path, missing=["999"]).survey("pre")["hours"].count() == 1


def test_a_question_is_suggested_only_for_an_item_whose_scale_its_answers_fit(folder):
    export = "pid,Why do you trust it?,Trust out of 100,Your code word\nP01,It is quick,80,pear\n"
    (lines,) = check_study(folder({"surveys/pre.csv": export})).findings.suggestions
    assert load_study(folder({"study.toml": lines})).survey("pre").to_dict() == {"trust_out_of_100": {"P01": 80}}


def test_a_response_whose_zone_is_in_doubt_is_not_taken_for_the_earliest(folder):
    survey = "Timestamp,human_id,trust\n2026-03-14 09:00 UTC,P01,2\n2026-03-14 20:00 IST,P01,6\n"
    assert load_study(folder({"surveys/pre.csv": survey})).survey("pre").loc["P01", "trust"] == 6


def test_an_export_and_a_list_of_people_may_have_no_rows_yet(folder):
    study = load_study(folder({"surveys/pre.csv": "EndDate,Finished,pid,trust\n", "humans.csv": "human_id,team\n"}))
    assert study.survey("pre").empty
