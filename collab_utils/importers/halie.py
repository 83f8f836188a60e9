"""HALIE (Lee et al., arXiv 2212.09746): crowd workers writing and answering with four language models."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from collab_utils._errors import InputError
from collab_utils._files import shown, write_atomic
from collab_utils.importers.target import new_study
from collab_utils.study.ids import folder_name
from collab_utils.study.tables import Table, read_table, write_csv

CREDIT = (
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
            "score": 100 * sum(events.numbers(grade) for grade in ("apt", "specific", "imageable")) / 3,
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
        }
    )


class _Part(NamedTuple):
    sessions: Callable[[Table], pd.DataFrame]
    items: list[str]
    unscored: str
    grader: str = "third-party mean"


PARTS = {
    "summarization": _Part(_summarization, ["improvement", "edit", "helpfulness"], "not graded"),
    "metaphor": _Part(
        _metaphor, ["fluency", "helpfulness", "ease", "enjoyment", "satisfaction", "ownership", "reuse"], "not graded"
    ),
    "question": _Part(_question, ["fluency", "helpfulness", "ease"], "no model on offer", "answer key"),
}


def import_halie(source: Path, target: Path, part: str = "summarization") -> None:
    """Write one of HALIE's three studies to `target`, from a checkout of its repository."""
    folder, spec = source / "data" / "std" / part, PARTS[part]
    if not (folder / "event_blocks.csv").is_file():
        raise InputError(
            f"{shown(source)} has no data/std/{part}/event_blocks.csv. Point --from at a checkout:\n"
            "git clone https://github.com/stanford-crfm/halie"
        )
    events, survey = read_table(folder / "event_blocks.csv"), read_table(folder / "survey_responses.csv")
    events.require("session_id", "order_id", "worker_id", "model")
    survey.require("worker_id")
    try:
        rows = spec.sessions(events).assign(
            session_id=events.cells["session_id"] + "-" + events.cells["order_id"],  # theirs is a whole sitting
            human_id=events.cells["worker_id"],
            agent_id=events.cells["model"],
            duration_min=events.numbers("elapsed_time"),
        )
    except KeyError as column:
        raise InputError(f"{shown(events.path)} has no column {column}. Use HALIE's file unchanged.") from None
    unscored, rows = rows[rows["score"].isna()], rows.dropna(subset="score")
    answers = pd.DataFrame({item: survey.numbers(item) for item in spec.items})

    items = {item: {"range": [1, 5]} for item in spec.items}
    with new_study(target, name=f"HALIE {part}", credit=CREDIT, items=items) as study:
        write_csv(
            rows[["session_id", "human_id", "agent_id", "task_id", "score", "duration_min"]], study / "sessions.csv"
        )
        excluded = {"file": events.path.name, "row": unscored.index, "id": unscored["session_id"]}
        write_csv(
            pd.DataFrame({**excluded, "reason": spec.unscored, "human_id": unscored["human_id"]}),
            study / "excluded.csv",
        )
        by_person = answers.groupby(survey.cells["worker_id"].rename("human_id")).mean()
        write_csv(by_person.reset_index(), study / "surveys" / "post.csv")
        if "solo_score" in rows:
            solo = rows.assign(
                session_id=rows["session_id"] + "-solo", work=rows["solo_work"], score=rows["solo_score"]
            )
            write_csv(solo[["session_id", "agent_id", "task_id", "score"]], study / "solo.csv")
            rows = pd.concat([rows, solo])
        write_csv(rows.assign(grader_id=spec.grader)[["session_id", "grader_id", "score"]], study / "grades.csv")
        for task_id, prompt in rows.groupby("task_id")["prompt"].first().dropna().items():
            write_atomic(study / "tasks" / folder_name(task_id) / "prompt.md", prompt + "\n")
        for session_id, work in zip(rows["session_id"], rows["work"].fillna(""), strict=True):
            write_atomic(study / "sessions" / folder_name(session_id) / "deliverables" / "answer.txt", work + "\n")
