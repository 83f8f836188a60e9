"""Figures that have been drawn. Saving one takes far longer than making it, and a new prior changes only a few."""

import contextlib
import hashlib
import io
import pickle
import shutil
from importlib import metadata
from pathlib import Path
from types import FunctionType
from typing import Any

import matplotlib as mpl
from matplotlib.cbook import Grouper
from matplotlib.figure import Figure
from matplotlib.transforms import TransformNode

from collab_utils._files import digest, digest_file, write_atomic
from collab_utils.workbook import figures

_LIBRARIES = ("matplotlib", "numpy", "pandas", "seaborn")  # whose code a figure may hold
_PYTHON = ("builtins", "collections", "copyreg", "cycler", "datetime", "functools", "itertools")


class Gallery:
    """Keeps the last files of one figure in `folder`, under a hash of all that they were drawn from."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def render(self, figure: Figure, label: str) -> tuple[dict[str, bytes], bool]:
        """Return what `figures.render` does."""
        key = fingerprint(figure, label)
        with contextlib.suppress(FileNotFoundError):
            if key:
                return {kind: (self._folder / f"{key}.{kind}").read_bytes() for kind in figures.SUFFIXES}, True
        files, legible = figures.render(figure, label)
        shutil.rmtree(self._folder, ignore_errors=True)
        for kind, content in files.items() if key and legible else ():
            write_atomic(self._folder / f"{key}.{kind}", content)
        return files, legible


def fingerprint(figure: Figure, label: str) -> str | None:
    """Hash the figure's whole state. One that holds other code, such as a user's formatter, has no fingerprint."""
    try:
        _State(state := io.BytesIO()).dump(figure)
    except Exception:  # what cannot be pickled raises what it likes
        return None
    style = {name: repr(value) for name, value in dict.items(mpl.rcParams) if name not in ("backend", "interactive")}
    software = [digest_file(Path(figures.__file__)), *map(metadata.version, (*_LIBRARIES, "fonttools", "pillow"))]
    return digest([hashlib.sha256(state.getvalue()).hexdigest(), label, style, software])[:32]


class _State(pickle.Pickler):
    """A pickle that is only ever hashed, less the memory addresses by which matplotlib links some objects."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type | FunctionType) and value.__module__.split(".")[0] not in _LIBRARIES + _PYTHON:
            raise pickle.PicklingError("a pickle would hold its name, and not its code")
        if isinstance(value, TransformNode):
            return type(value), (), {name: part for name, part in vars(value).items() if name != "_parents"}
        if isinstance(value, Grouper):
            return Grouper, (), list(value)
        return NotImplemented
