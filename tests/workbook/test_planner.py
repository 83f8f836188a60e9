import pandas as pd
import pytest
from projects import SCORES, project, run, said_in
from studies import write

from collab_utils import InputError, load_study, rating
from collab_utils.workbook.places import Run
from collab_utils.workbook.runner import run_planner


def test_a_pilot_sizes_a_study_whose_sheet_is_a_study_once_filled_in(tmp_path, monkeypatch, in_process):
    files = {
        "data/pilot/sessions.csv": SCORES,
        "roster.csv": "human_id,occupation\n" + "".join(f"00{i},{('nurse', 'clerk')[i % 2]}\n" for i in range(6)),
        "tasks.csv": "task_id,occupation\n" + "".join(f"t{i},{('Nurse', 'Clerk')[i % 2]}\n" for i in range(8)),
    }
    monkeypatch.chdir(write(project(tmp_path), files))
    run(tmp_path, "collab", "run", "pilot", "--until", "04")
    chosen = {"PILOT": "pilot", "ROSTER": "roster.csv", "TASKS": "tasks.csv", "SHEET": "data/main/sessions.csv"}
    chosen |= {"PEOPLE": [6], "SESSIONS_EACH": [3], "ROUNDS": 20}
    said = "\n".join(said_in(run_planner(Run.of("pilot"), chosen).read_bytes()))
    assert f"{rating.calibrate(load_study('data/pilot').sessions).variances['noise'] ** 0.5:.1f}" in said

    sheet = pd.read_csv("data/main/sessions.csv", dtype=str)
    assert (sheet["human_id"].astype(int) % 2 == sheet["task_id"].str[1:].astype(int) % 2).all()
    sheet.assign(score=[40 + i * 17 % 31 for i in range(18)]).to_csv("data/main/sessions.csv", index=False)
    run(tmp_path, "collab", "run", "main", "--until", "05")
    assert (tmp_path / "figures/main/tables/practice.csv").is_file()
    with pytest.raises(InputError, match="may hold scores"):
        run_planner(Run.of("pilot"), chosen)
