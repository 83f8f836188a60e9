"""report.html: what the notebooks said, on one page. Its sections, their order and their words are the notebooks'."""

import base64
from html import escape
from importlib import resources
from pathlib import Path
from string import Template
from urllib.parse import quote

from collab_utils._files import write_atomic
from collab_utils.study import Study
from collab_utils.workbook.places import Run
from collab_utils.workbook.results import NOTICE, REPORT, Finding, Results
from collab_utils.workbook.sources import numbered

SIMULATED = "Simulated data: not evidence about real people or agents."
_SCROLLING = '<div class="wide" tabindex="0">{}</div>\n'
_UNPLACED = 55  # for a topic that no notebook gave a section


def publish(run: Run, study: Study) -> None:
    """Write the report from the manifest as it stands, and a notice of the files that are out of date, if any are."""
    results = Results(run.out, run.study)
    with results.editing() as records:
        said = [finding for s in numbered(run.root) if s.key in records for finding in records[s.key].findings]
        labels = [SIMULATED] * study.config.simulated + [finding.text for finding in said if finding.kind == "label"]
        if any(finding.outdated for finding in said):
            labels.append("Parts of this page are out of date, and marked so. Run the remaining notebooks.")
        write_atomic(run.out / REPORT, _page(study.name, labels, said, run.out))
        if old := sorted({name for record in records.values() for name in record.outdated} - {REPORT}):
            why = "These files were made before the study, a parameter or a notebook changed. To bring all up to date:"
            write_atomic(run.out / NOTICE, "\n".join([why, run.command(), "", *old, ""]))
        else:
            results.remove([NOTICE])


def _page(name: str, labels: list[str], said: list[Finding], folder: Path) -> str:
    """The section at place 0 is the page's title, and the box under it."""
    sections = {f.topic: Finding(kind="section", text=f.topic, place=_UNPLACED) for f in said if f.topic}
    sections |= {finding.topic: finding for finding in said if finding.kind == "section"}
    title, lead, body, links, absent = "Results so far", "", "", "", ""
    for topic, section in sorted(sections.items(), key=lambda item: item[1].place):
        own = [finding for finding in said if finding.topic == topic]
        parts = "".join(dict.fromkeys(_part(finding, folder) for finding in own))
        lacks = escape("; ".join(finding.text for finding in own if finding.kind == "lack"))
        if section.place == 0 and not lead:
            title, lead = section.text, f'<section class="verdict" aria-label="{escape(topic)}">\n{parts}</section>\n'
        elif parts:
            rest = f'<p class="absent">Not covered: {lacks}.</p>\n' if lacks else ""
            body += f'<section id="{escape(topic)}">\n<h2>{escape(section.text)}</h2>\n{parts}{rest}</section>\n'
            links += f'<a href="#{quote(topic)}">{escape(section.text)}</a>\n'
        elif lacks:
            absent += f"<li>{escape(section.text.rstrip('?'))}: {lacks}.</li>\n"
    body += absent and f'<section class="absent">\n<h2>Left out</h2>\n<ul>\n{absent}</ul>\n</section>\n'
    page = Template(resources.files(__package__).joinpath("report.html").read_text(encoding="utf-8"))
    flags = "".join(f'<p class="flag">{escape(label)}</p>' for label in dict.fromkeys(labels))
    return page.substitute(title=escape(title), name=escape(name), labels=flags, lead=lead, links=links, body=body)


def _part(finding: Finding, folder: Path) -> str:
    text, picture = escape(finding.text), folder / finding.file
    table = _SCROLLING.format(finding.table.html()) if finding.table else ""
    if finding.kind == "text":
        part = f"<p>{text}</p>\n"
    elif finding.kind == "table":
        part = table
    elif finding.file and picture.is_file() and picture.resolve().is_relative_to(folder):
        data = base64.b64encode(picture.read_bytes()).decode()
        size = f"--inches:{finding.inches:.3g}"
        image = f'<img alt="{escape(finding.description)}" style="{size}" src="data:image/png;base64,{data}">'
        part = f"<figure>{_SCROLLING.format(image)}<figcaption>{text}</figcaption></figure>\n"
        part += table and f"<details><summary>The numbers</summary>{table}</details>\n"
    else:
        return ""
    return f'<div class="outdated"><small>Out of date</small>\n{part}</div>\n' if finding.outdated else part
