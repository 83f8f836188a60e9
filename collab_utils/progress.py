"""Steps that turn out to be long: a progress bar, and a wait that Ctrl-C can end."""

from collections.abc import Iterable
from concurrent.futures import Future, wait
from typing import Any, TypeVar

from tqdm import tqdm

T = TypeVar("T")


def progress(items: Iterable[T], title: str, total: int | None = None) -> Iterable[T]:
    """Show nothing for the first five seconds, so that a quick run leaves no trace in its notebook."""
    return tqdm(items, title, total, delay=5, mininterval=1) if total is None or total > 1 else items


def wait_for(future: Future[Any]) -> None:
    while not wait([future], timeout=0.1).done:  # on Windows, a wait without an end cannot be interrupted
        pass
