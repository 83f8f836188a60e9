"""Notebook 08's own cells, put to invented trials: does it find a difference by task or by kind of person?"""

import json
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import CodeType
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
from worlds import Size, Study

from collab_utils import load_study

NOTEBOOK = Path(__file__).parents[1] / "notebooks" / "08_did_ai_help.ipynb"


@cache
def cells() -> list[CodeType]:
    """Return the cells that fit, and those that split the fit into kinds, down to the tests."""
    sources = ["".join(cell["source"]) for cell in json.loads(NOTEBOOK.read_bytes())["cells"]]
    is_code = [cell["cell_type"] == "code" for cell in json.loads(NOTEBOOK.read_bytes())["cells"]]

    def place(text: str) -> int:
        return next(i for i, source in enumerate(sources) if text in source)

    wanted = [*range(place("### The answer")), *range(place("## On which tasks"), place('tests["clear"] =') + 1)]
    return [compile(sources[i], NOTEBOOK.name, "exec") for i in wanted if is_code[i]]


def found_in(sessions: pd.DataFrame, rng: np.random.Generator) -> dict[str, float]:
    """Agent 0 is the control. Tasks fall in three sectors, and people have a level and a number of years."""
    people, tasks = (sessions[[column]].drop_duplicates() for column in ("human_id", "task_id"))
    people = people.assign(level=np.where(people["human_id"] % 2, "expert", "beginner"))
    tables = {
        "sessions": sessions.filter(["human_id", "agent_id", "task_id", "score"]),
        "humans": people.assign(experience_years=rng.integers(20, size=len(people))),
        "tasks": tasks.assign(field=(tasks["task_id"] % 3).map("field {}".format)),
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, table in tables.items():
            table.to_csv(Path(folder, f"{name}.csv"), index=False)
        study = load_study(folder, control="0", assigned=True, score_range=(-10_000, 10_000))
    nb = mock.Mock(study=study, parameters={"ALPHA": 0.05, "FEW_TASKS": 10}, load=lambda _: pd.DataFrame())
    names: dict[str, Any] = {}
    with mock.patch("collab_utils.workbook.start", return_value=nb), mock.patch("gc.collect"):
        for cell in cells():
            exec(cell, names)
    clear = names["tests"].groupby("about")["clear"].any()
    return {"By task": clear["tasks"], "By kind of person": clear["people"]}


def trial(
    world: Callable[..., Study], size: Size, rng: np.random.Generator, experts_lose: float = 0
) -> dict[str, float]:
    """With every agent but the control, experts score `experts_lose` less."""
    sessions = world(size, rng).sessions
    sessions["score"] -= experts_lose * (sessions["human_id"] % 2) * (sessions["agent_id"] > 0)
    return found_in(sessions, rng)
