"""A table as people read it, in Markdown, LaTeX and HTML. Users' text stays text in each."""

import functools
import html
import re
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
import pandas as pd

_LATEX = {
    **{char: f"\\{char}" for char in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}", "`": r"\textasciigrave{}"},
    **{"−": "$-$", "–": "--", "±": r"$\pm$", "≥": r"$\geq$", "≤": r"$\leq$"},
}
_NUMBERS = ("integer", "floating", "mixed-integer-float", "integer-na")
_NO_AMOUNTS = ("p", "df", "standardised")
_ONE_PAGE = 40  # rows
_MAX_COLUMNS = 60
_HEADING = 12  # characters on one line of a heading
_ONE_COLUMN, _BOTH_COLUMNS = 48, 100  # characters that fit across a two-column page


@dataclass(frozen=True)
class Printed:
    """A table's cells as text, rounded, with which columns are numbers. A column of empty remarks is left out."""

    header: list[str]
    rows: list[list[str]]
    numeric: list[bool]
    caption: str

    @classmethod
    def of(cls, table: pd.DataFrame, caption: str, digits: int, max_rows: int, header: Sequence[str] = ()) -> "Printed":
        """`header` takes the place of the columns' names."""
        if len(table) > max_rows:
            caption = f"{caption} The first {max_rows:,} of {len(table):,} rows.".strip()
        if table.shape[1] > _MAX_COLUMNS:
            caption = f"{caption} The first {_MAX_COLUMNS} of {table.shape[1]:,} columns.".strip()
        table = table.iloc[:max_rows, :_MAX_COLUMNS].astype(object)
        is_used = [not all(isinstance(v, str) and not v for v in column) for column in table.to_numpy().T]
        names, rows = list(compress(map(str, table.columns), is_used)), table.loc[:, is_used].to_numpy()
        places = _decimals(rows, names, digits)
        cells = [list(map(_cell, row, names, own)) for row, own in zip(rows, places.tolist(), strict=True)]
        return cls(
            list(compress(header, is_used)) if header else names,
            cells,
            [_is_numeric(column) for column in rows.T],
            caption,
        )

    def markdown(self) -> str:
        def line(cells: list[str]) -> str:
            return "| " + " | ".join(map(as_markdown, cells)) + " |\n"

        rule = "|" + "|".join(" ---: " if numeric else " --- " for numeric in self.numeric) + "|\n"
        return f"{as_markdown(self.caption)}\n\n{line(self.header)}{rule}{''.join(map(line, self.rows))}"

    def latex(self, name: str) -> str:
        """A table that is too wide for one of two columns spans both. It can be referred to as tab:`name`."""

        def line(cells: Iterable[str]) -> str:
            return " & ".join(cells) + " \\\\\n"

        headings = [textwrap.wrap(heading, _HEADING, break_long_words=False) or [""] for heading in self.header]
        longest = [max(map(len, [*lines, *cells])) for lines, *cells in zip(headings, *self.rows, strict=True)]
        columns = "".join("r" if n else "p{5cm}" if w > 45 else "l" for n, w in zip(self.numeric, longest, strict=True))
        caption = f"\\caption{{{_latex(self.caption)}}}\\label{{tab:{re.sub(r'[^A-Za-z0-9_-]', '-', name)}}}"
        head = f"\\toprule\n{line(map(_stacked, headings, self.numeric))}\\midrule\n"
        body = "".join(line(map(_latex, row)) for row in self.rows) + "\\bottomrule\n"
        if len(self.rows) > _ONE_PAGE:
            opening = f"% Needs booktabs and longtable.\n\\begin{{longtable}}{{{columns}}}\n{caption}\\\\\n"
            return f"{opening}{head}\\endfirsthead\n{head}\\endhead\n{body}\\end{{longtable}}\n"
        characters = sum(min(width, 35) + 2 for width in longest)
        kind = "table*" if characters > _ONE_COLUMN else "table"
        size = "\\small" if characters <= _BOTH_COLUMNS else "\\scriptsize\\setlength{\\tabcolsep}{4pt}"
        opening = f"% Needs booktabs.\n\\begin{{{kind}}}[htbp]\n\\centering{size}\n{caption}\n"
        return f"{opening}\\begin{{tabular}}{{{columns}}}\n{head}{body}\\end{{tabular}}\n\\end{{{kind}}}\n"

    def html(self) -> str:
        def line(tag: str, cells: list[str]) -> str:
            markup = (
                f'<{tag} style="text-align:{"right" if numeric else "left"}">{html.escape(cell)}</{tag}>'
                for cell, numeric in zip(cells, self.numeric, strict=True)
            )
            return f"<tr>{''.join(markup)}</tr>"

        body = "\n".join(line("td", row) for row in self.rows)
        table = f"<table>\n<thead>{line('th', self.header)}</thead>\n<tbody>\n{body}\n</tbody>\n</table>"
        return f"<p><em>{html.escape(self.caption)}</em></p>\n{table}" if self.caption else table


def flat(table: pd.DataFrame | pd.Series) -> pd.DataFrame:
    """Make columns of the rows' labels, and one line of a header. Nameless whole numbers only count the rows."""
    frame = table.to_frame() if isinstance(table, pd.Series) else table.copy(deep=False)
    if frame.columns.nlevels > 1:
        frame.columns = [" ".join(map(str, parts)).strip() for parts in frame.columns]
    counting = frame.index.names == [None] and pd.api.types.is_integer_dtype(frame.index)
    names = [name if name is not None else " " * level for level, name in enumerate(frame.index.names)]
    if counting or all(name in frame for name in names):
        return frame.reset_index(drop=True).rename_axis(columns=None)
    return frame.reset_index(names=names, allow_duplicates=True).rename_axis(columns=None)


def storable(table: pd.DataFrame) -> pd.DataFrame:
    """Return a table that Parquet can hold: one with headers that are distinct texts, and no column of mixed types."""
    table = table.rename(columns=str).infer_objects()
    table = table.loc[:, ~table.columns.duplicated()]
    return table.astype({name: "str" for name in table if table[name].dtype == object})


def _is_numeric(column: np.ndarray) -> bool:
    percentages = all(isinstance(value, str) and re.fullmatch(r"[<>]?[\d.]+%", value) for value in column)
    return pd.api.types.infer_dtype(column) in _NUMBERS or percentages


def _decimals(rows: np.ndarray, names: list[str], digits: int) -> np.ndarray:
    """Return each cell's decimals: more than `digits` where its whole row or column is small, as costs in USD are."""
    sizes = np.vectorize(lambda cell: abs(cell) if isinstance(cell, float) else np.nan, otypes=[float])(rows)
    sizes[:, [name in _NO_AMOUNTS or name.startswith("p_") for name in names]] = np.nan
    by_row, by_column = (np.fmax.reduce(sizes, axis, initial=0, keepdims=True) for axis in (1, 0))
    largest = np.minimum(by_row, by_column)
    is_small = (largest > 1e-7) & (largest < 0.1)
    return np.maximum(digits, np.where(is_small, 1 - np.floor(np.log10(largest.clip(1e-7, 1))), 0)).astype(int)


def _cell(value: object, column: str, digits: int) -> str:
    if pd.isna(value) is True:  # of a list it would say something for each item
        return "–"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if not isinstance(value, float):
        return " ".join(str(value).split())
    if column == "df":
        return f"{value:,.1f}"
    if column == "p" or column.startswith("p_"):
        return probability(value)
    return f"{round(value, 9):z.{digits}f}".replace("-", "−")  # rounded twice, so that noise cannot tip a half


def probability(p: float) -> str:
    """Write a probability to three places, never rounding it to a certainty."""
    return "<0.001" if p < 0.001 else ">0.999" if p > 0.999 else f"{round(p, 9):.3f}"


def as_markdown(text: str) -> str:
    return re.sub(r"([\\`*\[\]>|$~&]|<(?!0\.\d+$)|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", text)


def _stacked(lines: list[str], is_numeric: bool) -> str:
    """Return a heading in LaTeX, with its lines one above another."""
    text = r"\\".join(map(_latex, lines))
    side = "r" if is_numeric else "l"
    return text if len(lines) == 1 else rf"\begin{{tabular}}[b]{{@{{}}{side}@{{}}}}{text}\end{{tabular}}"


def _latex(text: str) -> str:
    return "".join(map(_in_latex, text.replace("--", "-\0-"))).replace("\0", "{}")


@functools.cache
def _in_latex(char: str) -> str:
    """pdflatex reads the Latin letters as they are. A sign for which LaTeX has no name stays too."""
    if char in _LATEX or ord(char) < 0x100:
        return _LATEX.get(char, char)
    from pylatexenc.latexencode import unicode_to_latex

    return unicode_to_latex(char, replacement_latex_protection="braces-all", unknown_char_warning=False)
