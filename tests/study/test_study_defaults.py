"""Small files that were once read wrongly by default, each held to its right result."""

import numpy as np
import pytest
from studies import asked, keywords, pasted

from collab_utils import InputError, load_study, rating

TIMES = "--column score=minutes --lower-is-better --unit minutes --log-scale"


@pytest.fixture
def read(shared):
    """Load a file with these flags, and give each open question its first answer."""

    def load(name, flags="", questions=()):
        path, given = shared / "defaults/reading" / name, keywords(flags)
        study = load_study(path, **given)
        assert asked(study) == list(questions)
        answers = pasted(study, *[0] * len(questions))
        columns = given.get("columns", {}) | answers.get("columns", {})
        return load_study(path, **given | answers | {"columns": columns})

    return load


def fitted(study):
    return rating.calibrate(
        study.for_rating(), **study.config.model_dump(include={"clusters", "covariates", "assigned"})
    )


@pytest.mark.parametrize(
    ("name", "flags", "questions", "winner"),
    [
        ("lower_in_header.csv", "", [], "Quick"),
        ("minutes.csv", "", ["score", "direction"], "Quick"),
        ("minutes.csv", "--column score=minutes", ["direction"], "Quick"),
        ("minutes.csv", "--column score=minutes --unit minutes", ["direction"], "Quick"),
        ("wide_minutes.csv", "", ["arm", "direction"], "Quick (minutes)"),
        ("total_time.csv", "--column score=total-time", ["direction", "control"], "Copilot"),
        ("nbsp.csv", "", [], "Claude Code"),
        ("classes.csv", "--assigned", [], None),
        ("rating_99.csv", "", ["code"], None),
        ("covariate_999.csv", "--covariate pretest --assigned", ["code"], None),
        ("excluded", "", ["excluded"], None),
    ],
)
def test_the_winner(read, name, flags, questions, winner):
    verdict = rating.verdict(fitted(read(name, flags, questions)))
    assert (verdict.best if verdict.decided else None) == winner


def test_the_gaps(read):
    study = read("row_index.csv", "--control 'No AI' --assigned", ["person"])
    (agent,) = set(study.sessions["agent_id"]) - {"No AI"}
    assert len(study.humans) == 12
    assert fitted(study).about("these").difference(agent, "No AI").mean == pytest.approx(8.5, abs=0.05)
    sites = fitted(read("site_codes.csv", "--covariate site --assigned"))
    assert np.ptp(sites.agents["mu"]) == pytest.approx(0, abs=0.05)
    pretest = fitted(read("covariate_999.csv", "--covariate pretest --assigned", ["code"]))
    assert np.ptp(pretest.agents["mu"]) == pytest.approx(0.2, abs=0.05)
    assert len(read("excluded", "", ["excluded"]).sessions) == 15


def test_the_arms(read):
    assert read("no_ai.csv").config.control == "No AI"
    assert set(read("twins_punct.csv", "", ["same agent"]).sessions["agent_id"]) == {"GPT-4", "Claude"}
    assert set(read("mixed_enc.csv", "", ["same agent"]).sessions["agent_id"]) == {"Modèle", "Beta"}


def test_the_times(read):
    assert read("minutes_m99.csv", TIMES, ["code"]).outcome("score").min() > 0
    study = read("over_60.csv", TIMES)
    assert set(study.outcome("score")[study.sessions["score_at_limit"]]) == {60}
    started = read("zones.csv").sessions.pivot(index="human_id", columns="agent_id", values="started_at")
    assert (started["B"] < started["A"]).all()


def test_the_workbooks(read):
    study = read("percent_folder")
    assert study.sessions["score"].min() > 10 and study.solo["score"].tolist() == [60, 55]
    assert read("merged.ods").sessions["task_id"].value_counts().tolist() == [6] * 4


def test_the_surveys_and_people(read):
    study = read("survey_codes", "", ["code", "code"])
    assert study.survey("post").stack().dropna().between(1, 5).all()
    assert study.traits["age"].dropna().between(18, 80).all()
    assert "tools" not in read("select_all").survey("pre")
    answers = read("reversed_labels").survey("pre")
    assert answers["doubt"].tolist() == answers["doubt2"].tolist() == [5, 4, 1]
    with pytest.raises(InputError, match="human_id"):
        read("humans_no_id")
