"""A kernel in this Python environment, and one notebook run on it by papermill."""

import logging
import os
import sys
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

import papermill
from jupyter_client.kernelspec import KernelSpec, KernelSpecManager
from jupyter_client.manager import KernelManager


class _ThisPython(KernelSpecManager):
    """Whichever kernel a notebook was saved with, answer with this interpreter."""

    def get_kernel_spec(self, kernel_name: str) -> KernelSpec:
        argv = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}", "--log-level=ERROR"]
        return KernelSpec(argv=argv, language="python")


def run_notebook(source: Path, copy: Path, parameters: Mapping[str, Any], variables: Mapping[str, str]) -> None:
    """Execute `source` into `copy`. Ctrl-C interrupts the cell and lets it tidy up, and a second one kills it."""
    logging.getLogger("papermill").setLevel(logging.CRITICAL)
    logging.getLogger("traitlets").setLevel(logging.CRITICAL)
    kernel = KernelManager(kernel_spec_manager=_ThisPython(), client_class="jupyter_client.AsyncKernelClient")
    kernel.start_kernel(
        cwd=str(source.parent), env={**os.environ, **variables}, extra_arguments=["--HistoryManager.enabled=False"]
    )
    options = {"progress_bar": False, "request_save_on_cell_execute": False, "stderr_file": sys.stderr}
    # On the main thread, nbclient would take Ctrl-C itself and end the kernel with paid calls in flight.
    with ThreadPoolExecutor(1) as thread:
        try:
            done = thread.submit(
                papermill.execute_notebook,
                source,
                copy,
                dict(parameters),
                km=kernel,
                kernel_name="python3",
                language="python",
                **options,
            )
            while not wait([done], timeout=0.5).done:  # on Windows, a wait without an end cannot be interrupted
                pass
            done.result()
        except KeyboardInterrupt:
            kernel.interrupt_kernel()
            wait([done], timeout=600)
            raise
        finally:
            kernel.shutdown_kernel(now=True)
