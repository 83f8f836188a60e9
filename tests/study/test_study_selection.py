"""`keep`, `drop` and `score_labels`: selecting and recoding without leaving the workbook."""

import pytest
from fake_llm import FakeLLM
from studies import asked, judged, keywords, pasted, write, write_gradable

from collab_utils import InputError, load_study
from collab_utils._commands.forget import forget

PHASES = "person,tool,task,phase,score\np,a,t0,practice,??\np,a,t1,Test,50\nq,,t0,practice,999\nq,b,t2,test,60\n"
FILES = {
    "sessions.csv": PHASES.replace("??", "10").replace(",,", ",b,").replace("999", "20"),
    "solo.csv": "agent_id,task_id,score\na,t0,30\na,t1,40\n",
    "humans.csv": "human_id,site\np,1\nq,2\n",
    "tasks.csv": "task_id,level\nt0,easy\nt1,hard\nt2,hard\n",
    "surveys/pre.csv": "human_id,trust,Pick blue\np,5,blue\nq,2,red\n",
}


def ids(runs):
    return runs["session_id"].tolist()


def test_rows_left_out_are_listed_raise_nothing_and_move_no_number(lone):
    for flags in ["--keep phase=test", "--drop phase=practice", "--keep task=t1 --keep task=t2"]:
        study = lone(PHASES, **keywords(flags))
        assert ids(study.for_rating()) == ["2", "4"] and study.for_rating().index.tolist() == [3, 5]
        assert study.dropped[["row", "id"]].to_numpy().tolist() == [[2, "1"], [4, "3"]]
        assert study.tasks["task_id"].tolist() == ["t1", "t2"]


@pytest.mark.parametrize(
    ("flags", "sessions", "solo", "people"),
    [
        ("--keep site=1.0", ["1", "2"], 2, ["p"]),
        ("--drop level=easy", ["2", "4"], 1, ["p", "q"]),
        ("--keep 'Pick blue=blue'", ["1", "2"], 2, ["p"]),
        ("--drop pre.trust=5 --keep phase=test", ["4"], 2, ["q"]),
    ],
)
def test_a_column_of_the_people_tasks_or_surveys_selects_too(folder, flags, sessions, solo, people):
    study = load_study(folder(FILES), **keywords(flags))
    assert (ids(study.sessions), len(study.solo)) == (sessions, solo)
    assert study.humans["human_id"].tolist() == study.survey("pre").index.tolist() == people


def test_an_agent_of_a_wide_table_and_a_blank_can_be_dropped(lone):
    study = lone("person,a,b,c\np,50,60,70\nq,55,65,75\n", drop={"agent_id": ["b"]})
    assert study.sessions[["session_id", "score"]].to_numpy().tolist() == [["1", 50], ["3", 70], ["4", 55], ["6", 75]]
    assert ids(lone(PHASES.replace("??", "10"), **keywords("--drop tool=")).sessions) == ["1", "2", "4"]


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"keep": {"phase": ["test", "tset"]}}, "tset"),
        ({"drop": {"phaes": ["test"]}}, "phaes"),
        ({"drop": {"phase": ["test", "practice"]}}, "phase"),
        ({"keep": {"phase == 'test'": ["True"]}}, "phase =="),
    ],
)
def test_a_selection_that_matches_nothing_or_leaves_nothing_is_an_error(folder, settings, named):
    with pytest.raises(InputError, match=named):
        load_study(folder(FILES), **settings)


def test_work_that_is_left_out_goes_to_no_judge(tmp_path):
    with FakeLLM() as server:
        path = write_gradable(tmp_path / "s", [f"quality 0.{n}" for n in range(1, 5)], [server.toml()])
        write(path, {"study.toml": 'drop = { human_id = ["h0"] }\n' + (path / "study.toml").read_text()})
        assert ids(judged(path)) == ["s2", "s3"] and len(server.requests) == 2


def test_someone_whose_rows_are_left_out_is_still_forgotten(folder):
    path = folder(FILES | {"study.toml": 'drop = { person = ["q"] }', "sessions/4/log.txt": "hi"})
    forget(path, "q", confirm=bool, results=[])
    assert "q," not in (path / "sessions.csv").read_text() and not (path / "sessions/4").exists()
    assert ids(load_study(path).sessions) == ["1", "2"]


def test_what_excluded_csv_lists_is_never_counted(folder):
    by_id = load_study(folder({"excluded.csv": "file,row,id,reason\nsessions.csv,3,s2,late\nraw.json,2,s9,x\n"}))
    assert ids(by_id.for_rating()) == ["s1", "s3"] and sorted(by_id.dropped["id"]) == ["s2", "s9"]
    by_row = load_study(path := folder({"excluded.csv": "file,row,reason\nsessions.csv,3,late\n"}))
    assert asked(by_row) == ["excluded"] and ids(load_study(path, **pasted(by_row, 0)).for_rating()) == ["s1", "s3"]


WORDED = "person,tool,score\np,a,Secure\nq,a,partial\nr,b,insecure\ns,b,n/a\n"
LABELS = ["insecure", "partial", "secure"]


def test_scores_in_words_are_evenly_spaced_from_the_worst(lone):
    assert asked(lone(WORDED)) == ["order"]
    assert lone(WORDED, score_labels=LABELS).for_rating()["score"].tolist() == [3, 2, 1]
    assert lone(WORDED, score_labels=LABELS, score_range=[0, 100]).for_rating()["score"].tolist() == [100, 50, 0]
    further = keywords("--outcome 'safe; score_labels=bad, good'")
    assert lone("person,tool,score,safe\np,a,5,good\nq,b,6,bad\n", **further).outcome("safe").tolist() == [2, 1]


@pytest.mark.parametrize(
    "settings",
    [
        {"score_labels": LABELS[1:]},
        {"score_labels": ["secure", "Secure"]},
        {"score_labels": LABELS, "lower_is_better": True},
    ],
)
def test_labels_that_do_not_fit_are_an_error(lone, settings):
    with pytest.raises(InputError):
        lone(WORDED, **settings)


def test_a_wide_row_counts_as_kept_while_it_holds_a_session(lone):
    settings = {"agent_columns": ["A", "B"], "lower_is_better": False, "drop": {"agent_id": "A", "human_id": "P3"}}
    study = lone("Person,A,B\nP1,50,60\nP2,55,65\nP3,52,61\n", **settings)
    assert study.read[["rows", "kept"]].values.tolist() == [[3, 2]]
