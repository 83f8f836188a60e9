"""An outcome's scale: from what was measured to what the model rates, and back into the study's own units and words.

On the model's scale higher is always better.
"""

import math
import re
from typing import Annotated

import numpy as np
import pandas as pd

from collab_utils.study.fields import Labels, Name, Range, Section, Setting, Value
from collab_utils.words import number

_TIME = re.compile(r"m?s|sec(ond)?s?|min(ute)?s?|h(ou)?rs?|h|days?|weeks?", re.IGNORECASE)
_LEVELS = ["mu", "raw", "estimate", "low", "high", "raw_low", "raw_high"]
_DIRECTIONS = (
    Value(True, "Lower, as for times, costs and errors", "--lower-is-better"),
    Value(False, "Higher, as for grades and tasks solved", "--higher-is-better"),
)
_UNITS = tuple(Value(unit, unit) for unit in ("seconds", "minutes", "hours", "days", "USD", "EUR", "GBP", "errors"))
_SCALES = (Value(False, "As differences"), Value(True, "As ratios, which suits times and costs", "--log-scale"))


class Measurement(Section):
    """The settings that each outcome has. Those of the score stand among the study's own."""

    lower_is_better: Annotated[bool, Setting("which way is better", "", _DIRECTIONS, about="score", exported=True)] = (
        False
    )
    unit: Annotated[
        Name | None,
        Setting(
            "what the score counts; it then needs no range",
            "--unit UNIT",
            _UNITS,
            "What is the outcome's unit?",
            about="score",
        ),
    ] = None
    log_scale: Annotated[
        bool, Setting("take logs", "", _SCALES, "How are outcomes compared?", about="score", exported=True)
    ] = False
    score_range: Annotated[Range | None, Setting("the ends of the scale", "--score-range LOW HIGH", about="score")] = (
        None
    )
    score_labels: Annotated[
        Labels, Setting("a score in words, from the worst to the best", "--score-label LABEL", about="score")
    ] = []


class Outcome(Measurement):
    """Something that was measured in each session. Times, costs and counts have no `score_range`."""

    title: Name = ""
    pass_fail: bool = False  # its values are the two ends of its range, or 0 and 1

    @property
    def name(self) -> str:
        """Its title, as a sentence would start with it."""
        return self.title[0].upper() + self.title[1:]

    @property
    def called(self) -> str:
        """Its title within a sentence."""
        if self.title.casefold() != "score":
            return self.title
        return "the time taken" if _TIME.fullmatch(self.unit or "") else "the score"

    @property
    def heading(self) -> str:
        """What an axis or a column calls it."""
        return f"{self.name} ({self.unit})" if self.unit and self.unit.lower() not in self.name.lower() else self.name

    @property
    def mean_unit(self) -> str:
        """What the numbers of `as_reported` are."""
        return "%" if self.pass_fail else self.unit or "points"

    @property
    def model_unit(self) -> str:
        """What a step of the model's scale is."""
        unit = self.unit or "points"
        return (f"log {unit}" if self.log_scale else unit) + " saved" * bool(self.lower_is_better and self.unit)

    @property
    def effect_unit(self) -> str:
        """What the numbers of `as_effects` are."""
        return "ratio" if self.log_scale else "percentage points" if self.pass_fail else self.unit or "points"

    @property
    def effect_heading(self) -> str:
        """What an axis of effects calls them, such as "Minutes, as a ratio (lower is better)"."""
        unit = "as a ratio" if self.log_scale else f"in {self.effect_unit}"
        better = "lower" if self.lower_is_better else "higher"
        return f"{self.name}, {unit} ({better} is better)"

    @property
    def may_have_limit(self) -> bool:
        """Whether it is a time, a cost or a count that a study may have stopped at some limit."""
        return self.lower_is_better and bool(self.unit or not self.score_range)

    def for_model(self, measured: pd.Series) -> pd.Series:
        """Take logs of the values as measured, if that is the scale, and then turn them so that higher is better."""
        return self._turned(np.log(measured) if self.log_scale else measured)

    def as_measured(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return a table of levels (mu or estimate, low and high) in the outcome's own units, within its range."""
        levels = self._turned(table.filter(_LEVELS))
        levels = np.exp(levels.clip(upper=700)) if self.log_scale else levels
        if self.score_range:
            centre = levels.drop(columns=["low", "high"], errors="ignore").iloc[:, 0]
            levels = levels.clip(centre.clip(upper=self.score_range[0]), centre.clip(lower=self.score_range[1]), axis=0)
        return self._put_back(table, levels)

    def as_effects(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return a table of gaps (estimate or raw, with intervals) in the outcome's own direction and `effect_unit`."""
        sign = -1 if self.lower_is_better else 1
        gaps = table.filter(_LEVELS) * sign
        table = table.assign(**table.filter(["standardised"]) * sign)
        if self.log_scale:
            return self._put_back(table, np.exp(gaps.clip(upper=700)))
        low, high = self.score_range or (0, 1)
        stretch = 100 / (high - low) if self.pass_fail else 1
        return self._put_back(table.assign(**table.filter(["se"]) * stretch), gaps * stretch)

    def as_reported(self, measured: pd.Series) -> pd.Series:
        """Return values on the scale of their effects: passes and fails as 100 and 0, and others as measured."""
        low, high = self.score_range or (0, 1)
        return 100 * (measured - low) / (high - low) if self.pass_fail else measured

    def in_words(self, estimate: float, low: float = math.nan, high: float = math.nan) -> str:
        """Word a gap on the model's scale, as in "33% less time (12 to 49)"."""
        gap = self.as_effects(pd.DataFrame({"estimate": [estimate], "low": low, "high": high})).iloc[0]
        mean, low, high = (100 * (gap - 1) if self.log_scale else gap).tolist()
        scale = abs(mean) if math.isnan(low) else min(mean - low, high - mean, max(abs(mean), 1) * 10)
        timed = self.log_scale and _TIME.fullmatch(self.unit or "")
        sides = ("less", "more") if timed or (self.unit and not self.log_scale) else ("lower", "higher")
        sign, noun = ("%", " time" if timed else f" {self.title}") if self.log_scale else ("", "")

        def size(value: float) -> str:
            return number(abs(value), scale) if abs(value) < 1e12 else "far"

        said = f"{size(mean)}{sign or ' ' + self.effect_unit} {sides[mean >= 0]}{noun}"
        if math.isnan(low):
            return said
        if low < 0 < high:
            return f"{said} (from {size(low)}{sign} {sides[0]} to {size(high)}{sign} {sides[1]})"
        return "{} ({} to {})".format(said, *map(size, sorted([low, high], key=abs)))

    def _turned(self, values: pd.Series | pd.DataFrame) -> pd.Series | pd.DataFrame:
        if not self.lower_is_better:
            return values
        return (0 if self.log_scale else sum(self.score_range or [0])) - values

    def _put_back(self, table: pd.DataFrame, values: pd.DataFrame) -> pd.DataFrame:
        if self.lower_is_better:
            values = values.rename(columns={"low": "high", "high": "low", "raw_low": "raw_high", "raw_high": "raw_low"})
        return table.assign(**values)
