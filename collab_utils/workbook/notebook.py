"""The `nb` of a notebook: all that its cells say, show, write and hand over goes through here."""

import base64
import dataclasses
import html
import os
import sys
from collections.abc import Callable
from concurrent.futures import Executor
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd
from IPython.display import display

from collab_utils._files import shown, write_atomic
from collab_utils.outputs.tables import Printed
from collab_utils.study import Study
from collab_utils.study.tables import write_csv
from collab_utils.workbook import parameters
from collab_utils.workbook.ledger import Ledger
from collab_utils.workbook.places import RUN_VARIABLE, Run

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from collab_utils._reading import Reader
    from collab_utils.grading.llm import LLM

SIMULATED = "Simulated data: not evidence about real people or agents."
_ROWS_ON_SCREEN, _ROWS_IN_PRINT = 20, 1_000


def begin(step: str, namespace: dict[str, Any]) -> "Notebook":
    """Find the run, open the notebook on it, and show which study that is."""
    by_hand = RUN_VARIABLE not in os.environ
    chosen = namespace.get("STUDY") if step == "01" and by_hand else None
    run = Run.of(str(chosen)) if chosen else Run.current()
    notebook = Notebook(step, run, namespace)
    if by_hand:
        run.remember()
    if "matplotlib" in sys.modules:
        from collab_utils.outputs.figures import use_style

        use_style()
    title, rest = f"Study: {notebook.study.name}", " ".join([f"({shown(run.study, run.root)}).", *notebook.labels])
    _show(f"<p><b>{html.escape(title)}</b> {html.escape(rest)}</p>", f"{title} {rest}")
    return notebook


class Notebook:
    """From notebook 04 on, `study` has the scores that notebook 03 settled on."""

    def __init__(self, step: str, run: Run, namespace: dict[str, Any]) -> None:
        self.step, self.run = step, run
        self._ledger = Ledger(step, run, namespace)
        self._results = self._ledger.results
        self._llm: LLM | None = None
        self.study = self._scored(run.load()) if step > "03" else run.load()
        self._ledger.open()

    def _scored(self, study: Study) -> Study:
        scores = self.load("scores").set_index("session_id")["score"]
        sessions, solo = (
            runs.assign(score=scores.reindex(runs["session_id"]).to_numpy()) for runs in (study.sessions, study.solo)
        )
        return dataclasses.replace(study, sessions=sessions, solo=solo)

    @property
    def parameters(self) -> dict[str, Any]:
        """The values that this notebook and the earlier ones ran with."""
        return {name: value for record in self._results.steps.values() for name, value in record["parameters"].items()}

    @property
    def labels(self) -> list[str]:
        """What every table and figure must say about the data."""
        labels = [label for record in self._results.steps.values() for label in record["labels"]]
        return [SIMULATED] * self.study.config.simulated + labels

    def mark(self, label: str) -> None:
        """Put a label, such as "Provisional", on every table and figure from here to notebook 06."""
        self._ledger.label(label)
        self.warn(label)

    # Saying things. Text with a `topic` goes into the report too.

    def say(self, text: str, topic: str | None = None) -> None:
        """Show a sentence."""
        _show(f"<p>{html.escape(text)}</p>", text)
        self._ledger.note(topic, text)

    def warn(self, text: str, topic: str | None = None) -> None:
        """Say something that the terminal of `collab run` shows too."""
        print(text, file=sys.stderr, flush=True)
        self._ledger.note(topic, text)

    def has(self, data: object, lack: str, topic: str | None = None) -> bool:
        """Return whether there is `data` for a step, and say that it is skipped for `lack` if not."""
        present = bool(len(data) if hasattr(data, "__len__") else data)
        if not present:
            self.say(f"Skipped: {lack}.")
            self._ledger.note(topic and f"lacking:{topic}", lack)
        return present

    # Tables and figures

    def show(self, table: pd.DataFrame, caption: str = "", digits: int = 2, rows: int = _ROWS_ON_SCREEN) -> None:
        """Show a table, without writing it. An empty one shows nothing."""
        if len(table):
            printed = Printed.of(_flat(table), caption, digits, rows)
            _show(printed.html(), printed.markdown().strip())

    def table(
        self,
        table: pd.DataFrame,
        name: str,
        caption: str,
        digits: int = 2,
        *,
        rows: int = _ROWS_ON_SCREEN,
        own: bool = True,
    ) -> None:
        """Show a table's first `rows`, and write it as csv, md and tex, with labels if it is this study's `own`."""
        if not len(table):
            return
        table, labels = _flat(table), self.labels if own else []
        csv, md, tex = self._ledger.claim(*(f"tables/{name}.{suffix}" for suffix in ("csv", "md", "tex")))
        # A csv has no caption, so it carries the first word of each label in a last column.
        words = ", ".join(text.split()[0].rstrip(":").lower() for text in labels)
        write_csv(table.assign(data=words) if words else table, csv)
        printed = Printed.of(table, " ".join([caption, *labels]), digits, _ROWS_IN_PRINT)
        write_atomic(md, printed.markdown())
        write_atomic(tex, printed.latex())
        if rows:
            self.show(table, caption, digits, rows)

    def figure(self, figure: "Figure", name: str, description: str, *, label: str | None = None) -> None:
        """Show a figure, and write it as png and pdf. `description` is for readers who cannot see it."""
        import matplotlib.pyplot as plt

        from collab_utils.outputs.figures import render

        files, legible = render(figure, "\n".join(self.labels) if label is None else label)
        plt.close(figure)
        paths = self._ledger.claim(*(f"{name}.{suffix}" for suffix in files))
        for path, content in zip(paths, files.values(), strict=True):
            write_atomic(path, content)
        self._ledger.describe(name, description)
        if not legible:
            self.warn(
                f"{name}: no installed font has all of its characters. Install one that has, such as Noto Sans CJK."
            )
        size = {"image/png": {"width": round(100 * figure.get_figwidth()), "alt": description}}
        display(
            {"image/png": base64.b64encode(files["png"]).decode(), "text/plain": description}, metadata=size, raw=True
        )

    def sliders(
        self, rate: Callable[..., pd.DataFrame], priors: dict[str, float], suggested: dict[str, float] | None
    ) -> None:
        """Show sliders for the priors. They need a live kernel, so a saved run shows a command in their place."""
        if RUN_VARIABLE not in os.environ:
            from collab_utils.workbook.sliders import sliders

            display(sliders(rate, priors, suggested, abs(self.study.config.score_range[1]) or 1, self.run.command))
        elif suggested:
            settings = " ".join(f"{name.upper()}={value:.3g}" for name, value in suggested.items())
            self.say(f"The sliders appear when this cell runs in JupyterLab. The data suggest {settings}.")

    def report(self) -> None:
        """Write report.html from what the notebooks said and drew."""
        from collab_utils.outputs.report import report

        tables = {name: self.load(name) for name in ("leaderboard", "agents")}
        (path,) = self._ledger.claim("report.html")
        write_atomic(path, report(self.study.name, self.labels, self._ledger.findings(), tables, self.run.out))

    # Hand-over

    def keep(self, **tables: pd.DataFrame) -> None:
        """Hand tables to later notebooks."""
        for name, table in tables.items():
            self._ledger.hand_over(f"{name}.parquet", table.to_parquet())

    def load(self, name: str) -> pd.DataFrame:
        """Return a table that a notebook kept. It is empty if that step was skipped."""
        return self._results.handed_over(name)

    def finish(self) -> None:
        """Record the inputs and parameters, which lets the next notebook run."""
        self._ledger.close(self._llm.budget.spent if self._llm else 0)

    # Machinery

    @cached_property
    def executor(self) -> Executor | None:
        """The Dask cluster that the run was given, if any."""
        if not self.run.scheduler:
            return None
        from collab_utils._long_steps import connect

        return connect(self.run.scheduler)

    @cached_property
    def reader(self) -> "Reader":
        from collab_utils._reading import Reader

        return Reader(self._results.scratch / "cache", self.executor)

    def logs(self) -> pd.DataFrame:
        """Return format, turns, tool_calls, minutes, tokens and warnings for each session that has a log."""
        from collab_utils._reading import log_table

        return log_table(self.study, self.reader)

    def llm(self, live: bool, budget: float | None) -> "LLM":
        """Return the way to this study's models. Only a `live` one sends anything."""
        from collab_utils.grading.llm import LLM

        self._llm = LLM(self.study, parameters.checked("LIVE", live), parameters.checked("BUDGET", budget), self.reader)
        self._llm.before_asking = self._ledger.require_unchanged
        return self._llm


def _flat(table: pd.DataFrame) -> pd.DataFrame:
    """Make columns of a named index, and drop a nameless one."""
    return table.reset_index(drop=not any(table.index.names)).rename_axis(columns=None)


def _show(markup: str, text: str) -> None:
    # The classes keep MathJax from reading a $ in someone's text as a formula.
    display({"text/html": f'<div class="tex2jax_ignore mathjax_ignore">{markup}</div>', "text/plain": text}, raw=True)
