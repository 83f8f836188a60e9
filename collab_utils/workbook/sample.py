"""The study as a later notebook has it: only the sample that notebook 01 chose, with the scores of notebook 03."""

from collections.abc import Callable
from dataclasses import replace

import pandas as pd

from collab_utils._errors import InputError
from collab_utils.study import Study
from collab_utils.study.ids import among
from collab_utils.study.model import SESSIONS
from collab_utils.workbook.stamps import SUBSAMPLE


def as_handed_over(study: Study, load: Callable[[str], pd.DataFrame]) -> Study:
    """`load` gives the tables of the earlier notebooks."""
    sample, scores = load("sample"), load("scores")
    if len(sample):
        study = with_sample(study, sample)
    return study.with_scores(scores.set_index("session_id")["score"]) if len(scores) else study


def with_both_scores(study: Study, sessions: pd.DataFrame) -> pd.DataFrame:
    """Return sessions with `score` and `measured` in step, whichever of them a cell has edited or left out."""
    if "measured" not in sessions:
        return sessions
    if "score" in sessions:
        return sessions.assign(measured=study.outcome("score", sessions))
    config, sessions = study.config, sessions.copy()
    score = sum(config.score_range) - sessions["measured"] if config.lower_is_better else sessions["measured"]
    sessions.insert(sessions.columns.get_loc("measured"), "score", score)
    return sessions


def with_sample(study: Study, sessions: pd.DataFrame) -> Study:
    """Return the study with only these sessions, and only their people and tasks. The others are listed as dropped."""
    if lacking := [name for name in SESSIONS if name not in sessions]:
        raise InputError(f"The sample has no column {lacking[0]}. Select rows of study.sessions, with all its columns.")
    ids = sessions["session_id"]
    if sessions.empty or not ids.is_unique or not among(ids, study.sessions["session_id"]).all():
        raise InputError("The sample must have at least one of the study's sessions, none twice, and no other.")

    gone = study.sessions[~among(study.sessions["session_id"], ids)]
    people, tasks = (set(gone[key].dropna()) - set(sessions[key].dropna()) for key in ("human_id", "task_id"))
    solo = study.solo[~study.solo["task_id"].isin(tasks)]
    remaining = pd.concat([ids, solo["session_id"]])
    file, source = next(iter(study.sources.items()))
    rows = source.rows[among(source.rows["session_id"], gone["session_id"])].drop_duplicates("session_id")
    listed = {"file": file, "row": rows.index, "id": rows["session_id"].array, "reason": "left out in notebook 01"}
    return replace(
        study,
        sessions=sessions.reset_index(drop=True),
        solo=solo.reset_index(drop=True),
        humans=study.humans[~study.humans["human_id"].isin(people)].reset_index(drop=True),
        traits=study.traits.drop(index=list(people), errors="ignore"),
        tasks=study.tasks[~study.tasks["task_id"].isin(tasks)].reset_index(drop=True),
        surveys={name: answers.drop(index=list(people), errors="ignore") for name, answers in study.surveys.items()},
        grades=study.grades[among(study.grades["session_id"], remaining)],
        chances=study.chances[among(study.chances["session_id"], remaining)],
        dropped=pd.concat([study.dropped, pd.DataFrame(listed)], ignore_index=True),
    )


def subsample_label(study: Study, sessions: object, notebook: str) -> str:
    """Return a label for a notebook whose `sessions` are fewer than the sample's, or nothing if they are not.

    A notebook may well leave out those without a score, and the control's.
    """
    if not isinstance(sessions, pd.DataFrame) or "session_id" not in sessions:
        return ""
    scored, of_agents = study.sessions["score"].notna(), study.sessions["agent_id"] != study.config.control
    if len(sessions) in (len(scored), scored.sum(), (scored & of_agents).sum()) or len(sessions) > len(scored):
        return ""
    return f"{SUBSAMPLE} {notebook} used {len(sessions):,} of the sample's {len(scored):,} sessions."
