"""Data-entry errors that still parse: rows pasted twice, numbers split at a comma, summary rows and outliers."""

from itertools import pairwise

import pandas as pd

from collab_utils.study._sheets.headings import is_remarks
from collab_utils.study._sheets.intake import Intake
from collab_utils.study.findings import in_rows, quoted
from collab_utils.study.ids import fold
from collab_utils.study.questions import Option
from collab_utils.study.tables import headers
from collab_utils.study.tables.cells import Table
from collab_utils.study.tables.dates import read_dates

_CLOCK = r"(?i)(0?[6-9]|1\d|2[0-3]):\d\d(:\d\d)?|\d\d?:\d\d(:\d\d)? ?[ap]\.?m\.?"  # 0:32 would be a duration


def copies(table: Table) -> pd.Index:
    """Return the rows that repeat an earlier one down to a time of day. Other repeats may be real, and are noted."""
    cells = table.cells
    if "session_id" in cells and cells["session_id"].is_unique:
        return cells.index[:0]
    same = cells.duplicated()
    keys = cells.filter(["human_id", "agent_id", "task_id", "started_at"])
    repeats = cells[keys.duplicated() if "started_at" in cells else same]
    timed = pd.Series(False, index=repeats.index)
    for name, text in repeats.items():
        clocks = text if name == "started_at" else text.where(text.str.contains(":", regex=False))
        if clocks.count():
            times = read_dates(clocks, "dmy").fillna(read_dates(clocks, "mdy"))
            timed |= times > times.dt.normalize()
            if "started_at" in cells and headers.key(name) in ("time", "timeofday", "startedat"):
                timed |= text.str.fullmatch(_CLOCK)
    same = same[repeats.index]
    if len(alike := repeats.index[same != timed]):
        table.tell(
            f"an earlier row looks like the same session as {in_rows(alike)}. All are counted.",
            "If one was entered twice, delete it.",
        )
    return repeats.index[same & timed]


def ask_about_split_numbers(table: Table, columns: list[str]) -> None:
    """Ask if a decimal comma may have split 7,5 into a score of 7 and a 5 in the next column."""
    if table.separator != "," or table.decimal == ".":
        return
    for name, next_name in pairwise(table.cells):
        if name not in columns or next_name in columns:
            continue
        score = table.cells[name]
        beside = table.cells[next_name]
        digits = beside.str.fullmatch(r"\d\d?")
        if not digits.any() or digits.all() or score.str.contains(".", regex=False).any():
            continue
        is_halves = beside.dropna().isin(["5", "25", "75"]).all()
        is_mixed = next_name not in headers.ROLES and beside.mask(table.is_mark).str.contains("[a-z]{3}").any()
        if is_halves or ((is_remarks(next_name) or is_mixed) and digits.mean() <= 0.5):
            row = digits.idxmax()
            table.findings.ask(
                "decimal comma",
                f"In row {row} of {table.path.name}, is {score[row]},{beside[row]} one number?",
                f"Commas separate the cells, so it reads as {score[row]}, and {beside[row]} under {quoted(next_name)}. "
                f"If it is one number, write a point in {in_rows(score.index[digits])}.",
                Option("They are two cells", {"decimal": "."}),
            )


def ask_about_summaries(intake: Intake, table: Table) -> None:
    """Ask about each label, such as Max, whose rows may sum up others or may be data."""
    config = intake.config
    possible = intake.possible_summaries[table.path]
    possible = possible[possible.index.isin(table.cells.index)]
    for label, rows in possible.groupby(possible, sort=False).groups.items():
        first = table.cells.loc[rows[0]]
        answers = [
            Option("It is a summary", {"summaries": [*config.summaries, label]}),
            Option("It is data", {"not_summaries": [*config.not_summaries, label]}),
        ]
        is_among_data = rows[0] < table.cells.index.difference(possible.index).max()
        may_be_name = label == first.get("task_id") or fold(label) in ("max", "min", "sum") or " " in label
        table.findings.ask(
            "summary",
            f"In {table.path.name}, does {quoted(label)} sum up other rows?",
            f"See {in_rows(rows)}: {quoted(', '.join(first.dropna()))}. If only some do, label those Total.",
            *(answers[::-1] if may_be_name and is_among_data and not first.hasnans else answers),
        )


def refuse_outliers(table: Table, scores: pd.Series) -> None:
    """Refuse a 44 among ratings of 1 to 5, which would fit the default range and decide the ranking."""
    stray = (scores > 10) & ~scores.isin(table.stated_real(scores))
    are_few = stray.sum() <= 1 + scores.count() / 30
    stand_apart = stray.sum() <= scores.count() / 5 and scores[stray].min() > 30 and scores[~stray].nunique() > 2
    if scores.count() >= 6 and (are_few or stand_apart):
        worst = scores[stray].groupby(level=0).max()
        usual = scores[~stray].max()
        table.refuse(
            worst > 10,
            lambda row: f"a score is {worst[row]:g}, while nearly all are {usual:g} or less",
            f"Correct it, or if it is right, give {table.findings.setting('score_range', [0, 100])}.",
        )
