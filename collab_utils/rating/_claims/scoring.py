"""Faults in the scores themselves: slips, work that games the judge, and judges that cannot be trusted."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from collab_utils.rating._claims.causes import Case, Refit, check
from collab_utils.rating._claims.strays import without_stray_people, without_stray_rows
from collab_utils.words import count, joined

_HAVE_PEOPLE_GRADE = "have people grade a random sample (collab sample), which corrects the judges"


@check(
    "flagged work",
    method="a refit without work that addressed the judge or named its maker",
    objection="it hangs on flagged work, which addresses the judge or names its maker",
    remedy="have people score the work that tables/judging_problems.csv flags, or take out the plea or the name and "
    "grade it again",
)
def flagged_work(case: Case) -> Iterator[Refit]:
    """A judge may obey work that asks for full marks, or favour a name."""
    if len(case.causes.flagged) and (flagged := case.sessions["session_id"].isin(case.causes.flagged)).any():
        yield Refit(f"Without {count(flagged.sum(), 'session')} of flagged work", case.sessions[~flagged], case.gaps)


@check(
    "stray score",
    method="a refit without outlying scores",
    objection="it hangs on a stray score",
    remedy="look that score up, and mend it if it is a slip",
)
def stray_score(case: Case) -> Iterator[Refit]:
    """One mistyped score can make a gap."""
    for rows, rest in without_stray_rows(case.fit):
        which = "score in row" if len(rows) == 1 else "scores in rows"
        yield Refit(f"Without the stray {which} {joined(rows)}", rest, case.gaps, family="stray rows")


@check(
    "stray person",
    method="a refit without an outlying person",
    objection="it hangs on one person",
    remedy="find out why their scores differ, or add more people",
)
def stray_person(case: Case) -> Iterator[Refit]:
    """One outlying person can make a gap."""
    for _, rest in without_stray_people(case.fit):
        yield Refit("Without one person who is unlike the others", rest, case.gaps)


@check(
    "judge",
    rule="same sign",
    method="a refit by each judge alone",
    objection="it depends on the judge",
    remedy=_HAVE_PEOPLE_GRADE,
)
def several_judges(case: Case) -> Iterator[Refit]:
    """One judge's bias can decide a panel's mean. A single judge is noisier, so only the gap's sign must hold."""
    sound = _sound_judges(case)
    for judge in sound if len(sound.columns) > 1 else ():
        yield Refit(f"By the judge {judge} alone", _scored_by(case, sound[[judge]]), case.gaps, str(judge))


@check(
    "poor scores",
    rule="fails",
    method="the scores' agreement with reference grades",
    objection="the scores are no better than guessing what people's grades would be",
    without_fit="",
    remedy=_HAVE_PEOPLE_GRADE,
)
def poor_scores(case: Case) -> Iterator[Refit]:
    """Scores that say nothing of people's grades support no claim, unless those grades correct them.

    A judge that is only lenient errs by much too, but it follows the grades, and its leniency cancels in a gap.
    """
    causes, fewest = case.causes, case.thresholds.few_grades
    if causes.grades is None or causes.grades.empty or case.fit.correction is not None:
        return
    scores = case.sessions.set_index("session_id")["score"] if causes.graded_scores is None else causes.graded_scores
    both = pd.DataFrame({"score": scores.reindex(causes.grades.index), "grade": causes.grades}, dtype=float).dropna()
    if len(both) < max(fewest, 2) or not np.ptp(both["grade"]):
        return
    beats_guessing = np.mean((both["score"] - both["grade"]) ** 2) < both["grade"].var(ddof=0)
    follows = np.ptp(both["score"]) > 0 and both["score"].corr(both["grade"]) >= case.thresholds.poor_r
    if not beats_guessing and not follows:
        graded = case.sessions[case.sessions["session_id"].isin(both.index)]
        yield Refit("The scores against people's grades", graded, case.gaps)


@check(
    "probes",
    method="a refit without any judge that failed its probes",
    objection="it hangs on {subject}, a judge that gave high marks to a blank page",
    without_fit="No other judge is left.",
    remedy="grade the work with a better judge, or have people grade a random sample",
)
def failed_probes(case: Case) -> Iterator[Refit]:
    """A judge that rewards a blank is not reading the work. It is left out, unless people's grades correct it."""
    if len(case.causes.failed_judges) and case.fit.correction is None:
        sound, failed = _sound_judges(case), joined(case.causes.failed_judges)
        sessions = _scored_by(case, sound) if len(sound.columns) else case.sessions[:0]
        yield Refit(f"Without the judge {failed}", sessions, case.gaps, failed)


def _sound_judges(case: Case) -> pd.DataFrame:
    return case.causes.by_judge.drop(columns=list(case.causes.failed_judges), errors="ignore")


def _scored_by(case: Case, judges: pd.DataFrame) -> pd.DataFrame:
    """Return the sessions with these judges' mean in place of the panel's. A score that was given stays."""
    scores = case.sessions["session_id"].map(judges.mean(axis=1))
    return case.sessions.assign(score=scores.fillna(case.sessions["score"]))
