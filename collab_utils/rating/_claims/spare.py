"""What a study's spare columns are: times, or factors such as a site. Any other number is taken for a result."""

import re
from collections.abc import Iterator

import pandas as pd

from collab_utils._text import phrase
from collab_utils.rating._mixed.columns import MAX_FIXED_LEVELS
from collab_utils.rating.design import blank

MOST_CODES = 12  # distinct numbers that are still labels, as on a scale from 0 to 10
_STEP = "order|period|day|week|month|quarter|round|sprint|wave|visit|trial|attempt"
_HEADS_A_TIME = re.compile(rf"(\w+ )?({_STEP})( (no|number|num|index))?|session (no|number|num|index)")


def times(spare: pd.DataFrame) -> Iterator[tuple[str, pd.Series]]:
    """Yield the dates, and the columns headed Order, Week or the like: as numbers, or else as categories."""
    for column, values in spare.items():
        if pd.api.types.is_datetime64_any_dtype(values):
            yield column, _days(values)
            continue
        is_step = _HEADS_A_TIME.fullmatch(phrase(column))
        if not is_step and not re.match(r"\d{4}-\d\d-\d\d", str(next(iter(values.dropna()), ""))):
            continue
        position, distinct = pd.factorize(values.mask(blank(values)))
        yield column, _as_times(pd.Series(distinct).astype("str")).reindex(position).set_axis(values.index)


def _as_times(text: pd.Series) -> pd.Series:
    numbers = text.str.extract(r"^\D*?(-?\d+\.?\d*)\D*$", expand=False).astype(float)  # as in "Week 3"
    if numbers.notna().all():
        return numbers
    dates = pd.to_datetime(text, errors="coerce", format="ISO8601", utc=True)
    return _days(dates) if dates.notna().all() else text.astype("category")


def factors(spare: pd.DataFrame) -> Iterator[tuple[str, pd.Series]]:
    """Yield the other columns whose values recur, as categories. A column of ticks and blanks has two levels."""
    for column, values in spare.drop(columns=list(dict(times(spare)))).items():
        distinct = pd.Series(values.dropna().unique())
        is_number = pd.to_numeric(distinct, errors="coerce").notna().mean() > 0.5
        most = min(MOST_CODES if is_number else MAX_FIXED_LEVELS - 1, len(values) / 2)
        if len(distinct) + values.hasnans > 1 and len(distinct) <= most:
            yield column, values.mask(blank(values)).astype("category")


def _days(dates: pd.Series) -> pd.Series:
    return (dates - dates.min()) / pd.Timedelta(days=1)
