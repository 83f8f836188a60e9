import shutil

import pytest
from projects import SCORES, project, run
from studies import write


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    folder = write(project(tmp_path_factory.mktemp("project")), {"data/007/sessions.csv": SCORES})
    run(folder, "make", "reproduce", "STUDY=007")
    return folder


@pytest.fixture
def folder(finished, tmp_path, monkeypatch, in_process):
    """A project, moved since, in which the study 007 has been run."""
    monkeypatch.chdir(shutil.copytree(finished, tmp_path / "my projét"))
    return tmp_path / "my projét"
