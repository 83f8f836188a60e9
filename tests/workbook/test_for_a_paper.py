"""What goes into a paper: descriptives, effects, factors, attitudes by arm, scales, methods and narrow figures."""

import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pypdfium2
import pytest
from projects import project, report, run, table, top
from scipy import stats
from studies import write

from collab_utils import rating

PEOPLE = 48
SETTINGS = """
assigned = true
drop = { attention = ["failed"] }
columns = { score = "is_correct" }
lower_is_better = false
outcomes = { minutes = { lower_is_better = true, log_scale = true, unit = "minutes" } }
[scales.trust]
items = ["t1", "t2"]
reversed = ["t2"]
range = [1, 7]
"""


def trial():
    """One session each. Trust rises by about one without AI, and falls by about one with it."""
    rng, arm = np.random.default_rng(5), np.array(["No AI", "helper_2"] * (PEOPLE // 2))
    people = pd.DataFrame({"human_id": [f"p{i}" for i in range(PEOPLE)]})
    sessions = people.assign(agent_id=arm, is_correct=1 * (rng.random(PEOPLE) < np.where(arm == "No AI", 0.4, 0.8)))
    sessions["minutes"] = np.exp(rng.normal(np.where(arm == "No AI", 4, 3.5), 0.3)).round(1)
    sessions["attention"] = ["failed"] * 2 + ["passed"] * (PEOPLE - 2)
    before = rng.integers(3, 6, PEOPLE)
    after = before + np.where(arm == "No AI", 1, -1)
    surveys = {
        name: people.assign(t1=level, t2=8 - level + rng.integers(-1, 2, PEOPLE))
        for name, level in {"pre": before, "post": after}.items()
    }
    return sessions, surveys


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    sessions, surveys = trial()
    files = {f"surveys/{name}.csv": answers.to_csv(index=False) for name, answers in surveys.items()}
    folder = project(tmp_path_factory.mktemp("paper"))
    write(folder / "data/t", files | {"sessions.csv": sessions.to_csv(index=False), "study.toml": SETTINGS})
    run(folder, "collab", "run", "t", "--set", "DRAWS=10", "--set", "FIGURE_WIDTH=3.3", draw=True)
    return folder / "figures/t"


def printed(results, name):
    """The rows of a Markdown table, as dictionaries."""
    lines = [line for line in (results / f"tables/{name}.md").read_text("utf-8").splitlines() if line.startswith("|")]
    header, _, *rows = ([cell.strip() for cell in line.strip("|").split("|")] for line in lines)
    return [dict(zip(header, row, strict=True)) for row in rows]


def test_each_arm_is_described_and_every_row_is_accounted_for(results):
    by_arm = trial()[0][2:].groupby("agent_id")
    found = table(results, "descriptives").set_index(["outcome", "agent_id"])
    for outcome, column in {"score": "is_correct", "duration_min": "minutes"}.items():
        expected = by_arm[column].agg(["count", "mean", "std", "median"])
        np.testing.assert_allclose(found.loc[outcome, ["sessions", "mean", "sd", "median"]], expected)
    assert table(results, "flow")["count"].tolist() == [PEOPLE, 2, PEOPLE - 2]


def test_an_effect_has_its_n_its_error_and_cohens_d(results):
    logs = np.log(trial()[0][2:].set_index("agent_id")["minutes"])
    test = stats.ttest_ind(logs["helper_2"], logs["No AI"])
    found = table(results, "effects").set_index("outcome").loc["duration_min"]
    se = (logs["helper_2"].mean() - logs["No AI"].mean()) / test.statistic
    expected = [PEOPLE - 2, se, test.df, test.statistic * np.sqrt(4 / (PEOPLE - 2))]
    assert found[["n", "se", "df", "standardised"]].tolist() == pytest.approx(expected, rel=1e-3)


def test_printed_means_and_effects_share_a_scale(results):
    (unaided, helped, slow, fast), (passes, times) = printed(results, "descriptives"), printed(results, "effects")
    assert float(helped["Mean"]) - float(unaided["Mean"]) == pytest.approx(float(passes["Estimate"]), abs=0.02)
    ratio = float(fast["Geometric mean"]) / float(slow["Geometric mean"])
    assert ratio == pytest.approx(float(times["Estimate"]), abs=0.002)
    assert (passes["Outcome"], passes["Agent"]) == ("Is correct (percentage points)", "helper_2")


def test_no_printed_header_is_a_name_of_code(results):
    headers = {header for path in results.glob("tables/*.md") for header in printed(results, path.stem)[0]}
    assert [header for header in headers if "_" in header and header != "helper_2"] == []


def test_attitudes_are_compared_by_arm_on_a_scale_with_its_alpha(results):
    sessions, surveys = trial()
    pre, post = ((each["t1"] + 8 - each["t2"])[2:] / 2 for each in surveys.values())
    change = (post - pre).groupby(sessions["agent_id"]).mean()
    (found,) = table(results, "attitudes_by_arm").to_dict("records")
    assert (found["item"], found["clear"]) == ("Trust", True)
    assert found["estimate"] == pytest.approx(change["helper_2"] - change["No AI"])

    covariance = np.cov(surveys["pre"]["t1"][2:], -surveys["pre"]["t2"][2:])
    alphas = table(results, "scales").set_index("survey")["alpha"]
    assert alphas["pre"] == pytest.approx(4 * covariance[0, 1] / covariance.sum())


def test_trust_that_moves_both_ways_is_not_pooled_away(shared, tmp_path):
    run(project(tmp_path), "collab", "run", str(shared / "defaults/verdicts/trust_by_arm"), "--set", "DRAWS=10")
    found = table(results := tmp_path / "figures/trust_by_arm", "attitudes_by_arm")
    assert found[["mean", "mean_versus"]].round(2).to_numpy().tolist() == [[-0.93, 0.90]]
    assert "-0.93" in report(results) and "Changes in attitude" not in report(results)


def test_the_methods_name_what_was_used_and_nothing_else(results):
    methods = (results / "methods.md").read_text(encoding="utf-8")
    assert all(words in methods for words in ("48 rows", "46 sessions", "Cronbach", "log scale", "Shao", "SciPy"))
    assert not any(words in methods for words in ("judge", "Lee", "Angelopoulos", "random intercepts", "factor"))


def test_the_methods_are_marked_when_stale_and_kept_once_taken_over(folder):
    path = folder / "figures/007/methods.md"
    run(folder, "make", "reproduce", "STUDY=007", "ALPHA=0.1", "UNTIL=01")
    assert "Out of date" in path.read_text(encoding="utf-8")
    path.write_text("My own words.")
    run(folder, "make", "reproduce", "STUDY=007", "UNTIL=01")
    assert path.read_text() == "My own words."


def test_priors_are_compared_side_by_side(folder):
    run(folder, "make", "reproduce", "STUDY=007", "FROM=04", "UNTIL=04", "SIGMA0=10")
    sessions, compared = pd.read_csv(folder / "data/007/sessions.csv"), table(folder / "figures/007", "priors_compared")
    assert compared["sigma0"].unique().tolist()[:2] == [1, 10] and len(compared) == 9
    for priors, rows in compared.groupby(["mu0", "sigma0", "beta", "k"]):
        np.testing.assert_allclose(rows["conservative"], rating.rate(sessions, *priors).agents["conservative"])


def test_every_figure_is_as_wide_as_asked_and_can_be_read(results):
    for path in results.glob("*.pdf"):
        page = pypdfium2.PdfDocument(path)[0]
        text = page.get_textpage()
        assert page.get_width() == pytest.approx(3.3 * 72), path.name
        for index in (index for index in range(text.count_chars()) if text.get_text_range(index, 1).strip()):
            left, bottom, right, upper = text.get_charbox(index)
            assert -1 < left < right < page.get_width() + 1 and -1 < bottom < upper < page.get_height() + 1, path.name
            assert pypdfium2.raw.FPDFText_GetFontSize(text, index) >= 6.5, path.name


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_the_main_tables_fit_a_two_column_article(results, tmp_path):
    names = ["descriptives", "effects", "flow", "attitudes_by_arm", "scales", "table2_agents"]
    body = "".join(rf"Table \ref{{tab:{name}}}. \input{{{results}/tables/{name}}}" for name in names)
    preamble = r"\documentclass[twocolumn]{article}\usepackage[T1]{fontenc}\usepackage{lmodern,booktabs}"
    write(tmp_path, {"paper.tex": rf"{preamble}\begin{{document}}{body}\end{{document}}"})
    for _ in range(2):  # the second finds the labels
        done = subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], cwd=tmp_path, capture_output=True, input=b"")
    assert done.returncode == 0 and not re.findall(rb"Overfull \\hbox.*|undefined", done.stdout)


def test_a_factorial_study_leads_with_its_factors_and_keeps_them_in_an_export(tmp_path):
    rng = np.random.default_rng(0)
    sheet = pd.DataFrame({"participant": [f"p{i}" for i in range(80)], "accuracy": ["low", "high"] * 40})
    sheet["explanation"] = ["none", "none", "full", "full"] * 20
    sheet["score"] = (50 + 12 * (sheet["accuracy"] == "high") + rng.normal(0, 5, 80)).round()
    write(project(tmp_path), {"t.csv": sheet.to_csv(index=False)})
    run(tmp_path, "collab", "run", "t.csv", "--factor", "accuracy", "--factor", "explanation", "--set", "DRAWS=10")
    found, means = table(tmp_path / "figures/t", "factor_effects"), sheet.groupby("accuracy")["score"].mean()
    assert found["clear"].tolist() == [True, False, False]
    assert found.at[0, "estimate"] == pytest.approx(means["high"] - means["low"])
    assert "accuracy" in top(tmp_path / "figures/t").splitlines()[0] and "more sessions" not in report(
        tmp_path / "figures/t"
    )
    assert (
        top(tmp_path / "figures/t").count("Accuracy") == 1
        and "Agent" not in report(tmp_path / "figures/t").partition("<nav")[0]
    )

    run(tmp_path, "collab", "export", "t.csv", "--to", "public")
    run(tmp_path, "collab", "run", "public", "--until", "08", "--set", "DRAWS=10")
    np.testing.assert_allclose(table(tmp_path / "figures/public", "factor_effects")["estimate"], found["estimate"])


def test_an_export_keeps_the_scales(results, tmp_path):
    run(folder := results.parents[1], "collab", "export", "t", "--to", str(tmp_path / "public"))
    run(folder, "collab", "run", str(tmp_path / "public"), "--until", "05", "--set", "DRAWS=10")
    np.testing.assert_allclose(table(folder / "figures/public", "scales")["alpha"], table(results, "scales")["alpha"])
