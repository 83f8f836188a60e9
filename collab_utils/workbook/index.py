"""README.md, beside the report: each table and figure with its caption and a link, by the question that it answers."""

import json
import re
from collections.abc import Callable
from urllib.parse import quote

from collab_utils._files import write_atomic
from collab_utils.workbook.printing import as_markdown
from collab_utils.workbook.results import INDEX, METHODS, OUR_MARK, REPORT, is_ours
from collab_utils.workbook.sources import Saved
from collab_utils.workbook.stamps import Status

_PAPER = "06"  # the notebook whose tables and figures come first


def publish(status: Status, name: str, labels: list[str], conceal: Callable[[str], str]) -> None:
    """List the results as they are now. A file that the user has taken over is left alone."""
    path = status.run.out / INDEX
    if path.exists() and not is_ours(path):
        return
    methods = f" [{METHODS}]({METHODS}) says what was done." if (status.run.out / METHODS).is_file() else ""
    lines = [OUR_MARK, "", f"# Results: {as_markdown(conceal(name))}", "", *(f"**{label}**\n" for label in labels)]
    lines += [f"Start with [the report]({REPORT}).{methods} A table is also there as `.md` and `.tex`."]
    for source in sorted(status.notebooks, key=lambda source: source.number != _PAPER):
        record = status.record(source)
        if files := [file for file in record.outputs if file.endswith((".csv", ".png"))]:
            lines += ["", f"## {_question_of(source)}", ""]
            lines += ["Out of date: run the notebooks again.", ""] if status.what_changed(source) else []
            for file in files:
                caption = as_markdown(conceal(record.figures.get(file, "")))
                lines.append(f"- [{as_markdown(file)}]({quote(file)}): {caption}".removesuffix(": "))
    write_atomic(path, "\n".join(lines) + "\n")


def _question_of(source: Saved) -> str:
    """Return a notebook's title, less its number."""
    prose = ("".join(cell["source"]) for cell in json.loads(source.text)["cells"] if cell["cell_type"] == "markdown")
    title = re.match(r"# (?:\d+\. )?(.+)", next(prose, ""))
    return title[1] if title else as_markdown(source.path.stem)
