"""`collab sample`: work for people to grade, blind to who made it and to the judges' scores, and its way back."""

import functools
import json
import re
import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from collab_utils import documents
from collab_utils._errors import InputError
from collab_utils._files import digest, new_folder, shown, write_atomic
from collab_utils.grading.judging import deliverables, judged_so_far, runs_of, work_id
from collab_utils.grading.llm import LLM
from collab_utils.grading.questions import task_prompt
from collab_utils.grading.rubrics import criteria_table, read_rubrics
from collab_utils.study import Study
from collab_utils.study._sheets.attributes import CHANCES, overall_chances
from collab_utils.study._sheets.measures import read_measure
from collab_utils.study.ids import fold
from collab_utils.study.tables import read_table, write_csv
from collab_utils.study.tables.cells import Table

RECORD = "chances.json"
# A sample's name gives its rubrics, size, seed and fingerprint.
_NAME = re.compile(r"(generated|official)-([1-9]\d{0,8})-(\d{1,40})-[0-9a-f]{10}")


def _gradable(study: Study, was_named: Callable[[str, str], bool] = lambda session_id, item: False) -> pd.DataFrame:
    """Return the runs that have a prompt and files. An item is named by its content, so no key need be kept.

    An earlier release may have hashed the files otherwise. An item keeps the name that it `was_named` in a sample.
    """

    def item(session_id: str, task_id: str) -> str | None:
        prompt, files = task_prompt(study, task_id), deliverables(study, session_id)
        if not (prompt and files.hashes):
            return None
        names = [work_id(prompt, form) for form in files.forms()]
        return next((name for name in names if was_named(session_id, name)), names[0])

    runs = study.with_folders(runs_of(study)).dropna(subset="task_id")
    return runs.assign(item=list(map(item, runs["session_id"], runs["task_id"]))).dropna(subset="item")


def _stratified(study: Study, runs: pd.DataFrame, prefer: str) -> pd.DataFrame:
    """Return a row for each distinct piece of work, with its stratum: an agent, and a third of the scores."""
    pieces = runs.sort_values("session_id").drop_duplicates("item").sort_values("item", ignore_index=True)
    judged = judged_so_far(LLM(study), read_rubrics(study, prefer=prefer)).totals.groupby("session_id")["score"].mean()
    third = (pieces["session_id"].map(judged).fillna(pieces["score"]).rank(pct=True) * 2.999).fillna(-1).astype(int)
    return pieces.assign(stratum=pieces.groupby([pieces["agent_id"], third]).ngroup())


def draw(pieces: pd.DataFrame, size: int, seed: int, prefer: str) -> tuple[str, pd.DataFrame]:
    """Return the sample's name, and the pieces with each one's `chance` and whether it is `drawn`.

    The strata take turns, in a random order. All that describes the draw goes into its random numbers, so two samples
    are the same or else independent, even with one seed.
    """
    size, strata = min(size, len(pieces)), pieces["stratum"]
    fingerprint = digest([size, seed, pieces["item"].tolist(), strata.tolist()])[:10]
    random = np.random.default_rng(int(fingerprint, 16))
    turn = strata.sample(frac=1, random_state=random).groupby(strata).cumcount().sort_index()
    order = np.lexsort((random.permutation(strata.max() + 1)[strata], turn))
    last = turn[order[size - 1]]
    turns = last + (size - (turn < last).sum()) / (turn == last).sum()  # the last round is cut short
    chance = (turns / strata.map(strata.value_counts())).clip(upper=1)
    return f"{prefer}-{size}-{seed}-{fingerprint}", pieces.assign(chance=chance, drawn=pieces.index.isin(order[:size]))


def _label(name: str, session_id: str, item: str) -> str:
    """A chance hints at the agent and score, so its label can be worked out only with the study at hand."""
    return digest([name, fold(session_id), item])[:16]


def _labels(name: str, runs: pd.DataFrame) -> pd.Series:
    return runs["session_id"].combine(runs["item"], functools.partial(_label, name))


def _record_beside(sheet: Table) -> tuple[str, pd.Series]:
    """Return the name of the draw in the sheet's folder, if the sheet is of that draw, and its chances by `_label`."""
    try:
        record = json.loads((sheet.path.parent / RECORD).read_bytes())
        name = str(record["sample"]) if sheet.cells["item"].isin(record["items"]).all() else ""
        return name, pd.Series(record["chances"], dtype=float)
    except (OSError, ValueError, KeyError, TypeError):
        return "", pd.Series(dtype=float)


def write_sample(study: Study, target: Path, size: int, seed: int = 0, prefer: str = "generated") -> int:
    """Copy up to `size` distinct pieces of work, evenly over agents and thirds of score, and return how many."""
    if (runs := _gradable(study)).empty:
        raise InputError("No session has both a task prompt and deliverables, so there is nothing for people to grade.")
    rubrics = read_rubrics(study, prefer=prefer)
    name, pieces = draw(_stratified(study, runs, prefer), size, seed, prefer)
    chosen = pieces[pieces["drawn"]]
    chances = runs["item"].map(pieces.set_index("item")["chance"]).set_axis(_labels(name, runs)).sort_index()

    with new_folder(target) as draft:
        for item, session_id, task_id in chosen[["item", "session_id", "task_id"]].to_numpy():
            write_atomic(draft / item / "task.md", f"{task_prompt(study, task_id)}\n")
            _copy(study.file("tasks", study.task_folder(task_id).name, "references"), draft / item / "references")
            _copy(deliverables(study, session_id).folder, draft / item / "work")
            if task_id in rubrics:
                write_csv(criteria_table({task_id: rubrics[task_id]}), draft / item / "rubric.csv")
        write_csv(chosen[["item"]].assign(score=None, sample=name), draft / "grades.csv")
        write_atomic(draft / RECORD, json.dumps({"sample": name, "items": [*chosen["item"]], "chances": dict(chances)}))
        ends = study.outcomes["score"].score_range
        scale = "from {:g} to {:g}".format(*ends) if ends else f"in {study.config.unit or 'the unit of the study'}"
        how = f"Read each folder's task.md and grade its work/. Put a score {scale} in grades.csv.\n"
        write_atomic(draft / "README.txt", how)
    return len(chosen)


def _copy(source: Path, target: Path) -> None:
    for path in documents.files_in(source):
        (place := target / path.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, place)


def read_sample(study: Study, source: Path, grader: str) -> int:
    """Add a filled-in sample to the study's grades.csv, changing no score there. Returns how many were new."""
    sheet = read_table(source / "grades.csv" if source.is_dir() else source)
    sheet.require("item")
    sheet.unique("item")
    measure = study.outcomes["score"].model_copy(update={"score_labels": []})  # graders give numbers
    filled = sheet.cells.assign(score=read_measure(sheet, "score", measure, "", "%")).dropna(subset="score")
    handed_out = set(sheet.cells["item"])
    name, by_label = _record_beside(sheet)
    runs = _gradable(study, lambda id, item: item in handed_out or _label(name, id, item) in by_label)
    remedy = "Its files have changed, or the sample is another study's."
    sheet.refuse_cells(filled["item"], ~filled["item"].isin(runs["item"]), "is no work in this study", remedy)

    path, columns = study.file("grades.csv"), ["session_id", "grader_id", "score"]
    old = read_table(path).cells if path.is_file() else pd.DataFrame()
    if len(study.grades) and set(columns).difference(old):
        raise InputError(f"To add to the study's grades, save them as {shown(path)}: session_id, grader_id, score.")
    done = study.grades.loc[study.grades["grader_id"].map(fold) == fold(grader), "session_id"]
    new = runs[~runs["session_id"].isin(done)].drop(columns="score").merge(filled[["item", "score"]])
    grades = pd.concat([old, new.assign(grader_id=grader)[columns]], ignore_index=True)
    if len(filled) and len(pool := _pool_behind(study, sheet, runs)):
        write_csv(_with_chances(study, grades, pool, filled["item"], grader), path)
    elif len(new):
        write_csv(grades, path)
    return new["item"].nunique()


def _pool_behind(study: Study, sheet: Table, runs: pd.DataFrame) -> pd.DataFrame:
    """Return the runs that a sheet's `sample` was drawn from, each with its `chance`: none, if it names no sample.

    The chances come from the sample's folder, or from the study if it has had this sample, or by drawing it again.
    """
    beside, by_label = _record_beside(sheet)
    names = sheet.cells.get("sample", pd.Series(dtype="str")).str.strip()
    names = names[names.str.fullmatch(_NAME.pattern)]
    name = next(iter(names), beside)
    sheet.refuse_cells(names, names.ne(name), f"is not {name}, as above", "Read each sample from a sheet of its own.")
    if not (parts := _NAME.fullmatch(name)):
        return pd.DataFrame()

    record = _recorded_draws(study)
    stored = record.numbers("chance")[record.cells["sample"].eq(name)].groupby(record.cells["session_id"]).first()
    chances = _labels(name, runs).map(by_label).fillna(runs["session_id"].map(stored)).groupby(runs["item"]).first()
    if chances.isna().all():
        prefer, size, seed = parts.groups()
        again, pieces = draw(_stratified(study, runs, prefer), int(size), int(seed), prefer)
        if again != name:
            raise InputError(
                f"The study has changed since {shown(sheet.path)} was drawn, and its {RECORD} is not beside it.\n"
                "Put the sheet back in the sample's folder. If that is gone, delete the sheet's column sample: "
                "its grades then check the judges, but cannot correct them."
            )
        chances = pieces.set_index("item")["chance"]
    return runs.assign(sample=name, chance=runs["item"].map(chances)).dropna(subset="chance")


def _recorded_draws(study: Study) -> Table:
    columns = ["sample", "session_id", "chance", "share_graded"]
    table = read_table(path) if (path := study.file(f"{CHANCES}.csv")).is_file() else Table(path, pd.DataFrame())
    return table.holding(table.cells.reindex(columns=columns).astype("str"))


def _with_chances(
    study: Study, grades: pd.DataFrame, pool: pd.DataFrame, items: pd.Series, grader: str
) -> pd.DataFrame:
    """Record a draw in the study, and return the grades with `drawn_with` up to date for every sample so far."""
    name = pool["sample"].iloc[0]
    grades = grades.assign(drawn_with=grades.get("drawn_with"), drawn_in=grades.get("drawn_in")).astype(object)
    ids = grades["session_id"].map(fold)
    item = ids.map(pool["item"].set_axis(pool["session_id"].map(fold)))
    by_this_grader = grades["grader_id"].map(fold).eq(fold(grader)) & item.isin(items)
    drawn_in = grades["drawn_in"].mask(by_this_grader & grades["drawn_in"].isna(), name)

    record = _recorded_draws(study)
    same = record.cells["sample"].eq(name)
    graded = len({*items, *item[drawn_in.eq(name)].dropna()}) / int(name.split("-")[1])
    share = min(1, max([graded, *record.numbers("share_graded")[same].dropna()]))
    rows = pool[["session_id", "sample", "chance"]].assign(share_graded=share)
    write_csv(pd.concat([record.cells[~same], rows.round(12)]), record.path)

    overall = ids.map(overall_chances(_recorded_draws(study)).rename(index=fold).round(12))
    drawn_with = grades["drawn_with"].mask(drawn_in.notna() & overall.notna(), overall)
    return grades.assign(drawn_with=drawn_with, drawn_in=drawn_in)
