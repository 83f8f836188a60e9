"""An export's README: how to run it, what each column means, and what was withheld."""

import shlex
from collections.abc import Mapping
from typing import Any

import pandas as pd

from collab_utils.lifecycle.public_tables import too_exact
from collab_utils.study import Study
from collab_utils.study.config import Item

_COLUMNS = {
    "session_id": "A session or solo run, under a random pseudonym",
    "human_id": "A person, under a random pseudonym",
    "task_id": "A task, under a random pseudonym",
    "grader_id": "Someone who graded work, under a random pseudonym",
    "agent_id": "The agent",
    "score": "The score, on the range in study.toml. Higher is better",
    "order": "The session's place among that person's, from 1. Ties share their mean",
    "user_turns": "How many messages the person sent",
    "sector": "The NAICS sector's code",
    "onet_code": "The O*NET-SOC code of the occupation",
    "judge": "The model that graded",
    "in_panel": "1 if this judge is one of those whose mean is the judges' score, else 0",
    "length": "Characters of text in the work",
    "work": "A random label that identical work on one task shares",
    "category": "The category's place in the task's rubric, from 1",
    "criterion": "The criterion's place in the task's rubric, from 1",
    "points": "The points that the judge gave",
    "max_points": "The points on offer; below 0 for a penalty",
    "kind": "agent or human",
    "id": "The agent, or the person's pseudonym",
    "skill": "The skill that the simulation put in",
    "mu": "The released rating's mean",
    "sigma": "The released rating's SD",
    "conservative": "The released conservative rating",
}
_OTHER_COLUMNS = {
    "judgements.csv": "The judge's total, from 0 to 100",
    "behaviours.csv": "1 if the log shows this behaviour, else 0. Model-labelled",
    "benchmarks.csv": "The agent's result on this benchmark",
}
_GRADING = ("RUBRICS", "SCORES", "PANEL")  # these made the scores, and have nothing left to act on

_TEXT = """\
# A CollabSkill study, exported for publication

Scores, judges' points, behaviour codes and numeric survey answers from a study of people working with AI agents.
People's ratings are research data, and not for decisions about their employment.
{remarks}
## Running it

In a copy of the CollabSkill workbook, with no key and no LLM call:

```
{command}
```

The study ran with {parameters}.

## Data dictionary

An empty cell is a missing value. Several responses from one person to one survey are given as their mean.

| File | Column | Meaning |
| --- | --- | --- |
{dictionary}

## Withheld

- Every id of a person, session, task or grader. The pseudonyms are random, and no key to them was kept.
- Deliverables and their file names, logs, tasks' prompts and reference files.
- The wording of rubrics and prompts, and every LLM reply, the judges' reasons among them.
- Dates, times and durations. The order of each person's sessions is kept.
- Free text, the surveys' own files, and all that their platforms recorded.
- The study's name and credit, the models' addresses, and the rows that were dropped.
{withheld}"""


def readme(
    study: Study,
    tables: Mapping[str, pd.DataFrame],
    items: Mapping[str, Item],
    parameters: Mapping[str, Any],
    defaults: Mapping[str, Any],
    labels: list[str],
) -> str:
    changed = {name: value for name, value in parameters.items() if value != defaults[name] and name not in _GRADING}
    remarks = ["The data are simulated."] * study.config.simulated + labels
    if study.config.lower_is_better:
        remarks.append("Lower scores were better, so each is given as low + high - score.")
    rows = [(file, column, _meaning(file, column, items)) for file, table in tables.items() for column in table]
    return _TEXT.format(
        remarks="".join(f"\n{remark}\n" for remark in remarks),
        command=" ".join(["collab run FOLDER", *(f"--set {shlex.quote(f'{n}={v}')}" for n, v in changed.items())]),
        parameters=", ".join(f"`{name}={value}`" for name, value in parameters.items()),
        dictionary="\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in rows),
        withheld="".join(f"- {line}\n" for line in _withheld(study, tables)),
    )


def _meaning(file: str, column: str, items: Mapping[str, Item]) -> str:
    if column in items and (file.startswith("surveys/") or file == "humans.csv"):
        item = items[column]
        if item.labels:
            return f"{item.title}: " + ", ".join(f"{code} {label}" for code, label in enumerate(item.labels, start=1))
        return f"{item.title}, from {item.range[0]:g} to {item.range[1]:g}" if item.range else f"{item.title}, a number"
    if file in _OTHER_COLUMNS and column not in ("session_id", "agent_id", "judge", "in_panel", "length", "work"):
        return _OTHER_COLUMNS[file]
    return _COLUMNS[column]


def _withheld(study: Study, tables: Mapping[str, pd.DataFrame]) -> list[str]:
    """Count the other columns without naming them, since a header is free text too."""
    lines = []
    for name in ("sessions", "solo", "tasks", "humans", "grades"):
        own = getattr(study, name).dropna(axis="columns", how="all")
        if count := len({*own} - {*tables.get(f"{name}.csv", own.columns[:1])}):
            lines.append(f"Other columns of the table of {name}: {count}.")
    if exact := sorted({item for answers in study.surveys.values() for item in too_exact(study, answers)}):
        lines.append(
            f"Answers to {', '.join(exact)}: large numbers on no stated scale, which could identify someone. "
            "Without them, the surveys' adjusted p-values may differ from the study's."
        )
    return lines
