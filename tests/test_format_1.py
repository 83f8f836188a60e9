"""What was stored in format 1 must open and replay in every later version. The fixture is never regenerated."""

import shutil
from pathlib import Path

import pytest
from projects import outputs

from collab_utils import grading, load_study
from collab_utils.grading.llm import LLM

FIXTURE = Path(__file__).parent / "fixtures/format-1"


@pytest.fixture
def llm(tmp_path, monkeypatch):
    """Live, so that a key which has changed shows as a call."""
    monkeypatch.setattr("collab_utils.grading.sending.Sender.send", lambda *_: pytest.fail("A call was made."))
    return LLM(load_study(shutil.copytree(FIXTURE, tmp_path / "study")), live=True)


def test_judgements_replay(llm):
    totals = grading.judge(llm, grading.read_rubrics(llm.study)).totals
    assert totals.groupby("judge")["score"].agg(list).to_dict() == {
        "openai/SmolLM3-3B": [45, 85],
        "openai/granite-3.3-2b-instruct": [25, 65],
    }
    assert outputs(FIXTURE).items() <= outputs(llm.study.path).items()


def test_behaviour_codes_replay(llm):
    codes, uncoded = grading.code_behaviours(llm)
    assert codes.to_numpy().tolist() == [[1, 1, 0, 0, 1, 0, 1, 0, 1, 0, 0]] * 2
    assert uncoded.empty


def test_a_rubric_and_its_matches_replay(llm):
    rubrics = [grading.read_rubrics(llm.study, only=kind) for kind in ("generated", "official")]
    assert grading.compare_rubrics(llm, *rubrics)["matched"].count() == 9
    points = {"correctness": 40, "completeness": 20, "requirements": 25, "quality": 15}
    assert grading.write_rubrics(llm, points)["status"].tolist() == ["ok"]
    llm.study.file("rubrics/rent-notice.json").unlink()
    assert grading.write_rubrics(llm, points)["status"].tolist() == ["ok"]
