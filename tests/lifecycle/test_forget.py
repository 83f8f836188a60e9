import hashlib
import itertools
import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from filelock import FileLock
from lifecycle.looking import found, snapshot
from studies import write

from collab_utils import InputError, load_study
from collab_utils._commands.forget import forget
from collab_utils._commands.import_uploads import import_folder
from collab_utils._files import remove_file
from collab_utils._reading import Reader
from collab_utils.grading.judging import judge_questions
from collab_utils.grading.rubrics import read_rubrics
from collab_utils.workbook.results import Entry, Results

SESSIONS = """session_id,human_id,agent_id,task_id,score,conversation
quixwick-1,Quixwick,Quixwick's Codex,t1,10,Mine
s2,Marrowby,Codex,t1,20,Other
s3,QUIXWICK ,Manus,t2,30,
s4,Quixwick Jr,Manus,t2,40,
"""
SETTINGS = '# Ours.\n[aliases]\n"Quixwick\'s Codex" = "Codex"\n[grading]\njudges = ["openai/judge"]\n'
RUBRIC = {"scoring_categories": [{"name": "All", "criteria": [{"description": "Right", "points": 100}]}]}


def reply(key, text, files=(), sessions=()):
    hashes = [hashlib.sha256(content.encode()).hexdigest() for content in files]
    return {"key": key, "time": "t", "model": "m", "reply": text, "files": hashes, "sessions": list(sessions)}


def notebook(study):
    shown = [{"output_type": "display_data", "data": {"text/plain": [text]}} for text in (study, "A table: Quixwick")]
    return {"metadata": {}, "cells": [{"cell_type": "code", "source": "K = 2", "outputs": shown}]}


@pytest.fixture
def study(project):
    """A study with one person's name in every place that can hold it."""
    study = write(
        project / "data" / "pilot",
        {
            "study.toml": SETTINGS,
            "sessions.csv": SESSIONS,
            "humans.csv": "human_id,name\nQuixwick,Zebulon Fizz\nMarrowby,Ulric\n",
            "grades.csv": "session_id,grader_id,score\nquixwick-1,g,1\ns2,g,2\ns3,g,3\n",
            "truth.csv": "kind,id,skill\nhuman,Quixwick,1\nhuman,Marrowby,2\n",
            "released_ratings.csv": "kind,id,mu,sigma,conservative\nhuman,quixwick,1,1,1\nagent,Codex,1,1,1\n",
            "excluded.csv": "file,row,id,reason\nx,1,quixwick-9,skipped\nx,2,s9,skipped\n",
            "judgements.csv": "session_id,judge,score\nquixwick-1,j,1\ns2,j,2\n",
            "behaviours.csv": "session_id,checks\nquixwick-1,1\ns2,0\n",
            "roster.csv": "Participant,Phone\nQuixwick,555-0100\nMarrowby,555-0101\n",
            "surveys/pre.csv": "human_id,trust\nQuixwick,1\nMarrowby,2\nquixwick,3\n",
            "surveys/each.csv": "session_id,trust,why\ns3,1,Zebulon was tired\ns2,2,\n",
            "tasks/t1/prompt.md": "Write.",
            "rubrics/t1.json": RUBRIC,
            "sessions/quixwick-1/deliverables/a.txt": "By Zebulon",
            "sessions/quixwick-1/log.json": "two conversations",
            "sessions/s2/deliverables/a.txt": "By Ulric",
            "sessions/s2/log.json": "two conversations",
            "sessions/s3/deliverables/a.txt": "template",
            "sessions/s4/deliverables/a.txt": "template",
            "replies/judgements/a1.json": reply("a1", "Zebulon, earlier work", ["old"], ["quixwick-1"]),
            "replies/judgements/a2.failed-1.json": reply("a2", "Zebulon, refused", ["By Zebulon"], ["renamed"]),
            "replies/judgements/b1.json": reply("b1", "Shared", ["template"], ["s3", "s4"]),
            "replies/judgements/b2.json": reply("b2", "Shared since", ["template"], ["s3"]),
            "replies/judgements/c1.json": reply("c1", "Ulric", ["By Ulric"], ["s2"]),
            "replies/behaviours/d1.json": reply("d1", "Zebulon asks", ["two conversations"], ["quixwick-1"]),
            "replies/behaviours/d2.json": reply("d2", "Ulric asks", ["two conversations"], ["s2"]),
            f"replies/judgements/.{'0' * 32}.part": "Zebulon, cut off",
        },
    )
    loaded = load_study(study)
    (question,) = judge_questions(loaded, Reader(), read_rubrics(loaded))["quixwick-1", "openai/judge"]
    write(study, {f"replies/judgements/{question.key}.json": reply(question.key, "Zebulon, known by its key alone")})
    import_folder(write(project.parent / "drive", {"Zebulon Fizz.md": "z", "x.md": "old", "s2/b.md": "u"}), study)

    results = Results(project / "figures" / "pilot", study)
    with results.editing() as records:
        records["01"] = Entry(finished=True, outputs=["tables/humans.csv"])
    write(results.folder, dict.fromkeys(["tables/humans.csv", "run/cache/a.json", "run/01/logs.parquet"], "Quixwick"))
    saved = notebook("Study: pilot (data/pilot).")
    write(project / "notebooks", {"mine.ipynb": saved, ".ipynb_checkpoints/mine-checkpoint.ipynb": saved})
    return study


def forgotten(study, person="quixwick", **more):
    return forget(study, person, confirm=lambda _: True, results=[study.parents[1] / "figures" / "pilot"], **more)


def test_nothing_of_the_person_is_left_and_nothing_of_the_others_goes(study, project):
    write(study, {"sessions.csv": SESSIONS.replace("Quixwick Jr", "Nettlebed")})
    said, left = forgotten(study)

    assert not left
    assert not found(project, "quixwick", "zebulon", "555-0100")
    after = load_study(study)
    assert after.sessions["session_id"].tolist() == ["s2", "s4"]
    assert (len(after.grades), len(after.truth), len(after.released_ratings)) == (1, 1, 1)
    assert after.survey("pre")["trust"].to_dict() == after.survey("each")["trust"].to_dict() == {"Marrowby": 2}
    assert {name.split("/")[0] for name in snapshot(study / "sessions")} == {"s2", "s4"}
    replies = {path.stem: json.loads(path.read_bytes())["sessions"] for path in study.glob("replies/*/*.json")}
    assert replies == {"b1": ["s4"], "b2": [], "c1": ["s2"], "d2": ["s2"]}
    assert found(study, "s9", "555-0101", "s2,j", "s2,0", "# Ours", "s2/b.md") == [
        *["behaviours.csv", "excluded.csv", "judgements.csv", "roster.csv", "study.toml", "uploads/proposal.csv"]
    ]
    assert found(project / "notebooks", "K = 2")
    assert "git history" in said
    assert "providers" in said


def test_someone_with_a_longer_name_stays_and_what_names_them_is_pointed_out(study):
    write(study, {"sessions/Quixwick Jr old/a.txt": "kept"})
    pd.DataFrame({"thanks": ["Zebulon Fizz"]}).to_excel(study / "sessions" / "s2" / "deliverables" / "thanks.xlsx")
    left = forgotten(study).left
    assert load_study(study).sessions["human_id"].tolist() == ["Marrowby", "Quixwick Jr"]
    assert (study / "sessions" / "Quixwick Jr old").is_dir()
    assert [path.name for path in left] == ["thanks.xlsx", "sessions.csv"]  # whose Quixwick Jr may be them
    assert forgotten(study).left.keys() == left.keys()  # though the study no longer knows their name


def test_it_shows_what_would_go_and_changes_nothing_unless_confirmed(study, project):
    before, shown = snapshot(project), []
    assert forget(study, "Quixwick", confirm=shown.append, results=[project / "figures" / "pilot"]) is None
    assert snapshot(project) == before
    for line in ["rows of data/pilot/sessions.csv: 2", "their work and logs: 4", "sessions/s3", "figures/pilot"]:
        assert line in shown[0]


def die_after(allowed, patch):
    """Interrupt the process at its next replacing of a file or deletion, once it has made so many."""
    changes = itertools.count()

    def dying(real):
        def call(*paths, **options):
            if next(changes) == allowed:
                raise KeyboardInterrupt
            return real(*paths, **options)

        return call

    patch.setattr(Path, "replace", dying(Path.replace))
    patch.setattr("collab_utils._commands.leaver.remove_file", dying(remove_file))


def test_a_kill_part_way_harms_nobody_else_and_a_second_attempt_finishes(study, project, monkeypatch):
    def outcome():
        return {name: data for name, data in snapshot(project).items() if not name.endswith("withdrawn.toml")}

    for path in (project / "notebooks").glob("*_*.ipynb"):  # only to save time
        path.write_bytes(b"{}")
    start, before = shutil.copytree(project, project.parent / "start"), outcome()
    forgotten(study)
    wanted = outcome()
    untouched = {name: data for name, data in before.items() if wanted.get(name) == data}

    for allowed in itertools.count(1, 3):
        for folder in ("data", "figures", "notebooks"):
            shutil.rmtree(project / folder)
            shutil.copytree(start / folder, project / folder)
        with monkeypatch.context() as patch:
            die_after(allowed, patch)
            try:
                forgotten(study)
                break
            except KeyboardInterrupt:
                pass
        assert untouched.items() <= outcome().items()
        assert {"s2", "s4"} <= set(load_study(study).sessions["session_id"])
        forgotten(study)
        assert outcome() == wanted, f"killed at write {allowed}"
    assert allowed > 20


def test_sheets_and_uploads_that_come_again_do_not_bring_the_person_back(study, project):
    sheets = {name: data for name, data in snapshot(study).items() if name.endswith(".csv") and "uploads" not in name}
    del sheets["excluded.csv"]
    forgotten(study)
    write(study, sheets)

    again = load_study(study)
    assert again.sessions["session_id"].tolist() == ["s2", "s4"]
    told = "".join([*again.notes, *(table.to_csv() for table in (again.dropped, again.truth, again.released_ratings))])
    assert "quixwick" not in told.lower()
    drive = write(project.parent / "drive", {"quixwick/for Marrowby.md": "new", "s2/on quixwick.md": "his"})
    import_folder(drive, study)
    assert pd.read_csv(study / "uploads" / "proposal.csv")["file"].tolist() == ["s2/b.md", "s2/on quixwick.md"]


def test_numbered_sessions_keep_their_numbers(project):
    sheet = "person,agent\nQuixwick,a\nMarrowby,a\nQuixwick,b\nNettlebed,b\nPuddlefoot,a\n"
    study = write(
        project / "data" / "pilot", {"sessions.csv": sheet, **{f"sessions/{n}/log.txt": "." for n in "12345"}}
    )
    forgotten(study)
    forgotten(study, "Nettlebed")
    for _ in ("as erased", "as downloaded again"):
        assert load_study(study).sessions.set_index("session_id")["human_id"].to_dict() == {
            "2": "Marrowby",
            "5": "Puddlefoot",
        }
        write(study, {"sessions.csv": sheet})
    assert sorted(snapshot(study / "sessions")) == ["2/log.txt", "5/log.txt"]


def test_a_lone_workbook_with_a_column_for_each_agent(project):
    table = write(project / "data", {"other.csv": "Quixwick"}) / "ratings.xlsx"
    sheet = pd.DataFrame({"Colleague": ["Quixwick", "Marrowby"], "Codex": [1, 2], "Manus": [3, 4]})
    sheet.to_excel(table, index=False)
    settings = {"columns": {"human_id": "Colleague"}, "agent_columns": ["Codex", "Manus"]}
    with pytest.raises(InputError, match="Nothing was erased"):
        forgotten(table)
    forgotten(table, overrides=settings)
    assert found(project, "quixwick") == ["data/other.csv"]
    sheet.to_excel(table, index=False)
    assert load_study(table, **settings).sessions["score"].tolist() == [2, 4]


def test_another_studys_results_and_notebooks_are_left_alone(study, project):
    write(project, {"mine/notes.txt": "Quixwick", "notebooks/other.ipynb": notebook("Study: example (data/example).")})
    said, left = forget(study, "Quixwick", confirm=lambda _: True, results=[project / "mine", project / "absent"])
    assert found(project / "mine", "quixwick") == ["notes.txt"]
    assert found(project / "notebooks", "quixwick") == ["other.ipynb"]
    assert "mine does not hold this study's results" in said
    assert list(left) == [project / "mine/notes.txt", project / "notebooks/other.ipynb", study / "sessions.csv"]


@pytest.mark.parametrize("lock", ["data/pilot/replies/.lock", "figures/pilot/run/.lock"])
def test_it_does_not_start_during_a_run(study, project, lock):
    before = snapshot(project)
    with FileLock(project / lock), pytest.raises(InputError, match="run is writing"):
        forgotten(study)
    assert snapshot(project) == before


def test_a_mistyped_id_or_a_damaged_record_is_refused(study):
    with pytest.raises(InputError, match="Did you mean Marrowby"):
        forgotten(study, "Marowby")
    write(study, {"withdrawn.toml": "salt = 1"})
    with pytest.raises(InputError, match="not a readable record of withdrawals"):
        load_study(study)
