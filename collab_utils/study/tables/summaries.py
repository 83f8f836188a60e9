"""The rows that sum a table up. One is known by its label and its numbers together: a person may be called Max."""

import re
from collections.abc import Callable, Iterator
from enum import IntEnum
from typing import NamedTuple

import numpy as np
import pandas as pd

from collab_utils.study.tables import headers
from collab_utils.study.tables.cells import read_numbers

_MEANS = "average averages avg mean means durchschnitt mittelwert moyenne promedio gemiddelde 平均"
_WORDS = {
    "mean": f"{_MEANS} overall total totals gesamt",
    "median": "median",
    "sum": "sum total totals subtotal overall gesamt summe totale 合計",
    "min": "min minimum lowest worst best",
    "max": "max maximum highest best worst",
    "spread": "sd stdev se sem var variance range iqr spread standardabweichung",
    "count": "n count anzahl total",
}
_KINDS = {w: {k for k in _WORDS if w in _WORDS[k].split()} for words in _WORDS.values() for w in words.split()}
_NAMES = {"mean", "sum", "min", "max", "best", "worst", "sd", "se", "sem", "var", "range", "spread", "n", "count"}
_FILLER = re.compile("grand|team|group|column|all|of|the|per|tool|agent|scores?|ratings?|grades?|marks?")
_DEVIATION = re.compile(r"\b(?:std?|standard)\W*(?:dev|err)\w*|\bstd\b")
# Both are for a first sieve, which a million ids pass through.
_ANY_WORD = "|".join(["std", "standard", r"st\W*dev", "mean", *sorted(_KINDS.keys() - _NAMES)])
_ANY_NAME = rf"^(?:\D*[^a-z0-9])?(?:{'|'.join(sorted(_NAMES))})(?:[^a-z0-9]\D*)?$"
_STATISTICS: dict[str, Callable[[np.ndarray], list[float]]] = {
    "mean": lambda x: [x.mean()],
    "median": lambda x: [np.median(x)],
    "sum": lambda x: [x.sum()],
    "min": lambda x: [x.min()],
    "max": lambda x: [x.max()],
    "spread": lambda x: [x.std(), x.var(), np.ptp(x), s := x.std(ddof=1), s**2, s / len(x) ** 0.5],
    "count": lambda x: [len(x)],
}
_MOST_WORK = 20_000_000  # labels times rows, beyond which only the plain labels are tried
_ROWS_TRIED = 10


class Label(NamedTuple):
    kinds: frozenset[str]
    rest: str  # what else it says, as in "Claude average"
    may_be_name: bool


class Agreement(IntEnum):
    NONE = 0
    STALE = 1  # as the statistic might be, had rows come or gone since
    EXACT = 2


def label_of(text: str) -> Label | None:
    """Return the statistics that a row's or a column's label names, if any."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", text[:80]).casefold()
    words = re.findall(r"[^\W_]+", _DEVIATION.sub("stdev", spaced))
    found, rest = {w for w in words if w in _KINDS}, [w for w in words if w not in _KINDS and not _FILLER.fullmatch(w)]
    if not found or (rest and found <= _NAMES - {"mean"}):
        return None
    kinds = frozenset(kind for word in found for kind in _KINDS[word])
    return Label(kinds, "".join(rest), len(words) == 1 and found <= _NAMES)


def summary_rows(cells: pd.DataFrame) -> tuple[list[int], list[int]]:
    """Return the rows that are summaries, and those that look like one and yet may be data."""
    if not (labelled := _labelled(cells)):
        return [], []
    sheet = _Sheet(cells, labelled)
    fits = sheet.agreements([])
    # Whoever bears such a name is among the rows that the real summaries speak of.
    names = [group for group in labelled if group.label.may_be_name]
    people = [group for group in names if not fits[group]]
    fits = sheet.agreements(people) if people else fits
    extremes = [group for group in names if fits.get(group) and group.label.kinds <= {"min", "max"}]
    for suspects in [extremes, *([group] for group in extremes)] if extremes else []:
        others = sheet.agreements(people + suspects)
        if any(others[group] is Agreement.EXACT and fits[group] is not Agreement.EXACT for group in others):
            fits = others
            break

    sure, doubted = list[int](), list[int]()
    for group in labelled:
        fit, label = fits.get(group, Agreement.NONE), group.label
        beside = {row + step for row in group.rows for step in (-2, -1, 1, 2)}
        company = [g for g in labelled if g != group and fits.get(g) and not beside.isdisjoint(g.rows)] if fit else []
        if label.rest:
            is_summary = fit is Agreement.EXACT and (bool(company) or sheet.is_unlike_data(group))
        elif not label.may_be_name or (fit is Agreement.EXACT and not label.kinds & {"min", "max", "count"}):
            is_summary = bool(fit)
        else:  # on a short scale, a person may well have the highest mark in every column
            vouched = any(fits[g] is Agreement.EXACT or not g.label.may_be_name for g in company)
            telling = sheet.is_unlike_data(group) if fit is Agreement.EXACT else sheet.has_new_decimals(group)
            is_summary = bool(fit) and (vouched or telling or any(map(sheet.has_new_decimals, company)))
        if is_summary:
            sure += group.rows
        elif fit is Agreement.EXACT or not (label.rest or (label.may_be_name and "mean" not in label.kinds)):
            doubted += group.rows
    if sure and len(below := cells.index[cells.index > max(sure)]) <= 3 and len(below) < len(cells) / 2:
        doubted += below.tolist()  # such as "95% CI", under the statistics that we know
    return sorted(set(sure)), sorted(set(doubted) - set(sure))


class _Group(NamedTuple):
    """The rows that have one label in one column."""

    column: str
    label: Label
    rows: tuple[int, ...]


def _labelled(cells: pd.DataFrame) -> list[_Group]:
    """A label stands where a person, an agent or a task would, or comes first in a row that names no person."""
    ids = {name for role in ("human_id", "agent_id", "task_id") for name in headers.candidates(role, cells)}
    found, blank_so_far = [], cells[headers.candidates("human_id", cells)].isna().all(axis="columns")
    for name, column in cells.items():
        texts = column if name in ids or blank_so_far.all() else column[blank_so_far]
        blank_so_far &= column.isna()
        distinct = pd.Series(texts.unique(), dtype="str") if name in ids else texts
        if len(hits := distinct[distinct.str.contains(f"{_ANY_WORD}|{_ANY_NAME}", case=False)]):
            texts = texts[texts.isin(hits.unique())]
            for text, rows in texts.groupby(texts.str.strip()).groups.items():
                found += [_Group(name, label, tuple(rows))] if (label := label_of(text)) else []
    return found if len(found) * len(cells) < _MOST_WORK else [group for group in found if not group.label.rest]


class _Sheet:
    def __init__(self, cells: pd.DataFrame, labelled: list[_Group]) -> None:
        self.labelled = labelled
        self.rows = cells.index.to_numpy()
        self.is_data = ~cells.index.isin([row for group in labelled for row in group.rows])
        counters = [name for name in cells if re.fullmatch(r".*id|#|no|row", headers.key(name))]
        numbers = {name: read_numbers(cells[name]).either for name in cells.columns.drop(counters)}
        self.numbers = {
            n: x for n, x in numbers.items() if 2 * x[self.is_data].count() > cells[n][self.is_data].count()
        }
        self.cells = cells.apply(lambda column: column.str.strip().str.lower())

    def agreements(self, people: list[_Group]) -> dict[_Group, Agreement]:
        data = self.is_data | np.isin(self.rows, [row for group in people for row in group.rows])
        return {
            group: min(self._agreement(group, row, data) for row in group.rows[:_ROWS_TRIED])
            for group in self.labelled
            if group not in people
        }

    def _values(self, row: int) -> dict[str, float]:
        return {name: column[row] for name, column in self.numbers.items() if np.isfinite(column[row])}

    def has_new_decimals(self, group: _Group) -> bool:
        values = self._values(group.rows[0])
        return any(x % 1 and not (self.numbers[name][self.is_data] % 1).any() for name, x in values.items())

    def is_unlike_data(self, group: _Group) -> bool:
        """Say whether a label's numbers could hardly agree with a statistic by chance."""
        values = [item for row in group.rows[:_ROWS_TRIED] for item in self._values(row).items()]
        novel = any(not self.numbers[name][self.is_data].eq(x).any() for name, x in values)
        return novel or sum(abs(x) > 10 for _, x in values) > 1

    def _agreement(self, group: _Group, row: int, data: np.ndarray) -> Agreement:
        label, values = group.label, self._values(row)
        words = self.cells.loc[row].drop([group.column, *values], errors="ignore").dropna()
        if not values:  # formulas with no result, or "78 (5)"
            bare = not words.str.match(r"[^\W\d]").any() and not (label.may_be_name and "mean" not in label.kinds)
            return Agreement.STALE if bare and data.any() else Agreement.NONE
        best = Agreement.NONE
        for among in self._samples(row, label, words, data):
            cells = [self._cell(name, row, label.kinds, among) for name in values]
            # Below a column of ages or minutes, a row of totals may hold something else.
            best = max(best, min(cells) if label.may_be_name or label.rest else sorted(cells)[len(cells) // 2])
        return best

    def _samples(self, row: int, label: Label, words: pd.Series, data: np.ndarray) -> Iterator[np.ndarray]:
        """Yield the rows that this one may sum up: all that share its other cells, or the block next to it."""
        shared = data
        for name, word in words.items():
            if (alike := data & self.cells[name].eq(word).to_numpy()).any():
                shared = shared & alike
        yield shared
        if label.rest:
            keys = (self.cells[name].str.replace(r"[\s_.-]", "", regex=True) for name in self.cells)
            yield shared & np.any([key.eq(label.rest) for key in keys], axis=0)
        blocks, at = np.cumsum(~data), np.searchsorted(self.rows, row)
        for neighbour in (np.flatnonzero(data[:at])[-1:], at + np.flatnonzero(data[at:])[:1]):
            if len(neighbour) and not (
                label.may_be_name and label.kinds <= {"min", "max"} and data[at - 1 : at + 2].sum() > 1
            ):
                yield shared & (blocks == blocks[neighbour[0]])

    def _cell(self, name: str, row: int, kinds: frozenset[str], among: np.ndarray) -> Agreement:
        value, sample = self.numbers[name][row], self.numbers[name][among].dropna().to_numpy()
        if not len(sample):
            return Agreement.NONE
        decimals = len(re.sub(r"^[^.,]*|\D", "", self.cells.at[row, name]))
        rounding = 1e-9 + 10.0**-decimals / 2
        wanted = (x for kind in kinds if len(sample) > 1 or kind != "spread" for x in _STATISTICS[kind](sample))
        if any(abs(value - x) <= (1e-9 if kinds <= {"min", "max"} else rounding) for x in wanted):
            return Agreement.EXACT
        central = abs(value - sample.mean()) <= sample.std() or (value % 1 and not (sample % 1).any())
        stale = {"mean": central, "median": central, "sum": value > sample.max(), "count": not value % 1}
        stale |= {"min": value <= sample.min(), "max": value >= sample.max(), "spread": value < sample.mean()}
        if len(kinds) > 1:
            stale["count"] = False  # or any whole number would pass for a total
        return Agreement.STALE if any(stale[kind] for kind in kinds) else Agreement.NONE
