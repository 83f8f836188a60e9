"""Small files on which a guess once misled, each held to its right reading."""

import numpy as np
import pytest
from studies import asked, keywords, pasted, proposed

from collab_utils import InputError, load_study, rating


@pytest.fixture
def read(shared):
    return lambda name, flags="": load_study(shared / "misleading" / name, **keywords(flags))


def fitted(study):
    return rating.calibrate(study.for_rating(), **study.design())


def means(study):
    return study.for_rating().groupby("agent_id")["measured"].mean().to_dict()


def offered(question, role):
    return {answer.settings.get("columns", {}).get(role) for answer in question.answers}


def test_a_task_under_another_header_is_asked_for(read):
    assert proposed(read("reading/article.csv")) == {"columns": {"task_id": "article"}}
    gap = fitted(read("reading/article.csv", "--column task_id=article")).about("these").difference("Beta", "Alpha")
    assert gap.mean == pytest.approx(7, abs=1)
    assert read("reading/article.csv", "--no-task").for_rating()["task_id"].isna().all()


def test_an_assignment_that_never_repeats_is_no_task(read):
    flags = "--column agent_id=Input.model --column score=Answer.score --assigned"
    study = read("reading/mturk.csv", flags)
    assert asked(study) == ["task"] and offered(study.questions[0], "task_id") >= {"HITId", "AssignmentId", False}
    fit = fitted(read("reading/mturk.csv", f"{flags} --column task_id=HITId"))
    assert fit.task_count == 6 and not rating.verdict(fit.about("new")).decided


@pytest.mark.parametrize("name", ["wide_minutes", "wide_clock", "wide_level"])
def test_a_column_for_each_agent_is_asked_about_and_so_is_its_direction(read, name):
    assert asked(read(f"reading/{name}.csv", "--assigned")) == ["arm", "direction"]


def test_the_wide_sheets_once_answered(read):
    answers = "--agent-column 'No AI' --agent-column Helper --lower-is-better"
    minutes = means(read("reading/wide_minutes.csv", answers))
    assert minutes["No AI"] - minutes["Helper"] == pytest.approx(21, abs=1)
    clock = read("reading/wide_clock.csv", answers)
    assert (clock.outcomes["score"].unit, clock.sessions["measured"][:2].tolist()) == ("minutes", [38, 31])
    assert proposed(read("reading/wide_level.csv"))["agent_columns"] == ["Alpha", "Beta"]


def test_a_second_measure_makes_the_main_outcome_a_question(read):
    study = read("reading/minutes_and_quality.csv", "--column agent_id=Group")
    assert asked(study) == ["score"] and offered(study.questions[0], "score") == {"Minutes", "Quality"}
    assert {"columns": {"score": "Quality"}, "outcomes": {"Minutes": {}}} in [
        answer.settings for answer in study.questions[0].answers
    ]


def test_keeping_what_differs_is_dropping_what_is_equal(read):
    kept, dropped = (
        read("reading/filter.csv", each) for each in ("--keep attention!=failed", "--drop attention=failed")
    )
    assert kept.sessions.equals(dropped.sessions) and set(kept.sessions["attention"]) == {"passed"}


def test_pretests_are_no_sessions_but_a_covariate(read):
    assert proposed(read("reading/pre_post.csv")) == {"before": {"Phase": ["pre"]}}
    study = read("reading/pre_post.csv", "--assigned --before Phase=pre")
    assert np.ptp(fitted(study).agents["mu"]) == pytest.approx(20, abs=2)
    assert (len(study.sessions), study.sessions["score_before"][:2].tolist()) == (80, [44, 47])


def test_a_zero_far_below_the_rest_is_asked_about(read):
    answers = "--agent-column Alpha --agent-column Beta --higher-is-better"
    assert asked(read("reading/zero_for_absent.csv", answers)) == ["code"]
    blank, real = (
        means(read("reading/zero_for_absent.csv", f"{answers} --{each} 0")) for each in ("missing", "not-missing")
    )
    assert blank["Alpha"] > blank["Beta"] and real["Alpha"] < real["Beta"]


FACTORS = "--factor accuracy --factor explanation"


def test_a_mark_or_a_blank_is_no_level(read):
    assert proposed(read("reading/factor_na.csv", FACTORS))["missing"] == ["accuracy=NA"]
    with pytest.raises(InputError, match="row 26"):
        read("reading/factor_blank.csv", FACTORS)
    for name, flag in [("na", "--missing accuracy=NA"), ("na", "--drop accuracy="), ("blank", "--drop accuracy=")]:
        rated = read(f"reading/factor_{name}.csv", f"{FACTORS} {flag}").for_rating()
        assert (len(rated), set(rated["accuracy"])) == (24, {"low", "high"})


def test_a_label_is_offered_though_it_looks_like_a_mark(read):
    study = read("reading/label_missing.csv")
    assert sorted(pasted(study, 0)["score_labels"]) == ["Complete", "Missing", "Partial"]
    labels = "--score-label Missing --score-label Partial --score-label Complete"
    assert len(read("reading/label_missing.csv", labels).for_rating()) == 40


def test_a_label_that_nobody_got_is_a_step_of_the_scale(read):
    labels = " ".join(f"--score-label {label}" for label in ("poor", "fair", "good", "excellent"))
    assert means(read("reading/unused_label.csv", labels)) == {"No AI": 2.5, "Helper": 3.5}


def test_a_stray_word_under_a_named_item_is_refused_by_its_row(read):
    with pytest.raises(InputError, match=r'row \d+: born is "Utopia"'):
        read("reading/stray_answer")


def test_every_column_is_on_offer(read):
    assert proposed(read("reading/engineers.csv")) == {"columns": {"human_id": "Engineer"}}


@pytest.mark.parametrize(("name", "column"), [("out_of", "Out of"), ("one_teacher", "Teacher")])
def test_a_column_that_matches_the_arms_is_asked_about(read, name, column):
    study = read(f"claims/{name}.csv")
    assert [pasted(study, place) for place in (0, 1)] == [{"clusters": [column]}, {"ignore": [column]}]
    assert read(f"claims/{name}.csv", f"--ignore '{column.lower()}'").config.ignore == [column]


def test_classes_that_are_numbered_in_each_arm_are_asked_about(shared, read):
    study, path = read("claims/classes_1_to_4.csv"), shared / "misleading/claims/classes_1_to_4.csv"
    nested, crossed = (load_study(path, **pasted(study, place)) for place in (0, 1))
    assert [each.for_rating()[each.config.clusters[0]].nunique() for each in (nested, crossed)] == [8, 4]


def test_a_blank_in_an_agents_column_is_a_session_with_no_score(read):
    sessions = read("claims/wide_blanks.csv").sessions
    assert sessions.groupby("agent_id")["score"].agg(["size", "count"]).loc["Gamma"].tolist() == [40, 15]
