"""An export keeps a trial's design and outcomes, and none of its labels."""

from collections import defaultdict

import pandas as pd
from lifecycle.looking import found
from projects import project, run
from studies import write

from collab_utils import load_study
from collab_utils._commands.export import Mask, write_export

FILES = {
    "study.toml": 'control = "no ai"\nunit = "minutes"\nlog_scale = true\nlower_is_better = true\n'
    'clusters = ["school", "date"]\ncovariates = ["work", "level"]\n'
    '[columns]\nscore = "Time"\n[outcomes.quality]\nscore_range = [1, 10]\n',
    "sessions.csv": "session_id,human_id,arm,task_id,Time,Quality,work,level,Date\n"
    "s1,p1,No AI,t,120.07,7,1.5,Novice,2031-01-01\ns2,p2,AI,t,0.3,9,,Adept,2031-01-02\ns3,p3,AI,t,900,,2,,2031-01-01\n",
    "solo.csv": "agent_id,task_id,score,quality\nAI,t,0.1,3\n",
    "humans.csv": "human_id,school\np1,Gribble\np2,Gribble\n",
    "grades.csv": "session_id,grader_id,score,drawn_with\ns1,ann,100,0.25\n",
    "sample_chances.csv": "session_id,chance\ns1,0.25\ns2,0.5\n",
}


def test_a_trial_reads_back_with_the_same_numbers(tmp_path):
    study = load_study(write(tmp_path / "trial", FILES))
    handed_over = defaultdict(pd.DataFrame, scores=pd.concat([study.sessions, study.solo]))
    handed_over["judgements"] = pd.DataFrame(columns=["session_id", "judge"])
    write_export(study, handed_over.__getitem__, Mask(study), tmp_path / "public", {}, [])
    public = load_study(tmp_path / "public")
    assert not found(public.path, "gribble", "novice", "adept", "2031-")
    assert (public.outcomes, public.config.control) == (study.outcomes, "No AI")

    def seen(one):
        rows = one.sessions.sort_values("score")
        numbers = [one.outcome(name, runs) for runs in (rows, one.solo) for name in one.outcomes]
        numbers += [rows["score"], rows["work"], one.grades["score"], one.grades["drawn_with"]]
        groups = [rows[column].factorize()[0].tolist() for column in [*one.config.clusters, *one.config.covariates]]
        return [each.fillna(-1).tolist() for each in numbers], groups, sorted(one.chances["drawn_with"])

    assert seen(public) == seen(study)


def test_an_export_keeps_which_times_hit_the_limit(tmp_path):
    rows = "".join(f"p{i},{'ab'[i % 2]},{'>60' if i == 3 else 20 + i}\n" for i in range(12))
    write(project(tmp_path), {"t.csv": f"human_id,agent_id,minutes\n{rows}"})
    run(tmp_path, "collab", "run", "t.csv", "--column", "score=minutes", "--lower-is-better", "--until", "05")
    run(tmp_path, "collab", "export", "t.csv", "--to", "public")
    exported = load_study(tmp_path / "public")
    assert exported.outcome("score")[exported.sessions["score_at_limit"]].tolist() == [60]
