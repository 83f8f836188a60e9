"""What a cell shows. On a user's study it is on screen only, so a saved notebook holds nothing about their people."""

import html
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from IPython import get_ipython
from IPython.display import display

from collab_utils._files import shown
from collab_utils._privacy.git import EXAMPLES
from collab_utils._text import as_redrawn, without_colour
from collab_utils.workbook.sources import OURS

if TYPE_CHECKING:
    from collab_utils.workbook.unsaved_widgets import UnsavedHTML

_WARNING = "var(--jp-rendermime-error-background, #fdd)"  # the background


def show(markup: str, text: str) -> None:
    """Show markup. `text` stands for it where there is no browser."""
    if screen := _private_screen():
        screen.show(markup)
    else:
        show_and_save(markup, text)


def show_and_save(markup: str, text: str) -> None:
    # The classes keep MathJax from reading a $ in someone's text as a formula.
    display({"text/html": f'<div class="tex2jax_ignore mathjax_ignore">{markup}</div>', "text/plain": text}, raw=True)


def show_picture(png: str, width: int, description: str) -> None:
    """Show a picture that is given in base64."""
    if screen := _private_screen():
        screen.show(f'<img src="data:image/png;base64,{png}" width="{width}" alt="{html.escape(description)}">')
    else:
        size = {"image/png": {"width": width, "alt": description}}
        display({"image/png": png, "text/plain": description}, metadata=size, raw=True)


def placeholder(root: Path, study: Path) -> str:
    """Return what is saved in place of each output. `collab forget` knows a study's notebooks by it."""
    return f"Not saved, since it is from {shown(study, root)}. Run the notebook to see it."


def choose_screen(root: Path, study: Path, notebook: Path) -> None:
    """From here on, keep this kernel's outputs out of its notebook, unless the study is a public example."""
    shell = get_ipython()
    if earlier := _private_screen():
        earlier.detach()
    if hasattr(shell, "kernel") and study not in [(root / example).resolve() for example in EXAMPLES]:
        PrivateScreen(shell, placeholder(root, study), is_ours=notebook.stem in OURS).attach()


def _private_screen() -> "PrivateScreen | None":
    shell = get_ipython()
    return shell.meta.get("private_screen") if shell else None


class PrivateScreen:
    """Takes a kernel's warnings and errors too, since any may quote a row. A user's own notebook keeps its prints."""

    def __init__(self, shell: Any, placeholder: str, *, is_ours: bool) -> None:
        self._shell, self._placeholder, self._is_ours = shell, placeholder, is_ours
        self._stdout, self._stderr = sys.stdout, sys.stderr

    def attach(self) -> None:
        self._shell.meta["private_screen"] = self
        self._shell._showtraceback = self._show_error  # IPython's hook for where a traceback goes
        self._shell.events.register("pre_run_cell", self._begin_cell)
        self._shell.events.register("post_run_cell", self._end_cell)
        self._redirect(prints=True)  # catching up says which of the study's files have changed

    def detach(self) -> None:
        del self._shell.meta["private_screen"], self._shell._showtraceback
        self._shell.events.unregister("pre_run_cell", self._begin_cell)
        self._shell.events.unregister("post_run_cell", self._end_cell)
        sys.stdout, sys.stderr = self._stdout, self._stderr

    def show(self, markup: str) -> "UnsavedHTML":
        from collab_utils.workbook.unsaved_widgets import UnsavedHTML  # a run does without widgets

        widget = UnsavedHTML(markup, placeholder=self._placeholder)
        display(widget)
        return widget

    def _begin_cell(self, info: Any) -> None:
        self._redirect(prints=self._is_ours and info.store_history)  # an editor reads what its hidden code prints

    def _end_cell(self, _: object) -> None:
        """Warnings stay redirected, since the report is written after the cell."""
        sys.stdout = self._stdout

    def _redirect(self, *, prints: bool) -> None:
        sys.stderr = _UnsavedStream(self._stderr, self, _WARNING)
        if prints:
            sys.stdout = _UnsavedStream(self._stdout, self, "none")

    def _show_error(self, kind: type, _: BaseException, lines: list[str]) -> None:
        """The cell still fails, and so stops Run All, but with an error that has no message to save."""
        self.show(_preformatted("\n".join(lines), _WARNING))
        line = f"{kind.__name__}: this cell stopped. The reason is shown above, and is kept out of the notebook's file."
        type(self._shell)._showtraceback(self._shell, kind, "", [line])


class _UnsavedStream:
    """What one cell writes to a stream. Its widget appears with the first text."""

    def __init__(self, stream: TextIO, screen: PrivateScreen, background: str) -> None:
        self._stream, self._screen, self._background, self._text = stream, screen, background, ""
        self._widget: UnsavedHTML | None = None

    def __getattr__(self, name: str) -> Any:
        """All but writing is left to the kernel's own stream, which must still be told which cell is running."""
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        self._text += text
        if self._text.strip():
            self._widget = self._widget or self._screen.show("")
            self._widget.value = _preformatted(self._text, self._background)
        return len(text)


def _preformatted(text: str, background: str) -> str:
    style = f"margin:0;padding:.3em;white-space:pre-wrap;word-break:normal;background:{background}"
    return f'<pre style="{style}">{html.escape(as_redrawn(without_colour(text)))}</pre>'
