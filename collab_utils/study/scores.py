"""The range that scores lie in, and which end of it is good."""

import pandas as pd

from collab_utils.study.config import Config
from collab_utils.study.findings import Findings
from collab_utils.study.tables import Table

_SHORT_SCALES = [(1, 5), (0, 1), (0, 5), (1, 7), (1, 10), (0, 10)]  # the likelier first


def read_scores(table: Table, config: Config, column: str = "score") -> pd.Series:
    advice = f", or give your own range, as in {table.findings.setting('score_range', [0, 1000])}"
    return table.numbers(column, config.score_range, advice, unit="%|points?|pts?|stars?")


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
        f"Lower scores are better, so each is mirrored within {low:g} to {high:g}: {low:g} is shown as {high:g}, "
        f"and {high:g} as {low:g}. In all results higher is better."
    )
