"""The run is the one that was asked for."""

import json
import re
import signal
import subprocess
import time

import numpy as np
import pytest
from fake_llm import FakeLLM
from oracles import condition
from projects import COLLAB, SCORES, edit, environment, manifest, notebook, outputs, really, report, run, table
from studies import write, write_gradable

from collab_utils import load_study
from collab_utils._commands.cli import main

ONLY_04 = ["make", "reproduce", "STUDY=007", "FROM=04", "UNTIL=04"]


def assert_rated_with(folder, **priors):
    mean, _ = condition(load_study(folder / "data/007").sessions, **priors)
    agents = table(folder / "figures/007", "agents")
    np.testing.assert_allclose(agents["mu"], mean[agents["agent_id"]], rtol=1e-9)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("007 --set SIGMAO=10", "Did you mean SIGMA0?"),
        ("007 --set sigma0=10", "Did you mean SIGMA0?"),
        ("007 --set SIGMA0=ten", "SIGMA0 is 'ten'"),
        ("007 --set SIGMA0=-1", "greater than 0"),
        ("007 --set SIGMA0=1e12", "factor of a million"),
        ("007 --set BETA=nan", "finite"),
        ("007 --set DRAWS=2.5", "integer"),
        ("007 --set SCORES=judge", "'given' or 'judges'"),
        ("007 --set LIVE=perhaps", "LIVE is 'perhaps'"),
        ("007 --set SIGMA0", "gives no value"),
        ("007 --budget=-1", "BUDGET is '-1'"),
        ("007 --from 05 --set SIGMA0=10", "belongs to notebook 04"),
        ("007 --from 17", "no notebook 17"),
        ("007 --from 04 --until 02", "has no notebook in it"),
        ("7", "There is no study 7"),
        ("007 --out notebooks", "files that no run wrote"),
        ("007 --set SETTINGS={'lower_is_beter':True}", "Did you mean lower_is_better?"),
    ],
)
def test_a_wrong_request_is_refused_before_anything_runs(folder, arguments, message):
    before = outputs(folder)
    assert message in run(folder, "collab", "run", *arguments.split(), status=2)
    assert outputs(folder) == before


def test_make_refuses_a_misspelt_variable_too(folder):
    assert "Did you mean SIGMA0?" in run(folder, *ONLY_04, "SIGMAO=10", status=2)


@pytest.mark.parametrize(("line", "message"), [("SIGMA0 = -1", "greater than 0"), ("SIGMA0 = 2 * 5", "plain value")])
def test_a_bad_value_in_the_cell_is_refused(folder, line, message):
    edit(folder, "04", "SIGMA0 = 1.0", line)
    assert message in run(folder, "collab", "run", "007", status=2)


def test_a_prior_from_make_has_its_parameters_type_and_is_recorded(folder):
    assert_rated_with(folder)
    sources = outputs(folder / "notebooks")
    run(folder, *ONLY_04, "SIGMA0=1e1")
    assert_rated_with(folder, sigma0=10)
    records = manifest(results := folder / "figures/007")
    assert repr(records["04"]["parameters"]["SIGMA0"]) == "10.0"
    assert "tables/table2_agents.csv" in records["06"]["outdated"] and not records["06"]["finished"]
    assert "tables/table2_agents.csv" in (results / "OUT-OF-DATE.txt").read_text()
    assert "Parts of this page are out of date" in report(results)

    run(folder, "make", "reproduce", "STUDY=007", "FROM=05")
    assert "sigma0 = 10," in (results / "tables/table2_agents.md").read_text()
    assert not (results / "OUT-OF-DATE.txt").exists() and "ut of date" not in report(results)
    assert outputs(folder / "notebooks") == sources


def test_an_edited_cell_counts_whatever_kernel_it_was_saved_with(folder):
    edit(folder, "04", "SIGMA0 = 1.0", "SIGMA0 = 10")
    (path,) = folder.glob("notebooks/04*")
    path.write_text(path.read_text().replace('"name": "python3"', '"name": "my-env"'))
    assert "my-env" in path.read_text()
    really(folder, *ONLY_04, "BETA=2.5")
    assert_rated_with(folder, sigma0=10, beta=2.5)


def test_notebooks_that_share_their_imports_share_nothing_else(folder):
    start = "import numpy, seaborn, pandas\nfrom collab_utils import workbook\nnb = workbook.start('09')\n"
    draw = "nb.table(pandas.DataFrame({{'x': [numpy.random.rand()], 'n': nb.study.tasks.size, 'seen': seen}}), '{}')"
    meddle = "seaborn.mine = 1\nnb.study.tasks['mine'] = 1"
    for name in ("first", "second"):
        notebook(folder, f"09_{name}", start + "seen = hasattr(seaborn, 'mine')", draw.format(name), meddle)
    really(folder, "make", "reproduce", "STUDY=007", "FROM=09")
    first, second = (table(folder / "figures/007", name).iloc[0] for name in ("first", "second"))
    assert first["x"] != second["x"] and second["n"] == first["n"] > 0 and not second["seen"]
    assert not list(folder.rglob("*.pickle"))


def test_a_notebook_of_a_run_does_not_read_the_study_again(folder):
    no_reader = "from collab_utils import workbook\nworkbook.places.check_study = None"
    notebook(folder, "09_mine", no_reader, "nb = workbook.start('09')", "nb.table(nb.study.sessions, 'mine')")
    really(folder, "make", "reproduce", "STUDY=007", "FROM=09")
    assert len(table(folder / "figures/007", "mine")) == len(SCORES.splitlines()) - 1


def test_a_notebook_that_changes_the_study_is_followed_by_a_new_reading(folder):
    notebook(folder, "00_prepare", "open('../data/007/sessions.csv', 'a').write('new,a,t1,50\\n')")
    run(folder, "make", "reproduce", "STUDY=007", "UNTIL=04")
    assert "new" in set(table(folder / "figures/007", "humans")["human_id"])


def test_the_working_folder_does_not_matter(folder, monkeypatch):
    monkeypatch.setattr("collab_utils.workbook.places.CHECKOUT", folder)  # what a run from outside falls back on
    expected = outputs(folder / "figures/007/tables")
    run(folder / "notebooks", "collab", "run", "../data/007", "--from", "06")
    assert outputs(folder / "figures/007/tables") == expected
    run(folder.parent, "collab", "run", f"{folder.name}/data/007", "--out", "far away")
    assert outputs(folder.parent / "far away/tables") == expected


@pytest.mark.parametrize(("code", "message"), [("import os; os._exit(1)", "kernel died"), ("1 / 0", "ZeroDivision")])
def test_a_failing_cell_is_named_and_no_old_output_passes_for_new(folder, code, message):
    edit(folder, "04", "naive = sessions", f"{code}\nnaive = sessions")
    before = outputs(folder / "figures/007")
    said = really(folder, "collab", "run", "007", "--from", "04", status=1)
    cells = json.loads(next(folder.glob("notebooks/04*")).read_text())["cells"]
    number = next(i for i, cell in enumerate(cells, start=1) if code in "".join(cell["source"]))
    assert f"04_filter_skills.ipynb, cell {number} ({code})" in said and message in said
    assert outputs(folder / "figures/007").keys() == {*before, "OUT-OF-DATE.txt"}
    old = (folder / "figures/007/OUT-OF-DATE.txt").read_text()
    assert "tables/bootstrap.csv" in old and "tables/table2_agents.csv" in old and "tables/agents.csv" not in old


def test_results_older_than_the_study_are_brought_up_to_date_first(folder):
    write(folder, {"data/007/sessions.csv": SCORES + "h9,a,t0,1\n"})
    assert re.search(r"01_ingest_sessions.ipynb .* \(sessions.csv changed\)", run(folder, *ONLY_04))
    assert_rated_with(folder)


def test_a_run_that_goes_on_reads_the_sheet_as_before_and_a_new_one_warns_that_it_does_not(folder):
    write(folder, {"t.csv": SCORES})
    run(folder, "collab", "run", "t.csv", "--lower-is-better", "--until", "01")
    run(folder, "make", "reproduce", "STUDY=t.csv", "FROM=04", "UNTIL=04")
    assert "a is rated best" in report(folder / "figures/t")
    said = run(folder, "make", "reproduce", "STUDY=t.csv", "UNTIL=01")
    assert "the last run read this study with --lower-is-better" in said


def test_a_survey_kept_outside_its_usual_folder_counts_as_part_of_the_study(folder):
    settings = '[surveys.pre]\nfile = "exports/pre.csv"\n'
    write(folder / "data/007", {"study.toml": settings, "exports/pre.csv": "human_id,trust\nh1,3\n"})
    run(folder, "collab", "run", "007", "--until", "01")
    write(folder / "data/007", {"exports/pre.csv": "human_id,trust\nh1,4\n"})
    assert "exports/pre.csv changed" in run(folder, "collab", "run", "007", "--from", "02", "--until", "02")


def test_a_prompt_that_is_edited_during_the_judging_makes_its_scores_stale(folder):
    study = folder / "data/live"
    with FakeLLM(lambda request: write(study, {"prompts/judge.md": "Be harsh."}) and None) as server:
        write(write_gradable(study, ["work"], [server.toml()]), {"prompts/judge.md": "Be fair."})
        run(folder, "collab", "run", "live", "--live", "--until", "03")
        said = run(folder, "collab", "run", "live", "--from", "04", "--live", status=2)
    assert "prompts/judge.md changed" in said and "No session has a score" in said
    assert len(server.requests) == 1


def test_a_project_with_only_the_first_six_notebooks_runs(folder):
    (folder / "notebooks/07_check_the_verdict.ipynb").unlink()
    run(folder, "make", "reproduce", "STUDY=007", "FROM=06")
    assert "The best pick today is c" in report(folder / "figures/007")
    assert "ut of date" not in report(folder / "figures/007")


def test_a_folder_of_another_studys_results_is_refused(folder, capsys):
    write(folder, {"other/007.csv": SCORES, "pilot.csv": SCORES})
    for arguments in (["other/007.csv"], ["pilot.csv", "--out", "figures/007"]):
        assert main(["run", *arguments]) == 2
        assert "results of another study" in capsys.readouterr().err


def test_a_users_file_among_the_results_is_left_alone(folder):
    write(folder, {"figures/007/tables/mine.csv": "mine"})
    run(folder, "collab", "run", "007", "--until", "01")
    assert (folder / "figures/007/tables/mine.csv").read_text() == "mine"


def test_bad_input_exits_2_with_its_row_and_keeps_the_old_results(folder):
    before = outputs(folder / "figures/007")
    write(folder, {"data/007/sessions.csv": SCORES + "h9,a,t0,good\n"})
    assert 'row 32: score is "good"' in run(folder, "collab", "run", "007", status=2)
    assert outputs(folder / "figures/007") == before


def test_only_the_command_line_makes_a_run_live_and_one_budget_covers_all_notebooks(folder):
    edit(folder, "02", "LIVE = False", "LIVE = True")
    with FakeLLM() as server:
        model = server.toml(
            extra="price = { input = 0, output = 5000 }, settings = { max_tokens = 20 }"
        )  # $0.10 a call
        write_gradable(
            folder / "data/live", [f"quality 0.{i}" for i in range(6)], [model], f"rubric_model = {model}", None
        )
        assert "Not sent without LIVE=1" in run(folder, "make", "reproduce", "STUDY=live", "UNTIL=02", "LIVE=0")
        assert not server.requests
        said = run(folder, "make", "reproduce", "STUDY=live", "UNTIL=03", "LIVE=1", "BUDGET=0.45")
    assert len(server.requests) == 4
    assert f"Sending 6 calls for judgements to openai/judge at {server.url}" in said
    scores = table(folder / "figures/live", "scores")
    assert (scores["score"].count(), set(scores["data"])) == (3, {"provisional"})


def test_ctrl_c_ends_a_live_run_plainly(folder):
    with FakeLLM(delay=0.3) as server:
        write_gradable(folder / "data/live", [f"work {i}" for i in range(200)], [server.toml()], "concurrency = 2")
        command = [*COLLAB, "run", "live", "--live"]
        process = subprocess.Popen(command, env=environment(), stderr=subprocess.PIPE, text=True)
        while len(server.requests) < 4 and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        said = process.communicate(timeout=120)[1]
    assert process.returncode == 130 and "Traceback" not in said, said
    assert len(list(folder.glob("data/live/replies/judgements/*.json"))) == len(server.requests) < 200
