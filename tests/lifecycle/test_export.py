"""The export of a run whose hand-overs are written here. test_story.py exports a real run, and runs the export."""

import contextlib

import pandas as pd
import pytest
from lifecycle.looking import found, snapshot
from projects import project as new_project
from studies import write

from collab_utils import InputError, load_study
from collab_utils._commands.export import export
from collab_utils.grading.judging import given_judgements
from collab_utils.workbook.places import Run
from collab_utils.workbook.sources import numbered
from collab_utils.workbook.stamps import Status

SETTINGS = """
name = "Quixwick's study"
score_range = [1, 5]
lower_is_better = true
[items.recommend]
labels = ["0", "1", "2"]
[items.partner]
title = "Like Marrowby?"
labels = ["Quixwick", "Marrowby"]
[surveys.pre]
columns = { recommend = "Q1", partner = "Q2", phone = "Q3" }
"""
FILES = {
    "study.toml": SETTINGS,
    "sessions.csv": "session_id,human_id,agent_id,task_id,score,started_at,Quixwick's notes\n"
    "quixwick-1,Quixwick,Codex,gribble,1,2031-03-14 09:41,192.0.2.7\n"
    "quixwick-2,Quixwick,Manus,gribble,2,2031-03-13 09:41,\n"
    "marrowby-1,Marrowby,Codex,gribble,5,,\n",
    "solo.csv": "session_id,agent_id,task_id,score\ngribble-solo,Codex,gribble,4\n",
    "tasks.csv": "task_id,sector,occupation\ngribble,Finance,Aide to Quixwick\n",
    "humans.csv": "human_id,email,experience_years\nQuixwick,zq@example.org,3\nNettlebed,,4\n",
    "truth.csv": "kind,id,skill\nhuman,quixwick,1.5\nagent,Codex,2\n",
    "surveys/pre.csv": "human_id,Q1,Q2,Q3\nQuixwick,0,Marrowby,5550100\nMarrowby,2,Quixwick,5550101\n",
    "surveys/Marrowby's export.csv": "human_id,trust\nQuixwick,7\n",
}


def ran(project, files=FILES):
    """Leave what notebooks 01 to 05 would."""
    run = Run.of(str(write(project / "data" / "pilot", files)))
    study = run.load()
    verdict = {"session_id": "quixwick-1", "judge": "openai/tuned-by-marrowby", "reason": "Quixwick says"}
    criterion = {"category": "Gribble", "criterion": "Names gribble", "points": 3, "max_points": 4}
    handed_over = {
        "scores": pd.concat([study.sessions, study.solo])[["session_id", "score"]],
        "judgements": pd.DataFrame([verdict | {"score": 75, "length": 9, "work": "work-gribble", "asked": "2031-"}]),
        "judge_probes": pd.DataFrame(
            [{"judge": "j", "task_id": "gribble", "probe": "empty", "score": 0.0, "passed": True, "without_plea": 0.0}]
        ),
        "judgement_criteria": pd.DataFrame([verdict | criterion]),
    }
    for source in numbered(project)[:5]:
        status = Status(run)
        status.open(source, source.parameters | {"K": 2.0, "LIVE": True}, None, by_hand=False)
        for name, table in handed_over.items() if source.number == "03" else []:
            path = status.results.table_path(source, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            table.to_parquet(path)
            with status.results.editing() as records:
                records[source.key].tables.append(name)
        status.finish(source)
    return run


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    root = new_project(tmp_path_factory.mktemp("project")).resolve()
    with contextlib.chdir(root):
        export(ran(root), root / "public")
    return root / "public"


def test_no_name_gets_out_through_a_header_a_label_a_file_name_or_a_judge(exported):
    planted = ["quixwick", "marrowby", "nettlebed", "gribble", "example.org", "192.0.2.", "2031-", "5550100"]
    assert not found(exported, *planted)


def test_the_numbers_read_back_as_the_study_had_them(exported):
    public = load_study(exported)
    sessions = public.sessions.set_index("score")
    quixwick = sessions.at[5, "human_id"]

    assert sessions.loc[[5, 4], "order"].astype(float).tolist() == [2, 1]
    assert sessions["human_id"].eq(quixwick).to_dict() == {5: True, 4: True, 1: False}
    assert public.solo[["task_id", "score"]].to_numpy().tolist() == [[sessions.at[5, "task_id"], 2]]
    assert public.survey("pre").loc[quixwick].to_dict() == {"recommend": 1, "partner": 2}
    assert public.survey("survey-1")["trust"].to_dict() == {quixwick: 7}
    assert public.truth.set_index("id")["skill"].to_dict() == {"Codex": 2, quixwick: 1.5}
    assert public.humans.set_index("human_id")["experience_years"].dropna().to_dict() == {quixwick: 3}
    assert public.tasks["sector"].tolist() == ["52"]
    assert given_judgements(public).set_index("session_id")["score"].to_dict() == {sessions.at[5, "session_id"]: 75}
    assert sorted(pd.read_csv(exported / "sessions.csv")["score"]) == [1, 2, 5]
    assert public.config.lower_is_better and not public.notes and not public.questions


def test_the_readme_explains_every_column_and_carries_the_changed_parameters(exported):
    readme = (exported / "README.md").read_text(encoding="utf-8")
    tables = [name for name in snapshot(exported) if name.endswith(".csv")]
    assert "details/points.csv" in tables
    for name in tables:
        assert all(f"| {name} | {column} |" in readme for column in pd.read_csv(exported / name))
    assert "\ncollab run FOLDER --set K=2.0\n" in readme
    assert "Answers to phone" in readme
    assert "| passed | 1 if the judge passed" in readme
    assert "| probes.csv | task_id | A task" in readme


def test_two_exports_share_no_pseudonym(project):
    run, ids = ran(project), []
    for folder in (project / "one", project / "two"):
        export(run, folder)
        ids.append(set(load_study(folder).sessions[["session_id", "human_id", "task_id"]].stack()))
    assert len(ids[0]) == 6
    assert ids[0].isdisjoint(ids[1])


def test_an_agent_a_header_and_a_unit_that_name_someone_are_reworded_and_still_read(project):
    settings = 'unit = "Zebulon Fizz\'s stars"\ncontrol = "Marrowby\'s bot"\ncovariates = ["days with quixwick"]\n'
    settings += "lower_is_better = false\n"
    files = {
        "study.toml": settings + 'numeric = ["days with quixwick"]\nitems.trust_in_marrowby.range = [1, 5]\n',
        "sessions.csv": "session_id,human_id,agent_id,score,days with quixwick\n"
        "quixwick-1,Quixwick,Claude Code,10,1.5\nb,Marrowby,Marrowby's bot,20,2.5\nc,Claude,Claude Code,30,4\n",
        "humans.csv": "human_id,manager\nQuixwick,Zebulon Fizz\n",
        "benchmarks.csv": "agent_id,by zq@example.org\nMarrowby's bot,1\nClaude Code,2\n",
        "surveys/pre.csv": "human_id,trust_in_marrowby\nQuixwick,4\nMarrowby,5\n",
    }
    export(ran(project, files), project / "public")

    assert not found(project / "public", "quixwick", "marrowby", "zebulon", "example.org")
    public = load_study(project / "public")
    agents = public.sessions.set_index("score")["agent_id"]
    assert agents.to_dict() == {10: "Claude Code", 20: public.config.control, 30: "Claude Code"}
    assert sorted(public.sessions[public.config.covariates[0]]) == [1.5, 2.5, 4]
    assert sorted(public.survey("pre").iloc[:, 0]) == [4, 5]
    assert set(public.benchmarks["agent_id"]) == set(agents)


def test_stale_results_and_a_folder_in_use_are_refused(project):
    run = ran(project)
    with pytest.raises(InputError, match="already exists"):
        export(run, project / "notebooks")
    write(run.study, {"solo.csv": FILES["solo.csv"].replace(",4", ",3")})
    with pytest.raises(InputError, match=r"solo\.csv changed"):
        export(run, project / "public")
    assert not (project / "public").exists()
