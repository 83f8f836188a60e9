"""In Jupyter, cells run in any order. No order may pass old numbers for new, or send without consent."""

import pandas as pd
import pytest
from fake_llm import FakeLLM
from projects import project
from studies import write_gradable

from collab_utils import InputError, grading, workbook

TABLE = pd.DataFrame({"a": [1]})


@pytest.fixture
def server(tmp_path, monkeypatch):
    with FakeLLM() as server:
        write_gradable(project(tmp_path) / "data/s", ["work"], [server.toml()])
        monkeypatch.chdir(tmp_path / "notebooks")
        workbook.start("01", {"STUDY": "s"}).finish()
        yield server


@pytest.mark.parametrize(
    "action", [lambda nb: nb.table(TABLE, "t", ""), lambda nb: nb.say("So."), lambda nb: nb.finish()]
)
def test_a_changed_parameter_needs_a_run_from_the_top(server, action):
    nb = workbook.start("02", names := {"RUBRICS": "generated"})
    names["RUBRICS"] = "official"
    with pytest.raises(InputError, match="RUBRICS has changed"):
        action(nb)


def test_turning_live_off_stops_the_sending(server):
    nb = workbook.start("02", names := {"LIVE": True})
    llm, names["LIVE"] = nb.llm(True, None), False
    with pytest.raises(InputError, match="LIVE has changed"):
        grading.judge(llm, grading.read_rubrics(nb.study))
    assert not server.requests


def test_a_cell_run_again_outdates_the_later_notebooks(server, tmp_path):
    (second := workbook.start("02", {})).finish()
    workbook.start("03", {}).table(TABLE, "later", "")
    second.table(TABLE, "again", "")
    assert not (tmp_path / "figures/s/tables/later.csv").exists()
    with pytest.raises(InputError, match="Run 02_"):
        workbook.start("03", {})


def test_an_old_kernel_cannot_write_into_newer_results(server, tmp_path):
    old = workbook.start("02", {})
    (tmp_path / "data/s/tasks/t/prompt.md").write_text("Another task.")
    workbook.start("01", {}).finish()
    with pytest.raises(InputError, match="Another run"):
        old.finish()
