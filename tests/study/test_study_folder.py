import argparse
import json

import pandas as pd
import pytest
from studies import asked, write

from collab_utils import InputError, load_study
from collab_utils.study import sectors
from collab_utils.study.answers import read_stated
from collab_utils.study.flags import add_flags, overrides
from collab_utils.study.ids import folder_name
from collab_utils.study.loading import check_study


def test_ids_stay_text_and_a_missing_table_has_its_columns(lone):
    study = lone("human_id,agent_id,score\n007,a,10\n7,a,20\nNA,a,30\nNone,a,\n")
    assert study.humans["human_id"].tolist() == ["007", "7", "NA", "None"]
    assert study.sessions["session_id"].tolist() == ["1", "2", "3", "4"]
    assert list(study.solo) == ["session_id", "agent_id", "task_id", "score"]
    assert study.tasks.empty and study.survey("pre").empty
    assert (study.name, study.notes) == ("t", [])


def test_tables_of_any_format_are_joined_on_ids_of_any_case(folder):
    path = folder(
        {
            "Solo.jsonl": '{"agent": "A", "task": "T3", "score": 40}\n',
            "tasks.tsv": "ID\tO*NET code\nT1\t13-2011\n",
            "humans.json": [{"Participant": "p02 ", "Years of experience": "7 years"}],
            "grades.csv": "session_id;rater;grade\nS1;ann;75,5\ns9;ann;1\n",
            "benchmarks.parquet": pd.DataFrame({"agent_id": ["B", "z"], "elo": [1200, 1], "by": "x"}).to_parquet(),
        }
    )
    study = load_study(path)
    assert study.solo.to_numpy().tolist() == [["solo-1", "a", "T3", 40]]
    assert study.tasks.fillna("").to_numpy().tolist() == [["T3", ""], ["t1", "13-2011.00"], ["t2", ""]]
    assert study.humans.dropna().to_numpy().tolist() == [["P02", 7]]
    assert study.grades.fillna(-1).to_numpy().tolist() == [["s1", "ann", 75.5, -1]]
    assert study.benchmarks.to_numpy().tolist() == [["b", 1200]]
    assert study.dropped.to_numpy().tolist() == [
        ["benchmarks.parquet", 2, "z", "no such agent"],
        ["grades.csv", 3, "s9", "no such session"],
    ]
    assert study.read.set_index("file").loc["grades.csv"].tolist() == [2, 1]
    assert any('"p02 " as "P02"' in note for note in study.notes)


def test_a_short_scale_is_assumed_for_a_lone_table_and_only_doubted_in_a_folder(lone, folder):
    table = "human_id,agent_id,score\nh,a,1\nh,b,3\ni,a,5\n"
    study = lone(table)
    assert study.config.score_range == (1, 5)
    assert "--score-range" in study.notes[0]
    study = load_study(folder({"sessions.csv": table}))
    assert study.config.score_range == (0, 100)
    assert "--score-range 1 5" in study.notes[0]
    with pytest.raises(InputError, match="row 5: score is 6, which is out of range"):
        lone(table + "i,b,6\n", score_range=[1, 5])


def test_lower_is_better_mirrors_every_score(folder):
    files = {
        "study.toml": "score_range = [10, 90]",
        "solo.csv": "agent_id,task_id,score\na,t1,10\n",
        "grades.csv": "session_id,grader_id,score\ns1,g,35\n",
    }
    study = load_study(folder(files), lower_is_better=True)
    assert [t["score"].tolist() for t in (study.sessions, study.solo, study.grades)] == [[20, 40, 30], [90], [65]]
    assert study.sessions["measured"].tolist() == [80, 60, 70]


def test_flags_become_json_keywords(lone):
    parser = argparse.ArgumentParser()
    add_flags(parser)
    assert overrides(parser.parse_args([])) == {}
    words = "--column human_id=Wer --agent-column x --agent-column y --score-range -5 5 --lower-is-better --decimal ,"
    given = json.loads(json.dumps(overrides(parser.parse_args(words.split()))))
    study = lone("Wer;x;y;z\nh;1,5;-2;9\n", **given)
    assert study.sessions[["agent_id", "score"]].to_numpy().tolist() == [["x", -1.5], ["y", 2]]


def test_a_named_column_beats_one_with_our_name_and_must_exist(lone):
    table = "human_id,agent_id,score,Final\nh,a,10,20\n"
    assert lone(table, columns={"score": "final"}).sessions["score"].tolist() == [20]
    with pytest.raises(InputError, match="Did you mean Final"):
        lone(table, columns={"score": "Finale"})


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("scor_range = [1, 5]", "Did you mean score_range"),
        ("[items.trust]\nlabel = []", "Did you mean labels"),
        ("[[grading.judges]]\nmodel = 'm'\napibase = 'x'", "Did you mean api_base"),
        ("[grading]\nlower_is_better = true", "belongs above the first"),
        ("planned_sessions = 0", "planned_sessions is 0"),
        ("score_range = [5, 1]", "low end first"),
        ("[aliases]\na = 'b'\nb = 'c'", "on both sides"),
        ("format = 2", "newer workbook"),
        ("name = “x”", "not valid TOML"),
    ],
)
def test_a_bad_setting_is_explained(tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        read_stated(write(tmp_path, {"study.toml": settings}))


def test_folders_are_found_in_any_case_or_normal_form(folder):
    sessions = "session_id,human_id,agent_id,task_id\ncafé,h,a,a/b\ns2,h,a,a/b\n"
    files = {"sessions/CAFE\u0301/log.txt": "hi", "sessions/s7/log.txt": "", "tasks/A%2FB/prompt.md": "Do it."}
    study = load_study(folder({"sessions.csv": sessions, **files}))
    assert study.log_path("café").read_bytes() == b"hi"
    assert (study.task_folder("a/b") / "prompt.md").is_file()
    assert study.with_folders(study.sessions)["session_id"].tolist() == ["café"]
    assert study.notes == ['sessions: no session has the id of the folder "s7", so it is not read.']


def test_no_id_or_setting_leads_outside_the_study(folder):
    assert [folder_name(id) for id in ("..", "a/b", "nul")] == ["%2E%2E", "a%2Fb", "%6Eul"]
    with pytest.raises(InputError, match="outside the study"):
        load_study(folder({"study.toml": '[surveys.pre]\nfile = "../pre.csv"', "../pre.csv": "human_id\nP01\n"}))


def test_one_pass_finds_every_problem_and_caps_each_kind(folder):
    path = folder(
        {
            "sessions.csv": "session_id,Dev,agent_id,score\n" + "".join(f"s{i % 8},h,a,bad\n" for i in range(9)),
            "solo.csv": "session_id,agent_id,task_id,score\ns1,a,t,101\n",
            "study.toml": 'surveys.pre.columns.trust = "trust"',
            "humans.csv": "human_id\nh\n",
            "humans.json": [],
            "surveys/pre.csv": "human_id,trust\nh,9\n",
        }
    )
    report = check_study(path)
    expected = [
        "also a session with a person",
        "only one can be read",
        'row 10: session_id "s0" is also in row 2',
        'row 6: score is "bad", which is not a number.\nThe same goes for 4 more: row 7, 8, 9, 10.',
        "score is 101",
        "trust is 9",
    ]
    assert [part in problem for part, problem in zip(expected, report.problems, strict=True)] == [True] * 6
    assert report.study is None and asked(report) == ["person"]
    with pytest.raises(InputError) as error:
        load_study(path)
    assert "\n\n".join(report.problems) in str(error.value) and "--row-per-person" in str(error.value)


def test_the_report_says_what_was_read_dropped_and_doubted(folder):
    text = check_study(folder({"grade.csv": "x\n1\n", "surveys/pre.csv": "human_id,trust\nP01,3\nP77,4\n"})).text()
    assert "surveys/pre.csv: 2 rows, 1 kept" in text
    assert 'surveys/pre.csv, no session: row 3 ("P77")' in text
    assert "Did you mean grades?" in text
    assert "can run: 3 sessions of 2 people with 2 agents" in text


def test_coverage_counts_every_task_once():
    given = ["Government", "92", "541110", "32", "44-45", "finance & insurance", "52 Finance", "Space", "99", None]
    table = sectors.coverage(pd.DataFrame({"sector": given}))
    counted = table[:20].set_index("code")["tasks"]
    assert counted[counted > 0].to_dict() == {"31-33": 1, "44-45": 1, "52": 2, "54": 1, "92": 2}
    assert table[20:].to_numpy().tolist() == [["", "99", 1], ["", "Not given", 1], ["", "Space", 1]]


def test_major_groups_count_occupations_and_tasks():
    tasks = pd.DataFrame({"onet_code": ["13-2011.00", "13-2011.00", "13-1111.00", "23-1011.00", None]})
    expected = [["13", "Business and Financial Operations", 2, 3], ["23", "Legal", 1, 1]]
    assert sectors.major_groups(tasks).to_numpy().tolist() == expected
    assert sectors.major_groups(pd.DataFrame({"task_id": ["t"]})).empty
