"""Import what a notebook will use. Its kernel does this while the notebook before it is still running."""

import contextlib
import gc
import importlib
import re
from pathlib import Path

_ALWAYS = ["collab_utils.workbook.notebook", "pyarrow.parquet"]
_WITH = {  # a part of the package, and what it loads only once it is used
    "grading": [],
    "rating": [],
    "stats": ["statsmodels.stats.multitest"],
    "plots": ["matplotlib.backends.backend_pdf", "fontTools.subset"],
}


def warm_up(notebook: str) -> None:
    with contextlib.suppress(OSError, ImportError):  # the notebook itself will say what is wrong
        imports = re.findall(rb"from collab_utils import ([\w, ]+)", Path(notebook).read_bytes())
        parts = [part for part in _WITH if any(part.encode() in line for line in imports)]
        for module in [*_ALWAYS, *(name for part in parts for name in [f"collab_utils.{part}", *_WITH[part]])]:
            importlib.import_module(module)
    gc.freeze()  # or every full collection would walk through all of those modules
