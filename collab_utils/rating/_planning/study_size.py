"""How large must a study be? Simulate scores on its assignment sheet, and count the verdicts that name the best agent.

One agent is `gap` ahead of all the others, which is the hardest case in which the best leads by that much.
"""

import math
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from functools import partial
from itertools import product

import numpy as np
import pandas as pd

from collab_utils._errors import InputError
from collab_utils.rating._mixed.columns import ways_to_cluster
from collab_utils.rating._mixed.jackknife import Jackknife
from collab_utils.rating._mixed.model import Model, NoFit, groupings
from collab_utils.rating._planning.assignment import assign
from collab_utils.rating._planning.simulation import names
from collab_utils.rating.algebra import indicators
from collab_utils.rating.design import Design
from collab_utils.rating.fit import check_chance, check_counts, check_not_negative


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

    power_at = partial(_power_at, gap, agents, dict(variances), rounds, alpha, seed)
    found = pd.DataFrame((executor.map if executor else map)(power_at, sizes), columns=["power", "reason"])
    table, share = pd.DataFrame(sizes, columns=["tasks", "people", "sessions_each"]), found["power"]
    table["sessions"] = table["people"] * table["sessions_each"]
    table = table.assign(power=share, se=(share * (1 - share) / rounds) ** 0.5, reason=found["reason"])
    return table if np.ndim(tasks) else table.drop(columns="tasks")


def _power_at(
    gap: float, agents: int, variances: dict[str, float], rounds: int, alpha: float, seed: int, size: tuple[int, ...]
) -> tuple[float, str]:
    """Return the share of rounds that the best agent wins, or else NaN and the reason.

    The fit is that of `calibrate`, and the test that of `verdict`.
    """
    task_count, people, sessions_each = size
    roster = pd.DataFrame({"human_id": names("person", people)})
    tasks = pd.DataFrame({"task_id": names("task", task_count)})
    try:
        sheet = assign(roster, tasks, names("agent", agents).tolist(), sessions_each, seed)
        design = Design.of(sheet.assign(score=0.0))
        groups = groupings(design)
        model = Model(indicators(design.agent), groups)
    except InputError as error:
        return math.nan, str(error)
    ways, _ = ways_to_cluster(design)
    rng, each, wins = np.random.default_rng([seed, people, sessions_each]), np.eye(agents), 0
    for _round in range(rounds):
        best = rng.integers(agents)
        score = rng.normal(gap * (design.agent == best), math.sqrt(variances["noise"]))
        for name, level in groups.items():
            score += rng.normal(0, math.sqrt(variances[name]), level.max() + 1)[level]
        if interaction := variances.get("agent_by_task"):
            score += rng.normal(0, math.sqrt(interaction), (agents, design.task.max() + 1))[design.agent, design.task]
        with suppress(NoFit):
            solution = model.fit(score).solution
            if solution.coefficients.argmax() == best:
                leads = Jackknife(solution, ways, design.agent).contrasts(each[best] - np.delete(each, best, axis=0))
                wins += bool(leads.p.max() < alpha)
    return wins / rounds, ""
