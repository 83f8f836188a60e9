"""Notebooks run in this process, which spares the seconds that each real kernel takes to start and import.

A `Kernel` is a real IPython shell. `test_runs.py`, `test_example.py` and `test_browser.py` use papermill and Lab.
"""

import atexit
import builtins
import contextlib
import io
import os
import re
import sys
import traceback
import warnings
from pathlib import Path
from unittest import mock

import matplotlib as mpl
import nbformat
from IPython.core.displaypub import CapturingDisplayPublisher
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from collab_utils import InputError
from collab_utils.rating import NoFit
from collab_utils.workbook.figures import render
from collab_utils.workbook.kernels import NotebookFailed

mpl.use("agg")


class Kernel:
    """A notebook that is open, as Lab has it: cells can be edited, run in any order, and saved."""

    def __init__(self, path, variables=None):
        self.path, self.notebook = Path(path), nbformat.read(path, 4)
        self._folder, self._variables, self._style = self.path.parent, variables or {}, dict(mpl.rcParamsOrig)
        self._in_lab = variables is None
        self._path, self._filters = [*sys.path], [*warnings.filters]
        with self._as_the_only_shell(None):
            self.shell = InteractiveShell(config=Config(HistoryManager={"enabled": False}))
        atexit.unregister(self.shell.atexit_operations)
        self.shell.showtraceback = self.shell.showsyntaxerror = lambda *_, **__: None
        self.shell.display_pub, self.names = CapturingDisplayPublisher(), self.shell.user_ns
        self.names |= {} if variables is not None else {"__session__": str(path)}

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

    def run_hidden(self, code):
        """Run code as VS Code does between cells, to fill its list of variables."""
        with self._as_the_only_shell(self.shell), self._in_its_own_process():
            self.shell.run_cell(code, store_history=False).raise_error()

    def _run(self, cell):
        shown, self.printed, self.warned = self.shell.display_pub.outputs, io.StringIO(), io.StringIO()
        shown.clear()
        with self._as_the_only_shell(self.shell), self._in_its_own_process():
            result = self.shell.run_cell(cell.source, store_history=True, cell_id=cell.id if self._in_lab else None)
        printed = re.sub(r"Out\[\d+\]: ", "", self.printed.getvalue())
        texts = [printed, self.warned.getvalue(), *(each["data"]["text/plain"] for each in shown)]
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


class _InThisProcess:
    """Stands in for the runner's kernel, and runs a notebook as papermill does."""

    def execute(self, source, copy, parameters, variables, stderr):
        opened = Kernel(source.path, variables)
        if parameters:
            tagged = next(cell for cell in opened.cells if "parameters" in cell.metadata.get("tags", []))
            opened.add("\n".join(f"{name} = {value!r}" for name, value in parameters.items()), tagged)
        try:
            for cell in opened.cells:
                try:
                    opened.run(cell)
                except (InputError, NoFit) as error:
                    raise InputError(str(error)) from None
                except Exception as error:
                    raise NotebookFailed(f"{source.name}: {cell.source}\n{traceback.format_exc()}") from error
                finally:
                    stderr.write(opened.warned.getvalue())
        finally:
            nbformat.write(opened.notebook, copy)

    def close(self):
        pass

    interrupt = kill = close


def _titles_only(figure, label, kinds=("png", "pdf")):
    return dict.fromkeys(kinds, f"{[ax.get_title('left') for ax in figure.axes]} {label}".encode()), True


@contextlib.contextmanager
def in_this_process(draw=False):
    """While this lasts, runs and catching up use a `Kernel` for each notebook, one after another.

    Rendering takes half of a run, so unless a test is to `draw`, a figure's files hold only its titles and label.
    """
    with (
        mock.patch("gc.collect"),  # multipletests asks for it, which is slow in a process as large as this
        mock.patch("collab_utils.workbook.kernels.Kernel", _InThisProcess),
        mock.patch("collab_utils.workbook.runner.kernels_at_once", return_value=1),
        mock.patch("collab_utils.workbook.figures.render", render if draw else _titles_only),
    ):
        yield
