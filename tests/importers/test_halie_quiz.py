import runpy

import pytest
from projects import ROOT

from collab_utils import load_study, rating

QUIZ = ROOT / "data" / "halie-quiz"


def test_the_script_makes_the_committed_files(shared, tmp_path):
    runpy.run_path(ROOT / "scripts/make_halie_quiz.py")["make"](shared / "data/halie", tmp_path)
    made = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    assert made == {name: (QUIZ / name).read_bytes() for name in ("LICENSE", "README.md", "sessions.csv", "study.toml")}


def test_the_quiz_gives_the_gap_that_lme4_does():
    study = load_study(QUIZ)
    assert (len(study.sessions), len(study.humans), len(study.tasks)) == (3310, 331, 30)
    assert (study.config.control, study.outcomes["score"].pass_fail) == ("No AI", True)
    skill = rating.calibrate(study.sessions).agents.set_index("agent_id")["mu"]
    assert skill["InstructDavinci"] - skill["No AI"] == pytest.approx(20.17, abs=0.005)
