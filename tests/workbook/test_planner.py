import re
import sys
from contextlib import closing

import pandas as pd
import pytest
from projects import SCORES, opened, project, run, said_in
from studies import write

from collab_utils import InputError, load_study, rating
from collab_utils.workbook import planning
from collab_utils.workbook.kernels import Kernel
from collab_utils.workbook.places import Run
from collab_utils.workbook.sources import Saved


def run_planner(run, settings):
    source = Saved(run.root / "notebooks/plan_a_study.ipynb")
    with closing(Kernel()) as kernel:
        kernel.execute(source, copy := run.out / "run" / source.name, settings, {}, sys.stderr)
    return copy


def test_a_pilot_sizes_a_study_whose_sheet_is_a_study_once_filled_in(tmp_path, monkeypatch, in_process):
    files = {
        "data/pilot/sessions.csv": SCORES,
        "notebooks/roster.csv": "Participant,occupation\n"
        + "".join(f"00{i},{('nurse', 'clerk')[i % 2]}\n" for i in range(6)),
        "tasks.csv": "task_id,occupation\n" + "".join(f"t{i},{('Nurse', 'Clerk')[i % 2]}\n" for i in range(8)),
    }
    monkeypatch.chdir(write(project(tmp_path), files))
    run(tmp_path, "collab", "run", "pilot", "--until", "07")
    chosen = {"PILOT": "pilot", "ROSTER": "roster.csv", "TASKS": "tasks.csv", "SHEET": "data/main/sessions.csv"}
    chosen |= {"PEOPLE": [4], "GAP": 20, "SESSIONS_EACH": [3], "ROUNDS": 20}
    said = "\n".join(said_in(run_planner(Run.of("pilot"), chosen).read_bytes()))
    assert f"{rating.calibrate(load_study('data/pilot').sessions).variances['noise'] ** 0.5:.1f}" in said

    assert "With your roster:\n6 people with 3 sessions each" in said
    gap, variances = float(re.search(r"a gap of about ([\d.]+)", said)[1]), planning.pilot_variances("pilot")
    smaller, larger = (
        rating.power(times * gap, [6], [3], 3, 8, variances, 100)["power"].item() for times in (0.5, 1.5)
    )
    assert smaller < 0.8 < larger

    sheet = pd.read_csv("data/main/sessions.csv", dtype=str)
    assert (sheet["human_id"].astype(int) % 2 == sheet["task_id"].str[1:].astype(int) % 2).all()
    sheet.assign(score=[40 + i * 17 % 31 for i in range(18)]).to_csv("data/main/sessions.csv", index=False)
    run(tmp_path, "collab", "run", "main", "--until", "09")
    assert (tmp_path / "figures/main/tables/practice.csv").is_file()
    with pytest.raises(InputError, match="may hold scores"):
        run_planner(Run.of("pilot"), chosen)


def test_a_roster_that_is_not_there_is_told_before_any_simulation_and_a_size_is_searched_for(tmp_path):
    planner = opened(project(tmp_path), "plan")
    planner.edit('ROSTER = ""', 'ROSTER = "gone.csv"')
    with pytest.raises(InputError):
        planner.run()
    assert "tried" not in planner.names

    for old, new in [('"gone.csv"', '""'), ("[15, 30, 60, 120]", "[4]"), ("[2, 3, 6]", "[6]"), ("= 200", "= 20")]:
        planner.edit(old, new)
    planner.edit("GAP = 8.0", "GAP = 15.0")
    planner.run()
    assert planner.names["plan"]["people"] > 4 and planner.names["plan"]["power"] >= 0.8
    doubled = planner.names["tried"].query("power >= 0.8")["people"].min()
    assert doubled / 2 < planner.names["plan"]["people"] < doubled


@pytest.mark.parametrize(
    "roster",
    [
        "Ann Lee\nBo Ek\nCy Ng\n",
        "Engineer\nAnn Lee\nBo Ek\nCy Ng\nann lee\n",
        "Our team\n\nName,Email\nAnn Lee,a@example.org\nBo Ek,b@example.org\nCy Ng,c@example.org\nTotal,3\n",
        "First name;Last name\nAnn;Lee\nBo;Ek\nCy;Ng\n",
    ],
)
def test_a_roster_is_read_as_people_keep_one(tmp_path, monkeypatch, roster):
    monkeypatch.chdir(write(project(tmp_path), {"roster.csv": roster}))
    assert planning.read_list("roster.csv", "human_id")["human_id"].tolist() == ["Ann Lee", "Bo Ek", "Cy Ng"]
