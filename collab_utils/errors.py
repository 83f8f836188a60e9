"""The one error that users are meant to see."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """Something the user supplied cannot be used. The message says where, what, and how to mend it."""

    def _render_traceback_(self) -> list[str]:
        """Have Jupyter show the message alone."""
        return [str(self)]


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """Return a sentence that suggests the known name nearest to `name`, with a leading space, or nothing."""
    spelling = {option.casefold(): option for option in known}
    close = difflib.get_close_matches(name.casefold(), spelling, n=1)
    return f" Did you mean {spelling[close[0]]}?" if close else ""
