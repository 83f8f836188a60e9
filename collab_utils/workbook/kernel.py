"""A kernel in this Python environment, and one notebook run on it by papermill."""

import functools
import logging
import os
import re
import sys
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from jupyter_client.kernelspec import KernelSpec, KernelSpecManager
from jupyter_client.manager import KernelManager

from collab_utils._long_steps import wait_for
from collab_utils.workbook.sources import Saved, code_of

_SLOW_IMPORT = re.compile(r"^(?:from|import) (?:collab_utils|matplotlib|scipy|seaborn|statsmodels)\b[\w ,.]*$", re.M)


class _ThisPython(KernelSpecManager):
    """Whichever kernel a notebook was saved with, answer with this interpreter."""

    def get_kernel_spec(self, kernel_name: str) -> KernelSpec:
        argv = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}", "--log-level=ERROR"]
        return KernelSpec(argv=[*argv, "--HistoryManager.enabled=False"], language="python")


class CellFailed(Exception):
    """A cell raised the error `name`, or, with no name, its kernel died."""

    def __init__(self, cell: str, name: str | None, message: str) -> None:
        super().__init__(message)
        self.cell, self.name = cell, name


@contextmanager
def started(notebook: Saved, variables: Mapping[str, str]) -> Iterator[KernelManager]:
    """Start a kernel for a notebook without waiting for it, and end it on leaving."""
    for name in ("papermill", "traitlets"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    kernel = KernelManager(kernel_spec_manager=_ThisPython(), client_class="jupyter_client.AsyncKernelClient")
    # A pool of BLAS threads gains nothing on small matrices, and takes the cores from the kernel that is starting.
    env = {"OPENBLAS_NUM_THREADS": "1", **os.environ, **variables}
    ahead = [f"--IPKernelApp.exec_lines={_warm_up(notebook)}"]
    kernel.start_kernel(cwd=str(notebook.path.parent), env=env, extra_arguments=ahead)
    try:
        yield kernel
    finally:
        if kernel.has_kernel:
            kernel.shutdown_kernel(now=True)


def _warm_up(notebook: Saved) -> str:
    """Return a line that imports what a notebook will use, while the notebook before it is still running."""
    lines = [
        "import collab_utils.workbook.opening, pyarrow.parquet",
        *_SLOW_IMPORT.findall("\n".join(code_of([notebook]))),
    ]
    lines += ["import matplotlib.backends.backend_pdf, fontTools.subset"] * any("seaborn" in line for line in lines)
    # The notebook itself will say what cannot be imported. Without the freeze, every full collection walks the modules.
    script = f"import contextlib, gc\nwith contextlib.suppress(Exception): exec({chr(10).join(lines)!r})\ngc.freeze()"
    return f"exec({script!r}, {{}})"


def run_notebook(kernel: KernelManager, source: Path, copy: Path, parameters: Mapping[str, Any]) -> None:
    """Execute `source` into `copy`, and end the kernel.

    Ctrl-C interrupts the cell and lets it tidy up, and a second one kills it.
    """
    import papermill  # it takes a second, which the kernel can use to start
    from nbclient.exceptions import DeadKernelError

    cells: list[str] = []  # the source notebook's, so far

    def note(cell: Any, cell_index: int) -> None:
        if "injected-parameters" not in cell.metadata.get("tags", []):
            cells.append(cell.source.strip().partition("\n")[0][:60])

    execute = functools.partial(
        papermill.execute_notebook,
        km=kernel,
        kernel_name="python3",
        language="python",
        on_cell_start=note,
        progress_bar=False,
        start_timeout=300,
        request_save_on_cell_execute=False,
        stderr_file=sys.stderr,
    )
    # On the main thread, nbclient would take Ctrl-C itself and end the kernel with paid calls in flight.
    with ThreadPoolExecutor(1) as thread:
        try:
            done = thread.submit(execute, source, copy, dict(parameters))
            wait_for(done)
            done.result()
        except KeyboardInterrupt:
            kernel.interrupt_kernel()
            wait_for(done)
            raise
        except papermill.PapermillExecutionError as error:
            raise CellFailed(f"cell {len(cells)} ({cells[-1]})", error.ename, error.evalue) from None
        except DeadKernelError:
            raise CellFailed(f"cell {len(cells)} ({cells[-1]})", None, "") from None
        finally:
            kernel.shutdown_kernel(now=True)
