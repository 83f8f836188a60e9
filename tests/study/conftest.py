import pytest
from studies import proposed, write

from collab_utils import load_study

SESSIONS = "session_id,human_id,agent_id,task_id,score\ns1,P01,a,t1,80\ns2,P02,b,t1,60\ns3,P01,b,t2,70\n"


@pytest.fixture
def folder(tmp_path):
    """Write a study of these files, and of three sessions unless they include its own."""

    def make(files):
        own = any(name.lower().startswith("sessions.") for name in files)
        return write(tmp_path / "study", files if own else {"sessions.csv": SESSIONS} | files)

    return make


@pytest.fixture
def lone(tmp_path):
    """Load one table as a study."""
    return lambda content, name="t.csv", **overrides: load_study(write(tmp_path, {name: content}) / name, **overrides)


@pytest.fixture
def as_proposed(lone):
    """Load one table, with its questions answered by the command that they end in."""

    def load(content, **overrides):
        first = lone(content, **overrides)
        study = lone(content, **proposed(first)) if first.questions else first
        assert not study.questions
        return study

    return load
