"""Invented sheets of everyday use, in which people choose their agent: how often is a winner named, and rightly?

Each has two agents, of which the second is `gap` points better. People's skills and the noise have an SD of 10.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from collab_utils import rating

ALPHA, SD, TASK_SD = 0.05, 10, 13

World = Callable[[np.random.Generator], pd.DataFrame]


class Team:
    """People with `each` sessions apiece, numbered from 0 by `turn`, on tasks that are drawn from `tasks`."""

    def __init__(self, rng: np.random.Generator, people: int, each: int | np.ndarray, tasks: int = 1) -> None:
        self.rng, self.human = rng, np.repeat(np.arange(people), each)
        self.turn = np.arange(len(self.human)) - np.searchsorted(self.human, self.human)
        self.skill = rng.normal(0, SD, people)[self.human]
        self.task = rng.integers(tasks, size=len(self.human))
        self.ease = rng.normal(0, TASK_SD, tasks)[self.task]

    def choose(self, chance: float | np.ndarray) -> np.ndarray:
        """Say of each session whether it has the second agent."""
        return self.rng.random(len(self.human)) < chance

    def sheet(self, second: np.ndarray, added: float | np.ndarray = 0, **columns: Any) -> pd.DataFrame:
        score = self.rng.normal(60 + self.skill + self.ease + added, SD)
        table = {"human_id": self.human, "agent_id": np.where(second, "b", "a"), "score": score, **columns}
        return pd.DataFrame(table | ({"task_id": self.task} if self.task.any() else {}))


def abler_people(rng: np.random.Generator) -> pd.DataFrame:
    team = Team(rng, 40, 3)
    return team.sheet(team.choose(expit(team.skill / 2)))


def hard_work(rng: np.random.Generator) -> pd.DataFrame:
    """Hard work costs 15 points, and four in five of it go to the first agent. A column says which is hard."""
    team = Team(rng, 24, 4)
    is_hard = team.choose(0.5)
    second = team.choose(np.where(is_hard, 0.2, 0.8))
    return team.sheet(second, -15 * is_hard, difficulty=np.where(is_hard, "hard", "easy"))


def hard_tasks(rng: np.random.Generator) -> pd.DataFrame:
    """The same, but only the tasks' names show it."""
    team = Team(rng, 40, 3, 40)
    return team.sheet(team.choose(np.where(team.ease < 0, 0.2, 0.8)))


def later_weeks(rng: np.random.Generator, spread: int = 0) -> pd.DataFrame:
    """People gain 3 points a week, and move to the second agent. They start up to `spread` weeks apart."""
    team = Team(rng, 12, 8)
    week = team.turn + rng.integers(spread + 1, size=12)[team.human]
    date = pd.Timestamp("2026-01-05") + pd.to_timedelta(7 * week, "D")
    return team.sheet(team.choose(expit(team.turn - 3.5)), 3 * team.turn, started_at=date)


def abler_people_and_hard_work(rng: np.random.Generator) -> pd.DataFrame:
    team = Team(rng, 60, 3)
    is_hard = team.choose(0.5)
    second = team.choose(expit(team.skill / 5 + np.where(is_hard, -1.5, 1.5)))
    return team.sheet(second, -15 * is_hard, difficulty=np.where(is_hard, "hard", "easy"))


def fair(people: int, each: int, gap: float, rng: np.random.Generator) -> pd.DataFrame:
    """Agents come at random, and five columns of two to four kinds have nothing to do with anything."""
    team = Team(rng, people, each)
    spare = {f"spare_{i}": rng.choice(list("wxyz"[:kinds]), people * each) for i, kinds in enumerate([2, 2, 3, 3, 4])}
    second = team.choose(0.5)
    return team.sheet(second, gap * second, **spare)


def won(sessions: pd.DataFrame, **design: Any) -> dict[str, float]:
    """Say whether the gap is more than chance, and whether the verdict is then decided."""
    fit = rating.calibrate(sessions, **design)
    is_found = fit.p_value("a", "b") < ALPHA
    return {"Unchecked": is_found, "Checked": is_found and rating.verdict(fit, ALPHA, draws=1).decided}


def winner(world: World, rng: np.random.Generator, *, assigned: bool = False) -> dict[str, float]:
    return won(world(rng), assigned=assigned)


def heavy_users(tasks: int, rng: np.random.Generator, gap: float = 5) -> dict[str, float]:
    """The k-th of 60 people has 600 / k^1.5 sessions, and everyone has luck with each agent, with an SD of 4."""
    team = Team(rng, 60, (600 / np.arange(1, 61) ** 1.5).astype(int).clip(min=2), tasks)
    second = team.choose(0.5)
    sessions = team.sheet(second, gap * second + rng.normal(0, 4, (60, 2))[team.human, 1 * second])
    _, low, high = rating.calibrate(sessions).difference("b", "a")
    return {"Power": won(sessions)["Checked"], "Coverage": low < gap < high}


def halving_judge(rng: np.random.Generator, *, assigned: bool) -> dict[str, float]:
    """The agents are equal, but one has 75% of the easier tasks. The judge halves gaps, and people grade 30%."""
    team = Team(rng, 100, 4, 40)
    truth = team.sheet(team.choose(np.where(team.ease > np.median(team.ease), 0.75, 0.25)))
    grade = truth["score"].where(rng.permutation(len(truth)) < 0.3 * len(truth))
    judged = truth.assign(score=rng.normal(30 + truth["score"] / 2, 3), grade=grade)
    return {
        "People grade all": won(truth, assigned=assigned)["Checked"],
        "People grade 30%": won(judged, assigned=assigned, checked="grade")["Checked"],
    }


EQUAL: dict[str, World] = {
    "Abler people choose one": abler_people,
    "One is chosen for hard work, as a column shows": hard_work,
    "One is chosen for hard tasks, and no column says so": hard_tasks,
    "One is used later, while people improve": later_weeks,
    "The same, and people start up to a year apart": lambda rng: later_weeks(rng, 52),
    "Abler people choose one, and so does easy work": abler_people_and_hard_work,
}
