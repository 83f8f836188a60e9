"""The notebooks as they are saved: which of them a run includes, in what order, and what their cells hold."""

import ast
import contextlib
import json
import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import takewhile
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
    "07_best_agent",
    "08_did_ai_help",
    "09_tasks_and_people",
    "10_check_the_judges",
)
_PAUSES_S = (0, 0.1, 0.4, 1.5)
_NUMBER = re.compile(r"\d\d?(?!\d)")
_COPY = re.compile(r"-Copy\d+| copy( \d+)?$| - Copy( \(\d+\))?$")  # as Lab, macOS and Windows name a duplicate


@dataclass(frozen=True)
class Cell:
    """A code cell. `under` numbers the headings that it lies under, the outermost first."""

    id: str
    source: str
    under: tuple[int, ...]
    holds_parameters: bool

    @cached_property
    def hash(self) -> str:
        return digest(self.source)[:8]

    @cached_property
    def nodes(self) -> list[ast.AST]:
        """The cell's syntax, less any line of IPython's own."""
        try:
            return list(ast.walk(ast.parse(re.sub(r"(?m)^[%!].*", "", self.source))))
        except (SyntaxError, ValueError):  # running it will say so
            return []


@dataclass(frozen=True)
class Saved:
    """A notebook's file, read once when it is first needed. One with no `number` is a draft, which no run includes."""

    path: Path

    @property
    def name(self) -> str:
        return self.path.name

    @cached_property
    def number(self) -> str:
        found = _NUMBER.match(self.name)
        included = self.path.parent.name == "notebooks" and not _COPY.search(self.path.stem)
        return found[0].zfill(2) if found and included else ""

    @property
    def key(self) -> str:
        """What the manifest calls it."""
        return self.name if self.number else f"drafts/{self.name}"

    @property
    def order(self) -> tuple[str, bool, str]:
        """Where a user's notebook shares a number with ours, ours is first."""
        return self.number or "~", self.path.stem not in OURS, self.name

    @cached_property
    def cells(self) -> list[Cell]:
        if not self.number and not self.path.exists():  # not yet saved under this name
            return []
        return self._content[1]

    @property
    def text(self) -> bytes:
        return self._content[0]

    @cached_property
    def _content(self) -> tuple[bytes, list[Cell]]:
        """Lab saves a notebook in place, so one that is cut short may be whole a moment later."""
        for pause in _PAUSES_S:
            time.sleep(pause)
            try:
                text = self.path.read_bytes()
                return text, _code_cells(text)
            except (OSError, ValueError, LookupError, TypeError) as error:
                problem = error
        raise InputError(f"{shown(self.path)} cannot be read as a notebook: {problem}.")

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

    @cached_property
    def after(self) -> list[str] | None:
        """The numbers that its call of `workbook.start` gives as `after`, if they are written out there."""
        for call in self._calls("start"):
            for keyword in (keyword for keyword in call.keywords if keyword.arg == "after"):
                with contextlib.suppress(ValueError):
                    return ast.literal_eval(keyword.value)
        return None

    @cached_property
    def tables(self) -> set[str]:
        """The names of the tables that its cells keep or write, as far as its code spells them out."""
        kept = {keyword.arg for call in self._calls("keep") for keyword in call.keywords if keyword.arg}
        names = (call.args[1] for call in self._calls("table") if len(call.args) > 1)
        return kept | {str(name.value) for name in names if isinstance(name, ast.Constant)}

    @cached_property
    def names_above_start(self) -> set[str]:
        """The variables of the cells above the one that calls `workbook.start`, the parameters among them."""
        above = takewhile(lambda cell: "workbook.start" not in cell.source, self.cells)
        names = (node for cell in above for node in cell.nodes if isinstance(node, ast.Name))
        return {*self.parameters, *(name.id for name in names if isinstance(name.ctx, ast.Store))}

    def has_cell(self, source: str) -> bool:
        with contextlib.suppress(InputError):
            return any(cell.source == source for cell in self.cells)
        return False

    def _calls(self, method: str) -> Iterator[ast.Call]:
        for cell in (cell for cell in self.cells if f".{method}(" in cell.source):
            calls = (node for node in cell.nodes if isinstance(node, ast.Call))
            yield from (call for call in calls if isinstance(call.func, ast.Attribute) and call.func.attr == method)


def numbered(root: Path) -> list[Saved]:
    """Return the notebooks that a run includes, in order."""
    return [source for source in every_notebook(root) if source.number]


def every_notebook(root: Path) -> list[Saved]:
    found = [Saved(path) for path in root.glob("notebooks/*.ipynb") if not is_hidden(path.name)]
    return sorted(found, key=lambda source: source.order)


def upstream(notebooks: list[Saved], source: Saved, after: Sequence[str] | None) -> list[Saved]:
    """Return all that a notebook builds on, in order: those numbered in `after` and theirs, or else all before it."""
    before = [other for other in notebooks if other.order < source.order]
    if after is None:
        return before
    numbers = [str(number).zfill(2) for number in ([after] if isinstance(after, str) else after)]
    if unknown := set(numbers) - {other.number for other in before}:
        raise InputError(f"{source.name} is to run after {min(unknown)}, but no notebook before it has that number.")
    direct = [other for other in before if other.number in numbers]
    reached = {each for other in direct for each in [other, *upstream(notebooks, other, other.after)]}
    return [other for other in before if other in reached]


@lru_cache(maxsize=64)
def _code_cells(text: bytes) -> list[Cell]:
    found: list[Cell] = []
    headings: dict[int, int] = {}  # the level of each that is open, by its number
    for place, cell in enumerate(json.loads(text)["cells"]):
        source = "".join(cell["source"]).strip()
        if cell["cell_type"] == "markdown":
            for marks in re.findall(r"^(#+) ", re.sub(r"(?s)```.*?```", "", source), re.MULTILINE):
                outer = {number: level for number, level in headings.items() if level < len(marks)}
                headings = outer | {max(headings, default=0) + 1: len(marks)}
        elif cell["cell_type"] == "code" and source:
            tagged = "parameters" in cell["metadata"].get("tags", [])
            found.append(Cell(cell.get("id", str(place)), source, tuple(headings), tagged))
    return found
