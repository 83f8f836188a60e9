"""`collab sample`: work for people to grade, blind to who made it and to the judges' scores, and its way back."""

import shutil
from pathlib import Path

import pandas as pd

from collab_utils import documents
from collab_utils._errors import InputError
from collab_utils._files import new_folder, shown, write_atomic
from collab_utils.grading.judging import deliverables, judged_so_far, runs_of, work_id
from collab_utils.grading.llm import LLM
from collab_utils.grading.questions import task_prompt
from collab_utils.grading.rubrics import criteria_table, read_rubrics
from collab_utils.study import Study
from collab_utils.study.ids import fold
from collab_utils.study.tables import read_table, write_csv


def _gradable(study: Study) -> pd.DataFrame:
    """Return the runs that have a prompt and files. An item is named by its content, so no key need be kept."""
    runs = study.with_folders(runs_of(study)).dropna(subset="task_id")
    inputs = (
        (task_prompt(study, t), deliverables(study, s).hashes)
        for s, t in zip(runs["session_id"], runs["task_id"], strict=True)
    )
    return runs.assign(item=[work_id(prompt, files) if prompt and files else None for prompt, files in inputs]).dropna(
        subset="item"
    )


def write_sample(study: Study, target: Path, size: int, seed: int = 0, prefer: str = "generated") -> int:
    """Copy up to `size` distinct pieces of work, evenly over agents and thirds of score, and return how many."""
    runs = _gradable(study).sort_values("session_id").sample(frac=1, random_state=seed).drop_duplicates("item")
    if runs.empty:
        raise InputError("No session has both a task prompt and deliverables, so there is nothing for people to grade.")
    rubrics = read_rubrics(study, prefer=prefer)
    judged = judged_so_far(LLM(study), rubrics).totals.groupby("session_id")["score"].mean()
    third = (runs["session_id"].map(judged).fillna(runs["score"]).rank(pct=True) * 2.999).fillna(-1).astype(int)
    turn = runs.groupby([runs["agent_id"], third]).cumcount()
    chosen = runs.loc[turn.sort_values(kind="stable").index[:size]].sort_values("item")

    with new_folder(target) as draft:
        for item, session_id, task_id in zip(chosen["item"], chosen["session_id"], chosen["task_id"], strict=True):
            write_atomic(draft / item / "task.md", f"{task_prompt(study, task_id)}\n")
            _copy(study.file("tasks", study.task_folder(task_id).name, "references"), draft / item / "references")
            _copy(deliverables(study, session_id).folder, draft / item / "work")
            if task_id in rubrics:
                write_csv(criteria_table({task_id: rubrics[task_id]}), draft / item / "rubric.csv")
        write_csv(chosen[["item"]].assign(score=None), draft / "grades.csv")
        low, high = study.config.score_range
        how = f"Read each folder's task.md and grade its work/. Put a score from {low:g} to {high:g} in grades.csv.\n"
        write_atomic(draft / "README.txt", how)
    return len(chosen)


def _copy(source: Path, target: Path) -> None:
    for path in documents.files_in(source):
        (place := target / path.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, place)


def read_sample(study: Study, source: Path, grader: str) -> int:
    """Add a filled-in sample to the study's grades.csv, changing no row that is there. Returns how many were new."""
    sheet = read_table(source / "grades.csv" if source.is_dir() else source)
    sheet.require("item")
    sheet.unique("item")
    filled = sheet.cells.assign(score=sheet.numbers("score", study.config.score_range)).dropna(subset="score")
    runs = _gradable(study)
    if (unknown := ~filled["item"].isin(runs["item"])).any():
        problem = f"no work in this study is {filled.at[unknown.idxmax(), 'item']}"
        raise sheet.fault(unknown.idxmax(), problem, "Its files have changed, or the sample is another study's.")

    path = study.file("grades.csv")
    old = read_table(path).cells if path.is_file() else pd.DataFrame(columns=["session_id", "grader_id", "score"])
    if len(study.grades) and not {"session_id", "grader_id", "score"} <= set(old if path.is_file() else []):
        raise InputError(f"To add to the study's grades, save them as {shown(path)}: session_id, grader_id, score.")
    done = study.grades.loc[study.grades["grader_id"].map(fold) == fold(grader), "session_id"]
    new = runs[~runs["session_id"].isin(done)].drop(columns="score").merge(filled[["item", "score"]])
    if len(new):
        write_csv(pd.concat([old, new[["session_id", "score"]].assign(grader_id=grader)]), path)
    return new["item"].nunique()
