import shutil

import pytest
from hatchling.builders.sdist import SdistBuilder
from hatchling.builders.wheel import WheelBuilder
from projects import ROOT, outputs, really
from studies import write

from collab_utils._commands.cli import main
from collab_utils._privacy.git import output_filter

SHIPPED = ["notebooks/01_a.ipynb", "notebooks/02_b.ipynb", "notebooks/report.html.j2", "data/example/sessions.csv"]


def test_init_copies_the_notebooks_and_the_example_and_overwrites_nothing(tmp_path, capsys):
    mine = {"notebooks/04_filter_skills.ipynb": b"edited"}
    assert main(["init", str(write(tmp_path, mine))]) == 0
    assert "left 1 that were there" in capsys.readouterr().out
    assert outputs(tmp_path).items() >= mine.items()
    assert len(list(tmp_path.glob("notebooks/*.ipynb"))) == len(list(ROOT.glob("notebooks/*.ipynb")))
    assert (tmp_path / "notebooks/report.html.j2").is_file()
    example = {name: content for name, content in outputs(ROOT / "data/example").items() if "/." not in name}
    assert outputs(tmp_path / "data/example") == example


@pytest.fixture
def used_clone(tmp_path):
    """A clone in which one notebook was saved on a study, with that study's files about."""
    clone = tmp_path / "clone"
    built_with = ["pyproject.toml", "README.md", "LICENSE", ".gitignore", "scripts/hatch_build.py"]
    write(
        clone,
        {name: (ROOT / name).read_bytes() for name in [*built_with, "collab_utils/_privacy/git/output_filter.py"]},
    )
    cell = {"cell_type": "code", "source": [], "outputs": [{"text": "the example"}], "execution_count": 1}
    untouched = {"cells": [cell], "metadata": {}}
    untouched["metadata"][output_filter.SEAL] = output_filter.outputs_hash(untouched)
    used = {"cells": [cell | {"outputs": [{"text": "Quixwick"}]}], "metadata": {"widgets": {"state": "Quixwick"}}}
    private = ["notebooks/times.csv", "notebooks/.ipynb_checkpoints/01_a-checkpoint.ipynb", "data/pilot/sessions.csv"]
    write(clone, dict.fromkeys([*private, "data/example/answers.toml"], "Quixwick"))
    return write(clone, dict(zip(SHIPPED, [used, untouched, "", ""], strict=True)))


def test_init_from_a_used_clone_copies_nothing_of_its_study(tmp_path, used_clone, monkeypatch):
    monkeypatch.setattr("collab_utils._commands.starter.SHIPPED", used_clone)
    new = tmp_path / "new"
    assert main(["init", str(new)]) == 0
    copied = {name: content for name, content in outputs(new).items() if not name.startswith(".git")}
    assert sorted(copied) == sorted(SHIPPED)
    assert b"Quixwick" not in b"".join(copied.values()) and b"the example" in copied[SHIPPED[1]]


def test_a_wheel_or_source_package_from_a_used_clone_holds_nothing_of_its_study(tmp_path, used_clone):
    for builder in (WheelBuilder, SdistBuilder):
        (built,) = builder(str(used_clone)).build(directory=str(tmp_path), versions=["standard"])
        shutil.unpack_archive(built, tmp_path / "unpacked", "zip" if builder is WheelBuilder else "gztar")
    assert b"Quixwick" not in b"".join(outputs(tmp_path / "unpacked").values())
    packed = outputs(tmp_path / "unpacked/collab_utils/starter")
    assert sorted(packed) == sorted(SHIPPED) and b"the example" in packed[SHIPPED[1]]
    assert len(list(tmp_path.glob("unpacked/collabskill*/notebooks/*.ipynb"))) == 2


@pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
@pytest.mark.parametrize("cloned", [True, False])
def test_git_ignores_an_uploaded_sheet_and_not_a_users_notebook(tmp_path, cloned):
    shutil.copy(ROOT / ".gitignore", tmp_path) if cloned else main(["init", str(tmp_path)])
    sheets = [
        f"{place}a.{kind}" for place in ("", "notebooks/", "data/") for kind in ("csv", "CSV", "xlsx", "tsv", "ods")
    ]
    really(tmp_path, "git", "init", "--quiet")
    assert (
        really(tmp_path, "git", "check-ignore", *sheets, "notebooks/08_mine.ipynb", "notebooks/report.html.j2").split()
        == sheets
    )


def test_check_exits_2_and_names_every_faulty_rubric(tmp_path, capsys):
    write(tmp_path, {"sessions.csv": "human_id,agent_id,score\nh,a,50\n"})
    assert main(["check", str(tmp_path)]) == 0
    assert main(["check", str(write(tmp_path, {"rubrics/a.json": "{", "rubrics/b.json": "{}"}))]) == 2
    said = capsys.readouterr().out
    assert "a.json is not valid JSON" in said and "b.json: scoring_categories is missing" in said
