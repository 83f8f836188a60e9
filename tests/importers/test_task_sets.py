import json

import pandas as pd
import pytest
from studies import write

from collab_utils import InputError, load_study
from collab_utils._commands.import_tasks import import_task_set
from collab_utils.study.loading import check_study
from collab_utils.study.tables import read_table


def gdpval(folder, tasks, files=None):
    """A download of the first release, which has no rubrics, unless the tasks bring more columns."""
    usual = {"sector": "Government", "occupation": "Clerks", "prompt": "Do it.", "reference_files": []}
    index = pd.DataFrame([usual | task for task in tasks]).to_parquet()
    return write(folder, {"data/train-00000-of-00001.parquet": index, **(files or {})})


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("kind", ["gdpval", "apex", "apex-agents"])
def test_each_sample_gives_its_known_tasks(shared, tmp_path, kind):
    source = shared / "samples/tasks" / kind.replace("-", "_")
    known = json.loads((source.parent / "expected.json").read_bytes())[source.name]["tasks"]
    assert "terms" in import_task_set(kind, source, tmp_path)
    listed = read_table(tmp_path / "tasks.csv").cells.set_index("task_id")
    assert listed.index.tolist() == [task["task_id"] for task in known]
    for task in known:
        folder = tmp_path / "tasks" / task["task_id"]
        assert listed.at[task["task_id"], "sector" if kind == "gdpval" else "domain"] == task["group"]
        assert (folder / "prompt.md").read_text(encoding="utf-8") == task["prompt"] + "\n"
        inputs = [(source / path).read_bytes() for path in task["input_files"]]
        assert sorted(contents(folder / "references").values()) == sorted(inputs)
        rubric = json.loads((tmp_path / "rubrics/official" / f"{task['task_id']}.json").read_bytes())
        criteria = rubric["scoring_categories"][0]["criteria"]
        assert [criterion["points"] for criterion in criteria] == task["points"]
        assert criteria[0]["description"] == task["first_criterion"]
        assert (rubric["total_points"], rubric["source"]) == (task["max_points"], kind)


def test_a_new_study_lacks_only_its_sessions(tmp_path):
    import_task_set("gdpval", gdpval(tmp_path / "set", [{"task_id": "a/b"}]), tmp_path / "study")
    assert set(contents(tmp_path / "study")) == {"study.toml", "tasks.csv", "tasks/a%2Fb/prompt.md"}
    report = check_study(tmp_path / "study")
    assert ["has no sessions yet" in problem for problem in report.problems] == [True]
    assert report.findings.notes == []


def test_an_existing_study_only_gains_files(tmp_path):
    files = {
        "sessions.csv": "human_id,agent_id\nh,a\n",
        "tasks.tsv": "Task\tJob\nmine\tCook\nnew\tTypist\n",
        "tasks/MINE/prompt.md": "My own.",
    }
    study, source = (
        write(tmp_path / "study", files),
        gdpval(tmp_path / "set", [{"task_id": "mine"}, {"task_id": "new"}]),
    )
    before = contents(study)
    assert "Added 1 " in import_task_set("gdpval", source, study)
    after = contents(study)
    assert before.items() < after.items()
    tasks = load_study(study).tasks.fillna("")
    assert tasks[["occupation", "sector"]].to_numpy().tolist() == [["Cook", ""], ["Typist", "Government"]]
    assert "Added 0 " in import_task_set("gdpval", source, study)
    assert contents(study) == after


def test_a_pick_depends_on_the_seed_and_not_on_the_order(tmp_path):
    tasks = [{"task_id": f"{job}{n}", "occupation": job} for job in "xy" for n in range(9)]

    def pick(name, tasks, seed):
        import_task_set("gdpval", gdpval(tmp_path / f"{name}-set", tasks), tmp_path / name, per_occupation=2, seed=seed)
        return sorted(path.name for path in (tmp_path / name / "tasks").iterdir())

    first = pick("first", tasks, 0)
    assert [task_id[0] for task_id in first] == ["x", "x", "y", "y"]
    assert pick("reversed", tasks[::-1], 0) == first != pick("reseeded", tasks, 1)


def test_references_of_one_name_both_arrive_and_the_model_answer_does_not(tmp_path):
    files = {"r/1/a.txt": "one", "r/2/a.txt": "two", "r/3/answer.txt": "gold"}
    task = {"task_id": "t", "reference_files": list(files), "deliverable_files": ["r/3/answer.txt"]}
    import_task_set("gdpval", gdpval(tmp_path / "set", [task], files), tmp_path / "study")
    assert contents(tmp_path / "study/tasks/t/references") == {"a.txt": b"one", "a (2).txt": b"two"}


@pytest.mark.parametrize(
    ("task", "message"),
    [
        ({"reference_files": ["../private.txt"]}, "outside"),
        ({"reference_files": ["absent.txt"]}, "lacks files"),
        ({"reference_files": ["pointer.txt"]}, "git lfs pull"),
        ({"reference_files": ["deliverable_files/a.txt"]}, "model answer"),
        ({"rubric_json": '[{"criterion": "x"}]'}, 'row 1: task "t"'),
        ({"prompt": ""}, "prompt is empty"),
    ],
)
def test_a_bad_download_is_refused_and_leaves_nothing(tmp_path, task, message):
    files = {"../private.txt": "x", "pointer.txt": "version https://git-lfs.github.com/spec/v1"}
    with pytest.raises(InputError, match=message):
        import_task_set("gdpval", gdpval(tmp_path / "set", [{"task_id": "t"} | task], files), tmp_path / "study")
    assert not (tmp_path / "study").exists()


def test_a_wrong_source_or_target_is_named(tmp_path):
    with pytest.raises(InputError, match="mercor/APEX-v1-extended"):
        import_task_set("apex", tmp_path, tmp_path / "study")
    with pytest.raises(InputError, match="is not a study"):
        import_task_set("apex", tmp_path, write(tmp_path, {"holiday.jpg": b""}))


def test_harbor_folders_are_refused_by_name(tmp_path):
    source = write(tmp_path / "set", {"tasks/one/task.toml": "", "tasks/one/instruction.md": "Value the firm."})
    with pytest.raises(InputError, match=r"APEX-Agents 1\.1"):
        import_task_set("apex-agents", source, tmp_path / "study")


def test_two_tasks_with_one_id_are_refused(tmp_path):
    with pytest.raises(InputError, match='row 2: an earlier task has the id "T" too'):
        import_task_set("gdpval", gdpval(tmp_path / "set", [{"task_id": "t"}, {"task_id": "T"}]), tmp_path / "study")
