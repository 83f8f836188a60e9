"""Where in a file the table is: which sheet, which header row, and which rows are not data."""

import re
from collections.abc import Set

import pandas as pd

from collab_utils.study.formats.grid import Grid
from collab_utils.study.headers import key

_STATISTIC = (
    "total|totals|subtotal|sum|average|averages|avg|mean|means|median|overall"
    "|durchschnitt|mittelwert|gesamt|summe|moyenne|promedio|totale|gemiddelde|合計|平均"
)
_OF_WHAT = "grand|team|group|column|all|of|the|per|tool|agent|scores?|ratings?|grades?|marks?"
_SUMMARY = re.compile(f"({_OF_WHAT})*(({_STATISTIC})({_OF_WHAT})*){{1,3}}")
_UNIT = re.compile(r"[(\[].*[)\]]|%|min(ute)?s?|points|pts|years|:?-+:?")  # dashes also rule off a Markdown header


def is_summary(label: str) -> bool:
    """Say whether a row or column is labelled like "Team average", and not like "Sum Lee"."""
    return bool(_SUMMARY.fullmatch(key(label[:60])))


def recognised(row: list[str], known: Set[str]) -> int:
    return len({key(cell) for cell in row if cell} & known)


def header_row(grid: Grid, known: Set[str]) -> int:
    """Return the first row with the most known headers, passing over any that is too short to be more than a title."""
    head = grid.head()
    hits = {number: recognised(row, known) for number, row in head.items()}
    filled = {number: [i for i, cell in enumerate(row) if cell] for number, row in head.items()}
    widest = max(map(len, filled.values()))
    last = max(max(positions, default=0) for positions in filled.values())

    def stands_out(number: int) -> bool:
        """A row of data may hold a known word too, such as "Student", so a header needs more than that."""
        wider = all(len(filled[above]) < len(filled[number]) for above in head if above < number)
        wordy = not any(cell[:1].isdigit() for cell in head[number])
        after_gap = number - 1 not in head
        return wider or (wordy and hits[number] >= (1 if after_gap else 2))

    def merit(number: int) -> tuple[bool, int, bool]:
        spans = len(filled[number]) > widest / 2 or last in filled[number]
        return hits[number] > 1 or (hits[number] > 0 and spans), hits[number], spans

    return max(filter(stands_out, head), key=merit)


def likeliest_sheets(tops: dict[str, Grid], known: Set[str]) -> list[str]:
    """Return the sheets whose headers are best known. Three headers make a table, and a fourth is no better."""
    merit = {
        name: min(3, max(recognised(row, known) for row in top.head().values()))
        for name, top in tops.items()
        if not top.cells.empty
    }
    return [name for name in merit if merit[name] == max(merit.values())]


def furniture(cells: pd.DataFrame) -> dict[int, str]:
    """Return the rows below the header that are not data, each with what it is."""

    def filled(rows: pd.DataFrame) -> list[tuple[int, list[str]]]:
        texts = rows.to_numpy(dtype=object, na_value="")
        return [(n, [cell.strip() for cell in row if cell]) for n, row in zip(rows.index, texts, strict=True)]

    found = {n: "units row" for n, row in filled(cells.head(1)) if all(_UNIT.fullmatch(cell) for cell in row)}
    for number, row in reversed(filled(cells.tail(5))):
        if row == ["```"]:
            found[number] = "code fence"
        elif row and is_summary(row[0]) and not any(cell[:1].isalpha() for cell in row[1:]):
            found[number] = "summary row"
        else:
            break
    repeats = cells  # files that were joined end to end keep their headers
    for name in cells.columns:
        repeats = repeats[repeats[name].str.strip() == name]
        if repeats.empty:
            return found
    return found | dict.fromkeys(repeats.index, "repeated header")
