"""Jupyter notebooks: each cell, then what it printed or drew."""

import json
from typing import Any

from collab_utils.documents.formats import html, plain
from collab_utils.documents.limits import Unreadable
from collab_utils.documents.pictures import Figures
from collab_utils.documents.reading import Reading

_PICTURES = ("image/png", "image/jpeg", "image/gif")


def read(data: bytes, reading: Reading) -> None:
    notebook = json.loads(plain.text_of(data, reading))
    if "worksheets" in notebook:
        raise Unreadable("it is in a notebook format from before 2015; open and save it in Jupyter")
    figures = Figures(reading)
    for number, cell in enumerate(notebook["cells"], start=1):
        reading.write(plain.tidy(_joined(cell.get("source")), figures), f"## Cell {number} ({cell['cell_type']})\n")
        for attachment in (cell.get("attachments") or {}).values():
            reading.write(_shown(attachment, figures, reading))
        for output in cell.get("outputs") or []:
            reading.write(plain.tidy(_output(output, figures, reading), figures), "[Output]\n")
    figures.hand_over()


def _output(output: dict[str, Any], figures: Figures, reading: Reading) -> str:
    match output["output_type"]:
        case "stream":
            # A progress bar redraws its line, and only the last state is seen.
            lines = _joined(output["text"]).split("\n")
            return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines)
        case "error":
            return "\n".join(output.get("traceback") or [f"{output['ename']}: {output['evalue']}"])
    return _shown(output["data"], figures, reading)


def _shown(forms: dict[str, Any], figures: Figures, reading: Reading) -> str:
    """Return one of the forms in which an output is stored, the richest that can be read, as Jupyter does."""
    if picture := next((kind for kind in _PICTURES if kind in forms), None):
        return figures.add(plain.from_base64(_joined(forms[picture])))
    if any(not kind.startswith("text/") and kind != "application/json" for kind in forms):
        reading.leave_out("interactive or vector outputs left out, apart from their text")
    if "text/markdown" in forms:
        return _joined(forms["text/markdown"])
    if "text/html" in forms:
        return html.to_text(_joined(forms["text/html"]), figures, reading)
    if "application/json" in forms:
        return json.dumps(forms["application/json"], ensure_ascii=False)
    return _joined(forms.get("text/latex") or forms.get("text/plain"))


def _joined(text: str | list[str] | None) -> str:
    return "".join(text or "")
