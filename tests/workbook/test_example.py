"""The bundled study, from its recorded replies to its report."""

import json
import re
import shutil
import sys

import pandas as pd
import pypdfium2
import pytest
from projects import GOLDEN, ROOT, manifest, outputs, project, really, run, said_in, table, top

from collab_utils import load_study, rating

NOTEBOOKS = sorted(path.name for path in ROOT.glob("notebooks/[01]*.ipynb"))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = project(tmp_path_factory.mktemp("example"), example=True)
    shutil.copytree(ROOT / "scripts", folder / "scripts")
    really(folder, "make", "snapshot")
    return folder


@pytest.fixture
def results(folder):
    return folder / "figures/example"


@pytest.mark.parametrize("name", [*NOTEBOOKS, "plan_a_study.ipynb"])
def test_the_saved_notebooks_are_up_to_date_and_free_of_paths(folder, name):
    saved, fresh = ((root / "notebooks" / name).read_text(encoding="utf-8") for root in (ROOT, folder))
    assert said_in(saved) == said_in(fresh), "Run `make snapshot`."
    assert str(folder) not in fresh and sys.prefix not in fresh and "papermill" not in json.loads(fresh)["metadata"]


def test_the_saved_results_are_up_to_date(results):
    committed = re.compile(r"\w+\.png|manifest\.json|report\.html|tables/table\w+\.md")
    saved, fresh = (
        {name: content for name, content in outputs(folder).items() if committed.fullmatch(name)}
        for folder in (ROOT / "figures/example", results)
    )
    assert saved.keys() == fresh.keys(), "Run `make snapshot`."
    assert [name for name in fresh if name.endswith(".md") and saved[name] != fresh[name]] == []
    assert manifest(ROOT / "figures/example") == manifest(results), "Run `make snapshot`."


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_no_cell_leaves_the_order_of_ties_to_the_processor(name):
    sorts = re.findall(r"sort_values\([^\[].*", (ROOT / "notebooks" / name).read_text(encoding="utf-8"))
    assert [line for line in sorts if "stable" not in line] == []


def test_every_table_of_the_first_release_is_still_written(results):
    tables = {name for name in (GOLDEN / "outputs.txt").read_text().splitlines() if name.startswith("tables/")}
    assert tables <= outputs(results).keys()


@pytest.mark.parametrize("name", ["scores", "agents", "humans"])
def test_the_scores_and_the_papers_ratings_are_the_golden_ones(results, name):
    golden = table(GOLDEN, name)
    pd.testing.assert_frame_equal(table(results, name)[golden.columns], golden, rtol=1e-9)


def test_a_second_run_gives_the_same_bytes_sends_nothing_and_leaves_the_study_alone(folder, results):
    first = outputs(results)
    shutil.rmtree(results / "run/cache")
    said = run(folder, "make", "reproduce", draw=True)
    assert [name for name, content in outputs(results).items() if first[name] != content] == []
    assert "LIVE" not in said
    study = outputs(ROOT / "data/example")
    assert outputs(folder / "data/example") == study


def test_only_what_the_example_has_no_data_for_is_skipped(folder):
    said = "\n".join(text for name in NOTEBOOKS for text in said_in((folder / "notebooks" / name).read_bytes()))
    assert re.findall("Skipped: (.*)", said) == [
        "no rubric has been edited since the judges used it.",
        "no judge is retired.",
        "study.toml defines no scale.",
        "the study brings no ratings of its own.",
        "people have not graded a random sample of 3 for each agent.",
        "that takes several agents, and a further outcome.",
        "the study names no factors.",
        "that takes a later survey, and one arm for each person.",
        "that takes a control.",
    ]


def test_the_plain_methods_agree_with_the_fast_ones(folder):
    assert "(True, True)" in said_in((folder / "notebooks/04_filter_skills.ipynb").read_bytes())
    shown = next(text for text in said_in((folder / "notebooks" / NOTEBOOKS[6]).read_bytes()) if "mixedlm_mu" in text)
    rows = [[float(cell) for cell in line.split("|")[2:-1]] for line in shown.splitlines() if "sim-" in line]
    assert len(rows) == 4 and all(row[:2] == pytest.approx(row[2:], abs=0.11) for row in rows)


def test_every_table_and_figure_of_the_paper_is_there(results):
    for number in range(1, 7):
        assert {path.suffix for path in results.glob(f"tables/table{number}_*")} == {".csv", ".md", ".tex"}
    for number in range(2, 5):
        assert {path.suffix for path in results.glob(f"figure{number}_*")} == {".png", ".pdf"}


def test_every_output_says_that_it_is_simulated_and_the_papers_figures_stand_apart(results):
    for name, content in outputs(results).items():
        if name.endswith((".png", ".json")):  # a png is drawn from the same figure as its pdf
            continue
        text = (
            pypdfium2.PdfDocument(content)[0].get_textpage().get_text_range()
            if name.endswith(".pdf")
            else content.decode()
        )
        assert ("simulated" in text.lower()) != ("published_" in name), name
        assert "published_" in name or not re.search("Claude|Codex|Manus|Gemini", text), name


def test_the_score_is_the_mean_of_the_recorded_judges_points(results):
    by_judge = table(results, "judgement_criteria").groupby(["session_id", "judge"])["points"].sum().unstack()
    scores = table(results, "scores").set_index("session_id")["score"]
    assert by_judge.shape == (len(scores), 2)
    pd.testing.assert_series_equal(by_judge.mean(axis=1), scores.sort_index(), check_names=False)


def test_the_true_skills_are_recovered(results):
    truth = pd.read_csv(ROOT / "data/example/truth.csv").set_index("id")["skill"]
    for kind, least in (("agent", 0.9), ("human", 0.7)):
        assert table(results, f"{kind}s").set_index(f"{kind}_id")["mu"].corr(truth) > least


def test_wins_are_counted_against_the_same_agent_on_the_same_task(results):
    scores = table(results, "scores").set_index("session_id")["score"]
    sessions, solo = (pd.read_csv(ROOT / f"data/example/{name}.csv") for name in ("sessions", "solo"))
    pairs = sessions.merge(solo, on=["agent_id", "task_id"])
    gain = pairs["session_id_x"].map(scores) - pairs["session_id_y"].map(scores)
    quartile = pairs["human_id"].map(
        pd.qcut(table(results, "humans").set_index("human_id")["conservative"], 4, labels=False)
    )
    paper = table(results, "win_rates").query("version == 'paper'")
    assert paper["win"].tolist() == (gain > 0).groupby(quartile).sum().tolist()
    assert paper["lose"].tolist() == (gain < 0).groupby(quartile).sum().tolist()


def test_the_survey_tests_match_scipy(results):
    from scipy.stats import mannwhitneyu, pointbiserialr, spearmanr, wilcoxon

    study, skill = load_study(ROOT / "data/example"), table(results, "humans").set_index("human_id")["conservative"]
    before = study.survey("pre")["trust"]
    change = (study.survey("post")["trust"] - before).dropna()
    upper = skill[change.index] >= skill[change.index].median()
    expected = {
        "attitudes": spearmanr(before, skill[before.index]),
        "attitude_changes": wilcoxon(change[change != 0]),
        "change_against_skill": spearmanr(change, skill[change.index]),
        "median_split": mannwhitneyu(change[upper], change[~upper]),
    }
    for name, result in expected.items():
        assert table(results, name).set_index("item").at["Trust", "p"] == pytest.approx(result.pvalue), name
    coded = table(results, "behaviour_codes").merge(table(results, "scores"), on="session_id")
    found = table(results, "behaviours").set_index("measure").loc["defines_audience", ["estimate", "p"]]
    assert found.tolist() == pytest.approx(list(pointbiserialr(coded["defines_audience"], coded["score"])))


def test_the_recorded_probes_replay_and_the_lead_is_checked_without_the_judge_that_failed_them(results):
    blanks = table(results, "judge_probes").query("probe == 'blank'").groupby("judge")["score"].agg(list)
    assert blanks.to_dict() == {"openai/granite-3.3-2b-instruct": [0, 0, 0], "openai/SmolLM3-3B": [100, 65, 70]}
    study, points = load_study(ROOT / "data/example"), table(results, "judgement_criteria")
    sound = points[points["judge"].str.contains("granite")].groupby("session_id")["points"].sum()
    by_sound = rating.leads(rating.calibrate(study.with_scores(sound).sessions, tasks="these"), "sim-heron")
    checks = table(results, "verdict_checks").loc[lambda rows: rows["check"].str.contains("SmolLM3")]
    assert checks["low"].tolist() == pytest.approx(by_sound["low"].tolist()) and checks["holds"].all()


def test_the_verdict_of_the_sessions_alone_is_the_reports(results):
    study = load_study(ROOT / "data/example").with_scores(table(results, "scores").set_index("session_id")["score"])
    verdict = rating.verdict(rating.calibrate(study.for_rating(), tasks="these", **study.design()))
    assert verdict.decided and table(results, "verdict").at[0, "decided"]
    assert all(sentence in top(results) for sentence in verdict.sentences(words=study.outcomes["score"].in_words))


def test_the_report_names_no_person(results):
    assert not re.search(r"sim-p\d\d|sim-s\d\d\d", (results / "report.html").read_text(encoding="utf-8"))


def test_the_script_makes_the_example(tmp_path):
    run(ROOT, sys.executable, "scripts/make_example.py", str(tmp_path))
    made, saved = outputs(tmp_path), outputs(ROOT / "data/example")
    assert made.keys() == {name for name in saved if not name.startswith(("replies", "rubrics", "prompts", "study"))}
    zipped = (".docx", ".xlsx", ".pptx", ".pdf")  # their bytes depend on the compressor
    assert [name for name in made if not name.endswith(zipped) and made[name] != saved[name]] == []
