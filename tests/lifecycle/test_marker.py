"""A marker in every kind of field and file of a study is found only where it belongs."""

import io
import json
import shutil

import openpyxl
import pypdfium2
import pytest
from dulwich import porcelain
from dulwich.repo import Repo
from fake_llm import FakeLLM
from gits import git, staged
from hatchling.builders.wheel import WheelBuilder
from lifecycle.looking import found
from lifecycle.saving import run_and_save
from projects import ROOT, notebook, report, run
from studies import RUBRIC, write

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
# Each holds "zorvex". Those of the person who leaves hold "zorvexq" too.
LEAVER, MANAGERS = "Zorvexq Quill", ["Zorvexboss Tarn", "Zorvexstaff Bee"]
PEOPLE = [LEAVER, MANAGERS[1], *(f"Zorvexstaff {letter}ee" for letter in "CDFGHJKMNP")]
AGENTS = ["Alpha", "Zorvexstaff Bee's bot"]
ANSWERS = ["notebooks/team.answers.toml", "data/example/answers.toml", "data/pilot/answers.toml"]
OWN_NOTEBOOK = [
    'from collab_utils import workbook\nimport matplotlib.pyplot as plt\nnb = workbook.start("11", after=["03"])',
    'means = nb.study.sessions.groupby("human_id")["score"].mean()\nnb.table(means, "means", topic="mine")',
    "figure, ax = plt.subplots()\nax.barh(means.index, means)\nax.set_title(means.idxmax())\n"
    'nb.figure(figure, "by_person", f"{means.idxmin()} is last", topic="mine")',
]


def workbook(sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(data := io.BytesIO())
    return data.getvalue()


def marked_study(judge):
    sessions, humans, survey, files = [], "human_id,email,manager,comments\n", "human_id,trust,why\n", {}
    for number, person in enumerate(PEOPLE):
        own = "zorvexq" if person == LEAVER else "zorvex"
        humans += f"{person},{own}mail{number}@example.org,{MANAGERS[number % 2]},zorvexremark on group {number // 6}\n"
        survey += f"{person},{number % 5 + 1},{own}answer\n"
        for turn, agent in enumerate(AGENTS):
            session = f"{own}session-{number}-{turn}"
            sessions.append([session, person, agent, "t", f"{own}note: was off sick"])
            quality = (20 + 5 * (number % 4) + 40 * turn * (number % 2) + (number + turn) ** 2 % 7) / 100
            files[f"sessions/{session}/deliverables/{own}file.txt"] = f"quality {quality} {own}work{number}"
            files[f"sessions/{session}/log.json"] = [{"role": "user", "content": f"{own}log {number}"}]
    rows = [["session_id", "human_id", "agent_id", "task_id", "notes"], *sessions]
    sheets = workbook(
        {"sessions": rows, "Phones": [["Participant", "Phone"], [LEAVER, "zorvexqphone"], [PEOPLE[1], "zorvex"]]}
    )
    return files | {
        "study.toml": f"[grading]\njudges = [{judge}]\n",
        "sessions.xlsx": sheets,
        ".ipynb_checkpoints/sessions-checkpoint.xlsx": sheets,
        "humans.csv": humans,
        "surveys/pre.csv": survey,
        "grades.csv": "session_id,grader_id,score\nzorvexqsession-0-0,Zorvexgrader Ng,50\n",
        "tasks/t/prompt.md": "Add up zorvexprompt.",
        "tasks/t/references/rates.csv": "zorvexreference",
        "rubrics/t.json": json.dumps(RUBRIC).replace("The total", "The zorvexrubric"),
    }


def staged_without_a_filter(root):
    """Return what dulwich stages, in a repository without our filter."""
    shutil.rmtree(root / ".git/collab")
    (root / ".gitattributes").unlink()
    git(root, "init")
    with Repo(root) as repository:
        porcelain.add(repository)
        return {name.decode(): repository[entry.sha].data for name, entry in repository.open_index().items()}


def unpacked_wheel(root, folder):
    """Build the project as a clone that has been worked in."""
    built_with = ["pyproject.toml", "README.md", "scripts/hatch_build.py", "collab_utils/_privacy/git/output_filter.py"]
    write(root, {name: (ROOT / name).read_bytes() for name in built_with})
    (wheel,) = WheelBuilder(str(root)).build(directory=str(folder), versions=["standard"])
    shutil.unpack_archive(wheel, folder, "zip")
    return folder


def test_the_marker_is_only_where_it_belongs(tmp_path):
    root, results = tmp_path / "project", tmp_path / "project/figures/pilot"
    run(tmp_path, "collab", "init", str(write(root, {".gitignore": "*.pyc", ".env": "KEY=zorvexkey"})))
    for example in ("example", "halie-quiz"):  # only to save time
        shutil.rmtree(root / "data" / example)
    notebook(root, "11_mine", *OWN_NOTEBOOK)
    with FakeLLM() as server:
        study = write(root / "data/pilot", marked_study(server.toml()))
        run(root, "collab", "run", "pilot", "--live", "--until", "03", "--out", "first")
    for path in study.glob("replies/judgements/*.json"):
        reply = json.loads(path.read_bytes())
        reason = "zorvexqreason" if reply["sessions"][0].startswith("zorvexq") else "zorvexreason"
        write(
            path.parent, {path.name: reply | {"reply": reply["reply"].replace('"reason": "', f'"reason": "{reason}')}}
        )
    run(root, "collab", "run", "pilot", draw=True)
    write(root, dict.fromkeys(ANSWERS, "# zorvex"))
    for path in sorted(root.glob("notebooks/[01]*.ipynb")):
        assert run_and_save(path).metadata.widgets
    run(root, "collab", "sample", "pilot", "--to", "to-grade")
    run(root, "collab", "export", "pilot", "--to", str(tmp_path / "public"))
    assert found(results / "run", "zorvexqsession") and found(study, "zorvexqreason")
    assert found(results / "tables", "zorvexq") and found(root / "notebooks", "zorvex") == ["team.answers.toml"]

    clone = shutil.copytree(root, tmp_path / "clone")
    unfiltered = staged_without_a_filter(clone)
    assert unfiltered["notebooks/11_mine.ipynb"] == (root / "notebooks/11_mine.ipynb").read_bytes()
    assert [name for name, content in unfiltered.items() if b"zorvex" in content.lower()] == []
    wheel = unpacked_wheel(clone, tmp_path / "wheel")
    assert found(wheel, "workbook.start") and found(wheel, "zorvex") == []

    run_and_save(notebook(root, "12_rows", OWN_NOTEBOOK[0].replace("11", "12"), "nb.study.sessions"))
    assert "12_rows.ipynb" in found(root / "notebooks", "zorvexq")  # which leaves it to the filter
    git(root, "init")
    assert staged(root, "[Zz]orvex") == []
    assert "notebooks/11_mine.ipynb" in staged(root, "workbook.start")
    assert "manager" in report(results) and "zorvex" not in report(results).lower()
    figures = {
        path.name: pypdfium2.PdfDocument(path)[0].get_textpage().get_text_range() for path in results.glob("*.pdf")
    }
    assert "Person" in figures["by_person.pdf"]
    assert [name for name, text in figures.items() if "zorvex" in text.lower()] == []
    assert found(tmp_path / "public", "zorvex") == []

    run(root, "collab", "forget", "pilot", LEAVER, "--yes")
    assert found(root, "zorvexq") == []
    assert found(study, "zorvexwork1", "zorvexreason")
