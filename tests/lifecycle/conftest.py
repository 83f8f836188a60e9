import shutil

import pytest

from collab_utils.workbook.places import CHECKOUT


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A working copy to stand in, so that no test touches the checkout's notebooks or results."""
    shutil.copytree(CHECKOUT / "notebooks", tmp_path / "project" / "notebooks")
    monkeypatch.chdir(tmp_path / "project")
    return (tmp_path / "project").resolve()
