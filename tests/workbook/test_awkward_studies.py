"""Small, odd and degenerate studies reach a report, with reasons where there can be no number."""

import csv
import html
import io
import shutil
import subprocess

import mistune
import pypdfium2
import pytest
from fake_llm import FakeLLM, completion, text_of
from projects import project, run, table
from studies import write, write_gradable

from collab_utils.study.tables import read_table

NAMES = ["=1+1", "a_b & 50%", "$x$", "a|b", "<b>x</b>", "[1]~^\\{#--", "_hidden"]


def report_of(folder, files, *flags):
    write(project(folder), files)
    run(folder, "collab", "run", next(iter(files)).split("/")[0], "--out", "out", *flags, draw=True)
    return html.unescape((folder / "out/report.html").read_text(encoding="utf-8"))


def sheet(rows, header=("human_id", "agent_id", "score")):
    csv.writer(text := io.StringIO()).writerows([header, *rows])
    return text.getvalue()


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([("h", "a", 50)], "cannot say"),
        ([(f"h{i // 2}", "ab"[i % 2], 70) for i in range(8)], "cannot say"),
        ([(f"h{i // 3}", "a", 50 + i * 7 % 11) for i in range(12)], "only agent"),
        ([(f"h{i}", "ab"[i % 2], 50 + i * 7 % 11) for i in range(12)], "could still be as good"),
    ],
    ids=["one session", "constant scores", "one agent", "one session a person"],
)
def test_a_degenerate_table_gets_a_plain_answer(tmp_path, rows, message):
    report = report_of(tmp_path, {"t.csv": sheet(rows)})
    assert message in report
    assert " nan" not in report.lower()


def test_degenerate_surveys_and_solo_runs_give_reasons_and_then_do_not_linger(tmp_path):
    people = [f"h{i}" for i in range(6)]
    rows = [(h, a, "t", 40 + 7 * i + 3 * j * i) for i, h in enumerate(people) for j, a in enumerate("ab")]
    survey = sheet(
        [(h, 3 if i else "", i + 1, "H3") for i, h in enumerate(people)],
        ["human_id", "trust", "role_concern", "desired_agency"],
    )
    files = {
        "s/sessions.csv": sheet(rows, ["human_id", "agent_id", "task_id", "score"]),
        "s/solo.csv": "agent_id,task_id,score\na,t,50\n",
        "s/surveys/pre.csv": survey,
        "s/surveys/post.csv": survey,
    }
    report_of(tmp_path, files)
    assert set(table(tmp_path / "out", "attitude_changes")["reason"]) == {"no answer changed"}
    attitudes = table(tmp_path / "out", "attitudes").set_index("item")
    assert (attitudes.at["Trust", "n"], attitudes.at["Role concern", "estimate"]) == (5, pytest.approx(1))
    assert "nan" not in (tmp_path / "out/tables/attitudes.md").read_text(encoding="utf-8").lower()

    shutil.rmtree(tmp_path / "s/surveys")
    run(tmp_path, "collab", "run", "s", "--out", "out")
    assert not [*tmp_path.glob("out/figure4*"), *tmp_path.glob("out/tables/attitude*")]


def test_an_agent_that_loses_its_bad_session_to_a_failed_judge_is_flagged(tmp_path):
    def respond(request):
        return completion("No.") if "b's bad" in text_of(request) and request["model"] == "second" else None

    with FakeLLM(respond) as server:
        works = ["quality 0.9", "quality 0.9", "quality 0.1", "quality 0.1, b's bad one"]
        write_gradable(tmp_path / "s", works, [server.toml("first"), server.toml("second")])
        assert "Only 1 of 2 sessions of b have a score" in report_of(tmp_path, {"s/notes.txt": ""}, "--live")
    assert table(tmp_path / "out", "scores")["score"].fillna(-1).tolist() == [90, 90, 10, -1]


@pytest.fixture(scope="module")
def named(tmp_path_factory):
    folder = tmp_path_factory.mktemp("names")
    people = ["007", "7", "NA", "None"]
    rows = [(h, a, 1 + (i * j + i + j // 2) % 5) for i, h in enumerate(people) for j, a in enumerate(NAMES)]
    report_of(folder, {"ratings.csv": sheet(rows, ["Participant ID", "Tool", "Grade"])}, "--not-missing", "NA")
    return folder / "out"


def test_users_text_stays_text(named):
    assert set(read_table(named / "tables/agents.csv").cells["agent_id"]) == set(NAMES)
    assert set(read_table(named / "tables/humans.csv").cells["human_id"]) == {"007", "7", "NA", "None"}
    assert "\n'=1+1," in (named / "tables/agents.csv").read_text()
    report = (named / "report.html").read_text(encoding="utf-8")
    assert "<b>x" not in report and all(html.escape(name) in report for name in NAMES)
    for figure in ("leaderboard", "priors_compared"):
        drawn = pypdfium2.PdfDocument(named / f"{figure}.pdf")[0].get_textpage().get_text_range()
        assert all(name in drawn for name in NAMES), figure


def test_markdown_shows_names_as_typed(named):
    rendered = mistune.html((named / "tables/agents.md").read_text(encoding="utf-8"))
    assert all(f"<td>{html.escape(name)}</td>" in rendered for name in NAMES)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_every_latex_table_compiles_with_names_as_typed(named, tmp_path):
    tables = "".join(path.read_text(encoding="utf-8") + "\\clearpage\n" for path in sorted(named.glob("tables/*.tex")))
    preamble = r"\documentclass{article}\usepackage[T1]{fontenc}\usepackage{lmodern,booktabs,longtable}"
    write(tmp_path, {"all.tex": f"{preamble}\\begin{{document}}\n{tables}\\end{{document}}"})
    done = subprocess.run(["pdflatex", "-halt-on-error", "all.tex"], cwd=tmp_path, capture_output=True, input=b"")
    assert done.returncode == 0, done.stdout[-1500:]
    first = pypdfium2.PdfDocument(tmp_path / "all.pdf")[0].get_textpage().get_text_range()
    assert all(name in first for name in NAMES), first


def test_a_sheet_of_ratings_gets_a_verdict_in_its_own_units_with_a_caution(named):
    assert table(named, "agents_calibrated")["mu"].between(1, 5).all()
    report = html.unescape((named / "report.html").read_text(encoding="utf-8"))
    assert "own choice of tool" in report and " leads" not in report
