"""Fill in one of a project's Jinja templates, and name the line of any fault in it."""

import functools
import traceback
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import jinja2

from collab_utils import words
from collab_utils._errors import InputError
from collab_utils._files import shown

OPTIONS: dict[str, Any] = {"trim_blocks": True, "lstrip_blocks": True}


class _RowsFirst(jinja2.Environment):
    """In a template, `row.clear` is the row's column of that name, and not the method that a dictionary has."""

    def getattr(self, obj: Any, attribute: str) -> Any:
        return obj[attribute] if isinstance(obj, dict) and attribute in obj else super().getattr(obj, attribute)


def fill_in(path: Path, names: Mapping[str, Any], escape: Callable[[object], str] | None = None) -> str:
    """Every value that is written goes through `escape`, or without one is escaped for HTML."""
    try:
        return _environment(path.parent, not escape).get_template(path.name).render(names, _escape=escape)
    except Exception as error:  # a template can raise whatever Python can
        raise InputError(f"{_place_of(error, path)}: {error}\nMend it there.") from None


@functools.lru_cache(maxsize=2)
def _environment(folder: Path, is_html: bool) -> jinja2.Environment:
    """Compiling takes most of a second, which Jinja's own cache spares every kernel but the first."""
    environment = _RowsFirst(
        loader=jinja2.FileSystemLoader(folder),
        bytecode_cache=jinja2.FileSystemBytecodeCache(),
        undefined=jinja2.StrictUndefined,
        autoescape=is_html,
        finalize=None if is_html else jinja2.pass_context(lambda context, value: context["_escape"](value)),
        **OPTIONS,
    )
    environment.filters.update(counted=words.count, joined=words.joined, share=words.share, number=words.number)
    return environment


def _place_of(error: BaseException, path: Path) -> str:
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename.endswith(".j2")]
    return f"{shown(Path(frames[-1].filename))}, line {frames[-1].lineno}" if frames else shown(path)
