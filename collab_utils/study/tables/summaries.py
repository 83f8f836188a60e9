"""The rows that sum a table up, known by their label. Mean or Total in a person's place can hardly be anything else.

Any other label that names a statistic is asked about: a person may be called Max, and a task Median.
"""

import re
from typing import NamedTuple

import pandas as pd

from collab_utils._text import phrase

AVERAGES_AND_TOTALS = {
    *("average", "averages", "avg", "mean", "means", "median", "overall", "total", "totals", "subtotal"),
    *("durchschnitt", "mittelwert", "moyenne", "promedio", "gemiddelde", "平均", "gesamt", "summe", "totale", "合計"),
}
_OTHERS = {"stdev", "variance", "iqr", "minimum", "maximum", "lowest", "highest", "standardabweichung", "anzahl"}
_EVERYONE = re.compile(r"(?i)everyone|all( (people|participants|students|users))?")
# These are also names, initials or everyday words.
_NAMES = {"sum", "min", "max", "best", "worst", "sd", "se", "sem", "var", "range", "spread", "n", "count"}
_FILLER = re.compile("grand|team|group|class|column|all|of|the|per|tool|agent|scores?|ratings?|grades?|marks?")
_SPREAD_PHRASE = re.compile(r"\b(?:std?|standard) ?(?:dev|err)\w*|\bstd\b|\b\d\d ?ci\b")
# A first sieve, which a million ids pass through before any is looked at in Python.
_ANY_WORD = "|".join([r"^all|everyone|std|standard|st\W*dev|% ?ci", *sorted(AVERAGES_AND_TOTALS | _OTHERS)])
_ANY_NAME = rf"(?:^|[^a-z0-9])(?:{'|'.join(sorted(_NAMES))})(?:[^a-z0-9]\D*)?$"
_LONGEST_FOOTER = 5  # rows with labels that we do not know, such as Mode or Q1


class Label(NamedTuple):
    statistics: set[str]  # its words that name one
    has_other_words: bool  # as "Claude average" and Max Weber have


def label_of(text: str) -> Label:
    words = set(_SPREAD_PHRASE.sub("stdev", phrase(text)).split())
    statistics = (AVERAGES_AND_TOTALS | _OTHERS | _NAMES) & words
    return Label(statistics, len(statistics & _NAMES) > 1 or not all(map(_FILLER.fullmatch, words - statistics)))


def summary_rows(cells: pd.DataFrame, ids: dict[str, str]) -> tuple[pd.Series, pd.Series]:
    """Return the labels, by row, of the sure summaries and of the possible ones. `ids` has the header of each id."""
    sure, possible = dict[int, str](), dict[int, str]()
    # A label stands where an id would, or comes first in a row that names no person.
    is_blank_so_far = cells.filter(items=[ids.get("human_id", "")]).isna().all(axis="columns")
    for name, column in cells.items():
        texts = column if name in ids.values() else column[is_blank_so_far]
        is_blank_so_far &= column.isna()
        distinct = texts.drop_duplicates()
        for text in distinct[distinct.str.contains(f"{_ANY_WORD}|{_ANY_NAME}", case=False)].tolist():
            statistics, has_other_words = Label({"n"}, False) if _EVERYONE.fullmatch(text) else label_of(text)
            if not statistics:
                continue
            rows = texts.index[texts == text]
            lacks_an_id = cells.loc[rows, list(ids.values())].isna().any(axis="columns").all()
            is_a_title = has_other_words and (
                statistics <= _NAMES or name not in map(ids.get, ("human_id", "agent_id"))
            )
            if (
                statistics & AVERAGES_AND_TOTALS
                and not has_other_words
                and (lacks_an_id or name == ids.get("human_id"))
            ):
                sure |= dict.fromkeys(rows, text)
            elif lacks_an_id or not is_a_title:
                possible |= dict.fromkeys(rows, text)

    if sure:
        footer = cells.loc[max(sure) + 1 :]
        if len(footer) <= _LONGEST_FOOTER and 2 * len(footer) < len(cells) - len(sure):
            for row, own in footer.iterrows():
                possible.setdefault(row, own.dropna().iloc[0])
    unsure = pd.Series(possible, dtype="str").drop(list(sure), errors="ignore")
    return pd.Series(sure, dtype="str").sort_index(), unsure.sort_index()
