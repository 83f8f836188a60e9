"""The general rules behind the questions, on sheets of other kinds than those that first showed the need."""

import pytest
from studies import asked, keywords, pasted, proposed, write

from collab_utils import InputError, load_study
from collab_utils.study.answers import answers_path, read_answers, save_answers, updated
from collab_utils.study.config import SETTINGS, Config
from collab_utils.study.flags import as_flags


def with_column(header, value):
    """Six people have four sessions each. `value` gives a further column's cell from the person and the session."""
    rows = [f"p{p},{'AB'[(p + n) % 2]},{value(p, n)},{50 + p + 3 * n}" for p in range(6) for n in range(4)]
    return "\n".join([f"person,tool,{header},score", *rows, ""])


@pytest.mark.parametrize(
    ("header", "value", "questions"),
    [
        ("stimulus", lambda p, n: f"s{n}", ["task"]),
        ("nr", lambda p, n: n, ["task"]),
        ("Scenario", lambda p, n: f"s{p}-{n}", ["task"]),
        ("Scenario", lambda p, n: f"s{n}", []),
        ("Task", lambda p, n: f"s{p}-{n}", []),
        ("Session", lambda p, n: ["email", "essay", "code", "memo"][n], ["task"]),
        ("Essay topic", lambda p, n: "xy"[p % 2], ["task"]),
        ("Task", lambda p, n: "posttest" if n else "pretest", ["before"]),
        ("Stage", lambda p, n: ["Pre-intervention", "pre.", "Main", "Main"][n], ["before"]),
        ("Order", lambda p, n: n, []),
        ("Tokens", lambda p, n: 100 * n, []),
        ("Site", lambda p, n: "xy"[p % 2], []),
        ("Ticket", lambda p, n: f"T{p}{n}", []),
        ("When", lambda p, n: "after" if n else "Before", ["before"]),
        ("Test", lambda p, n: "post-test" if n else "pre-test", ["before"]),
        ("Room", lambda p, n: "xy"[(p + n) % 2], ["confound"]),
    ],
)
def test_what_an_unused_column_is_asked_for(lone, as_proposed, header, value, questions):
    table = with_column(header, value)
    assert asked(lone(table)) == questions and not as_proposed(table).questions
    assert not lone(table, ignore=[header]).questions


def test_a_column_is_judged_by_the_rows_that_are_kept(lone):
    table = with_column("Stage", lambda p, n: "main" if n else "warm-up")
    assert asked(lone(table)) == ["task"] and not lone(table, keep={"stage": ["main"]}).questions


def test_rows_that_only_look_like_pretests_can_be_kept(lone):
    table = with_column("When", lambda p, n: "after" if n else "before")
    assert len(lone(table, **keywords("--no-before --no-task")).for_rating()) == 24


@pytest.mark.parametrize(
    ("header", "questions"),
    [("Team", ["cluster"]), ("Lab section", ["cluster"]), ("Age group", []), ("Gender", []), ("Site", [])],
)
def test_only_groups_that_work_together_are_asked_about_across_arms(lone, header, questions):
    rows = [f"p{n},{'AB'[n // 12]},{n % 3},{50 + n}" for n in range(24)]
    assert asked(lone("\n".join([f"person,tool,{header},score", *rows]))) == questions


def test_a_year_that_matches_the_arms_is_asked_about(lone):
    rows = [f"p{n},{'AB'[n % 2]},{2024 + n % 2},{50 + n}" for n in range(8)]
    assert asked(lone("\n".join(["person,tool,Year,score", *rows]))) == ["confound"]


@pytest.mark.parametrize(
    ("table", "settings"),
    [
        ("Participant,Human,AI\np,50,60\nq,55,70\n", {"agent_columns": ["Human", "AI"]}),
        (
            "Name,X,Y\np,poor,good\nq,good,fair\n",
            {"agent_columns": ["X", "Y"], "score_labels": ["poor", "fair", "good"]},
        ),
        ("Name,X,Y\np,46 min,30 min\nq,50 min,25 min\n", {"lower_is_better": True}),
        ("person,tool,grade\np,a,A\nq,b,F\nr,a,B+\ns,b,B\n", {"score_labels": ["F", "B", "B+", "A"]}),
        ("person,tool,score\np,a,5\nq,a,7\nAll participants,a,6\n", {"summaries": ["All participants"]}),
    ],
)
def test_the_proposals_for_ordinary_sheets_can_be_pasted(lone, as_proposed, table, settings):
    assert proposed(lone(table)).items() >= settings.items() and len(as_proposed(table).for_rating())


def test_a_mark_in_place_of_an_arm_or_a_task_is_a_blank(lone):
    table = "person,tool,task,score\np,a,t,50\np,b,u,60\nq,?,t,70\nq,a,NA,80\n"
    study = lone(table, **pasted(lone(table), 0, 0))
    assert study.for_rating()[["agent_id", "task_id"]].fillna("").agg("".join, axis=1).tolist() == ["at", "bu", "a"]
    assert study.dropped["row"].tolist() == [4]


def test_a_whole_number_is_one_label_however_it_is_written(lone):
    study = lone("person,tool,score\n1,1,50\n1.0,1.0,60\n2,2.0,70\n3,2.5,70\n", control=False)
    assert study.sessions[["agent_id", "human_id"]].nunique().tolist() == [3, 4]


def test_a_listed_label_is_no_mark_in_a_column_for_each_agent(lone):
    labels = {"score_labels": ["Missing", "Done"], "agent_columns": ["a", "b"]}
    assert lone("person,a,b\np,Missing,Done\nq,Done,Done\n", **labels).for_rating()["score"].tolist() == [1, 2, 2, 2]


def test_blanks_are_no_sessions_where_each_person_was_given_one_agent(as_proposed):
    assert len(as_proposed("person,a,b\np,50,\nq,,60\nr,55,\n").sessions) == 3
    uneven = as_proposed("person,a,b\np,50,\nq,40,60\n").sessions
    assert uneven.dropna(subset="score")["session_id"].tolist() == ["1", "2", "3"] and len(uneven) == 4


TRIALS = """person,tool,trial,age,Date,Minutes
p,a,1,<18,2026-03-01 09:00,0:20:00
p,b,9,<18,2026-03-02 17:00,64
q,a,10,40,2026-03-03 09:00,>60
q,b,NA,40,2026-03-04 09:00,35
"""
TIMED = "--column score=Minutes --lower-is-better"


@pytest.mark.parametrize(
    ("flags", "kept"),
    [
        ("--keep trial<10", "12"),
        ("--keep trial<=10", "123"),
        ("--keep 'trial > 1'", "23"),
        ("--keep trial>=9 --keep trial<10", "2"),
        ("--drop trial>=9", "14"),
        ("--drop trial!=9", "2"),
        ("--keep trial!=9 --keep trial!=1", "34"),
        ("--keep age=<18", "12"),
        ("--keep Minutes<60", "14"),
        ("--keep score<60", "14"),
        ("--keep measured>=60", "23"),
        ("--keep Date<=2026-03-02", "12"),
    ],
)
def test_a_selection_compares_values_as_measured(lone, flags, kept):
    settings = keywords(f"{TIMED} {flags}")
    assert "".join(lone(TRIALS, **settings).sessions["session_id"]) == kept
    assert keywords(as_flags(settings)) == settings


@pytest.mark.parametrize(
    "flags",
    [
        *("trial<ten", "trial<>9", "trial==9", "trial=>9", "trial~=9", "!trial=9", "tool<3", "trial<"),
        "trial<3 --keep trial<5",
    ],
)
def test_a_selection_that_is_not_understood_is_refused(lone, flags):
    with pytest.raises(InputError):
        lone(TRIALS, **keywords(f"{TIMED} --keep {flags}"))


def test_dropping_one_agents_column_leaves_the_others_their_dates(lone):
    table = "person,Date,a,b\np,2026-03-01,50,60\nq,2026-03-09,55,70\n"
    study = lone(table, **keywords("--agent-column a --agent-column b --drop agent_id=a --keep Date<2026-03-05"))
    assert study.sessions["score"].tolist() == [60]


def test_the_values_as_measured_stand_beside_the_turned_score(lone):
    sessions = lone(TRIALS, **keywords(TIMED)).sessions
    assert sessions["measured"].tolist() == [20, 64, 60, 35] and sessions["score"].idxmax() == 0


def test_every_setting_that_has_a_flag_is_a_field_and_comes_back_from_its_flags():
    assert SETTINGS.keys() < Config.model_fields.keys()
    for name, setting in SETTINGS.items():
        for value in setting.values:
            assert keywords(as_flags({name: value.value})) == {name: value.value} or value.value is False


def test_unstated_is_not_false(lone):
    table = "person,tool,score\np,a,50\n"
    configs = [lone(table, **keywords(flag)).config for flag in ("", "--not-assigned", "--assigned")]
    assert [(each.assigned, each.states("assigned")) for each in configs] == [
        (False, False),
        (False, True),
        (True, True),
    ]


def test_saved_answers_are_read_and_hold_only_for_their_column(tmp_path):
    path = write(tmp_path, {"t.csv": TRIALS.replace("trial", "tests")}) / "t.csv"
    facts = {"columns": {"score": "Minutes"}, "lower_is_better": True, "unit": "minutes"}
    save_answers(path, updated({}, facts, {"score": "Minutes", "agent_id": "tool"}))
    saved = answers_path(path).read_bytes()
    assert answers_path(path).name == "t.answers.toml" and load_study(path).config.lower_is_better

    other = load_study(path, columns={"score": "tests"})
    assert "direction" in asked(other) and other.outcomes["score"].unit is None
    assert "score" in asked(load_study(path, answers={})) and answers_path(path).read_bytes() == saved


@pytest.mark.parametrize("content", ["assigned = ", "asigned = true", "about = 3", "[grading]\njudges = ['x']"])
def test_a_faulty_file_of_answers_is_named(folder, content):
    with pytest.raises(InputError, match=r"answers\.toml"):
        read_answers(folder({"answers.toml": content}))


def test_the_whole_command_has_what_was_given_too(lone):
    study = lone(TRIALS, **keywords("--assigned --keep trial<10"))
    assert proposed(study).items() >= keywords(f"--assigned --keep trial<10 {TIMED}").items()
