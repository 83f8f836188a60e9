"""`collab import` of a public study: the CollabSkill authors' release, or HALIE."""

import json
import os
import tempfile
import urllib.parse
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
import tomli_w
from tqdm import tqdm

from collab_utils._errors import InputError
from collab_utils._files import new_folder, shown, write_atomic
from collab_utils._text import decode
from collab_utils.study import load_study
from collab_utils.study.config import FORMAT
from collab_utils.study.ids import folder_name
from collab_utils.study.model import SESSIONS
from collab_utils.study.tables import read_table, write_csv
from collab_utils.study.tables.cells import Table


@contextmanager
def new_study(target: Path, **settings: Any) -> Iterator[Path]:
    """Yield a draft folder that has `settings` as its study.toml, and move it to `target` if it reads as a study."""
    with new_folder(target) as draft:
        write_atomic(draft / "study.toml", tomli_w.dumps({"format": FORMAT, **settings}))
        yield draft
        load_study(draft)


def _write_sessions(rows: pd.DataFrame, file: Path, study: Path) -> pd.DataFrame:
    """List the rows of a file that have a `reason` as excluded. Write the others as the sessions, and return them."""
    if (sessions := rows[rows["reason"] == ""]).empty:
        raise InputError(f"{shown(file)} has no graded session. Use the authors' file unchanged.")
    write_csv(sessions.filter([*SESSIONS, "duration_min"]).astype({"score": float}), study / "sessions.csv")
    excluded = rows.drop(sessions.index).rename(columns={"session_id": "id"}).assign(file=file.name)
    write_csv(excluded[["file", "row", "id", "reason", "human_id"]], study / "excluded.csv")
    return sessions


DATASET = "SALT-NLP/cogym-collabskill-trajectories"
REVISION = "8c10dd89b4b83ec5a2662f76a70f70572b90a6d8"
_RELEASE_CREDIT = (
    f"Shao, Wang, Ahuja, Wang, Liu and Yang, CollabSkill, arXiv 2606.09833; huggingface.co/datasets/{DATASET}, "
    "under CC BY 4.0 (creativecommons.org/licenses/by/4.0)."
)


def import_collabskill(source: Path | None, target: Path) -> None:
    """Write the release to `target`, from a folder or else downloaded at the pinned revision.

    It has scores and logs, without the prompts and deliverables that grading would need.
    """
    with (
        new_study(target, name="CollabSkill release", credit=_RELEASE_CREDIT, assigned=True) as study,
        tempfile.TemporaryDirectory() as cache,
    ):
        source = source or _download(Path(cache))
        places = [source / "leaderboard_data/sessions.json", source / "sessions.json", source]
        if not (file := next(filter(Path.is_file, places), None)):
            raise InputError(f"{shown(source)} has no sessions.json. Point --from at a download of {DATASET}.")
        sessions = _write_sessions(_release_rows(file), file, study)
        _write_extras(file.parent, study)
        root = file.parent.parent if file.parent.name == "leaderboard_data" else file.parent
        for name in map(folder_name, sessions["session_id"]):
            if (log := root / "interaction_logs" / name / "extracted_log.jsonl").is_file():
                write_atomic(study / "sessions" / name / "log.jsonl", log.read_bytes())


def _why_excluded(record: dict[str, Any]) -> str:
    """The authors' row filter."""
    if record.get("autograde_status") != "done":
        return "grading not done"
    if record.get("skipped"):
        return "skipped"
    if record.get("autograde_overall_score") is None:
        return "no score"
    if record.get("user_id") in (None, "") or record.get("agent_id") in (None, ""):
        return "no person or agent"
    return ""


def _release_rows(file: Path) -> pd.DataFrame:
    rows = []
    for row, record in enumerate(_records(file), start=1):
        reason, score = _why_excluded(record), record.get("autograde_overall_score", "")
        if not reason and not (type(score) in (int, float) and 0 <= score <= 100):
            problem = f"autograde_overall_score is {score!r}, not a number from 0 to 100"
            raise InputError(f"{shown(file)}, record {row}: {problem}.\nDownload the release again.")
        ids = map(record.get, ("user_id", "agent_id", "task_id"))
        rows.append((record.get("session_id") or row, *ids, score, row, reason))
    return pd.DataFrame(rows, columns=[*SESSIONS, "row", "reason"], dtype=object).astype("str")


def _write_extras(folder: Path, study: Path) -> None:
    if (file := folder / "tasks.json").is_file():
        tasks = pd.DataFrame(_records(file), columns=["task_id", "dataset"], dtype=object).dropna(subset="task_id")
        write_csv(tasks.rename(columns={"dataset": "source"}), study / "tasks.csv")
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
            rating | {"kind": kind, "id": str(rating.get("entity_id"))}
            for kind in ("agent", "human")
            for rating in _records(file, f"{kind}s")
        ]
        columns = ["kind", "id", "mu", "sigma", "conservative"]
        write_csv(pd.DataFrame(ratings, columns=columns), study / "released_ratings.csv")


def _records(file: Path, key: str = "") -> list[dict[str, Any]]:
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
    rows = _release_rows(folder / "leaderboard_data/sessions.json")
    for session_id in tqdm(rows["session_id"], desc="Downloading logs", disable=None):
        _fetch(f"interaction_logs/{folder_name(session_id)}/extracted_log.jsonl", folder)
    return folder


def _fetch(name: str, folder: Path, required: bool = False) -> None:
    hub = os.environ.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/")
    url = f"{hub}/datasets/{DATASET}/resolve/{REVISION}/{urllib.parse.quote(name)}"
    try:
        with urllib.request.urlopen(url, timeout=60) as response:
            write_atomic(folder / name, response.read())
    except OSError as error:
        if required or getattr(error, "code", None) != 404:
            raise InputError(
                f"Could not download {url}: {error}.\nTry again, or name a folder that holds the release with --from."
            ) from None


_HALIE_CREDIT = (
    "HALIE: Lee et al., Evaluating Human-Language Model Interaction, arXiv 2212.09746 (Apache-2.0). "
    "Crowd workers did the tasks and graded the results. The 0-100 score is this workbook's composite."
)
_METAPHORS = {
    "progress": "Progress is a dance.",
    "idea": "Ideas are plants.",
    "life": "Life is a game.",
    "theory": "Theories are buildings.",
}


def _summarization(events: Table) -> pd.DataFrame:
    def composite(version: str) -> pd.Series:
        consistency, relevance, coherency = (
            events.numbers(f"{version}_{grade}_third_party") for grade in ("consistency", "relevance", "coherency")
        )
        return 100 * (consistency + (relevance - 1) / 4 + (coherency - 1) / 4) / 3

    rows = events.cells
    instruction = (
        "Summarize the news passage below in a sentence or two. Say only what follows from the passage, "
        "keep to its important content, and make the summary well organised.\n\n"
    )
    return pd.DataFrame(
        {
            "task_id": rows["prompt"] + "-" + rows["order_id"],  # `prompt` numbers a batch of ten passages
            "prompt": instruction + rows["document"],
            "work": rows["edited_summary"],
            "score": composite("edited"),
            "solo_work": rows["original_summary"],
            "solo_score": composite("original"),
            "grader_id": "third-party mean",
            "if_unscored": "not graded",
        }
    )


def _metaphor(events: Table) -> pd.DataFrame:
    rows = events.cells
    return pd.DataFrame(
        {
            "task_id": rows["prompt"],
            "prompt": "Write an apt, specific and vivid sentence on this metaphor: " + rows["prompt"].map(_METAPHORS),
            "work": rows["final_sentence"],
            # Not the `overall` column, which is blank for the worst sentences.
            "score": 100 * sum(map(events.numbers, ("apt", "specific", "imageable"))) / 3,
            "grader_id": "third-party mean",
            "if_unscored": "not graded",
        }
    )


def _question(events: Table) -> pd.DataFrame:
    rows = events.cells
    choices = [f"{letter}) " + rows[f"choice_{letter}"].fillna("") for letter in "abcd"]
    return pd.DataFrame(
        {
            "task_id": rows["question_id"],
            "prompt": "Answer with one letter.\n\n" + rows["question_text"].str.cat(choices, sep="\n"),
            "work": rows["user_answer"],
            # The other rows name a model too, but none was on offer in them.
            "score": 100 * events.numbers("user_correct").where(rows["question_type"] == "lm"),
            "grader_id": "answer key",
            "if_unscored": "no model on offer",
        }
    )


_HALIE_PARTS = {  # what makes each one's sessions, and its survey's items
    "summarization": (_summarization, ["improvement", "edit", "helpfulness"]),
    "metaphor": (_metaphor, ["fluency", "helpfulness", "ease", "enjoyment", "satisfaction", "ownership", "reuse"]),
    "question": (_question, ["fluency", "helpfulness", "ease"]),
}


def import_halie(source: Path, target: Path, part: str = "summarization") -> None:
    """Write one of HALIE's three studies to `target`, from a checkout of its repository."""
    folder = source / "data/std" / part
    sessions_of, items = _HALIE_PARTS[part]
    if not (folder / "event_blocks.csv").is_file():
        raise InputError(
            f"{shown(source)} has no data/std/{part}/event_blocks.csv. Point --from at a checkout:\n"
            "git clone https://github.com/stanford-crfm/halie"
        )
    events, survey = read_table(folder / "event_blocks.csv"), read_table(folder / "survey_responses.csv")
    events.require("session_id", "order_id", "worker_id", "model")
    survey.require("worker_id")
    try:
        rows = sessions_of(events).assign(
            session_id=events.cells["session_id"] + "-" + events.cells["order_id"],  # theirs is a whole sitting
            human_id=events.cells["worker_id"],
            agent_id=events.cells["model"],
            duration_min=events.numbers("elapsed_time"),
            row=events.cells.index,
        )
    except KeyError as column:
        raise InputError(f"{shown(events.path)} has no column {column}. Use HALIE's file unchanged.") from None
    rows["reason"] = rows["if_unscored"].where(rows["score"].isna(), "")
    answers = pd.concat(map(survey.numbers, items), axis="columns")

    scales = {item: {"range": [1, 5]} for item in items}
    with new_study(target, name=f"HALIE {part}", credit=_HALIE_CREDIT, items=scales) as study:
        rows = _write_sessions(rows, events.path, study)
        by_person = answers.groupby(survey.cells["worker_id"].rename("human_id")).mean()
        write_csv(by_person.reset_index(), study / "surveys/post.csv")
        if "solo_score" in rows:
            solo = rows.assign(
                session_id=rows["session_id"] + "-solo", work=rows["solo_work"], score=rows["solo_score"]
            )
            write_csv(solo[["session_id", "agent_id", "task_id", "score"]], study / "solo.csv")
            rows = pd.concat([rows, solo])
        write_csv(rows[["session_id", "grader_id", "score"]], study / "grades.csv")
        for task_id, prompt in rows.groupby("task_id")["prompt"].first().dropna().items():
            write_atomic(study / "tasks" / folder_name(task_id) / "prompt.md", prompt + "\n")
        for session_id, work in rows[["session_id", "work"]].fillna("").to_numpy():
            write_atomic(study / "sessions" / folder_name(session_id) / "deliverables/answer.txt", work + "\n")
