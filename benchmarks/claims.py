"""Invented trials whose data are at fault, or only look it: how often is a claim made, before its checks and after?

Each goes through the functions that notebook 08 calls. Classes are found on reading, so theirs start from a sheet.
"""

import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import worlds
from worlds import Size

from collab_utils import load_study, rating

ALPHA = 0.05
CONTROL, AGENT = "No AI", "AI"
ARMS = np.array([CONTROL, AGENT])
CROSSED = Size(240, 40, 20)

Design = Callable[[np.random.Generator, bool], pd.DataFrame]


def two_arms(people: int, gap: float) -> Design:
    """One session each, of `people` in each arm. Where there is a gap, it is `gap` SDs."""

    def design(rng: np.random.Generator, has_gap: bool) -> pd.DataFrame:
        treated = np.arange(2 * people) % 2
        score = 50 + 8 * rng.normal(gap * has_gap * treated)
        return pd.DataFrame({"human_id": range(2 * people), "agent_id": ARMS[treated], "score": score})

    return design


def crossed(rng: np.random.Generator, has_gap: bool) -> pd.DataFrame:
    """People work in both arms, on several tasks."""
    sessions = worlds.additive(CROSSED, rng, [65, 65 + 7 * has_gap]).sessions
    return sessions.assign(agent_id=ARMS[sessions["agent_id"]])


DESIGNS: dict[str, Design] = {
    "40 an arm": two_arms(40, 0.65),
    "200 an arm": two_arms(200, 0.3),
    "Crossed": crossed,
}


def losing(
    design: Design, has_gap: bool, worst: float, at_random: float, rng: np.random.Generator, *, best: bool = False
) -> dict[str, float]:
    """The agent's arm loses its `worst` share of scores, or as many of its `best`. Then some are lost `at_random`."""
    sessions = design(rng, has_gap)
    place = sessions.groupby("agent_id")["score"].rank(pct=True, ascending=not best)
    lost = ((sessions["agent_id"] == AGENT) & (place <= worst)) | (rng.random(len(sessions)) < at_random)
    return claimed(sessions.assign(score=sessions["score"].mask(lost)))


def spare_columns(design: Design, rng: np.random.Generator) -> dict[str, float]:
    """A true gap, and five columns of two to four kinds that have nothing to do with it."""
    sessions = design(rng, True)
    for letter, kinds in zip("abcde", [2, 2, 3, 3, 4], strict=True):
        sessions[f"spare_{letter}"] = rng.choice(list("wxyz"[:kinds]), len(sessions))
    return claimed(sessions)


def gender_and_site(design: Design, rng: np.random.Generator) -> dict[str, float]:
    """A true gap. People have a gender, and are at four sites whose levels have half the SD of a person's."""
    sessions = design(rng, True)
    site = rng.integers(4, size=len(sessions))
    score, gender = sessions["score"] + rng.normal(0, 4, 4)[site], rng.choice(["f", "m"], len(sessions))
    return claimed(sessions.assign(score=score, gender=gender, site=site))


def classes(count: int, rng: np.random.Generator) -> dict[str, float]:
    """No gap. Each class of 20 has one arm, and luck of its own with half the SD of a person's. No flag says so."""
    room = np.arange(20 * count) // 20
    score = 50 + rng.normal(0, 4, count)[room] + rng.normal(0, 8, len(room))
    columns = {"human_id": range(len(room)), "agent_id": ARMS[room % 2], "group": [f"c{each}" for each in room]}
    with tempfile.TemporaryDirectory() as folder:
        pd.DataFrame(columns).assign(score=score.round(2)).to_csv(path := Path(folder, "trial.csv"), index=False)
        study = load_study(path, control=CONTROL, assigned=True)
    as_strangers = claimed(study.for_rating().drop(columns="group"))
    return claimed(study.for_rating(), study.config.clusters) | {"Unchecked": as_strangers["Unchecked"]}


def claimed(sessions: pd.DataFrame, clusters: Sequence[str] = ()) -> dict[str, float]:
    """Say whether the agent's effect is clear before the checks, and after them."""
    fit = rating.calibrate(sessions, clusters=clusters, assigned=True)
    effects = rating.effects(fit, CONTROL).reset_index().assign(versus=CONTROL)
    (found,) = rating.claims(effects, fit, rating.Causes(control=CONTROL), alpha=ALPHA).table.to_dict("records")
    return {"Unchecked": found["claimed"], "Checked": found["clear"]}
