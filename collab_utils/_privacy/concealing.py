"""Pseudonyms for the names on a finished page or figure, so that it names nobody whichever cell made it."""

import html
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from collab_utils._privacy.pseudonyms import Pseudonyms

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_STYLE_OR_TEXT = re.compile(r'<style>.*?</style>|((?<=>)[^<]+|(?<= alt=")[^"]+)', re.DOTALL)


def concealed_page(page: str, pseudonyms: Pseudonyms) -> str:
    def concealed(part: re.Match[str]) -> str:
        text = html.unescape(part[1] or "")
        public = pseudonyms.conceal(text, is_prose=True)
        return part[0] if public == text else html.escape(public)

    return _STYLE_OR_TEXT.sub(concealed, page)


@contextmanager
def concealed_figure(figure: "Figure", pseudonyms: Pseudonyms) -> Iterator[bool]:
    """While this lasts, the figure names nobody. Yield whether it did."""
    from matplotlib.axis import Axis
    from matplotlib.text import Text
    from matplotlib.ticker import FixedFormatter, FuncFormatter

    is_changed = False
    with ExitStack() as undo:
        for axis in figure.findobj(Axis):
            formatter = axis.get_major_formatter()
            labels = list(map(str, formatter.format_ticks(list(axis.get_majorticklocs()))))  # they may be numbers
            if (public := [pseudonyms.conceal(label, is_prose=True) for label in labels]) != labels:
                undo.callback(axis.set_major_formatter, formatter)
                axis.set_major_formatter(FuncFormatter(FixedFormatter(public)))  # drawing writes the labels anew
                is_changed = True
        for text in figure.findobj(Text):
            if (wording := pseudonyms.conceal(text.get_text(), is_prose=True)) != text.get_text():
                undo.callback(text.set_text, text.get_text())
                text.set_text(wording)
                is_changed = True
        yield is_changed
