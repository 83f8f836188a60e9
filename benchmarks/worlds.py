"""Invented studies with known answers, each in a world that breaks one assumption of agent + person + task + noise."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

PERSON, TASK, NOISE = 10, 13, 15.5  # SDs
EDGE = 8  # the SD of an interaction
EQUAL = (65.0,) * 5


class Size(NamedTuple):
    sessions: int
    people: int
    tasks: int


PAPER, FEW_TASKS, PILOT = Size(386, 93, 165), Size(600, 60, 12), Size(48, 12, 20)


class Study(NamedTuple):
    """Agents are numbered from 0. `truth` is their expected scores on new tasks, give or take a constant.

    `options` are for `calibrate`. `on_these` is the truth on the study's own tasks, where that differs.
    """

    sessions: pd.DataFrame
    truth: np.ndarray
    options: dict[str, Any]
    on_these: np.ndarray | None = None


class Parts:
    """A study under the model. Everyone has a session, some have many more, and nobody repeats a task."""

    def __init__(
        self, size: Size, rng: np.random.Generator, skills: Sequence[float] = EQUAL, use: np.ndarray | None = None
    ) -> None:
        keenness = np.repeat(rng.dirichlet(np.full(size.people, 2.0)), size.tasks - 1) / (size.tasks - 1)
        further = rng.choice(len(keenness), size.sessions - size.people, replace=False, p=keenness)
        each = 1 + np.bincount(further // (size.tasks - 1), minlength=size.people)
        turns = rng.permuted(np.tile(np.arange(size.tasks), (size.people, 1)), axis=1)
        self.human, self.task = np.repeat(np.arange(size.people), each), turns[np.arange(size.tasks) < each[:, None]]
        self.rng, self.size, self.skills = rng, size, np.array(skills)
        self.agent = rng.choice(len(skills), size.sessions, p=None if use is None else use / use.sum())
        self.person = rng.normal(0, PERSON, size.people)[self.human]
        self.ease = rng.normal(0, TASK, size.tasks)[self.task]
        self.noise = rng.normal(0, NOISE, size.sessions)

    @property
    def score(self) -> np.ndarray:
        return self.skills[self.agent] + self.person + self.ease + self.noise

    def study(self, score: np.ndarray, options: dict[str, Any] | None = None, **columns: np.ndarray) -> Study:
        table = {"agent_id": self.agent, "human_id": self.human, "task_id": self.task, "score": score, **columns}
        return Study(pd.DataFrame(table), self.skills, {"assigned": True} | (options or {}))


def additive(size: Size, rng: np.random.Generator, skills: Sequence[float] = EQUAL) -> Study:
    parts = Parts(size, rng, skills)
    return parts.study(parts.score)


def agent_by_task(size: Size, rng: np.random.Generator, skills: Sequence[float] = EQUAL) -> Study:
    parts, edge = Parts(size, rng, skills), rng.normal(0, EDGE, (len(skills), size.tasks))
    on_these = parts.skills + edge[:, np.unique(parts.task)].mean(axis=1)
    return parts.study(parts.score + edge[parts.agent, parts.task])._replace(on_these=on_these)


def agent_by_person(size: Size, rng: np.random.Generator) -> Study:
    parts = Parts(size, rng)
    return parts.study(parts.score + rng.normal(0, EDGE, (5, size.people))[parts.agent, parts.human])


def unequal_noise(size: Size, rng: np.random.Generator) -> Study:
    """The least used agent has half the sessions of the most used, and a noise SD of 25 against 9."""
    parts = Parts(size, rng, use=np.arange(8, 3, -1))
    parts.noise *= (9 + 4 * parts.agent) / NOISE
    return parts.study(parts.score)


def skewed(size: Size, rng: np.random.Generator) -> Study:
    """A quarter of the scores are at the ceiling, and 6% of sessions fail with 0."""
    score = (parts := Parts(size, rng, [85] * 5)).score.clip(0, 100)
    score[rng.random(len(score)) < 0.06] = 0
    return parts.study(score)


def pass_fail(size: Size, rng: np.random.Generator) -> Study:
    """Three sessions in four pass."""
    parts = Parts(size, rng)
    return parts.study(np.where(parts.score > 50, 100.0, 0))


def times(size: Size, rng: np.random.Generator) -> Study:
    """Log-normal minutes whose logs have an SD of 0.9, rated as they are, with the sign turned."""
    parts = Parts(size, rng)
    return parts.study(-60 * np.exp((65 - parts.score) / 25))


def person_alone(size: Size, rng: np.random.Generator) -> Study:
    """In the first arm the person counts 1.8 times as much, and the task 1.5 times."""
    parts = Parts(size, rng)
    parts.person[parts.agent == 0] *= 1.8
    parts.ease[parts.agent == 0] *= 1.5
    return parts.study(parts.score)


def classes(size: Size, rng: np.random.Generator) -> Study:
    """People sit in 20 classes of unequal size. A class shares one agent, and luck with an SD of 8."""
    parts = Parts(size, rng)
    room = np.r_[:20, rng.integers(20, size=size.people - 20)][parts.human]
    parts.agent = room % 5
    return parts.study(parts.score + rng.normal(0, EDGE, 20)[room], {"clusters": ["room"]}, room=room)


def biased_judge(size: Size, rng: np.random.Generator) -> Study:
    """The judge errs with an SD of 10, and gives the first agent 6 points more. People grade a random fifth."""
    parts = Parts(size, rng)
    judged = rng.normal(parts.score + 6 * (parts.agent == 0), 10)
    grade = np.where(rng.permutation(size.sessions) < size.sessions / 5, parts.score, np.nan)
    return parts.study(judged, {"checked": "grade"}, grade=grade)


def fewest_grades(size: Size, rng: np.random.Generator) -> Study:
    """That judge and three agents, of whose sessions people grade only the three each that a correction takes."""
    parts = Parts(size, rng, EQUAL[:3])
    judged = rng.normal(parts.score + 6 * (parts.agent == 0), 10)
    place = pd.Series(rng.random(size.sessions)).groupby(parts.agent).rank()
    return parts.study(judged, {"checked": "grade"}, grade=np.where(place <= 3, parts.score, np.nan))


def halving_judge(size: Size, rng: np.random.Generator) -> Study:
    """The judge halves all differences. People grade a fifth, spread evenly over agents and thirds of its scores."""
    parts = Parts(size, rng, [55, 60, 65, 70, 75])
    judged = rng.normal(35 + parts.score / 2, 5)
    stratum = 3 * parts.agent + 3 * judged.argsort().argsort() // size.sessions
    grade, chance = np.full((2, size.sessions), np.nan)
    for members in (np.flatnonzero(stratum == s) for s in np.unique(stratum)):
        drawn = rng.permutation(members)[: size.sessions // 75]
        grade[drawn], chance[drawn] = parts.score[drawn], len(drawn) / len(members)
    return parts.study(judged, {"checked": "grade", "chances": "chance"}, grade=grade, chance=chance)


WORLDS: dict[str, Callable[[Size, np.random.Generator], Study]] = {
    "Additive": additive,
    "Agent by task": agent_by_task,
    "Agent by person": agent_by_person,
    "Unequal noise": unequal_noise,
    "Skewed": skewed,
    "Pass or fail": pass_fail,
    "Times": times,
    "Person alone": person_alone,
    "Classes": classes,
    "Biased judge": biased_judge,
    "Halving judge": halving_judge,
}
