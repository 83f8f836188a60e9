"""What a check is, and what it is given."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from collab_utils.rating._mixed.calibration import Calibrated

MANY_SESSIONS, MANY_AGENTS = 20_000, 10  # beyond either, a refit for each comparison is slow
NEVER_SPARE = (
    *("session_id", "human_id", "agent_id", "task_id"),
    *("score", "measured", "duration_min", "human_score", "drawn_with"),
)


@dataclass(frozen=True)
class Thresholds:
    """What it takes to make a claim, and to call for a check. `claims` and `verdict` take each as a keyword.

    Attributes
    ----------
    alpha
        The accepted risk of a false claim.
    interim, early
        Whether this is a look before the planned end, and the p that a claim then needs.
    goes_with
        The p below which a column goes with the agent.
    uneven_ahead, uneven_behind
        Fisher's p below which arms are trimmed, if the one ahead lacks more results, and if the one behind does.
    clearly_uneven
        That below which the missing results are filled in too.
    poor_r, few_grades
        Scores are poor if they correlate below `poor_r` with at least `few_grades` of people's grades, and err more
        than guessing would.
    """

    alpha: float = 0.05
    interim: bool = False
    early: float = 0.001
    goes_with: float = 0.05
    uneven_ahead: float = 0.4
    uneven_behind: float = 0.2
    clearly_uneven: float = 0.05
    poor_r: float = 0.4
    few_grades: int = 10

    @property
    def bound(self) -> float:
        """The p that a claim needs."""
        return min(self.alpha, self.early) if self.interim else self.alpha


@dataclass(frozen=True)
class Causes:
    """What a study knows of an outcome, beyond the sessions that were fitted. A Series or table is by session_id.

    Attributes
    ----------
    unscored
        The sessions that lack the outcome, if the fit was not given them.
    worst
        The worst score that the scale allows.
    flagged
        The sessions whose work addresses the judge, or names its maker.
    by_judge, failed_judges
        A column for each judge that the scores came from, and those of them that failed their probes.
    grades, graded_scores
        People's grades of some sessions, however chosen, and the scores to hold against them, if not the fit's.
    spare
        Further columns, such as a date or a site. By default, those of the sessions.
    unselected
        The sessions as they were before some were left out by choice.
    control
        The arm without AI. A gap to it may be claimed as an association, and a gap between agents may not.
    """

    unscored: pd.DataFrame = field(default_factory=pd.DataFrame)
    worst: float | None = None
    flagged: Collection[str] = ()
    by_judge: pd.DataFrame = field(default_factory=pd.DataFrame)
    failed_judges: Collection[str] = ()
    grades: pd.Series | None = None
    spare: pd.DataFrame | None = None
    unselected: pd.DataFrame | None = None
    control: str | None = None
    graded_scores: pd.Series | None = None

    def of_scores(self) -> "Causes":
        """Return only what could be wrong with the scores themselves, for a claim that is no gap between arms."""
        return replace(self, spare=pd.DataFrame(), unselected=None)


@dataclass(frozen=True)
class Case:
    """Some comparisons of one fit, and all that is known of them.

    `gaps` has each one's estimate and p, whether it is `claimed`, `is_effect` or `is_pick`, and its `weights`:
    for each stratum, such as the tasks of one sector, the weight of each of its arms.
    """

    fit: Calibrated
    gaps: pd.DataFrame
    causes: Causes
    thresholds: Thresholds

    @property
    def sessions(self) -> pd.DataFrame:
        return self.fit.design.sessions

    @property
    def is_large(self) -> bool:
        return len(self.sessions) > MANY_SESSIONS or len(self.fit.design.agent_ids) > MANY_AGENTS

    @cached_property
    def spare(self) -> pd.DataFrame:
        """The columns that are neither in the model nor results, with a row for each of the sessions."""
        arguments, given = self.fit.arguments, self.causes.spare
        used = [*NEVER_SPARE, *arguments["ignore"], arguments["checked"], arguments["chances"]]
        table = (self.sessions if given is None else given).drop(columns=used, errors="ignore")
        if given is not None and len(table.columns):
            table = table.reindex(self.sessions["session_id"])
        return table.reset_index(drop=True).rename(columns=str)

    def of_arms(self, gaps: pd.DataFrame) -> np.ndarray:
        """Say which sessions a check of these gaps needs. Other arms tell of people and tasks, but can cost much."""
        design = self.fit.design
        return (design.agent_ids.isin(weight_table(gaps).columns) | (not self.is_large))[design.agent]


def weight_table(gaps: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each comparison, and a column for each arm that has a weight in any."""
    rows = [{arm: weight for part in parts for arm, weight in part.items()} for parts in gaps["weights"]]
    return pd.DataFrame(rows, gaps.index, dtype=float).fillna(0)


class Refit(NamedTuple):
    """Sessions to fit again, and the gaps to look at there."""

    name: str
    sessions: pd.DataFrame | Calibrated  # or their fit, where finding the cause has made it already
    gaps: pd.DataFrame
    subject: str = ""  # what it is about: the arm that lacks scores, the judge or the column
    changes: Mapping[str, Any] = {}  # to the arguments of `calibrate`
    family: str | None = None  # of a gap's refits that share one, only the least favourable is listed
    tried: int = 1  # the chances that each gap had to look reversed
    added_variance: float = 0.0  # what the refit cannot see, since the change was itself estimated
    qualifies: bool | pd.Series = False  # whether a gap that breaks the rule is still claimed, with a caveat


class Check(NamedTuple):
    """One cause of false claims. Its words may name the `{subject}` and the `{check}`, which is a refit's name."""

    find: Callable[[Case], Iterator[Refit]]
    cause: str
    method: str  # what was done, for a paper's methods
    rule: Literal["stays clear", "same sign", "not reversed", "fails", "decides nothing"] = "stays clear"
    objection: str = ""  # follows "But"
    remedy: str = ""  # follows "To settle it,"
    without_fit: str = "{check}, too little is left to compare."
    source: tuple[str, int, str] | None = None  # authors, year and the rest of a reference

    @property
    def can_fail(self) -> bool:
        return self.rule not in ("not reversed", "decides nothing")


def check(cause: str, **definition: Any) -> Callable[[Callable[[Case], Iterator[Refit]]], Check]:
    """Make a `Check` of a function that yields a `Refit` wherever it finds the cause."""
    return partial(Check, cause=cause, **definition)
