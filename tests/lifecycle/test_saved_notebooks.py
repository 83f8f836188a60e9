"""A user's study is on screen, and not in the saved notebook. `test_marker.py` saves all our notebooks."""

import json

import pytest
from lifecycle.looking import found
from lifecycle.saving import run_and_save
from nbclient.exceptions import CellExecutionError
from playwright.sync_api import expect
from projects import SCORES, edit, notebook, project, run
from studies import write
from workbook.test_browser import CHROMIUM, lab, open_and_run, page  # noqa: F401  Two are fixtures.

START = "from collab_utils import workbook\nnb = workbook.start('11', after=['01'])"
NOTED = SCORES.replace("h0", "Zorvex Quill").replace("h1", "Zorvex Q.")  # a note asks whether they are one person
UNCLEAR = "Who,No AI,Helper\n" + "".join(f"Zorvex {letter}ee,{50 + n},{40 + n}\n" for n, letter in enumerate("BCDFG"))


def project_on(folder, sheet, study="pilot"):
    root = write(project(folder), {f"data/{study}/sessions.csv": sheet})
    edit(root, "01", 'STUDY = ""', f'STUDY = "{study}"')
    return root


@pytest.mark.parametrize(("study", "is_saved"), [("pilot", False), ("example", True)])
@pytest.mark.parametrize("cell", ["", "nb.show(nb.study.sessions)", "raise KeyError(*nb.study.humans['human_id'])"])
def test_only_a_bundled_studys_notes_rows_and_errors_are_saved(tmp_path, study, is_saved, cell):
    root = project_on(tmp_path, NOTED, study)
    if cell:  # otherwise the notebook catches up, and passes on the notes of 01
        run(root, "collab", "run", study, "--until", "01")
    saved = run_and_save(notebook(root, "11_mine", START, cell), allow_errors=True)
    assert ("Zorvex" in json.dumps(saved)) == is_saved


def test_an_error_still_stops_the_notebook_and_its_own_prints_are_saved(tmp_path):
    root = project_on(tmp_path, NOTED)
    saved = run_and_save(notebook(root, "11_mine", START, "print(6 * 7)"))
    assert saved.cells[-1].outputs[0].text == "42\n"
    with pytest.raises(CellExecutionError, match="ZeroDivisionError"):
        run_and_save(notebook(root, "11_mine", START, "1 / 0"))


def test_the_form_is_not_saved(tmp_path):
    root = project_on(tmp_path, UNCLEAR)
    saved = run_and_save(root / "notebooks/01_ingest_sessions.ipynb", allow_errors=True)
    assert "Save the answers" in json.dumps(saved.metadata.widgets) and found(root / "notebooks", "zorvex") == []


def test_forget_clears_what_the_users_own_cell_showed_of_an_id_that_is_a_number(tmp_path):
    root = project_on(tmp_path, SCORES.replace("\nh", "\n40"))
    run_and_save(path := notebook(root, "11_mine", START, "nb.study.humans"))
    assert "<td>403" in path.read_text()
    run(root, "collab", "forget", "pilot", "403", "--yes")
    assert "<td>403" not in path.read_text()


@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
@pytest.mark.parametrize("lab", [NOTED], indirect=True, ids=["noted"])
def test_lab_shows_rows_and_notes_and_saves_none_even_with_the_widgets_state(lab, page, tmp_path):  # noqa: F811
    setting = "lab/user-settings/@jupyter-widgets/jupyterlab-manager/plugin.jupyterlab-settings"
    write(tmp_path, {setting: {"saveState": True}})
    page.goto(f"{lab}/?token=test")
    open_and_run(page, "01_ingest_sessions")
    expect(page.get_by_role("link", name="figures/pilot/report.html")).to_be_attached()
    expect(page.get_by_role("cell", name="Zorvex Quill").first).to_be_attached()
    expect(page.locator(".jp-OutputArea pre", has_text="Zorvex Q.")).to_be_attached()
    with page.expect_response(lambda response: response.request.method == "PUT" and "/01_" in response.url):
        page.keyboard.press("Control+s")
    saved = (tmp_path / "clone/notebooks/01_ingest_sessions.ipynb").read_text(encoding="utf-8")
    assert "AnyModel" in json.dumps(json.loads(saved)["metadata"]["widgets"]) and "Zorvex" not in saved
