"""The run is the one that was asked for."""

import datetime
import re
import signal
import subprocess
import time

import numpy as np
import pytest
from fake_llm import FakeLLM
from oracles import condition
from projects import COLLAB, SCORES, edit, environment, manifest, notebook, outputs, report, run, table, top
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
        ("007 SIGMAO=10", "Did you mean SIGMA0?"),
        ("007 --from 04 SIGMA0=ten", "SIGMA0 is 'ten'"),
        ("SIGMA0=-1 STUDY=007", "greater than 0"),
        ("007 008", "008"),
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
        ("007 --until 03 --set SIGMA0=10", "belongs to 04_filter_skills"),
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
    assert "tables/table2_agents.csv" in (results / "OUT-OF-DATE.txt").read_text()
    assert "Parts of this page are out of date" in report(results)
    assert "Out of date" not in report(results).partition('class="verdict"')[2].partition("</section>")[0]

    run(folder, "make", "reproduce", "STUDY=007", "FROM=05")
    assert "sigma0 = 10," in (results / "tables/table2_agents.md").read_text()
    assert not (results / "OUT-OF-DATE.txt").exists() and "ut of date" not in report(results)
    assert outputs(folder / "notebooks") == sources


def test_a_new_prior_reruns_only_the_papers_notebooks_and_an_earlier_parameter_its_own(folder):
    def ran(*settings):
        return re.findall(r"(\d\d)_\w+\.ipynb +done", run(folder, "make", "reproduce", "STUDY=007", *settings))

    assert ran("FROM=04", "SIGMA0=10") == ["04", "05", "06"]
    assert ran("FROM=04", "SIGMA0=10") == ["04"]
    assert ran("FROM=04", "UNTIL=04", "SEED=1") == ["01", "02", "03", "04"]


def test_the_report_has_the_date_of_its_last_change(folder):
    path, today = folder / "figures/007/report.html", str(datetime.date.today())
    path.write_text(re.sub("<time>.*</time>", "<time>2020-01-01</time>", path.read_text()))
    run(folder, "collab", "run", "007", "--until", "01")
    assert "2020-01-01" in path.read_text()
    run(folder, *ONLY_04, "K=2")
    assert today in path.read_text()


def test_an_edited_cell_counts_beside_a_command(folder):
    edit(folder, "04", "SIGMA0 = 1.0", "SIGMA0 = 10")
    run(folder, *ONLY_04, "BETA=2.5")
    assert_rated_with(folder, sigma0=10, beta=2.5)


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


def test_after_a_failing_cell_no_old_output_passes_for_new(folder):
    edit(folder, "04", "by_agent = sessions", "raise InputError('Stop.')\nby_agent = sessions")
    before = outputs(folder / "figures/007")
    run(folder, "collab", "run", "007", "--from", "04", status=2)
    assert outputs(folder / "figures/007").keys() == {*before, "OUT-OF-DATE.txt"}
    old = (folder / "figures/007/OUT-OF-DATE.txt").read_text()
    assert "tables/bootstrap.csv" in old and "tables/table2_agents.csv" in old and "tables/agents.csv" not in old


def test_results_older_than_the_study_are_brought_up_to_date_first(folder):
    write(folder, {"data/007/sessions.csv": SCORES + "h9,a,t0,1\n"})
    assert re.search(r"01_ingest_sessions.ipynb .* \(why it ran: sessions.csv changed\)", run(folder, *ONLY_04))
    assert_rated_with(folder)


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


def test_a_project_from_which_a_notebook_is_deleted_runs(folder):
    (folder / "notebooks/10_check_the_judges.ipynb").unlink()
    run(folder, "make", "reproduce", "STUDY=007", "FROM=06")
    assert "Choose c" in top(folder / "figures/007")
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


def test_bad_input_exits_2_with_its_row_and_marks_the_old_results_until_it_is_mended(folder):
    before = outputs(results := folder / "figures/007")
    write(folder, {"data/007/sessions.csv": SCORES + "h9,a,t0,good\n"})
    assert 'row 32: score is "good"' in run(folder, "collab", "run", "007", status=2)
    assert outputs(results).keys() == {*before, "OUT-OF-DATE.txt"} and "Choose c" in top(results)
    assert "Out of date" in report(results).partition('class="verdict"')[0]
    write(folder, {"data/007/sessions.csv": SCORES})
    run(folder, "collab", "run", "007", "--until", "01")
    assert "ut of date" not in report(results) and outputs(results).keys() == before.keys()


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
    assert len(list(folder.glob("data/live/replies/*/*.json"))) == len(server.requests) < 200
