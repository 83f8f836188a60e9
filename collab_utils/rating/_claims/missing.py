"""An arm that lacks more results than another may lack its worst ones, or its best."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from collab_utils.rating._claims.causes import Case, Refit, check
from collab_utils.words import count, joined


class _Side(NamedTuple):
    """The arms on one side of a gap, and how many of their results are there. A lift's other side has no arm."""

    arms: list[str]
    is_ahead: bool
    scored: int
    missing: int

    @property
    def share(self) -> float:
        return self.scored / (self.scored + self.missing)


class _Uneven(NamedTuple):
    """A stratum in which one side lacks more, with Fisher's p for that, and the stratum's weight in the gap."""

    thinner: _Side
    fuller: _Side
    p: float
    weight: float


@check(
    "missing scores",
    method="bounds for results that are missing unevenly",
    source=(
        "Lee",
        2009,
        "Training, wages, and sample selection: Estimating sharp bounds on treatment effects. "
        "Review of Economic Studies, 76, 1071-1102.",
    ),
    objection="it hangs on what is missing, since {subject} lacks more of its results",
    remedy="fill in the missing results: a failure as the worst score, and a time that ran out as its limit",
)
def missing_scores(case: Case) -> Iterator[Refit]:
    """Always trimming costs much power, and trimming only clear differences misses much bias."""
    unscored = case.fit.unscored if len(case.fit.unscored) else case.causes.unscored
    if unscored.empty:
        return
    for label in case.gaps.index[case.gaps["claimed"]]:
        gap = case.gaps.loc[[label]]
        strata = list(_uneven(case, gap.iloc[0], unscored["agent_id"]))
        refits = list(_trimmed(case, gap, strata))
        if clear := [stratum for stratum in strata if stratum.p < case.thresholds.clearly_uneven]:
            refits.append(_filled(case, gap, clear, unscored))
        for refit in refits:
            yield refit._replace(subject=joined(min(strata, key=lambda stratum: stratum.p).thinner.arms))


def _uneven(case: Case, gap: pd.Series, unscored: pd.Series) -> Iterator[_Uneven]:
    from scipy.stats import fisher_exact

    design, thresholds = case.fit.design, case.thresholds
    scored = pd.Series(np.bincount(design.agent), design.agent_ids)
    for part in gap["weights"]:
        weights, sides = pd.Series(part) * np.sign(gap["estimate"]), []
        for is_ahead in (True, False):
            arms = weights.index[(weights > 0) == is_ahead].tolist()
            sides.append(_Side(arms, is_ahead, scored[arms or weights.index].sum(), unscored.isin(arms).sum()))
        thinner, fuller = sorted(sides, key=lambda side: side.share)
        p = fisher_exact([[side.scored, side.missing] for side in sides]).pvalue
        if p < (thresholds.uneven_ahead if thinner.is_ahead else thresholds.uneven_behind):
            yield _Uneven(thinner, fuller, p, max(weights.clip(lower=0).sum(), -weights.clip(upper=0).sum()))


def _trimmed(case: Case, gap: pd.DataFrame, strata: list[_Uneven]) -> Iterator[Refit]:
    """Take from the fuller side as large a share as the other lacks, from the end that works against the claim (Lee).

    A lift has one side, which loses as many from that end as it lacks. What is lost may be the lowest scores, or the
    lowest for their person and task, so both are tried. The share is itself an estimate, which adds to the variance.
    """
    score, residual = case.fit.design.score, case.fit.residuals["residual"].to_numpy().round(9)
    tried: list[np.ndarray] = []
    for key, tiebreak in ((score, residual), (residual, score)):
        kept, variance, names = case.of_arms(gap), 0.0, []
        for thinner, fuller, _, weight in strata:
            side = fuller if fuller.arms else thinner
            excess = round(fuller.scored * (1 - thinner.share / fuller.share)) if fuller.arms else thinner.missing
            rows = np.flatnonzero(case.sessions["agent_id"].isin(side.arms))
            rows = rows[np.lexsort([tiebreak[rows], key[rows]])][:: -1 if side.is_ahead else 1]
            kept[rows[:excess]] = False
            if len(rest := rows[excess:]) and np.ptp(key[rows]):
                distance = (key[rest].mean() - key[rest[0]]) * residual[rows].std() / key[rows].std()
                of_share = sum((1 - each.share) / each.scored for each in (thinner, fuller))
                variance += (weight * distance) ** 2 * (excess / len(rows) / len(rest) + of_share)
            end = "best" if side.is_ahead else "worst"
            names += [f"{joined(side.arms)}'s {count(excess, f'{end} result')}"] * bool(excess)
        if names and not any(np.array_equal(kept, other) for other in tried):
            tried.append(kept)
            yield Refit(f"Without {joined(names)}", case.sessions[kept], gap, family="trimmed", added_variance=variance)


def _filled(case: Case, gap: pd.DataFrame, strata: list[_Uneven], unscored: pd.DataFrame) -> Refit:
    """Trimming speaks only for the sessions that either arm would finish, and a claim is about them all.

    An arm that is more erratic can win among those and lose overall. If an arm lost its worst results, each was no
    better than the worst that it has, so they are counted as that. If the leader failed to give most of its results,
    they count as the worst of the scale.
    """
    sessions, filled, values = case.sessions[case.of_arms(gap)], [], []
    for thinner, fuller, _, _ in strata:
        rows = unscored[unscored["agent_id"].isin([*thinner.arms, *fuller.arms])]
        if thinner.is_ahead and thinner.share < 0.5:
            score, value = sessions["score"].min() if case.causes.worst is None else case.causes.worst, "failures"
        else:
            extremes = sessions.groupby("agent_id")["score"].agg("min" if thinner.is_ahead else "max")
            score, value = rows["agent_id"].map(extremes), f"the arm's {'worst' if thinner.is_ahead else 'best'}"
        filled.append(rows.assign(score=score))
        values.append(value)
    name = f"With {count(sum(map(len, filled)), 'missing result')} counted as {' or '.join(sorted(set(values)))}"
    return Refit(name, pd.concat([sessions, *filled]), gap)
