"""A temporary folder for a study's data, of which not even a kill leaves anything."""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

# It waits until its input closes, as that does however its parent ends. What is left of the input are process ids.
_JANITOR = """
import contextlib, os, shutil, signal, subprocess, sys, time
for pid in sys.stdin.read().rpartition("ended")[2].split():
    if os.name == "nt":
        subprocess.run(["taskkill", "/F", "/T", "/PID", pid], capture_output=True)
    else:
        with contextlib.suppress(OSError):
            os.killpg(int(pid), signal.SIGKILL)
for _ in range(50):
    shutil.rmtree(sys.argv[1], ignore_errors=True)
    if not os.path.exists(sys.argv[1]):
        break
    time.sleep(0.1)
"""


@contextmanager
def watched_folder() -> Iterator[tuple[Path, Callable[[int], None]]]:
    """Yield a temporary folder for another program, and a function to be given the id of that program's session.

    A process of its own removes the folder. After an error or a kill it first ends the program, with its children.
    """
    folder = tempfile.mkdtemp(prefix="collab-")
    quiet = subprocess.DEVNULL
    janitor = subprocess.Popen(
        [sys.executable, "-I", "-S", "-c", _JANITOR, folder],
        stdin=subprocess.PIPE,
        stdout=quiet,
        stderr=quiet,
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
    )

    def watch(pid: int) -> None:
        assert janitor.stdin
        janitor.stdin.write(b"%d\n" % pid)
        janitor.stdin.flush()

    try:
        yield Path(folder), watch
        janitor.communicate(b"ended")
    finally:
        if janitor.returncode is None:
            janitor.communicate()
