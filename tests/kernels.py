"""Notebooks run in this process, which spares the seconds that each real kernel takes to start and import.

A `Kernel` is a real IPython shell. `test_runs.py`, `test_example.py` and `test_browser.py` use papermill and Lab.
"""

import atexit
import builtins
import contextlib
import io
import os
import sys
import warnings
from concurrent.futures import Future
from pathlib import Path
from unittest import mock

import matplotlib as mpl
import nbformat
from IPython.core.displaypub import CapturingDisplayPublisher
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from collab_utils.workbook import kernel
from collab_utils.workbook.gallery import Gallery

mpl.use("agg")
_RENDER = Gallery.render


class Kernel:
    """A notebook that is open, as Lab has it: cells can be edited, run in any order, and saved."""

    def __init__(self, path, variables=None):
        self.path, self.notebook = Path(path), nbformat.read(path, 4)
        self._folder, self._variables, self._style = self.path.parent, variables or {}, dict(mpl.rcParamsOrig)
        self._path, self._filters = [*sys.path], [*warnings.filters]
        with self._as_the_only_shell(None):
            self.shell = InteractiveShell(config=Config(HistoryManager={"enabled": False}))
        atexit.unregister(self.shell.atexit_operations)
        self.shell.showtraceback = self.shell.showsyntaxerror = lambda *_, **__: None
        self.shell.display_pub, self.names = CapturingDisplayPublisher(), self.shell.user_ns
        self.names |= {} if variables else {"__session__": str(path)}

    @property
    def cells(self):
        return [cell for cell in self.notebook.cells if cell.cell_type == "code"]

    def cell(self, text):
        return next(cell for cell in self.cells if text in cell.source)

    def edit(self, old, new):
        cell = self.cell(old)
        cell.source = cell.source.replace(old, new)
        return cell

    def add(self, source, after=None):
        place = self.notebook.cells.index(after) + 1 if after else len(self.notebook.cells)
        self.notebook.cells.insert(place, cell := nbformat.v4.new_code_cell(source))
        return cell

    def save(self):
        nbformat.write(self.notebook, self.path)

    def run(self, *cells):
        """Run these cells, or else all, and return what they showed and printed. An error is raised here."""
        return "".join(self._run(cell) for cell in cells or self.cells)

    def _run(self, cell):
        shown, self.printed, self.warned = self.shell.display_pub.outputs, io.StringIO(), io.StringIO()
        shown.clear()
        with self._as_the_only_shell(self.shell), self._in_its_own_process():
            result = self.shell.run_cell(cell.source, store_history=True, cell_id=None if self._variables else cell.id)
        texts = [self.printed.getvalue(), self.warned.getvalue(), *(each["data"]["text/plain"] for each in shown)]
        cell.outputs = [nbformat.v4.new_output("display_data", {"text/plain": text}) for text in texts if text]
        result.raise_error()
        assert "Error in callback" not in texts[0] + texts[1], texts
        return "".join(f"{text}\n" for text in texts if text)

    @contextlib.contextmanager
    def _as_the_only_shell(self, shell):
        with mock.patch.object(InteractiveShell, "_instance", shell), mock.patch.object(sys, "path", self._path):
            main, nested = sys.modules["__main__"], hasattr(builtins, "__IPYTHON__")
            builtins.__IPYTHON__ = True
            try:
                yield
            finally:
                sys.modules["__main__"] = main
                if not nested:
                    del builtins.__IPYTHON__

    @contextlib.contextmanager
    def _in_its_own_process(self):
        with (
            contextlib.chdir(self._folder),
            mock.patch.dict(os.environ, self._variables),
            contextlib.redirect_stdout(self.printed),
            contextlib.redirect_stderr(self.warned),
            warnings.catch_warnings(),
            mpl.rc_context(),
        ):
            warnings.filters[:] = self._filters
            warnings.showwarning = lambda message, kind, *_: print(f"{kind.__name__}: {message}", file=sys.stderr)
            dict.update(mpl.rcParams, {name: value for name, value in self._style.items() if name != "backend"})
            try:
                yield
            finally:
                self._filters = [*warnings.filters]
                self._folder, self._style = Path.cwd(), dict(dict.items(mpl.rcParams))


class _Execution:
    """Runs to its end at once."""

    def __init__(self, *arguments):
        self.ended, self._warned = Future(), io.StringIO()
        try:
            with contextlib.redirect_stderr(self._warned):
                self.ended.set_result(_run_notebook(*arguments))
        except kernel.CellFailed as failure:
            self.ended.set_exception(failure)

    def watch(self):
        sys.stderr.write(self._warned.getvalue())

    def close(self):
        pass

    kill = close


def _run_notebook(opened, source, copy, parameters):
    """As papermill does."""
    if parameters:
        tagged = next(cell for cell in opened.cells if "parameters" in cell.metadata.get("tags", []))
        opened.add("\n".join(f"{name} = {value!r}" for name, value in parameters.items()), tagged)
    try:
        for cell in opened.cells:
            try:
                opened.run(cell)
            except Exception as error:
                raise kernel.CellFailed(cell.source, type(error).__name__, str(error)) from error
            finally:
                sys.stderr.write(opened.warned.getvalue())
    finally:
        nbformat.write(opened.notebook, copy)


def _titles_only(_, figure, label):
    return dict.fromkeys(["png", "pdf"], f"{[ax.get_title('left') for ax in figure.axes]} {label}".encode()), True


@contextlib.contextmanager
def in_this_process(draw=False):
    """While this lasts, runs and catching up use a `Kernel` for each notebook.

    Rendering takes half of a run, so unless a test is to `draw`, a figure's files hold only its titles and label.
    """

    def started(notebook, variables):
        return contextlib.nullcontext(Kernel(notebook.path, variables))

    with (
        mock.patch("gc.collect"),  # multipletests asks for it, which is slow in a process as large as this
        mock.patch.multiple(kernel, starter=lambda _: contextlib.nullcontext(started), Execution=_Execution),
        mock.patch("collab_utils.workbook.gallery.Gallery.render", _RENDER if draw else _titles_only),
    ):
        yield
