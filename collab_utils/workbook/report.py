"""report.html: the project's template filled in from the saved tables, and whatever cells have added, on one page.

The template is a series of `section`s. Within one, each `part` is written from the results of one notebook. While those
are out of date, the page keeps that part as it last was, and marks it so.
"""

import base64
import contextlib
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from filelock import FileLock
from markupsafe import Markup

from collab_utils import words
from collab_utils._errors import InputError
from collab_utils._files import digest, write_atomic
from collab_utils._privacy.concealing import concealed_page
from collab_utils._privacy.pseudonyms import Pseudonyms
from collab_utils.rating._claims.wording import checks_in_a_line, explained, results_of, verdict_sentences
from collab_utils.study import Study
from collab_utils.study.config import Config
from collab_utils.study.flags import as_flag
from collab_utils.study.outcomes import Outcome
from collab_utils.workbook import index, methods, templates
from collab_utils.workbook.places import Run
from collab_utils.workbook.printing import Printed, flat
from collab_utils.workbook.results import DPI, NOTICE, REPORT, Addition, Results
from collab_utils.workbook.sources import Saved, numbered
from collab_utils.workbook.stamps import Status

TEMPLATE = "notebooks/report.html.j2"
SIMULATED = "Simulated data: not evidence about real people or agents."
SECTION = re.compile(r"\bsection\(\s*[\"'](.+?)[\"']")
ROWS_FOLDED = 100
_UNPLACED = 55  # for a topic that has no section
_DATE = re.compile(r"<time>.*?</time>")
_NOTICE = re.compile(r'<p class="flag refused">.*?</p>')
_LAYOUT = jinja2.Environment(
    loader=jinja2.PackageLoader("collab_utils.workbook", ""), autoescape=True, **templates.OPTIONS
)


@dataclass(frozen=True)
class Subject:
    """What the report knows of the study besides its tables, and whom it must not name."""

    name: str
    config: Config
    outcomes: dict[str, Outcome]
    sessions: int
    pseudonyms: Pseudonyms

    @classmethod
    def of(cls, study: Study) -> "Subject":
        return cls(study.name, study.config, study.outcomes, len(study.sessions), Pseudonyms(study))

    def conceal(self, prose: str) -> str:
        return self.pseudonyms.conceal(prose, is_prose=True)


@dataclass
class _Section:
    title: str
    place: float
    folded: bool = False
    body: Markup = field(default_factory=Markup)
    skipped: list[str] = field(default_factory=list)


class _Report:
    """One filling-in of the template. With `only`, it is of those topics' parts from the notebook that is `running`."""

    def __init__(self, run: Run, subject: Subject, running: Saved | None = None, only: Sequence[str] = ()) -> None:
        self.status, self._subject, self._running, self._only = Status(run), subject, running, only
        self._run, self._results = run, self.status.results
        self.last_page = path.read_text(encoding="utf-8") if (path := run.out / REPORT).is_file() else ""
        self._load = cache(self._results.load)
        self._topic, self._parts = "", Counter[str]()
        self._readable: tuple[Saved, ...] = ()  # the notebooks whose tables the present part may read
        self.sections: dict[str, _Section] = {}
        self.outdated: set[str] = set()
        self.not_run: set[str] = set()
        self._fill_in_template()

    def _fill_in_template(self) -> None:
        path = self._run.root / TEMPLATE
        if not path.is_file():
            return
        own = self.section, self.part, self.load, self.rows, self.parameter, self.table, self.figure, self.skipped
        names = {each.__name__: each for each in (*own, verdict_sentences, explained, checks_in_a_line, results_of)}
        templates.fill_in(path, names | {"study": self._subject, "advice": as_flag})

    # What a template can call

    def section(
        self, topic: str, title: str, place: float = _UNPLACED, folded: bool = False, *, caller: Callable[[], str]
    ) -> str:
        if not self._only or topic in self._only:
            self._topic, self.sections[topic] = topic, _Section(title, place, folded)
            self.sections[topic].body = _paragraphs(caller())
        return ""

    def part(self, number: str, *, caller: Callable[[], str]) -> Markup:
        name = f"{self._topic} {number}"
        self._parts[name] += 1
        start, end = f"<!-- {name} {self._parts[name]} -->", "<!-- end -->"
        source = next((each for each in self.status.notebooks if each.number == number), None)
        if source is None or (self._running and source != self._running):
            return Markup()
        is_current = self.status.is_current(source)
        if self._running or (is_current and self.status.has_its_files(source)):
            self._readable = (*self.status.upstream(source), source)
            body = _paragraphs(caller())
        else:
            body = Markup(self.last_page.partition(start)[2].partition(end)[0])
            if not is_current:
                (self.outdated if self.status.record(source).version else self.not_run).add(number)
        marked = Markup(start) + body + Markup(end)
        return _macros().part(marked, not (is_current or self._running)) if body.strip() else Markup()

    def load(self, name: str) -> pd.DataFrame:
        return self._load(self._readable, name)

    def rows(self, name: str) -> list[dict[Any, Any]]:
        return self.load(name).to_dict("records")

    def parameter(self, name: str) -> Any:
        return self._results.parameters(self._readable)[name]

    def skipped(self, reason: str) -> str:
        self.sections[self._topic].skipped.append(reason)
        return ""

    def table(
        self, table: pd.DataFrame, headers: dict[str, str] | None = None, digits: int = 2, rows: int = 30
    ) -> Markup:
        return _macros().table(Markup(_printed(table, headers, digits, rows).html())) if len(table) else Markup()

    def figure(
        self, name: str, caption: str = "", numbers: pd.DataFrame | None = None, headers: dict[str, str] | None = None
    ) -> Markup:
        file = f"{name}.png"
        if self._running or not any(file in self.status.record(source).outputs for source in self._readable):
            return Markup()
        return self._figure(file, caption, None if numbers is None else _printed(numbers, headers, 2, ROWS_FOLDED))

    # What cells add

    def add_from_cells(self) -> None:
        for source in self.status.notebooks:
            for addition in chain(*self.status.record(source).additions.values()):
                section = self.sections.setdefault(addition.topic, _Section(addition.topic, _UNPLACED))
                if addition.kind == "section":
                    section.title, section.place = addition.text, addition.place
                elif addition.kind == "skipped":
                    section.skipped.append(addition.text)
                elif (markup := self._markup_of(addition)) not in section.body:
                    is_outdated = addition.outdated or bool(self.status.what_changed(source))
                    section.body += _macros().part(markup, is_outdated)
                    self.outdated |= {source.number} if is_outdated else set()

    def _markup_of(self, addition: Addition) -> Markup:
        if addition.kind == "figure":
            return self._figure(addition.file, addition.text, addition.table)
        if addition.table:
            return _macros().table(Markup(addition.table.html()))
        return Markup("<p>{}</p>").format(addition.text)

    def _figure(self, file: str, caption: str, numbers: Printed | None) -> Markup:
        path = self._run.out / file
        if not path.is_file() or not path.resolve().is_relative_to(self._run.out):
            return Markup()
        png = path.read_bytes()
        description = next((each.figures[file] for each in self._results.records.values() if file in each.figures), "")
        inches = round(int.from_bytes(png[16:20]) / DPI, 2)  # a PNG's header has its width
        table = Markup(numbers.html()) if numbers else ""
        return _macros().figure(base64.b64encode(png).decode(), inches, description, caption or description, table)

    @property
    def labels(self) -> list[str]:
        return [SIMULATED] * self._subject.config.simulated + self._results.labels(self.status.notebooks)

    def html(self) -> str:
        page = _LAYOUT.get_template("page.html.j2").render(
            study=self._subject.pseudonyms.conceal(self._subject.name),
            today=date.today(),
            labels=self.labels,
            outdated=words.joined(sorted(self.outdated)),
            not_run=words.joined(sorted(self.not_run)),
            sections=dict(sorted(self.sections.items(), key=lambda item: item[1].place)),
        )
        return concealed_page(page, self._subject.pseudonyms)

    def old_files(self) -> list[str]:
        fresh = {source.key for source in self.status.notebooks if not self.status.what_changed(source)}
        names = set()
        for key, record in self._results.records.items():
            names |= {*record.outdated, *([] if key in fresh or key.startswith("drafts/") else record.outputs)}
        return sorted(names - {REPORT})


def publish(run: Run, subject: Subject) -> None:
    """Write the report, the methods, and a list of what is out of date. The report is dated by its last change."""
    with FileLock(run.out / "run" / "manifest.lock"):
        page = _Report(run, subject)
        page.add_from_cells()
        text = page.html()
        last = _NOTICE.sub("", page.last_page)
        text = last if _DATE.sub("", text) == _DATE.sub("", last) else text
        if text != page.last_page:
            _write_with_copies(run, text)
        methods.publish(run, subject)
        index.publish(page.status, subject.name, page.labels, subject.conceal)
        _list_old_files(run, page.old_files())


def excerpt(run: Run, subject: Subject, source: Saved, topics: Sequence[str]) -> Markup:
    """Return what the template says of one notebook's results under these topics, without the figures."""
    return Markup().join(section.body for section in _Report(run, subject, source, topics).sections.values())


def as_text(markup: Markup) -> str:
    return "\n".join(filter(None, (Markup(line).striptags() for line in markup.replace("</t", " </t").splitlines())))


@contextlib.contextmanager
def marked_if_refused(run: Run) -> Iterator[None]:
    """If the study is refused, mark any report of it, whose verdict may no longer hold."""
    try:
        yield
    except InputError:
        mark(
            run,
            "The last run of this study was refused, so all on this page is from before it. Mend that, and run again.",
        )
        raise


def mark(run: Run, why: str) -> None:
    """Put a notice on the report, the methods and all results as they stand. `publish` takes it off."""
    path = run.out / REPORT
    if path.is_file() and (records := Results(run.out, run.study).records):
        page = _NOTICE.sub("", path.read_text(encoding="utf-8"))
        _write_with_copies(run, page.replace("<main>", f"<main>{_macros().notice(why)}", 1))
        methods.mark_out_of_date(run)
        _list_old_files(run, sorted({name for each in records.values() for name in each.outputs + each.outdated}))


def _list_old_files(run: Run, names: list[str]) -> None:
    if names:
        why = "These files were made before the study, a parameter or a notebook changed. To bring all up to date:"
        write_atomic(run.out / NOTICE, "\n".join([why, run.command(), "", *names, ""]))
    else:
        (run.out / NOTICE).unlink(missing_ok=True)


def fresh_copy(run: Run, source: Saved) -> Path:
    """Return a newly named copy of the report, for a notebook's link. The page itself would bring up Lab's old tab."""
    page = (run.out / REPORT).read_text(encoding="utf-8")
    stem = f"report-{digest(source.key)[:6]}"
    for old in (run.out / "run").glob(f"{stem}-*.html"):
        old.unlink()
    write_atomic(copy := run.out / "run" / f"{stem}-{digest(page)[:6]}.html", page)
    return copy


def _write_with_copies(run: Run, page: str) -> None:
    for path in [run.out / REPORT, *(run.out / "run").glob("report-*.html")]:
        write_atomic(path, page)


def topics(root: Path) -> set[str]:
    """Return the topics that the template or a notebook gives a section."""
    texts = [path.read_text(encoding="utf-8") for path in root.glob("notebooks/**/*.j2")]
    return set(SECTION.findall("\n".join([*texts, *(cell.source for each in numbered(root) for cell in each.cells)])))


@cache
def _macros() -> Any:
    """Return the page's own markup for a part, a table, a figure and a notice."""
    return _LAYOUT.get_template("page.html.j2").make_module({"sections": {}})


def _paragraphs(text: str) -> Markup:
    """As in a letter, a blank line ends a paragraph. What starts with a tag is left as it is."""
    blocks = filter(None, (block.strip() for block in re.split(r"\n\s*\n", text)))
    return Markup("\n".join(block if block[0] == "<" else f"<p>{' '.join(block.split())}</p>" for block in blocks))


def _printed(table: pd.DataFrame, headers: dict[str, str] | None, digits: int, rows: int) -> Printed:
    table = flat(table)
    return Printed.of(table.filter(headers).rename(columns=headers) if headers else table, "", digits, rows)
