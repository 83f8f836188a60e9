"""The index files of GDPval, APEX and APEX-Agents, as tasks of one shape. Their model answers are never read."""

import json
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from collab_utils._errors import InputError
from collab_utils._files import shown
from collab_utils.study.findings import quoted
from collab_utils.study.sectors import SECTORS
from collab_utils.study.tables import read_table

# APEX names a line of work and no sector. These are the sectors of the firms that usually do that work.
_SECTOR_OF_DOMAIN = {
    "Consulting": "54",
    "Management Consulting": "54",
    "Legal": "54",
    "Law": "54",
    "Finance": "52",
    "Investment Banking": "52",
    "Medicine": "62",
}

Record = dict[str, str]  # a row of an index, without its blank cells


@dataclass(frozen=True)
class Task:
    task_id: str
    prompt: str
    attributes: dict[str, str | None]
    inputs: list[tuple[str, str]]  # a path within the download, and the name to give it in references/
    criteria: list[tuple[str, float]]  # a description, and its points

    @property
    def group(self) -> str:
        return self.attributes.get("occupation") or self.attributes.get("domain") or ""


@dataclass(frozen=True)
class TaskSet:
    title: str
    repository: str
    index: str  # a pattern, within the download
    id_column: str
    prompt_column: str
    task: Callable[[Record, Path], Task]
    terms: str


def read_tasks(task_set: TaskSet, source: Path) -> list[Task]:
    if not (files := sorted(source.glob(task_set.index))):
        raise InputError(
            f"{shown(source)} has no {task_set.index}.\n"
            f"Point --from at your download of huggingface.co/datasets/{task_set.repository}."
        )
    return [task for file in files for task in _tasks_in(file, task_set, source)]


def _tasks_in(file: Path, task_set: TaskSet, source: Path) -> Iterator[Task]:
    table = read_table(file)
    if absent := [name for name in (task_set.id_column, task_set.prompt_column) if name not in table.cells]:
        raise InputError(f"{shown(file)} has no column {absent[0]}.\nUse the file of {task_set.title} unchanged.")
    table.require(task_set.id_column, task_set.prompt_column)
    for row, cells in table.cells.iterrows():
        try:
            yield task_set.task(cells.dropna().to_dict(), source)
        except (ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError) as error:
            problem = f"task {quoted(cells[task_set.id_column])} has a rubric or file list of another form ({error!r})"
            raise table.fault(row, problem, f"Use the file of {task_set.title} unchanged.") from None


def _gdpval(record: Record, _source: Path) -> Task:
    answers = _list(record, "deliverable_files")
    paths = [path for path in _list(record, "reference_files") if path not in answers]
    return Task(
        record["task_id"].strip(),
        record["prompt"],
        {"occupation": record.get("occupation"), "sector": record.get("sector")},
        [(path, PurePosixPath(path).name) for path in paths],
        [_criterion(item["criterion"], item["score"]) for item in _list(record, "rubric_json")],
    )


def _apex(record: Record, _source: Path) -> Task:
    rubric = json.loads(record.get("Rubric JSON", "{}"))
    items = [item for part in (rubric if isinstance(rubric, list) else [rubric]) for item in part.values()]
    paths = [line.strip() for line in record.get("File Attachments", "").splitlines() if line.strip()]
    return Task(
        record["Task ID"].strip(),
        record["Prompt"],
        _domain(record.get("Domain")),
        [(path, PurePosixPath(path).name) for path in paths],
        [_criterion(item["description"], 1) for item in items],  # `weight` is a label: the score is the share met
    )


def _apex_agents(record: Record, source: Path) -> Task:
    task_id, world = record["task_id"].strip(), f"{record['world_id']}.zip"
    inputs = [(f"world_files_zipped/{world}", PurePosixPath(world).name)]
    if record.get("task_input_files") not in (None, "false", "0", "[]", "{}"):
        folder = source / "task_files" / PurePosixPath(task_id).name
        names = [path.relative_to(folder).as_posix() for path in sorted(folder.rglob("*")) if not path.is_dir()]
        # With nothing there, naming the folder itself has it reported as missing.
        inputs += [(f"task_files/{task_id}/{name}", name) for name in names or [""]]
    criteria = [_criterion(item["criteria"], 1) for item in _list(record, "rubric")]
    return Task(task_id, record["prompt"], _domain(record.get("domain")), inputs, criteria)


def _list(record: Record, column: str) -> list[Any]:
    if not isinstance(items := json.loads(record.get(column, "[]")) or [], list):
        raise TypeError(f"{column} is not a list")
    return items


def _criterion(description: str, points: Any) -> tuple[str, float]:
    if not description.strip() or not math.isfinite(value := float(points)):
        raise ValueError("a criterion lacks its text or its points")
    return description.strip(), int(value) if value.is_integer() else value


def _domain(domain: str | None) -> dict[str, str | None]:
    return {"domain": domain, "sector": SECTORS.get(_SECTOR_OF_DOMAIN.get(domain or "", ""))}


TASK_SETS = {
    "gdpval": TaskSet(
        "GDPval",
        "openai/gdpval",
        "data/*.parquet",
        "task_id",
        "prompt",
        _gdpval,
        "Some tasks hold adult or political content.",
    ),
    "apex": TaskSet(
        "APEX",
        "mercor/APEX-v1-extended",
        "data/train.csv",
        "Task ID",
        "Prompt",
        _apex,
        "They allow evaluation only, forbid training, and ask that automated processing have permission.",
    ),
    "apex-agents": TaskSet(
        "APEX-Agents",
        "mercor/apex-agents",
        "tasks_and_rubrics.json",
        "task_id",
        "prompt",
        _apex_agents,
        "They allow evaluation only.",
    ),
}
