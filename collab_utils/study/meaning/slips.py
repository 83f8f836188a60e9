"""What a hand makes of a table of sessions that still reads: rows pasted twice, split numbers, stray scores."""

import pandas as pd

from collab_utils.study.config import Config
from collab_utils.study.findings import in_rows, quoted
from collab_utils.study.meaning.measures import is_unbounded
from collab_utils.study.meaning.suggestions import is_remarks
from collab_utils.study.tables import headers
from collab_utils.study.tables.cells import Table
from collab_utils.study.tables.dates import read_dates

_CLOCK = r"(?i)(0?[6-9]|1\d|2[0-3]):\d\d(:\d\d)?|\d\d?:\d\d(:\d\d)? ?[ap]\.?m\.?"  # 0:32 would be a duration


def copies(table: Table) -> pd.Index:
    """Return the rows that repeat an earlier one down to a time of day. Other repeats may be real, and are noted."""
    cells = table.cells
    if cells.empty or ("session_id" in cells and cells["session_id"].is_unique):
        return cells.index[:0]
    same = cells.duplicated()
    keys = cells.filter(["human_id", "agent_id", "task_id", "started_at"])
    repeats = cells[keys.duplicated() if "started_at" in cells else same]
    timed = pd.Series(False, index=repeats.index)
    for name, text in repeats.items():
        if (clocks := text if name == "started_at" else text[text.str.contains(":", regex=False)]).size:
            times = read_dates(clocks, "dmy").fillna(read_dates(clocks, "mdy"))
            timed |= (times > times.dt.normalize()).reindex(timed.index, fill_value=False)
            if "started_at" in cells and headers.key(name) in ("time", "timeofday", "startedat"):
                timed |= text.str.fullmatch(_CLOCK)
    same = same[repeats.index]
    if len(alike := repeats.index[same != timed]):
        table.guess(
            f"an earlier row looks like the same session as {in_rows(alike)}. All are counted.",
            "If one was entered twice, delete it.",
        )
    return repeats.index[same & timed]


def doubt_split_numbers(table: Table, columns: list[str]) -> None:
    """Between commas, 7,5 is a score of 7 and a 5 in the next column. It shows where that column is for words."""
    order = list(table.cells)
    for name in (name for name in columns if name in order[:-1] and table.separator == "," and table.decimal != "."):
        score, beside = table.cells[name], table.cells[next_name := order[order.index(name) + 1]]
        if next_name not in columns and (digits := beside.str.fullmatch(r"\d\d?")).any():
            is_halves = beside.isna().any() and beside.dropna().isin(["5", "25", "75"]).all()
            is_mixed = next_name not in headers.ROLES and beside.str.contains("[a-z]{3}").any()
            if (is_remarks(next_name) or is_halves or is_mixed) and not score.str.contains(".", regex=False).any():
                row = digits.idxmax()
                read = f"a score of {score[row]}, and {beside[row]} under {quoted(next_name)}"
                remedy = f"If that is a decimal comma, write a point in {in_rows(score.index[digits])}."
                table.guess(f"{score[row]},{beside[row]} in row {row} is read as {read}. {remedy}")


def doubt_last_rows(table: Table, scores: pd.DataFrame) -> None:
    """A row of means can go by any label, and would count as one more person who agrees with all the others."""
    for at in range(max(3, len(scores) - 5), len(scores)):
        row = scores.iloc[at]
        if ((scores.iloc[:at].mean() - row).abs() < 0.051).all() and (any(row % 1) or row.min() > 10):
            table.guess(f"row {row.name} holds the means of the rows above it. If it is not a person's, delete it.")


def refuse_strays(table: Table, scores: pd.Series, config: Config) -> None:
    """A 44 among ratings of 1 to 5 would pass on the default range, and decide the ranking."""
    stray, guessed = scores > 10, "score_range" not in config.model_fields_set and not is_unbounded(config)
    if guessed and scores.count() >= 6 and stray.sum() <= 1 + scores.count() / 30:
        worst, usual = scores.groupby(level=0).max(), scores[~stray].max()
        table.refuse(
            worst > 10,
            lambda row: f"a score is {worst[row]:g}, while nearly all are {usual:g} or less",
            f"Correct it, or if it is right, give {table.findings.setting('score_range', [0, 100])}.",
        )
