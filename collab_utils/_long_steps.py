"""Steps that turn out to be long: a progress bar, a wait that Ctrl-C can end, and a cluster to run them on."""

from collections.abc import Iterable
from concurrent.futures import Executor, Future, wait
from typing import Any, TypeVar

from tqdm import tqdm

from collab_utils._errors import InputError

T = TypeVar("T")


def progress(items: Iterable[T], title: str, total: int | None = None) -> Iterable[T]:
    """Show nothing for the first five seconds, so that a quick run leaves no trace in its notebook."""
    return tqdm(items, title, total, delay=5, mininterval=1) if total is None or total > 1 else items


def wait_for(future: Future[Any]) -> None:
    while not wait([future], timeout=0.1).done:  # on Windows, a wait without an end cannot be interrupted
        pass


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
