"""How large must a study be? Simulate scores on its assignment sheet, and count the verdicts that name the best agent.

One agent is `gap` ahead of all the others, which is the hardest case in which the best leads by that much.
"""

import math
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from collab_utils._errors import InputError
from collab_utils.rating.assignment import assign
from collab_utils.rating.decision import leads_of
from collab_utils.rating.design import Design
from collab_utils.rating.fit import check_chance
from collab_utils.rating.mixed import TERMS, Model, NoFit, groupings, indicators
from collab_utils.rating.simulation import check_counts, check_spreads, names


def power(
    gap: float,
    people: Sequence[int],
    sessions_each: Sequence[int],
    agents: int,
    tasks: int,
    variances: Mapping[str, float],
    rounds: int = 200,
    alpha: float = 0.05,
    seed: int = 0,
    executor: Executor | None = None,
) -> pd.DataFrame:
    """Return people, sessions_each, sessions, power, se and reason, for every pairing of the two lists.

    `variances` has human, task and noise, as a calibrated fit gives them. Where no sheet can be made, the power is NaN
    and `reason` says why. Each row has a random stream of its own, so the other rows and the executor leave it alone.
    """
    check_chance("alpha", alpha)
    check_counts(2, agents=agents)
    check_counts(tasks=tasks, rounds=rounds)
    if set(variances) != {"human", "task", "noise"}:
        raise InputError(f"variances has {', '.join(variances) or 'nothing'}. Give human, task and noise.")
    check_spreads(gap=gap, **{f"The {name} variance": value for name, value in variances.items()})
    if variances["noise"] == 0:
        raise InputError("The noise variance is 0, but no study is free of chance. Give a number above 0.")
    sizes = list(product(np.ravel(people).tolist(), np.ravel(sessions_each).tolist()))
    for count, each in sizes:
        check_counts(people=count, sessions_each=each)

    scenario = _Scenario(gap, agents, tasks, dict(variances), rounds, alpha, seed)
    rows = (executor.map if executor else map)(scenario.row, sizes)
    return pd.DataFrame(list(rows), columns=["people", "sessions_each", "sessions", "power", "se", "reason"])


@dataclass(frozen=True)
class _Scenario:
    """Everything but the study's size, in a form that can be sent to a worker."""

    gap: float
    agents: int
    tasks: int
    variances: dict[str, float]
    rounds: int
    alpha: float
    seed: int

    def row(self, size: tuple[int, int]) -> tuple[int, int, int, float, float, str]:
        people, each = size
        roster = pd.DataFrame({"human_id": names("person", people)})
        tasks = pd.DataFrame({"task_id": names("task", self.tasks)})
        try:
            sheet = assign(roster, tasks, names("agent", self.agents).tolist(), each, self.seed)
            share = self._wins(Design.of(sheet.assign(score=0.0)), np.random.default_rng([self.seed, people, each]))
        except InputError as error:
            return people, each, people * each, math.nan, math.nan, str(error)
        return people, each, people * each, share, math.sqrt(share * (1 - share) / self.rounds), ""

    def _wins(self, design: Design, rng: np.random.Generator) -> float:
        """Return the share of rounds won by the best agent: the fit of `calibrate` and the test of `verdict`."""
        groups, _ = groupings(design, TERMS)
        model, wins = Model(indicators(design.agent), groups), 0
        for _round in range(self.rounds):
            best = int(rng.integers(self.agents))
            score = rng.normal(self.gap * (design.agent == best), math.sqrt(self.variances["noise"]))
            for name, level in groups.items():
                score += rng.normal(0, math.sqrt(self.variances[name]), level.max() + 1)[level]
            with suppress(NoFit):
                leads = leads_of(best, model.fit(score).coefficients)
                wins += bool(leads.mean.min() > 0 and leads.p.max() < self.alpha)
        return wins / self.rounds
