"""Kernels of this Python environment, on which papermill runs one notebook after another.

This module imports nothing heavy, so that a command can start a kernel first and load its own libraries meanwhile.
"""

import contextlib
import logging
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from queue import Empty
from typing import Any, TextIO

from jupyter_client.asynchronous import AsyncKernelClient
from jupyter_client.kernelspec import KernelSpec, KernelSpecManager
from jupyter_client.manager import KernelManager

from collab_utils._errors import InputError
from collab_utils._files import shown, write_atomic
from collab_utils.workbook.sources import Saved

_TRIES = 3  # another program may take a port between its being chosen and the kernel's binding it
# papermill would spend seconds on these: a grammar that no notebook needs, and Amazon's storage.
_UNNEEDED, _IMPORTING = ("rfc3987_syntax", "boto3"), threading.Lock()
# The collector would walk through all that is imported, again and again. A notebook will say what cannot be imported.
_PRELOAD = """\
import contextlib, gc
gc.disable()
with contextlib.suppress(Exception):
    import collab_utils.workbook.resetting, collab_utils.workbook.starting, collab_utils.plots
gc.freeze()
gc.enable()"""


class NotebookFailed(Exception):
    """A cell raised an error or its kernel died."""

    def _render_traceback_(self) -> list[str]:
        return [str(self)]


class _ThisPython(KernelSpecManager):
    """Whichever kernel a notebook was saved with, answer with this interpreter."""

    def get_kernel_spec(self, kernel_name: str) -> KernelSpec:
        launch = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        return KernelSpec(argv=[*launch, "--HistoryManager.enabled=False"], language="python")


class _Client(AsyncKernelClient):
    """Jupyter's own client waits for a fifth of a second of silence, which a kernel that has answered need not show."""

    async def wait_for_ready(self, timeout: float | None = None) -> None:
        while await self.is_alive():
            await self.kernel_info(reply=True, timeout=timeout)
            if await self.iopub_channel.socket.poll(20):
                return
        raise RuntimeError("The kernel died.")


@contextlib.contextmanager
def _without_importing(names: Sequence[str]) -> Iterator[None]:
    """Have these optional packages seem absent for a while."""
    with _IMPORTING:
        hidden = [name for name in names if name not in sys.modules]
        sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
        try:
            yield
        finally:
            for name in hidden:
                del sys.modules[name]


class Kernel:
    """Making one starts it. It imports the notebooks' libraries while it waits for its turn."""

    def __init__(self) -> None:
        self._cells: list[str] = []  # the first line of each that has begun, in the notebook that is running
        self._is_killed = False
        self._start()

    def _start(self) -> None:
        self._manager = KernelManager(kernel_spec_manager=_ThisPython(), client_factory=_Client)
        self._manager.start_kernel(
            cwd=sys.prefix,  # Python imports from the working folder, which may be a stranger's study
            env={"OPENBLAS_NUM_THREADS": "1", **os.environ},  # threads gain nothing on small matrices
            extra_arguments=[f"--IPKernelApp.exec_lines=exec({_PRELOAD!r}, {{}})"],
            stderr=subprocess.DEVNULL,
        )

    def _reset(self, source: Saved, variables: Mapping[str, str]) -> bool:
        """Make the kernel as good as new, for this notebook. Returns whether it answered."""
        arguments = str(source.path.parent), dict(variables)
        code = f"__import__('collab_utils.workbook.resetting', fromlist=['reset']).reset{arguments!r}"
        client = self._manager.blocking_client()
        client.start_channels(iopub=False, stdin=False, hb=False, control=False)
        try:
            client.execute(code, silent=True)
            while self._manager.is_alive():
                try:
                    reply = client.get_shell_msg(timeout=0.2)["content"]
                except Empty:
                    continue
                if reply["status"] != "ok":
                    raise NotebookFailed(f"{source.name}: its kernel is broken: {reply['ename']}: {reply['evalue']}")
                return True
            return False
        finally:
            client.stop_channels()

    def execute(
        self, source: Saved, copy: Path, parameters: Mapping[str, Any], variables: Mapping[str, str], stderr: TextIO
    ) -> None:
        """Run a notebook with these parameters and environment variables, and save it with its outputs as `copy`."""
        with _without_importing(_UNNEEDED):
            from nbclient.exceptions import DeadKernelError
            from papermill import PapermillExecutionError, execute_notebook

        for name in ("papermill", "traitlets"):
            logging.getLogger(name).setLevel(logging.CRITICAL)
        self._cells = []
        for _ in range(_TRIES):
            if self._reset(source, variables) or self._is_killed:
                break
            self.close()
            self._start()
        else:
            raise NotebookFailed(f"{source.name}: no kernel would start. Check that `python -m ipykernel` does.")

        # papermill is given the very text that was stamped. It takes braces in a path for parameters.
        write_atomic(copy, source.text)
        path = str(copy).replace("{", "{{").replace("}", "}}")
        options = {"kernel_name": "python3", "language": "python", "progress_bar": False, "start_timeout": 300}
        options |= {"on_cell_start": self._note, "request_save_on_cell_execute": False, "stderr_file": stderr}
        try:
            execute_notebook(path, path, dict(parameters), km=self._manager, **options)
        except PapermillExecutionError as error:
            if error.ename in ("InputError", "FileInUse", "NoFit"):
                raise InputError(error.evalue) from None
            raise NotebookFailed(f"{self._where(source)}: {error.ename}: {error.evalue}\nSee {shown(copy)}") from None
        except (DeadKernelError, RuntimeError):
            raise NotebookFailed(f"{self._where(source)}: the kernel died, perhaps out of memory.") from None

    def _note(self, cell: Any, cell_index: int) -> None:
        if "injected-parameters" not in cell.metadata.get("tags", []):
            self._cells.append(cell.source.strip().partition("\n")[0][:60])

    def _where(self, source: Saved) -> str:
        return f"{source.name}, cell {len(self._cells)} ({''.join(self._cells[-1:])})"

    def interrupt(self) -> None:
        """Stop the running cell, and let it tidy up."""
        if self._cells and self._manager.has_kernel:
            self._manager.interrupt_kernel()
        else:
            self.kill()

    def kill(self) -> None:
        self._is_killed = True
        if process := getattr(self._manager.provisioner, "process", None):
            process.kill()

    def close(self) -> None:
        if self._manager.has_kernel:
            self._manager.signal_kernel(getattr(signal, "SIGKILL", signal.SIGTERM))  # its own children too
            self._manager.provisioner.process.wait()  # type: ignore[union-attr]  # or the manager polls, slowly
            self._manager.shutdown_kernel(now=True)


class Pool:
    """The kernels that are free. A new one has run no notebook yet."""

    def __init__(self) -> None:
        self._new: list[Kernel] = []
        self._used: list[Kernel] = []

    def start(self, size: int) -> None:
        """See to it that so many are free, or on their way."""
        self._new += [Kernel() for _ in range(size - len(self._new) - len(self._used))]

    def take(self, *, new: bool = False) -> Kernel:
        free = self._new if new else self._used or self._new
        return free.pop(0) if free else Kernel()

    def put_back(self, kernel: Kernel) -> None:
        self._used.append(kernel)

    def close(self, spare: int = 0) -> None:
        while len(self._used) + len(self._new) > spare:
            self.take().close()
