"""Simulate the example study from known skills: `python scripts/make_example.py [FOLDER]`.

Everything here is invented, so nothing found in it is evidence about real people or agents. The script writes what a
researcher would bring. It leaves study.toml, and the prompts, rubrics and replies of a live run, as they are.
"""

import sys
import tomllib
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from example_files import LOG_FORMATS, deliverable

from collab_utils._files import write_atomic
from collab_utils.study.config import ITEMS
from collab_utils.study.tables import write_csv

SEED = 0
PEOPLE, LOGS = 36, 20
LEVEL, HUMAN_SD, TASK_SD, NOISE_SD = 68, 11, 6, 8  # in score points

# Skill with a person, skill alone, and an invented benchmark. Working alone is made to rank them differently.
AGENTS = pd.DataFrame(
    [("sim-heron", 9, -4, 61.0), ("sim-otter", 3, -12, 55.5), ("sim-lynx", -3, 5, 70.5), ("sim-wren", -9, -1, 66.0)],
    columns=["agent_id", "skill", "alone", "sim_benchmark"],
).set_index("agent_id")

# What a person says when showing each behaviour: in the opening message, or in a later one with the agent's answer.
OPENING = [
    "Act as a careful senior colleague, and push back when I am wrong.",
    "My goal is to get this approved today without any follow-up questions.",
    "It will be read by a busy person who has no technical background.",
    "Keep the tone warm and plain.",
    "Use one heading, then short lines, and stay under 100 words.",
    'Here is an example of a good line to imitate: "The total is $20, due on Friday."',
    "Before you start, how would you approach this? Suggest a plan first.",
]
LATER = [
    ("You are missing some background: the attached file replaces last year's figures.", "Thanks, I have updated it."),
    ("Why did you work it out that way? Your reasoning does not follow.", "I have gone through the steps again."),
    ("I checked your numbers against the file. Show me the source for each one.", "Each one now names its source."),
    ("Good start. Now revise the draft: shorten the opening and sharpen the ending.", "Here is the revised version."),
]


def versions(task: dict[str, Any], rng: np.random.Generator) -> list[tuple[int, bytes]]:
    """Return a task's deliverable with no flaw, one flaw, and so on, each with its score by the answer key."""
    parts, flaw_order = task["parts"], rng.permutation(len(task["parts"]))
    result = []
    for flaws in range(len(parts)):
        good = flaw_order >= flaws
        lines = [part["good" if ok else "bad"] for part, ok in zip(parts, good, strict=True)]
        points = sum(part["points"] for part, ok in zip(parts, good, strict=True) if ok)
        result.append((points, deliverable(task["file"], [line for line in lines if line])))
    return result


def conversations(rng: np.random.Generator) -> list[tuple[str, str]]:
    """Return logs that fit any task, from the least fluent person's to the most."""
    logs = []
    for number, fluency in enumerate(np.linspace(0.1, 0.8, LOGS)):
        opening = " ".join(["Please do the task in prompt.md.", *(s for s in OPENING if rng.random() < fluency)])
        turns = [(opening, "I have saved a draft."), *(turn for turn in LATER if rng.random() < 0.4)]
        logs.append(LOG_FORMATS[number % len(LOG_FORMATS)](turns))
    return logs


def surveys(skill: pd.Series, rng: np.random.Generator) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Familiarity and comfort go with skill. Trust rises, most among the less skilled."""
    z = skill / HUMAN_SD

    def answer(item: str, centre: Any, sd: float = 1.0) -> pd.Series:
        low, high = ITEMS[item].ends or (1, 7)
        return pd.Series(centre + rng.normal(0, sd, len(z)), z.index).round().clip(low, high).astype("Int64")

    before = {
        "llm_familiarity": 3.1 + 0.5 * z,
        "llm_work_usage": 3.5,
        "agent_familiarity": 4.8,
        "trust": 3.8,
        "delegation_comfort": 3.6 + 0.7 * z,
        "perceived_agency": 3.4,
        "desired_agency": 3.0,
        "role_concern": 3.5,
        "feeling": 3.6,
    }
    pre = pd.DataFrame({item: answer(item, centre) for item, centre in before.items()})
    shift = {"agent_familiarity": 0.5, "trust": 0.7 - 0.5 * z, "delegation_comfort": 0.5, "perceived_agency": -0.6}
    post = pd.DataFrame({item: answer(item, pre[item] + shift.get(item, 0), 0.8) for item in list(before)[2:]})
    post["satisfaction"] = answer("trust", 5 + 0.5 * z)
    return pre, post.drop(rng.choice(post.index, 3, replace=False))


def as_qualtrics(survey: pd.DataFrame) -> pd.DataFrame:
    """Lay a survey out as Qualtrics exports one: labels for answers, three header rows, and a preview."""
    answers = survey.astype(object).reset_index()
    for name in survey:
        if labels := ITEMS[name].labels:
            answers[name] = [labels[code - 1] for code in survey[name]]
    answers = pd.concat([answers.head(1).assign(human_id="test"), answers], ignore_index=True)
    about = pd.DataFrame(
        {
            "StartDate": "2026-03-01 09:00:00",
            "EndDate": "2026-03-01 09:05:00",
            "Status": "IP Address",
            "Finished": "True",
        },
        answers.index,
    )
    about["ResponseId"], about.loc[0, "Status"] = [f"R_{number:03}" for number in about.index], "Survey Preview"
    codes = [*about, *(f"Q{number}" for number in range(1, answers.shape[1] + 1))]
    questions = [*about, "Participant ID", *(ITEMS[name].title for name in survey)]
    rows = [questions, [f'{{"ImportId":"{code}"}}' for code in codes], *about.join(answers).to_numpy().tolist()]
    return pd.DataFrame(rows, columns=codes)


def make_example(folder: Path) -> None:
    rng = np.random.default_rng(SEED)
    tasks = tomllib.loads(Path(__file__).with_name("example_tasks.toml").read_text(encoding="utf-8"))
    work = {task_id: versions(task, rng) for task_id, task in tasks.items()}
    ease = dict(zip(tasks, rng.normal(0, TASK_SD, len(tasks)), strict=True))
    people = pd.Index([f"sim-p{number + 1:02}" for number in range(PEOPLE)], name="human_id")
    skill = pd.Series(rng.normal(0, HUMAN_SD, PEOPLE), people)
    logs, answer_key = conversations(rng), {}

    def hand_in(session_id: str, task_id: str, quality: float) -> None:
        answer_key[session_id], content = min(work[task_id], key=lambda version: abs(version[0] - quality))
        write_atomic(folder / "sessions" / session_id / "deliverables" / tasks[task_id]["file"], content)

    sessions: list[tuple[str, str, str, str, str, int]] = []
    for number, human_id in enumerate(people):
        for day, task_id in enumerate(rng.choice(list(tasks), rng.choice([3, 4, 5], p=[0.2, 0.3, 0.5]), replace=False)):
            session_id, agent_id, luck = (
                f"sim-s{len(sessions) + 1:03}",
                rng.choice(AGENTS.index),
                rng.normal(0, NOISE_SD),
            )
            hand_in(session_id, task_id, LEVEL + AGENTS.at[agent_id, "skill"] + skill[human_id] + ease[task_id] + luck)
            name, log = logs[int(np.clip(LOGS / 2 + 0.35 * skill[human_id] + rng.normal(0, 3.5), 0, LOGS - 1))]
            write_atomic(folder / "sessions" / session_id / name, log)
            started = f"2026-03-{2 + number % 14 + 2 * day:02} {9 + number % 8:02}:00"
            sessions.append((session_id, human_id, agent_id, task_id, started, round(rng.lognormal(3, 0.4))))
    columns = ["session_id", "human_id", "agent_id", "task_id", "started_at", "duration_min"]
    write_csv(pd.DataFrame(sessions, columns=columns), folder / "sessions.csv")

    solo = [(f"{agent_id}-{task_id}", agent_id, task_id) for agent_id in AGENTS.index for task_id in tasks]
    for session_id, agent_id, task_id in solo:
        hand_in(session_id, task_id, LEVEL + AGENTS.at[agent_id, "alone"] + ease[task_id] + rng.normal(0, NOISE_SD))
    write_csv(pd.DataFrame(solo, columns=["session_id", "agent_id", "task_id"]), folder / "solo.csv")

    for task_id, task in tasks.items():
        write_atomic(folder / "tasks" / task_id / "prompt.md", task["prompt"])
        for name, text in task["references"].items():
            write_atomic(folder / "tasks" / task_id / "references" / name, text)
    listing = pd.DataFrame(tasks).T.rename_axis("task_id")[["occupation", "sector"]].assign(source="simulated")
    write_csv(listing.reset_index(), folder / "tasks.csv")

    years = pd.Series(rng.gamma(1.6, 6, PEOPLE).round(), people, name="experience_years")
    write_csv(years.mask(years.index == "sim-p07").reset_index(), folder / "humans.csv")
    pre, post = surveys(skill, rng)
    write_csv(as_qualtrics(pre), folder / "surveys" / "pre.csv")
    write_csv(post.reset_index(), folder / "surveys" / "post.csv")
    grades = {"session_id": list(answer_key), "grader_id": "sim-answer-key", "score": list(answer_key.values())}
    write_csv(pd.DataFrame(grades), folder / "grades.csv")
    write_csv(AGENTS["sim_benchmark"].reset_index(), folder / "benchmarks.csv")
    truth = pd.concat({"agent": AGENTS["skill"], "human": skill.round(3)}, names=["kind", "id"])
    write_csv(truth.rename("skill").reset_index(), folder / "truth.csv")


if __name__ == "__main__":
    make_example(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[1] / "data" / "example")
