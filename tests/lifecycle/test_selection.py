"""What a study selects and recodes holds in its export, and hides no row from `forget` or `import folder`."""

from collections import defaultdict

import pandas as pd
import pytest
from lifecycle.looking import found
from studies import write

from collab_utils import load_study
from collab_utils._commands.export import Mask, write_export
from collab_utils._commands.forget import forget
from collab_utils._commands.import_uploads import import_folder

SESSIONS = """person,tool,task,phase,score
Quixwick,Manual,t,practice,unmarked
Quixwick,Claude,t,test,secure
Marrowby,Manual,t,test,insecure
Nettlebed,Claude,t,test,partial
Puddlefoot,Manual,t,test,partial
"""
SETTINGS = {"control": "Manual", "score_labels": ["insecure", "partial", "secure"], "keep": {"phase": ["test"]}}


@pytest.mark.parametrize("more", [{}, {"row_per_person": True}, {"drop": {"person": ["Nettlebed"]}}])
def test_an_export_has_the_selected_scores_and_asks_nothing(tmp_path, more):
    study = load_study(write(tmp_path / "trial", {"sessions.csv": SESSIONS}), **SETTINGS, **more)
    handed_over = defaultdict(pd.DataFrame, scores=study.sessions)
    handed_over["judgements"] = pd.DataFrame(columns=["session_id", "judge"])
    write_export(study, handed_over.__getitem__, Mask(study), tmp_path / "public", {}, [])
    public = load_study(tmp_path / "public")

    def scores(one):
        return sorted(one.for_rating()[["agent_id", "score"]].itertuples(index=False))

    assert (scores(public), public.config.control) == (scores(study), "Manual")
    assert not found(public.path, "quixwick", "marrowby", "nettlebed", "puddlefoot")


def test_forget_erases_the_rows_that_are_left_out_too(project):
    sessions = SESSIONS + "Marrowby,Claude,t,test,secure\n"
    study = write(project / "data" / "pilot", {"sessions.csv": sessions, "sessions/1/log.txt": "Practice"})
    forget(study, "Quixwick", results=[], confirm=lambda _: True, overrides=SETTINGS)
    assert not found(study, "quixwick") and not (study / "sessions" / "1").exists()
    assert load_study(study, **SETTINGS).sessions["session_id"].tolist() == ["3", "4", "5", "6"]


def test_the_work_of_a_session_that_is_left_out_is_given_to_no_other(project):
    study = write(project / "data" / "pilot", {"sessions.csv": SESSIONS})
    import_folder(write(project / "drive", {"Quixwick/Manual/memo.md": "Practice"}), study, overrides=SETTINGS)
    assert pd.read_csv(study / "uploads" / "proposal.csv")["session_id"].tolist() == [1]
