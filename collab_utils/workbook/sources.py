"""The notebooks as they are saved: which of them a run includes, in what order, and what their cells hold."""

import ast
import contextlib
import json
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from collab_utils._errors import InputError
from collab_utils._files import digest, is_hidden, shown

OURS = (
    "01_ingest_sessions",
    "02_generate_rubrics",
    "03_judge_deliverables",
    "04_filter_skills",
    "05_human_factors",
    "06_paper_tables",
    "07_check_the_verdict",
    "08_did_ai_help",
)
_NUMBER = re.compile(r"\d\d?(?!\d)")
_COPY = re.compile(r"-Copy\d+| copy( \d+)?$| - Copy( \(\d+\))?$")  # as Lab, macOS and Windows name a duplicate


@dataclass(frozen=True)
class Cell:
    """A code cell. `under` numbers the headings that it lies under, the outermost first."""

    id: str
    source: str
    under: tuple[int, ...]
    holds_parameters: bool


@dataclass(frozen=True)
class Source:
    """A notebook's file, read once when it is first needed. One with no `number` is a draft, which no run includes."""

    path: Path

    @property
    def name(self) -> str:
        return self.path.name

    @cached_property
    def number(self) -> str | None:
        found = _NUMBER.match(self.name)
        included = found and self.path.parent.name == "notebooks" and not _COPY.search(self.path.stem)
        return found[0].zfill(2) if found and included else None

    @cached_property
    def key(self) -> str:
        """What the manifest calls it."""
        if not self.number:
            return f"drafts/{self.path.stem}"
        return self.number if self.path.stem in OURS else self.path.stem

    @cached_property
    def cells(self) -> list[Cell]:
        if not self.number and not self.path.exists():  # not yet saved under this name
            return []
        try:
            return _code_cells(json.loads(self.path.read_bytes())["cells"])
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise InputError(f"{shown(self.path)} cannot be read as a notebook: {error}.") from None

    @cached_property
    def code(self) -> str:
        """A hash of the code. Parameters count by their values, and prose and outputs do not count."""
        return digest([cell.source for cell in self.cells if not cell.holds_parameters])

    @cached_property
    def parameters(self) -> dict[str, Any]:
        """The literals of the cell tagged `parameters`, if there is one."""
        tagged = [cell.source for cell in self.cells if cell.holds_parameters]
        if len(tagged) > 1:
            raise InputError(f"{shown(self.path)} has {len(tagged)} cells tagged `parameters`. Keep the tag on one.")
        values, line = {}, 1
        try:
            for statement in ast.parse("".join(tagged)).body:
                line = statement.lineno
                match statement:
                    case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                        values[name] = ast.literal_eval(value)
                    case _:
                        raise ValueError
        except (ValueError, SyntaxError) as error:
            where = f"{shown(self.path)}, line {getattr(error, 'lineno', line)} of the parameters cell"
            raise InputError(f"{where}: write NAME = a plain value, and move other code to the next cell.") from None
        return values


def numbered(root: Path) -> list[Source]:
    """Return the notebooks that a run includes, in order. Where a user's shares a number with ours, ours is first."""
    return [source for source in every_notebook(root) if source.number]


def every_notebook(root: Path) -> list[Source]:
    found = [Source(path) for path in root.glob("notebooks/*.ipynb") if not is_hidden(path.name)]
    return sorted(found, key=lambda source: (source.number or "~", source.path.stem not in OURS, source.name))


def code_of(sources: list[Source]) -> list[str]:
    """Return the code cells of those notebooks that can be read."""
    cells: list[Cell] = []
    for source in sources:
        with contextlib.suppress(InputError):
            cells += source.cells
    return [cell.source for cell in cells]


def _code_cells(cells: list[dict[str, Any]]) -> list[Cell]:
    found: list[Cell] = []
    headings: dict[int, int] = {}  # the level of each that is open, by its number
    for place, cell in enumerate(cells):
        source = "".join(cell["source"]).strip()
        if cell["cell_type"] == "markdown":
            for marks in re.findall(r"^(#+) ", re.sub(r"(?s)```.*?```", "", source), re.MULTILINE):
                outer = {number: level for number, level in headings.items() if level < len(marks)}
                headings = outer | {max(headings, default=0) + 1: len(marks)}
        elif cell["cell_type"] == "code" and source:
            tagged = "parameters" in cell["metadata"].get("tags", [])
            found.append(Cell(cell.get("id", str(place)), source, tuple(headings), tagged))
    return found
