"""Answers are asked for before anything runs, are saved beside their study, and reach no other."""

import json
import shlex
import shutil
import tomllib
from unittest import mock

import pytest
from projects import edit, opened, project, run, table
from studies import write

from collab_utils import InputError, load_study

ROWS = [f"p{n // 2},{'ab'[n % 2]},{'xy'[n // 8]},{30 + 30 * (n % 2) + n},{40 + 30 * (n % 2) + n}" for n in range(16)]
TIMED = "\n".join(["person,tool,phase,minutes,tests", *ROWS])
PLAIN = TIMED.replace("minutes", "score")
ANSWERS = ("--column", "score=minutes", "--lower-is-better")


@pytest.fixture
def work(tmp_path, monkeypatch, in_process):
    monkeypatch.chdir(write(project(tmp_path), {"timed.csv": TIMED, "plain.csv": PLAIN}))
    return tmp_path


def collab(folder, *words, **options):
    return run(folder, "collab", "run", *words, "--until", "04", **options)


def leader(folder, study="timed"):
    return table(folder / "figures" / study, "agents")["agent_id"][0]


def test_an_open_question_stops_a_run_before_it_writes_anything(work):
    assert "--lower-is-better" in collab(work, "timed.csv", status=2)
    run(work, "collab", "check", "timed.csv", "--assigned", status=2)
    assert not (work / "figures/timed").exists() and not (work / "timed.answers.toml").exists()


def test_the_questions_end_in_a_command_that_runs_and_a_colleague_gets_its_answers(work, tmp_path_factory):
    command = shlex.split(collab(work, "timed.csv", "--assigned", status=2).splitlines()[-1])
    assert "timed.answers.toml" in run(work, *command, "--until", "04")
    theirs = project(tmp_path_factory.mktemp("colleague"))
    for name in ("timed.csv", "timed.answers.toml"):
        shutil.copy(work / name, theirs)
    collab(theirs, "timed.csv")
    assert leader(theirs) == "a" and load_study(theirs / "timed.csv").config.assigned


def test_an_edit_of_the_answers_makes_the_results_stale(work):
    collab(work, "timed.csv", *ANSWERS, "--score-range", "0", "200")
    path = work / "timed.answers.toml"
    path.write_text(path.read_text().replace("lower_is_better = true", "lower_is_better = false"))
    collab(work, "timed.csv", "--from", "04")
    assert leader(work) == "b"


def test_where_the_answers_cannot_be_written_the_run_goes_on_with_them(work):
    with mock.patch("collab_utils.study.answers.write_atomic", side_effect=PermissionError(13, "Permission denied")):
        assert "cannot be written" in collab(work, "timed.csv", *ANSWERS)
        collab(work, "timed.csv")
        collab(work, "timed.csv", "--column", "score=tests", status=2)
    assert leader(work) == "a" and not (work / "timed.answers.toml").exists()


@pytest.mark.parametrize(("header", "winner"), [("score", "a"), ("Grade", "b")])
def test_what_release_0_2_0_remembered_is_carried_over_for_its_column(work, header, winner):
    remembered = {
        "flags": {"lower_is_better": True, "keep": {"phase": ["x"]}},
        "cell": {"assigned": True},
        "headers": {"score": "score", "agent_id": "tool"},
    }
    manifest = {"study": "plain", "settings": remembered, "notebooks": {}}
    write(
        work,
        {"figures/plain/manifest.json": manifest, "plain.csv": PLAIN.replace("score", header).replace("tests", "age")},
    )
    collab(work, "plain.csv", "--from", "04")
    saved = tomllib.loads((work / "plain.answers.toml").read_text())
    assert (
        saved == {"assigned": True, "about": {"score": {"lower_is_better": True}}} and leader(work, "plain") == winner
    )
    assert json.loads((work / "figures/plain/manifest.json").read_bytes())["settings"] == {
        "flags": {"keep": {"phase": ["x"]}}
    }


def test_none_in_settings_takes_a_saved_answer_back(work):
    collab(work, "plain.csv", "--lower-is-better")
    edit(work, "01", "SETTINGS = {}", 'SETTINGS = {"lower_is_better": None}')
    edit(work, "01", 'STUDY = ""', 'STUDY = "plain.csv"')
    collab(work)
    assert leader(work, "plain") == "b" and not load_study(work / "plain.csv").config.lower_is_better


def test_notebook_01_shows_and_filters_minutes_as_they_were_measured(work):
    collab(work, "timed.csv", *ANSWERS)
    first = opened(work, "01")
    first.edit('.drop(columns="score")', '.drop(columns="score").query("measured < 70")')
    first.run()
    first.save()
    assert "score" not in first.names["sessions"] and first.names["sessions"]["measured"][:2].tolist() == [30, 61]
    collab(work, "timed.csv")
    scores = table(work / "figures/timed", "scores")
    assert (len(scores), scores["measured"].max(), leader(work)) == (13, 69, "a")
    assert table(work / "figures/timed", "naive_means")["mean"].tolist() == [37, 65]


def test_answers_outlast_a_command_and_choices_only_a_later_start(work):
    collab(work, "timed.csv", *ANSWERS, "--keep", "phase=x")
    collab(work, "timed.csv", "--from", "04")
    assert table(work / "figures/timed", "agents")["n"].sum() == 8
    assert "--lower-is-better" in collab(work, "timed.csv")
    assert (leader(work), table(work / "figures/timed", "agents")["n"].sum()) == ("a", 16)
    run(work, "collab", "check", "timed.csv")
    collab(work, "timed.csv", "--fresh", status=2)
    collab(work, "timed.csv", "--fresh", "--column", "score=tests", "--higher-is-better")
    assert leader(work) == "b" and load_study(work / "timed.csv", columns={"score": "minutes"}).config.lower_is_better


def test_a_direction_holds_only_for_the_column_that_it_was_given_for(work):
    collab(work, "timed.csv", *ANSWERS)
    collab(work, "timed.csv", "--column", "score=tests", status=2)
    collab(work, "plain.csv", "--lower-is-better")
    write(work, {"plain.csv": PLAIN.replace("score", "Grade").replace("tests", "age")})
    collab(work, "plain.csv")
    assert leader(work, "plain") == "b"


def test_an_edit_of_study_toml_wins_over_a_remembered_flag(work):
    write(work, {"data/own/sessions.csv": PLAIN})
    collab(work, "own", "--lower-is-better")
    write(work, {"data/own/study.toml": "lower_is_better = false"})
    collab(work, "own")
    assert leader(work, "own") == "b"


def test_settings_left_in_the_cell_reach_no_other_study(work):
    first = opened(work, "01")
    first.edit('STUDY = ""', 'STUDY = "timed.csv"')
    first.edit("SETTINGS = {}", 'SETTINGS = {"lower_is_better": True, "columns": {"score": "minutes"}}')
    first.run()
    first.edit('"timed.csv"', '"plain.csv"')
    first.edit(', "columns": {"score": "minutes"}', "")
    with pytest.raises(InputError, match="lower_is_better"):
        first.run()
    first.save()
    collab(work, status=2)

    first.edit('SETTINGS = {"lower_is_better": True}', "SETTINGS = {}")
    first.run()
    assert not first.names["nb"].study.config.lower_is_better
    first.edit('"plain.csv"', '"timed.csv"')
    first.run()
    assert first.names["nb"].study.config.lower_is_better


def test_the_cell_can_say_that_its_settings_are_for_the_new_study_too(work):
    edit(work, "01", "SETTINGS = {}", 'SETTINGS = {"lower_is_better": True}')
    edit(work, "01", 'STUDY = ""', 'STUDY = "plain.csv"')
    collab(work)
    write(work, {"week2.csv": PLAIN})
    edit(work, "01", '"plain.csv"', '"week2.csv"')
    edit(work, "01", "SETTINGS = {", 'SETTINGS = {"study": "week2.csv", ')
    collab(work)
    assert leader(work, "week2") == "a"


def test_two_uploads_of_one_name_are_a_question(work):
    write(work, {"notebooks/plain.csv": PLAIN.replace(",b,", ",c,")})
    said = collab(work, "plain.csv", status=2)
    assert "./plain.csv" in said and "notebooks/plain.csv" in said
    collab(work, "./plain.csv")
    collab(work, "notebooks/plain.csv", "--out", "figures/new")
    assert (leader(work, "plain"), leader(work, "new")) == ("b", "c")


def test_an_export_asks_nothing_and_forget_clears_a_remembered_name(work):
    write(work, {"timed.csv": TIMED.replace(",b,", ",Manual,").replace("p7", "quixwick")})
    flags = [*ANSWERS, "--no-control", "--drop", "person=quixwick", "--outcome", "tests; higher_is_better"]
    flags += ["--not-summary", "quixwick", "--alias", "quixwick's tool=a"]
    run(work, "collab", "run", "timed.csv", *flags, "--until", "05")
    run(work, "collab", "export", "timed.csv", "--to", "public")
    public = load_study(work / "public").for_rating()
    assert (len(public), public.groupby("agent_id")["score"].mean().idxmax()) == (14, "a")
    run(work, "collab", "forget", "timed.csv", "quixwick", "--yes", status=1)  # for the export
    assert not any(
        b"quixwick" in path.read_bytes()
        for path in [*(work / "figures").rglob("*"), *work.glob("*.toml")]
        if path.is_file()
    )
    collab(work, "timed.csv")
