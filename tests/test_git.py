"""What git would commit of a project, asked of the real git."""

import json
import os
import shutil

import pytest
from gits import git, staged
from projects import ROOT
from studies import write

from collab_utils import load_study
from collab_utils._commands.cli import main
from collab_utils._privacy.git import keep_out_of_git, output_filter
from collab_utils._privacy.git.project_files import set_up_git

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
NOTEBOOK = "notebooks/01 Zoë's.ipynb"
PRIVATE = [".env", "staff.csv", "staff.withdrawn.toml", "notebooks/staff.xlsx", "data/pilot/sessions.csv"]
PRIVATE += ["figures/pilot/report.html", "figures/.current", ".ipynb_checkpoints/staff-checkpoint.csv"]
ANSWERS = ["staff.answers.toml", "sheets/staff.answers.toml", "data/pilot/answers.toml", "data/example/answers.toml"]
THEIRS = "plot(thesis)"  # the code of a notebook that has nothing to do with the workbook


def notebook(shown, code="import collab_utils; show()", sealed=False):
    outputs = [{"output_type": "stream", "name": "stdout", "text": [shown]}]
    cell = {"cell_type": "code", "metadata": {}, "source": [code], "outputs": outputs, "execution_count": 1}
    made = {"cells": [cell], "metadata": {}, "nbformat": 4, "nbformat_minor": 4}
    if sealed:
        made["metadata"][output_filter.SEAL] = output_filter.outputs_hash(made)
    return output_filter.as_text(made)


def run_and_save(root, code="import collab_utils; show()"):
    """As an editor saves it: with the metadata that it found, and with the widgets' state."""
    keep_out_of_git(root, root / "staff.csv", root / "figures/staff")
    saved = json.loads(notebook("Quixwick", code))
    saved["metadata"] = json.loads((root / NOTEBOOK).read_bytes())["metadata"] | {"widgets": {"state": "Quixwick"}}
    write(root, {NOTEBOOK: saved})


def new_project(root, sealed=True):
    set_up_git(root)
    shutil.rmtree(root / ".git", ignore_errors=True)  # as in a copy of the project
    return write(root, {NOTEBOOK: notebook("the example", sealed=sealed)})


def committed(root, files):
    for words in (["init"], ["add", "-A"], ["commit", "-m", "Start"]):
        git(write(root, files), *words)
    return root


def cloned(tmp_path, *options, sealed=True):
    committed(new_project(tmp_path / "origin", sealed), {})
    git(tmp_path, "clone", *options, "origin", "clone")
    return tmp_path / "clone"


@pytest.mark.parametrize("sealed", [True, False])
@pytest.mark.parametrize("autocrlf", ["true", "false"])
def test_a_clean_clone_stays_clean(tmp_path, autocrlf, sealed):
    root = cloned(tmp_path, "-c", f"core.autocrlf={autocrlf}", sealed=sealed)
    keep_out_of_git(root, root / "staff.csv")
    os.utime(root / NOTEBOOK, (1, 1))
    assert git(root, "status", "--porcelain") == ""


def test_git_keeps_the_examples_outputs_and_the_user_keeps_theirs(tmp_path):
    run_and_save(root := cloned(tmp_path))
    assert staged(root, "Quixwick") == []
    assert git(root, "status", "--porcelain") == ""
    assert b"Quixwick" in (root / NOTEBOOK).read_bytes()


def test_edited_code_is_committed_with_no_outputs(tmp_path):
    run_and_save(root := cloned(tmp_path), "import collab_utils; edited()")
    assert staged(root, "Quixwick") == staged(root, "the example") == []
    assert staged(root, "edited") == [NOTEBOOK]


def test_a_new_snapshot_is_committed(tmp_path):
    keep_out_of_git(root := cloned(tmp_path))
    write(root, {NOTEBOOK: notebook("a newer example", sealed=True)})
    assert staged(root, "a newer example") == [NOTEBOOK]


def test_a_repository_that_is_made_afterwards_is_safe(tmp_path):
    run_and_save(root := new_project(tmp_path))
    git(root, "init")
    assert staged(root, "Quixwick") == []
    assert staged(root, "show()") == [NOTEBOOK]


def test_a_repository_that_was_never_set_up_takes_nothing_until_a_notebook_runs(tmp_path):
    run_and_save(root := new_project(tmp_path / "a [study]"))
    git(tmp_path, "init")
    assert staged(tmp_path, "Quixwick", check=False) == []

    run_and_save(root)
    assert staged(tmp_path, "Quixwick") == staged(tmp_path, "working-tree-encoding") == []
    assert staged(tmp_path, "show()") == [f"a [study]/{NOTEBOOK}"]


def test_a_linked_working_tree_and_a_moved_project_are_safe(tmp_path):
    git(cloned(tmp_path), "worktree", "add", "../linked")
    run_and_save(tmp_path / "linked")
    assert staged(tmp_path / "linked", "Quixwick") == []

    run_and_save(tmp_path / "clone")
    assert staged((tmp_path / "clone").rename(tmp_path / "moved"), "Quixwick") == []


def test_a_damaged_notebook_is_not_taken(tmp_path):
    keep_out_of_git(root := cloned(tmp_path))
    write(root, {NOTEBOOK: notebook("Quixwick")[:-9]})
    assert staged(root, "Quixwick", check=False) == []


@pytest.mark.parametrize("ours", [True, False])
def test_studies_results_and_keys_are_ignored_in_every_clone(tmp_path, ours):
    write(new_project(tmp_path), dict.fromkeys(PRIVATE, "Quixwick"))
    if ours:
        shutil.copy(ROOT / ".gitignore", tmp_path)
    git(tmp_path, "init")
    assert staged(tmp_path, "Quixwick") == []
    assert staged(tmp_path, "data/.. -text") == [".gitattributes"]


def test_beside_the_users_own_files_only_studies_with_their_answers_and_results_are_ignored(tmp_path):
    set_up_git(committed(tmp_path, {"src/a.py": "mine"}))
    private = ["trial #1/sessions.csv", "trial #1/answers.toml", "out/report.html", "figures/.current", *ANSWERS]
    write(tmp_path, dict.fromkeys(private, "Quixwick") | {"quiz/answers.toml": "mine"})
    keep_out_of_git(tmp_path, tmp_path / "trial #1", tmp_path / "out")
    assert staged(tmp_path, "Quixwick") == []
    assert staged(tmp_path, "mine") == ["quiz/answers.toml", "src/a.py"]


@pytest.mark.parametrize("ignore", [{}, {".gitignore": "*.pyc"}])
def test_init_among_other_work_leaves_git_treating_that_work_as_before(tmp_path, monkeypatch, capsys, ignore):
    attributes = "*.csv text eol=crlf\r\nvault/** filter=crypt\r\nnotebooks/big.ipynb filter=crypt -text\r\n"
    names = ["analysis/thesis.ipynb", "notebooks/eda.ipynb", "notebooks/big.ipynb", "vault/keys.ipynb"]
    earlier = dict.fromkeys(names, notebook("a result", THEIRS)) | {"run.py": "", ".gitattributes": attributes}
    later = dict.fromkeys(names, notebook("a later result", THEIRS)) | {"analysis/ours.ipynb": notebook("a table")}
    scripts = ["new.py", "scripts/fit.R", "notebooks/fit.sh", "figures/maps/a.svg", "figures/.gitkeep"]
    later |= dict.fromkeys([*scripts, "times.csv", "data/raw.csv", "notebooks/times.csv"], "a,b\r\n")

    def afterwards(root, *, with_the_workbook):
        committed(root, earlier | ignore)
        git(root, "config", "filter.crypt.clean", "tr a-z b-za")
        git(root, "config", "filter.crypt.smudge", "tr b-za a-z")
        if with_the_workbook:
            monkeypatch.chdir(root)
            assert main(["init", "."]) == 0
            keep_out_of_git(root, root / "data/pilot")
        committed(root, later)
        for name in later:
            (root / name).unlink()
        git(root, "checkout", ".")
        return git(root, "ls-files", "--stage", "--eol", *later), [(root / name).read_bytes() for name in later]

    root, untouched = tmp_path / "a", tmp_path / "b"
    assert afterwards(root, with_the_workbook=True) == afterwards(untouched, with_the_workbook=False)
    assert attributes.encode() in (root / ".gitattributes").read_bytes()
    said = capsys.readouterr().out
    assert all(line in said for line in ("filter=collab", "*.answers.toml", "/.env", ".git/info/exclude"))
    write(root, {"notebooks/04_filter_skills.ipynb": notebook("Quixwick")})
    assert staged(root, "Quixwick") == []


@pytest.mark.parametrize("place", [".gitattributes", ".git/global"])
@pytest.mark.parametrize("project", [".", "workbook"])
def test_the_users_own_filter_for_notebooks_stands(tmp_path, project, place):
    git(committed(tmp_path, {"README.md": ""}), "config", "core.attributesFile", str(tmp_path / ".git/global"))
    set_up_git(write(tmp_path, {place: "*.ipynb filter=lfs\n"}) / project)
    assert git(tmp_path, "check-attr", "filter", f"{project}/notebooks/a.ipynb").endswith(" lfs\n")


def test_a_filter_that_the_user_adds_later_stands_too(tmp_path):
    keep_out_of_git(root := cloned(tmp_path))
    write(root, {".gitattributes": (root / ".gitattributes").read_text() + "*.ipynb filter=lfs\n"})
    keep_out_of_git(root)
    assert git(root, "check-attr", "filter", "notebooks/a.ipynb").endswith(" lfs\n")


def test_a_run_takes_back_the_filter_on_every_notebook_and_git_sees_the_outputs_that_it_lacks(tmp_path):
    former = '"/**/*.ipynb" filter=collab !working-tree-encoding\n"/data/**/*.ipynb" !filter\n'
    git(write(tmp_path, {".git/info/attributes": f"*.bin -diff\n{former}"}), "init")
    git(tmp_path, "config", "filter.collab.clean", "sed /result/d")
    os.utime(write(tmp_path, {"thesis.ipynb": notebook("a result", THEIRS)}) / "thesis.ipynb", (1, 1))
    assert staged(tmp_path, "a result") == []

    keep_out_of_git(tmp_path)
    write(tmp_path, {NOTEBOOK: notebook("Quixwick")})
    assert (staged(tmp_path, "a result"), staged(tmp_path, "Quixwick")) == (["thesis.ipynb"], [])
    assert git(tmp_path, "check-attr", "--all", "thesis.ipynb", "a.bin") == "a.bin: diff: unset\n"


@pytest.mark.parametrize(
    ("own", "top", "work", "taken"),
    [
        ("", "/*\n!/.gitignore\n!/data/", {"run.py": ""}, ["data/raw.csv", "new.py"]),
        ("*.pyc\n", "/*.[cC][sS][vV]", {"README.md": ""}, ["data/raw.csv", "new.py"]),
        ("", "/*\n!/.gitignore\n!/*.md\n!/data/", {"README.md": ""}, []),
    ],
    ids=["no .gitignore before", "their own .gitignore", "no other work"],
)
def test_init_takes_back_what_an_earlier_init_ignored_of_other_work(tmp_path, own, top, work, taken):
    heading = "# Studies and their results hold people's data, and so may whatever is uploaded here or beside the "
    heading += "notebooks."
    former = f"{own}{heading}\n{top}\n/data/*\n!/data/example/\n!/data/halie-quiz/\n*.log\n"
    write(committed(tmp_path, work), {".gitignore": former, ".gitattributes": "data/** -text\n"})
    set_up_git(write(tmp_path, dict.fromkeys(["new.py", "a.log", "data/raw.csv", "data/pilot/study.toml"], "mine")))
    assert staged(tmp_path, "mine") == taken
    assert bool(git(tmp_path, "check-attr", "--all", "data/raw.csv")) == (not taken)


def test_the_manuals_cure_lets_git_pull_over_a_notebook_that_was_only_run(tmp_path):
    run_and_save(root := cloned(tmp_path))
    committed(tmp_path / "origin", {NOTEBOOK: notebook("the example", "import collab_utils; newer()", sealed=True)})
    git(root, "add", "notebooks")
    git(root, "pull")
    assert b"newer()" in (root / NOTEBOOK).read_bytes()


def test_a_study_that_is_tracked_on_purpose_goes_in_whole(tmp_path):
    root = cloned(tmp_path)
    work = "data/pilot/sessions/1/deliverables/a.ipynb"
    write(root, {".gitignore": (root / ".gitignore").read_text() + "!/data/pilot/\n", work: notebook("the work")})
    set_up_git(root)
    keep_out_of_git(root, root / "data/pilot")
    assert staged(root, "the work") == [work]


def test_loading_a_study_in_any_notebook_is_enough(tmp_path, monkeypatch):
    root = write(cloned(tmp_path), {"staff.csv": "person,agent,score\nQuixwick,a,50\n"})
    write(root, dict.fromkeys(["notebooks/01_ingest_sessions.ipynb", "notebooks/Untitled.ipynb"], notebook("Quixwick")))
    monkeypatch.chdir(root / "notebooks")
    monkeypatch.setattr("builtins.__IPYTHON__", True, raising=False)
    load_study("staff.csv")
    assert staged(root, "Quixwick") == []
