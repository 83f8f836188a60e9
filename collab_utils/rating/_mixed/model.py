"""The mixed model of a study: which of person and task its sessions can tell apart, and the fit with those.

A term that the sessions cannot separate is left out with a note, where that does the agents' comparison no harm.
Where it would, there is no fit.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from collab_utils._errors import InputError, did_you_mean
from collab_utils.rating._mixed.reml import EXACT, Layout, Solution, maximise
from collab_utils.rating.algebra import independent, indicators, invert
from collab_utils.rating.design import Design

TERMS = ("human_id", "task_id")
FEWEST_REPEATING = 5  # people or tasks with several sessions, for anything to be said of how much they differ
NOUNS = {"human": ("person", "people"), "task": ("task", "tasks")}
MAX_LEVELS = 3_000  # of the smaller term, whose equations are dense: time grows with the cube of this


class NoFit(InputError):
    """The sessions are valid, but hold too little to say how sure a rating is. The message says what would help."""


@dataclass(frozen=True)
class Mixed:
    """A fitted model. `variances` has the noise and the terms that could be fitted."""

    variances: dict[str, float]
    solution: Solution
    notes: list[str]

    def applied_to(self, y: np.ndarray, weights: np.ndarray | None) -> Solution:
        """Solve for other scores, or with weights for the sessions, while the variances keep their ratios."""
        layout, ratios = self.solution.layout, self.solution.ratios
        plain = Solution(layout, y, ratios)
        if weights is None:
            return plain
        terms = dict(zip(layout.names, layout.terms, strict=True))
        weighted = Solution(Layout(layout.u[:, layout.q :], terms, weights), y, ratios)
        weighted.noise = plain.noise  # weights shrink the residuals, and not the noise
        return weighted


class Model:
    """Fixed effects `x`, whose columns span a constant, and each session's level in the groups "human" and "task"."""

    def __init__(self, x: sparse.csr_array, groups: Mapping[str, np.ndarray]) -> None:
        if x.shape[0] <= x.shape[1]:
            raise NoFit(
                "There are too few scored sessions to see how much a score varies by chance. "
                "Score several sessions for each agent."
            )
        self.x, self.inverse = x, invert((x.T @ x).toarray())
        self.groups: dict[str, np.ndarray] = {}
        self.notes: list[str] = []
        for name, level in groups.items():
            if note := self._why_not_estimable(name, level):
                self.notes.append(note)
            else:
                self.groups[name] = level
        self.layout = Layout(x, self._limit_levels({name: indicators(level) for name, level in self.groups.items()}))

    def fit(self, y: np.ndarray) -> Mixed:
        """Estimate the variances by REML, and the coefficients given them."""
        if np.ptp(y) == 0:
            raise NoFit(f"Every score is {y[0]:zg}, so nothing can be told apart. Score on a finer scale.")
        offset = self.inverse @ (self.x.T @ y)
        rest = y - self.x @ offset
        if np.abs(rest).max() <= 1e-9 * np.ptp(y) + 1e-13 * np.abs(y).max():
            raise _no_noise()
        solution = maximise(self.layout, rest)
        solution.coefficients += offset
        sound = solution.ratios.max(initial=0) <= EXACT and solution.identified()
        self.layout.release()
        if not sound:
            return self._fit_without_rare_repeats(y)

        notes, ratios = list(self.notes), dict(zip(self.layout.names, solution.ratios.tolist(), strict=True))
        if solution.faint:
            notes.append("The noise is estimated at zero: too few sessions repeat a person or a task to measure it.")
        notes += [
            f"The {NOUNS[name][1]} differ no more than chance would make them, so their variance is estimated at zero."
            for name, level in self.groups.items()
            if ratios.get(name) == 0 and (np.bincount(level) > 1).sum() >= FEWEST_REPEATING
        ]
        variances = {name: ratio * solution.noise for name, ratio in ratios.items()} | {"noise": solution.noise}
        return Mixed(variances, solution, notes)

    def _why_not_estimable(self, name: str, level: np.ndarray) -> str:
        """Return why a term's variance cannot be estimated, or nothing if it can."""
        (one, many), levels = NOUNS[name], level.max() + 1
        if levels == 1:
            return f"There is only one {one}, so the results may not hold for other {many}."
        if levels == len(level):
            return f"Each {one} has one session, so {one} and noise cannot be told apart. Both count as noise."
        if levels <= self.x.shape[1] and not any(independent(self.x, indicators(level))):
            raise NoFit(
                f"There are too few {many} to tell what comes from the agent and what from the {one}. "
                f"Try each agent with several {many}."
            )
        for other in self.groups.values():
            if levels == other.max() + 1 == len(pd.unique(other * levels + level)):
                return "Each person has a task of their own, so the two cannot be told apart. Both count as person."
        return ""

    def _limit_levels(self, terms: dict[str, sparse.csr_array]) -> dict[str, sparse.csr_array]:
        """If people and tasks are both too many for an exact fit, keep the tasks with the most sessions."""
        if len(terms) < 2 or min(z.shape[1] for z in terms.values()) <= MAX_LEVELS:
            return terms
        n = terms["task"].sum(axis=0)
        kept = np.flatnonzero(n > np.sort(n)[-MAX_LEVELS - 1])
        which = f"Only the {len(kept):,} most used tasks are allowed for, and the rest" if len(kept) else "The tasks"
        self.notes.append(f"People and tasks both number over {MAX_LEVELS:,}, too many to fit. {which} count as noise.")
        return {"human": terms["human"]} | ({"task": terms["task"][:, kept]} if len(kept) else {})

    def _fit_without_rare_repeats(self, y: np.ndarray) -> Mixed:
        """Fit scores whose noise cannot be measured. A term with few repeats may be to blame, so leave it out."""
        alone = {name: np.count_nonzero(np.bincount(level) == 1) for name, level in self.groups.items()}
        name = max(alone, key=lambda name: alone[name])
        if alone[name] <= len(y) / 2:
            raise _no_noise()
        simpler, one = Model(self.x, {k: level for k, level in self.groups.items() if k != name}), NOUNS[name][0]
        simpler.notes += [*self.notes, f"Too few sessions share a {one} to tell {one} from noise. Both count as noise."]
        return simpler.fit(y)


def groupings(design: Design, terms: Sequence[str] = TERMS) -> dict[str, np.ndarray]:
    """Return each session's level in the terms asked for. A session with no task gets one of its own."""
    terms = [terms] if isinstance(terms, str) else terms
    for term in terms:
        if term not in TERMS:
            raise InputError(f"{term!r} is not a term. Choose from human_id and task_id.{did_you_mean(term, TERMS)}")
    groups = {"human": design.human} if "human_id" in terms else {}
    if "task_id" in terms and not (empty := design.task < 0).all():
        groups["task"] = np.where(empty, design.task.max() + empty.cumsum(), design.task)
    return groups


def _no_noise() -> NoFit:
    return NoFit(
        "The scores follow exactly from the agent, person and task, so there is no chance variation to judge a gap "
        "against. Check for copied rows, add sessions, or score on a finer scale."
    )
