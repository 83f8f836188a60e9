"""Marks for no answer: the words that plainly are, and the numbers that may be."""

import re

import pandas as pd

NO_ANSWER = (
    *("na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "#null!", "#div/0!", "-", "--", "–", "—", ".", "?"),
    *("missing", "no answer", "not applicable", "prefer not to say", "prefer not to answer"),
)
# What people and platforms put in a survey. In a score these may stand for a failure, so they are not marks there.
DECLINED = (
    *("don't know", "dont know", "do not know", "i don't know", "dk", "not sure", "unsure", "unknown", "can't say"),
    *("refused", "declined", "decline to answer", "decline to state", "rather not say", "i'd rather not say"),
    *("i prefer not to say", "i prefer not to answer", "prefer not to disclose", "does not apply"),
    *("skipped", "not answered", "unanswered", "no response", "not asked", "not shown", "not displayed"),
    *("consent_revoked", "data_expired"),  # Prolific's
    *("unk", "nask", "asku", "ni", "navu"),  # REDCap's
)
_POSITIVE_CODE = re.compile(r"[89]|9+[6-9]|([5-8])\1+")  # 9, 99, 998, 77, 8888
_NEGATIVE_CODE = re.compile(r"-(\d|9+\d|(\d)\2+|10+)")  # -1, -99, -98, -77, -100


def suspected_codes(values: pd.Series) -> list[float]:
    """Return the numbers that look like codes for no answer, and that stand apart from all the others."""
    counts = values.value_counts().sort_index()
    whole = counts.index[(counts.index % 1 == 0) & (abs(counts.index) < 1e9)].astype("int64")
    negative = [code for code in whole if _NEGATIVE_CODE.fullmatch(str(code))]
    high = [code for code in whole if _POSITIVE_CODE.fullmatch(str(code))]

    # The most that can be set apart together, since a column may have one code for "refused" and one for "not asked".
    while True:
        others = counts.drop(negative + high)
        if not high or (len(others) and _is_far_above(high[0], counts[high[0]], others)):
            break
        del high[0]
    low = [code for code in negative if len(others) and _is_far_below(code, others)]
    if len(low) > 3:  # a scale that runs below zero
        low = [code for code in low if code < -9]
    return low + high


def stray_zero(values: pd.Series) -> list[float]:
    """Return a 0 that stands far below all other values, as it does if it was typed for "not done"."""
    others = values[values != 0]
    return [0] if (values == 0).any() and others.nunique() > 2 and others.min() > max(2, others.std()) else []


def _is_far_above(code: float, times: int, others: pd.Series) -> bool:
    """`others` counts each of the other values. Small codes are real values too often for a few rows to tell."""
    highest, rows = others.index.max(), others.sum()
    if code < 10:
        is_above_seven_steps = code == 9 and highest <= 7 and others.index.min() >= 1 and times >= 3
        return (highest <= 5 or is_above_seven_steps) and rows >= 20 and not (others.index % 1).any()
    if code < 100:
        return code >= 3 * highest and rows >= 4
    return code >= 3 * highest or (code > highest and times > 1)


def _is_far_below(code: float, others: pd.Series) -> bool:
    lowest, highest = others.index.min(), others.index.max()
    if lowest < 0:
        return code <= -3 * max(-lowest, highest)
    is_symmetric = lowest == 0 and -code <= highest <= 5  # as a scale from -2 to 2 is
    return not is_symmetric
