"""methods.md: what was done to this study, as the project's template words it from the saved tables."""

import re
from functools import partial
from importlib import metadata
from typing import TYPE_CHECKING, Any

from collab_utils._files import write_atomic
from collab_utils.rating._claims.checking import CHECKS
from collab_utils.workbook import templates
from collab_utils.workbook.places import Run
from collab_utils.workbook.printing import as_markdown
from collab_utils.workbook.results import METHODS, OUR_MARK, is_ours
from collab_utils.workbook.stamps import Status

if TYPE_CHECKING:
    from collab_utils.workbook.report import Subject

TEMPLATE = "notebooks/methods.md.j2"
_NEEDED = "08"  # the notebook that has the sessions' flow and the effects
_OUT_OF_DATE = "**Out of date.** Run the notebooks again to bring these methods up to date."


def publish(run: Run, subject: "Subject") -> None:
    """Write the methods from the notebooks that are up to date. A file that the user has taken over is left alone."""
    path, status = run.out / METHODS, Status(run)
    if not (run.root / TEMPLATE).is_file() or (path.exists() and not is_ours(path)):
        return
    current = [each for each in status.notebooks if status.is_current(each) and status.has_its_files(each)]
    if _NEEDED not in [source.number for source in current]:
        mark_out_of_date(run)
        return
    load, references = partial(status.results.load, current), set[str]()

    def cite(authors: str, year: int, rest: str) -> str:
        """Add a work to the references, and return how the text names it."""
        references.add(f"{authors} ({year}). {rest}")
        first, *others = re.split(", | and ", authors)
        return f"{f'{first} et al.' if len(others) > 1 else authors}, {year}"

    names: dict[str, Any] = {
        "study": subject,
        "load": load,
        "rows": lambda name: load(name).to_dict("records"),
        "parameter": status.results.parameters(current).__getitem__,
        "labels": status.results.labels(current),
        "version": metadata.version,
        "cite": cite,
        "checks": CHECKS,
        "references": lambda: sorted(references),
    }
    text = templates.fill_in(run.root / TEMPLATE, names, lambda value: as_markdown(subject.conceal(str(value))))
    paragraphs = (" ".join(block.split()) for block in re.split(r"\n\s*\n", text))
    write_atomic(path, "\n\n".join([OUR_MARK, *filter(None, paragraphs)]) + "\n")


def mark_out_of_date(run: Run) -> None:
    path = run.out / METHODS
    if is_ours(path) and _OUT_OF_DATE not in (text := path.read_text(encoding="utf-8")):
        write_atomic(path, text.replace(OUR_MARK, f"{OUR_MARK}\n\n{_OUT_OF_DATE}", 1))
