"""What a kernel is doing: which cell is running, whether its section is skipped, and what its variables came from."""

import ast
import contextlib
import difflib
import dis
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from types import CodeType
from typing import Any

from IPython.core.interactiveshell import ExecutionInfo, ExecutionResult, InteractiveShell

from collab_utils._errors import InputError
from collab_utils._files import digest
from collab_utils.workbook.results import Finding
from collab_utils.workbook.sources import Cell, Saved

DATA = "the study or an earlier notebook"  # the one ingredient that is not a parameter


@dataclass
class Running:
    """One execution of a cell. `origins` has the value of each ingredient that went into the variables it reads."""

    id: str = ""
    source: str = ""
    unsaved: bool = False
    in_turn: bool = False  # it is the next cell of the saved notebook
    origins: dict[str, Any] = field(default_factory=dict)
    assigns: set[str] = field(default_factory=set)
    stale: str = ""  # why its numbers are old ones
    skipped: str = ""  # what its section lacks
    said: list[Finding] = field(default_factory=list)


class Watch(ast.NodeTransformer):
    """Follows the cells of one notebook. Outside IPython there are none, and all code counts as one cell."""

    def __init__(self, shell: InteractiveShell | None) -> None:
        self.cell = Running()
        self.saved: list[Cell] = []
        self.to_come: list[Cell] | None = (
            None  # the saved cells that a straight pass has yet to run; None: not straight
        )
        self._shell, self._saved_at = shell, 0
        self._origins: dict[str, dict[str, Any]] = {}
        self._lacks: dict[str, str] = {}  # by the cell that said what its section needs
        if shell:
            shell.events.register("pre_run_cell", self._before)
            shell.events.register("post_run_cell", self._after)
            shell.ast_transformers.append(self)

    @classmethod
    def of(cls, shell: InteractiveShell | None) -> "Watch":
        """Return a kernel's one watch, which outlives any number of starts."""
        return next((each for each in getattr(shell, "ast_transformers", []) if isinstance(each, cls)), None) or cls(
            shell
        )

    def follow(
        self,
        source: Saved,
        ingredients: Callable[[], Mapping[str, Any]],
        before: Callable[[Running], None],
        after: Callable[[Running, bool], None],
    ) -> None:
        """Begin a pass from the running cell. `after` is told whether a cell ran without an error."""
        self._source, self._ingredients, self._listeners = source, ingredients, (before, after)
        self.saved, self.to_come, self._lacks = source.cells, None, {}
        if self._shell:
            ran = history(self._shell)
            self.cell = self._running(ran[-1], _clients_id(self._shell))
            self.cell.origins[DATA] = ingredients()[DATA]
            place = self._place(self.cell.id)
            if not self.cell.unsaved and all(c.holds_parameters or c.source in ran for c in self.saved[:place]):
                self.to_come = self.saved[place + 1 :]

    def needs(self, lack: str) -> None:
        """Skip the rest of the running cell's section for this lack."""
        self._lacks[self.cell.id] = lack

    def visit(self, node: ast.AST) -> ast.AST:
        """IPython hands each cell's code through here."""
        return ast.Module([], []) if self.cell.skipped else node

    def _before(self, info: ExecutionInfo) -> None:
        with contextlib.suppress(InputError, OSError):  # it may be half saved, or renamed
            if (saved_at := self._source.path.stat().st_mtime_ns) != self._saved_at:
                self.saved, self._saved_at = Saved(self._source.path).cells, saved_at
        self.cell = cell = self._running((info.raw_cell or "").strip(), info.cell_id)
        self._lacks.pop(cell.id, None)
        cell.skipped = self._lack_over(cell.id)
        self.to_come = self.to_come[1:] if self.to_come and cell.in_turn else None
        self._listeners[0](cell)

    def _after(self, result: ExecutionResult | None) -> None:
        cell, sound = self.cell, bool(result and result.success)
        if cell.source:
            if sound and not cell.skipped:
                self._origins |= dict.fromkeys(cell.assigns, cell.origins)
            if not sound or (cell.stale and not cell.skipped):
                self.to_come = None
            self._listeners[1](cell, sound)
        self.cell = Running()

    def _running(self, source: str, given_id: str | None) -> Running:
        next_up = self.to_come[0] if self.to_come and self.to_come[0].source == source else None
        cell = Running(next_up.id if next_up else self._identify(source, given_id), source, in_turn=bool(next_up))
        cell.unsaved = not any((saved.id, saved.source) == (cell.id, source) for saved in self.saved)
        reads, cell.assigns = _names(self._shell, source)
        now = self._ingredients()
        for name in reads:
            for ingredient, value in ({name: now[name]} if name in now else self._origins.get(name, {})).items():
                if value != now.get(ingredient) and not cell.stale:
                    cell.stale = f"`{name}` was computed before {ingredient} changed"
                if value != now.get(ingredient) or ingredient not in cell.origins:
                    cell.origins[ingredient] = value
        return cell

    def _identify(self, source: str, given_id: str | None) -> str:
        """Lab says which cell it sends. For a client that does not, go by the saved cell that is most like it."""
        ids = {cell.source: cell.id for cell in reversed(self.saved)}
        if given_id and (source not in ids or any(cell.id == given_id for cell in self.saved)):
            return given_id
        alike = [source] if source in ids else difflib.get_close_matches(source, ids, n=1, cutoff=0.75)
        return ids[alike[0]] if alike else digest(source)[:8]

    def _place(self, id: str) -> int:
        return next((place for place, cell in enumerate(self.saved) if cell.id == id), -1)

    def _lack_over(self, id: str) -> str:
        """Return what a section that holds this cell was found to lack, in a cell above it."""
        place = self._place(id)
        for above in self.saved[: max(place, 0)]:
            if above.id in self._lacks and self.saved[place].under[: len(above.under)] == above.under:
                return self._lacks[above.id]
        return ""


def history(shell: InteractiveShell) -> list[str]:
    """Return the cells that a kernel has run, the running one last."""
    return [source.strip() for source in shell.history_manager.input_hist_raw] if shell.history_manager else [""]


def _clients_id(shell: InteractiveShell) -> str | None:
    return getattr(shell, "parent_header", {}).get("metadata", {}).get("cellId")


def _names(shell: InteractiveShell | None, source: str) -> tuple[list[str], set[str]]:
    """Return the variables that a cell takes from earlier cells, and those that it assigns."""
    reads: list[str] = []
    assigns: set[str] = set()
    plain = re.sub(r"(?m)^([ \t]*)%%?(?:time|capture)\b ?", r"\1", source)  # a magic would hide its code in a string
    with contextlib.suppress(SyntaxError, ValueError):  # the cell itself will say so
        python = shell.transform_cell(plain) if shell else plain
        for step in _instructions(compile(python, "<cell>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)):
            if step.opname in ("LOAD_NAME", "LOAD_GLOBAL") and step.argval not in assigns:
                reads.append(step.argval)
            elif step.opname in ("STORE_NAME", "STORE_GLOBAL"):
                assigns.add(step.argval)
    return reads, assigns


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    for step in dis.get_instructions(code):
        yield from _instructions(step.argval) if isinstance(step.argval, CodeType) else [step]
