"""How large must a study be? Simulate scores on its assignment sheet, and count the verdicts that name the best agent.

One agent is `gap` ahead of all the others, which is the hardest case in which the best leads by that much.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from functools import partial
from itertools import product

import numpy as np
import pandas as pd

from collab_utils._errors import InputError
from collab_utils.rating._mixed.columns import ways_to_cluster
from collab_utils.rating._mixed.jackknife import Jackknife
from collab_utils.rating._mixed.model import TERMS, Model, NoFit, groupings
from collab_utils.rating._planning.assignment import assign
from collab_utils.rating._planning.simulation import check_counts, names
from collab_utils.rating.algebra import indicators
from collab_utils.rating.design import Design
from collab_utils.rating.fit import check_chance, check_not_negative


def power(
    gap: float,
    people: Sequence[int],
    sessions_each: Sequence[int],
    agents: int,
    tasks: int | Sequence[int],
    variances: Mapping[str, float],
    rounds: int = 200,
    alpha: float = 0.05,
    seed: int = 0,
    executor: Executor | None = None,
) -> pd.DataFrame:
    """Simulate studies of several sizes, and count how often the verdict on new tasks names the better agent.

    Parameters
    ----------
    gap
        How far one agent is ahead of the others.
    people, sessions_each
        The sizes to try. Every pairing of the two lists is tried.
    agents
        The number of agents.
    tasks
        The number of tasks. Given a list, every pairing is tried with each, and a first column says which.
    variances
        Those of human, task and noise, as a calibrated fit gives them, and perhaps of agent_by_task.
    rounds
        The simulated studies for each size.
    alpha
        As in `verdict`.
    seed
        Each row has a random stream of its own, so the other rows and the executor leave it alone.
    executor
        Where to run the work, such as a Dask client's executor. By default, in this process.

    Returns
    -------
    DataFrame
        people, sessions_each, sessions, power, se and reason. Where no sheet can be made, the power is NaN and
        `reason` says why.

    Examples
    --------
    >>> variances = {"human": 25, "task": 25, "noise": 64}
    >>> rating.power(30, [20], [4], 2, 20, variances, rounds=5)["power"].tolist()
    [1.0]
    """
    check_chance("alpha", alpha)
    check_counts(2, agents=agents)
    check_counts(rounds=rounds)
    if set(variances) - {"agent_by_task"} != {"human", "task", "noise"}:
        given = ", ".join(variances) or "nothing"
        raise InputError(f"variances has {given}. Give human, task and noise, and agent_by_task if you wish.")
    check_not_negative(gap=gap, **{f"The {name} variance": value for name, value in variances.items()})
    if variances["noise"] == 0:
        raise InputError("The noise variance is 0, but no study is free of chance. Give a number above 0.")
    sizes = list(product(*(np.ravel(counts).tolist() for counts in (tasks, people, sessions_each))))
    for task_count, count, each in sizes:
        check_counts(tasks=task_count, people=count, sessions_each=each)

    wins = partial(_wins, gap=gap, variances=dict(variances), rounds=rounds, alpha=alpha)
    rows = (executor.map if executor else map)(partial(_row, wins, agents, rounds, seed), sizes)
    table = pd.DataFrame(list(rows), columns=["people", "sessions_each", "sessions", "power", "se", "reason"])
    if np.ndim(tasks):
        table.insert(0, "tasks", [size[0] for size in sizes])
    return table


def _row(
    wins: Callable[..., int], agents: int, rounds: int, seed: int, size: tuple[int, int, int]
) -> tuple[int, int, int, float, float, str]:
    task_count, people, each = size
    roster = pd.DataFrame({"human_id": names("person", people)})
    tasks = pd.DataFrame({"task_id": names("task", task_count)})
    try:
        sheet = assign(roster, tasks, names("agent", agents).tolist(), each, seed)
        share = wins(Design.of(sheet.assign(score=0.0)), np.random.default_rng([seed, people, each])) / rounds
    except InputError as error:
        return people, each, people * each, math.nan, math.nan, str(error)
    return people, each, people * each, share, math.sqrt(share * (1 - share) / rounds), ""


def _wins(
    design: Design, rng: np.random.Generator, gap: float, variances: dict[str, float], rounds: int, alpha: float
) -> int:
    """Count the rounds won by the best agent, with the fit of `calibrate` and the test of `verdict`."""
    groups, _ = groupings(design, TERMS)
    ways, _ = ways_to_cluster(design)
    model, agents, wins = Model(indicators(design.agent), groups), len(design.agent_ids), 0
    each = np.eye(agents)
    for _round in range(rounds):
        best = int(rng.integers(agents))
        score = rng.normal(gap * (design.agent == best), math.sqrt(variances["noise"]))
        for name, level in groups.items():
            score += rng.normal(0, math.sqrt(variances[name]), level.max() + 1)[level]
        if interaction := variances.get("agent_by_task"):
            task = groups["task"]
            score += rng.normal(0, math.sqrt(interaction), (agents, task.max() + 1))[design.agent, task]
        with suppress(NoFit):
            mixed = model.fit(score)
            if mixed.mean.argmax() == best:
                jackknife = Jackknife(mixed.solution, mixed.mean, ways, design.agent)
                wins += bool(jackknife.contrasts(each[best] - np.delete(each, best, axis=0)).p.max() < alpha)
    return wins
