"""The example's deliverables and logs as real files, with the same bytes each time that they are made."""

import datetime
import html
import io
import json
import re
import zipfile
from collections.abc import Callable
from typing import Any

import docx
import matplotlib
import openpyxl
import pptx
from matplotlib.figure import Figure

Turns = list[tuple[str, str]]  # what the person wrote, and what the agent answered
START = datetime.datetime(2026, 3, 2, 9, tzinfo=datetime.UTC)


def deliverable(name: str, lines: list[str]) -> bytes:
    """Return a file of the kind that `name` ends in."""
    writers = {"docx": _docx, "xlsx": _xlsx, "pptx": _pptx, "pdf": _pdf, "html": _html}
    return writers.get(name.rpartition(".")[2], lambda lines: "\n\n".join(lines).encode() + b"\n")(lines)


def _undated(save: Callable[[io.BytesIO], Any]) -> bytes:
    """Save an Office file, without the clock's traces."""
    save(dated := io.BytesIO())
    with zipfile.ZipFile(dated) as source, zipfile.ZipFile(result := io.BytesIO(), "w") as target:
        for name in source.namelist():
            content = source.read(name)
            if name == "docProps/core.xml":
                content = re.sub(rb"\d{4}-\d\d-\d\dT[\d:]{8}Z", b"2026-03-02T09:00:00Z", content)
            target.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return result.getvalue()


def _docx(lines: list[str]) -> bytes:
    document = docx.Document()
    for line in lines:
        document.add_paragraph(line)
    return _undated(document.save)


def _xlsx(lines: list[str]) -> bytes:
    book = openpyxl.Workbook()
    for row in "\n".join(lines).splitlines():
        label, value = row.split(" | ")
        book.active.append([label, int(value) if value.lstrip("-").isdigit() else value])
    book.active.column_dimensions["A"].width = 24
    return _undated(book.save)


def _pptx(lines: list[str]) -> bytes:
    deck = pptx.Presentation()
    slide = deck.slides.add_slide(deck.slide_layouts[1])
    slide.shapes.title.text, slide.placeholders[1].text = lines[0], "\n".join(lines[1:])
    return _undated(deck.save)


def _pdf(lines: list[str]) -> bytes:
    with matplotlib.rc_context({"pdf.use14corefonts": True, "text.parse_math": False}):
        page = Figure(figsize=(8.5, 11))
        for number, line in enumerate(lines):
            page.text(0.12, 0.9 - 0.04 * number, line, family="Helvetica", weight="medium", size=12)
        page.savefig(
            result := io.BytesIO(), format="pdf", metadata=dict.fromkeys(["CreationDate", "Creator", "Producer"])
        )
    return result.getvalue()


def _html(lines: list[str]) -> bytes:
    paragraphs = "".join(f"<p>{html.escape(line)}</p>\n" for line in lines[1:])
    return f"<!doctype html>\n<h1>{html.escape(lines[0])}</h1>\n{paragraphs}".encode()


def _time(minute: int) -> str:
    return f"{START + datetime.timedelta(minutes=minute):%Y-%m-%dT%H:%M:%SZ}"


def _messages(turns: Turns) -> list[dict[str, Any]]:
    return [
        {"role": role, "content": text}
        for turn in turns
        for role, text in zip(("user", "assistant"), turn, strict=True)
    ]


def _lines(records: list[dict[str, Any]]) -> str:
    return "".join(json.dumps(record) + "\n" for record in records)


def message_list(turns: Turns) -> tuple[str, str]:
    return "log.json", json.dumps({"messages": _messages(turns)}, indent=1) + "\n"


def release_events(turns: Turns) -> tuple[str, str]:
    common = {"session_id": "simulated", "type": "message", "is_conversational": True}
    return "log.jsonl", _lines([common | {"turn_id": i} | message for i, message in enumerate(_messages(turns))])


def trajectory(turns: Turns) -> tuple[str, str]:
    steps = [
        {"step_id": i + 1, "timestamp": _time(3 * i), "source": ("user", "agent")[i % 2], "message": message["content"]}
        for i, message in enumerate(_messages(turns))
    ]
    header = {"schema_version": "ATIF-v1.4", "session_id": "simulated", "agent": {"name": "simulated", "version": "1"}}
    return "log.json", json.dumps(header | {"steps": steps}, indent=1) + "\n"


def transcript(turns: Turns) -> tuple[str, str]:
    records = [
        {"type": message["role"], "uuid": f"m{i + 1}", "parentUuid": f"m{i}" if i else None}
        | {"sessionId": "simulated", "timestamp": _time(3 * i), "message": message}
        for i, message in enumerate(_messages(turns))
    ]
    return "log.jsonl", _lines(records)


LOG_FORMATS = [message_list, release_events, trajectory, transcript]
