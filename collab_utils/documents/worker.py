"""A second process that does the reading, so that a file which takes too much time or memory can be given up on."""

import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import psutil

from collab_utils.documents import libreoffice, limits
from collab_utils.documents.limits import MB, Unreadable

T = TypeVar("T")
_SLOTS = threading.BoundedSemaphore(2)  # each job may take a core and the whole limit, however many threads ask
_IDLE: dict[int, list["_Worker"]] = defaultdict(list)  # by process, since a fork must not share its parent's pipes


def bounded(job: Callable[..., T], *arguments: Any) -> T:
    """Return what a job does, or raise what it does. Past a limit, raise `Unreadable`."""
    idle = _IDLE[os.getpid()]
    with _SLOTS:
        try:
            worker = idle.pop()
        except IndexError:
            worker = _Worker()
        if not worker.is_reusable():
            worker.end()
            worker = _Worker()
        try:
            reply = worker.ask(job, arguments)
        except BaseException:
            worker.end()
            raise
        idle.append(worker)
    if isinstance(reply, Exception):
        raise reply
    return reply


class _Worker:
    def __init__(self) -> None:
        start = f"from {__name__} import serve; serve({os.getpid()})"
        self._child = subprocess.Popen(
            [sys.executable, "-P", "-c", start],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=tempfile.gettempdir(),
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(os.path.isabs, sys.path))},
        )
        assert self._child.stdin and self._child.stdout
        self._to, self._from = self._child.stdin, self._child.stdout
        try:
            self._process = psutil.Process(pickle.load(self._from))  # on Windows, the child is only a launcher
        except EOFError:
            raise ImportError("The process that reads documents did not start. Install the workbook again.") from None
        self._why_ended = "it is corrupt (its reader crashed)"

    def is_reusable(self) -> bool:
        """What an earlier file left in memory must not count against the next."""
        return self._child.poll() is None and self._process.memory_info().rss < limits.MEMORY_BYTES / 4

    def ask(self, job: Callable[..., T], arguments: tuple[Any, ...]) -> T | Exception:
        done = threading.Event()
        threading.Thread(target=self._watch, args=[done, self._seconds()], daemon=True).start()
        try:
            pickle.dump((libreoffice.program(), job, arguments), self._to)
            self._to.flush()
            return pickle.load(self._from)
        except (EOFError, OSError, pickle.UnpicklingError):
            raise Unreadable(self._why_ended) from None
        finally:
            done.set()

    def _seconds(self) -> float:
        """Processor time, so that a busy machine fails no file."""
        return sum(self._process.cpu_times()[:2])

    def _watch(self, done: threading.Event, start: float) -> None:
        with suppress(psutil.Error):
            while not done.wait(0.05):
                if self._process.memory_info().rss > limits.MEMORY_BYTES:
                    self._why_ended = f"reading it goes over the limit of {limits.MEMORY_BYTES / MB:,.0f} MB of memory"
                elif self._seconds() - start > limits.SECONDS:
                    self._why_ended = f"reading it goes over the limit of {limits.SECONDS} s"
                else:
                    continue
                self._process.kill()
                return

    def end(self) -> None:
        with suppress(psutil.Error):
            self._process.kill()  # a LibreOffice of its own is ended by the process that watches its folder
        with suppress(OSError):
            self._child.communicate()


def serve(parent: int) -> None:
    """Do jobs with the parent's LibreOffice, until it has gone."""

    def end_with_parent() -> None:
        psutil.Process(parent).wait()
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C ends
    threading.Thread(target=end_with_parent, daemon=True).start()
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints must not get among the replies
    reply: Any = os.getpid()
    with suppress(EOFError, BrokenPipeError):
        while True:
            pickle.dump(reply, replies)
            replies.flush()
            soffice, job, arguments = pickle.load(sys.stdin.buffer)
            libreoffice.PLACES = (soffice,) if soffice else ()
            try:
                reply = job(*arguments)
            except (Unreadable, ImportError) as error:
                reply = error
            except Exception as error:  # only its type is told, and not every error can be pickled
                reply = Unreadable(f"it is corrupt ({type(error).__name__})")
