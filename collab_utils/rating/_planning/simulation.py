"""Invented studies whose truth is known: score = agent + person + task + noise, every random part normal.

With a ceiling, scores are cut off at it and at zero. An agent's expected score is then no longer its skill, but the
mean of a censored normal.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtr

from collab_utils._errors import InputError
from collab_utils.rating.fit import check_counts, check_not_negative


@dataclass(frozen=True)
class Simulated:
    """A study, and the truth behind it.

    `sessions` has session_id, human_id, agent_id, task_id, order and score. `solo` has session_id, agent_id, task_id
    and score. `agents` has agent_id, skill, expected (score) and lift, and `humans` has human_id and skill.
    """

    sessions: pd.DataFrame
    solo: pd.DataFrame
    agents: pd.DataFrame
    humans: pd.DataFrame


def simulate(
    people: int,
    sessions_each: int | Sequence[int],
    skills: Mapping[str, float] | Sequence[float],
    tasks: int,
    *,
    human_sd: float,
    task_sd: float,
    noise_sd: float,
    agent_by_task_sd: float = 0,
    shares: Sequence[float] | None = None,
    lift: float = 0,
    solo_runs: int = 1,
    ceiling: float | None = None,
    seed: int = 0,
) -> Simulated:
    """Draw a study in which each session gets its agent and its task at random.

    Parameters
    ----------
    people
        The number of people.
    sessions_each
        One number, or one for each person.
    skills
        The agents' true skills, by name or as a list.
    tasks
        The number of tasks.
    human_sd, task_sd, noise_sd
        How much people, tasks and single sessions vary.
    agent_by_task_sd
        The SD of an agent's own edge on each task, alone or not.
    shares
        Weights for the draw of agents.
    lift
        By how much an agent's skill is lower when it works alone.
    solo_runs
        How many times each agent does every task alone.
    ceiling
        The highest possible score, if there is one.
    seed
        The seed of the random draws.

    Returns
    -------
    Simulated
        Its `sessions` and `solo` runs, and the skills that were put in.

    Examples
    --------
    >>> len(rating.simulate(10, 3, [50, 60], 5, human_sd=5, task_sd=5, noise_sd=8).sessions)
    30
    """
    check_counts(people=people, agents=len(skills), tasks=tasks)
    check_counts(0, solo_runs=solo_runs)
    check_not_negative(human_sd=human_sd, task_sd=task_sd, noise_sd=noise_sd, agent_by_task_sd=agent_by_task_sd)
    each = np.asarray(sessions_each)
    if each.shape not in ((), (people,)) or each.dtype.kind not in "iu" or each.min() < 1:
        raise InputError(f"sessions_each must be a whole number above 0, or one for each of the {people} people.")
    weights = np.ones(len(skills)) if shares is None else np.asarray(shares, dtype=float)
    if weights.shape != (len(skills),) or not (weights > 0).all():
        raise InputError(f"shares must have a number above 0 for each of the {len(skills)} agents.")
    if ceiling is not None and not 0 < ceiling < math.inf:
        raise InputError(f"ceiling is {ceiling:g}. Give the top of a scale that starts at 0, or None.")

    if not isinstance(skills, Mapping):
        skills = dict(zip(names("agent", len(skills)), skills, strict=True))
    agent_ids, skill = np.array(list(skills)), np.fromiter(skills.values(), float)
    human_ids, task_ids, rng = names("person", people), names("task", tasks), np.random.default_rng(seed)
    human_skill, ease = rng.normal(0, human_sd, people), rng.normal(0, task_sd, tasks)
    edge = rng.spawn(1)[0].normal(0, agent_by_task_sd, (len(skill), tasks))  # leaves the other draws as they are

    def scored(prefix: str, agent: np.ndarray, task: np.ndarray, partner: float | np.ndarray) -> pd.DataFrame:
        score = rng.normal(skill[agent] + partner + ease[task] + edge[agent, task], noise_sd)
        ids = {"session_id": names(prefix, len(score)), "agent_id": agent_ids[agent], "task_id": task_ids[task]}
        return pd.DataFrame({**ids, "score": score if ceiling is None else score.clip(0, ceiling)})

    human = np.repeat(np.arange(people), each)
    agent, task = rng.choice(len(skill), len(human), p=weights / weights.sum()), rng.integers(tasks, size=len(human))
    sessions = scored("session", agent, task, human_skill[human])
    sessions.insert(1, "human_id", human_ids[human])
    sessions.insert(4, "order", np.arange(len(human)) - np.searchsorted(human, human) + 1)
    agent, task, _ = np.indices((len(skill), tasks, solo_runs)).reshape(3, -1)
    solo = scored("solo", agent, task, -lift)

    together = _expected(skill, math.hypot(human_sd, task_sd, agent_by_task_sd, noise_sd), ceiling)
    alone = _expected(skill - lift, math.hypot(task_sd, agent_by_task_sd, noise_sd), ceiling)
    agents = pd.DataFrame({"agent_id": agent_ids, "skill": skill, "expected": together, "lift": together - alone})
    return Simulated(sessions, solo, agents, pd.DataFrame({"human_id": human_ids, "skill": human_skill}))


def names(prefix: str, count: int) -> np.ndarray:
    """Return ids that sort in the order of their numbers, such as task-01 to task-12."""
    width = len(str(count))
    return np.array([f"{prefix}-{i:0{width}}" for i in range(1, count + 1)], dtype=str)


def _expected(mean: np.ndarray, sd: float, ceiling: float | None) -> np.ndarray:
    """Return the mean of a normal score after it is cut off at 0 and at the ceiling."""
    if ceiling is None:
        return mean
    if sd == 0:
        return mean.clip(0, ceiling)
    z = np.array([mean, mean - ceiling]) / sd
    above_zero, above_ceiling = sd * (z * ndtr(z) + np.exp(-(z**2) / 2) / math.sqrt(2 * math.pi))
    return above_zero - above_ceiling
