"""The `nb` of a notebook: all that its cells say, show, write and hand over goes through here."""

import base64
import dataclasses
import html
import re
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from functools import cached_property
from typing import Any, TypeAlias
from urllib.parse import quote

import pandas as pd
from IPython.display import display

from collab_utils._errors import InputError, did_you_mean
from collab_utils._files import digest, relative, shown, write_atomic
from collab_utils._long_steps import connect
from collab_utils._reading import Reader, log_table
from collab_utils.grading.llm import LLM
from collab_utils.study import Study
from collab_utils.study.findings import Findings
from collab_utils.study.tables import write_csv
from collab_utils.workbook import browsing, first_release, parameters
from collab_utils.workbook.gallery import Gallery
from collab_utils.workbook.ledger import Ledger
from collab_utils.workbook.printing import Printed, flat
from collab_utils.workbook.report import SIMULATED
from collab_utils.workbook.results import REPORT, Finding
from collab_utils.workbook.scribe import Scribe
from collab_utils.workbook.sources import code_of

_ROWS_ON_SCREEN, _ROWS_FOLDED, _ROWS_IN_PRINT = 20, 100, 1_000
_BOX = "max-width:46em;padding:.7em 1em .1em;border-left:4px solid #0072b2;background:rgba(0,114,178,.1)"

Table: TypeAlias = pd.DataFrame | pd.Series


class Notebook:
    """Whatever is given a `topic` goes into that section of the report too.

    After notebook 03, `study` has the scores that it settled on.
    """

    def __init__(self, ledger: Ledger, study: Study, namespace: dict[str, Any], *, by_hand: bool) -> None:
        self.step, self.run, self._ledger = ledger.step, ledger.run, ledger
        self._scribe = Scribe(ledger, study, namespace, by_hand=by_hand)
        self._drawn: dict[str, str] = {}
        self.study = study
        if (kept := ledger.load("scores", own=False)) is not None:
            ids, n = pd.concat([study.sessions["session_id"], study.solo["session_id"]]), len(study.sessions)
            scores = kept.set_index("session_id")["score"].reindex(pd.Index(ids)).to_numpy()
            sessions, solo = study.sessions.assign(score=scores[:n]), study.solo.assign(score=scores[n:])
            self.study = dataclasses.replace(study, sessions=sessions, solo=solo)

    @property
    def parameters(self) -> dict[str, Any]:
        """The values that this notebook and the earlier ones ran with."""
        return {name: value for record in self._ledger.so_far for name, value in record.parameters.items()}

    @property
    def labels(self) -> list[str]:
        """What every table and figure must say about the data."""
        said = (finding for record in self._ledger.so_far for finding in record.findings if not finding.outdated)
        return [SIMULATED] * self.study.config.simulated + [*dict.fromkeys(f.text for f in said if f.kind == "label")]

    def mark(self, label: str) -> None:
        """Put a label, such as "Provisional", on every table and figure from here on."""
        self._scribe.note(Finding(kind="label", text=label))
        self.warn(label)

    def needs(self, data: object, lack: str, topic: str | None = None) -> None:
        """If `data` is empty or false, skip the cells below this one, down to the end of its section, for `lack`."""
        if not self.has(data, lack, topic):
            self._scribe.watch.needs(lack)

    def has(self, data: object, lack: str, topic: str | None = None) -> bool:
        """Return whether there is `data` for a step, and say that it is skipped for `lack` if not."""
        present = bool(len(data) if hasattr(data, "__len__") else data)
        if not present:
            self.say(f"Skipped: {lack}.")
            self._report(topic, kind="lack", text=lack)
        return present

    # Saying things

    def say(self, text: str, topic: str | None = None) -> None:
        """Show a sentence."""
        _show(f"<p>{html.escape(str(text))}</p>", str(text))
        self._report(topic, kind="text", text=str(text))

    def warn(self, text: str, topic: str | None = None) -> None:
        """Say something that the terminal of `collab run` shows too."""
        print(text, file=sys.stderr, flush=True)
        self._report(topic, kind="text", text=str(text))

    def answer(self, paragraphs: Iterable[str | None], topic: str | None = None) -> None:
        """Show the main finding, set apart. Its first paragraph is in bold."""
        first, *rest = texts = [paragraphs] if isinstance(paragraphs, str) else [text for text in paragraphs if text]
        parts = [f"<b>{html.escape(first)}</b>", *map(html.escape, rest)]
        _show(f'<div style="{_BOX}">{"".join(f"<p>{part}</p>" for part in parts)}</div>', "\n".join(texts))
        for text in texts:
            self._report(topic, kind="text", text=text)

    def advice(self, setting: str, value: Any) -> str:
        """Return how to give a setting of the study, in the form that fits this run: a flag, or a line to type."""
        return Findings(self.study.path, self.run.in_notebook).setting(setting, value)

    def section(self, topic: str, title: str, place: float = 55) -> None:
        """Give the report a section. Sections go in the order of their places, and the one at 0 heads the page."""
        self._scribe.note(Finding(kind="section", topic=topic, text=title, place=place))

    def report(self) -> None:
        """Link to report.html, which is put together anew whenever a notebook has something to say."""
        path = self.run.out / REPORT
        address, name = relative(path, self._ledger.source.path.parent), shown(path, self.run.root)
        link = f'<a href="{quote(address.replace(chr(92), "/"))}" target="_blank">{html.escape(name)}</a>'
        _show(f"<p>The report: {link}</p>", f"The report: {name}")

    def _report(self, topic: str | None, **finding: Any) -> None:
        if not topic:
            return
        if topic not in self._topics:
            self._topics.add(topic)
            if hint := did_you_mean(topic, self._topics - {topic}):
                self.warn(f"The report has no section for the topic {topic}, so it gets one of its own.{hint}")
        self._scribe.note(Finding(topic=topic, **finding))

    @cached_property
    def _topics(self) -> set[str]:
        code = "\n".join([*code_of(self._ledger.notebooks), self._scribe.watch.cell.source])
        said = {
            finding.topic for record in self._ledger.so_far for finding in record.findings if finding.kind == "section"
        }
        return {*re.findall(r"\.section\(\s*[\"'](.+?)[\"']", code), *said, *first_release.SECTIONS}

    # Tables and figures

    def show(
        self, table: Table, caption: str = "", digits: int = 2, rows: int = _ROWS_ON_SCREEN, *, topic: str | None = None
    ) -> None:
        """Show a table's first `rows`, without writing it. An empty one shows nothing."""
        if len(table):
            printed = Printed.of(flat(table), caption, digits, rows or _ROWS_ON_SCREEN)
            if rows:
                _show(printed.html(), printed.markdown().strip())
            self._report(topic, kind="table", table=printed)

    def table(
        self,
        table: Table,
        name: str,
        caption: str = "",
        digits: int = 2,
        *,
        rows: int = _ROWS_ON_SCREEN,
        own: bool = True,
        topic: str | None = None,
    ) -> None:
        """Show a table's first `rows`, and write it as csv, md and tex, with labels if it is this study's `own`."""
        if not len(table):
            return
        table, labels = flat(table), self.labels if own else []
        if names := self._scribe.claim([f"tables/{_plain(name)}.{suffix}" for suffix in ("csv", "md", "tex")]):
            csv, md, tex = map(self._ledger.path, names)
            # A csv has no caption, so it carries the first word of each label in a last column.
            words = ", ".join(text.split()[0].rstrip(":").lower() for text in labels)
            write_csv(table.assign(data=words) if words else table, csv)
            printed = Printed.of(table, " ".join([caption, *labels]).strip(), digits, _ROWS_IN_PRINT)
            write_atomic(md, printed.markdown())
            write_atomic(tex, printed.latex())
        if rows or topic:
            self.show(table, caption, digits, rows, topic=topic)

    def figure(
        self,
        figure: Any,
        name: str,
        description: str = "",
        *,
        label: str | None = None,
        topic: str | None = None,
        caption: str = "",
        numbers: Table | None = None,
    ) -> None:
        """Show a figure, or that of an Axes or a seaborn grid, and write it as png and pdf.

        `description` is for readers who cannot see it. In the report, `caption` stands under it, and then the table
        of its `numbers`, folded away.
        """
        import matplotlib.pyplot as plt

        figure, description = figure.figure, description or name
        gallery = Gallery(self._ledger.results.scratch / "cache" / "figures" / digest([self.step, name])[:16])
        files, legible = gallery.render(figure, "\n".join(self.labels) if label is None else label)
        plt.close(figure)
        if names := self._scribe.claim([f"{_plain(name)}.{suffix}" for suffix in files]):
            for file, content in zip(names, files.values(), strict=True):
                write_atomic(self._ledger.path(file), content)
            table = None if numbers is None else Printed.of(flat(numbers), "", 2, _ROWS_FOLDED)
            about = {"description": description, "text": caption or description, "inches": figure.get_figwidth()}
            self._report(topic, kind="figure", file=names[0], table=table, **about)
            self._drawn |= {} if topic else {names[0]: description}
        if not legible:
            self.warn(f"{name}: no installed font has all its characters. Install one that has, such as Noto Sans CJK.")
        size = {"image/png": {"width": round(100 * figure.get_figwidth()), "alt": description}}
        picture = {"image/png": base64.b64encode(files["png"]).decode(), "text/plain": description}
        display(picture, metadata=size, raw=True)

    def sliders(self, draw: Callable[..., Any], priors: dict[str, float], suggested: dict[str, float] | None) -> None:
        """Show sliders for the priors, over the figure or table that `draw` makes of them. They need a live kernel."""
        if self._scribe.by_hand:
            from collab_utils.workbook.sliders import sliders

            top = abs(self.study.config.score_range[1]) or 1
            display(sliders(draw, priors, suggested, top, self.run.command, "\n".join(self.labels)))
        elif suggested:
            settings = " ".join(f"{name.upper()}={value:.3g}" for name, value in suggested.items())
            self.say(f"The sliders appear when this cell runs in JupyterLab. The data suggest {settings}.")

    def browse(self, table: pd.DataFrame, page_of: Callable[[Any], browsing.Page]) -> None:
        """Show a sortable list of a table's rows, over the texts that `page_of` gives for the chosen one's label."""
        if self._scribe.by_hand:
            display(browsing.browser(table, page_of))
        else:
            _show(*browsing.first_page(table, page_of))

    # Hand-over

    def keep(self, **tables: Table) -> None:
        """Hand tables to later notebooks."""
        for name, table in tables.items():
            if self._scribe.may_save():
                self._ledger.keep(_plain(name), pd.DataFrame(table) if isinstance(table, pd.Series) else table)

    def load(self, name: str) -> pd.DataFrame:
        """Return a table that this notebook or an earlier one kept. It is empty if that step was skipped."""
        if (table := self._ledger.load(name)) is not None:
            return table
        cells = [cell for cell in code_of([*self._ledger.earlier, self._ledger.source]) if ".keep(" in cell]
        calls = " ".join(call for cell in cells for call in re.findall(r"(?s)\.keep\(.*", cell))
        kept = {*re.findall(r"(\w+)=", calls), *(name for record in self._ledger.so_far for name in record.kept)}
        if name not in kept:
            self.warn(f"No notebook up to this one keeps a table called {name}.{did_you_mean(name, kept)}")
        return pd.DataFrame()

    def finish(self) -> None:
        """The last line of the first release's notebooks, which leave the report's layout to the package."""
        if self._scribe.may_save():
            for finding in first_release.layout(self._ledger, self._drawn):
                self._scribe.note(finding)
            self._scribe.end_of_script()

    # Machinery

    @cached_property
    def executor(self) -> Executor | None:
        """The Dask cluster that the run was given, if any."""
        return connect(self.run.scheduler) if self.run.scheduler else None

    @cached_property
    def reader(self) -> Reader:
        return Reader(self._ledger.results.scratch / "cache", self.executor)

    def logs(self) -> pd.DataFrame:
        """Return format, turns, tool_calls, minutes, tokens and warnings for each session that has a log."""
        return log_table(self.study, self.reader)

    def llm(self, live: bool = False, budget: float | None = None, allow_code: bool = False) -> LLM:
        """Return the way to this study's models. Only a `live` one sends anything."""
        llm = LLM(self.study, parameters.checked("LIVE", live), parameters.checked("BUDGET", budget), self.reader)
        llm.allow_code = parameters.checked("ALLOW_CODE", allow_code)
        self._scribe.oversee(llm)
        return llm


def _plain(name: str) -> str:
    if not re.fullmatch(r"\w[^/\\:*?\"<>|\n]*", str(name)):
        raise InputError(
            f"{name!r} cannot be the name of a result. Give a plain one, such as my_table, with no folder."
        )
    return name


def _show(markup: str, text: str) -> None:
    # The classes keep MathJax from reading a $ in someone's text as a formula.
    display({"text/html": f'<div class="tex2jax_ignore mathjax_ignore">{markup}</div>', "text/plain": text}, raw=True)
