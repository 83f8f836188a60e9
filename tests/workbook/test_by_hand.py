"""In Jupyter, any notebook is first and cells run in any order. None of that may lose, mislabel or send anything."""

import shutil

import numpy as np
import pytest
from fake_llm import FakeLLM
from kernels import Kernel
from oracles import condition
from projects import ROOT, SCORES, edit, manifest, notebook, opened, outputs, project, report, run, table
from studies import write, write_gradable

from collab_utils import InputError, load_study, workbook


def assert_table_2_has(folder, sigma0):
    results = folder / "figures/007"
    mean, _ = condition(load_study(folder / "data/007").sessions, sigma0=sigma0)
    agents = table(results, "table2_agents")
    np.testing.assert_allclose(agents["mu"], mean[agents["agent_id"]], rtol=1e-9)
    assert f"sigma0 = {sigma0}," in (results / "tables/table2_agents.md").read_text()
    assert f"sigma0 = {sigma0}," in report(results)
    assert manifest(results)["04"]["parameters"]["SIGMA0"] == sigma0


# Opening a notebook first


def test_in_a_fresh_clone_04_runs_first_and_no_committed_result_goes(tmp_path, in_process):
    results = project(tmp_path, example=True) / "figures/example"
    shutil.copytree(ROOT / "figures/example", results, ignore=shutil.ignore_patterns("run"))
    before, said = outputs(results), opened(tmp_path, "04").run()
    assert "01_ingest_sessions.ipynb" in said and "03_judge_deliverables.ipynb" in said
    assert "sim-heron" in said
    assert before.keys() <= outputs(results).keys()
    assert "What people added" in report(results) and "ut of date" not in report(results)
    assert "Bringing" not in opened(tmp_path, "05").run()


def test_a_notebook_is_on_the_last_study_and_says_so(folder):
    said = opened(folder, "05").run()
    assert "Study: 007 (data/007)" in said and "Bringing" not in said


def test_running_01_again_changes_no_result(folder):
    before = outputs(folder / "figures/007")
    opened(folder, "01").run()
    assert outputs(folder / "figures/007") == before


def test_a_changed_study_outdates_the_results_and_deletes_none(folder):
    before = outputs(results := folder / "figures/007")
    write(folder, {"data/007/sessions.csv": SCORES + "h9,a,t0,1\n"})
    opened(folder, "01").run()
    assert outputs(results)["tables/agents.csv"] == before["tables/agents.csv"]
    assert "tables/agents.csv" in (results / "OUT-OF-DATE.txt").read_text()
    assert "Out of date" in report(results).partition('class="verdict"')[2].partition("</section>")[0]
    assert "Choose c" in opened(folder, "07").run()
    assert "Out of date" not in report(results).partition('class="verdict"')[2].partition("</section>")[0]
    assert outputs(results).keys() >= before.keys()


@pytest.mark.parametrize(
    "cell",
    [
        "nb.llm(True, None)",
        "nb.llm(LIVE, BUDGET); llm.live = True",
        "nb.llm(LIVE, BUDGET); llm = type(llm)(study, True)",
    ],
)
def test_catching_up_never_sends(tmp_path, in_process, cell):
    with FakeLLM() as server:
        write_gradable(project(tmp_path) / "data/s", ["work"], [server.toml()])
        edit(tmp_path, "01", 'STUDY = ""', 'STUDY = "s"')
        edit(tmp_path, "03", "LIVE = False", "LIVE = True")
        edit(tmp_path, "03", "nb.llm(LIVE, BUDGET, ALLOW_CODE)", cell)
        with pytest.raises(InputError, match="No session has a score"):
            opened(tmp_path, "04").run()
        assert not server.requests
        opened(tmp_path, "03").run()
        assert len(server.requests) == 1


def test_turning_live_off_stops_the_sending(tmp_path, in_process):
    with FakeLLM() as server:
        write_gradable(project(tmp_path) / "data/s", ["work"], [server.toml()])
        edit(tmp_path, "01", 'STUDY = ""', 'STUDY = "s"')
        third = opened(tmp_path, "03")
        third.run(third.edit("LIVE = False", "LIVE = True"), third.cells[1], third.cell("grading.probe_judges("))
        with pytest.raises(InputError, match="LIVE has changed"):
            third.run(third.edit("LIVE = True", "LIVE = False"), third.cell("grading.judge("))
    assert not server.requests


def test_a_studys_own_notebooks_are_never_run_for_it(folder, tmp_path):
    theirs = write(project(folder / "data/theirs"), {"sessions.csv": SCORES})
    notebook(theirs, "02_extra", f"open({str(tmp_path / 'ran')!r}, 'w')")
    edit(folder, "01", 'STUDY = ""', 'STUDY = "theirs"')
    inside = opened(theirs, "04")
    inside.run(*inside.cells[:2])
    run(theirs, "collab", "run", ".", "--until", "02")

    apart = shutil.move(theirs, write(tmp_path, {"sessions.csv": SCORES}) / "apart")
    edit(apart, "01", 'STUDY = ""', 'STUDY = ".."')
    with pytest.raises(InputError, match="lies inside a study"):
        opened(apart, "04").run()
    assert not (tmp_path / "ran").exists()


# Editing, and running out of order


def test_a_retitled_figure_replaces_the_old_one_and_the_report_stays(folder):
    fourth, results = opened(folder, "04"), folder / "figures/007"
    fourth.run()
    before = outputs(results)
    fourth.run(fourth.edit("Rank under each prior", "My title"))
    assert outputs(results).keys() == before.keys() and "ut of date" not in report(results)
    fourth.save()
    opened(folder, "05").run()
    assert b"My title" in (results / "prior_grid.png").read_bytes()


def test_a_cell_that_is_run_again_replaces_what_it_said(folder):
    start = "from collab_utils import workbook; nb = workbook.start('11', after=['01'])"
    mine = Kernel(notebook(folder, "11_mine", start, "nb.say('At first.', 'limits')"))
    mine.run()
    mine.run(cell := mine.edit("At first.", "Later."), cell)
    assert report(folder / "figures/007").count("Later.") == 1 and "At first" not in report(folder / "figures/007")
    mine.run(mine.edit("nb.say", "print"))
    assert "Later." not in report(folder / "figures/007")


@pytest.mark.parametrize(("saved", "sigma0"), [(True, 10), (False, 1)])
def test_old_numbers_never_stand_under_a_new_prior(folder, saved, sigma0):
    fourth, results = opened(folder, "04"), folder / "figures/007"
    fourth.run()
    fourth.edit("SIGMA0 = 1.0", "SIGMA0 = 10")
    if saved:
        fourth.save()
    with pytest.raises(NameError, match="fit"):
        fourth.run(*fourth.cells[:2], fourth.cell('nb.table(fit.humans, "humans"'))
    assert "tables/bootstrap.csv" in manifest(results)["04"]["outdated"]

    said = opened(folder, "06").run()
    assert ("SIGMA0 = 10" in said and "SIGMA0 = 1.0" in said) is not saved
    assert_table_2_has(folder, sigma0)


def test_a_changed_parameter_saves_nothing_until_the_notebook_starts_again(folder):
    fourth = opened(folder, "04")
    fourth.run()
    before = outputs(folder / "figures/007")
    with pytest.raises(InputError, match="K has changed"):
        fourth.run(fourth.edit("K = 3.0", "K = 1.0"), fourth.cell("fit = rating.rate(sessions"))
    assert outputs(folder / "figures/007") == before


def test_a_prior_that_is_typed_into_a_call_is_the_one_in_the_caption(folder):
    edit(folder, "04", "fit = rating.rate(sessions, **priors)", "fit = rating.rate(sessions, sigma0=7)")
    assert "04_filter_skills.ipynb" in (said := opened(folder, "06").run()) and "its code changed" in said
    assert "sigma0 = 7," in (folder / "figures/007/tables/table2_agents.md").read_text()


def test_a_parameter_from_a_command_stands_until_its_cell_is_given_another(folder):
    run(folder, "make", "reproduce", "STUDY=007", "FROM=04", "UNTIL=04", "SIGMA0=10")
    write(folder, {"data/007/sessions.csv": SCORES + "h9,a,t0,1\n"})
    opened(folder, "06").run()
    assert_table_2_has(folder, sigma0=10)
    edit(folder, "04", "SIGMA0 = 1.0", "SIGMA0 = 5")
    assert "SIGMA0 changed" in opened(folder, "06").run()
    assert_table_2_has(folder, sigma0=5)


def test_later_notebooks_build_only_on_saved_code(folder):
    fourth = opened(folder, "04")
    fourth.edit("fit = rating.rate(sessions, **priors)", "fit = rating.rate(sessions.head(20), **priors)")
    fourth.run()
    assert "not saved" in opened(folder, "06").run()
    assert_table_2_has(folder, sigma0=1)


def test_an_editors_hidden_code_is_no_cell(folder):
    second = opened(folder, "02")
    for cell in second.cells:
        second.run(cell)
        second.run_hidden("_variables = 1")
    assert "Bringing" not in opened(folder, "03").run()


@pytest.mark.parametrize("change", ["prior", "sheet"])
def test_an_old_kernel_cannot_write_into_newer_results(folder, change):
    old = opened(folder, "04")
    old.run()
    if change == "prior":
        run(folder, "make", "reproduce", "STUDY=007", "FROM=04", "UNTIL=04", "SIGMA0=10")
    else:
        write(folder, {"data/007/sessions.csv": SCORES + "h9,a,t0,1\n"})
    before = outputs(folder / "figures/007")
    with pytest.raises(InputError):
        old.run(old.cell("fit = rating.rate(sessions"))
    assert outputs(folder / "figures/007") == before


def test_one_studys_numbers_do_not_land_among_anothers(folder):
    fourth = opened(folder, "04")
    fourth.run()
    run(write(folder, {"other.csv": SCORES + "h9,d,t0,1\n"}), "collab", "run", "other.csv", "--until", "03")
    assert "Study: other" in fourth.run(fourth.cells[1])
    with pytest.raises(NameError):
        fourth.run(fourth.cell('nb.table(fit.humans, "humans"'))


def test_a_skipped_section_is_skipped_in_any_order_and_says_why(folder):
    fifth = opened(folder, "05")
    assert fifth.run().count("no session has a scored solo run") == 1
    assert "Skipped, with the rest of its section" in fifth.run(fifth.edit("prior_sessions=1", "prior_sessions=2"))
    assert not fifth.run(fifth.cell("titles = "))


def test_a_script_can_write_results_as_a_draft(folder):
    nb = workbook.start("02")
    nb.table(nb.study.sessions, "mine", "Mine.")
    assert len(table(folder / "figures/007/drafts/Untitled", "mine")) == 30


def test_the_link_to_the_report_is_new_whenever_the_report_is(folder):
    def linked():
        opened(folder, "01").run()
        (copy,) = folder.glob("figures/007/run/report-*.html")
        assert copy.read_bytes() == (folder / "figures/007/report.html").read_bytes()
        return copy.name

    first = linked()
    write(folder, {"data/007/sessions.csv": SCORES + "h9,a,t0,1\n"})
    assert linked() != first


def test_a_notebooks_link_leads_to_the_present_report_after_other_runs(folder):
    opened(folder, "01").run()
    (copy,) = folder.glob("figures/007/run/report-*.html")
    for rerun in (lambda: opened(folder, "04").run(), lambda: run(folder, "collab", "run", "007", "DRAWS=10")):
        before = copy.read_bytes()
        write(folder, {"data/007/sessions.csv": (folder / "data/007/sessions.csv").read_text() + "h9,a,t0,1\n"})
        rerun()
        assert copy.read_bytes() == (folder / "figures/007/report.html").read_bytes() != before


# Choosing the study


def test_naming_a_sheet_keeps_the_flags_that_it_was_run_with(folder):
    run(write(folder, {"t.csv": SCORES}), "collab", "run", "t.csv", "--lower-is-better", "--until", "01")
    run(folder, "collab", "run", "007", "--until", "01")
    first = opened(folder, "01")
    first.edit('STUDY = ""', 'STUDY = "t.csv"')
    assert "--lower-is-better" in first.run()
    assert "a is rated best" in opened(folder, "07").run()


def test_the_settings_in_the_cell_are_saved_with_the_study_and_can_be_changed(folder):
    write(folder, {"notebooks/t.csv": SCORES.replace("score", "Errors made")})
    first = opened(folder, "01")
    first.edit('STUDY = ""', 'STUDY = "t.csv"')
    with pytest.raises(InputError, match="'columns': ") as error:
        first.run()
    assert "--column" not in str(error.value)

    first.edit("SETTINGS = {}", 'SETTINGS = {"columns": {"score": "Errors made"}, "lower_is_better": True}')
    first.run()
    assert "a is rated best" in opened(folder, "07").run()
    first.edit(', "lower_is_better": True', "")
    first.save()
    assert "a is rated best" in opened(folder, "07").run()  # it is a saved answer by now
    first.edit('"Errors made"}', '"Errors made"}, "lower_is_better": False')
    first.save()
    assert "c is rated best" in opened(folder, "07").run()
    assert "Study: t," in run(folder, "make", "reproduce", "UNTIL=01")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('STUDY = ""', 'STUDY = "data/008"', "There is no study data/008"),
        ("SETTINGS = {}", 'SETTINGS = {"sheet": "B"}', "but no STUDY"),
        ("SETTINGS = {}", 'STUDY = "007"\nSETTINGS = {"sheets": "B"}', "Did you mean sheet?"),
    ],
)
def test_a_wrong_choice_is_refused(folder, old, new, message):
    (first := opened(folder, "01")).edit(old, new)
    with pytest.raises(InputError, match=message):
        first.run()


def test_paths_start_from_the_projects_root(folder):
    write(folder, {"notebooks/helper_of_mine.py": "", "more.csv": "a\n1\n"})
    cells = ["from collab_utils import workbook; nb = workbook.start()", "import helper_of_mine"]
    mine = Kernel(notebook(folder, "Untitled", *cells, "import pandas; nb.show(pandas.read_csv('more.csv'))"))

    assert "| 1 |" in mine.run()


@pytest.mark.parametrize("call", ["load_study", "documents.extract", "logs.read_log"])
def test_the_readers_take_paths_from_the_root_and_refuse_a_missing_one(folder, call):
    write(folder, {"t.csv": SCORES})
    cells = ["from collab_utils import documents, load_study, logs", f"found = {call}('t.csv')", f"{call}('gone.csv')"]
    mine = Kernel(notebook(folder, "Untitled", *cells))
    with pytest.raises(InputError, match=r"There is no gone\.csv"):
        mine.run()
    assert getattr(mine.names["found"], "status", "ok") == "ok"


def test_a_start_that_fails_leaves_nothing_of_the_last_study_to_show(folder):
    first = opened(folder, "01")
    first.edit('STUDY = ""', 'STUDY = "007"')
    first.run()
    with pytest.raises(InputError):
        first.run(first.edit('"007"', '"oo7"'), first.cells[1])
    for cell in first.cells[2:]:
        with pytest.raises(NameError):
            first.run(cell)


def test_once_a_filter_is_undone_the_results_are_no_subsample(folder):
    fourth = opened(folder, "04")
    fourth.edit("scored = study.for_rating()", "scored = study.for_rating().head(20)")
    fourth.run()
    assert set(table(folder / "figures/007", "agents")["data"]) == {"subsample"}
    opened(folder, "04").run()
    assert "data" not in table(folder / "figures/007", "agents") and "Subsample" not in report(folder / "figures/007")


@pytest.mark.parametrize("number", ["'11'", ""])
def test_a_new_notebook_that_was_renamed_and_not_yet_saved_is_no_draft(folder, number):
    mine = Kernel(path := notebook(folder, "Untitled"))
    path.rename(path.with_stem("11_mine"))
    mine.add(f"from collab_utils import workbook; nb = workbook.start({number})")
    mine.add("nb.table(nb.study.sessions, 'mine')")
    mine.run()
    assert (folder / "figures/007/tables/mine.csv").is_file()
