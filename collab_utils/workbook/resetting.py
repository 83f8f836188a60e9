"""Between two notebooks, a kernel forgets all that the first could pass on to the second."""

import functools
import gc
import os
import sys
import warnings
from collections.abc import Mapping
from typing import Any

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pyarrow as pa
from IPython import get_ipython

from collab_utils.workbook.cells import stop_following


@functools.cache
def _before_any_notebook() -> tuple[dict[str, str], list[str], list[Any], Any]:
    return dict(os.environ), [*sys.path], [*warnings.filters], np.get_printoptions()


def reset(folder: str, variables: Mapping[str, str]) -> None:
    """Get ready for a notebook in this folder. The `variables` say which run it is part of, and if it may send."""
    environment, sys.path[:], filters, printing = _before_any_notebook()
    os.environ.clear()
    os.environ.update(environment | dict(variables))
    os.chdir(folder)

    shell = get_ipython()
    stop_following(shell)
    shell.reset(new_session=True)
    plt.close("all")
    gc.collect()
    pa.default_memory_pool().release_unused()
    gc.freeze()  # what is left are libraries, which no collection need walk through again
    mpl.rc_file_defaults()
    np.set_printoptions(**printing)
    warnings.simplefilter("ignore")  # pandas warns of each option that is deprecated
    pd.reset_option("all")
    warnings.resetwarnings()
    warnings.filters.extend(filters)  # type: ignore[attr-defined]
