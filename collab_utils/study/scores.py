"""The range that scores lie in, and which end of it is good."""

import re

import pandas as pd

from collab_utils.study.config import Config
from collab_utils.study.findings import Findings
from collab_utils.study.tables import Table

_SHORT_SCALES = [(1, 5), (0, 1), (0, 5), (1, 7), (1, 10), (0, 10)]  # the likelier first
_IN_HEADER = re.compile(r"[(\[] ?(?:(\d{1,4}) ?(?:-|–|to) ?|out of |/ ?)(\d{1,4})(?: stars| points)? ?[)\]]", re.I)
_OUT_OF = r"(?:/|out of) ?"


def read_scores(table: Table, config: Config, column: str = "score") -> pd.Series:
    advice = f", or give your own range, as in {table.findings.setting('score_range', [0, 1000])}"
    unit, sure = "%|points?|pts?|stars?", "score_range" in config.model_fields_set
    unit += f"|{_OUT_OF}{config.score_range[1]:g}" if sure else ""
    return table.numbers(column, config.score_range, advice, unit, sure=sure)


def with_stated_range(config: Config, table: Table, columns: list[str]) -> Config:
    """Take the range from a header such as "Rating (1-10)", or from cells such as 4/5, unless a setting gives it."""
    if "score_range" in config.model_fields_set or not (columns := [name for name in columns if name in table.cells]):
        return config
    cells = pd.Series(pd.concat([table.cells[name] for name in columns]).dropna().unique(), dtype="str")
    tops = cells.str.extract(rf"{_OUT_OF}(\d{{1,4}})$")[0].dropna().unique()
    if match := _IN_HEADER.search(table.typed.get("score", "")):
        low, high = int(match[1] or 0), int(match[2])
    else:
        low, high = 0, int(tops[0]) if len(tops) == 1 else 0
    if low >= high:
        return config
    setting = table.findings.setting("score_range", [low, high])
    table.note(f"its scores are said to run from {low} to {high}, which is as if you gave {setting}.")
    return config.model_copy(update={"score_range": (low, high)})


def refuse_strays(table: Table, scores: pd.Series, config: Config) -> None:
    """A 44 among ratings of 1 to 5 would pass on the default range, and decide the ranking."""
    stray = scores > 10
    if "score_range" not in config.model_fields_set and scores.count() >= 6 and stray.sum() <= 1 + scores.count() / 30:
        worst, usual = scores.groupby(level=0).max(), scores[~stray].max()
        table.refuse(
            worst > 10,
            lambda row: f"a score is {worst[row]:g}, while nearly all are {usual:g} or less",
            f"Correct it, or if it is right, give {table.findings.setting('score_range', [0, 100])}.",
        )


def with_range(config: Config, scores: pd.Series, findings: Findings) -> Config:
    """Return the settings with the range in force. A folder's is never guessed: judges may yet add scores to it."""
    if "score_range" in config.model_fields_set or scores.isna().all():
        return config
    ends = next((ends for ends in _SHORT_SCALES if ends[0] <= scores.min() and scores.max() <= ends[1]), None)
    if ends is None:
        return config
    fact = f"All scores lie from {ends[0]} to {ends[1]}"
    if findings.lone:
        setting = findings.setting("score_range", [0, 100])
        findings.notes.append(f"{fact}, so that is taken as their range. If it is not, give yours, as in {setting}.")
        return config.model_copy(update={"score_range": ends})
    setting = findings.setting("score_range", list(ends))
    findings.notes.append(f"{fact}, yet the range is taken as 0 to 100. If it is not, give {setting}.")
    return config


def mirror(tables: list[pd.DataFrame], config: Config, findings: Findings) -> None:
    """Turn the scores of these tables round, in place, so that higher is better everywhere downstream."""
    low, high = config.score_range
    for table in tables:
        table["score"] = low + high - table["score"]
    findings.notes.append(
        f"Lower scores are better. The leaderboard keeps your scale. In all other results higher is better, "
        f"with {low:g} shown as {high:g} and {high:g} as {low:g}."
    )
