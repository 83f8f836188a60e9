"""The settings that say how a study was designed, and what it measured."""

import numpy as np
import pytest
from studies import keywords

from collab_utils import InputError, load_study
from collab_utils.study.flags import as_flag


def test_a_lone_sheet_can_say_that_agents_were_assigned_by_class(lone):
    given = {"assigned": True, "clusters": ["class room", "Participant"]}
    assert keywords(" ".join(as_flag(*setting) for setting in given.items())) == given
    study = lone("Participant,Tool,Score,Class-Room\np,a,50,7B\nq,b,60,7b\nr,b,70,\ns,a,80,8\n", **given)
    assert study.config.assigned and study.config.clusters == ["Class-Room", "human_id"]
    assert study.sessions["Class-Room"].fillna("").tolist() == ["7B", "7B", "", "8"]


def test_a_cluster_is_joined_from_the_people_or_the_tasks(folder):
    path = folder({"humans.csv": "human_id,Team\nP01,red\n", "tasks.csv": "task_id,Industry\nt2,52\nt1,54\n"})
    study = load_study(path, clusters=["team", "industry"])
    assert study.sessions[study.config.clusters].fillna("").to_dict("list") == {
        "Team": ["red", "", "red"],
        "sector": ["54", "54", "52"],
    }
    with pytest.raises(InputError, match=r'(?s)no column "taem".*Did you mean Team.*cannot be a cluster'):
        load_study(path, clusters=["taem", "score"])


TRIAL = """Participant;Condition;Time;Quality;Forecast;Level
p1;no ai;120,5;7;1,5;Low
p2;AI;0:45:00;8,5;NA;low
p3;No AI;4000 min;;3;
p4;AI;0,1;9;2;High
p5;No AI;7;6;2;Low
"""
TIMED = {"columns": {"score": "time"}, "unit": "minutes", "log_scale": True, "lower_is_better": True}


def test_a_trial_reads_from_its_flags_alone(lone):
    further = {"quality": {"score_range": [1, 10], "title": "Code quality", "lower_is_better": False}}
    given = TIMED | {"control": "NO AI", "covariates": ["forecast", "level"], "outcomes": further}
    study = lone(TRIAL, **keywords(" ".join(as_flag(*setting) for setting in given.items())))
    assert (study.config.control, study.questions) == ("No AI", [])
    assert {name: each.model_dump(exclude_defaults=True) for name, each in study.outcomes.items()} == {
        "score": {"title": "Time", "unit": "minutes", "log_scale": True, "lower_is_better": True},
        "Quality": {"title": "Code quality", "score_range": (1, 10)},
    }
    assert study.outcome("score").tolist() == [120.5, 45, 4000, 0.1, 7]
    assert study.sessions["score"].between(*study.config.score_range).all() and study.sessions["score"].idxmax() == 3
    assert study.outcome("Quality").fillna(-1).tolist() == [7, 8.5, -1, 9, 6]
    assert study.outcome("Quality", study.solo).empty
    assert study.sessions["Forecast"].fillna(-1).tolist() == [1.5, -1, 3, 2, 2]
    assert study.sessions["Level"].fillna("").tolist() == ["Low", "Low", "", "High", "Low"]
    assert not any("400" in note for note in study.notes)


@pytest.mark.parametrize(
    ("change", "settings", "message"),
    [
        (("0,1", "0"), {}, r"t.csv, row 5: Time is 0, which has no place on a log scale"),
        (("", ""), {"control": "no-ai"}, "Did you mean No AI"),
        ((";NA;", ";big;"), {"covariates": ["forecast"]}, 'row 3: Forecast is "big"'),
        (("", ""), {"outcomes": {"Quality": {"score_range": [1, 8]}}}, "row 3: Quality is 8,5, which is out of range"),
        (("", ""), {"outcomes": ["qualty"]}, "Did you mean Quality"),
        (("", ""), {"outcomes": {"Quality": {"units": "x"}}}, "Did you mean unit"),
        (("", ""), {"outcomes": ["Quality"], "covariates": ["quality"]}, "as an outcome and as a covariate"),
    ],
)
def test_a_slip_in_a_trial_is_named(lone, change, settings, message):
    with pytest.raises(InputError, match=message):
        lone(TRIAL.replace(*change), **TIMED, **settings)


def test_a_condition_is_the_agent_only_where_nothing_else_is(lone):
    assert set(lone("person,model,condition,score\np,m,c,50\n").sessions["agent_id"]) == {"m"}
    assert set(lone("person,control,treatment\np,50,60\n").sessions["agent_id"]) == {"control", "treatment"}
    assert set(lone("person,a,b,pre\np,50,60,1\n", covariates=["pre"]).sessions["agent_id"]) == {"a", "b"}


def test_passes_and_fails_may_be_words(lone):
    table = "person,tool,result,tested\np,a,Pass,TRUE\nq,b,fail,false\nr,b,,1\n"
    study = lone(table, outcomes=["tested"])
    assert [(each.pass_fail, each.score_range) for each in study.outcomes.values()] == [(True, (0, 1)), (True, None)]
    assert study.outcome("tested").tolist() == [1, 0, 1]
    assert lone(table, score_range=[0, 100]).outcome("score").dropna().tolist() == [100, 0]
    with pytest.raises(InputError, match='row 3: score is "no"'):
        lone("person,tool,score\np,a,4\nq,b,no\n")


def test_a_flag_keeps_an_outcomes_settings_and_peoples_numbers_are_traits(folder):
    files = {
        "study.toml": '[outcomes.cost]\nunit = "US $"\n',
        "sessions.csv": "human_id,agent_id,task_id,score,cost\np,a,t,50,3 US $\nq,a,t,60,4\n",
        "solo.csv": "agent_id,task_id,score,Cost\na,t,40,0.5\n",
        "humans.csv": 'human_id,GPA,Phone,Town,Pay\nq,3.5,5550100,Ulm,"1,234"\np,NA,5550101,7,\n',
    }
    study = load_study(folder(files), outcomes={"cost": {}})
    assert (study.outcomes["cost"].unit, study.outcome("cost").tolist()) == ("US $", [3, 4])
    assert study.outcome("cost", study.solo).tolist() == [0.5]
    assert study.traits.fillna(-1).to_dict() == {"GPA": {"p": -1, "q": 3.5}}


def test_two_public_trials_read(shared):
    timed = TIMED | {"columns": {"score": "minutes"}, "control": "No AI", "outcomes": ["codehealth"]}
    echoes = load_study(shared / "data/echoes/echoes.csv", **timed)
    logs = np.log(echoes.outcome("score")).groupby(echoes.sessions["agent_id"]).mean()
    assert np.exp(logs["AI"] - logs["No AI"]) == pytest.approx(0.672, abs=5e-4)
    assert list(echoes.outcomes) == ["score", "codehealth"]
    assert len(load_study(shared / "data/conformal/conformal.csv", control="control").sessions) == 600
