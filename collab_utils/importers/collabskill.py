"""The authors' own release: scores and logs, without the prompts and deliverables that grading would need."""

import json
import os
import tempfile
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path
from typing import Any

import pandas as pd
from tqdm import tqdm

from collab_utils._errors import InputError
from collab_utils._files import shown, write_atomic
from collab_utils._text import decode
from collab_utils.importers.target import new_study
from collab_utils.study.ids import folder_name
from collab_utils.study.tables import write_csv

DATASET = "SALT-NLP/cogym-collabskill-trajectories"
REVISION = "8c10dd89b4b83ec5a2662f76a70f70572b90a6d8"
CREDIT = (
    f"Shao, Wang, Ahuja, Wang, Liu and Yang, CollabSkill, arXiv 2606.09833; huggingface.co/datasets/{DATASET}, "
    "under CC BY 4.0 (creativecommons.org/licenses/by/4.0)."
)


def import_collabskill(source: Path | None, target: Path) -> None:
    """Write the release to `target`, from a folder or else downloaded at the pinned revision."""
    with new_study(target, name="CollabSkill release", credit=CREDIT) as study, tempfile.TemporaryDirectory() as cache:
        source = source or _download(Path(cache))
        places = [source / "leaderboard_data" / "sessions.json", source / "sessions.json", source]
        if not (file := next((place for place in places if place.is_file()), None)):
            raise InputError(f"{shown(source)} has no sessions.json. Point --from at a download of {DATASET}.")
        session_ids = _write_sessions(file, study)
        _write_extras(file.parent, study)
        root = file.parent.parent if file.parent.name == "leaderboard_data" else file.parent
        for name in map(folder_name, session_ids):
            if (log := root / "interaction_logs" / name / "extracted_log.jsonl").is_file():
                write_atomic(study / "sessions" / name / "log.jsonl", log.read_bytes())


def _why_excluded(record: dict[str, Any]) -> str | None:
    """The authors' row filter."""
    if record.get("autograde_status") != "done":
        return "grading not done"
    if record.get("skipped"):
        return "skipped"
    if record.get("autograde_overall_score") is None:
        return "no score"
    if any(record.get(key) in (None, "") for key in ("user_id", "agent_id")):
        return "no person or agent"
    return None


def _write_sessions(file: Path, study: Path) -> list[str]:
    kept, excluded = [], []
    for row, record in enumerate(_records(file), start=1):
        session_id, score = str(record.get("session_id") or row), record.get("autograde_overall_score")
        if reason := _why_excluded(record):
            excluded.append((file.name, row, session_id, reason, str(record.get("user_id") or "")))
        elif isinstance(score, bool) or not isinstance(score, int | float) or not 0 <= score <= 100:
            problem = f"autograde_overall_score is {score!r}, not a number from 0 to 100"
            raise InputError(f"{shown(file)}, record {row}: {problem}.\nDownload the release again.")
        else:
            task_id = None if record.get("task_id") is None else str(record["task_id"])
            kept.append((session_id, str(record["user_id"]), str(record["agent_id"]), task_id, score))
    if not kept:
        raise InputError(f"{shown(file)} has no graded session. Is it the release's sessions.json?")
    write_csv(
        pd.DataFrame(kept, columns=["session_id", "human_id", "agent_id", "task_id", "score"]), study / "sessions.csv"
    )
    write_csv(pd.DataFrame(excluded, columns=["file", "row", "id", "reason", "human_id"]), study / "excluded.csv")
    return [session[0] for session in kept]


def _write_extras(folder: Path, study: Path) -> None:
    if (file := folder / "tasks.json").is_file():
        tasks = [(str(task["task_id"]), task.get("dataset")) for task in _records(file) if "task_id" in task]
        write_csv(pd.DataFrame(tasks, columns=["task_id", "source"]), study / "tasks.csv")
    if (file := folder / "participants.json").is_file():
        # The names and scales of these fields are undocumented, so they stay attributes and enter no test.
        people = [
            {"human_id": str(person["user_id"])}
            | {f"demographics.{key}": value for key, value in (person.get("demographics") or {}).items()}
            for person in _records(file)
            if person.get("user_id") not in (None, "")
        ]
        write_csv(pd.DataFrame(people or {"human_id": []}), study / "humans.csv")
    if (file := folder / "ratings.json").is_file():
        ratings = [
            (kind, str(rating.get("entity_id")), *map(rating.get, ("mu", "sigma", "conservative")))
            for kind in ("agent", "human")
            for rating in _records(file, f"{kind}s")
        ]
        columns = ["kind", "id", "mu", "sigma", "conservative"]
        write_csv(pd.DataFrame(ratings, columns=columns), study / "released_ratings.csv")


def _records(file: Path, key: str | None = None) -> list[dict[str, Any]]:
    try:
        records = json.loads(decode(file.read_bytes()))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{shown(file)} is not valid JSON: {error}.\nDownload it again.") from None
    if key:
        records = records.get(key) if isinstance(records, dict) else None
    if not isinstance(records, list) or not all(isinstance(record, dict) for record in records):
        raise InputError(f"{shown(file)} does not hold a list of {key or 'records'}.\nDownload it again.")
    return records


def _download(folder: Path) -> Path:
    for name in ("sessions", "tasks", "participants", "ratings"):
        _fetch(f"leaderboard_data/{name}.json", folder, required=name == "sessions")
    records = _records(folder / "leaderboard_data" / "sessions.json")
    for record in tqdm(records, desc="Downloading logs", disable=None):
        _fetch(f"interaction_logs/{folder_name(str(record.get('session_id')))}/extracted_log.jsonl", folder)
    return folder


def _fetch(name: str, folder: Path, required: bool = False) -> None:
    hub = os.environ.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/")
    url = f"{hub}/datasets/{DATASET}/resolve/{REVISION}/{urllib.parse.quote(name)}"
    try:
        with urllib.request.urlopen(url, timeout=60) as response:
            write_atomic(folder / name, response.read())
    except OSError as error:
        if required or not (isinstance(error, urllib.error.HTTPError) and error.code == 404):
            raise InputError(
                f"Could not download {url}: {error}.\nTry again, or name a folder that holds the release with --from."
            ) from None
