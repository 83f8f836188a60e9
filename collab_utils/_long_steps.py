"""Steps that turn out to be long: a progress bar, a wait that Ctrl-C can end, a lock, and a cluster to run them on."""

import sys
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor, Future, wait
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock, Timeout
from tqdm import tqdm

from collab_utils._errors import InputError
from collab_utils._files import shown

T = TypeVar("T")


def progress(items: Iterable[T], title: str, total: int | None = None) -> Iterable[T]:
    """Show nothing for the first five seconds, so that a quick run leaves no trace in its notebook."""
    return tqdm(items, title, total, delay=5, mininterval=1) if total is None or total > 1 else items


def wait_for(future: Future[Any]) -> None:
    while not wait([future], timeout=0.1).done:  # on Windows, a wait without an end cannot be interrupted
        pass


@contextmanager
def alone_in(folder: Path, *, wait: bool) -> Iterator[None]:
    """Keep other runs out of a folder. If one is there, wait for it or refuse."""
    lock, occupied = FileLock(folder / ".lock"), f"Another run is writing to {shown(folder)}."
    try:
        lock.acquire(timeout=0)
    except Timeout:
        if not wait:
            raise InputError(f"{occupied} Nothing was changed. Try again once it has ended.") from None
        print(f"{occupied} Waiting for it.", file=sys.stderr, flush=True)
        lock.acquire()
    except OSError as error:
        raise InputError(f"{shown(folder)} cannot be written: {error.strerror}.") from None
    try:
        yield
    finally:
        lock.release()


def connect(address: str) -> Executor:
    try:
        from distributed import Client
    except ImportError:
        raise InputError('A scheduler needs the dask extra. Install it with: pip install -e ".[dask]"') from None
    try:
        client = Client(address, timeout=10, set_as_default=False)
        client.wait_for_workers(1, timeout=60)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler with a worker answers at {address}: {error}") from None
    return client.get_executor(pure=False)
