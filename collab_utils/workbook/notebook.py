"""The `nb` of a notebook: all that its cells say, show, write and hand over goes through here."""

import base64
import html
import re
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from functools import cached_property, partial
from typing import Any, TypeAlias
from urllib.parse import quote

import pandas as pd
from IPython.display import display

from collab_utils._errors import InputError, did_you_mean
from collab_utils._files import relative, shown
from collab_utils._long_steps import connect
from collab_utils._privacy.concealing import concealed_figure
from collab_utils._reading import Reader, log_table
from collab_utils.grading.llm import LLM
from collab_utils.rating import Causes
from collab_utils.study import Study
from collab_utils.study.attributes import attributes
from collab_utils.study.findings import Findings
from collab_utils.study.loading import whole_study
from collab_utils.study.tables import csv_text
from collab_utils.words import count
from collab_utils.workbook import browsing, figures, headings, narrowing, parameters, report, sample, screen
from collab_utils.workbook.causes import causes_in
from collab_utils.workbook.printing import Printed, flat, storable
from collab_utils.workbook.recorder import Recorder
from collab_utils.workbook.results import REPORT, Addition
from collab_utils.workbook.sources import numbered

_ROWS_ON_SCREEN, _ROWS_IN_PRINT = 20, 1_000
_BOX = "max-width:46em;padding:.7em 1em .1em;border-left:4px solid #0072b2;background:rgba(0,114,178,.1)"

Table: TypeAlias = pd.DataFrame | pd.Series


class Notebook:
    """`study` is the sample that notebook 01 chose, with the scores of notebook 03, once it builds on those.

    Whatever is given a `topic` goes into that section of the report too.
    """

    def __init__(self, recorder: Recorder, study: Study) -> None:
        self._recorder, self._run = recorder, recorder.run
        study = sample.as_handed_over(study, partial(recorder.results.load, recorder.earlier))
        # Notebook 01 chooses the sample, perhaps by manager, and so has the names.
        self.study = self._sample = recorder.subject.pseudonyms.in_columns(study) if recorder.earlier else study

    @property
    def parameters(self) -> dict[str, Any]:
        """The values that this notebook, and those that it builds on, ran with."""
        return self._recorder.results.parameters(self._recorder.sources)

    def select(self, sessions: pd.DataFrame) -> Study:
        """Make these sessions the sample of every later notebook, and return the study of them alone.

        If they have no column `score`, it is worked out from `measured`.
        """
        sessions = sample.with_both_scores(self.study, sessions)
        is_whole = sessions.equals(self.study.sessions)
        self._sample = self.study if is_whole else sample.with_sample(self.study, sessions)
        self._recorder.keep("sample", storable(sessions.iloc[:0] if is_whole else self._sample.sessions))
        return self._sample

    def form(self) -> None:
        """Offer the form on which the study's facts can be looked at and changed. It needs a live kernel."""
        if self._recorder.by_hand:
            from collab_utils.workbook.form import offer_form

            offer_form(self._run)
        else:
            self.say("The form appears when this cell runs in JupyterLab.")

    def needs(self, data: object, reason: str, topic: str | None = None) -> None:
        """If `data` is empty or false, skip the cells below this one, down to the end of its section."""
        if not (len(data) if hasattr(data, "__len__") else data):
            self.say(f"Skipped: {reason}.")
            self._add(topic, kind="skipped", text=reason)
            self._recorder.cells.skip_section(reason)

    # Labels

    @property
    def labels(self) -> list[str]:
        """What every table and figure must say about the data."""
        return [report.SIMULATED] * self.study.config.simulated + self._recorder.results.labels(self._recorder.sources)

    def mark(self, label: str) -> None:
        """Put a label, such as "Provisional", on every table and figure from here on."""
        self._recorder.label(label)
        self.warn(label)

    def _labels_to_save(self) -> list[str]:
        """Results from part of the sample never stand unmarked beside the others."""
        sessions = self._recorder.namespace.get("sessions")
        label = sample.subsample_label(self._sample, sessions, self._recorder.source.path.stem)
        if label and label not in self.labels:
            self._recorder.label(label)
            self.warn(f"{label} To have every notebook follow, choose the sample in notebook 01.")
        return self.labels

    # Saying things

    def say(self, text: str, topic: str | None = None) -> None:
        """Show a sentence."""
        screen.show(f"<p>{html.escape(str(text))}</p>", str(text))
        self._add(topic, kind="text", text=str(text))

    def warn(self, text: str, topic: str | None = None) -> None:
        """Say something that the terminal of `collab run` shows too."""
        print(text, file=sys.stderr, flush=True)
        self._add(topic, kind="text", text=str(text))

    def answer(self, paragraphs: Iterable[str | None], topic: str | None = None) -> None:
        """Show a main finding, set apart. Its first paragraph is in bold."""
        first, *rest = texts = [paragraphs] if isinstance(paragraphs, str) else [text for text in paragraphs if text]
        parts = [f"<b>{html.escape(first)}</b>", *map(html.escape, rest)]
        screen.show(f'<div style="{_BOX}">{"".join(f"<p>{part}</p>" for part in parts)}</div>', "\n".join(texts))
        for text in texts:
            self._add(topic, kind="text", text=text)

    def advice(self, setting: str, value: Any) -> str:
        """Return how to give a setting of the study, in the form that fits this run: a flag, or a line to type."""
        return Findings(self.study.path, self._run.in_notebook).setting(setting, value)

    # The report

    def section(self, topic: str, title: str, place: float = 55) -> None:
        """Give the report a section. Sections go in the order of their places, and the one at 0 heads the page."""
        self._recorder.add(Addition(kind="section", topic=topic, text=title, place=place))

    def report(self, *topics: str) -> None:
        """Show what the report says of this notebook's results under these topics. Given none, link to the page."""
        recorder = self._recorder
        if topics:
            if markup := report.excerpt(self._run, recorder.subject, recorder.source, topics):
                screen.show(f'<div style="{_BOX}">{markup}</div>', report.as_text(markup))
            return
        page = self._run.out / REPORT
        name = shown(page, self._run.root)
        if recorder.by_hand:
            recorder.publish()
            page = report.fresh_copy(self._run, recorder.source)
        address = quote(relative(page, recorder.source.path.parent).replace("\\", "/"))
        link = f'<a href="{address}" target="_blank">{html.escape(name)}</a>'
        screen.show_and_save(f"<p>The report: {link}</p>", f"The report: {name}")  # Lab follows no link in a widget

    def _add(self, topic: str | None, **fields: Any) -> None:
        if not topic:
            return
        if topic not in self._topics:
            self._topics.add(topic)
            if hint := did_you_mean(topic, self._topics - {topic}):
                self.warn(f"The report has no section for the topic {topic}, so it gets one of its own.{hint}")
        self._recorder.add(Addition(topic=topic, **fields))

    @cached_property
    def _topics(self) -> set[str]:
        return report.topics(self._run.root) | set(report.SECTION.findall(self._recorder.cells.current_source))

    # Tables and figures

    def show(
        self, table: Table, caption: str = "", digits: int = 2, rows: int = _ROWS_ON_SCREEN, *, topic: str | None = None
    ) -> None:
        """Show a table's first `rows`, without writing it. An empty one shows nothing."""
        if len(table):
            printed = Printed.of(flat(table), caption, digits, rows or _ROWS_ON_SCREEN)
            if rows:
                screen.show(printed.html(), printed.markdown().strip())
            self._add(topic, kind="table", table=printed)

    def table(
        self,
        table: Table,
        name: str,
        caption: str = "",
        digits: int = 2,
        *,
        rows: int = _ROWS_ON_SCREEN,
        n: int | None = None,
        unit: headings.Unit = None,
        for_paper: Table | None = None,
        own: bool = True,
        topic: str | None = None,
    ) -> None:
        """Show a table, and write it as csv, Markdown and LaTeX. Later notebooks and the report can load it.

        Parameters
        ----------
        table
            The table. An empty one is not written.
        name
            The name of its files under tables/.
        caption
            Its caption, to which labels such as Simulated are added.
        digits
            The decimals in the Markdown and LaTeX.
        rows
            How many rows are shown on screen.
        n
            The number of sessions that made it, for the caption.
        unit
            The unit of its estimates, for the headers: one, or one for each outcome.
        for_paper
            Another table, for the screen, the Markdown and the LaTeX to show in its place.
        own
            Whether it is this study's own. One that is quoted gets no labels, and cannot be loaded.
        topic
            A section of the report to put it in.
        """
        if not len(table):
            return
        table, labels = flat(table), self._labels_to_save() if own else []
        caption = caption if n is None else f"{caption} From {count(n, 'session')}.".strip()
        readable = table if for_paper is None else flat(for_paper)
        printed = self._for_paper(readable, [caption, *labels], digits, unit)
        # A csv has no caption, so it carries the first word of each label in a last column.
        words = ", ".join(text.split()[0].rstrip(":").lower() for text in labels)
        csv = csv_text(table.assign(data=words) if words else table)
        stem = f"tables/{_plain(name)}"
        files = {"csv": csv, "md": printed.markdown(), "tex": printed.latex(name)}
        listed = caption if own else "Quoted, and no result of this study."
        self._recorder.write({f"{stem}.{kind}": text for kind, text in files.items()}, listed)
        if own:
            self._recorder.keep(stem, storable(table))
        self.show(readable, caption, digits, rows, topic=topic)

    def _for_paper(self, table: pd.DataFrame, caption: list[str], digits: int, unit: headings.Unit) -> Printed:
        header = headings.headings(table, unit, self._names)
        table = headings.with_outcomes_named(table, unit, self.study.outcomes)
        return Printed.of(table, " ".join(caption).strip(), digits, _ROWS_IN_PRINT, header)

    @cached_property
    def _names(self) -> set[str]:
        """The study's agents and judges, which may head a column."""
        return {*self.study.sessions["agent_id"].unique(), *(judge.model for judge in self.study.config.grading.judges)}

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
        pdf: bool = True,
    ) -> None:
        """Show a figure, and write it as png and pdf with nobody's name in it.

        Parameters
        ----------
        figure
            A Figure, an Axes or a seaborn grid.
        name
            The name of its files.
        description
            What it shows, for readers who cannot see it.
        label
            A line for its foot, in place of labels such as Simulated.
        topic
            A section of the report to put it in.
        caption
            What stands under it there.
        numbers
            A table to go under that, folded away.
        pdf
            Whether to write the pdf, which takes as long as all the rest.
        """
        import matplotlib.pyplot as plt

        figure, description = figure.figure, description or name
        plt.close(figure)
        if width := self.parameters.get("FIGURE_WIDTH"):
            narrowing.set_width(figure, width)
        label = "\n".join(self._labels_to_save()) if label is None else label
        pseudonyms, suffixes = self._recorder.subject.pseudonyms, figures.SUFFIXES if pdf else ["png"]
        with concealed_figure(figure, pseudonyms) as names_someone:
            files, legible = figures.render(figure, pseudonyms.conceal(label, is_prose=True), suffixes)
        on_screen = figures.render(figure, label, ["png"])[0] if names_someone and self._recorder.by_hand else files
        png, *_ = self._recorder.write({f"{_plain(name)}.{kind}": files[kind] for kind in files}, description)
        folded = None if numbers is None else Printed.of(flat(numbers), "", 2, report.ROWS_FOLDED)
        self._add(topic, kind="figure", file=png, text=caption, table=folded)
        if not legible:
            self.warn(
                "No installed font has all of a figure's characters. Install one that has, such as Noto Sans CJK."
            )
        picture = base64.b64encode(on_screen["png"]).decode()
        screen.show_picture(picture, round(100 * figure.get_figwidth()), description)

    def sliders(self, draw: Callable[..., Any], priors: dict[str, float], suggested: dict[str, float] | None) -> None:
        """Show sliders for the priors, over the figure or table that `draw` makes of them. They need a live kernel."""
        if self._recorder.by_hand:
            from collab_utils.workbook.sliders import sliders

            top = abs(self.study.config.score_range[1]) or 1
            display(sliders(draw, priors, suggested, top, self._run.command, "\n".join(self.labels)))
        else:
            self.say("The sliders appear when this cell runs in JupyterLab.")

    def browse(self, table: pd.DataFrame, page_of: Callable[[Any], browsing.Page]) -> None:
        """Show a sortable list of a table's rows, over the texts that `page_of` gives for the chosen one's label."""
        if self._recorder.by_hand:
            display(browsing.browser(table, page_of))
        else:
            screen.show(*browsing.first_page(table, page_of))

    # Hand-over

    def keep(self, **tables: Table) -> None:
        """Hand tables to later notebooks and the report, as they are, without writing them for people to read."""
        self._labels_to_save()
        for name, table in tables.items():
            self._recorder.keep(_plain(name), pd.DataFrame(table) if isinstance(table, pd.Series) else table)

    def load(self, name: str) -> pd.DataFrame:
        """Return a table of this notebook, or of one that it builds on. It is empty if that step was skipped."""
        table = self._recorder.results.load(self._recorder.sources, name)
        if len(table.columns):
            return table
        available = {name for source in self._recorder.sources for name in source.tables}
        if name not in available:
            for source in (source for source in numbered(self._run.root) if name in source.tables):
                raise InputError(
                    f"The table {name} comes from {source.name}, which this notebook does not build on. "
                    f'Give this one a later number, and add "{source.number}" to `after` in workbook.start.'
                )
            self.warn(f"No notebook has a table called {name}.{did_you_mean(name, available)}")
        return table

    def attributes(self, id_column: str) -> pd.DataFrame:
        """Return what is known of each "human_id" or "task_id", to form subgroups by.

        Remarks in free text are left out, since a subgroup's name goes into the report.
        """
        return attributes(self.study, id_column)

    def causes(self, outcome: str = "score") -> Causes:
        """Return what `rating.check` needs to know of an outcome: missing scores, flagged work, judges and the rest."""
        return causes_in(self._sample, outcome, self.load, self._whole)

    @cached_property
    def _whole(self) -> Study | None:
        """The study with the sessions that `keep`, `drop` or notebook 01 left out, if they left any."""
        config = self.study.config
        if config.keep or config.drop or len(self.load("sample")):
            return whole_study(self._run.study, self._run.overrides)
        return None

    # Machinery

    @cached_property
    def executor(self) -> Executor | None:
        """The Dask cluster that the run was given, if any."""
        return connect(self._run.scheduler) if self._run.scheduler else None

    @cached_property
    def reader(self) -> Reader:
        return Reader(self._recorder.results.scratch / "cache", self.executor)

    def logs(self) -> pd.DataFrame:
        """Return format, turns, tool_calls, minutes, tokens and warnings for each session that has a log."""
        return log_table(self._sample, self.reader)

    def llm(self, live: bool = False, budget: float | None = None, allow_code: bool = False) -> LLM:
        """Return the way to this study's models. Only a `live` one sends anything."""
        llm = LLM(self._sample, parameters.checked("LIVE", live), parameters.checked("BUDGET", budget), self.reader)
        llm.allow_code = parameters.checked("ALLOW_CODE", allow_code)
        llm.before_asking = self._recorder.require_same_parameters  # LIVE may have been turned off since
        self._recorder.llms.append(llm)
        return llm


def _plain(name: str) -> str:
    if not re.fullmatch(r"\w[^/\\:*?\"<>|\n]*", str(name)):
        raise InputError(f"{name!r} cannot name a result. Give a plain name, such as my_table, with no folder.")
    return name
