"""A kernel in this Python environment, and one notebook run on it by papermill."""

import functools
import io
import json
import logging
import os
import re
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
from jupyter_client.kernelspec import KernelSpec, KernelSpecManager
from jupyter_client.manager import KernelManager
from jupyter_client.provisioning import LocalProvisioner

from collab_utils._long_steps import wait_for
from collab_utils.workbook.sources import Saved, code_of

_SLOW_IMPORT = re.compile(r"^(?:from|import) (?:collab_utils|matplotlib|scipy|seaborn|statsmodels)\b[\w ,.]*$", re.M)
_LAUNCH = [sys.executable, "-m", "ipykernel_launcher"]

Start = Callable[[Saved, Mapping[str, str]], AbstractContextManager[KernelManager]]


class _ThisPython(KernelSpecManager):
    """Whichever kernel a notebook was saved with, answer with this interpreter."""

    def get_kernel_spec(self, kernel_name: str) -> KernelSpec:
        argv = [*_LAUNCH, "-f", "{connection_file}", "--log-level=ERROR"]
        return KernelSpec(argv=[*argv, "--HistoryManager.enabled=False"], language="python")


class CellFailed(Exception):
    """A cell raised the error `name`, or, with no name, its kernel died."""

    def __init__(self, cell: str, name: str | None, message: str) -> None:
        super().__init__(message)
        self.cell, self.name = cell, name


class _Forked(LocalProvisioner):
    """Asks the fork server for a kernel, where its base class would start a process."""

    server: subprocess.Popen[str]

    async def launch_kernel(self, cmd: list[str], **kwargs: Any) -> Any:
        assert self.server.stdin and self.server.stdout
        with suppress(BrokenPipeError):
            print(json.dumps([cmd[len(_LAUNCH) :], kwargs["env"]]), file=self.server.stdin, flush=True)
        if not (answer := self.server.stdout.readline()):  # it has crashed, and the notebook will show on what
            return await super().launch_kernel(cmd, **kwargs)
        self.pid = self.pgid = int(answer)
        self.process = _Child(self.pid)
        return self.connection_info


class _Child(psutil.Process):
    """What a provisioner needs of a Popen, for a process that another one started."""

    stdin = stdout = stderr = None

    def poll(self) -> int | None:
        with suppress(psutil.NoSuchProcess):
            if self.is_running() and self.status() != psutil.STATUS_ZOMBIE:
                return None
        return 1

    def send_signal(self, sig: int) -> None:
        with suppress(psutil.NoSuchProcess):
            super().send_signal(sig)

    def kill(self) -> None:
        self.send_signal(signal.SIGKILL)

    def wait(self, timeout: float | None = None) -> int:
        return 1


@contextmanager
def starter(notebooks: list[Saved]) -> Iterator[Start]:
    """Yield a way to start a kernel for each of these. On Linux, where forking is safe, they share their imports."""
    if sys.platform != "linux":
        yield functools.partial(_started, None)
        return
    command = [sys.executable, "-P", str(Path(__file__).with_name("_fork_server.py")), _warm_up(notebooks)]
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    folder = notebooks[0].path.parent
    with subprocess.Popen(command, cwd=folder, env=_environment(), start_new_session=True, **pipes) as server:
        try:
            yield functools.partial(_started, server)
        finally:
            server.kill()


@contextmanager
def _started(server: Any, notebook: Saved, variables: Mapping[str, str]) -> Iterator[KernelManager]:
    """Start a kernel for a notebook, and end it on leaving."""
    import nbformat
    import papermill  # noqa: F401  It takes a second, which the server can use.

    nbformat.v4.new_notebook()  # so does compiling the format's validator, which each thread would do anew
    for name in ("papermill", "traitlets"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    kernel = KernelManager(kernel_spec_manager=_ThisPython(), client_class="jupyter_client.AsyncKernelClient")
    if server:
        kernel.provisioner = forked = _Forked(kernel_spec=kernel.kernel_spec, parent=kernel)
        forked.server = server
    ahead = [] if server else [f"--IPKernelApp.exec_lines={_warm_up([notebook])}"]
    kernel.start_kernel(cwd=str(notebook.path.parent), env=_environment() | dict(variables), extra_arguments=ahead)
    try:
        yield kernel
    finally:
        if kernel.has_kernel:
            kernel.shutdown_kernel(now=True)


def _environment() -> dict[str, str]:
    # A pool of BLAS threads gains nothing on small matrices. The backend is the one that a kernel would set.
    return {"OPENBLAS_NUM_THREADS": "1", "MPLBACKEND": "module://matplotlib_inline.backend_inline", **os.environ}


def _warm_up(notebooks: list[Saved]) -> str:
    """Return a line that imports what these notebooks will use."""
    lines = [
        "import collab_utils.workbook.opening, ipykernel.debugger, pyarrow.parquet",
        *_SLOW_IMPORT.findall("\n".join(code_of(notebooks))),
    ]
    lines += ["import matplotlib.backends.backend_pdf, fontTools.subset"] * any("seaborn" in line for line in lines)
    # The notebook itself will say what cannot be imported. Without the freeze, every full collection walks the modules.
    script = f"import contextlib, gc\nwith contextlib.suppress(Exception): exec({chr(10).join(lines)!r})\ngc.freeze()"
    return f"exec({script!r}, {{}})"


class Execution:
    """A notebook that papermill is running into `copy`. Its cells' stderr is held back until `watch` is called."""

    def __init__(self, kernel: KernelManager, source: Path, copy: Path, parameters: Mapping[str, Any]) -> None:
        self._kernel, self._stderr = kernel, _Held()
        self._cells: list[str] = []  # the source notebook's, so far
        # On the main thread, nbclient would take Ctrl-C itself and end the kernel with paid calls in flight.
        thread = ThreadPoolExecutor(1)
        self.ended: Future[None] = thread.submit(self._execute, source, copy, dict(parameters))
        thread.shutdown(wait=False)

    def _execute(self, source: Path, copy: Path, parameters: dict[str, Any]) -> None:
        import papermill
        from nbclient.exceptions import DeadKernelError

        try:
            papermill.execute_notebook(
                source,
                copy,
                parameters,
                km=self._kernel,
                kernel_name="python3",
                language="python",
                on_cell_start=self._note,
                progress_bar=False,
                start_timeout=300,
                request_save_on_cell_execute=False,
                stderr_file=self._stderr,
            )
        except papermill.PapermillExecutionError as error:
            raise CellFailed(f"cell {len(self._cells)} ({self._cells[-1]})", error.ename, error.evalue) from None
        except DeadKernelError:
            raise CellFailed(f"cell {len(self._cells)} ({self._cells[-1]})", None, "") from None
        finally:
            self.kill()  # which frees its memory for the others

    def _note(self, cell: Any, cell_index: int) -> None:
        if "injected-parameters" not in cell.metadata.get("tags", []):
            self._cells.append(cell.source.strip().partition("\n")[0][:60])

    def kill(self) -> None:
        if process := getattr(self._kernel.provisioner, "process", None):
            process.kill()

    def watch(self) -> None:
        self._stderr.release()

    def interrupt(self) -> None:
        """Interrupt the cell, and let it tidy up."""
        self._kernel.interrupt_kernel()
        wait_for(self.ended)

    def close(self) -> None:
        self.kill()
        wait_for(self.ended)
        self._kernel.shutdown_kernel(now=True)


class _Held(io.StringIO):
    """Keeps what is written until it is released, and from then on is stderr."""

    def __init__(self) -> None:
        super().__init__()
        self._lock, self._released = threading.Lock(), False

    def write(self, text: str) -> int:
        with self._lock:
            return sys.stderr.write(text) if self._released else super().write(text)

    def flush(self) -> None:
        sys.stderr.flush()

    def release(self) -> None:
        with self._lock:
            self._released = True
            print(self.getvalue(), end="", file=sys.stderr, flush=True)
