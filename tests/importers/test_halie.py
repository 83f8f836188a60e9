import numpy as np
import pytest

from collab_utils import InputError, load_study, rating
from collab_utils._commands.forget import forget
from collab_utils._commands.import_studies import import_halie

KNOWN = {  # sessions, people, tasks, linked groups, and each system's posterior mean and SD
    "summarization": (390, 39, 100, 1, {"InstructBabbage": (79.072631, 0.203777), "Davinci": (72.117631, 0.203096)}),
    "metaphor": (395, 31, 4, 1, {"Davinci": (72.223815, 0.213646), "InstructDavinci": (62.758665, 0.219152)}),
    "question": (1655, 331, 30, 4, {"InstructDavinci": (67.741935, 0.109985), "Jumbo": (54.475703, 0.123876)}),
}


@pytest.mark.parametrize("part", KNOWN)
def test_each_part_gives_its_known_design_and_posterior(shared, tmp_path, part):
    import_halie(shared / "data/halie", tmp_path / "study", part)
    study = load_study(tmp_path / "study")
    *design, posterior = KNOWN[part]
    groups = rating.linked_groups(study.sessions)
    assert [len(study.sessions), len(study.humans), len(study.tasks), len(groups)] == design
    agents = rating.rate(study.sessions).agents.set_index("agent_id")
    np.testing.assert_allclose(agents.loc[list(posterior), ["mu", "sigma"]], list(posterior.values()), atol=1e-5)
    assert len(study.survey("post")) == len(study.humans)
    assert all((study.task_folder(task) / "prompt.md").is_file() for task in study.tasks["task_id"])


def test_an_import_overwrites_nothing(shared, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="already exists"):
        import_halie(shared / "data/halie", tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_a_wrong_folder_says_how_to_get_the_right_one(tmp_path):
    with pytest.raises(InputError, match="git clone"):
        import_halie(tmp_path, tmp_path / "study")


def test_a_withdrawal_reaches_the_rows_that_the_import_left_out(shared, tmp_path):
    import_halie(shared / "data/halie", study := tmp_path / "study")
    person = "73ec1029bf71471d555c0684421a606f"
    assert person in (study / "excluded.csv").read_text()
    forget(study, person, confirm=lambda what: True, results=[])
    assert not any(person in path.read_text(encoding="utf-8") for path in study.rglob("*.csv"))
