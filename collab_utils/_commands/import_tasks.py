"""`collab import` of GDPval, APEX or APEX-Agents: add their tasks to a study, and never read their model answers."""

import hashlib
import json
import math
import os
import shutil
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import pandas as pd
import tomli_w

from collab_utils._errors import InputError
from collab_utils._files import as_json, draft_name, is_litter, shown, write_atomic
from collab_utils.study._sheets import IMPORTED_TASKS
from collab_utils.study.config import FORMAT
from collab_utils.study.findings import listed, quoted
from collab_utils.study.ids import fold, folder_name
from collab_utils.study.model import find_folder, inside, visible
from collab_utils.study.sectors import SECTORS
from collab_utils.study.tables import read_table, tables_in, write_csv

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
_DOMAINS_ONLY = "\nThe set names domains only: they stand in for occupations, and the sectors are inferred from them."
Entry = dict[str, str]  # a row of an index, without its blank cells
_ANSWER_FOLDERS = {"deliverable_files", "gold_files"}
_LFS_POINTER = b"version https://git-lfs"


class Task(NamedTuple):
    task_id: str
    prompt: str
    attributes: dict[str, str]
    inputs: list[str]  # paths within the download
    criteria: list[dict[str, Any]]  # as a rubric's file has them


class TaskSet(NamedTuple):
    title: str
    repository: str
    index_files: str  # a pattern, within the download
    columns: list[str]  # the index's headers for a task's id and prompt
    task: Callable[[str, str, Entry, Path], Task]
    remarks: str  # on its terms, and on what it lacks


def import_task_set(kind: str, source: Path, target: Path, per_occupation: int | None = None, seed: int = 0) -> str:
    """Import all tasks, or a seeded pick from each occupation, and return a message for the user."""
    if per_occupation is not None and per_occupation < 1:
        raise InputError(f"{per_occupation} tasks for each occupation is too few. Ask for 1 or more.")
    task_set, source, target = TASK_SETS[kind], source.expanduser().resolve(), target.expanduser().resolve()
    is_empty = not target.exists() or (target.is_dir() and not visible(target))
    if not (is_empty or (target / "study.toml").is_file() or {"sessions", "tasks"} & tables_in(target).keys()):
        raise InputError(f"{shown(target)} is not a study folder, or an empty one. Choose another --to.")
    picked = _pick(read_tasks(task_set, source), per_occupation, seed)
    new = [task for task in picked if not (target / "tasks" / find_folder(target / "tasks", task.task_id)).exists()]
    _check_inputs(new, source)
    if new:
        _add(new, kind, source, target)

    lines = [f"Added {len(new)} of {task_set.title}'s tasks to {shown(target)}."]
    if len(new) < len(picked):
        lines.append(f"Left as they were, since they have a folder there already: {len(picked) - len(new)}.")
    if rubrics := sum(bool(task.criteria) for task in new):
        lines.append(f"Official rubrics for {rubrics} are in rubrics/official. Keep them away from participants.")
    lines.append(
        f"Read the set's terms before you use or share it: huggingface.co/datasets/{task_set.repository}. "
        + task_set.remarks
    )
    return "\n".join(lines)


def _pick(tasks: list[Task], per_occupation: int | None, seed: int) -> list[Task]:
    """Rank by a hash, so that a pick outlasts changes of order and of version, and a larger one holds a smaller."""
    groups = defaultdict(list)
    for task in sorted(tasks, key=lambda task: hashlib.sha256(f"{seed}:{task.task_id}".encode()).digest()):
        groups[task.attributes.get("occupation") or task.attributes.get("domain")].append(task)
    chosen = [task for group in groups.values() for task in group[:per_occupation]]
    return sorted(chosen, key=tasks.index)


def _check_inputs(tasks: list[Task], source: Path) -> None:
    # Hugging Face's cache keeps a download as links from snapshots/<revision>/ into blobs/.
    roots = [source, source.parent.parent / "blobs"] if source.parent.name == "snapshots" else [source]
    missing = []
    for path in dict.fromkeys(path for task in tasks for path in task.inputs):
        if "\0" in path or not any((source / path).resolve().is_relative_to(root) for root in roots):
            raise InputError(f"{shown(source)} names {quoted(path)}, which is outside it. Download it again.")
        if _ANSWER_FOLDERS & set(PurePosixPath(path).parts):
            raise InputError(f"{shown(source)} gives the model answer {quoted(path)} as an input. Download it again.")
        if not _is_downloaded(source / path):
            missing.append(path)
    if missing:
        raise InputError(
            f"{shown(source)} lacks files that the tasks need: {listed(missing)}.\n"
            "Download them too. In a git clone, run: git lfs pull"
        )


def _is_downloaded(file: Path) -> bool:
    try:
        with file.open("rb") as stream:
            return stream.read(len(_LFS_POINTER)) != _LFS_POINTER
    except OSError:
        return False


def _add(tasks: list[Task], kind: str, source: Path, target: Path) -> None:
    """Draft everything and then move it in, task folders last: a second run finishes what a kill interrupted."""
    is_new = not target.exists()
    folders, rubrics = inside(target, "tasks"), inside(target, "rubrics", "official")
    draft = target / draft_name()
    try:
        copies: dict[str, Path] = {}
        for task in tasks:
            _write_task(task, source, draft / folder_name(task.task_id), copies)
        if not visible(target):
            write_atomic(target / "study.toml", tomli_w.dumps({"format": FORMAT}))
        table, numbers = "tasks", count(1)
        while table in tables_in(target):
            table = f"{IMPORTED_TASKS}{next(numbers)}"
        rows = [{"task_id": task.task_id, **task.attributes, "source": kind} for task in tasks]
        write_csv(pd.DataFrame(rows), target / f"{table}.csv")
        folders.mkdir(exist_ok=True)
        for task in tasks:
            name = folder_name(task.task_id)
            if task.criteria and not (path := rubrics / f"{name}.json").exists():
                rubric = {
                    "task_id": task.task_id,
                    "source": kind,
                    "total_points": sum(max(0, criterion["points"]) for criterion in task.criteria),
                    "scoring_categories": [{"name": "Official criteria", "criteria": task.criteria}],
                }
                write_atomic(path, as_json(rubric))
            (draft / name).rename(folders / name)
    except OSError as error:
        raise InputError(f"Could not write to {shown(target)}: {error}.\nMend that, and import again.") from None
    finally:
        shutil.rmtree(draft, ignore_errors=True)
        if is_new:
            with suppress(OSError):  # it goes only if it is empty
                target.rmdir()


def _write_task(task: Task, source: Path, folder: Path, copies: dict[str, Path]) -> None:
    """Write a task's prompt and references. Only the files in its own folder of the download keep their subfolders."""
    write_atomic(folder / "prompt.md", task.prompt.rstrip("\n") + "\n")
    own, taken = f"task_files/{task.task_id}/", set()
    for path in task.inputs:
        name = path.removeprefix(own) if path.startswith(own) else PurePosixPath(path).name
        file = wanted = folder.joinpath("references", *map(folder_name, name.split("/")))
        numbers = count(2)
        while fold(str(file)) in taken:
            file = wanted.with_stem(f"{wanted.stem} ({next(numbers)})")
        taken.add(fold(str(file)))
        file.parent.mkdir(parents=True, exist_ok=True)
        try:
            file.hardlink_to(copies[path])  # many tasks share one world, of hundreds of megabytes
        except (KeyError, OSError):
            copies[path] = shutil.copyfile(source / path, file)


def read_tasks(task_set: TaskSet, source: Path) -> list[Task]:
    if not (files := sorted(source.glob(task_set.index_files))):
        if next(source.rglob("task.toml"), None):
            raise InputError(
                f"{shown(source)} has a Harbor folder for each task, as APEX-Agents 1.1 does. That form is not read.\n"
                f"Download a version of {task_set.title} that has {task_set.index_files}: for APEX-Agents, 1.0."
            )
        raise InputError(
            f"{shown(source)} has no {task_set.index_files}.\n"
            f"Point --from at your download of huggingface.co/datasets/{task_set.repository}."
        )
    tasks: dict[str, Task] = {}
    remedy = f"Use the file of {task_set.title} unchanged."
    for table in map(read_table, files):
        if absent := [name for name in task_set.columns if name not in table.cells]:
            raise InputError(f"{shown(table.path)} has no column {absent[0]}.\n{remedy}")
        table.require(*task_set.columns)
        for row, cells in table.cells.iterrows():
            task_id, prompt = cells[task_set.columns]
            try:
                task = task_set.task(task_id.strip(), prompt, cells.dropna().to_dict(), source)
            except (ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError) as error:
                problem = f"task {quoted(task_id)} has a rubric or file list of another form ({error!r})"
                raise table.fault(row, problem, remedy) from None
            if tasks.setdefault(fold(task_id), task) is not task:
                raise table.fault(row, f"an earlier task has the id {quoted(task_id)} too", remedy)
    return list(tasks.values())


def _gdpval(task_id: str, prompt: str, record: Entry, _source: Path) -> Task:
    attributes = {"occupation": record.get("occupation", ""), "sector": record.get("sector", "")}
    answers = _list(record, "deliverable_files")
    # `fspath` refuses an entry that is not text.
    inputs = [os.fspath(path) for path in _list(record, "reference_files") if path not in answers]
    criteria = [_criterion(item["criterion"], item["score"]) for item in _list(record, "rubric_json")]
    return Task(task_id, prompt, attributes, inputs, criteria)


def _apex(task_id: str, prompt: str, record: Entry, _source: Path) -> Task:
    rubric = json.loads(record.get("Rubric JSON", "{}"))
    parts = rubric if isinstance(rubric, list) else [rubric]
    # An item's `weight` is a label: the score is the share of criteria that are met.
    criteria = [_criterion(item["description"], 1) for part in parts for item in part.values()]
    inputs = [line.strip() for line in record.get("File Attachments", "").splitlines() if line.strip()]
    return Task(task_id, prompt, _domain(record.get("Domain", "")), inputs, criteria)


def _apex_agents(task_id: str, prompt: str, record: Entry, source: Path) -> Task:
    inputs = [f"world_files_zipped/{record['world_id']}.zip"]
    if record.get("task_input_files") not in (None, "false", "0", "[]", "{}"):
        folder = source / "task_files" / PurePosixPath(task_id).name
        files = [path for path in sorted(folder.rglob("*")) if not path.is_dir() and not is_litter(path.name)]
        # With nothing there, naming the folder itself has it reported as missing.
        inputs += [path.relative_to(source).as_posix() for path in files or [folder]]
    criteria = [_criterion(item["criteria"], 1) for item in _list(record, "rubric")]
    return Task(task_id, prompt, _domain(record.get("domain", "")), inputs, criteria)


def _list(record: Entry, column: str) -> list[Any]:
    if not isinstance(items := json.loads(record.get(column, "[]")) or [], list):
        raise TypeError(f"{column} is not a list")
    return items


def _criterion(description: str, points: Any) -> dict[str, Any]:
    if not description.strip() or not math.isfinite(value := float(points)):
        raise ValueError("a criterion lacks its text or its points")
    return {"description": description.strip(), "points": int(value) if value.is_integer() else value}


def _domain(domain: str) -> dict[str, str]:
    return {"domain": domain, "sector": SECTORS.get(_SECTOR_OF_DOMAIN.get(domain, ""), "")}


TASK_SETS = {
    "gdpval": TaskSet(
        "GDPval",
        "openai/gdpval",
        "data/*.parquet",
        ["task_id", "prompt"],
        _gdpval,
        "Some tasks hold adult or political content.",
    ),
    "apex": TaskSet(
        "APEX",
        "mercor/APEX-v1-extended",
        "data/train.csv",
        ["Task ID", "Prompt"],
        _apex,
        "They allow evaluation only, forbid training, and ask that automated processing have permission."
        + _DOMAINS_ONLY,
    ),
    "apex-agents": TaskSet(
        "APEX-Agents",
        "mercor/apex-agents",
        "tasks_and_rubrics.json",
        ["task_id", "prompt"],
        _apex_agents,
        "They allow evaluation only." + _DOMAINS_ONLY,
    ),
}
