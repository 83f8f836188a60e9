"""The cells of a running notebook: which one this is, and whether its section is skipped."""

import ast
from collections.abc import Callable

from IPython.core.interactiveshell import ExecutionInfo, ExecutionResult, InteractiveShell

from collab_utils.workbook.sources import Cell, Saved


class Cells(ast.NodeTransformer):
    """Follows a notebook from its `start`. Outside IPython there are no cells, and all code counts as one."""

    def __init__(self, shell: InteractiveShell | None, source: Saved, on_end: Callable[[Cell, bool], None]) -> None:
        self._saved, self._on_end = source.cells, on_end
        self._reasons: dict[str, str] = {}  # why a section is skipped, by the cell that said so
        self._is_skipped = False
        self._to_come = list(self._saved)
        self._others = 0  # cells that ran and are not among the saved ones
        self.edits: set[str] = set()  # hashes of the cells that have run, and are not in the notebook as it was saved
        self.current: Cell | None = self._identify(running_source(shell), None)
        if self.current in self._saved:
            self._to_come = self._saved[self._saved.index(self.current) :]
        if shell:
            stop_following(shell)
            shell.events.register("pre_run_cell", self._before)
            shell.events.register("post_run_cell", self._after)
            shell.ast_transformers.append(self)

    @property
    def is_at_end(self) -> bool:
        """Say whether this is the last cell, and each before it has run. An edited cell may stand for a saved one."""
        still = [cell for cell in self._to_come if self.current is None or cell.id != self.current.id]
        return len(still) <= self._others and self._saved[-1:] != still[-1:]

    @property
    def current_source(self) -> str:
        return self.current.source if self.current else ""

    def skip_section(self, reason: str) -> None:
        """Skip the cells below this one, down to the end of its section."""
        if self.current:
            self._reasons[self.current.id] = reason

    def visit(self, node: ast.AST) -> ast.AST:
        """IPython hands each cell's code through here."""
        return ast.Module([], []) if self._is_skipped else node

    def _before(self, info: ExecutionInfo) -> None:
        source = (info.raw_cell or "").strip()
        if not source or not info.store_history:  # an editor's own hidden code is kept out of the history
            return
        self.current = cell = self._identify(source, info.cell_id)
        self._reasons.pop(cell.id, None)
        reason = self._reason_to_skip(cell)
        self._is_skipped = bool(reason)
        if reason and cell not in self._to_come:
            print(f"Skipped, with the rest of its section: {reason}.")

    def _after(self, result: ExecutionResult | None) -> None:
        if self.current is None:
            return
        cell, succeeded = self.current, bool(result and result.success)
        try:
            self._on_end(cell, succeeded)
        finally:
            if succeeded:
                self._to_come = [each for each in self._to_come if each.id != cell.id]
            self.current, self._is_skipped = None, False

    def _identify(self, source: str, given_id: str | None) -> Cell:
        """Lab says which cell it sends. For a client that does not, go by its code."""
        same_code = [cell for cell in [*self._to_come, *self._saved] if cell.source == source]
        same_id = [cell for cell in self._saved if cell.id == given_id]
        if found := [cell for cell in same_id if cell.source == source] or (same_code if not same_id else []):
            return found[0]
        edited = Cell(given_id or "", source, same_id[0].under if same_id else (), holds_parameters=False)
        if source and not (same_id and same_id[0].holds_parameters):
            self.edits.add(edited.hash)
            self._others += not same_id
        return edited if edited.id else Cell(edited.hash, source, (), holds_parameters=False)

    def _reason_to_skip(self, cell: Cell) -> str:
        ids = [each.id for each in self._saved]
        for above in self._saved[: ids.index(cell.id)] if cell.id in ids else []:
            if above.id in self._reasons and cell.under[: len(above.under)] == above.under:
                return self._reasons[above.id]
        return ""


def stop_following(shell: InteractiveShell) -> None:
    """Let go of the notebook that was last started in this shell."""
    for cells in [each for each in shell.ast_transformers if isinstance(each, Cells)]:
        shell.events.unregister("pre_run_cell", cells._before)
        shell.events.unregister("post_run_cell", cells._after)
        shell.ast_transformers.remove(cells)


def running_source(shell: InteractiveShell | None) -> str:
    """Return the code of the cell that is running."""
    return shell.history_manager.input_hist_raw[-1].strip() if shell and shell.history_manager else ""
