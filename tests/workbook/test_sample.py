"""There is one sample. It is chosen in notebook 01, and results from any other are marked."""

import pytest
from projects import edit, opened, report, run, table

from collab_utils import InputError, load_study

WHOLE = 'sessions = nb.study.sessions.drop(columns="score")'


def test_pandas_in_01_chooses_the_sample_of_every_notebook_and_of_the_export(folder):
    edit(folder, "01", WHOLE, "sessions = nb.study.sessions.query('human_id != \"h0\"') ")
    run(folder, "make", "reproduce", "STUDY=007", "FROM=04")
    results = folder / "figures/007"
    assert table(results, "table1_data_statistics").set_index("statistic").at["Sessions", "value"] == 25
    assert [table(results, name)["n"].sum() for name in ("agents", "agents_calibrated")] == [25, 25]
    assert "From 25 sessions" in (results / "tables/table2_agents.md").read_text()
    assert table(results, "dropped")["id"].tolist() == [1, 8, 15, 22, 29] and "Subsample" not in report(results)
    run(folder, "collab", "export", "007", "--to", "public")
    assert len(load_study(folder / "public").sessions) == 25


def test_a_selection_that_is_not_saved_outdates_the_others_and_is_passed_over_aloud(folder):
    first = opened(folder, "01")
    first.edit(WHOLE, "sessions = nb.study.sessions.head(20) ")
    first.run()
    assert "tables/agents.csv" in (folder / "figures/007/OUT-OF-DATE.txt").read_text()
    assert "01_ingest_sessions.ipynb last ran with an edit" in opened(folder, "02").run()
    stale = (folder / "figures/007/OUT-OF-DATE.txt").read_text()
    assert "tables/agents.csv" not in stale and "tables/dropped.csv" in stale  # only the selection left rows out
    run(folder, "make", "reproduce", "STUDY=007", "UNTIL=01")
    assert not [*folder.glob("figures/007/OUT-OF-DATE.txt"), *folder.glob("figures/007/tables/dropped.*")]


def test_a_sample_must_be_of_the_studys_sessions(folder):
    first = opened(folder, "01")
    first.edit(WHOLE, "sessions = nb.study.sessions.sample(50, replace=True) ")
    with pytest.raises(InputError):
        first.run()


def test_filtering_sessions_in_04_marks_all_that_comes_of_it(folder):
    edit(folder, "04", "if sessions.empty:", "sessions = sessions.head(12)\nif sessions.empty:")
    assert "12 of" in run(folder, "make", "reproduce", "STUDY=007", "FROM=04")
    results = folder / "figures/007"
    assert set(table(results, "table2_agents")["data"]) == {"subsample"}
    assert "From 12 sessions" in (results / "tables/table2_agents.md").read_text()
    assert "12 of the sample's 30" in report(results) and "data" not in table(results, "agents_calibrated")
