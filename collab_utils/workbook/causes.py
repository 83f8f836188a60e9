"""Gather what `rating.claims` needs to know of a study, from its files and from the tables of notebook 03."""

from collections.abc import Callable

import pandas as pd

from collab_utils.grading.judging import flagged
from collab_utils.grading.probes import failed_judges
from collab_utils.rating import Causes
from collab_utils.rating._claims.causes import NEVER_SPARE
from collab_utils.rating._claims.caveats import MOST_LEVELS
from collab_utils.study import Study
from collab_utils.study.attributes import attributes
from collab_utils.study.ids import among, fold, fold_all


def causes_in(study: Study, name: str, load: Callable[[str], pd.DataFrame], whole: Study | None) -> Causes:
    """Return the causes for one outcome. `whole` is the study before its sample was chosen, if one was."""
    outcome = study.outcomes[name]
    ends = outcome.for_model(pd.Series(outcome.score_range)) if outcome.score_range and not outcome.log_scale else None
    is_score = name == "score"  # judges and graders give no other outcome
    by_judge = _by_judge(study, load) if is_score else pd.DataFrame()
    failed = failed_judges(load("judge_probes")) if len(by_judge) else []
    return Causes(
        unscored=study.sessions[study.outcome(name).isna().to_numpy()].assign(score=float("nan")),
        worst=None if ends is None else ends.min(),
        flagged=by_judge.index.intersection(flagged(load("judgements"))) if len(by_judge) else (),
        by_judge=by_judge,
        failed_judges=[judge for judge in failed if judge in by_judge],
        grades=study.for_rating(runs=study.grades).groupby("session_id")["score"].mean() if is_score else None,
        spare=_spare_columns(study),
        unselected=None if whole is None else _unselected(study, whole, name),
        control=study.config.control or None,
    )


def _by_judge(study: Study, load: Callable[[str], pd.DataFrame]) -> pd.DataFrame:
    """Return each judge's score on the model's scale, for the runs whose scores are the panel's."""
    panel = load("panel")
    if panel.empty:
        return pd.DataFrame()
    scores = load("by_judge").reindex(columns=panel["judge"]).dropna()
    counted = pd.concat([study.sessions, study.solo]).set_index("session_id")["score"].reindex(scores.index)
    # An exported study brings the panel's mean as a given score, which may be rounded.
    scores = scores[(scores.mean(axis=1) - counted).abs() < 0.01]
    return scores.apply(lambda own: study.for_rating(runs=own.to_frame("score"))["score"]) if len(scores) else scores


def _spare_columns(study: Study) -> pd.DataFrame:
    """Return the further columns of the sessions, their people and their tasks, by session_id."""
    sessions, columns = study.sessions, {}
    used = [*NEVER_SPARE, *study.design(corrected=False)["ignore"]]
    for key in ("task_id", "human_id", "session_id"):
        for name, values in attributes(study, key).drop(columns=used, errors="ignore").items():
            if values.head(1_000).nunique() <= MOST_LEVELS and name != "started_at":
                values = _numbered_if_people(study, values)
            values = values.set_axis(sessions.index) if key == "session_id" else sessions[key].map(values)
            columns[study.headers.get(name, name)] = values
    return pd.DataFrame(columns, sessions.index).set_axis(sessions["session_id"])


def _numbered_if_people(study: Study, values: pd.Series) -> pd.Series:
    """Number the levels of a column in which any level is a person. A check's name goes into the report."""
    levels = values.dropna().unique()
    texts = [fold(str(level)) for level in levels if not str(level).isdigit()]
    personal = [study.humans.filter(regex="(?i)^human_id$|name|mail"), study.sessions.filter(regex="(?i)name|mail")]
    others = (known for table in personal for name, known in table.items() if name != values.name)
    is_known = any(fold_all(known.dropna().drop_duplicates().astype("str")).isin(texts).any() for known in others)
    if not is_known and not any("@" in text for text in texts):
        return values
    return values.map({level: f"person {number}" for number, level in enumerate(levels, start=1)})


def _unselected(study: Study, whole: Study, name: str) -> pd.DataFrame | None:
    """Return the sample with the sessions that were left out, where those have the outcome. No judge saw them."""
    if name not in whole.outcomes:
        return None
    outcome, measured = study.outcomes[name], whole.outcome(name)
    is_usable = measured > 0 if outcome.log_scale else measured.notna()
    is_added = is_usable & ~among(whole.sessions["session_id"], study.sessions["session_id"])
    if not is_added.any():
        return None
    added = whole.sessions[is_added].assign(score=outcome.for_model(measured[is_added]))
    both = pd.concat([study.for_rating(name), added], ignore_index=True)
    return both.astype(dict.fromkeys(study.sessions.select_dtypes("category"), "category"))
