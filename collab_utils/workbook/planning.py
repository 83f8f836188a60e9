"""The planner's files: a pilot's variances, a roster or task list, and the assignment sheet."""

import re
from collections.abc import Callable
from concurrent.futures import Executor
from pathlib import Path

import pandas as pd

from collab_utils._errors import InputError
from collab_utils._files import shown, write_atomic
from collab_utils._long_steps import connect
from collab_utils._privacy.git import keep_out_of_git_here
from collab_utils.rating._planning.simulation import names
from collab_utils.study.findings import listed, quoted
from collab_utils.study.ids import fold_all
from collab_utils.study.tables import csv_text, headers, read_table
from collab_utils.study.tables.summaries import summary_rows
from collab_utils.workbook.places import Run, find_study, project_root

_LIST = re.compile(r"(?i)\b(id|name|people|staff|member|engineer|developer|colleague|pupil|task|title)s?\b")


def pilot_variances(study: str, *, by_task: bool = False) -> dict[str, float]:
    """Return the human, task and noise variances that the last run of a study found.

    `by_task` adds agent_by_task, where notebook 09 could test for it.
    """
    run = Run.of(study)
    if not (path := run.out / "tables" / "variation.csv").is_file():
        raise InputError(f"{study} has no calibrated rating yet. Run it first: {run.command()}")
    if by_task and (fuller := path.with_stem("variation_by_task")).is_file():
        path = fuller
    table = read_table(path)
    found = dict(zip(table.cells["source"], table.numbers("variance"), strict=True))
    found.pop("agent", None)
    return {"human": found.pop("person", 0.0), "task": 0.0} | found


def read_list(name: str, column: str, *, or_invent: int = 0) -> pd.DataFrame:
    """Return a table of people or tasks, which is found as a study's sheet is. Given no file, invent so many."""
    if not name:
        return pd.DataFrame({column: names({"human_id": "person", "task_id": "task"}[column], or_invent)})
    path = find_study(name)
    keep_out_of_git_here(path)
    cells = read_table(path).cells
    if column == "human_id":
        cells = cells.drop(summary_rows(cells, {column: cells.columns[0]})[0].index)
        if (first := headers.matching("first name", cells)) and (last := headers.matching("last name", cells)):
            cells["Name"] = cells[first[0]].str.cat(cells[last[0]], sep=" ", na_rep="")
    known = headers.candidates(column, cells) or [name for name in cells if _LIST.search(name)]
    if not known and len(cells.columns) == 1:  # a bare list, whose first line is no header
        cells = pd.DataFrame({column: [cells.columns[0], *cells.iloc[:, 0]]}, dtype="str")
    header = next(iter(known or cells.columns))
    ids = cells[header].dropna().str.strip()
    table = ids[~fold_all(ids).duplicated()].to_frame(column)
    if jobs := headers.candidates("occupation", cells) or headers.matching("role", cells):
        table["occupation"] = cells[jobs[0]]
    print(f"{name}: {len(table):,} under {quoted(header)}, from {listed(table[column], 3)}.")
    return table


def smallest(is_enough: Callable[[float], bool], low: float, high: float) -> float:
    """Return, to within a twentieth, the least value that is enough. `low` is known not to be, and `high` to be."""
    for _ in range(20):
        if high - low <= high / 20:
            break
        middle = (low + high) / 2
        low, high = (low, middle) if is_enough(middle) else (middle, high)
    return high


def write_sheet(sheet: pd.DataFrame, name: str) -> None:
    """Write the assignment sheet as csv, from the project's root. Another sheet of that name is left alone."""
    path, text = project_root() / Path(name).expanduser(), csv_text(sheet)
    if path.exists() and path.read_bytes() != text.encode():
        raise InputError(f"{shown(path)} exists and may hold scores, so it was left alone. Name another SHEET.")
    keep_out_of_git_here(path)
    write_atomic(path, text)
    print(f"The sheet is in {name}.")


def executor(scheduler: str) -> Executor | None:
    """Return the Dask cluster at this address, or None if it is empty."""
    return connect(scheduler) if scheduler else None
