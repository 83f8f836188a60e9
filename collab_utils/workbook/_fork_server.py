"""A script that imports the notebooks' libraries once, and then forks a new kernel for each line that it reads.

A fork has run no cell, so each notebook starts as clean as in a process of its own, less the wait for imports.
"""

import json
import os
import signal
import sys

from ipykernel.kernelapp import IPKernelApp


def serve(imports: str) -> None:
    """Answer each request with its kernel's process id. Kernels end when this process does."""
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    os.environ.setdefault("PYDEVD_DISABLE_FILE_VALIDATION", "1")  # or importing the debugger would warn
    exec(imports, {})
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # so that an ended kernel leaves no zombie
    for line in sys.stdin:
        arguments, variables = json.loads(line)
        if pid := os.fork():
            print(pid, file=answers)
            continue
        os.setsid()
        answers.close()
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.environ.update(variables)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        sys.modules["numpy"].random.seed()  # or every notebook would draw the same "random" numbers
        sys.argv[1:] = arguments
        IPKernelApp.launch_instance(parent_handle=os.getppid())
        return
    os._exit(0)


if __name__ == "__main__":
    serve(sys.argv[1])
