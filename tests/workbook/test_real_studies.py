"""Public data through all the notebooks, against answers that were computed without this project."""

import shutil

import numpy as np
import pytest
from projects import edit, opened, outputs, project, run, table
from studies import write_release


@pytest.fixture(scope="module")
def halie(shared, tmp_path_factory):
    folder = project(tmp_path_factory.mktemp("halie"))
    run(folder, "collab", "import", "halie", "--from", str(shared / "data/halie"), "--to", "halie")
    run(folder, "make", "reproduce", "STUDY=halie")
    return folder / "figures/halie"


def test_halie_gives_its_posterior(halie):
    agents, humans = table(halie, "agents"), table(halie, "humans")
    assert agents["agent_id"].tolist() == ["InstructBabbage", "InstructDavinci", "Jumbo", "Davinci"]
    np.testing.assert_allclose(agents["mu"], [79.072631, 74.537990, 74.175108, 72.117631], atol=1e-5)
    np.testing.assert_allclose(agents["sigma"], [0.203777, 0.199984, 0.198612, 0.203096], atol=1e-5)
    np.testing.assert_allclose(
        table(halie, "table2_agents")["collabskill"], [78.461298, 73.938038, 73.579274, 71.508344], atol=1e-5
    )
    assert humans.at[0, "human_id"] == "89a78d3c80359f21033b807b61a9abcf"
    np.testing.assert_allclose(
        [*humans.loc[0, ["mu", "sigma"]], humans["mu"].mean()], [19.540863, 0.441940, 7.689830], atol=1e-5
    )


def test_halie_gives_the_same_by_opening_06_alone(halie, tmp_path, in_process):
    shutil.copytree(halie.parents[1] / "data/halie", project(tmp_path) / "data/halie")
    edit(tmp_path, "01", 'STUDY = ""', 'STUDY = "halie"')
    assert "78.461" in opened(tmp_path, "06").run()
    assert outputs(tmp_path / "figures/halie/tables").items() <= outputs(halie / "tables").items()


def test_halie_gives_its_paired_test(halie):
    paired = table(halie, "solo_paired_test").iloc[0]
    assert paired[["n", "up", "down", "w"]].tolist() == [39, 31, 8, 109]
    assert paired[["estimate", "p_signed_rank"]].tolist() == pytest.approx([7.1332, 3.248e-05], rel=2e-4)
    assert table(halie, "win_rates").query("version == 'paper'")[["win", "tie", "lose"]].sum().tolist() == [
        216,
        69,
        105,
    ]


def test_halie_gives_its_spearman_values_for_both_kinds_of_skill(halie):
    known = [[-0.237225, 0.145914], [0.088930, 0.590324], [-0.159350, 0.332558]]
    np.testing.assert_allclose(table(halie, "attitudes")[["estimate", "p"]], known, atol=1e-5)
    run(halie.parents[1], "make", "reproduce", "STUDY=halie", "FROM=05", "SKILL=mu")
    known = [[-0.214513, 0.189731], [0.104655, 0.526049], [-0.158113, 0.336372]]
    np.testing.assert_allclose(table(halie, "attitudes")[["estimate", "p"]], known, atol=1e-5)


def test_halie_question_warns_that_no_person_links_the_agents(shared, tmp_path):
    source = str(shared / "data/halie")
    run(project(tmp_path), "collab", "import", "halie", "--from", source, "--part", "question", "--to", "quiz")
    assert "rest on the prior" in run(tmp_path, "make", "reproduce", "STUDY=quiz")
    assert "rest on the prior" in (tmp_path / "figures/quiz/report.html").read_text(encoding="utf-8")


def test_files_shaped_like_the_authors_release_show_our_difference_from_their_ratings(tmp_path):
    write_release(project(tmp_path) / "release")
    run(tmp_path, "collab", "import", "collabskill", "--from", "release", "--to", "theirs")
    run(tmp_path, "make", "reproduce", "STUDY=theirs")
    largest = table(tmp_path / "figures/theirs", "release_largest_differences")
    np.testing.assert_allclose(largest[["mu", "sigma", "unmatched"]], [[0, 0.004, 0]] * 2, atol=1e-9)
