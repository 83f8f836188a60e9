"""The first screen of the report, the index beside it, and the digits and names in what is printed."""

import re
import shutil
import subprocess

import pandas as pd
import pytest
from projects import project, report, run, table, top


@pytest.fixture(scope="module")
def team(shared, tmp_path_factory):
    shutil.copy(shared / "misleading/output/team.csv", folder := project(tmp_path_factory.mktemp("team")))
    columns = ["--column", "human_id=Engineer", "--column", "score=Quality (1-10)", "--no-task"]
    run(folder, "collab", "run", "team.csv", *columns, "--assigned", "--set", "DRAWS=10")
    return folder / "figures/team"


@pytest.fixture(scope="module")
def costs(shared, tmp_path_factory):
    shutil.copytree(shared / "misleading/output/small_costs", (folder := project(tmp_path_factory.mktemp("c"))) / "c")
    run(folder, "collab", "run", "c", "--set", "DRAWS=10")
    return folder / "figures/c"


def first_screen(results):
    return report(results).partition("<main>")[2].partition("<nav")[0]


def test_two_agents_have_one_gap_that_is_tested_once(team):
    (effect,), (gap,) = (table(team, name).to_dict("records") for name in ("effects", "gaps"))
    assert (effect["agent_id"], effect["versus"]) == ("Alpha", "Beta")
    assert effect["estimate"] == gap["estimate"] == pytest.approx(0.9, abs=0.02)
    assert effect["p_holm"] == effect["p"] == gap["p"]


def test_the_first_screen_has_the_pick_the_gap_and_the_plain_means(team):
    decision, gap, *_ = top(team).splitlines()
    assert (
        "Alpha" in decision and "Beta" not in decision and f"{table(team, 'verdict').at[0, 'p_best']:.0%}" in decision
    )
    assert "Quality" in gap and "0.9" in gap
    means = pd.read_csv(team.parents[1] / "team.csv").groupby("Tool")["Quality (1-10)"].mean()
    assert all(f">{mean:.2f}<" in first_screen(team) for mean in means)
    assert re.findall(r'<section id="(\w+)"', first_screen(team)) == ["leaderboard"]


def test_a_team_is_told_what_its_own_people_would_need(team):
    assert f"{table(team, 'verdict').at[0, 'more_by_same_people']:.0f} more sessions" in top(team)


@pytest.mark.parametrize("study", ["team", "costs"])
def test_no_flag_or_name_of_code_comes_before_the_folded_sections(request, study):
    unfolded = re.sub(
        r"(?s)<!--.*?-->|<[^>]+>", " ", report(request.getfixturevalue(study)).partition("<summary><h2>")[0]
    )
    assert re.findall(r"--\w+|\b[a-z]+_[a-z]+\b|[μσα]", unfolded) == []


def test_the_index_links_every_result_and_none_is_the_papers_own(team):
    linked = set(re.findall(r"\]\(([^)]+)\)", (team / "README.md").read_text(encoding="utf-8")))
    written = {
        path.relative_to(team).as_posix() for pattern in ("*.png", "tables/*.csv") for path in team.glob(pattern)
    }
    assert written <= linked and all((team / name).is_file() for name in linked)
    assert not list(team.glob("**/published_*"))


def test_small_costs_keep_digits_that_tell_them_apart(costs):
    means = table(costs, "descriptives").query("outcome != 'score'")["mean"]
    printed = {float(number) for number in re.findall(r"0\.\d+", (costs / "tables/descriptives.md").read_text("utf-8"))}
    assert all(any(number == pytest.approx(mean, rel=0.07) for number in printed) for mean in means)


def test_an_item_that_runs_against_its_scale_is_named_and_an_alpha_has_its_n(costs):
    scales = table(costs, "scales")
    assert scales["contrary"].str.contains("q5").any() and "q5" in report(costs)
    assert all(f"{n} people" in report(costs) for n in scales["n"])


def test_the_methods_of_a_small_study_name_its_floor_and_its_surveys(costs):
    assert all(name in (costs / "methods.md").read_text("utf-8") for name in ("Kenward", "Spearman"))


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_a_name_with_a_greek_letter_compiles(costs, tmp_path):
    assert r"\beta" in (costs / "tables/effects.tex").read_text("utf-8")
    preamble = r"\documentclass{article}\usepackage[T1]{fontenc}\usepackage{lmodern,booktabs}"
    (tmp_path / "paper.tex").write_text(
        rf"{preamble}\begin{{document}}\input{{{costs}/tables/effects}}\end{{document}}"
    )
    done = subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], cwd=tmp_path, capture_output=True, input=b"")
    assert done.returncode == 0
