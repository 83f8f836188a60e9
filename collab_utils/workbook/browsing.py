"""One row of a table at a time, chosen from a list that can be sorted. All that is shown is text, never markup."""

import html
from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from collab_utils._errors import InputError

Page = Mapping[str, Any]  # a heading for each text, or for a page within the page
_LONGEST = 500_000  # characters of one text; a browser stalls on many more
_TEXT = "white-space:pre-wrap;overflow-wrap:anywhere;word-break:normal;margin:.2em 0 .8em 1.2em;padding:0"


def as_html(page: Page) -> str:
    """A text is folded away under its heading. A group of texts is open."""
    parts = []
    for heading, content in page.items():
        title = f"<b>{html.escape(heading)}</b>"
        if isinstance(content, Mapping):
            inner = "".join(f"<div>{html.escape(name)}</div>{_text(text)}" for name, text in content.items())
            parts.append(
                f'<details open><summary>{title}</summary><div style="margin-left:1.2em">{inner}</div></details>'
            )
        else:
            folded = f'<div style="max-height:30em;overflow:auto">{_text(content)}</div>'
            parts.append(f"<details><summary>{title}</summary>{folded}</details>")
    return f'<div class="tex2jax_ignore mathjax_ignore" style="max-width:60em;line-height:1.6">{"".join(parts)}</div>'


def _text(text: str) -> str:
    rest = f"\n[{len(text) - _LONGEST:,} more characters, too many to show here]" * (len(text) > _LONGEST)
    return f'<pre style="{_TEXT}">{html.escape(text[:_LONGEST] + rest)}</pre>'


def labels(table: pd.DataFrame) -> dict[Any, str]:
    """Return each row in words."""
    return {
        id: ", ".join([str(id), *(f"{name} {value:.4g}" for name, value in row.items() if pd.notna(value))])
        for id, row in table.to_dict("index").items()
    }


def first_page(table: pd.DataFrame, page_of: Callable[[Any], Page]) -> tuple[str, str]:
    """Return the page that the browser starts on, as HTML, and a line of text that stands for it."""
    first = table.sort_values(table.columns[0], ascending=False, kind="stable").head(1)
    line = f"{labels(first)[first.index[0]]}. A list of the others appears when this cell runs in JupyterLab."
    return f"<p>{html.escape(line)}</p>{as_html(page_of(first.index[0]))}", line


def browser(table: pd.DataFrame, page_of: Callable[[Any], Page]) -> Any:
    """The list can be sorted by each of the table's columns."""
    import ipywidgets as widgets

    from collab_utils.workbook.unsaved_widgets import UnsavedHTML, UnsavedSelect

    orders = {f"{name}, {end} first": (name, end == "lowest") for name in table for end in ("highest", "lowest")}
    order = widgets.Dropdown(options=list(orders), description="Sort by", layout={"width": "42em"})
    choice = UnsavedSelect(rows=8, layout={"width": "42em"})
    page, words = UnsavedHTML(), labels(table)

    def sort(_: object = None) -> None:
        name, ascending = orders[order.value]
        ids = table.sort_values(name, ascending=ascending, kind="stable").index
        choice.value = next(iter(ids), None)
        choice.options = [(words[id], id) for id in ids]

    def show(_: object) -> None:
        try:
            page.value = "" if choice.value is None else as_html(page_of(choice.value))
        except InputError as error:
            page.value = as_html({"This cannot be shown": {"": str(error)}})

    order.observe(sort, "value")
    choice.observe(show, "value")
    sort()
    return widgets.VBox([order, choice, page])
