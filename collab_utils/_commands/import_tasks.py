"""`collab import` of GDPval, APEX or APEX-Agents: add their tasks to a study, and never read their model answers."""

import hashlib
import json
import math
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path, PurePosixPath
from typing import Any

import pandas as pd
import tomli_w

from collab_utils._errors import InputError, did_you_mean
from collab_utils._files import as_json, draft_name, is_litter, shown, write_atomic
from collab_utils.study._sheets import IMPORTED_TASKS
from collab_utils.study.config import FORMAT
from collab_utils.study.findings import listed, quoted
from collab_utils.study.ids import fold, folder_name
from collab_utils.study.model import find_folder, inside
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
Entry = dict[str, str]  # a row of an index, without its blank cells
_ANSWER_FOLDERS = {"deliverable_files", "gold_files"}
_LFS_POINTER = b"version https://git-lfs"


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
    task: Callable[[Entry, Path], Task]
    terms: str


def import_task_set(kind: str, source: Path, target: Path, per_occupation: int | None = None, seed: int = 0) -> str:
    """Import all tasks, or a seeded pick from each occupation, and return a message for the user."""
    if kind not in TASK_SETS:
        raise InputError(f"There is no task set {kind}.{did_you_mean(kind, TASK_SETS)} Use {', '.join(TASK_SETS)}.")
    if per_occupation is not None and per_occupation < 1:
        raise InputError(f"{per_occupation} tasks for each occupation is too few. Ask for 1 or more.")
    task_set, source, target = TASK_SETS[kind], Path(source).expanduser().resolve(), Path(target).expanduser().resolve()
    _check_target(target)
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
    if any("domain" in task.attributes for task in new):
        lines.append(
            "The set names domains only: they stand in for occupations, and the sectors are inferred from them."
        )
    lines.append(
        f"Read the set's terms before you use or share it: huggingface.co/datasets/{task_set.repository}. "
        + task_set.terms
    )
    return "\n".join(lines)


def _check_target(target: Path) -> None:
    if target.is_file():
        raise InputError(f"{shown(target)} is a file, and tasks need a study folder. Choose another --to.")
    occupied = target.is_dir() and any(not entry.name.startswith(".") for entry in target.iterdir())
    if occupied and not ((target / "study.toml").is_file() or {"sessions", "tasks"} & tables_in(target).keys()):
        raise InputError(f"{shown(target)} holds other files and is not a study. Choose another --to.")


def _pick(tasks: list[Task], per_occupation: int | None, seed: int) -> list[Task]:
    """Rank by a hash, so that a pick outlasts changes of order and of version, and a larger one holds a smaller."""
    groups: dict[str, list[Task]] = defaultdict(list)
    seen = set()
    for task in sorted(tasks, key=lambda task: hashlib.sha256(f"{seed}:{task.task_id}".encode()).digest()):
        if fold(task.task_id) in seen:
            raise InputError(f"The download has two tasks with the id {quoted(task.task_id)}. Download it again.")
        seen.add(fold(task.task_id))
        groups[task.group].append(task)
    chosen = {task.task_id for group in groups.values() for task in group[:per_occupation]}
    return [task for task in tasks if task.task_id in chosen]


def _check_inputs(tasks: list[Task], source: Path) -> None:
    # Hugging Face's cache keeps a download as links from snapshots/<revision>/ into blobs/.
    roots = [source, source.parent.parent / "blobs"] if source.parent.name == "snapshots" else [source]
    missing = []
    for path in dict.fromkeys(path for task in tasks for path, _ in task.inputs):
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
        if not any(entry for entry in target.iterdir() if not entry.name.startswith(".")):
            write_atomic(target / "study.toml", tomli_w.dumps({"format": FORMAT}))
        rows = [{"task_id": task.task_id, **task.attributes, "source": kind} for task in tasks]
        write_csv(pd.DataFrame(rows), target / f"{_free_table(target)}.csv")
        folders.mkdir(exist_ok=True)
        for task in tasks:
            name = folder_name(task.task_id)
            if task.criteria and not (rubrics / f"{name}.json").exists():
                write_atomic(rubrics / f"{name}.json", as_json(_rubric(task, kind)))
            (draft / name).rename(folders / name)
    except OSError as error:
        raise InputError(f"Could not write to {shown(target)}: {error}.\nMend that, and import again.") from None
    finally:
        shutil.rmtree(draft, ignore_errors=True)
        if is_new and target.is_dir() and not any(target.iterdir()):
            target.rmdir()


def _free_table(target: Path) -> str:
    taken = tables_in(target)
    return next(stem for n in count() if (stem := f"{IMPORTED_TASKS}{n}" if n else "tasks") not in taken)


def _write_task(task: Task, source: Path, folder: Path, copies: dict[str, Path]) -> None:
    write_atomic(folder / "prompt.md", task.prompt.rstrip("\n") + "\n")
    taken: set[str] = set()
    for path, name in task.inputs:
        wanted = PurePosixPath(*map(folder_name, PurePosixPath(name).parts))
        numbered = (wanted.with_stem(f"{wanted.stem} ({n})") if n > 1 else wanted for n in count(1))
        free = next(option for option in numbered if fold(str(option)) not in taken)
        taken.add(fold(str(free)))
        file = folder / "references" / free
        file.parent.mkdir(parents=True, exist_ok=True)
        try:
            file.hardlink_to(copies[path])  # many tasks share one world, of hundreds of megabytes
        except (KeyError, OSError):
            copies[path] = shutil.copyfile(source / path, file)


def _rubric(task: Task, kind: str) -> dict[str, Any]:
    criteria = [{"description": description, "points": points} for description, points in task.criteria]
    return {
        "task_id": task.task_id,
        "source": kind,
        "total_points": sum(points for _, points in task.criteria if points > 0),
        "scoring_categories": [{"name": "Official criteria", "criteria": criteria}],
    }


def read_tasks(task_set: TaskSet, source: Path) -> list[Task]:
    if not (files := sorted(source.glob(task_set.index))):
        if next(source.rglob("task.toml"), None):
            raise InputError(
                f"{shown(source)} has a Harbor folder for each task, as APEX-Agents 1.1 does. That form is not read.\n"
                f"Download a version of {task_set.title} that has {task_set.index}: for APEX-Agents, 1.0."
            )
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


def _gdpval(record: Entry, _source: Path) -> Task:
    answers = _list(record, "deliverable_files")
    paths = [path for path in _list(record, "reference_files") if path not in answers]
    return Task(
        record["task_id"].strip(),
        record["prompt"],
        {"occupation": record.get("occupation"), "sector": record.get("sector")},
        [(path, PurePosixPath(path).name) for path in paths],
        [_criterion(item["criterion"], item["score"]) for item in _list(record, "rubric_json")],
    )


def _apex(record: Entry, _source: Path) -> Task:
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


def _apex_agents(record: Entry, source: Path) -> Task:
    task_id, world = record["task_id"].strip(), f"{record['world_id']}.zip"
    inputs = [(f"world_files_zipped/{world}", PurePosixPath(world).name)]
    if record.get("task_input_files") not in (None, "false", "0", "[]", "{}"):
        folder = source / "task_files" / PurePosixPath(task_id).name
        files = (path for path in sorted(folder.rglob("*")) if not path.is_dir() and not is_litter(path.name))
        names = [path.relative_to(folder).as_posix() for path in files]
        # With nothing there, naming the folder itself has it reported as missing.
        inputs += [(f"task_files/{task_id}/{name}", name) for name in names or [""]]
    criteria = [_criterion(item["criteria"], 1) for item in _list(record, "rubric")]
    return Task(task_id, record["prompt"], _domain(record.get("domain")), inputs, criteria)


def _list(record: Entry, column: str) -> list[Any]:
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
