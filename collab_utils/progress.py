"""A progress bar for steps that turn out to be long."""

from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")


def progress(items: Iterable[T], title: str, total: int | None = None) -> Iterable[T]:
    """Show nothing for the first five seconds, so that a quick run leaves no trace in its notebook."""
    return tqdm(items, title, total, delay=5, mininterval=1) if total is None or total > 1 else items
